import asyncio
import contextlib
import itertools

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.clock import JumpingClock
from vance_inspect.client.clock import now
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.demo.clients import foot_conversation, web_mistakes
from vance_inspect.recording.events import Close, Frame, Handshake
from vance_inspect.recording.redaction import Redactor
from vance_inspect.webserver import Response, WebServer

PASSED_ON = ("authorization", "cookie", "x-vance-")


class Tap:
    """The least of a recording relay, as mitmproxy takes seconds to start."""

    def __init__(self, brain):
        self.brain, self.events, self.numbers = brain, [], itertools.count(1)

    async def __call__(self, request):
        if not request.wants_websocket:
            async with httpx.AsyncClient(trust_env=False) as http:
                answer = await http.post(self.brain.url + request.target, content=request.body)
            cookies = [("Set-Cookie", value) for value in answer.headers.get_list("set-cookie")]
            return Response(answer.status_code, cookies, answer.content)
        url = f"ws://{self.brain.address}{request.target}"
        handshake = Handshake(now(), next(self.numbers), url, list(request.headers), status=101)
        headers = [pair for pair in request.headers if pair[0].startswith(PASSED_ON)]
        self.events.append(handshake)
        try:
            upstream = await connect(url, additional_headers=headers, proxy=None)
        except InvalidStatus as refusal:
            handshake.status = refusal.response.status_code
            return Response(handshake.status)
        return lambda socket: self.relay(handshake.connection, socket, upstream)

    async def relay(self, number, socket, upstream):
        async def downwards():
            with contextlib.suppress(ConnectionClosed):
                async for text in upstream:
                    self.events.append(Frame(now(), number, "brain", text))
                    socket.send(text)

        task = asyncio.create_task(downwards())
        async for text in socket:
            self.events.append(Frame(now(), number, "client", text))
            await upstream.send(text)
        self.events.append(Close(now(), number, "client", 1000))
        await upstream.close()
        await task


def record(client):
    async def run():
        async with StandInBrain() as brain:
            tap = Tap(brain)
            async with WebServer(tap) as server:
                await client(server.url, pace=0)
        return list(map(Redactor(), tap.events))

    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(run())
    finally:
        loop.close()


@pytest.fixture(scope="session")
def healthy():
    return record(foot_conversation)


@pytest.fixture(scope="session")
def faulty():
    return record(web_mistakes)


@pytest.fixture
async def brain():
    async with StandInBrain() as brain:
        yield brain


@pytest.fixture
async def clock():
    async with JumpingClock() as clock:
        yield clock
