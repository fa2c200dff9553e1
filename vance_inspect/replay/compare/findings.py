"""The errors and warnings by which two runs differ."""

from collections.abc import Iterator, Sequence

from vance_inspect.inspection.findings import Finding
from vance_inspect.recording.events import Frame
from vance_inspect.replay.compare.comparison import Difference
from vance_inspect.replay.compare.pairs import Compared
from vance_inspect.replay.traffic import Transmission


def changed_findings(
    a: Compared, in_a: Sequence[Finding], b: Compared, in_b: Sequence[Finding]
) -> Iterator[Difference]:
    """One that goes with a difference already reported is not another."""
    for run, findings, other, theirs in ((a, in_a, b, in_b), (b, in_b, a, in_a)):
        known = {_key(other, finding) for finding in theirs}
        for finding in findings:
            key = _key(run, finding)
            if not key[0] or key in known or not (item := _kept(run, finding.event)):
                continue
            peer = other.connection(run.peer[item.connection.position])
            involved = [item, *filter(None, (_kept(run, number) for number in finding.related))]
            if peer.gaps or _was_edited_for_client(item) or any(map(run.is_explained, involved)):
                continue
            known.add(key)
            verb, at_a, at_b = (
                ("gone", item.number, None) if run is a else ("new", None, item.number)
            )
            message = f"the {finding.level} {finding.rule} is {verb}: {finding.message}"
            yield Difference(
                "finding", message, a.connection(key[0]).number, at_a, at_b, finding.path
            )


def _key(run: Compared, finding: Finding) -> tuple[int, str, str | None]:
    log = run.transcript.connections.get(finding.connection or 0)
    return run.pair[log.position] if log else 0, finding.rule, finding.path


def _kept(run: Compared, number: int | None) -> Transmission | None:
    item = run.transcript.item(number or 0)
    return item if item and item.kept else None


def _was_edited_for_client(item: Transmission) -> bool:
    """Then the finding is about the user's text, and the transcript holds the Brain's."""
    return isinstance(item.event, Frame) and item.event.action == "edited" and not item.by_client
