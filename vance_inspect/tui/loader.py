"""Starts and follows `load_process`, which turns a file into a journal as the proxy writes one."""

import os
import subprocess
import sys
from collections.abc import Iterable
from multiprocessing import Pipe
from typing import Self

from vance_inspect.protocol.catalog import active
from vance_inspect.recording.tail import create_journal


class Loader:
    """Make it before Textual is imported, so that the file is read meanwhile."""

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
        self.journal = create_journal()
        self._pipe, other_end = Pipe()
        with other_end:
            os.set_inheritable(descriptor := other_end.fileno(), True)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "vance_inspect.tui.load_process", str(descriptor)],
                stdout=self.journal,
                stderr=subprocess.DEVNULL,
                close_fds=False,  # The path may name one of ours, as that of `view <(…)` does.
                process_group=0,
            )
        self._pipe.send((active().files, path, follow, list(ignore), list(webhooks)))

    @property
    def failed_at_once(self) -> bool:
        """There is nothing to show but the error."""
        return bool(self.error) and not os.fstat(self.journal.fileno()).st_size

    def listen(self, seconds: float = 0) -> None:
        """Read the child's reports, waiting at most this long for the first."""
        try:
            while not self.done and self._pipe.poll(seconds):
                seconds = 0
                match self._pipe.recv():
                    case "progress", fraction:
                        self.progress = fraction
                    case "warning", text:
                        self.warnings.append(text)
                    case "error", text:
                        self.error = text
        except (EOFError, OSError):
            self.done = True
            if status := self._process.wait():
                self.error = self.error or f"the reader has ended with status {status}"

    def stop(self) -> None:
        self.done = True
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.journal.close()
        self._pipe.close()
