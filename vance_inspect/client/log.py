"""The pipeline of `send`, `connect` and Python, with its findings and its recording."""

from collections.abc import Iterable
from pathlib import Path

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.review import Outcome
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.writer import RecordingWriter


class TrafficLog:
    """Close it when the connection has ended."""

    def __init__(
        self,
        record: str | Path | None = None,
        *,
        force: bool = False,
        ignore: Iterable[str] = (),
        redact: Iterable[str] = (),
    ) -> None:
        redactor, self.outcome = Redactor(redact), Outcome()
        self.redact = redactor.text
        self.pipeline = Pipeline(self.outcome.add, self._record, redactor=redactor, ignore=ignore)
        self._failure: InspectError | None = None
        self.recording = None if record is None else RecordingWriter.create(record, force=force)

    def close(self) -> None:
        """Raises InspectError if the recording has failed on the way."""
        if self._failure:
            raise self._failure
        if recording := self.recording:
            self.recording = None
            recording.close()

    def _record(self, entry: Entry) -> None:
        try:
            if self.recording:
                self.recording.write(entry.event)
                self.recording.flush()
        except InspectError as error:
            self.recording, self._failure = None, error
            raise
