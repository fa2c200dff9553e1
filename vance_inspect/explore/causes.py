"""Which findings have one cause, as far as traffic can show that."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vance_inspect.explore.cases import Case
from vance_inspect.explore.probes import ENVELOPE, Probe
from vance_inspect.explore.trials import Trial
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.rules.duties import is_no_refusal
from vance_inspect.recording.events import Close

_VARYING = re.compile(r""""[^"]*"?|'[^']*'?|`[^`]*`?|[\w.-]*\d[\w.-]*""")
"""Quoted values, numbers and ids."""
_END_OF_CLAUSE = re.compile(r"[.:;](?:\s|$)")
_WORDS_OF_A_FINDING, _WORDS_OF_AN_ERROR = 7, 12
"""So many say what went wrong. Later ones say how it showed."""


@dataclass(frozen=True)
class Breach:
    """A finding against the Brain, and the probe that brought it about."""

    cause: str
    """The same in every run, so a baseline can hold it."""
    finding: Finding
    step: int
    case: Case
    trial: Trial

    @property
    def probe(self) -> Probe:
        return self.trial.experiment.probes[self.step]


class Causes:
    """A 5xx, a close or a silence goes by the probe's flaw, whatever its type. Anything else, and
    what a type does to a valid probe too, goes by its words."""

    def __init__(self) -> None:
        self._when_valid: set[tuple[str, str]] = set()
        """Types, each with a symptom of its valid probe. The survey sends that first."""

    def breaches(self, case: Case, trial: Trial) -> Iterator[Breach]:
        for finding, step in trial.breaches():
            probe = trial.experiment.probes[step]
            yield Breach(self._cause(finding, probe, trial), finding, step, case, trial)

    def _cause(self, finding: Finding, probe: Probe, trial: Trial) -> str:
        if not (reaction := _reaction(finding, trial)):
            types = {each.row.name for each in trial.experiment.probes.values()}
            clause = _END_OF_CLAUSE.split(finding.message)[0].split()
            opening = " ".join(word for word in clause if word not in types)
            return f"{finding.rule}: {_telling(opening, _WORDS_OF_A_FINDING)}"
        kind, words = reaction
        symptom = f"{kind}: {words}" if words else kind
        if probe.type == ENVELOPE:
            part = "a wrong type" if probe.flaw == "a value of the wrong type" else finding.path
            return f"{kind} for {part or 'the form'} of an envelope"
        if probe.label == "valid":
            self._when_valid.add((probe.type, symptom))
        if probe.flaw is None or (probe.type, symptom) in self._when_valid:
            return symptom
        return f"{kind} for {probe.flaw}"


def _reaction(finding: Finding, trial: Trial) -> tuple[str, str] | None:
    """What the Brain did in place of a proper answer, with its own words for that."""
    entry = trial.entry(finding.event)
    if entry and entry.sender == "client" and finding.rule.endswith("unanswered"):
        return "no answer", ""
    if not (entry and is_no_refusal(entry.linked)):
        return None
    if type(close := entry.event) is Close:
        return f"close {close.code}", _telling(close.reason)
    message = entry.message
    return f"error {message.integer('errorCode')}", _telling(message.text("errorMessage") or "")


def _telling(text: str, words: int = _WORDS_OF_AN_ERROR) -> str:
    return " ".join(re.findall(r"\w+", _VARYING.sub("", text))[:words])
