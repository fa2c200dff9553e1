from typing import TYPE_CHECKING, Any

import click

from vance_inspect.cli import options
from vance_inspect.cli.fault_options import fault_options, take_faults
from vance_inspect.cli.output import print_json

if TYPE_CHECKING:
    from vance_inspect.proxy.control.messages import ActiveFault


@click.command(
    epilog=options.example(
        "fault --cut 'type:chat-message-stream-chunk nth:2'", "fault --remove all", "fault"
    )
)
@fault_options
@click.option(
    "--remove", multiple=True, metavar="ID|all", callback=options.ids, help="Remove this fault."
)
@options.output_format("text", "json")
@options.running_proxy
def command(remove: list[int | None], output: str, control: str | None, **given: Any) -> None:
    """List the faults of a running proxy, or add and remove some.

    A fault strikes each frame, upgrade or REST call that matches its FILTER.
    """
    import asyncio

    from vance_inspect.protocol.text import count
    from vance_inspect.proxy.control.client import ControlClient
    from vance_inspect.runner.shell import as_flag

    new = take_faults(given)
    client = ControlClient(control)
    added = asyncio.run(client.change_faults(new, remove))
    faults = asyncio.run(client.status()).faults
    for each in faults:
        if each.id in added and each.warning:
            click.echo(f"vance-inspect: warning: {each.warning}", err=True)
    if output == "json":
        print_json({"faults": list(map(_to_json, faults)), "added": added})
        return
    for each in faults:
        print(f"{each.id:>4} {as_flag(each.fault)} ({count(each.hits, 'hit')})")
    if not faults:
        click.echo("no fault is set", err=True)


def _to_json(active: "ActiveFault") -> dict[str, object]:
    from dataclasses import asdict

    return {"id": active.id, **asdict(active.fault), "hits": active.hits}
