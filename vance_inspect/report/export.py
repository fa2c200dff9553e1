"""Writing events to a file for others: a recording, a HAR or a Markdown report."""

import gzip
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

from vance_inspect.errors import InspectError, cause
from vance_inspect.inspection.review import review
from vance_inspect.protocol.text import count
from vance_inspect.recording.events import Event, Marker
from vance_inspect.recording.format import HEADER, to_line
from vance_inspect.recording.har.writer import har_pieces
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.scrubbing import scrubbed
from vance_inspect.recording.writer import create_private
from vance_inspect.report.markdown import to_markdown
from vance_inspect.report.part import EVERYTHING, Numbers, Selection, part_of

FORMATS = (".jsonl", ".har", ".md")


def export(
    events: Iterable[Event],
    output: str | Path,
    *,
    selection: Selection = EVERYTHING,
    scrub: bool = False,
    redact: Collection[str] = (),
    force: bool = False,
    source: str | Path | None = None,
) -> int:
    """Write `output` in the format that its suffix names. Returns the number of events exported.

    `events` are all that there are, markers included, and `source` is the file that they come
    from, if any. On any exception, nothing has been created or changed.
    """
    path = Path(output)
    suffix, packed = _format_of(path)
    if source is not None and _is_same(source, path):
        raise InspectError(f"{path} is the file being exported; choose another name")
    given = _Counted(map(Redactor(redact), events))
    with _new_file(path, force) as file:
        if suffix == ".md":
            name = attachment_name(path, source, scrub=scrub, redact=bool(redact))
            exported = _write_report(file, given, selection, scrub, name)
        else:
            part = given if selection == EVERYTHING else part_of(review(given), selection)
            kept = _Counted(scrubbed(part) if scrub else part)
            lines = chain([HEADER], map(to_line, kept))
            _write(file, har_pieces(kept) if suffix == ".har" else lines, packed)
            exported = kept.count
        if not exported:
            if given.count and selection.filter and selection.filter.doubt:
                raise selection.filter.doubt
            none = f"the selection matches none of {count(given.count, 'event')}"
            raise InspectError(f"nothing to export: {none if given.count else 'no events yet'}")
    return exported


def attachment_name(
    report: str | Path, source: str | Path | None, *, scrub: bool, redact: bool = False
) -> str:
    """The recording that a report tells its reader to use.

    The source still holds what was taken out, so then the name must be no raw recording's.
    """
    name, raw = Path(report).stem, Path(source or "-").name
    if not (scrub or redact):
        return f"{name}.jsonl" if raw == "-" else raw
    name += ".scrubbed" if scrub else ".redacted"
    return f"{name}.2.jsonl" if raw.lower().startswith(f"{name}.jsonl".lower()) else f"{name}.jsonl"


class _Counted:
    def __init__(self, events: Iterable[Event]) -> None:
        self._events = events
        self.count = 0

    def __iter__(self) -> Iterator[Event]:
        for event in self._events:
            self.count += not isinstance(event, Marker)
            yield event


def _write(file: IO[bytes], pieces: Iterable[bytes], packed: bool) -> None:
    if packed:
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packer:
            packer.writelines(pieces)
    else:
        file.writelines(pieces)


def _write_report(
    file: IO[bytes], events: Iterable[Event], selection: Selection, scrub: bool, name: str
) -> int:
    """A report judges the whole and keeps its numbers, so that it fits the file attached to it."""
    chosen = Numbers()

    def choosing() -> Iterator[Event]:
        # A filter speaks of the real content, so it has to come before the scrubbing.
        for entry in review(events):
            if entry.number and selection(entry):
                chosen.add(entry.number)
            yield entry.event

    everything = selection == EVERYTHING
    whole = events if everything else choosing()
    entries = review(scrubbed(whole) if scrub else whole)
    text, covered = to_markdown(
        entries, lambda number: everything or bool(chosen.rank(number)), name, scrubbed=scrub
    )
    file.write(text.encode())
    return covered


def _format_of(path: Path) -> tuple[str, bool]:
    name = path.name.lower()
    plain = name.removesuffix(".gz")
    suffix = next(filter(plain.endswith, FORMATS), None)
    if suffix is None or name.endswith(".md.gz"):
        raise InspectError(
            f"cannot tell what to write to {path}; end its name with .jsonl, .har or .md "
            "(or .jsonl.gz, .har.gz)"
        )
    return suffix, plain != name


def _is_same(source: str | Path, path: Path) -> bool:
    try:
        return os.path.samestat(os.stat(0 if str(source) == "-" else source), path.stat())
    except OSError:
        return False


@contextmanager
def _new_file(path: Path, force: bool) -> Iterator[IO[bytes]]:
    """A private file that takes the place of `path` once it is complete."""
    leftovers: list[str | Path] = []
    try:
        if not force:
            create_private(path).close()  # Claims the name.
            leftovers.append(path)
        descriptor, draft = tempfile.mkstemp(".part", ".vance-inspect-", path.parent)
        leftovers.append(draft)
        with open(descriptor, "wb") as file:
            yield file
        os.replace(draft, path)
        leftovers.clear()
    except OSError as error:
        raise InspectError(f"cannot write {path}: {cause(error)}") from None
    finally:
        for leftover in leftovers:
            with suppress(OSError):
                os.unlink(leftover)
