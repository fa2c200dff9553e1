"""The scripted clients whose traffic with the stand-in Brain is kept in this folder."""

import asyncio
import contextlib
from functools import partial

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.live import client
from vance_inspect.demo.clients import play
from vance_inspect.protocol.envelope import encode

OWNER, GUEST = "wile.coyote", "road.runner"


async def login(url, user):
    async with httpx.AsyncClient(trust_env=False) as http:
        body = {"password": "password-marker", "requestRefreshToken": True}
        return (await http.post(f"{url}/brain/acme/access/{user}", json=body)).json()


@contextlib.asynccontextmanager
async def user(url, name=OWNER, **options):
    async with client(url, (await login(url, name))["token"], **options) as peer:
        yield peer


async def until(peer, type):
    while (message := await peer.next()).type != type:
        pass
    return message


def prompt(content, **more):
    return {"processName": "chat", "content": content, **more}


async def chat(url, compression=None):
    async with user(url, compression=compression) as peer:
        await peer.ask("session-bootstrap", {"projectId": "observatory", "processes": []})
        await peer.ask("client-tool-register", {"tools": [{"name": "client_clock"}]})
        await peer.ask("process-steer", prompt("What is worth observing tonight?"))
        steer = await peer.send("process-steer", prompt("Please call client_clock {}"))
        call = (await until(peer, "client-tool-invoke")).data["correlationId"]
        await peer.socket.send(
            encode("client-tool-result", {"correlationId": call, "result": {"hour": 22}})
        )
        await peer.reply(steer)
        await peer.ask("process-list")
        await peer.ask("process-messages", {"name": "chat"})
        await peer.ping()


async def commands(url):
    helper = {"processName": "helper"}
    async with user(url, bind=True) as peer:
        for type in ("project-list", "projectgroup-list", "session-list", "inbox-list"):
            await peer.ask(type)
        await peer.ask("process-create", {"name": "helper"})
        await peer.ask("process-steer", prompt("How is my photo?") | helper)
        await peer.ask("process-command", helper | {"command": "echo", "params": {"a": 1}})
        for type in ("process-compact", "process-pause", "process-resume", "process-stop"):
            await peer.ask(type, helper)
        await peer.ask("process-resume", {"processName": "nobody"})
        await peer.socket.send(encode("logout"))
        await peer.socket.wait_closed()


async def takeover(url, times=1):
    async with contextlib.AsyncExitStack() as stack:
        old = await stack.enter_async_context(user(url, bind=True))
        session = {"sessionId": (await old.ask("session-who")).session_id}
        for _ in range(times):
            new = await stack.enter_async_context(user(url))
            await new.ask("session-resume", session)
            await new.ask("session-resume", session | {"takeover": True})
            await old.socket.wait_closed()
            old = new


async def shared_session(url):
    async with user(url, bind=True) as owner, user(url, GUEST) as guest:
        session = {"sessionId": (await owner.ask("session-who")).session_id}
        await owner.ask("session-metadata-patch", session | {"allowMultipleClients": True})
        await guest.ask("session-resume", session)
        await guest.ask("process-steer", prompt("Is the dome open?"))
        await owner.ask("process-steer", prompt("@ai What is up tonight?"))


async def channels(url):
    path = {"path": "charts/orion.md"}
    async with user(url) as owner, user(url, GUEST) as guest:
        for peer in (owner, guest):
            await peer.socket.send(encode("subscribe", path, channel="pointers"))
            await peer.socket.send(encode("subscribe", path, channel="documents"))
            await until(peer, "presence")
        await owner.socket.send(encode("pointer-move", path | {"x": 1, "y": 2}, channel="pointers"))
        await until(guest, "pointer")


def one_frame(frame, bind=True):
    """A client that sends this frame, and leaves when the Brain has dealt with it."""

    async def script(url):
        async with user(url, bind=bind) as peer:
            await peer.socket.send(frame)
            with contextlib.suppress(ConnectionClosed):
                await peer.next()

    return script


async def refresh_token(url):
    with contextlib.suppress(InvalidStatus):
        async with client(url, (await login(url, OWNER))["refreshToken"]):
            pass


async def bad_button(url):
    async with user(url, bind=True) as peer:
        blocks = [{"type": "buttons", "buttons": [{"payload": "SATURN"}]}]
        await peer.ask("process-steer", prompt("Which one?", blocks=blocks))


