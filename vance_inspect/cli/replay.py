import contextlib
import math
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import dialing, options
from vance_inspect.cli.diff import comparison_options, conclude
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.inspection.filter import Filter
    from vance_inspect.recording.events import Event
    from vance_inspect.replay.client.options import Progress


def finite(_: click.Context, __: click.Parameter, number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise click.BadParameter(f"{number} is not a finite number")
    return number


@click.command(
    epilog=options.example(
        "replay bug.jsonl --to http://localhost:9990 --user ada",
        "replay bug.har --to https://dev.example --user ada --map shop=lab",
    )
)
@click.argument("file", type=options.FILE)
@click.option("--to", required=True, metavar="URL", help="The Brain to play against.")
@dialing.login
@options.connections
@options.filter_
@click.option(
    "--speed",
    type=click.FloatRange(min=0),
    metavar="FACTOR",
    callback=finite,
    help="1 keeps the recorded pace; 0 never pauses. Default: keep what the Brain can feel.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    callback=finite,
    help="Give up a wait after so long a silence.",
)
@click.option("--rest", is_flag=True, help="Send the recorded REST writes too.")
@options.record
@options.force
@options.keep_body
@comparison_options
def command(file: str, filter_: "Filter | None", output: str, **given: Any) -> None:
    """Play the client's side of a recording against a Brain, and compare the two runs.

    The Brain really does what is asked: it creates sessions and runs turns. Tool calls get their
    recorded results; nothing is executed here. Exit status: 0 same behaviour, 1 it differs.
    """
    import asyncio

    from vance_inspect.recording.sources import read_events
    from vance_inspect.replay.client.options import Options
    from vance_inspect.replay.client.run import replay

    def take(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    target = dialing.target(given["to"], given)
    events = read_events(file, keep_bodies=given["keep_body"])
    how = take("speed", "timeout", "connections", "names", "rest", "exact", "ignore_paths")
    credentials = dialing.credentials(given)
    recorder = _recorder(given["record"], given["force"], file, given["keep_body"])
    with recorder as record, _progress() as show:
        comparison = asyncio.run(
            replay(
                events,
                target,
                credentials,
                Options(only=filter_, **how),
                on_event=record,
                on_progress=show,
            )
        )
    conclude(comparison, output, ("recorded", "live"), a=file, b=target.base)


@contextlib.contextmanager
def _recorder(
    path: str | None, force: bool, source: str, keep_bodies: tuple[str, ...]
) -> Iterator[Callable[["Event"], None]]:
    from vance_inspect.recording.redaction import Redactor
    from vance_inspect.recording.writer import RecordingWriter

    if path is None:
        yield lambda event: None
        return
    existed = os.path.exists(path)
    if existed and os.path.exists(source) and os.path.samefile(path, source):
        raise InspectError(f"--record {path} would overwrite the recording that is being replayed")

    def record(event: "Event") -> None:
        writer.write(redact(event))
        writer.flush()

    redact = Redactor((), keep_bodies)
    writer = RecordingWriter.create(path, force=force)
    try:
        yield record
    finally:
        if not (writer.size or existed):  # An empty file would only block the next try.
            os.unlink(path)
        writer.close()


@contextlib.contextmanager
def _progress() -> Iterator[Callable[["Progress"], None]]:
    """One line that is rewritten on a terminal; elsewhere, a line for each step."""
    terminal = sys.stderr.isatty()

    def show(progress: "Progress") -> None:
        line = str(progress)
        if terminal:
            click.echo(
                f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K", err=True, nl=False
            )
        elif not progress.waiting:
            click.echo(line, err=True)

    try:
        yield show
    finally:
        if terminal:
            click.echo("\r\x1b[K", err=True, nl=False)
