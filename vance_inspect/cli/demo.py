import os
from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import has_terminal
from vance_inspect.demo.bugs import BUGS, SHORT_CLOCK, TIMING_BUGS
from vance_inspect.demo.defects import DEFECTS

if TYPE_CHECKING:
    from vance_inspect.proxy.settings import Settings

_PACE_SECONDS, _CHUNK_SECONDS = 0.9, 0.1
_BRAIN_VARIABLE = "VANCE_BRAIN_HTTPBASE"


@click.command(
    epilog=options.example(
        "demo",
        "demo --headless --record demo.jsonl",
        "demo --headless --bug late-pause --record bug.jsonl",
        "demo --brain-only --listen 127.0.0.1:9990 --bug late-pause --turn 12",
        "run --to http://localhost:9990 -- vance-inspect demo --clients-only --clients healthy",
    )
)
@options.listen("127.0.0.1:0")
@options.allow_remote
@options.record
@options.force
@options.headless
@options.drift
@click.option(
    "--clients",
    type=click.Choice(["all", "healthy", "faulty", *DEFECTS, *TIMING_BUGS, "lease-lapse"], False),
    metavar="NAME",
    help="Which scripted clients run. The default is the one that triggers each timing --bug, "
    "or else 'all': 'healthy' and 'faulty'. With a defect in their recovery: "
    f"{', '.join(DEFECTS)}. To trigger a bug: {', '.join(TIMING_BUGS)}, lease-lapse.",
)
@click.option(
    "--bug",
    "bugs",
    type=click.Choice(BUGS, case_sensitive=False),
    multiple=True,
    help="Give the stand-in this bug. May be repeated.",
)
@click.option(
    "--turn",
    type=click.FloatRange(0, 86400),
    callback=options.finite,
    metavar="SECONDS",
    help="How long each of the stand-in's turns takes.",
)
@click.option(
    "--clock",
    type=click.IntRange(1, 100),
    metavar="N",
    help="Run the stand-in's timers N times as fast as the real Brain's. The default is "
    f"{SHORT_CLOCK} with a timing --bug, its client or --turn, and else 1.",
)
@click.option("--brain-only", is_flag=True, help="Run just the stand-in Brain, on --listen.")
@click.option("--clients-only", is_flag=True, help="Run just the clients, against --to.")
@click.option(
    "--to",
    metavar="URL",
    help=f"Where --clients-only connects. The default is {_BRAIN_VARIABLE}, which `run` sets.",
)
def command(
    listen: tuple[str, int],
    allow_remote: bool,
    record: str | None,
    force: bool,
    headless: bool,
    drift: bool,
    clients: str | None,
    bugs: tuple[str, ...],
    turn: float | None,
    clock: int | None,
    brain_only: bool,
    clients_only: bool,
    to: str | None,
) -> None:
    """Watch scripted clients talk to a stand-in Brain."""
    import asyncio

    options.check_listen(listen[0], allow_remote)
    if brain_only and clients_only:
        raise click.UsageError("--brain-only and --clients-only exclude each other")
    if record and (brain_only or clients_only):
        only = "--brain-only" if brain_only else "--clients-only"
        raise click.UsageError(f"{only} runs no proxy, so there is nothing to --record")
    if to and not clients_only:
        raise click.UsageError("--to says where --clients-only connects")
    if clients_only and (bugs or turn is not None or clock):
        raise click.UsageError("--bug, --turn and --clock are options of the stand-in Brain")
    timed = [bug for bug in dict.fromkeys(bugs) if bug in TIMING_BUGS]
    names = [clients] if clients else timed or ["all"]
    shortened = timed or turn is not None or clients in TIMING_BUGS
    timing = {"bugs": bugs, "turn": turn or 0, "clock": clock or (SHORT_CLOCK if shortened else 1)}
    if brain_only:
        asyncio.run(_stand_in(*listen, timing))
    elif clients_only:
        from vance_inspect.demo.clients import play

        asyncio.run(play(_origin(to or os.environ.get(_BRAIN_VARIABLE)), *names))
    else:
        from vance_inspect.proxy.settings import Settings

        settings = Settings(None, *listen, record=record, force=force)
        headless = headless or not has_terminal()
        raise SystemExit(asyncio.run(_demo(settings, names, timing, headless, drift)))


def _origin(url: str | None) -> str:
    if not url:
        raise click.UsageError(f"--clients-only needs --to, or {_BRAIN_VARIABLE} as `run` sets it")
    from vance_inspect.proxy.settings import brain_origin

    return brain_origin(url)


async def _stand_in(host: str, port: int, timing: dict[str, Any]) -> None:
    from vance_inspect.demo.brain import StandInBrain
    from vance_inspect.signals import stop_on_signals

    stop = stop_on_signals()
    async with StandInBrain(host, port, chunk_delay=_CHUNK_SECONDS / 5, **timing) as brain:
        click.echo(f"listening on {brain.address}", err=True)
        click.echo(
            "This is a stand-in Brain: any tenant, user, project and password will do.", err=True
        )
        if timing["clock"] != 1:
            click.echo(f"Its timers run {timing['clock']} times as fast.", err=True)
        if timing["bugs"]:
            click.echo(f"Bugs switched on: {', '.join(timing['bugs'])}.", err=True)
        await stop.wait()


async def _demo(
    settings: "Settings", clients: list[str], timing: dict[str, Any], headless: bool, drift: bool
) -> int:
    from vance_inspect.cli.live import run_proxy
    from vance_inspect.demo.brain import StandInBrain
    from vance_inspect.demo.clients import play
    from vance_inspect.inspection.limits import TimeLimits, chosen_deadlines, install_deadlines

    if timing["clock"] != 1:  # A dead turn should show as soon as the scripted client gives up.
        install_deadlines({"turn": TimeLimits().turn / timing["clock"], **chosen_deadlines()})

    async def traffic(url: str) -> None:
        await play(url, *clients, pace=0 if headless else _PACE_SECONDS, stay=not headless)

    async with StandInBrain(chunk_delay=0.005 if headless else _CHUNK_SECONDS, **timing) as brain:
        settings.brain = brain.url
        return await run_proxy(settings, headless=headless, drift=drift, traffic=traffic)