def dial(url, headers):
    address = f"ws{url.removeprefix('http')}/brain/acme/ws"
    return connect(address, additional_headers=headers, proxy=None, ping_interval=None)


async def bearer(url):
    return {"Authorization": f"Bearer {(await login(url, OWNER))['token']}"}


async def spec_header_names(url):
    with contextlib.suppress(InvalidStatus):
        await dial(url, await bearer(url) | {"X-Vancetope-Client-Version": "1.0.0"})


async def retry_loop(url):
    stale = (await login(url, OWNER))["token"].rpartition(".")[0] + ".c3RhbGU"
    headers = {"Cookie": f"vance_access={stale}", "X-Vance-Client-Version": "1.0.0"}
    for _ in range(5):
        with contextlib.suppress(InvalidStatus):
            await dial(url, headers)


async def tools_after_refused_bind(url):
    async with user(url) as peer:
        await peer.ask("session-create", {"projectId": "none-such"})
        await peer.ask("client-tool-register", {"tools": []})


async def stay(peer, seconds):
    """Read on, with a ping every 20 s."""
    for left in range(seconds, 0, -20):
        await peer.ping()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(left, 20)):
                await until(peer, None)


async def stop_long_turn(url):
    async with user(url, bind=True) as peer:
        await peer.send("process-steer", prompt("Think for 100 s"))
        await until(peer, "chat-message-thinking-chunk")
        await peer.send("process-stop", {"processName": "chat"})
        with contextlib.suppress(ConnectionClosed):
            await peer.ping()


async def pause_during_tool(url):
    async with user(url, bind=True) as peer:
        await peer.ask("client-tool-register", {"tools": [{"name": "client_clock"}]})
        await peer.send("process-steer", prompt("Please call client_clock {}"))
        call = (await until(peer, "client-tool-invoke")).data["correlationId"]
        pause = await peer.send("process-pause")
        await asyncio.sleep(1)
        await peer.socket.send(encode("client-tool-result", {"correlationId": call, "result": {}}))
        await asyncio.sleep(10)
        await peer.reply(pause)


async def two_steers(url, first, beside):
    """The second is for a worker beside the first, or else waits behind it."""
    async with user(url, bind=True) as peer:
        await peer.ask("process-create", {"name": "helper"})
        await peer.send("process-steer", prompt(first))
        second = prompt("Think for 125 s", processName="helper") if beside else prompt("And then?")
        await peer.send("process-steer", second)
        await stay(peer, 130)


RECORDINGS = {
    "pair/foot-chat": chat,
    "pair/foot-chat-again": chat,
    "healthy/web-chat": lambda url: chat(url, "deflate"),
    "healthy/commands": commands,
    "healthy/takeover": takeover,
    "healthy/shared-session": shared_session,
    "healthy/channels": channels,
    "faulty/refresh-token": refresh_token,
    "faulty/bad-button": bad_button,
    "faulty/takeover-loop": lambda url: takeover(url, 3),
    "faulty/binary-frame": one_frame(b"\0\1"),
    "faulty/no-envelope": one_frame('{"id":"x","type":"project-list"}'),
    "faulty/no-type": one_frame('{"channel":"session","payload":{"id":"x"}}'),
    "faulty/misspelt-field": one_frame(
        encode("session-create", {"project_id": "p"}, id="x"), False
    ),
    "faulty/mistyped-field": one_frame(encode("process-messages", {"limit": "all"}, id="x")),
    "faulty/stale-session-id": one_frame(encode("session-who", session_id="sess_old", id="x")),
    "faulty/tools-after-refused-bind": tools_after_refused_bind,
    "faulty/spec-header-names": spec_header_names,
    "faulty/retry-loop": retry_loop,
    "faulty/blocked-reader": lambda url: play(url, "eviction"),
    "faulty/dead-turn": lambda url: play(url, "dead-turn"),
    "faulty/lease-lapse": lambda url: play(url, "lease-lapse"),
    "faulty/foot-pause": lambda url: play(url, "late-pause"),
    "faulty/stop-long-turn": stop_long_turn,
    "faulty/pause-during-tool": pause_during_tool,
    "faulty/dead-turn-beside-worker": partial(two_steers, first="Does it hang?", beside=True),
    "healthy/queued-steers": partial(two_steers, first="Think for 125 s", beside=False),
}
