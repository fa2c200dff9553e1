"""What a search has tested, and what it has not."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from vance_inspect.explore.trials import Trial


@dataclass
class Coverage:
    chosen: set[str]
    """The types to be tested."""
    skipped: dict[str, str]
    """By type: why it is not sent."""
    notes: list[str] = field(default_factory=list)
    """The phases and scenes that were left out, each with the reason."""
    planned: Counter[str] = field(default_factory=Counter)
    done: Counter[str] = field(default_factory=Counter)
    """Both count cases, by phase."""
    tested: set[str] = field(default_factory=set)
    """The types that have reached their handler."""
    _succeeded: set[str] = field(default_factory=set)
    _without_reply: set[str] = field(default_factory=set)
    _failed: dict[str, str] = field(default_factory=dict)
    """By type: what its first probe got."""
    _held_back: dict[str, str] = field(default_factory=dict)

    def add(self, trial: Trial) -> None:
        for step, probe in trial.experiment.probes.items():
            if probe.type not in self.chosen:
                continue
            if not trial.sent(step):
                if reason := trial.played.skipped.get(step):
                    self._held_back.setdefault(probe.type, reason)
            elif trial.succeeded(step):
                self._succeeded.add(probe.type)
            elif not (probe.row.reply or trial.answer(step)):
                self._without_reply.add(probe.type)
            else:
                self._failed.setdefault(probe.type, trial.outcome(step))
            if trial.sent(step) and not (probe.flaw or trial.was_turned_away(step)):
                self.tested.add(probe.type)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def to_json(self) -> dict[str, Any]:
        without_reply = self._without_reply - self._succeeded
        refused = self._failed.keys() - self._succeeded - without_reply
        unsent = {
            name: self._held_back.get(name, "the search ended before it got there")
            for name in self.chosen - self.tested - refused
        }
        return {
            "succeeded": sorted(self._succeeded),
            "withoutReply": sorted(without_reply),
            "refused": {name: self._failed[name] for name in sorted(refused)},
            "skipped": dict(sorted((self.skipped | unsent).items())),
            "phases": {
                name: {"done": self.done[name], "cases": n} for name, n in (+self.planned).items()
            },
            "notes": self.notes,
        }
