"""What the control socket can do. `client.py` describes each action."""

import asyncio
import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.inspection.describe import label, summary
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.compose import compose
from vance_inspect.protocol.text import clip
from vance_inspect.proxy.control.messages import (
    ActiveFault,
    HeldFrame,
    Injected,
    OpenConnection,
    Status,
)
from vance_inspect.proxy.control.waits import waits
from vance_inspect.proxy.core import Proxy
from vance_inspect.proxy.direction import Direction, QueuedFrame
from vance_inspect.proxy.faults.fault import CLOSE_CODES, NO_CLOSE_CODE, Fault
from vance_inspect.proxy.faults.requests import WaitingRequest
from vance_inspect.proxy.flow import WebSocketFlow
from vance_inspect.proxy.recorder import now
from vance_inspect.proxy.settings import brain_origin
from vance_inspect.recording.events import LOST, Comment, Frame, Tick
from vance_inspect.recording.messages import MAX_REASON_BYTES, NO_CODE
from vance_inspect.recording.tokens import without_signatures


class ControlActions:
    def __init__(self, proxy: Proxy) -> None:
        self._proxy, self._recorder = proxy, proxy.recorder
        self._described: dict[int, tuple[str, str]] = {}

    def status(self) -> Status:
        self._recorder.catch_up()
        recording = self._recorder.recording
        return Status(
            recording.name if recording else None,
            self._recorder.journal is None,
            [self._describe(number) for number in self._open()],
            self._held_frames(),
            [
                ActiveFault(id, c.fault, c.hits, c.warning)
                for id, c in self._proxy.faults.active.items()
            ],
            waits(self._proxy),
        )

    async def inject(
        self, to: Side, text: str, connection: int | None, raw: bool, wait: float
    ) -> Injected:
        self._recorder.drain()
        websocket, loop = self._websocket(connection), asyncio.get_running_loop()
        number, replies = websocket.relay.number, list[Frame]()
        text = text if raw else compose(text, to, self._proxy.session(number))
        replied: asyncio.Future[Entry] = loop.create_future()

        def on_reply(frame: Frame) -> None:
            replies.append(frame)
            self._recorder.entry_of(frame).add_done_callback(
                lambda f: replied.set_result(f.result())
            )

        injection = websocket.relay.inject(to, text, now(), on_reply)
        sent = self._recorder.entry_of(injection.frame)
        websocket.flush()
        ended: asyncio.Future[Any] = asyncio.ensure_future(websocket.ended.wait())
        await asyncio.wait([sent, ended], timeout=max(wait, 1), return_when="FIRST_COMPLETED")
        patience = wait if injection.expects_reply else min(wait, (injection.until - now()) / 1000)
        if patience > 0:
            await asyncio.wait([replied, ended], timeout=patience, return_when="FIRST_COMPLETED")
        ended.cancel()
        event = sent.result().number if sent.done() else None
        sent.cancel()
        reply_event = (await replied).number if replies else None
        reply, closed = (
            replies[0].text if replies else None,
            websocket.relay.closing and not replies,
        )
        return Injected(number, text, event, injection.expects_reply, reply, reply_event, closed)

    def change_faults(self, add: list[dict[str, Any]], remove: list[int | None]) -> list[int]:
        return self._proxy.faults.change([Fault(**fields) for fields in add], remove)

    def held_text(self, id: int) -> str | None:
        if id in self._held_requests():
            return None
        frame = self._held(id)[0][2].event
        return frame.text if isinstance(frame, Frame) else None

    def release(self, id: int | None, text: str | None) -> None:
        if not self._resolve_requests(id, passes=True):
            for websocket, direction, queued in self._held(id):
                direction.release(queued, now(), text)
                websocket.flush()

    def drop(self, id: int | None) -> None:
        if not self._resolve_requests(id, passes=False):
            for websocket, direction, queued in self._held(id):
                direction.drop(queued, now())
                websocket.flush()

    def close(self, connection: int, code: int, reason: str) -> None:
        if code not in CLOSE_CODES:
            raise InspectError(f"{code} is {NO_CLOSE_CODE}")
        if len(reason.encode()) > MAX_REASON_BYTES:
            raise InspectError(f"a close reason may have at most {MAX_REASON_BYTES} bytes")
        self._websocket(connection).close(code, "" if code in (NO_CODE, LOST) else reason)

    def start_recording(self, path: str, force: bool) -> None:
        self._recorder.start_recording(path, force=force)

    def stop_recording(self) -> None:
        self._recorder.stop_recording()

    def tick(self) -> None:
        self._recorder.submit(Tick(now()))
        self._recorder.drain()

    def comment(self, text: str, event: int | None) -> bool:
        self._recorder.submit(Comment(now(), text, event))
        self._recorder.drain()
        return event is not None and self._recorder.records(event)

    def tokens(self, url: str) -> dict[str, str]:
        wanted = brain_origin(url)
        return {
            user: token for (origin, user), token in self._proxy.tokens.items() if origin == wanted
        }

    def _open(self) -> list[int]:
        return [
            number
            for number, websocket in self._proxy.websockets.items()
            if not websocket.relay.closing
        ]

    def _describe(self, number: int) -> OpenConnection:
        known = self._recorder.pipeline.conversation.connections.get(number)
        if known is None:
            return OpenConnection(number, None, None, None)
        return OpenConnection(number, known.user, known.profile, known.session.id)

    def _websocket(self, number: int | None) -> WebSocketFlow:
        numbers = self._open()
        if number in numbers or (number is None and len(numbers) == 1):
            return self._proxy.websockets[number or numbers[0]]
        if not numbers:
            raise InspectError("no client is connected to the proxy")
        known = (self._describe(each) for each in numbers[:20])
        listing = ", ".join(clip(f"{c.number} ({c.user}, {c.profile})") for c in known)
        problem = "choose a --connection" if number is None else f"connection {number} is not open"
        raise InspectError(f"{problem}; these are open: {listing}")

    def _directions(self) -> Iterator[tuple[WebSocketFlow, Direction]]:
        for websocket in self._proxy.websockets.values():
            for direction in websocket.relay.directions.values():
                yield websocket, direction

    def _held(self, id: int | None) -> list[tuple[WebSocketFlow, Direction, QueuedFrame]]:
        found = [
            (websocket, direction, queued)
            for websocket, direction in self._directions()
            for queued in direction.queue
            if queued.due == math.inf and id in (None, queued.id)
        ]
        if id is not None and not found:
            raise InspectError(f"frame {id} is not held, or no longer")
        return found

    def _held_requests(self) -> dict[int, WaitingRequest]:
        return {id: each for id, each in self._proxy.request_faults.waiting.items() if each.held}

    def _resolve_requests(self, id: int | None, *, passes: bool) -> bool:
        """Returns whether `id` was that of an upgrade or a REST call."""
        held = self._held_requests()
        for each in held.keys() if id is None else held.keys() & {id}:
            held[each].resolve(passes=passes)
        return id in held

    def _held_frames(self) -> list[HeldFrame]:
        held, described = [], {}
        for _, direction in self._directions():
            places = ((at, w) for at, w in enumerate(direction.queue, 1) if w.due == math.inf)
            for place, queued in islice(places, 100):
                event, id = queued.event, queued.id
                # The TUI asks several times a second, and a held frame may be large.
                described[id] = words = self._described.get(id) or _label_and_summary(
                    Entry(0, event)
                )
                behind = len(direction.queue) - place
                held.append(HeldFrame(id, event.connection, event.sender, *words, event.at, behind))
        self._described = described
        for id, request in islice(self._held_requests().items(), 100):
            sent = request.event
            url = sent.url.partition("?")[0]
            words = sent.kind, clip(f"{getattr(sent, 'method', 'GET')} {url}", 200)
            held.append(HeldFrame(id, None, "client", *words, sent.at, 0))
        return held


def _label_and_summary(entry: Entry) -> tuple[str, str]:
    entry.type, entry.channel = entry.message.type, entry.message.channel
    return label(entry), without_signatures(summary(entry))
