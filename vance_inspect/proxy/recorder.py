"""Passes the relay's events through the pipeline, to the journal and the recording.

That work is done in short slices, after the bytes have been passed on, so the traffic does not wait
for it. A large event is searched for credentials in a thread, since that can take seconds, and the
events behind it wait. If a file cannot be written, it is given up and the relay goes on.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from vance_inspect.errors import InspectError, explain
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.journal import journal_lines
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.protocol.text import byte_size
from vance_inspect.proxy.history import History
from vance_inspect.recording.events import Comment, Event, Frame, Gap, Http, Tick
from vance_inspect.recording.format import to_line
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.writer import RecordingWriter

MAX_JOURNAL_BYTES = 4 << 30

_BATCH_SECONDS, _BATCH_EVENTS = 0.01, 200
_WATCH_SECONDS = 0.2
_SLICE_SECONDS, _MAX_DEFERRED = 0.005, 5000
"""The relay runs between two slices, unless this many events are pending."""
_LARGE = 16 << 10
_MAX_BACKLOG = 64 << 20
"""With this many characters waiting behind a search, the relay waits too."""

_log = logging.getLogger(__name__)


def now() -> float:
    return round(time.time() * 1000, 1)


def _size(event: Event) -> int:
    """About how many characters it has."""
    if isinstance(event, Frame):
        return 200 + len(event.text or event.base64 or "") + len(event.original or "")
    if isinstance(event, Http):
        return 1000 + len(event.request_body or "") + len(event.response_body or "")
    return 200


class Recorder:
    def __init__(self, journal: RecordingWriter, pipeline: Pipeline, redactor: Redactor) -> None:
        self.pipeline = pipeline
        self.recording: RecordingWriter | None = None
        self.failed = False
        """A recording or the journal has ended in an error, or lacks an event."""
        self.journal: RecordingWriter | None = journal
        self._history = History()
        pipeline.sinks += [self._history.observe, self._write]
        self._redactor, self._searcher = redactor, ThreadPoolExecutor(1, "redaction")
        self._pending: deque[tuple[Event, int]] = deque()
        """Each with its size."""
        self._backlog = 0
        self._next_slice: asyncio.Handle | None = None
        self._search: Future[Event] | None = None
        """The redaction of the first pending event."""
        self._awaited: dict[int, Callable[[Entry], None]] = {}
        self._renumber: Callable[[int], int | None] = lambda number: number
        self._loop = asyncio.get_running_loop()
        self._watcher = self._loop.call_soon(self._watch_deadlines)

    def submit(self, event: Event) -> None:
        size = _size(event)
        self._pending.append((event, size))
        self._backlog += size
        if len(self._pending) == 1:
            self._loop.call_later(_BATCH_SECONDS, self._catch_up_soon)
        elif len(self._pending) == _BATCH_EVENTS or self._backlog > _MAX_BACKLOG:
            self._catch_up_soon()

    def entry_of(self, event: Event) -> asyncio.Future[Entry]:
        """The entry that the pipeline will return for a pending event."""
        future: asyncio.Future[Entry] = self._loop.create_future()
        self._awaited[id(event)] = lambda entry: None if future.done() else future.set_result(entry)
        future.add_done_callback(lambda _: self._awaited.pop(id(event), None))
        return future

    def catch_up(self) -> None:
        """Record pending events for one time slice, without waiting for a search."""
        until = time.monotonic() + _SLICE_SECONDS
        while self._pending:
            if self._backlog <= _MAX_BACKLOG and self._next_is_being_searched():
                break
            self._feed_next()
            if time.monotonic() > until and len(self._pending) < _MAX_DEFERRED:
                self._catch_up_soon()
                break
        self._flush()

    def drain(self) -> None:
        """Record all pending events, however long that takes."""
        while self._pending:
            self._feed_next()
        self._flush()

    def _next_is_being_searched(self) -> bool:
        """Starts the search of a large event in the thread."""
        event, size = self._pending[0]
        if self._search is None and size > _LARGE:
            self._search = self._searcher.submit(self._redactor, event)
            asyncio.wrap_future(self._search).add_done_callback(self._search_ended)
        return self._search is not None and not self._search.done()

    def _search_ended(self, search: asyncio.Future[Event]) -> None:
        search.exception()  # `_feed_next` reports it.
        self._catch_up_soon()

    def _feed_next(self) -> None:
        event, size = self._pending.popleft()
        search, self._search = self._search, None
        self._backlog -= size
        try:
            entry = self.pipeline.feed(search.result() if search else self._redactor(event))
        except Exception as error:  # The rest of the batch must still be recorded.
            self.failed = True
            _log.warning("an event passed, but is not recorded: %s", explain(error))
            return
        if on_entry := self._awaited.get(id(event)):
            on_entry(entry)

    def _catch_up_soon(self) -> None:
        self._next_slice = self._next_slice or self._loop.call_soon(self._run_slice)

    def _run_slice(self) -> None:
        self._next_slice = None
        self.catch_up()

    def start_recording(self, path: str, *, force: bool) -> None:
        if self.recording:
            raise InspectError(f"already recording to {self.recording.name}")
        self.drain()
        self.recording = RecordingWriter.create(path, force=force)
        earlier, start = self._history.events(), self.pipeline.count
        known = {linked.number: new for new, linked in enumerate(earlier, 1)}
        self._renumber = lambda old: old - start + len(known) if old > start else known.get(old)
        for linked in earlier:
            self._record(to_line(linked.event) + to_line(Gap(linked.event.connection or 0)))
        self._flush()

    def records(self, number: int) -> bool:
        return self.recording is not None and self._renumber(number) is not None

    def stop_recording(self) -> None:
        self.submit(Tick(now()))
        self.drain()
        if self.recording:
            self.recording.close()
            self.recording = None

    def close(self) -> None:
        self._watcher.cancel()
        self.stop_recording()
        self._searcher.shutdown()
        if self.journal:
            self.journal.close()
            self.journal = None

    def _watch_deadlines(self) -> None:
        self._watcher = self._loop.call_later(_WATCH_SECONDS, self._watch_deadlines)
        if self.pipeline.next_deadline < now():
            self.catch_up()
            if not self._pending:  # One of those may be the answer that is due.
                self.pipeline.tick(now())
            self._flush()

    def _write(self, entry: Entry) -> None:
        event = entry.event
        line = to_line(event)
        if self.journal:
            try:
                self.journal.write_line(journal_lines(entry, line))
            except InspectError as error:
                self._lose_journal(str(error))
        if type(event) is Comment and event.event:
            line = to_line(Comment(event.at, event.text, self._renumber(event.event)))
        self._record(line)

    def _record(self, line: bytes) -> None:
        try:
            if self.recording:
                self.recording.write_line(line)
        except InspectError as error:
            self._lose_recording(error)

    def _flush(self) -> None:
        try:
            if self.recording:
                self.recording.flush()
        except InspectError as error:
            self._lose_recording(error)
        try:
            if self.journal:
                self.journal.flush()
                if self.journal.size > MAX_JOURNAL_BYTES:
                    self._lose_journal(f"the journal has reached {byte_size(MAX_JOURNAL_BYTES)}")
        except InspectError as error:
            self._lose_journal(str(error))

    def _lose_recording(self, error: InspectError) -> None:
        self.recording, self.failed = None, True
        _log.warning("the recording has stopped: %s. Traffic still passes.", error)

    def _lose_journal(self, reason: str) -> None:
        self.journal, self.failed = None, True
        _log.warning("%s. Traffic still passes, but uninspected: nothing more is shown.", reason)
