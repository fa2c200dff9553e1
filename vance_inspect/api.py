"""The public Python API."""

from collections.abc import Iterable
from pathlib import Path

from vance_inspect.errors import InspectError
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.review import inspect
from vance_inspect.inspection.rulebook import rule_names
from vance_inspect.protocol.catalog import using
from vance_inspect.protocol.catalog_file import Paths, load_catalog
from vance_inspect.recording.sources import read_events
from vance_inspect.report.findings import Report

__all__ = ["Finding", "InspectError", "Report", "check"]


def check(path: str | Path, *, ignore: Iterable[str] = (), catalog: Paths | None = None) -> Report:
    """Inspect a recording, a HAR or a flow file, leaving out the rules named in `ignore`.

    `catalog` is one or several catalog files; the default is those in VANCE_INSPECT_CATALOG.
    Raises InspectError if a file cannot be read or a rule is unknown.
    """
    ignored = rule_names([ignore] if isinstance(ignore, str) else ignore)
    with using(load_catalog(catalog)):
        return Report(str(path), *inspect(read_events(path), ignored))
