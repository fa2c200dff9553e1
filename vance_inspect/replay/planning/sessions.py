"""What a recording shows of the sessions that its frames count on."""

from collections import defaultdict
from functools import cached_property

from vance_inspect.protocol.catalog import lookup
from vance_inspect.replay.plan import RecordedSession
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript


class RecordedSessions:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._projects: dict[str, str] = {}
        self._users: defaultdict[str, set[str | None]] = defaultdict(set)
        self._tools: dict[int, tuple[str, ...]] = {}
        self._made_by_replay: set[str] = set()
        for bind in filter(None, map(transcript.item, range(transcript.last_number + 1))):
            if bind.binds and bind.answer and (session := bind.answer.message.text("sessionId")):
                if bind.aside and "creates-session" in bind.traits:
                    self._made_by_replay.add(session)
                self._users[session].add(bind.connection.user)
                if project := bind.answer.message.text("projectId"):
                    self._projects[session] = project

    @cached_property
    def any_project(self) -> str | None:
        items = (item for item in self._transcript.traffic if "streams" not in item.traits)
        named = (item.message.text("projectId") or "" for item in items)
        return next(filter(str.strip, named), None)

    def of(self, step: Transmission) -> RecordedSession | None:
        """None if the step counts on nothing that the steps before it do not bring about."""
        if step.role == "request" and "binds" in step.traits:
            return self._of_bind(step)
        row = lookup(step.message.channel, step.type)
        if not (step.connection.gaps and row and row.needs == "bound"):
            return None
        if step.role == "reaction" or (session := _bound_at(step)) is None:
            return None
        tools = self._tools_called(step.connection)
        project, past = self._projects.get(session), session not in self._made_by_replay
        return RecordedSession(session, "bound", project, has_history=past, tools=tools)

    def _of_bind(self, bind: Transmission) -> RecordedSession | None:
        answer = bind.answer.message if bind.answer else None
        session = (bind.message.text("sessionId") or "").strip()
        if not session and answer and answer.data.get("sessionCreated") is False:
            session = answer.text("sessionId") or ""
        if not session or "creates-session" in bind.traits:
            return None
        known = self._projects.get(session), len(self._users[session]) > 1
        past = session not in self._made_by_replay
        code = answer.integer("errorCode") if answer and bind.failed else None
        if answer and answer.text("reason") == "session_bound_elsewhere":
            return RecordedSession(session, "held", *known, past)
        if code in (400, 404) or (getattr(bind.event, "deliberate", False) and not known[0]):
            return RecordedSession(session, "missing", *known)
        return RecordedSession(session, "refused" if code and code < 500 else "free", *known, past)

    def _tools_called(self, log: ConnectionLog) -> tuple[str, ...]:
        if log.number not in self._tools:
            names = {i.message.text("name") for i in log.traffic if "calls-tool" in i.traits}
            self._tools[log.number] = tuple(sorted(filter(None, names)))
        return self._tools[log.number]


def _bound_at(step: Transmission) -> str | None:
    """None if the connection was unbound. foot's own frames do not say; the Brain's all do."""
    later = step.connection.after(step)
    of_brain = (each for each in later if each.message.channel == "session" and not each.by_client)
    if witness := step.answer or next(of_brain, None):
        return witness.message.session_id
    return step.message.session_id or f"of connection {step.connection.number}"
