"""Running a command unattended, and ending it with all its children."""

import asyncio
import os
import signal
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from vance_inspect.errors import InspectError, cause

MAX_OUTPUT_BYTES = 4 << 20
"""Only this much of the end of the output is kept."""
TIMED_OUT = 124
"""The exit status of a command that outlived its timeout, as `timeout` gives it."""

_GRACE_SECONDS = 2
"""Between SIGTERM and SIGKILL."""


@dataclass(frozen=True, slots=True)
class CommandExit:
    status: int
    """128 plus the signal's number if a signal ended the command."""
    timed_out: bool = False
    output: str = ""
    """Stdout and stderr, if they were captured."""

    @classmethod
    def of(cls, returncode: int | None, output: str = "") -> "CommandExit":
        """`returncode` is None for a command that outlived its timeout."""
        if returncode is None:
            return cls(TIMED_OUT, True, output)
        return cls(returncode if returncode >= 0 else 128 - returncode, False, output)


Launcher = Callable[[Sequence[str], dict[str, str], float | None], Awaitable[CommandExit]]
"""Runs a command with an environment and a timeout in seconds."""


class _Capture(asyncio.SubprocessProtocol):
    """Reports the exit at once. `Process.wait` would also wait for children that hold the pipe."""

    def __init__(self) -> None:
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self._output, self._is_cut = bytearray(), False

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self._output += data
        if len(self._output) > MAX_OUTPUT_BYTES:
            del self._output[:-MAX_OUTPUT_BYTES]
            self._is_cut = True

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def text(self) -> str:
        text = self._output.decode(errors="replace")
        # Redaction would not recognise the rest of a credential that was cut in two.
        return "[…]\n" + text.partition("\n")[2] if self._is_cut else text


async def run_captured(
    argv: Sequence[str], environment: dict[str, str], timeout: float | None
) -> CommandExit:
    """Run a command with no input and no terminal, then end the processes that it left behind."""
    try:
        process, capture = await asyncio.get_running_loop().subprocess_exec(
            _Capture,
            *argv,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise cannot_start(argv, error) from None
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(capture.exited.wait(), timeout)
        returncode = process.get_returncode()
    finally:
        await end_with_children(process.get_pid())
        with suppress(TimeoutError):
            await asyncio.wait_for(capture.drained.wait(), _GRACE_SECONDS)
        await capture.exited.wait()
        process.close()
    return CommandExit.of(returncode, capture.text())


def cannot_start(argv: Sequence[str], error: OSError) -> InspectError:
    return InspectError(f"cannot run {argv[0]!r}: {cause(error)}")


async def end_with_children(pid: int) -> None:
    """End a process, its descendants, and the process group and session that it leads, if any."""
    family = _living_family({pid})
    _send(signal.SIGTERM, pid, family)
    deadline = asyncio.get_running_loop().time() + _GRACE_SECONDS
    try:
        while family and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.05)
            family = _living_family(family | {pid})
    finally:
        _send(signal.SIGKILL, pid, family)


def _send(number: int, group: int, family: set[int]) -> None:
    for target in (-group, *family):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)


def _living_family(roots: set[int]) -> set[int]:
    """The running processes among the roots, their descendants and the members of their sessions.

    The process group alone would miss a child that has started its own session, as browsers do.
    """
    living, dependants = set(), defaultdict(list)
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                living.add(pid)
                dependants[process.ppid()].append(pid)
                dependants[os.getsid(pid)].append(pid)
    family = list(roots)
    for pid in family:
        family += dependants.pop(pid, ())
    return living.intersection(family)
