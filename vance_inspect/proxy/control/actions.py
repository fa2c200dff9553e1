"""What the control socket can do. `client.py` describes each action."""

import asyncio
import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

from websockets.frames import EXTERNAL_CLOSE_CODES

from vance_inspect.errors import InspectError
from vance_inspect.inspection.describe import label, summary
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.text import clip
from vance_inspect.proxy.control.messages import HeldFrame, Injected, OpenConnection, Status
from vance_inspect.proxy.injection import compose
from vance_inspect.proxy.lane import Lane, Waiting
from vance_inspect.proxy.link import Link
from vance_inspect.proxy.recorder import now
from vance_inspect.proxy.settings import Action, Intercept, brain_origin
from vance_inspect.proxy.switchboard import Switchboard
from vance_inspect.recording.events import LOST, Comment, Frame, Tick
from vance_inspect.recording.tokens import without_signatures

_MAX_REASON_BYTES = 123


class Actions:
    def __init__(self, board: Switchboard) -> None:
        self._board, self._recorder = board, board.recorder
        self._described: dict[int, tuple[str, str]] = {}

    def status(self) -> Status:
        self._recorder.drain()
        recording = self._recorder.recording
        return Status(
            recording.name if recording else None,
            self._recorder.journal is None,
            [self._describe(number) for number in self._open()],
            self._held_frames(),
            {id: compiled.order for id, compiled in self._board.intercepts.active.items()},
        )

    async def inject(
        self, to: Side, text: str, connection: int | None, raw: bool, wait: float
    ) -> Injected:
        self._recorder.drain()
        link, loop = self._link(connection), asyncio.get_running_loop()
        number, replies = link.relay.number, list[Frame]()
        text = text if raw else compose(text, to, self._board.session(number))
        replied: asyncio.Future[Entry] = loop.create_future()

        def on_reply(frame: Frame) -> None:
            replies.append(frame)
            self._recorder.entry_of(frame).add_done_callback(
                lambda f: replied.set_result(f.result())
            )

        injection = link.relay.inject(to, text, now(), on_reply)
        sent = self._recorder.entry_of(injection.frame)
        link.flush()
        ended: asyncio.Future[Any] = asyncio.ensure_future(link.ended.wait())
        await asyncio.wait([sent, ended], timeout=max(wait, 1), return_when="FIRST_COMPLETED")
        patience = wait if injection.expects_reply else min(wait, (injection.until - now()) / 1000)
        if patience > 0:
            await asyncio.wait([replied, ended], timeout=patience, return_when="FIRST_COMPLETED")
        ended.cancel()
        event = sent.result().number if sent.done() else None
        sent.cancel()
        reply_event = (await replied).number if replies else None
        reply, closed = replies[0].text if replies else None, link.relay.closing and not replies
        return Injected(number, text, event, injection.expects_reply, reply, reply_event, closed)

    def intercept(self, action: Action, filter: str, delay_ms: float) -> int:
        return self._board.intercepts.add(Intercept(action, filter, delay_ms))

    def stop_intercepting(self, id: int) -> None:
        self._board.intercepts.active.pop(id, None)

    def held_text(self, id: int) -> str | None:
        frame = self._held(id)[0][2].event
        return frame.text if isinstance(frame, Frame) else None

    def release(self, id: int | None, text: str | None) -> None:
        for link, lane, waiting in self._held(id):
            lane.release(waiting, now(), text)
            link.flush()

    def drop(self, id: int | None) -> None:
        for link, lane, waiting in self._held(id):
            lane.drop(waiting, now())
            link.flush()

    def close(self, connection: int, code: int, reason: str) -> None:
        if code not in {*EXTERNAL_CLOSE_CODES, 1005, LOST} and not 3000 <= code <= 4999:
            raise InspectError(f"{code} is no close code; use 1000-1003, 1005-1014 or 3000-4999")
        if len(reason.encode()) > _MAX_REASON_BYTES:
            raise InspectError(f"a close reason may have at most {_MAX_REASON_BYTES} bytes")
        self._link(connection).close(code, "" if code in (1005, LOST) else reason)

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
            user: token for (origin, user), token in self._board.tokens.items() if origin == wanted
        }

    def _open(self) -> list[int]:
        return [number for number, link in self._board.links.items() if not link.relay.closing]

    def _describe(self, number: int) -> OpenConnection:
        known = self._recorder.inspector.conversation.connections.get(number)
        if known is None:
            return OpenConnection(number, None, None, None)
        return OpenConnection(number, known.user, known.profile, known.session.id)

    def _link(self, number: int | None) -> Link:
        numbers = self._open()
        if number in numbers or (number is None and len(numbers) == 1):
            return self._board.links[number or numbers[0]]
        if not numbers:
            raise InspectError("no client is connected to the proxy")
        known = (self._describe(each) for each in numbers[:20])
        listing = ", ".join(clip(f"{c.number} ({c.user}, {c.profile})") for c in known)
        problem = "choose a --connection" if number is None else f"connection {number} is not open"
        raise InspectError(f"{problem}; these are open: {listing}")

    def _lanes(self) -> Iterator[tuple[Link, Lane]]:
        for link in self._board.links.values():
            for lane in link.relay.lanes.values():
                yield link, lane

    def _held(self, id: int | None) -> list[tuple[Link, Lane, Waiting]]:
        found = [
            (link, lane, waiting)
            for link, lane in self._lanes()
            for waiting in lane.queue
            if waiting.due == math.inf and id in (None, waiting.id)
        ]
        if id is not None and not found:
            raise InspectError(f"frame {id} is not held, or no longer")
        return found

    def _held_frames(self) -> list[HeldFrame]:
        held, described = [], {}
        for _, lane in self._lanes():
            places = ((at, w) for at, w in enumerate(lane.queue, 1) if w.due == math.inf)
            for place, waiting in islice(places, 100):
                event, id = waiting.event, waiting.id
                # The TUI asks several times a second, and a held frame may be large.
                described[id] = words = self._described.get(id) or _words(Entry(0, event))
                behind = len(lane.queue) - place
                held.append(HeldFrame(id, event.connection, event.sender, *words, event.at, behind))
        self._described = described
        return held


def _words(entry: Entry) -> tuple[str, str]:
    entry.type, entry.channel = entry.message.type, entry.message.channel
    return label(entry), without_signatures(summary(entry))
