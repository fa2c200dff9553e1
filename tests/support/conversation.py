"""Writing a conversation as a test would tell it, and reading what the Inspector makes of it."""

import base64
import json
from pathlib import Path

import pytest

from vance_inspect.inspection.review import inspect, review
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import Close, Control, Frame, Gap, Handshake, Numbered, Tick
from vance_inspect.recording.writer import RecordingWriter

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
OWN = ROOT / "tests" / "captures"
START = 1_800_000_000_000
SESSION = "sess_" + "a1" * 16
PROCESS = "b2" * 12
SIGNATURE = "c2VjcmV0LXNpZ25hdHVyZQ"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="no reference material at hand")


def captures(pattern):
    """For parametrize: our own captures, and the real Brain's where they are at hand."""
    folders = {"own": OWN, "real": SHARED / "captures", "hard": SHARED / "hard-captures"}
    return [
        pytest.param(path, id=f"{origin}-{path.name}")
        for origin, folder in folders.items()
        for path in sorted(folder.glob(pattern))
    ]


def own_and_shared(own, shared):
    """For parametrize: a file or folder of ours, and its counterpart where that is at hand."""
    paths = {"own": OWN / own, "real": SHARED / shared}
    return [pytest.param(path, id=id) for id, path in paths.items() if id == "own" or path.exists()]


def token(**claims):
    usual = {"sub": "ada", "tid": "acme", "tt": "access", "exp": START // 1000 + 86400}
    parts = [{"alg": "ES256"}, {k: v for k, v in (usual | claims).items() if v is not None}]
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts]
    return b".".join(encoded).decode() + "." + SIGNATURE


class Conversation:
    """Each step takes 10 ms and returns the number of its event."""

    def __init__(self):
        self.events = []
        self.now = START
        self.count = 0
        self.connections = 0

    def add(self, event):
        self.events.append(event)
        self.now += 10
        self.count += isinstance(event, Numbered)
        return self.count

    def upgrade(self, headers=None, *, query="", user="ada", profile="foot", status=101, **fields):
        """The handshake alone. A header given as None is left out."""
        self.connections += 1
        usual = {
            "Authorization": f"Bearer {token(sub=user)}",
            "X-Vance-Client-Version": "1.2.3",
            "X-Vance-Profile": profile,
        }
        sent = [(name, value) for name, value in (usual | (headers or {})).items() if value]
        url = f"ws://localhost:9990/brain/acme/ws{query}"
        self.add(Handshake(self.now, self.connections, url, sent, [], status, **fields))
        return Line(self, self.connections, user)

    def connect(self, **options):
        """A connection that has been welcomed."""
        line = self.upgrade(**options)
        line.welcome()
        return line

    def bound(self, **options):
        """A connection with a new session."""
        line = self.connect(**options)
        line.bind()
        return line

    def wait(self, seconds):
        self.now += seconds * 1000
        self.add(Tick(self.now))

    @property
    def findings(self):
        return inspect(self.events)[1]

    @property
    def problems(self):
        """The rule and event of each error and warning."""
        return [(f.rule, f.event) for f in self.findings if f.at_least("warning")]

    @property
    def rules(self):
        return [finding.rule for finding in self.findings]

    @property
    def entries(self):
        """By number."""
        return {entry.number: entry for entry in review(self.events) if entry.number}

    def save(self, path):
        with RecordingWriter.create(path) as writer:
            for event in self.events:
                writer.write(event)
        return path


