"""The real command in a pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

from tests.support.command import COMMAND

_UNUSUAL = ("COLUMNS", "LINES", "NO_COLOR", "PYTHONDONTWRITEBYTECODE")
_ESCAPE = re.compile(rb"\x1b\[[0-9;?<>=$ ]*[A-Za-z]")


class Terminal:
    def __init__(self, *arguments, size=(160, 50), stdin=None):
        self.screen, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        environment = {k: v for k, v in os.environ.items() if k not in _UNUSUAL}
        self.raw = b""
        """What was drawn since the last key."""
        self.process = subprocess.Popen(
            [COMMAND, *map(str, arguments)],
            stdin=device if stdin is None else stdin,
            stdout=device,
            stderr=device,
            env=environment | {"TERM": "xterm-256color"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    @property
    def text(self):
        return _ESCAPE.sub(b"", self.raw).decode(errors="replace")

    @property
    def children(self):
        pid = self.process.pid
        return [int(n) for n in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def hang_up(self):
        if self.screen is not None:
            os.close(self.screen)
            self.screen = None

    def press(self, keys):
        self.raw = b""
        os.write(self.screen, keys.encode())

    def read(self, seconds):
        """False once the command has ended."""
        with contextlib.suppress(OSError):
            if select.select([self.screen], [], [], seconds)[0]:
                self.raw += os.read(self.screen, 1 << 20)
            return True
        return False

    def expect(self, pattern, patience=30):
        deadline = time.monotonic() + patience
        while not (found := re.search(pattern, self.text)):
            assert self.read(0.1) and time.monotonic() < deadline, (pattern, self.text[-2000:])  # noqa: PT018
        return found

    def ended(self):
        deadline = time.monotonic() + 30
        while self.screen is not None and self.read(0.1) and time.monotonic() < deadline:
            pass
        return self.process.wait(30)
