from typing import TYPE_CHECKING

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import print_json

if TYPE_CHECKING:
    from vance_inspect.proxy.control.messages import HeldFrame


@click.command(epilog=options.example("held", "held --release all"))
@click.option(
    "--release", multiple=True, metavar="ID|all", callback=options.ids, help="Let a frame go on."
)
@click.option("--drop", multiple=True, metavar="ID|all", callback=options.ids, help="Drop a frame.")
@options.output_format("text", "json")
@options.running_proxy
def command(
    release: list[int | None], drop: list[int | None], output: str, control: str | None
) -> None:
    """List, release or drop the frames that a --hold fault holds."""
    import asyncio

    from vance_inspect.proxy.control.client import ControlClient

    client = ControlClient(control)
    for act, ids in ((client.drop, drop), (client.release, release)):
        for id in ids:
            asyncio.run(act(id))
    held = asyncio.run(client.status()).held
    if output == "json":
        print_json({"held": list(map(_to_json, held))})
        return
    for frame in held:
        where = f"c{frame.connection} " if frame.connection else ""
        what = f"{frame.label} {frame.summary}".rstrip()
        print(f"{frame.id:>4} {where}from {frame.sender}: {what} ({frame.behind} behind)")


def _to_json(frame: "HeldFrame") -> dict[str, object]:
    return {
        "id": frame.id,
        "connection": frame.connection,
        "from": frame.sender,
        "type": frame.label,
        "summary": frame.summary,
        "since": frame.since,
        "behind": frame.behind,
    }
