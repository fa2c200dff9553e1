"""Scripted clients: a foot that does everything right, and others that do not."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import Awaitable, Callable
from functools import partial

from websockets.exceptions import ConnectionClosed, InvalidStatus

from vance_inspect.demo import bugs, timed_clients
from vance_inspect.demo.connection import (
    READ_LOGBOOK,
    ScriptedConnection,
    login,
    naming_failures,
    prompt,
    upgrade,
)
from vance_inspect.demo.defects import CARELESS, DEFECTS
from vance_inspect.demo.foot import connected
from vance_inspect.demo.sessions import PROJECT
from vance_inspect.demo.state import now_ms

_PING_SECONDS = 30
_PHOTO_BLOCKS = [
    {"type": "text", "text": "Andromeda, 20 × 90 s from the garden"},
    {
        "type": "image",
        "url": "https://observatory.example/uploads/m31.jpg",
        "alt": "The Andromeda galaxy",
        "width": 1600,
        "height": 1067,
    },
]


async def play(url: str, *names: str, pace: float = 0, stay: bool = False) -> None:
    """Run the named clients side by side; `all` is `healthy` and `faulty`."""

    async def faulty(url: str, pace: float) -> None:
        await asyncio.sleep(4 * pace)
        await web_mistakes(url, pace=pace)

    scripts: dict[str, list[Callable[..., Awaitable[None]]]] = {
        "all": [healthy := partial(foot_conversation, stay=stay), faulty],
        "healthy": [healthy],
        "faulty": [faulty],
        **{defect: [partial(healthy, defect=defect)] for defect in DEFECTS},
        bugs.LATE_PAUSE: [timed_clients.late_pause],
        bugs.EVICTION: [timed_clients.blocked_by_tool],
        bugs.DEAD_TURN: [timed_clients.dead_turn],
        "lease-lapse": [timed_clients.lease_lapse],
    }
    running = [script(url, pace=pace) for name in names for script in scripts[name]]
    # One client's failure must not end the others: the user may close it from the TUI.
    for outcome in await asyncio.gather(*running, return_exceptions=True):
        if outcome is not None:
            raise outcome


async def foot_conversation(
    url: str, *, pace: float, stay: bool = False, defect: str | None = None
) -> None:
    """Log in, bind, register a tool and chat, with all seven block types and no mistake.

    With `stay` it then remains connected, for the user to inject into. A `defect` shows only
    after a reconnect. The careless client leaves when its steer is refused.
    """
    async with connected(url, pace, defect) as foot:
        for type_, data in (
            ("process-steer", prompt("What is worth observing tonight?")),
            ("process-steer", prompt(READ_LOGBOOK)),
            ("process-steer", prompt("How is my photo from last week?", blocks=_PHOTO_BLOCKS)),
            ("ping", {}),
            ("process-steer", prompt("How do I wish a friend clear skies in Japanese?")),
            ("project-list", {}),
        ):
            stamp = {"clientTimestamp": now_ms()} if type_ == "ping" else {}
            answer = await foot.request(type_, **data, **stamp)
            if defect == CARELESS and answer and answer.integer("errorCode") == 403:
                return
        while stay:
            with contextlib.suppress(ConnectionClosed):
                await foot.connection.listen(_PING_SECONDS)
            await foot.request("ping", clientTimestamp=now_ms())
        await asyncio.sleep(pace)


async def web_mistakes(url: str, *, pace: float) -> None:
    """Behave like the web UI, but for six mistakes that give one finding each."""
    with naming_failures("web", url):
        grant = await login(url, "grace", requestRefreshToken=True, requestCookies=True)
        cookies = "; ".join(f"{name}={value}" for name, value in grant.cookies.items())
        headers = {"Cookie": cookies, "Origin": url}

        # 1. No client version: the Brain refuses the upgrade and does not say why.
        with contextlib.suppress(InvalidStatus):
            async with upgrade(url, "?profile=web", headers, deflate=True):
                pass
        await asyncio.sleep(pace)

        query, numbers = "?profile=web&clientVersion=0.1.0", itertools.count(1)
        async with upgrade(url, query, headers, deflate=True) as socket:
            web = ScriptedConnection(socket, pace, lambda _: f"req_{next(numbers)}")
            await web.expect("welcome")
            await _send_mistakes(web)
            await asyncio.sleep(pace)
            await socket.close(1001)


async def _send_mistakes(web: ScriptedConnection) -> None:
    # 2. A command that needs a session, before the bind.
    await web.request("process-list")
    # 3. A field in the wrong spelling.
    await web.request("session-create", project_id=PROJECT)
    bound = await web.request("session-create", projectId=PROJECT)
    session_id = web.session_id = bound.text("sessionId")
    # 4. A mistyped message type.
    await web.request("proces-list")
    # 5. A button without a title.
    buttons = [{"title": "Jupiter", "payload": "JUPITER"}, {"payload": "SATURN"}]
    blocks = [{"type": "buttons", "buttons": buttons}]
    await web.request("process-steer", **prompt("Which one tonight?", blocks=blocks))
    # 6. The id of an earlier session on the envelope.
    web.session_id = f"sess_{secrets.token_hex(16)}"
    await web.request("session-who")
    web.session_id = session_id
    await web.ping()
