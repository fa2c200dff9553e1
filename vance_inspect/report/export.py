"""Writes events to a file for others: a recording, a HAR or a Markdown report."""

import gzip
import itertools
import os
from array import array
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from vance_inspect.errors import InspectError
from vance_inspect.inspection.describe import label, summary
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.review import review
from vance_inspect.protocol.text import clip, count
from vance_inspect.recording.events import Event, Marker
from vance_inspect.recording.format import HEADER, to_line
from vance_inspect.recording.har.writer import har_pieces
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.scrubbing import scrubbed
from vance_inspect.recording.spool import Spool
from vance_inspect.recording.writer import whole_file
from vance_inspect.report.excerpt import Excerpt
from vance_inspect.report.markdown import Subject, to_markdown
from vance_inspect.report.needed_content import needed_content
from vance_inspect.report.part import EVERYTHING, EventNumbers, Selection, part_of

FORMATS = (".jsonl", ".har", ".md")


@dataclass(frozen=True, slots=True)
class Exported:
    count: int
    kept: list[tuple[int, int, str]]
    """Each event that `keep` exempted from scrubbing: its number before and now, and what it is."""
    findings: dict[int, int]
    """The events of the findings that were asked for, and their numbers now."""
    attachment: str | None = None
    """The recording that a report refers to, if that is not its source."""
    needed: Sequence[int] = ()
    """The scrubbed events whose content `reproduce` needs, by their numbers in the source."""

    @property
    def keep_for_reproduce(self) -> str:
        """The filter that would keep them too, beside those that were kept."""
        numbers = sorted({*self.needed, *(before for before, _, _ in self.kept)})
        return " or ".join(f"event:{number}" for number in numbers)


def is_report(output: str | Path) -> bool:
    """A report is made to be pasted somewhere, so it is scrubbed unless the user says otherwise."""
    return str(output).lower().endswith(".md")


def export(
    events: Iterable[Event],
    output: str | Path,
    *,
    selection: Selection = EVERYTHING,
    findings: Collection[int] = (),
    scrub: bool = False,
    keep: Filter | None = None,
    redact: Collection[str] = (),
    force: bool = False,
    source: str | Path | None = None,
    with_recording: bool = False,
) -> Exported:
    """Write `output` in the format that its suffix names.

    `events` are all that there are, markers included, and `source` is the file that they come
    from, if any. `findings` are event numbers, and take the place of `selection`. With
    `with_recording`, the recording that a report refers to is written beside it. On any
    exception, nothing has been created or changed.
    """
    path = Path(output)
    suffix, packed = _format_of(path)
    if source is not None and _is_same(source, path):
        raise InspectError(f"{path} is the file being exported; choose another name")
    name = _attachment_name(path, source, scrub=scrub, redact=bool(redact))
    attach = suffix == ".md" and name != Path(source or "-").name
    given = _Counted(map(Redactor(redact), events))
    with ExitStack() as files:
        file = files.enter_context(whole_file(path, force=force))
        whole: Iterable[Event] = Spool(given) if findings or scrub or keep else given
        # A report has the numbers of the file that its commands name.
        if suffix != ".md" or (findings and attach):
            part, origins = _cut(whole, selection, findings)
            shown = None
        else:
            whole, shown = _choose(whole, selection, findings)
            part, origins = whole, None
        kept = _kept(whole, origins, keep) if keep else []
        now = {n: n if origins is None else origins.index(n) + 1 for n in findings}
        clean = scrubbed(part, {number for _, number, _ in kept}) if scrub else part
        if attach and with_recording:
            beside = _free_path(path.with_name(name), replacing=force and scrub)
            name, clean = beside.name, Spool(clean)
            recording = files.enter_context(whole_file(beside, force=force))
            recording.writelines(chain([HEADER], map(to_line, clean)))
        if suffix == ".md":
            subject = Subject(name, scrub, [n for _, n, _ in kept], list(now.values()), shown)
            text, exported = to_markdown(review(clean), subject)
            file.write(text.encode())
        else:
            counted = _Counted(clean)
            lines = chain([HEADER], map(to_line, counted))
            _write(file, har_pieces(counted) if suffix == ".har" else lines, packed)
            exported = counted.count
        if not exported:
            if given.count and selection.filter and selection.filter.warning:
                raise selection.filter.warning
            none = f"the selection matches none of {count(given.count, 'event')}"
            raise InspectError(f"nothing to export: {none if given.count else 'no events yet'}")
        wanted = needed_content(review(whole), findings or None) if scrub else []
    spared = {before for before, _, _ in kept}
    needed = [n for n in wanted if n not in spared and (origins is None or n in origins)]
    return Exported(exported, kept, now, name if attach else None, needed)


def _cut(
    whole: Iterable[Event], selection: Selection, findings: Collection[int]
) -> tuple[Iterable[Event], Sequence[int] | None]:
    """A part, and the numbers that its events had. It can be read twice if the whole can."""
    if findings:
        assert isinstance(whole, Spool)
        excerpt = Excerpt(whole, findings)
        return excerpt.events, excerpt.origins
    if selection == EVERYTHING:
        return whole, None
    origins = array("q")
    part = part_of(review(whole), selection, origins)
    return Spool(part) if isinstance(whole, Spool) else part, origins


def _choose(
    whole: Iterable[Event], selection: Selection, findings: Collection[int]
) -> tuple[Iterable[Event], Container[int] | None]:
    """The whole again, and the numbers of the events that a report is to show."""
    if findings:
        return whole, set(_cut(whole, selection, findings)[1] or ())
    if selection == EVERYTHING:
        return whole, None
    # A filter matches the real content, so it has to come before the scrubbing.
    whole, chosen = whole if isinstance(whole, Spool) else Spool(whole), EventNumbers()
    for entry in review(whole):
        if entry.number and selection(entry):
            chosen.add(entry.number)
    return whole, chosen


def _kept(
    whole: Iterable[Event], origins: Sequence[int] | None, keep: Filter
) -> list[tuple[int, int, str]]:
    places = None if origins is None else {number: n for n, number in enumerate(origins, 1)}
    kept = [
        (entry.number, now, clip(f"{label(entry)} {summary(entry)}".rstrip(), 100))
        for entry in review(whole)
        if (now := entry.number if places is None else places.get(entry.number)) and keep(entry)
    ]
    if not kept and keep.warning:
        raise keep.warning
    return kept


def _attachment_name(
    report: str | Path, source: str | Path | None, *, scrub: bool, redact: bool = False
) -> str:
    """The recording that a report's commands name.

    The source still holds what was taken out, so then the name must be no raw recording's.
    """
    name, raw = Path(report).stem, Path(source or "-").name
    if not (scrub or redact):
        return f"{name}.jsonl" if raw == "-" else raw
    name += ".scrubbed" if scrub else ".redacted"
    return f"{name}.2.jsonl" if raw.lower().startswith(f"{name}.jsonl".lower()) else f"{name}.jsonl"


def _free_path(wanted: Path, *, replacing: bool) -> Path:
    """The user has not named this file, so at most an earlier scrubbed one is replaced."""
    others = (wanted.with_suffix(f".{number}.jsonl") for number in itertools.count(2))
    return next(each for each in chain([wanted], others) if replacing or not os.path.lexists(each))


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
