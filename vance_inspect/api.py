"""The public Python API."""

from collections.abc import Iterable
from pathlib import Path

from vance_inspect.errors import InspectError
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.review import inspect
from vance_inspect.inspection.rulebook import rule_names
from vance_inspect.recording.sources import read_events
from vance_inspect.report.findings import Report

__all__ = ["Finding", "InspectError", "Report", "check"]


def check(path: str | Path, *, ignore: Iterable[str] = ()) -> Report:
    """Inspect a recording, a HAR or a flow file, leaving out the rules named in `ignore`.

    Raises InspectError if the file cannot be read or a rule is unknown.
    """
    ignored = rule_names([ignore] if isinstance(ignore, str) else ignore)
    return Report(str(path), *inspect(read_events(path), ignored))
