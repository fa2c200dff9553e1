"""Pairs the pushes of two paired connections, and reports those that only one run has."""

from operator import attrgetter

from vance_inspect.protocol.traits import Trait
from vance_inspect.replay.compare.worksheet import Worksheet, groups
from vance_inspect.replay.traffic import ConnectionLog, Transmission

_OPTIONAL: dict[Trait, str] = {
    "reports-progress": "the model",
    "thinking": "the model",
    "shows-stored-state": "what the inbox holds",
}
"""What decides whether such a push comes, where that is not the Brain."""
_NUMBER = attrgetter("number")


def compare_pushes(sheet: Worksheet, a: ConnectionLog, b: ConnectionLog) -> None:
    unpaired_olds: list[Transmission] = []
    unpaired_news: list[Transmission] = []
    surplus: set[Transmission] = set()
    for olds, news in groups(a.pushes(), b.pushes(), attrgetter("kind")):
        olds, news = _pair_by_cause(sheet, olds, news, surplus)
        for old, new in zip(olds, news, strict=False):
            if not old.repeats:
                _add_twins(sheet, old, new)
        unpaired_olds += olds[len(news) :]
        unpaired_news += news[len(olds) :]
    _report_unpaired(sheet, unpaired_olds, b, surplus)
    _report_unpaired(sheet, unpaired_news, a, surplus)
    _compare_turn_marks(sheet, a, b)


def _pair_by_cause(
    sheet: Worksheet, olds: list[Transmission], news: list[Transmission], surplus: set[Transmission]
) -> tuple[list[Transmission], list[Transmission]]:
    """Pair, in order, the pushes of one kind that the same step caused. Returns the rest.

    Adds to `surplus` the further chat messages of a step that caused some in both runs.
    """

    def cause_in_b(push: Transmission) -> Transmission | None:
        return push.cause and sheet.partners.get(push.cause, push.cause)

    old_rest: list[Transmission] = []
    new_rest: list[Transmission] = []
    for was, now in groups(olds, news, cause_in_b):
        # Two chunks or progress frames of one cause may describe different moments.
        same_moment = len(was) == len(now) and (len(was) == 1 or sheet.criteria.exact)
        for old, new in zip(was, now, strict=False):
            if same_moment or not old.repeats:
                _add_twins(sheet, old, new)
        old_rest += was[len(now) :]
        new_rest += now[len(was) :]
        if was and now and "stores-message" in was[0].traits:
            surplus.update(was[len(now) :], now[len(was) :])
    return sorted(old_rest, key=_NUMBER), sorted(new_rest, key=_NUMBER)


def _add_twins(sheet: Worksheet, old: Transmission, new: Transmission) -> None:
    """Chunks are compared as whole streams, in `contents.py`."""
    if not ("streams" in old.traits or sheet.is_explained(old) or sheet.is_explained(new)):
        sheet.add_twins(old, new)


def _report_unpaired(
    sheet: Worksheet, pushes: list[Transmission], other: ConnectionLog, surplus: set[Transmission]
) -> None:
    if other.gaps:
        return
    known = {push.kind for push in other.pushes()}
    for push in sorted(pushes, key=_NUMBER):
        if sheet.is_explained(push) or (push.repeats and push.kind in known):
            continue
        if push.connection.gaps and not push.within_request:
            continue  # Its real cause may have been cut out.
        known.add(push.kind)
        depends = next(filter(None, map(_OPTIONAL.get, push.traits)), None)
        if push in surplus:
            depends = "the model"
        cause = f" after {push.cause.label}" if push.cause and not push.repeats else ""
        rest = f"; that depends on {depends}" if depends else ""
        note = bool(depends) and not sheet.criteria.exact
        sheet.report_unpaired("push", f"the push {push.label}{cause}", push, rest, note=note)
        sheet.explain(push)


def _compare_turn_marks(sheet: Worksheet, a: ConnectionLog, b: ConnectionLog) -> None:
    """Most progress depends on the model, but the Brain itself marks a turn's start and end."""
    if sheet.criteria.exact:
        return
    marks = {log: {push.turn_mark for push in log.pushes()} - {None} for log in (a, b)}
    for log, other in ((a, b), (b, a)):
        steers = (item for item in other.traffic if item.answer and "starts-turn" in item.traits)
        lacking = marks[log] - marks[other]
        if not (lacking and marks[other]) or other.gaps or all(map(sheet.is_explained, steers)):
            continue
        for push in log.pushes():
            if (mark := push.turn_mark) in lacking and not sheet.is_explained(push):
                lacking.remove(mark)
                sheet.report_unpaired("push", f"the push process-progress {mark}", push)
