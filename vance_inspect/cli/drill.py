from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import options, run
from vance_inspect.cli.help import CommandWithTopics
from vance_inspect.cli.proxy_options import brain_and_command, relay_options, settings_of
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.cli.drill_report import DrillPrinter
    from vance_inspect.runner.drill import Drill

_NOT_FOR_ONE_RUN = ("--format", "--force", "--timeout")
_STOPPED: dict[str | None, str] = {
    "signal": "the drill was interrupted",
    "time": "the budget ran out",
}


class _DrillCommand(CommandWithTopics):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keeps the options that `run` has too, as typed, for the commands that repeat a run."""
        typed, _, order = self.make_parser(ctx).parse_args(list(args))
        shared = {flag for each in run.command.params for flag in each.opts} | {"--catalog"}
        words = ctx.meta["run_options"] = []
        for option in dict.fromkeys(order):
            flag, value = option.opts[0], typed.get(option.name or "")
            if isinstance(option, click.Option) and flag in shared.difference(_NOT_FOR_ONE_RUN):
                for each in value if isinstance(value, list) else [value]:
                    text = (
                        f"{each}".partition(":")[0] + ": REDACTED" if flag == "--header" else each
                    )
                    words += [flag] if option.is_flag else [flag, text]
        return super().parse_args(ctx, args)


@click.command(
    cls=_DrillCommand,
    context_settings={"allow_interspersed_args": False},
    epilog=options.example(
        "drill --to http://localhost:9990 -- npm test",
        "drill --only 'cut at steer reply' --tries 5 --out drill -- ./chat.sh",
    ),
)
@brain_and_command
@click.option(
    "--list", "list_only", is_flag=True, help="Make only the clean run, and list the faults."
)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="Only this fault, or those with this in their name. May be repeated.",
)
@click.option("--slow", is_flag=True, help="Also try a freeze and a long outage: a minute each.")
@click.option(
    "--tries",
    type=click.IntRange(1, 1000),
    default=1,
    show_default=True,
    metavar="N",
    help="Runs for each fault, since some bugs come only sometimes.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 64),
    default=1,
    show_default=True,
    metavar="N",
    help="Runs at a time. They must share no files, ports or sessions.",
)
@options.seconds(
    "--timeout",
    "A command that runs longer has hung. Default: three times the clean run, plus a minute.",
)
@options.seconds("--budget", "Stop the drill after this long. What is left is undecided.")
@options.output_format("text", "json", "junit")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep each run's recording and the command's output here, redacted.",
)
@relay_options("127.0.0.1:0")
def command(
    argv: tuple[str, ...],
    to: str,
    list_only: bool,
    only: tuple[str, ...],
    slow: bool,
    tries: int,
    jobs: int,
    timeout: float | None,
    budget: float | None,
    output: str,
    out: Path | None,
    **given: Any,
) -> None:
    """Run a client once for each fault, and say whether it recovered.

    A first, clean run shows where to plant the faults. COMMAND finds the proxy as under `run`,
    gets no input, and must end by itself. Each run may cost model calls. The exit status is 1 if
    a run failed, else 2 if one is undecided.
    """
    import asyncio

    from vance_inspect.cli.drill_report import DrillPrinter
    from vance_inspect.recording.writer import output_folder
    from vance_inspect.runner.drill import Drill
    from vance_inspect.runner.scenarios import choose
    from vance_inspect.signals import until_stopped

    settings, wanted = settings_of(to, given), choose(only, slow=slow)
    if settings.port and jobs > 1:
        raise click.UsageError("runs at the same time cannot share the port of --listen")
    if list_only and output == "junit":
        raise click.UsageError("--list prints text or json")
    drill, ctx = Drill(settings, argv, timeout, out), click.get_current_context()
    printer = DrillPrinter(drill, output, ctx.meta["run_options"], argv)
    ctx.meta["status"] = 2  # If the reader of stdout leaves, the drill has not passed.
    try:
        with output_folder(out):
            work = _work(drill, printer, wanted, tries, 0 if list_only else jobs)
            stopped = _STOPPED.get(asyncio.run(until_stopped(work, budget)))
        if not drill.runs and stopped:
            raise InspectError(f"{stopped} during the clean run")
    except InspectError as error:
        printer.error(str(error))
        raise
    if list_only:
        printer.listing()
        return
    verdicts = {each.verdict for each in drill.runs}
    status = 1 if "failed" in verdicts else 2 if "undecided" in verdicts else 0
    ctx.meta["status"] = status
    printer.finish(stopped)
    raise SystemExit(130 if stopped == _STOPPED["signal"] else status)


async def _work(
    drill: "Drill", printer: "DrillPrinter", wanted: dict[str, set[str]], tries: int, jobs: int
) -> None:
    click.echo("Running the command once with no fault.", err=True)
    await drill.plan(wanted, tries)
    if jobs:
        printer.announce(jobs)
        await drill.make_runs(jobs, printer.result)
