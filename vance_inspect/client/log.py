"""The events of our own connection on their way: redacted, inspected, and recorded if wanted."""

from collections.abc import Callable, Iterable
from pathlib import Path

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.inspector import Inspector
from vance_inspect.inspection.review import Outcome
from vance_inspect.recording.events import Event
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.writer import RecordingWriter


class TrafficLog:
    """`on_entry` gets each event once it is judged. Close it when the connection has ended."""

    def __init__(
        self,
        record: str | Path | None = None,
        *,
        force: bool = False,
        ignore: Iterable[str] = (),
        redact: Iterable[str] = (),
    ) -> None:
        self.inspector, self.outcome = Inspector(ignore), Outcome()
        self.on_entry: Callable[[Entry], None] = lambda entry: None
        self._redactor = Redactor(redact)
        self._failure: InspectError | None = None
        self.recording = None if record is None else RecordingWriter.create(record, force=force)

    def add(self, event: Event) -> Entry:
        """Raises InspectError if the recording cannot be written, which ends it."""
        entry = self.inspector.feed(self._redactor(event))
        self.outcome.add(entry)
        self.on_entry(entry)
        try:
            if self.recording:
                self.recording.write(entry.event)
                self.recording.flush()
        except InspectError as error:
            self.recording, self._failure = None, error
            raise
        return entry

    def redact(self, text: str) -> str:
        return self._redactor.text(text)

    def close(self) -> None:
        """Raises InspectError if the recording has failed on the way."""
        if self._failure:
            raise self._failure
        if recording := self.recording:
            self.recording = None
            recording.close()
