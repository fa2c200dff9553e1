"""Where findings are issued. One cause gives one error or warning: the rest hang on it as notes."""

from collections.abc import Iterable

from vance_inspect.inspection.describe import excerpt
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import DEFINED, Family, Finding, Rule
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.text import visible

MAX_RELATED = 50

rule = Family("Consequences")

FOLLOW_ON = rule(
    "follow-on",
    "note",
    "Something went wrong because of an earlier finding.",
    "Alone it would be an error or a warning; here it is only a symptom.",
    "Mend the finding that it names.",
)
ALTERED = rule(
    "altered-traffic",
    "note",
    "Something is wrong with a frame that you injected or edited, or follows from such an act.",
    "The peers react as they would to real traffic, but neither is at fault.",
    "Nothing to change, unless you did not mean it.",
)


class Ledger:
    def __init__(self) -> None:
        self.issued: dict[int, Finding] = {}
        """By id: what is new or changed since the Inspector last emptied it."""
        self.count = 0

    def flag(
        self,
        rule: Rule,
        entry: Entry,
        message: str,
        blame: Side | None = None,
        *,
        path: str | None = None,
        related: Iterable[int] = (),
        because: Finding | None = None,
    ) -> Finding:
        links = list(related)
        if because is not None and because.event is not None and not because.withdrawn:
            self.link(because, entry.number, *links)
            links.insert(0, because.event)
            rule, blame = FOLLOW_ON, None
            message = f"{message} Follows from {because.rule} at #{because.event}."
        self.count += 1
        finding = Finding(
            rule.name,
            rule.level,
            entry.number or None,
            entry.event.connection,
            visible(message),
            path,
            blame,
            [number for number in dict.fromkeys(links) if number != entry.number][:MAX_RELATED],
            excerpt(entry, path) if entry.number else "",
            self.count,
        )
        self.issued[finding.id] = finding
        return finding

    def link(self, finding: Finding, *events: int) -> None:
        for number in events:
            fresh = number != finding.event and number not in finding.related
            if fresh and len(finding.related) < MAX_RELATED:
                finding.related.append(number)
                self.issued[finding.id] = finding

    def discard(self, entry: Entry, family: str) -> None:
        """Take back what this family has said of the current event, before anyone has seen it."""
        for finding in list(self.issued.values()):
            if finding.event == entry.number and DEFINED[finding.rule].family == family:
                del self.issued[finding.id]

    def withdraw(self, finding: Finding) -> None:
        finding.withdrawn = True
        self.issued[finding.id] = finding
