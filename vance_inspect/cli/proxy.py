from typing import Any

import click

from vance_inspect.cli import options
from vance_inspect.cli.help import CommandWithTopics
from vance_inspect.cli.proxy_options import proxy_options, settings_of


@click.command(
    cls=CommandWithTopics,
    epilog=options.example(
        "proxy --record bug.jsonl",
        "proxy wss://brain.example --ca-cert dev.pem --delay 2000 type:client-tool-result",
        "proxy --fail 503 'type:project-list from:client nth:2'",
    ),
)
@click.argument("brain_url", default="http://localhost:9990")
@options.headless
@options.drift
@proxy_options("127.0.0.1:9980")
def command(brain_url: str, headless: bool, drift: bool, **given: Any) -> None:
    """Sit between a client and the Brain, and show the traffic.

    BRAIN_URL is http, https, ws or wss; the default is http://localhost:9990. A path in it is put
    before the path of every request. A fault strikes the frames, upgrades or REST calls that match
    its FILTER.
    """
    import asyncio

    from vance_inspect.cli.live import run_proxy

    settings = settings_of(brain_url, given)
    raise SystemExit(asyncio.run(run_proxy(settings, headless=headless, drift=drift)))
