import re
import signal
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from vance_inspect.cli import options

if TYPE_CHECKING:
    from vance_inspect.inspection.filter import Filter
    from vance_inspect.report.export import Exported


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
        "export bug.jsonl -o report.md",
        "export bug.jsonl -o small.jsonl --finding 17 --scrub --keep event:12",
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
    help="A .md report, a .jsonl recording or a .har. Add .gz to compress the last two.",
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
@click.option(
    "--finding",
    "findings",
    type=click.IntRange(min=1),
    multiple=True,
    metavar="N",
    help="Only the finding on event N, and the events that it depends on. May be repeated.",
)
@click.option(
    "--scrub/--no-scrub",
    default=None,
    help="Replace chats, files, names and all other content. Default: only in a .md report.",
)
@options.filter_option("--keep", "keep", "Do not scrub the events that match.")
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
    findings: tuple[int, ...],
    scrub: bool | None,
    keep: "Filter | None",
    redact: tuple[str, ...],
    keep_body: tuple[str, ...],
    webhook: tuple[str, ...],
    force: bool,
) -> None:
    """Write a bug report, a HAR or a part of a recording."""
    from vance_inspect.recording.sources import read_events
    from vance_inspect.report.export import export, is_report
    from vance_inspect.report.part import EVERYTHING, Selection

    selection = Selection(filter_, frozenset(connections), *span)
    if findings and selection != EVERYTHING:
        raise click.UsageError(
            "--finding chooses the events itself; leave out --filter, --connection and --events"
        )
    scrub = is_report(output) if scrub is None else scrub
    if keep and not scrub:
        raise click.UsageError("--keep spares events from --scrub; give that too")

    # As an exception, a signal leaves no unfinished file behind.
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.default_int_handler)
    exported = export(
        read_events(file, keep_bodies=keep_body, webhooks=webhook),
        output,
        selection=selection,
        findings=findings,
        scrub=scrub,
        keep=keep,
        redact=redact,
        force=force,
        source=file,
    )
    options_too = "--scrub and " * scrub + "the same options"
    options_too += ", but all events" * (selection != EVERYTHING)
    for line in _account(exported, output, scrub=scrub, keep=keep is not None, same=options_too):
        click.echo(line, err=True)


def _account(
    exported: "Exported", output: str, *, scrub: bool, keep: bool, same: str
) -> Iterator[str]:
    from vance_inspect.protocol.text import count
    from vance_inspect.report.findings import numbers

    state = "scrubbed" if scrub else "with chats and files as they were; --scrub replaces those"
    if keep:
        spared = count(len(exported.kept), "event")
        state += f", but kept {spared}:" if exported.kept else "; --keep matches none of them"
    yield f"wrote {output}: {count(exported.count, 'event')}, {state}"
    for before, now, what in exported.kept:
        yield f"  #{before}{f' (now #{now})' * (now != before)} {what}"
    for before, now in exported.findings.items():
        if now != before:
            yield f"The finding at #{before} is now at #{now}."
    if exported.needed:
        yield (
            f"`reproduce` may need the content of {numbers(exported.needed)}, which is scrubbed. "
            f"If others may read it, add --keep '{exported.keep_for_reproduce}'."
        )
    if exported.attachment:
        yield f"It refers to {exported.attachment}: export that with {same}, to attach it."
