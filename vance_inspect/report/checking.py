"""The public `check`. It stands apart from `api`, whose client takes long to import."""

from collections.abc import Iterable
from pathlib import Path

from vance_inspect.inspection.limits import Changes
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.review import Outcome
from vance_inspect.inspection.rulebook import rule_names
from vance_inspect.protocol.catalog import using
from vance_inspect.protocol.catalog_file import Paths, load_catalog
from vance_inspect.recording.sources import read_events
from vance_inspect.report.findings import Report


def check(
    path: str | Path,
    *,
    ignore: Iterable[str] = (),
    catalog: Paths | None = None,
    webhooks: Iterable[str] = (),
    deadlines: Changes | None = None,
) -> Report:
    """Inspect a recording, a HAR or a flow file, leaving out the rules named in `ignore`.

    `catalog` is one or several catalog files; the default is those in VANCE_INSPECT_CATALOG.
    `webhooks` are paths; the blocks in what was posted to them are validated.
    `deadlines` changes those of the rules, in seconds: `{"turn": 300}`.
    Raises InspectError if a file cannot be read, or a rule or deadline is unknown.
    """
    ignored, outcome = rule_names(several(ignore)), Outcome()
    with using(load_catalog(catalog)):
        pipeline = Pipeline(outcome.add_findings, ignore=ignored, deadlines=deadlines)
        for event in read_events(path, webhooks=several(webhooks)):
            pipeline.feed(event)
    return Report(str(path), pipeline.count, outcome.findings(), outcome.interruptions())


def several(given: Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given
