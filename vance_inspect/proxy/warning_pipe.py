"""Sends the relay's warnings to the parent process, with repeats folded and without blocking."""

import asyncio
import logging
import os
import select
from contextlib import suppress

_REPEAT_SECONDS = 60
_MAX_KINDS = 20


class WarningPipe(logging.Handler):
    """Writes a warning at once, and then how often it recurred: once a minute, and at the end."""

    def __init__(self, descriptor: int, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        os.set_blocking(descriptor, False)
        self._descriptor, self._loop = descriptor, loop
        self._unwritten: dict[object, tuple[str, int]] = {}
        """By kind: the latest text, and how often it has come since it was last written."""
        loop.call_later(_REPEAT_SECONDS, self._report_repeats)

    def emit(self, record: logging.LogRecord) -> None:
        kind: object = (record.msg, *(str(a) for a in record.args or () if type(a) is not int))
        if kind not in self._unwritten and len(self._unwritten) >= _MAX_KINDS:
            kind = record.msg
        earlier = self._unwritten.get(kind)
        self._unwritten[kind] = (record.getMessage(), earlier[1] + 1 if earlier else 1)
        if earlier is None:
            self._write(kind)

    def flush(self) -> None:
        for kind, (_, times) in list(self._unwritten.items()):
            if times:
                self._write(kind)
            else:
                del self._unwritten[kind]

    def _report_repeats(self) -> None:
        self._loop.call_later(_REPEAT_SECONDS, self._report_repeats)
        self.flush()

    def _write(self, kind: object) -> None:
        text, times = self._unwritten[kind]
        # A pipe takes so short a line whole or not at all. If not, the next flush tries again.
        line = text.encode(errors="replace")[: select.PIPE_BUF - 40]
        line += f" ({times:,} more times)\n".encode() if times > 1 else b"\n"
        with suppress(OSError):
            os.write(self._descriptor, line)
            self._unwritten[kind] = (text, 0)
