"""Pairs the client's steps on two paired connections, and compares how they were answered.

A step is a request, a notice, a tool result, a transfer's frame or a REST write. Its `kind` is its
type without ids (`traffic.kind_of`), and its subject is what it is about (`traffic.subject_of`).
"""

from collections.abc import Iterator
from operator import attrgetter

from vance_inspect.protocol.text import duration, quote
from vance_inspect.recording.events import Http
from vance_inspect.replay.compare.worksheet import Worksheet, groups
from vance_inspect.replay.traffic import ConnectionLog, Transmission, subject_of

_STEPS = ("request", "notice", "reaction", "write")
_SLOWER_FACTOR, _SLOWER_MS = 3, 500
_OVERDUE_MS = 30_000


def pair_requests(
    olds: list[Transmission], news: list[Transmission]
) -> Iterator[tuple[Transmission, Transmission]]:
    """The first request of a kind in one run is the first of that kind in the other, and so on.

    If one run has more of a kind, that order is unreliable. Then those with the same subject,
    such as two steers with the same text, are paired first, and the rest in order.
    """
    for old_alike, new_alike in groups(olds, news, attrgetter("kind")):
        taken: set[Transmission] = set()
        if len(old_alike) != len(new_alike):
            for same in groups(old_alike, new_alike, lambda item: subject_of(item.message)):
                for old, new in zip(*same, strict=False):
                    taken.update((old, new))
                    yield old, new
        old_rest = [item for item in old_alike if item not in taken]
        new_rest = [item for item in new_alike if item not in taken]
        yield from zip(old_rest, new_rest, strict=False)


def compare_requests(sheet: Worksheet, a: ConnectionLog, b: ConnectionLog) -> None:
    olds, news = ([item for item in log.traffic if item.role in _STEPS] for log in (a, b))
    sheet.partners.update(pair_requests(olds, news))
    bind_differed = False
    for old in olds:
        if (new := sheet.partners.get(old)) is None:
            continue
        sheet.result.requests += old.role == "request"
        if old.role == "write":
            _compare_statuses(sheet, old, new)
            continue
        sheet.add_twins(old, new)
        if bind_differed and _only_one_was_bound(old, new):
            sheet.explain(old, new)
        elif old.role == "request" or (old.role == "notice" and (old.answer or new.answer)):
            _compare_replies(sheet, old, new)
            bind_differed |= old.binds != new.binds

    paired = {sheet.partners.get(old) for old in olds}
    _report_unpaired(sheet, olds, [old in sheet.partners for old in olds], b)
    _report_unpaired(sheet, news, [new in paired for new in news], a)


def _compare_statuses(sheet: Worksheet, old: Transmission, new: Transmission) -> None:
    was, now = (call.status if isinstance(call, Http) else None for call in (old.event, new.event))
    if was != now:
        message = f"{old.label} was answered with {was}, now with {now or 'nothing'}"
        sheet.report("reply", message, old, new)
        sheet.explain(old, new)


def _compare_replies(sheet: Worksheet, old: Transmission, new: Transmission) -> None:
    was, now = old.answer, new.answer
    if was and now and was.kind == now.kind:
        sheet.add_twins(was, now)
        took, takes = was.at - old.at, now.at - new.at
        if took and takes > max(_SLOWER_FACTOR * took, took + _SLOWER_MS):
            message = f"{old.label} took {duration(took)}, now {duration(takes)}"
            sheet.report("slower", message, old, new, note=True)
    elif was or now:
        sheet.explain(old, new)
        if (was is None and old.connection.gaps) or (now is None and new.connection.gaps):
            return
        message = f"{old.label} was answered with {outcome(was)}, now with {outcome(now)}"
        cut_short = was is None and not _was_overdue(old)
        sheet.report("reply", message, was or old, now or new, note=cut_short)
    elif not (old.connection.gaps or new.connection.gaps):
        # How much of the work each run saw depends on how long it waited.
        sheet.explain(old, new)
        if old.type is not None:
            sheet.report("reply", f"{old.label} is unanswered in both runs", old, new, note=True)


def _report_unpaired(
    sheet: Worksheet, steps: list[Transmission], paired: list[bool], other: ConnectionLog
) -> None:
    """One difference each, but one for all after the last paired step: the run ended early."""
    last = max((place for place, is_paired in enumerate(paired) if is_paired), default=-1)
    tail = []
    for place, item in enumerate(steps):
        if paired[place]:
            continue
        if item.role != "reaction":
            sheet.explain(item)
        if item.role == "write" or other.gaps:
            continue
        if item.role == "request" or sheet.criteria.exact:
            if place < last:
                sheet.report_unpaired("request", f"the client's {item.label}", item)
            else:
                tail.append(item)
    if tail:
        more = len(tail) - 1
        rest = {0: "", 1: ", as is the next"}.get(more, f", as are the {more:,} after it")
        sheet.report_unpaired("request", f"the client's {tail[0].label}", tail[0], rest)


def outcome(answer: Transmission | None) -> str:
    if answer is None:
        return "nothing"
    if "error" not in answer.traits:
        usual = answer.cause is not None and answer.cause.type == answer.type
        return "success" if usual else f"a reply of type {answer.label}"
    text = answer.message.text("errorMessage")
    return f"{answer.label} {quote(text, 100)}" if text else answer.label


def _only_one_was_bound(old: Transmission, new: Transmission) -> bool:
    if not (old.answer and new.answer):
        return False
    return bool(old.answer.message.session_id) != bool(new.answer.message.session_id)


def _was_overdue(request: Transmission) -> bool:
    """False if the client, or the recording, merely did not stay for the answer."""
    connection = request.connection
    if request.role != "request" or connection.until - request.at >= _OVERDUE_MS:
        return True
    if connection.close and not connection.close.by_client:
        return True
    later = connection.after(request)
    answered = (item for item in later if item.role == "request" and item.answer)
    # Other requests overtake a turn.
    waits = "waits-for-turn" in request.traits
    return any(not waits or item.kind == request.kind for item in answered)
