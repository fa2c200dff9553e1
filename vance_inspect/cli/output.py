"""Writing results to stdout."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from vance_inspect.inspection.entry import Entry
    from vance_inspect.report.paint import Paint


def painter(stream: TextIO | None = None) -> "Paint":
    from vance_inspect.report.paint import coloured, plain

    return coloured if (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR") else plain


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(line + "\n" for line in lines)


def print_json(value: object) -> None:
    """In ASCII, so that no control character of the traffic reaches a terminal."""
    import json

    print(json.dumps(value, indent=2))


def undamaged(entries: Iterable["Entry"], file: str) -> Iterator["Entry"]:
    """The numbered entries. A line that could not be read is a warning on stderr."""
    for entry in entries:
        if entry.number:
            yield entry
        elif entry.event.kind == "damage":
            for damage in (found for found in (*entry.findings, *entry.late) if not found.event):
                print(f"vance-inspect: warning: {file}: {damage.message}", file=sys.stderr)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
