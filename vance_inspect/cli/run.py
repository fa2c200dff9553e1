import os
import shutil
import sys
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import options
from vance_inspect.cli.help import CommandWithTopics
from vance_inspect.cli.output import painter
from vance_inspect.cli.proxy_options import proxy_options, settings_of
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.inspection.findings import Level
    from vance_inspect.proxy.settings import Settings
    from vance_inspect.runner.runner import RunResult


@click.command(
    cls=CommandWithTopics,
    context_settings={"allow_interspersed_args": False},
    epilog=options.example(
        "run --to http://localhost:9990 -- foot",
        "run --cut 'type:chat-message-stream-chunk nth:2' --format junit -o report.xml -- npm test",
    ),
)
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--to", default="http://localhost:9990", show_default=True, metavar="URL", help="The Brain."
)
@options.output_format("text", "json", "junit")
@options.fail_on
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
@proxy_options("127.0.0.1:0")
def command(
    argv: tuple[str, ...],
    to: str,
    output: str,
    fail_on: "Level",
    path: str | None,
    headless: bool,
    **given: Any,
) -> None:
    """Run a client through a proxy, and report what went wrong.

    COMMAND finds the proxy in VANCE_BRAIN_WSBASE, VANCE_BRAIN_HTTPBASE, BRAIN_PORT and
    VANCE_INSPECT_URL. The exit status is the command's own if that is not 0; else 1 for findings;
    else 2 if no traffic came.
    """
    import asyncio

    from vance_inspect.cli.run_report import report_file, write_report

    settings = settings_of(to, given)
    if shutil.which(argv[0]) is None:
        problem = "it is not executable" if os.path.exists(argv[0]) else "no such command"
        raise InspectError(f"cannot run {argv[0]!r}: {problem}")
    if path and settings.record and os.path.realpath(path) == os.path.realpath(settings.record):
        raise InspectError(f"{path} cannot be both the report and the recording")
    with report_file(path, force=settings.force) as file:
        result = asyncio.run(_run(settings, argv, print_events=headless))
        written = write_report(result, file, output, fail_on)
    found = any(finding.at_least(fail_on) for finding in result.report.findings)
    raise SystemExit(
        result.exit.status or int(found) or (2 if result.problem or not written else 0)
    )


async def _run(settings: "Settings", argv: tuple[str, ...], *, print_events: bool) -> "RunResult":
    import asyncio

    from vance_inspect.cli.child import run_in_foreground
    from vance_inspect.cli.headless import EventPrinter
    from vance_inspect.runner.runner import Runner

    async with Runner(settings) as runner:
        journal, warn = runner.proxy.journal.fileno(), runner.warnings.append
        printer = EventPrinter(journal, painter(sys.stderr), warn, lambda: None, 2)
        if print_events:
            printer.start()
        result = await runner.run(argv, None, run_in_foreground)
        await asyncio.to_thread(printer.finish)
    return result
