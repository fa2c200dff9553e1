"""Where a main screen's journal comes from: a proxy, a file or a replay."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import orjson

from vance_inspect.client.gateway import Gateway
from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.journal import journal_lines
from vance_inspect.protocol.catalog import Side
from vance_inspect.proxy.control.messages import HeldFrame, Injected, Status
from vance_inspect.recording.events import Comment, Event
from vance_inspect.recording.format import from_record
from vance_inspect.recording.tail import Tail, create_journal
from vance_inspect.recording.writer import RecordingWriter
from vance_inspect.tui.loader import Loader
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.slicing import SLICER

if TYPE_CHECKING:
    from vance_inspect.proxy.process import ProxyProcess

Warn = Callable[[str], None]

_POLL_SECONDS = 0.25
_REPLY_SECONDS = 600


class Source:
    name: str
    path: str | None = None
    """The file behind it, which no export may overwrite."""
    brain = ""
    """The URL that the user started it with. One from a file never gets here."""
    gateway = Gateway()
    grows = False
    """New traffic is expected, so the list begins by following it."""

    def __init__(self, descriptor: int) -> None:
        self.index = Index(descriptor)
        self.activity = ""
        """Work under way, which `cancel` ends."""
        self.problem = ""
        """Why no more events will come, although there may be more."""
        self.saving: tuple[float, threading.Event] | None = None
        """How far a save has come, and what stops it."""
        self.unsaved_comments = 0
        self._descriptor = descriptor
        self._comments: list[Comment] = []

    @property
    def recording(self) -> str | None:
        """The file that is being written."""
        return None

    async def watch(self, warn: Warn) -> None:
        """Keep `activity` and `problem` up to date."""
        raise NotImplementedError

    def cancel(self) -> None:
        """End the `activity`."""

    async def tokens(self, url: str) -> dict[str, str]:
        """By user, those that the Brain at `url` has accepted in this run."""
        return {}

    async def comment(self, text: str, event: int) -> None:
        self._comments.append(Comment(round(time.time() * 1000), text, event))
        self.index.add_comment(self._comments[-1])
        self.unsaved_comments += 1

    async def snapshot(self, on_progress: Callable[[float], None]) -> Iterator[Event]:
        """Every event so far, markers and comments too. It may be consumed in another thread."""
        return self._events(os.fstat(self._descriptor).st_size, list(self._comments), on_progress)

    def _events(
        self, size: int, comments: list[Comment], on_progress: Callable[[float], None]
    ) -> Iterator[Event]:
        tail = Tail(self._descriptor)
        while tail.offset < size and (lines := tail.lines()):
            yield from filter(None, (from_record(orjson.loads(line)) for line in lines))
            on_progress(min(tail.offset / size, 1))
        yield from comments


class PipelineSource(Source):
    """Its entries come from a pipeline in this process."""

    grows = True

    def __init__(self) -> None:
        file = create_journal()
        super().__init__(file.fileno())
        self._journal = RecordingWriter(file, "the journal")

    def write(self, entry: Entry) -> None:
        self._journal.write_line(journal_lines(entry))
        self._journal.flush()


class FileSource(Source):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader.journal.fileno())
        self.loader, self.grows = loader, loader.follow
        self.path = None if loader.path == "-" else loader.path
        self.name = os.path.basename(self.path or "stdin")
        self.activity = "reading"

    async def watch(self, warn: Warn) -> None:
        loader = self.loader
        while True:
            loader.listen()
            while loader.warnings:
                warn(loader.warnings.pop(0))
            if self.index.stopped or (loader.done and not self.index.advance(SLICER.deadline())):
                break
            self.activity = self._reading()
            await asyncio.sleep(_POLL_SECONDS / 3)
        self.activity = ""
        if loader.error:
            self.problem = loader.error
            warn(loader.error)

    def _reading(self) -> str:
        loaded = 1 if self.loader.done else self.loader.progress
        if loaded is None:
            return "reading"
        fraction = loaded * self.index.progress
        return "" if self.grows and fraction > 0.99 else f"reading {min(fraction, 0.99):.0%}"

    def cancel(self) -> None:
        self.loader.stop()
        self.index.stopped = True
        self.activity, self.problem = "", "reading was cancelled: this is not the whole file"


class LiveSource(Source):
    grows = True

    def __init__(self, proxy: "ProxyProcess") -> None:
        super().__init__(proxy.journal.fileno())
        self.proxy, self.control = proxy, proxy.control
        self.name = f"{proxy.address} → {proxy.settings.brain}"
        self.brain, self.gateway = proxy.settings.brain or "", proxy.settings.gateway
        self.status = Status(None, False, [], [], [])
        self.alive = True
        self.edits: dict[int, str] = {}
        """By id: the unfinished edit of the held frame that was opened last."""

    async def watch(self, warn: Warn) -> None:
        self.proxy.on_warning(warn)
        polling = asyncio.create_task(self._poll())
        try:
            ending = await self.proxy.wait()
        finally:
            polling.cancel()
            self.proxy.on_warning(lambda _: None)
        self.alive, self.status = False, Status(None, False, [], [], [])
        self.problem = f"{ending}; no traffic passes"
        warn(f"{self.problem}. What was seen can still be read and saved.")

    def released(self, frame: HeldFrame) -> str:
        """The message for a released frame. Refresh `status` first."""
        way = (frame.connection, frame.sender)
        ahead = any((h.connection, h.sender) == way and h.id < frame.id for h in self.status.held)
        return f"Released {frame.label}" + (
            "; it waits behind an earlier held frame." if ahead else "."
        )

    async def tokens(self, url: str) -> dict[str, str]:
        return await self.control.tokens(url) if self.alive else {}

    @property
    def recording(self) -> str | None:
        return self.status.recording

    def session_of(self, connection: int) -> str | None:
        return next((c.session for c in self.status.connections if c.number == connection), None)

    async def send(self, to: Side, text: str, connection: int, raw: bool) -> Injected:
        wait = _REPLY_SECONDS
        return await self.control.inject(to, text, connection=connection, raw=raw, wait=wait)

    async def refresh(self) -> None:
        self.status = await self.control.status()
        if self.status.journal_stopped:
            self.problem = "the journal has stopped; traffic passes, but is not shown"

    async def comment(self, text: str, event: int) -> None:
        if not self.alive or self.status.journal_stopped:
            return await super().comment(text, event)
        recorded = await self.control.comment(text, event)
        self.unsaved_comments += not recorded
        return None

    async def snapshot(self, on_progress: Callable[[float], None]) -> Iterator[Event]:
        if self.alive:
            await self.control.tick()
        return await super().snapshot(on_progress)

    async def _poll(self) -> None:
        while True:
            try:
                await self.refresh()
            except InspectError:
                await asyncio.sleep(1)  # If it has died, `watch` is about to say so.
            await asyncio.sleep(_POLL_SECONDS)
