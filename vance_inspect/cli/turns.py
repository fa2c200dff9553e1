from typing import TYPE_CHECKING

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import painter, print_json, print_lines, undamaged

if TYPE_CHECKING:
    from vance_inspect.inspection.filter import Filter


@click.command(
    epilog=options.example(
        "turns slow.jsonl",
        "turns day.jsonl --filter 'data.processName=chat' --format json",
    )
)
@click.argument("file", type=options.FILE)
@options.filter_option("--filter", "filter_", "Only the turns with an event that matches.")
@click.option(
    "--slowest",
    type=click.IntRange(min=0),
    default=3,
    show_default=True,
    metavar="N",
    help="Draw the waterfalls of this many turns.",
)
@options.output_format("text", "json")
def command(file: str, filter_: "Filter | None", slowest: int, output: str) -> None:
    """Show where each turn's time went, and what it cost."""
    from vance_inspect.inspection.pipeline import Pipeline
    from vance_inspect.inspection.review import review
    from vance_inspect.protocol.text import count
    from vance_inspect.recording.sources import read_events
    from vance_inspect.report.turns import FileTurns, to_json, to_text

    events = read_events(file)
    entries = review(events) if filter_ else map(Pipeline().feed, events)
    turns = FileTurns(undamaged(entries, file), filter_)
    if not turns.chosen:
        if filter_ and filter_.warning:
            raise filter_.warning
        none = f"the filter matches none of {count(len(turns.all), 'turn')}"
        click.echo(f"vance-inspect: {none if turns.all else f'{file} has no turns'}", err=True)
    if output == "json":
        print_json(to_json(turns))
    elif turns.chosen:
        print_lines(to_text(turns, slowest, painter()))
