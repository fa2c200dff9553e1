import asyncio

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from vance_inspect.errors import InspectError
from vance_inspect.webserver import Response, WebServer


async def echo(socket):
    async for message in socket:
        if message == "close":
            socket.close(4000, "as asked")
        elif message == "flood":
            socket.send("x" * 2**24)
            socket.drop()
        elif message == "drop":
            socket.drop()
        else:
            socket.send(message)


async def handler(request):
    if request.path == "/ws":
        return echo
    if request.wants_websocket:
        return Response.text(401, "no")
    return Response.json([request.method, request.body.decode(), request.cookie("b")])


@pytest.fixture
async def server():
    async with WebServer(handler) as server:
        yield server


def dial(server, path="/ws", **options):
    return connect(f"ws://{server.address}{path}", proxy=None, max_size=None, **options)


async def test_requests_with_bodies_share_a_connection(server):
    async def chunked():
        yield b"in "
        yield b"parts"

    async with httpx.AsyncClient(base_url=server.url, trust_env=False) as http:
        first = await http.post("/a", content="ü", headers={"Cookie": "a={odd; b=2"})
        second = await http.put("/a", content=chunked(), headers={"Upgrade": "h2c"})
        head = await http.head("/a")
    assert first.json() == ["POST", "ü", "2"]
    assert second.json() == ["PUT", "in parts", None]
    assert (head.status_code, head.content) == (200, b"")


@pytest.mark.parametrize("compression", [None, "deflate"])
async def test_messages_arrive_whole(server, compression):
    async with dial(server, compression=compression) as socket:
        assert ("Sec-WebSocket-Extensions" in socket.response.headers) == bool(compression)
        for message in ["日本語" * 500_000, b"\x00\xff", ""]:
            await socket.send(message)
            assert await socket.recv() == message
        await socket.send(["frag", "ments"])
        assert await socket.recv() == "fragments"
        await (await socket.ping())
    assert socket.close_code == 1000


@pytest.mark.parametrize(
    ("message", "code"), [(b"close", 4000), (b"drop", 1006), (b"\xff", 1007)], ids=str
)
async def test_how_a_connection_ends(server, message, code):
    async with dial(server) as socket:
        await socket.send(message, text=True)
        with pytest.raises(ConnectionClosed):
            await socket.recv()
    assert socket.close_code == code


async def test_a_ping_may_interrupt_a_compressed_message(server):
    async with dial(server) as socket:

        async def fragments():
            yield "frag"
            await (await socket.ping())
            yield "ments"

        await socket.send(fragments())
        assert await socket.recv() == "fragments"


async def test_a_malformed_frame_gets_1002(server):
    async with dial(server) as socket:
        socket.transport.write(b"\x83\x80mask")
        await socket.wait_closed()
    assert socket.close_code == 1002


async def test_what_was_sent_arrives_before_a_drop(server):
    async with dial(server, compression=None) as socket:
        await socket.send("flood")
        assert len(await socket.recv()) == 2**24
        await socket.wait_closed()
    assert socket.close_code == 1006


async def test_any_method_is_routed_and_no_header_is_added(server):
    async with httpx.AsyncClient(trust_env=False) as http:
        response = await http.request("PROPFIND", server.url)
    assert response.json()[0] == "PROPFIND"
    assert set(response.headers) == {"content-type", "content-length"}


async def test_an_upgrade_can_be_refused(server):
    with pytest.raises(InvalidStatus) as refusal:
        await dial(server, "/other")
    assert (refusal.value.response.status_code, refusal.value.response.body) == (401, b"no")


async def test_what_is_not_http_gets_400(server):
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    writer.write(b"hello\r\n\r\n")
    assert (await reader.read()).startswith(b"HTTP/1.1 400")
    writer.close()


async def test_a_taken_port_is_named(server):
    with pytest.raises(InspectError, match=f"cannot listen on {server.address}: .*in use"):
        await WebServer(handler, port=server.port).__aenter__()


async def test_stopping_ends_open_connections():
    async with WebServer(handler) as server:
        socket = await dial(server)
    await socket.wait_closed()
    assert socket.close_code == 1006
