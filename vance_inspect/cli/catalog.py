import time

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import painter, print_json, print_lines


def _complete(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    from vance_inspect.protocol.catalog import CATALOG

    return sorted({name for rows in CATALOG.values() for name in rows if name.startswith(typed)})


@click.command(
    epilog=options.example(
        "catalog",
        "catalog process-steer",
        "catalog documents/subscribe --format json > mine.json",
    )
)
@click.argument("name", metavar="[TYPE]", required=False, shell_complete=_complete)
@options.output_format("text", "json")
def command(name: str | None, output: str) -> None:
    """List the message types, or show one with an example.

    The JSON output is a file for --catalog.
    """
    from vance_inspect.protocol.catalog import active
    from vance_inspect.protocol.catalog_file import dump_catalog
    from vance_inspect.report import catalog

    chosen = active() if name is None else catalog.select(active(), name)
    if output == "json":
        print_json(dump_catalog(chosen))
    elif name is None:
        print_lines(catalog.listing(chosen, painter()))
    else:
        print_lines(catalog.details(chosen, painter(), time.time() * 1000))
