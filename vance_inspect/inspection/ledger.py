"""Where findings are issued. One cause gives one error or warning: the rest become notes on it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.describe import excerpt
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.findings import Family, Finding, Rule
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.text import visible

MAX_RELATED = 50

rule = Family("Consequences")

FOLLOW_ON = rule(
    "follow-on",
    "note",
    "Something went wrong because of an earlier finding.",
    "Alone it would be an error or a warning; here it is only a symptom.",
    "Fix the finding that it names.",
)


@dataclass(frozen=True, slots=True)
class _FollowOn:
    """A `follow-on` note, and what it would have been without its cause."""

    note: Finding
    rule: Rule
    message: str
    blame: Side | None


class Ledger:
    def __init__(self) -> None:
        self.issued: dict[int, Finding] = {}
        """By id: what is new or changed since the pipeline last emptied it."""
        self.count = 0
        self._causes: Window[int, Finding] = Window()
        self._follow_ons: Window[int, list[_FollowOn]] = Window()
        """Both by the id of a finding."""

    def flag(
        self,
        rule: Rule,
        about: LinkedEvent,
        message: str,
        blame: Side | None = None,
        *,
        path: str | None = None,
        related: Iterable[int] = (),
        because: Finding | None = None,
    ) -> Finding:
        self.count += 1
        entry = LinkedEntry.of(about)
        finding = self.issued[self.count] = Finding(
            rule.name,
            rule.level,
            about.number or None,
            about.event.connection,
            visible(message),
            path,
            blame,
            [number for number in dict.fromkeys(related) if number != about.number][:MAX_RELATED],
            excerpt(entry, path) if about.number else "",
            self.count,
        )
        if (cause := self.root(because)) and cause.event is not None:
            self._attach(_FollowOn(finding, rule, finding.message, blame), cause)
        return finding

    def root(self, finding: Finding | None) -> Finding | None:
        """The finding, or the one that it follows from. None if that no longer stands."""
        root = finding and self._causes.get(finding.id, finding)
        return None if root is None or root.withdrawn else root

    def link(self, finding: Finding, *events: int) -> None:
        for number in events:
            fresh = number != finding.event and number not in finding.related
            if fresh and len(finding.related) < MAX_RELATED and not finding.withdrawn:
                finding.related.append(number)
                self.issued[finding.id] = finding

    def withdraw(self, finding: Finding, along: Collection[Rule] | None = None) -> None:
        """Take a finding back, and with it its follow-ons of the rules in `along`, or all.

        Of any others, the first gets its own rule and level back, and the rest follow from it.
        """
        finding.withdrawn = True
        self.issued[finding.id] = finding
        promoted = None
        for each in self._follow_ons.pop(finding.id, ()):
            note = each.note
            self._causes.pop(note.id, None)
            if note.withdrawn or along is None or each.rule in along:
                self.withdraw(note)
            elif promoted:
                self._attach(each, promoted)
            else:
                note.rule, note.level = each.rule.name, each.rule.level
                note.message, note.blame = each.message, each.blame
                self.issued[note.id] = note
                promoted = note if note.at_least("warning") else None

    def _attach(self, follow_on: _FollowOn, cause: Finding) -> None:
        note, event = follow_on.note, cause.event or 0
        self.link(cause, note.event or 0, *note.related)
        note.rule, note.level, note.blame = FOLLOW_ON.name, FOLLOW_ON.level, None
        note.message = f"{follow_on.message} Follows from {cause.rule} at #{event}."
        related = (number for number in dict.fromkeys([event, *note.related]))
        note.related = [number for number in related if number != note.event][:MAX_RELATED]
        self.issued[note.id] = note
        self._causes.put(note.id, cause)
        if len(known := self._follow_ons.ensure(cause.id, list)) < 1000:
            known.append(follow_on)
