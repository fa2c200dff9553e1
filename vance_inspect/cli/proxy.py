from typing import Any

import click

from vance_inspect.cli import dialing, options


@click.command(
    epilog=options.example(
        "proxy --record bug.jsonl",
        "proxy wss://brain.example --ca-cert dev.pem --delay 2000 type:client-tool-result",
    )
)
@click.argument("brain_url", default="http://localhost:9990")
@options.listen("127.0.0.1:9980")
@options.allow_remote
@dialing.tls
@options.record
@options.force
@options.headless
@options.ignore
@options.redact
@options.keep_body
@click.option("--hold", multiple=True, metavar="FILTER", help="Hold matching frames for release.")
@click.option("--drop", multiple=True, metavar="FILTER", help="Drop matching frames.")
@click.option(
    "--delay", multiple=True, type=(float, str), metavar="MS FILTER", help="Delay matching frames."
)
@dialing.gateway
@click.option(
    "--rewrite-host",
    is_flag=True,
    help="Name the Brain in the Host header, for one behind a virtual host.",
)
@click.option(
    "--jwt-key",
    type=click.Path(),
    metavar="FILE",
    help="Verify token signatures with this PEM key or shared secret.",
)
@options.control
def command(
    brain_url: str,
    listen: tuple[str, int],
    allow_remote: bool,
    headless: bool,
    ignore: frozenset[str],
    redact: tuple[str, ...],
    keep_body: tuple[str, ...],
    hold: tuple[str, ...],
    drop: tuple[str, ...],
    delay: tuple[tuple[float, str], ...],
    **settings: Any,
) -> None:
    """Sit between a client and the Brain, and show the traffic.

    BRAIN_URL is http, https, ws or wss; the default is http://localhost:9990. A path in it is put
    before the path of every request.
    """
    import asyncio

    from vance_inspect.cli.live import run_proxy
    from vance_inspect.proxy.settings import Intercept, Settings, parse_brain

    options.check_listen(listen[0], allow_remote)
    intercepts = [
        *(Intercept("hold", text) for text in hold),
        *(Intercept("drop", text) for text in drop),
        *(Intercept("delay", text, ms) for ms, text in delay),
    ]
    chosen = Settings(
        str(parse_brain(brain_url)),
        *listen,
        ignore=sorted(ignore),
        redact=list(redact),
        keep_body=list(keep_body),
        intercepts=intercepts,
        **settings,
    )
    raise SystemExit(asyncio.run(run_proxy(chosen, headless=headless)))
