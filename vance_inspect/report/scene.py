"""The events around the first problem, gathered in one pass."""

from collections import deque
from dataclasses import dataclass

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Finding
from vance_inspect.protocol.catalog import CHUNKS
from vance_inspect.recording.events import Comment, Http

BEFORE, AFTER, RELATED = 8, 6, 8
_REMEMBERED = 200
_RUNS = CHUNKS | {"transfer-chunk", "process-progress", "pointer", "pointer-move"}


@dataclass(slots=True)
class Beat:
    """An event, which may stand for a run of its like."""

    entry: Entry
    repeats: int = 0


class Scene:
    """Feed it reviewed entries. Without a problem, it is the end of the conversation."""

    def __init__(self) -> None:
        self.problem: Finding | None = None
        self._recent: deque[Beat] = deque(maxlen=_REMEMBERED)
        self._beats: list[Beat] = []
        self._after = 0

    @property
    def beats(self) -> list[Beat]:
        if self.problem:
            return self._beats
        telling = [beat for beat in self._recent if not _is_routine(beat.entry)]
        return (telling or list(self._recent))[-BEFORE - AFTER :]

    def add(self, entry: Entry) -> None:
        if isinstance(entry.event, Comment):
            return
        if self.problem:
            self._follow(entry, self.problem)
        elif problem := next((f for f in entry.findings if f.at_least("warning")), None):
            self.problem = problem
            near = [beat for beat in self._recent if _is_near(beat.entry, problem)][-BEFORE:]
            wanted = {*(beat.entry.number for beat in near), *problem.related[:RELATED]}
            self._beats = [beat for beat in self._recent if beat.entry.number in wanted]
            self._beats.append(Beat(entry))
            self._recent.clear()
        elif not (self._recent and _extend(self._recent[-1], entry)):
            self._recent.append(Beat(entry))

    def _follow(self, entry: Entry, problem: Finding) -> None:
        if entry.number in problem.related[:RELATED]:
            self._beats.append(Beat(entry))
        elif self._after <= AFTER and _is_near(entry, problem):
            if _extend(self._beats[-1], entry):
                return
            self._after += 1
            if self._after <= AFTER:
                self._beats.append(Beat(entry))


def _is_routine(entry: Entry) -> bool:
    return (entry.is_keep_alive or isinstance(entry.event, Http)) and not entry.findings


def _is_near(entry: Entry, problem: Finding) -> bool:
    return problem.connection in (None, entry.event.connection) and not _is_routine(entry)


def _extend(beat: Beat, entry: Entry) -> bool:
    first = beat.entry
    alike = (
        entry.type in _RUNS
        and (entry.type, entry.sender) == (first.type, first.sender)
        and entry.event.connection == first.event.connection
        and not (entry.findings or first.findings)
    )
    beat.repeats += alike
    return alike
