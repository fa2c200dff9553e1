"""The errors and warnings by which two runs differ."""

from collections.abc import Iterator, Sequence

from vance_inspect.inspection.findings import Finding
from vance_inspect.recording.events import Frame
from vance_inspect.replay.compare.comparison import Difference
from vance_inspect.replay.compare.worksheet import ConnectionPairs, Worksheet
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript


def compare_findings(
    sheet: Worksheet, pairs: ConnectionPairs, in_a: Sequence[Finding], in_b: Sequence[Finding]
) -> Iterator[Difference]:
    for found, _ in _only_in(sheet, sheet.a, in_a, in_b, pairs):
        message = f"the {found.level} {found.rule} is gone: {found.message}"
        yield Difference("finding", message, found.connection, a=found.event, path=found.path)
    backwards = {new: old for old, new in pairs.items()}
    for found, old in _only_in(sheet, sheet.b, in_b, in_a, backwards):
        message = f"the {found.level} {found.rule} is new: {found.message}"
        yield Difference("finding", message, old.number, b=found.event, path=found.path)


def _only_in(
    sheet: Worksheet,
    run: Transcript,
    own: Sequence[Finding],
    others: Sequence[Finding],
    peers: dict[ConnectionLog, ConnectionLog],
) -> Iterator[tuple[Finding, ConnectionLog]]:
    """The findings that the other run lacks, each with the connection on which it lacks them.

    A finding is left out if a reported difference explains it.
    """
    known = {(found.connection, found.rule, found.path) for found in others}
    for found in own:
        item = run.item(found.event)
        if not (item and item.connection.holds(item) and (peer := peers.get(item.connection))):
            continue
        key = peer.number, found.rule, found.path
        involved = [item, *filter(None, map(run.item, found.related))]
        if key in known or peer.gaps or _was_edited_for_client(item):
            continue
        if not any(map(sheet.is_explained, involved)):
            known.add(key)
            yield found, peer


def _was_edited_for_client(item: Transmission) -> bool:
    """Then the finding is about the user's text, and the transcript holds the Brain's."""
    return isinstance(item.event, Frame) and item.event.action == "edited" and not item.by_client
