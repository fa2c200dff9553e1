"""What `replay` and `reproduce` share: their options, the new recording, and the progress line."""

import contextlib
import os
import shutil
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import click

from vance_inspect.cli import dialing, options
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.client.login import Credentials, Logins
    from vance_inspect.inspection.entry import Entry
    from vance_inspect.replay.options import Options

T = TypeVar("T")

allow_writes = click.option(
    "--allow-writes",
    is_flag=True,
    help="Send the frames that reach beyond the run's own sessions, such as inbox-answer.",
)


replay_options = options.group(
    click.option("--to", required=True, metavar="URL", help="The Brain to play against."),
    dialing.login,
    options.connections,
    options.filter_,
    click.option(
        "--speed",
        type=click.FloatRange(min=0),
        metavar="FACTOR",
        callback=options.finite,
        help="1 keeps the recorded pace; 0 never pauses. By default, only the delays that can "
        "trigger the Brain's timeouts are kept.",
    ),
    options.seconds("--timeout", "Give up a wait after so long a silence.", 60),
    click.option("--rest", is_flag=True, help="Send the recorded REST writes too."),
    allow_writes,
    click.option(
        "--in-place",
        is_flag=True,
        help="Go on in the recorded sessions where the Brain has them, not in new ones.",
    ),
    click.option(
        "--keep-sessions",
        is_flag=True,
        help="Leave the sessions that the run creates open, and print their ids.",
    ),
    options.record,
    options.force,
    options.keep_body,
)
"""For `options_of`, `logins` and `recorder`."""


def options_of(given: Mapping[str, Any]) -> "Options":
    from vance_inspect.replay.options import Options

    chosen = {field.name: given[field.name] for field in fields(Options) if field.name in given}
    return Options(only=given["filter_"], keep_bodies=given["keep_body"], **chosen)


@contextlib.contextmanager
def logins(
    given: Mapping[str, Any], credentials: "Credentials | None" = None
) -> Iterator["Logins"]:
    """Those of the whole command. In the end it names the sessions that are left open."""
    from vance_inspect.client.login import Logins
    from vance_inspect.protocol.text import visible

    made = Logins(dialing.target(given["to"], given), credentials or dialing.credentials(given))
    try:
        yield made
    finally:
        what = (
            "kept"
            if given.get("keep_sessions")
            else "warning: the Brain did not confirm the end of"
        )
        for session in sorted(made.open_sessions):
            click.echo(f"vance-inspect: {what} session {visible(session)}", err=True)


def complete(work: Coroutine[Any, Any, T]) -> T:
    """Run it. SIGTERM and SIGHUP interrupt it as Ctrl-C does, so that it closes its sessions."""
    import asyncio

    async def interruptible() -> T:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    try:
        return asyncio.run(interruptible())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def refuse_to_overwrite(option: str, path: str, source: str) -> None:
    if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
        raise InspectError(f"{option} {path} would overwrite the recording that is being replayed")


@contextlib.contextmanager
def recorder(source: str, given: Mapping[str, Any]) -> Iterator[Callable[["Entry"], None]]:
    """Writes to the file of `--record`, if there is one."""
    from vance_inspect.recording.writer import RecordingWriter

    if (path := given["record"]) is None:
        yield lambda entry: None
        return
    refuse_to_overwrite("--record", path, source)

    def record(entry: "Entry") -> None:
        writer.write(entry.event)
        writer.flush()

    with RecordingWriter.create(path, force=given["force"]) as writer:
        yield record


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str, bool], None]]:
    """One line that is rewritten on a terminal. Elsewhere, all but the fleeting are printed."""
    terminal = sys.stderr.isatty()

    def show(line: str, fleeting: bool) -> None:
        if terminal:
            width = shutil.get_terminal_size().columns - 1
            click.echo(f"\r{line[:width]}\x1b[K", err=True, nl=False)
        elif not fleeting:
            click.echo(line, err=True)

    try:
        yield show
    finally:
        if terminal:
            click.echo("\r\x1b[K", err=True, nl=False)
