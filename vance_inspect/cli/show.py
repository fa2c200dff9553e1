import sys
from typing import TYPE_CHECKING

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import painter, undamaged

if TYPE_CHECKING:
    from vance_inspect.inspection.filter import Filter


@click.command(
    epilog=options.example(
        "show bug.jsonl --filter 'level>=warning or latency>250'",
        "show bug.jsonl --format jsonl | jq -r .annotation.summary",
    )
)
@click.argument("file", type=options.FILE)
@options.filter_
@options.output_format("text", "jsonl")
@options.drift
@options.ignore
@options.webhook
def command(
    file: str,
    filter_: "Filter | None",
    output: str,
    drift: bool,
    ignore: frozenset[str],
    webhook: tuple[str, ...],
) -> None:
    """Print the events of a file, a line each."""
    from vance_inspect.inspection.review import review
    from vance_inspect.protocol.text import count
    from vance_inspect.recording.sources import read_events
    from vance_inspect.report.events import EventLines, to_json_line

    lines, total, shown = None, 0, 0
    fold = None if drift or filter_ else "--drift"  # A filter may well ask for a drift.
    for entry in undamaged(review(read_events(file, webhooks=webhook), ignore), file):
        lines, total = lines or EventLines(painter(), entry.event.at, fold), entry.number
        if filter_ is None or filter_(entry):
            shown += 1
            sys.stdout.write(to_json_line(entry) if output == "jsonl" else lines.entry(entry))
    if filter_ and not shown:
        if filter_.warning:
            raise filter_.warning
        click.echo(f"vance-inspect: the filter matches none of {count(total, 'event')}", err=True)
