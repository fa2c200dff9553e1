"""What `replay` and `reproduce` share: their options, the new recording, and the progress line."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import dialing, options
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.recording.events import Event
    from vance_inspect.replay.client.options import Options

Command = Callable[..., Any]


def replay_options(command: Command) -> Command:
    """For `options_of` and `recorder`, and for `dialing.target` and `dialing.credentials`."""
    every = (
        click.option("--to", required=True, metavar="URL", help="The Brain to play against."),
        dialing.login,
        options.connections,
        options.filter_,
        click.option(
            "--speed",
            type=click.FloatRange(min=0),
            metavar="FACTOR",
            callback=options.finite,
            help="1 keeps the recorded pace; 0 never pauses. By default, only the time that the "
            "Brain can feel is kept.",
        ),
        click.option(
            "--timeout",
            type=click.FloatRange(min=0, min_open=True),
            default=60,
            show_default=True,
            metavar="SECONDS",
            callback=options.finite,
            help="Give up a wait after so long a silence.",
        ),
        click.option("--rest", is_flag=True, help="Send the recorded REST writes too."),
        options.record,
        options.force,
        options.keep_body,
    )
    return dialing.decorated(command, *every)


def options_of(given: Mapping[str, Any]) -> "Options":
    from vance_inspect.replay.client.options import Options

    same = ("speed", "timeout", "connections", "names", "rest", "exact", "ignore_paths")
    chosen = {name: given[name] for name in same if name in given}
    return Options(only=given["filter_"], keep_bodies=given["keep_body"], **chosen)


def refuse_to_overwrite(option: str, path: str, source: str) -> None:
    if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
        raise InspectError(f"{option} {path} would overwrite the recording that is being replayed")


@contextlib.contextmanager
def recorder(source: str, given: Mapping[str, Any]) -> Iterator[Callable[["Event"], None]]:
    """Writes to the file of `--record`, if there is one."""
    from vance_inspect.recording.redaction import Redactor
    from vance_inspect.recording.writer import RecordingWriter

    if (path := given["record"]) is None:
        yield lambda event: None
        return
    refuse_to_overwrite("--record", path, source)

    def record(event: "Event") -> None:
        writer.write(redact(event))
        writer.flush()

    redact = Redactor((), given["keep_body"])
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
