import click

from vance_inspect.cli import options


def _frame_id(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    if given is not None and given != "all" and not given.isdecimal():
        raise click.BadParameter(f"{given!r} is neither the id of a held frame nor 'all'")
    return given


@click.command(epilog=options.example("held", "held --release all"))
@click.option("--release", metavar="ID|all", callback=_frame_id, help="Let a held frame go on.")
@click.option("--drop", metavar="ID|all", callback=_frame_id, help="Drop a held frame.")
@options.control
def command(release: str | None, drop: str | None, control: str | None) -> None:
    """List the frames that a running proxy holds, or let them go."""
    import asyncio

    from vance_inspect.proxy.control.client import ControlClient
    from vance_inspect.proxy.control.location import find_proxy

    client = ControlClient(control or find_proxy())
    for act, given in ((client.drop, drop), (client.release, release)):
        if given is not None:
            asyncio.run(act(None if given == "all" else int(given)))
    for frame in asyncio.run(client.status()).held:
        what = f"{frame.label} {frame.summary}".rstrip()
        print(
            f"{frame.id:>4} c{frame.connection} from {frame.sender}: {what} ({frame.behind} behind)"
        )
