from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import options
from vance_inspect.cli.client_options import caller_of, client_options
from vance_inspect.cli.output import has_terminal
from vance_inspect.errors import InspectError

if TYPE_CHECKING:
    from vance_inspect.client.caller import Caller


@click.command(
    epilog=options.example(
        "connect http://localhost:9990 --tenant acme --user ada --project lab",
        "connect https://dev.example/brain/acme/ws --user ada --record try.jsonl",
    )
)
@click.argument("url")
@client_options
def command(url: str, **given: Any) -> None:
    """Open the terminal UI on a connection of its own, to write frames and see the answers.

    The Brain really does what is asked; tool calls get an error, and nothing is executed here.
    """
    import asyncio

    if not has_terminal():
        raise InspectError("connect needs a terminal; `send` does without one")
    caller = caller_of(url, given)
    try:
        asyncio.run(_connect(caller, given))
    finally:
        caller.log.close()


async def _connect(caller: "Caller", given: dict[str, Any]) -> None:
    from vance_inspect.signals import stop_on_signals
    from vance_inspect.tui.connected import ClientScreen, ClientSource
    from vance_inspect.tui.launch import run_app

    source = ClientSource(caller)
    try:
        await caller.open(given["project"], given["session"], given["takeover"])
        await run_app(source, stop_on_signals(), ClientScreen)
    finally:
        await caller.close()
