from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from vance_inspect.cli import options
from vance_inspect.cli.output import print_json, print_lines


@click.command(
    epilog=options.example(
        "learn ~/src/vance -o vance.json", "check session.jsonl --catalog vance.json"
    )
)
@click.argument("checkout", type=click.Path(readable=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    "file",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Write the catalog here; '-' is stdout. Without it, only say what differs.",
)
@options.force
@options.output_format("text", "json")
def command(checkout: Path, file: str | None, force: bool, output: str) -> None:
    """Make a file for --catalog from a checkout of Vancetope.

    It reads the Java source, and needs no JDK and no build. It prints what is new, changed and gone
    against the built-in catalog, and what it could not work out.
    """
    import json

    from vance_inspect.learning.catalog import label, learn
    from vance_inspect.learning.changes import compare
    from vance_inspect.protocol.catalog_file import parse_catalog
    from vance_inspect.protocol.text import visible

    if file == "-" and output == "json":
        raise click.UsageError("-o - and --format json would both write JSON to stdout")
    learned = learn(checkout)
    content = json.dumps(learned.document, indent=2) + "\n"
    changes = compare(parse_catalog([(f"learned from {checkout}", content)]))
    report = {
        "types": len({entry["type"] for entry in learned.document["types"]}),
        "new": changes.new,
        "changed": changes.changed,
        "gone": [label(*key) for key in learned.gone],
        "unresolved": learned.unresolved,
    }
    if file == "-":
        click.echo(content, nl=False)
        click.echo("\n".join(map(visible, _lines(report))), err=True)
        return
    if file:
        from vance_inspect.recording.writer import whole_file

        with whole_file(file, force=force, mode=0o666) as stream:  # A catalog holds no secret.
            stream.write(content.encode())
    if output == "json":
        print_json(report)
    else:
        print_lines(map(visible, _lines(report)))


def _lines(report: dict[str, Any]) -> Iterator[str]:
    from vance_inspect.protocol.text import count

    new, changed, gone = report["new"], report["changed"], report["gone"]
    sections = {
        "New": [f"{name}: {what}" for name, what in new.items()],
        "Changed": [f"{name}: {line}" for name, lines in changed.items() for line in lines],
        "Gone from the source, and kept as built in": gone,
        "Could not work out": report["unresolved"],
    }
    for heading, lines in sections.items():
        if lines:
            yield from (f"{heading}:", *(f"  {line}" for line in lines), "")
    found = count(report["types"], "type name")
    yield f"Found {found}: {len(new)} new, {len(changed)} changed, {len(gone)} gone."
