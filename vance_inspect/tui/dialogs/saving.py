"""Getting traffic into files: recording, saving, exporting and commenting."""

import asyncio
import itertools
import os
import threading
import time
from base64 import b64decode
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from vance_inspect.errors import InspectError, cause
from vance_inspect.inspection.filter import Filter, parse_filter
from vance_inspect.protocol.text import byte_size, count
from vance_inspect.recording.events import Frame
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.writer import whole_file
from vance_inspect.report.findings import numbers
from vance_inspect.report.part import Selection
from vance_inspect.tui.dialogs.form import Answers, Form, FormField
from vance_inspect.tui.drawing.events import exact_text
from vance_inspect.tui.model.rows import ListOptions
from vance_inspect.tui.sources import LiveSource, Source

_OVERWRITE = FormField("force", "Overwrite the file if it exists", False)


def fresh_name(suffix: str) -> str:
    stem = time.strftime("vance-%Y%m%d-%H%M%S")
    names = (f"{stem}{f'-{n}' * (n > 1)}{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


async def toggle_recording(source: LiveSource) -> str:
    await source.refresh()
    if name := source.status.recording:
        await source.control.stop_recording()
    else:
        await source.control.start_recording(fresh_name(".jsonl"))
    await source.refresh()
    return f"Recorded {name}" if name else f"Recording to {source.status.recording}"


async def save_all(source: Source) -> str:
    return await _export(source, fresh_name(".jsonl"), Selection())


def export_form(source: Source, options: ListOptions, selected: int | None) -> Form:
    async def submit(answers: Answers) -> str:
        from vance_inspect.report.export import is_report

        path, part = _path(answers), answers.get("part", Selection())
        scrub = answers["scrub_report" if is_report(path) else "scrub"]
        keep = parse_filter(answers["keep"]) if answers["keep"].strip() else None
        if keep and not scrub:
            raise InspectError("to keep some events, tick Scrub")
        return await _export(source, path, part, scrub=scrub, keep=keep, force=answers["force"])

    fields = [FormField("path", "File", fresh_name(".md"))]
    parts: list[tuple[str, Selection | int]] = [("Everything", Selection())]
    if options.filter or options.cleared:
        words = [options.filter.text if options.filter else ""]
        words += [f"after #{options.cleared}"] * bool(options.cleared)
        shown = Selection(options.filter, first=options.cleared + 1)
        parts.insert(0, (f"Only {' '.join(words).strip()}", shown))
    if selected and source.index.findings.flagged[selected]:
        parts.append((f"The finding at #{selected}, and what it depends on", selected))
    fields += [FormField("part", "Events", parts)] * (len(parts) > 1)
    fields += [
        FormField("scrub_report", "Scrub a report: chats, files, names and other content", True),
        FormField("scrub", "Scrub a recording or HAR", False),
    ]
    fields += [FormField("keep", "But keep", hint="a filter, such as event:12"), _OVERWRITE]
    note = "The name decides: .md is a bug report, .jsonl a recording, .har for DevTools."
    return Form("Export", fields, "Export", submit, note)


def frame_form(source: Source, number: int) -> Form:
    async def submit(answers: Answers) -> str:
        path, entry = _path(answers), source.index.entry(number)
        event = Redactor()(entry.event)
        try:
            if source.path and os.path.exists(path) and Path(path).samefile(source.path):
                raise InspectError(f"{path} is the file that is open; choose another name")
            binary = event.base64 if isinstance(event, Frame) else None
            data = (
                exact_text(replace(entry, event=event)).encode()
                if binary is None
                else b64decode(binary)
            )
            with whole_file(path, force=answers["force"]) as file:
                file.write(data)
        except (OSError, ValueError) as error:
            raise InspectError(f"cannot write {path}: {cause(error)}") from None
        return f"Saved #{number}, {byte_size(len(data))}, to {os.path.abspath(path)}"

    fields = [FormField("path", "File", f"frame-{number}.json"), _OVERWRITE]
    return Form(f"Save #{number}", fields, "Save", submit)


def comment_form(source: Source, number: int) -> Form:
    async def submit(answers: Answers) -> None:
        if not (text := answers["text"].strip()):
            raise InspectError("the comment is empty")
        await source.comment(text, number)

    note = "It goes into a running recording, and into what you save or export."
    title = f"Comment on #{number} {source.index.list_row(number).label}"
    return Form(title, [FormField("text", "Comment")], "Add", submit, note)


def _path(answers: Answers) -> str:
    if not (path := answers["path"].strip()):
        raise InspectError("the file needs a name")
    return os.path.expanduser(str(path))


async def _export(
    source: Source,
    path: str,
    part: Selection | int,
    *,
    scrub: bool = False,
    keep: Filter | None = None,
    force: bool = False,
) -> str:
    """A `part` that is a number stands for the finding on that event."""
    from vance_inspect.report.export import export

    if source.saving is not None:
        raise InspectError("another save is under way")
    incomplete = (source.activity or source.problem) and not isinstance(source, LiveSource)
    comments, stop = source.unsaved_comments, threading.Event()

    def on_progress(fraction: float) -> None:
        if stop.is_set():
            raise InspectError("saving was cancelled")
        source.saving = (fraction, stop)

    events = await source.snapshot(on_progress)
    source.saving = (0, stop)
    selection, findings = (Selection(), [part]) if isinstance(part, int) else (part, [])
    write = partial(export, selection=selection, scrub=scrub, force=force, source=source.path)
    work = asyncio.ensure_future(
        asyncio.to_thread(write, events, path, findings=findings, keep=keep, with_recording=True)
    )
    work.add_done_callback(lambda _: setattr(source, "saving", None))
    try:
        exported = await asyncio.shield(work)
    except asyncio.CancelledError:
        stop.set()
        with suppress(InspectError):
            await work  # It removes what it has written.
        raise
    if part == Selection() and not scrub and ".md" not in Path(path).suffixes:
        source.unsaved_comments -= comments
    caveat = " That is what has been read so far, not the whole file." * bool(incomplete)
    if exported.kept:
        caveat += f" Not scrubbed: {numbers([number for number, _, _ in exported.kept], 30)}."
    if name := exported.attachment:
        caveat += f" It refers to {name}, which is saved beside it: attach that."
    if exported.needed:
        caveat += (
            f" `reproduce` may need the content of {numbers(exported.needed)}. If others may read "
            f"it, export again and keep {exported.keep_for_reproduce}"
        )
    what = count(exported.count, "event") + ", scrubbed," * scrub
    return f"Saved {what} to {os.path.abspath(path)}{caveat}"
