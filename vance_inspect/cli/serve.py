from typing import TYPE_CHECKING

import click

from vance_inspect.cli import dialing, options

if TYPE_CHECKING:
    from vance_inspect.replay.brain.server import RecordedBrain
    from vance_inspect.tls import Certificate


@click.command(epilog=options.example("serve bug.jsonl", "serve page.har --loop --listen 9990"))
@click.argument("file", type=options.FILE)
@options.listen("127.0.0.1:9980")
@click.option(
    "--allow-remote",
    is_flag=True,
    help="Allow listening beyond loopback, and serve any Origin and Host.",
)
@dialing.tls
@options.connections
@click.option(
    "--speed",
    type=click.FloatRange(min=0),
    default=1,
    metavar="FACTOR",
    callback=options.finite,
    help="1, the default, keeps the recorded pace; 0 never pauses.",
)
@click.option(
    "--allow-tools",
    is_flag=True,
    help="Send tool calls and file transfers too. A real foot will execute them.",
)
@click.option(
    "--loop",
    is_flag=True,
    help="Be a mock: answer each request with the recorded one that fits, again and again.",
)
def command(
    file: str,
    listen: tuple[str, int],
    allow_remote: bool,
    certificate: "Certificate | None",
    connections: tuple[int, ...],
    speed: float,
    allow_tools: bool,
    loop: bool,
) -> None:
    """Play the Brain's side of a recording to a client, until interrupted.

    Any login is accepted. Each connection gets the next recorded one, or with --loop the one
    that fits what it asks for.
    """
    import asyncio

    from vance_inspect.recording.sources import read_events
    from vance_inspect.replay.brain.server import RecordedBrain

    options.check_listen(listen[0], allow_remote)
    brain = RecordedBrain(
        read_events(file),
        *listen,
        ssl=certificate.server_context() if certificate else None,
        speed=speed,
        allow_tools=allow_tools,
        connections=connections,
        loop=loop,
        allow_remote=allow_remote,
        log=lambda line: click.echo(line, err=True),
    )
    asyncio.run(_serve(brain))


async def _serve(brain: "RecordedBrain") -> None:
    from vance_inspect.signals import stop_on_signals

    stopped = stop_on_signals()
    async with brain:
        where = brain.url if brain.url.startswith("https") else brain.address
        click.echo(f"listening on {where}", err=True)
        await stopped.wait()
