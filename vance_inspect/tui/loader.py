"""Reading and inspecting a file in a child process, which writes a journal as the proxy does.

The child is forked, so it has the catalog and imports nothing again. It reports on a pipe, one JSON
array a line: `["progress", fraction or null]`, `["warning", text]` or `["error", text]`.
"""

import os
import select
import signal
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn, Self

import orjson

from vance_inspect.errors import cause, explain
from vance_inspect.inspection.journal import journal_lines
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.recording.format import to_line
from vance_inspect.recording.sources import read_events
from vance_inspect.recording.tail import create_journal

_REPORT_SECONDS = 0.05
_FIRST_EVENTS, _START_SECONDS = 500, 5
"""After so many events the child leaves the CPU to the screen until that is up, or for so long."""


class Loader:
    """The parent's end. Make it before Textual is imported: the child reads meanwhile."""

    def __init__(
        self,
        path: str,
        *,
        follow: bool = False,
        ignore: Iterable[str] = (),
        webhooks: Iterable[str] = (),
    ) -> None:
        self.path, self.follow = path, follow
        self.progress: float | None = None
        self.warnings: list[str] = []
        self.error: str | None = None
        self.done = False
        self._unread = b""
        self.journal = create_journal()
        lifeline, self._lifeline = os.pipe()
        self._reports, reports = os.pipe()
        self._status: int | None = None
        self._pid = os.fork()
        if not self._pid:
            self._be_the_child(ignore, webhooks, lifeline, reports)
        os.close(lifeline)
        os.close(reports)

    def _be_the_child(
        self, ignore: Iterable[str], webhooks: Iterable[str], lifeline: int, reports: int
    ) -> NoReturn:
        try:
            os.setpgid(0, 0)  # In a session of its own, Linux would ignore its niceness.
            os.close(self._lifeline)
            os.close(self._reports)
            os.dup2(reports, 1)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            _load(self.path, self.follow, ignore, webhooks, self.journal.fileno(), lifeline)
            os._exit(0)
        finally:
            os._exit(1)

    @property
    def failed_at_once(self) -> bool:
        """There is nothing to show but the error."""
        return bool(self.error) and not os.fstat(self.journal.fileno()).st_size

    def listen(self, seconds: float = 0) -> None:
        """Take in what the child has reported, waiting at most this long for its first word."""
        while not self.done and select.select([self._reports], [], [], seconds)[0]:
            seconds, data = 0, os.read(self._reports, 1 << 16)
            *lines, self._unread = (self._unread + data).split(b"\n")
            for kind, value in map(orjson.loads, lines):
                if kind == "warning":
                    self.warnings.append(value)
                else:
                    setattr(self, kind, value)
            if not data:
                self.done = True
                if status := self._wait():
                    self.error = self.error or f"the reader has ended with status {status}"

    def read_on(self) -> None:
        """The screen is up."""
        with suppress(OSError):
            os.write(self._lifeline, b"\n")

    def stop(self) -> None:
        self.done = True
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)
            self._wait()

    def _wait(self) -> int:
        self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._status

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.journal.close()
        os.close(self._lifeline)
        os.close(self._reports)


def _report(kind: str, value: Any) -> None:
    if isinstance(value, str):
        value = value.encode(errors="replace").decode()
    os.write(1, orjson.dumps([kind, value]) + b"\n")


def _load(
    path: str,
    follow: bool,
    ignore: Iterable[str],
    webhooks: Iterable[str],
    descriptor: int,
    lifeline: int,
) -> None:
    os.nice(10)  # Where the two share a core, keys come first.
    # Only a plain recording is about as long as the lines that are made of it.
    size = os.path.getsize(path) if path.endswith(".jsonl") and os.path.isfile(path) else 0
    journal, pipeline, done = open(descriptor, "wb", 256 << 10), Pipeline(ignore=ignore), 0  # noqa: SIM115

    caught_up, screen_is_up = threading.Event(), threading.Event()

    def idle() -> bool:
        caught_up.set()
        return True

    def keep_up() -> None:
        """Flush while the reading blocks, and end when the parent does, however it ends."""
        told = (0, False)
        while True:
            if select.select([lifeline], [], [], _REPORT_SECONDS)[0]:
                if not os.read(lifeline, 1):
                    os._exit(0)
                screen_is_up.set()
            if told != (told := (done, caught_up.is_set())):
                with suppress(OSError):
                    journal.flush()
                    _report("progress", 1 if told[1] else done / size if done < size else None)

    threading.Thread(target=keep_up, daemon=True).start()
    events = read_events(
        path,
        lambda text: _report("warning", text),
        follow=idle if follow else None,
        webhooks=webhooks,
    )
    try:
        try:
            for event in events:
                line = to_line(event)
                journal.write(journal_lines(pipeline.feed(event), line))
                done += len(line)
                if pipeline.count == _FIRST_EVENTS:
                    screen_is_up.wait(_START_SECONDS)
                    screen_is_up.set()
        finally:
            journal.flush()
    except OSError as error:
        _report("error", f"cannot write the journal in {tempfile.gettempdir()}: {cause(error)}")
    except Exception as error:
        _report("error", explain(error))
