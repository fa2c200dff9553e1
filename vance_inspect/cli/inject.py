from typing import TYPE_CHECKING

import click

from vance_inspect.cli import options
from vance_inspect.cli.streams import read_stdin
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.protocol.catalog import Side
    from vance_inspect.proxy.control.messages import Injected


@click.command(
    epilog=options.example(
        """inject --to brain '{"type": "project-list"}'""",
        "inject --to client --connection 2 --raw - < frame.txt",
    )
)
@click.argument("frame")
@click.option("--to", required=True, type=click.Choice(["brain", "client"], case_sensitive=False))
@click.option("--connection", type=int, metavar="N", help="Needed when several are open.")
@click.option("--raw", is_flag=True, help="Send the text exactly as it is.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86400),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the reply; 0 does not wait.",
)
@options.running_proxy
def command(
    frame: str, to: "Side", connection: int | None, raw: bool, timeout: float, control: str | None
) -> None:
    """Send a frame through a running proxy, and print the reply.

    FRAME is JSON, or - for stdin. The envelope, the bound sessionId and a fresh id are added where
    they are missing. The reply is kept from the peer that never asked.
    """
    import asyncio

    from vance_inspect.proxy.control.client import ControlClient

    text = read_stdin(raw=raw) if frame == "-" else frame
    client = ControlClient(control)
    sending = client.inject(
        to, text if raw else text.strip(), connection=connection, raw=raw, wait=timeout
    )
    raise SystemExit(_report(asyncio.run(sending), to, timeout))


def _report(result: "Injected", to: "Side", timeout: float) -> int:
    from vance_inspect.inspection.rules.frames import lint
    from vance_inspect.protocol.catalog import OTHER
    from vance_inspect.protocol.envelope import decode
    from vance_inspect.protocol.text import visible
    from vance_inspect.recording.tokens import without_signatures

    where = f"on connection {result.connection}"
    if result.event is None and result.closed:
        raise InspectError(f"connection {result.connection} ended before the frame could be sent")
    state = f"sent as #{result.event}" if result.event else "waiting behind a message under way"
    click.echo(f"{state} {where}", err=True)
    for rule, message, *_ in lint(without_signatures(result.text), OTHER[to]):
        click.echo(f"{rule.level}: {rule.name}: {visible(message)}", err=True)
    if result.reply is not None:
        print(visible(without_signatures(result.reply), lines=True))
        return int(decode(result.reply).type == "error")
    if result.closed:
        click.echo(f"the connection was closed, with no reply {where}", err=True)
    elif result.expects_reply and timeout:
        click.echo(f"no reply within {timeout:g} s", err=True)
    return int(result.expects_reply and timeout > 0)
