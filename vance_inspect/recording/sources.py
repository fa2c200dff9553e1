"""Opening whatever file the user names, as redacted events."""

import logging
from collections.abc import Iterator
from pathlib import Path

from vance_inspect.errors import InspectError, cause
from vance_inspect.recording.events import Event
from vance_inspect.recording.reader import Warn, lines_of, read_recording
from vance_inspect.recording.redaction import Redactor

_log = logging.getLogger(__name__)


def read_events(path: str | Path, warn: Warn = _log.warning) -> Iterator[Event]:
    """Raises InspectError, while iterating, if the file cannot be read."""
    try:
        with open(path, "rb") as stream:
            events = read_recording(lines_of(stream, str(path)), str(path), warn)
            yield from map(Redactor(), events)
    except OSError as error:
        raise InspectError(f"cannot read {path}: {cause(error)}") from None
