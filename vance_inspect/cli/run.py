import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import options
from vance_inspect.cli.help import CommandWithTopics
from vance_inspect.cli.output import painter
from vance_inspect.cli.proxy_options import brain_and_command, proxy_options, settings_of
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.inspection.filter import Filter
    from vance_inspect.inspection.findings import Level
    from vance_inspect.proxy.settings import Settings
    from vance_inspect.runner.expectations import Expectation
    from vance_inspect.runner.runner import RunResult


def _filters(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[Any]:
    if not all(text.strip() and not text.startswith("--") for text in given):
        raise click.BadParameter("it takes a FILTER, which is missing")
    return [options.parse_filter(ctx, option, text) for text in given]


@click.command(
    cls=CommandWithTopics,
    context_settings={"allow_interspersed_args": False},
    epilog=options.example(
        "run --to http://localhost:9990 -- foot",
        "run --cut 'is:chunk nth:2' --require type:session-resume -- npm test",
        "run --format junit -o report.xml -- npm test",
    ),
)
@brain_and_command
@options.fail_on
@click.option(
    "--require",
    multiple=True,
    metavar="FILTER",
    callback=_filters,
    help="Fail if no event matches. May be repeated.",
)
@click.option(
    "--forbid",
    multiple=True,
    metavar="FILTER",
    callback=_filters,
    help="Fail if an event matches. May be repeated.",
)
@options.seconds("--timeout", "End the command and its children after this long, with status 124.")
@options.output_format("text", "json", "junit")
@click.option(
    "-o",
    "--output",
    "--report",
    "path",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Write the report to this file, and not to stderr.",
)
@click.option("--headless", is_flag=True, help="Also print a line for each event to stderr.")
@options.drift
@proxy_options("127.0.0.1:0")
def command(
    argv: tuple[str, ...],
    to: str,
    fail_on: "Level",
    require: list["Filter"],
    forbid: list["Filter"],
    timeout: float | None,
    output: str,
    path: str | None,
    headless: bool,
    drift: bool,
    **given: Any,
) -> None:
    """Run a client through a proxy, and report what went wrong.

    COMMAND finds the proxy in VANCE_BRAIN_WSBASE, VANCE_BRAIN_HTTPBASE, BRAIN_PORT and
    VANCE_INSPECT_URL. The exit status is the command's own if that is not 0; else 1 for findings,
    --require or --forbid; else 2 if no traffic came or a fault never struck.
    """
    import asyncio

    from vance_inspect.cli.run_report import write_report
    from vance_inspect.recording.writer import OutputFile

    settings, drift = settings_of(to, given), drift or fail_on in ("drift", "note")
    if path and settings.record and os.path.realpath(path) == os.path.realpath(settings.record):
        raise InspectError(f"{path} cannot be both the report and the recording")
    is_device = bool(path and os.path.exists(path) and not os.path.isfile(path))
    with OutputFile(path, force=settings.force or is_device) if path else nullcontext() as file:
        result, expected = asyncio.run(
            _run(settings, argv, timeout, require, forbid, headless, drift)
        )
        raise SystemExit(write_report(result, expected, file, output, fail_on, drift))


async def _run(
    settings: "Settings",
    argv: Sequence[str],
    timeout: float | None,
    require: Sequence["Filter"],
    forbid: Sequence["Filter"],
    print_events: bool,
    drift: bool,
) -> tuple["RunResult", list["Expectation"]]:
    import asyncio

    from vance_inspect.cli.child import run_in_foreground
    from vance_inspect.cli.headless import EventPrinter
    from vance_inspect.runner.expectations import expectations
    from vance_inspect.runner.runner import Runner

    async with Runner(settings, argv) as runner:
        journal, warn = runner.proxy.journal.fileno(), runner.warnings.append
        printer = EventPrinter(journal, painter(sys.stderr), warn, lambda: None, 2, drift=drift)
        if print_events:
            printer.start()
        result = await runner.run(timeout, run_in_foreground)
        await asyncio.to_thread(printer.finish)
        return result, expectations(runner, result, require, forbid)
