"""A finding, with the side that caused it and why; and the recovery from an interruption."""

from rich.text import Text

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, Span, indented, line, link

_BLAME = {"client": "  caused by the client", "brain": "  caused by the Brain", None: ""}
_MAX_RELATED = 12


def recovery_state(interruption: Interruption) -> Span:
    # A client that stays away after an interruption that nobody planted may simply have quit.
    if interruption.state == "failed" and interruption.planted:
        return f"{SIGNS['warning']} failed", "warning"
    if interruption.state == "failed":
        return f"{SIGNS['note']} not recovered", "note"
    return interruption.state, "good" if interruption.state == "recovered" else "faint"


def draw_interruption(interruption: Interruption) -> Text:
    return line(recovery_state(interruption), f": {interruption.summary}")


def draw_finding(finding: Finding) -> Drawing:
    title = f"{SIGNS[finding.level]} {finding.level}: {finding.rule}"
    yield line((title, finding.level), (_BLAME[finding.blame], "strong"))
    yield indented(line(finding.message))
    if finding.related:
        links = [part for number in finding.related[:_MAX_RELATED] for part in (" ", link(number))]
        yield indented(line(("See", "faint"), *links, " …" * (len(finding.related) > _MAX_RELATED)))
    yield from draw_explanation(finding.rule)


def draw_explanation(name: str) -> Drawing:
    rule = RULES[name]
    yield indented(line((f"{rule.summary} {rule.effect}", "faint")))
    yield indented(line(("Fix: ", "good"), rule.fix))
