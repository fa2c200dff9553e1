"""Tracks which kinds of event are missing from a connection, so that no rule relies on them."""

import math
from collections.abc import Callable, Collection
from typing import Literal, get_args

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.protocol.traits import Trait

Subject = Literal[
    "anything",
    "requests",
    "replies",
    "reading",
    "turns",
    "tools",
    "transfers",
    "channels",
    "pongs",
    "calls",
]
"""What a gap may hide. docs/recording-format.md explains each."""
SUBJECTS: frozenset[str] = frozenset(get_args(Subject))

_BY_TRAIT: dict[Trait, Subject] = {
    "greets": "anything",
    "binds": "anything",
    "unbinds": "anything",
    "ends-session": "anything",
    "cancels-tools": "anything",
    "error": "anything",
    "lists-participants": "requests",
    "registers-tools": "tools",
    "calls-tool": "tools",
    "tool-result": "tools",
    "transfer": "transfers",
    "subscription": "channels",
}


class Gaps:
    def __init__(self, *, partial: bool) -> None:
        self.partial = partial
        """The source may have left out events without saying so."""
        self.resumed = 0
        """The first event behind the latest gap that may hide anything; -1 until that has come."""
        self.resumed_at = -math.inf
        self.silent: Collection[int] = ()
        """The requests whose process is known to have given no sign in the latest gap."""
        self._before: dict[str, int] = {}

    def add(self, next_number: int, hides: Collection[str], silent: Collection[int] = ()) -> None:
        self.silent = silent
        self._before |= dict.fromkeys(hides, next_number)
        if "anything" in hides:
            self.resumed = -1

    def since(self, number: int, subject: Subject) -> bool:
        """Whether events about this subject are missing after event `number`."""
        return self._before.get(subject, 0) > number

    @property
    def last(self) -> int:
        """The first event behind the latest gap that hides something; 0 without one."""
        return max(self._before.values(), default=0)

    def ever(self, subject: Subject) -> bool:
        """If not, what was not seen did not happen."""
        return self.partial or subject in self._before


def subjects_hidden(hides: Collection[str] | None) -> frozenset[str]:
    """A gap that does not say, or names a subject of a later release, may hide anything."""
    vague = hides is None or "anything" in hides or not SUBJECTS.issuperset(hides)
    return SUBJECTS if vague else frozenset(hides or ())


def process_of(sign: LinkedEvent) -> str | None:
    """The name of the process whose sign of life a frame is."""
    process = sign.turn.process if sign.turn else None
    return process.name if process else sign.message.text("processName")


def subjects_of(
    cut: LinkedEvent, kept: Callable[[int], bool], newest_kept: int, awaited: Collection[str | None]
) -> set[Subject]:
    """What leaving out this event hides from a reader of the events that are `kept`.

    `newest_kept` is the latest of those that the client sent on the connection. `awaited` names
    the processes for which one of them waits, with None for any process.
    """
    request = cut.request
    if cut.role == "control":
        return {"pongs"} if request and kept(request.number) else set()
    if cut.row is None or cut.action or getattr(cut.event, "held_ms", None):
        return {"anything"}
    subjects = {_BY_TRAIT[trait] for trait in cut.traits if trait in _BY_TRAIT}
    if cut.sender == "client" and cut.message.channel == "session":
        subjects.add("requests")
    if cut.role == "reply" and request and kept(request.number):
        subjects.add("replies")
    if cut.role == "reply" and request and request.number >= newest_kept:
        subjects.add("reading")
    if "sign-of-life" in cut.traits and awaited:
        name = process_of(cut)
        if name is None or name in awaited or None in awaited:
            subjects.add("turns")
    return subjects