class Line:
    """One connection of a conversation."""

    def __init__(self, talk, number, user):
        self.talk, self.number, self.user = talk, number, user
        self.session = None
        self.last_id = None
        self._asked = 0

    def raw(self, sender, text, **fields):
        if not isinstance(text, str | None):
            text = json.dumps(text)
        return self.talk.add(Frame(self.talk.now, self.number, sender, text, **fields))

    def client(self, type, data=None, *, action=None, **envelope):
        return self.raw("client", encode(type, data, **envelope), action=action)

    def brain(self, type, data=None, *, action=None, held_ms=None, **envelope):
        envelope.setdefault("session_id", self.session)
        return self.raw("brain", encode(type, data, **envelope), action=action, held_ms=held_ms)

    def ask(self, type, data=None, **options):
        self._asked += 1
        self.last_id = f"r{self._asked}"
        return self.client(type, data, id=self.last_id, **options)

    def probe(self, type, data=None):
        """A request that is marked as deliberate."""
        number = self.ask(type, data)
        self.talk.events[-1].deliberate = True
        return number

    def answer(self, type, data=None, **options):
        return self.brain(type, data, **{"reply_to": self.last_id} | options)

    def refuse(self, code, **options):
        return self.answer("error", {"errorCode": code, "errorMessage": "No."}, **options)

    def welcome(self, **changes):
        server = {"version": "0.3.0", "protocolVersion": 1, "pingInterval": 30, "capabilities": []}
        data = {"userId": self.user, "tenantId": "acme", "editorId": "e1", "server": server}
        return self.brain("welcome", data | changes)

    def bind(self, session=SESSION):
        self.ask("session-create", {"projectId": "demo"})
        return self.bound_to(session, "session-create")

    def resume(self, session=SESSION, **data):
        self.ask("session-resume", {"sessionId": session, **data})
        return self.bound_to(session, "session-resume")

    def bound_to(self, session, type, **options):
        self.session = session
        return self.answer(type, {"sessionId": session, "projectId": "demo"}, **options)

    def steer(self, content="Why?", **data):
        return self.ask("process-steer", {"processName": "chat", "content": content, **data})

    def steered(self, **options):
        data = {"thinkProcessId": PROCESS, "processName": "chat", "status": "BLOCKED"}
        return self.answer("process-steer", data, **options)

    def progress(self, tag, **changes):
        data = {"processId": PROCESS, "processName": "chat", "engine": "e", "sessionId": SESSION}
        return self.brain(
            "process-progress", data | {"kind": "STATUS", "status": {"tag": tag}} | changes
        )

    def tool(self, tag, text, **status):
        return self.progress(tag, status={"tag": tag, "text": text, "operationId": "op"} | status)

    def chunk(self, text="Because "):
        data = {"thinkProcessId": PROCESS, "processName": "chat", "role": "ASSISTANT"}
        return self.brain("chat-message-stream-chunk", data | {"chunk": text})

    def appended(self, content="Because.", **changes):
        data = {"chatMessageId": "m1", "thinkProcessId": PROCESS, "processName": "chat"}
        rest = {"role": "ASSISTANT", "content": content, "addressedToAgent": True}
        return self.brain("chat-message-appended", data | rest | changes)

    def register(self, name="client_echo"):
        number = self.ask("client-tool-register", {"tools": [{"name": name}]})
        self.answer("client-tool-register")
        return number

    def invoke(self, call="ct-1", name="client_echo", **options):
        return self.brain("client-tool-invoke", {"correlationId": call, "name": name}, **options)

    def result(self, call="ct-1", result=None, **options):
        data = {"correlationId": call, "result": result or {}}
        return self.client("client-tool-result", data, **options)

    def control(self, sender, op):
        return self.talk.add(Control(self.talk.now, self.number, sender, op))

    def close(self, sender="client", code=1000, reason="", **fields):
        return self.talk.add(Close(self.talk.now, self.number, sender, code, reason, **fields))

    def gap(self):
        self.talk.add(Gap(self.number))

    def idle(self, seconds):
        """Let time pass with the keep-alives of a healthy client."""
        asked = self.last_id
        for left in range(seconds, 0, -20):
            self.talk.wait(min(left, 20))
            sent = {"clientTimestamp": int(self.talk.now)}
            self.ask("ping", sent)
            self.answer("pong", sent | {"serverTimestamp": int(self.talk.now)})
        self.last_id = asked
