"""One conversation with every kind of event, and mistakes of many kinds."""

import base64
import hashlib

from tests.support.conversation import Conversation
from vance_inspect.inspection.review import inspect
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import Comment, Framing, Hold, Http
from vance_inspect.recording.redaction import Redactor

JSON = [("Content-Type", "application/json")]


def verdicts(events):
    """All of the findings but their wording."""
    return [(f.rule, f.event, f.blame, f.related) for f in inspect(events)[1]]


def transfer(line, name, content, *, announced=None, chunk=8):
    digest = hashlib.sha256(announced or content).hexdigest()
    key = {"transferId": name}
    line.brain("transfer-init", key | {"totalSize": len(content), "hash": digest})
    line.client("transfer-init-response", key | {"ok": True})
    for seq, start in enumerate(range(0, len(content), chunk)):
        piece = base64.b64encode(content[start : start + chunk]).decode()
        last = start + chunk >= len(content)
        number = line.brain("transfer-chunk", key | {"seq": seq, "bytes": piece, "last": last})
    line.client("transfer-complete", key | {"ok": True})
    line.brain("transfer-finish", key | {"ok": True})
    return number


def medley():
    talk = Conversation()
    login = "http://localhost:9990/brain/acme/access/ada"
    talk.add(Http(talk.now, "POST", login, 200, 12.5, JSON, JSON, '{"password":"p"}', '{"a":1}'))
    foot, web = talk.bound(), talk.bound(user="grace", profile="web")
    foot.register()
    steer = foot.steer("Warum? 🙂")
    foot.progress("ENGINE_TURN_START")
    foot.chunk()
    foot.invoke()
    foot.control("brain", "ping")
    foot.control("client", "pong")
    foot.result(result={"text": "ok"})
    transfer(foot, "good", b"0123456789abcdefghij")
    transfer(foot, "bad", b"0123456789abcdefghiJ", announced=b"0123456789abcdefghij")
    foot.appended()
    foot.steered()
    talk.add(Comment(talk.now, "It begins here.", steer))
    web.ask("process-list", {"include_terminated": True})
    web.answer("process-list", {"processes": []})
    web.ask("proces-list")
    web.refuse(400)
    web.steer(blocks=[{"type": "buttons", "buttons": [{"url": "nowhere"}]}])
    talk.add(Hold(talk.now, web.number, True))
    talk.add(Hold(talk.now, web.number, False))
    web.steered(held_ms=5.5)
    web.client("subscribePrefix", {"prefix": "notes"}, channel="documents")
    web.client("session-who", action="dropped")
    web.raw("client", encode("logout", channel="signals"), action="edited", original="Hello")
    web.raw("client", None, base64="AAEC", opcode=2)
    web.close("brain", 1003, "Binary messages not supported")
    talk.upgrade({"X-Vance-Client-Version": None}, status=400, body="No.")
    odd = talk.connect(user="edsger")
    odd.raw("brain", None, size=70_000_000)
    odd.raw("client", None, base64="/w==", opcode=1)
    talk.add(Framing(talk.now, odd.number, "client", "reserved bits are set"))
    odd.close("client", 1006)
    foot.ask("session-who")
    talk.add(Comment(talk.now, "And then nothing."))
    talk.wait(35)
    return list(map(Redactor(), talk.events))


def save(events, path):
    talk = Conversation()
    talk.events = events
    return talk.save(path)
