"""A run that reproduces, as steps that a person can read and follow."""

from collections.abc import Iterator

from vance_inspect.inspection.filter import Filter
from vance_inspect.protocol.text import clip, duration, quote
from vance_inspect.recording.events import Close, Frame, Http
from vance_inspect.replay.options import Options
from vance_inspect.replay.periods import INSTANT_MS, Period
from vance_inspect.replay.plan import is_read
from vance_inspect.replay.planning.analysis import RecordingAnalysis
from vance_inspect.replay.planning.planner import PlannedReplay, plan_replay
from vance_inspect.replay.reproduce.attempt import Attempt
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import PING_ID

_SILENCES = {
    "no-pongs": "answer no control ping for {}",
    "no-frames": "send no session frame for {}",
    "no-result": "leave the tool call unanswered",
}


def steps_of(run: Attempt, expect: Filter | None) -> list[str]:
    """Safe to print. Connecting is a step only where there is more to it than one plain socket."""
    analysis = RecordingAnalysis(run.events, Options(), expect)
    places = {(each.rule, each.live_event) for each in run.bugs}
    found = (*analysis.symptoms, *analysis.bugs(analysis.findings))
    bugs = [bug for bug in found if (bug.finding.rule, bug.number) in places]
    analysis.keep_playable()
    return list(_lines(plan_replay(analysis, bugs)))


def _lines(planned: PlannedReplay) -> Iterator[str]:
    transcript = planned.analysis.transcript
    several = len(transcript.connections) > 1
    for step in planned.plan:
        place = f"connection {step.connection}: " if several and step.connection else ""
        if isinstance(step, Period):
            if step.kind == "no-result" or (step.kind != "bug" and step.kept):
                yield place + _SILENCES[step.kind].format(duration(step.length))
        elif isinstance(call := step.action, Http) and is_read(call):
            yield clip(f"{call.method} {call.url.partition('?')[0]}", 120)
        elif step.action and (item := transcript.item(step.number)):
            text = _action(item, planned, several=several)
            if text:
                yield f"{place}{_moment(item, planned)}{text}"


def _action(step: Transmission, planned: PlannedReplay, *, several: bool) -> str | None:
    event, log = step.event, step.connection
    numbers = step.number, (step.answer or step).number
    is_the_bug = any(bug.number in numbers for bug in planned.bugs)
    if step.role == "handshake":
        who = clip(f"{log.user or 'an unknown user'} ({log.hello.profile})")
        return f"connect as {who}" if several or is_the_bug or log.status != 101 else None
    if isinstance(event, Close):
        return f"close with {event.code}"
    if not isinstance(event, Frame):
        return step.label
    if step.type is None or step.message.bare:
        return f"send {quote(event.text, 100)}" if event.text is not None else "send a binary frame"
    if step.repeats and step.role == "reaction":
        return None
    if (step.message.id or "").startswith(PING_ID) and not is_the_bug:
        return None  # The replay's own keep-alive, which at most showed the bug.
    return f"{step.label} {quote(step.message.data, 120)}" if step.message.data else step.label


def _moment(step: Transmission, planned: PlannedReplay) -> str:
    if not (running := planned.analysis.activities.during(step.number, step.at)):
        return ""
    offset = step.at - running[-1].began_at
    when = f"{duration(offset)} into" if offset >= INSTANT_MS else "during"
    return f"{when} the {running[-1].kind}, "
