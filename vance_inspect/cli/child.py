"""Running a command in our own process group, and passing on the signals that it did not get."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from vance_inspect.runner.command import CommandExit, cannot_start, end_with_children

_PASSED_ON = (
    *(signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2),
)
_REPORT_PENDING = """
import os, signal
while asked := os.read(0, 1):
    os.write(1, b"y" if asked[0] in signal.sigpending() and signal.sigwait(asked) else b"n")
"""


async def run_in_foreground(
    argv: Sequence[str], environment: dict[str, str], timeout: float | None
) -> CommandExit:
    """The terminal, stdin and stdout are the command's."""
    with _group_signals() as reached_the_group:
        starting = asyncio.create_task(
            asyncio.create_subprocess_exec(*argv, env=environment, close_fds=False)
        )

        def pass_on(number: int, *, early: bool = False) -> None:
            if not starting.done():
                starting.add_done_callback(lambda _: pass_on(number, early=True))
            elif not starting.exception() and (command := starting.result()).returncode is None:
                with suppress(ProcessLookupError):
                    has_it = reached_the_group(number) and os.getpgid(command.pid) == os.getpgrp()
                    if early or not has_it:
                        command.send_signal(number)

        for number in _PASSED_ON:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup; the command inherits.
                asyncio.get_running_loop().add_signal_handler(number, partial(pass_on, number))
        try:
            command = await starting
        except OSError as error:
            raise cannot_start(argv, error) from None
        try:
            return CommandExit.of(await asyncio.wait_for(command.wait(), timeout))
        except TimeoutError:
            await end_with_children(command.pid)
            await command.wait()
            return CommandExit.of(None)


@contextmanager
def _group_signals() -> Iterator[Callable[[int], bool]]:
    """Finds out whether a signal was sent to the whole process group, as Ctrl-C is.

    The receiver of a signal cannot tell. So an idle helper process in the group blocks the signals,
    and reports whether the same signal is pending for it.
    """
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    try:
        idle = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _REPORT_PENDING],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def ask(number: int) -> bool:
        assert idle.stdin is not None
        assert idle.stdout is not None
        with suppress(OSError):
            idle.stdin.write(bytes([number]))
        return idle.stdout.read(1) == b"y"

    with idle:
        yield ask
