"""A trial as steps that a person can read and follow."""

from collections.abc import Iterator

from vance_inspect.explore.probes import Probe
from vance_inspect.explore.trials import Trial
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Frame
from vance_inspect.replay.plan import Connect, Moment, Pause, Send

_WIDTH = 200
_WHEN = {"output": "once the turn has output, ", "tool": "during the tool call, "}


def steps_of(trial: Trial) -> Iterator[str]:
    """Safe to print. Connecting is a step only where there are several connections."""
    steps, when = trial.experiment.plan.steps, ""
    several = sum(type(step.action) is Connect for step in steps) > 1
    for step in steps:
        place = f"connection {step.connection}: " if several else ""
        for wait in step.after:
            when = _WHEN.get(wait.sign, "") if type(wait) is Moment else ""
            when = f"{wait.seconds} s later, " if type(wait) is Pause else when
        if type(step.action) is Connect and several:
            yield f"{place}connect{' as the guest' if step.action.user else ''}"
            when = ""
        elif type(step.action) is Send and (sent := trial.sent(step.number)):
            yield f"{place}{when}{_frame(trial.experiment.probes[step.number], sent)}"
            when = "at once, "


def _frame(probe: Probe, sent: Entry) -> str:
    assert type(sent.event) is Frame
    if probe.text is not None:
        text = sent.event.text
        return "send a binary frame" if text is None else f"send {clip(text, _WIDTH)}"
    if "data" not in sent.message.payload:
        return probe.type + (" with no data" if probe.row.model else "")
    return f"{probe.type} {quote(sent.message.payload['data'], _WIDTH)}"
