"""The events around the first problem, gathered in one pass."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Finding
from vance_inspect.recording.events import Comment, Http

BEFORE, AFTER, RELATED = 8, 6, 8
_REMEMBERED = 200
_COME_IN_RUNS = frozenset({"repeats", "transfer", "needs-subscription"})


@dataclass(slots=True)
class EventGroup:
    """An event, and the number of similar ones that directly follow it."""

    entry: Entry
    repeats: int = 0


class Context:
    """Feed it reviewed entries. Without a problem, it is the end of the conversation."""

    def __init__(self, asked: Collection[int] = ()) -> None:
        """The finding on one of the `asked` events is the problem, whatever its level."""
        self._asked = asked
        self.problem: Finding | None = None
        self._recent: deque[EventGroup] = deque(maxlen=_REMEMBERED)
        self._runs: list[EventGroup] = []
        self._after = 0

    @property
    def runs(self) -> list[EventGroup]:
        if self.problem:
            return self._runs
        notable = [run for run in self._recent if not _is_routine(run.entry)]
        return (notable or list(self._recent))[-BEFORE - AFTER :]

    def add(self, entry: Entry) -> None:
        if isinstance(entry.event, Comment):
            return
        if self.problem:
            self._follow(entry, self.problem)
        elif problem := next(filter(self._is_problem, entry.findings), None):
            self.problem = problem
            near = [run for run in self._recent if _is_near(run.entry, problem)][-BEFORE:]
            wanted = {*(run.entry.number for run in near), *problem.related[:RELATED]}
            self._runs = [run for run in self._recent if run.entry.number in wanted]
            self._runs.append(EventGroup(entry))
            self._recent.clear()
        elif not (self._recent and _extend(self._recent[-1], entry)):
            self._recent.append(EventGroup(entry))

    def _is_problem(self, finding: Finding) -> bool:
        return finding.event in self._asked if self._asked else finding.at_least("warning")

    def _follow(self, entry: Entry, problem: Finding) -> None:
        if entry.number in problem.related[:RELATED]:
            self._runs.append(EventGroup(entry))
        elif self._after <= AFTER and _is_near(entry, problem):
            if _extend(self._runs[-1], entry):
                return
            self._after += 1
            if self._after <= AFTER:
                self._runs.append(EventGroup(entry))


def _is_routine(entry: Entry) -> bool:
    ordinary = entry.is_keep_alive or isinstance(entry.event, Http)
    return ordinary and not (entry.findings or entry.fault)


def _is_near(entry: Entry, problem: Finding) -> bool:
    return problem.connection in (None, entry.event.connection) and not _is_routine(entry)


def _extend(run: EventGroup, entry: Entry) -> bool:
    first = run.entry
    alike = (
        not _COME_IN_RUNS.isdisjoint(entry.traits)
        and (entry.type, entry.sender) == (first.type, first.sender)
        and entry.event.connection == first.event.connection
        and not (entry.findings or first.findings)
    )
    run.repeats += alike
    return alike
