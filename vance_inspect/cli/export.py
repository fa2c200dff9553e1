import re
import signal
from typing import TYPE_CHECKING

import click

from vance_inspect.cli import options

if TYPE_CHECKING:
    from vance_inspect.inspection.filter import Filter


def _range(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int | None]:
    if text is None:
        return 1, None
    match = re.fullmatch(r"(?=.*\d)(\d{0,18})(-?)(\d{0,18})", text.strip())
    if match:
        first = int(match[1] or 1)
        last = (int(match[3]) if match[3] else None) if match[2] else first
        if first >= 1 and (last is None or last >= first):
            return first, last
    raise click.BadParameter(f"{text!r} is no range of event numbers, such as 20-80, 20- or -80")


@click.command(
    epilog=options.example(
        "export bug.jsonl -o report.md --scrub",
        "export bug.har -o part.jsonl --connection 2 --events 20-80",
    )
)
@click.argument("file", type=options.FILE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(readable=False),
    metavar="OUT",
    help="A .md report, a .jsonl recording or a .har. Add .gz to pack the last two.",
)
@options.filter_
@options.connections
@click.option(
    "--events",
    "span",
    metavar="FIRST-LAST",
    callback=_range,
    help="Only the events with these numbers. Either end may be left out.",
)
@click.option("--scrub", is_flag=True, help="Replace chats, files, names and all other content.")
@options.redact
@options.keep_body
@options.webhook
@options.force
def command(
    file: str,
    output: str,
    filter_: "Filter | None",
    connections: tuple[int, ...],
    span: tuple[int, int | None],
    scrub: bool,
    redact: tuple[str, ...],
    keep_body: tuple[str, ...],
    webhook: tuple[str, ...],
    force: bool,
) -> None:
    """Write a bug report, a HAR or a part of a recording."""
    from vance_inspect.protocol.text import count
    from vance_inspect.recording.sources import read_events
    from vance_inspect.report.export import attachment_name, export
    from vance_inspect.report.part import Selection

    # As an exception, a signal leaves no unfinished file behind.
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.default_int_handler)
    exported = export(
        read_events(file, keep_bodies=keep_body, webhooks=webhook),
        output,
        selection=Selection(filter_, frozenset(connections), *span),
        scrub=scrub,
        redact=redact,
        force=force,
        source=file,
    )
    state = "scrubbed" if scrub else "with chats and files as they were; --scrub replaces those"
    click.echo(f"wrote {output}: {count(exported, 'event')}, {state}", err=True)
    if output.lower().endswith(".md") and (scrub or redact):
        name = attachment_name(output, file, scrub=scrub, redact=bool(redact))
        click.echo(f"It refers to {name}: export that in the same way, to attach it.", err=True)
