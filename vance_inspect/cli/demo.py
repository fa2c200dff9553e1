from typing import TYPE_CHECKING

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import has_terminal

if TYPE_CHECKING:
    from vance_inspect.proxy.settings import Settings

_PACE_SECONDS, _CHUNK_SECONDS = 0.9, 0.1


@click.command(
    epilog=options.example(
        "demo",
        "demo --headless --record demo.jsonl",
        "demo --brain-only --listen 127.0.0.1:9990",
    )
)
@options.listen("127.0.0.1:0")
@options.allow_remote
@options.record
@options.force
@options.keep_body
@options.headless
@click.option(
    "--clients",
    type=click.Choice(["all", "healthy", "faulty"]),
    default="all",
    show_default=True,
    help="Which scripted clients run.",
)
@click.option("--brain-only", is_flag=True, help="Run just the stand-in Brain, on --listen.")
def command(
    listen: tuple[str, int],
    allow_remote: bool,
    record: str | None,
    force: bool,
    keep_body: tuple[str, ...],
    headless: bool,
    clients: str,
    brain_only: bool,
) -> None:
    """Watch scripted clients talk to a stand-in Brain through the proxy."""
    import asyncio

    from vance_inspect.proxy.settings import Settings

    options.check_listen(listen[0], allow_remote)
    if brain_only and record:
        raise click.UsageError("--brain-only runs no proxy, so there is nothing to --record")
    if brain_only:
        asyncio.run(_stand_in(*listen))
    else:
        settings = Settings(None, *listen, record=record, force=force, keep_body=list(keep_body))
        raise SystemExit(asyncio.run(_demo(settings, clients, headless or not has_terminal())))


async def _stand_in(host: str, port: int) -> None:
    from vance_inspect.demo.brain import StandInBrain
    from vance_inspect.signals import stop_on_signals

    stop = stop_on_signals()
    async with StandInBrain(host, port, chunk_delay=_CHUNK_SECONDS / 5) as brain:
        click.echo(f"listening on {brain.address}", err=True)
        click.echo(
            "This is a stand-in Brain: any tenant, user, project and password will do.", err=True
        )
        await stop.wait()


async def _demo(settings: "Settings", clients: str, headless: bool) -> int:
    from vance_inspect.cli.live import run_proxy
    from vance_inspect.demo.brain import StandInBrain
    from vance_inspect.demo.clients import play

    async def traffic(url: str) -> None:
        await play(url, clients, pace=0 if headless else _PACE_SECONDS, stay=not headless)

    async with StandInBrain(chunk_delay=0.005 if headless else _CHUNK_SECONDS) as brain:
        settings.brain = brain.url
        return await run_proxy(settings, headless=headless, traffic=traffic)
