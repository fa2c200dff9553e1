"""Conversations that the stand-in Brain cannot have, written down event by event."""

import base64
import hashlib

from tests.support.conversation import SESSION

PIECES = [b"Vega, Deneb, ", b"Altair"]
HASH = hashlib.sha256(b"".join(PIECES)).hexdigest()


def begin_turn(line):
    line.steer()
    line.progress("ENGINE_TURN_START")


def end_turn(line):
    line.chunk()
    line.appended()
    line.progress("ENGINE_TURN_END")
    line.steered()


def transfer(line, number, *, upload, pieces=PIECES):
    sender, receiver = (line.client, line.brain) if upload else (line.brain, line.client)
    name, ok = {"transferId": f"7e57f11e-0000-4000-8000-{number:012}"}, pieces == PIECES
    if upload:
        places = {"localPath": "stars.txt", "dirName": "night", "remotePath": "stars.txt"}
        line.brain("client-file-upload-request", name | places)
    if not pieces:
        line.client("transfer-finish", name | {"ok": False, "error": "No such file."})
        return
    size = sum(map(len, PIECES))
    sender("transfer-init", name | {"target": "stars.txt", "totalSize": size, "hash": HASH})
    receiver("transfer-init-response", name | {"ok": True})
    for seq, piece in enumerate(pieces):
        chunk = {"seq": seq, "bytes": base64.b64encode(piece).decode(), "last": piece is pieces[-1]}
        sender("transfer-chunk", name | chunk)
    outcome = {"ok": ok, "bytesWritten": size, "hashCheck": "ok" if ok else "mismatch"}
    receiver("transfer-complete", name | outcome)
    sender("transfer-finish", name | {"ok": ok})


def transfers(talk, *cases):
    line = talk.bound()
    for number, case in enumerate(cases):
        begin_turn(line)
        transfer(line, number, **case)
        end_turn(line)
    line.close()


def inbox(talk):
    line, id = talk.bound(), {"itemId": "c3" * 12}
    begin_turn(line)
    line.brain("inbox-item-added", id | {"criticality": "LOW", "title": "Open up?", "body": None})
    end_turn(line)
    item = {"id": id["itemId"], "tenantId": "acme", "assignedToUserId": "ada", "type": "APPROVAL"}
    item |= {"criticality": "LOW", "tags": [], "title": "Open up?", "requiresAction": True}
    line.ask("inbox-list", {"status": "PENDING"})
    line.answer("inbox-list", {"items": [item | {"status": "PENDING"}], "count": 1})
    for type, data, status in [
        ("inbox-item", {}, "PENDING"),
        ("inbox-answer", {"outcome": "DECIDED", "value": {"approved": True}}, "ANSWERED"),
        ("inbox-archive", {}, "ARCHIVED"),
    ]:
        line.ask(type, id | data)
        line.answer(type, item | {"status": status})
    line.close()


UNBOUND = {"errorCode": 403, "errorMessage": "This message requires a bound session"}


def through_another_pod(talk, **resume):
    """A bound connection, on which the Brain's replies have no outer `sessionId`."""
    line = talk.connect()
    line.resume(**resume) if resume else line.bind()
    line.session = None
    return line


def pod_chat(talk):
    line = through_another_pod(talk)
    line.ask("process-steer", {"processName": "chat", "content": "Why?"}, session_id=SESSION)
    line.progress("ENGINE_TURN_START")
    end_turn(line)
    line.ask("session-unbind", session_id=SESSION)
    line.answer("session-unbind")
    line.close()


def pod_no_session_id(talk):
    line = through_another_pod(talk)
    line.ask("process-list", session_id=SESSION)
    line.answer("process-list", {"processes": []})
    line.ask("process-list")
    line.answer("error", UNBOUND)
    line.close()


def pod_takeover(talk):
    old, new = through_another_pod(talk), through_another_pod(talk, takeover=True)
    talk.wait(2)
    old.ask("process-list", session_id=SESSION)
    old.answer("error", UNBOUND)
    talk.wait(2)
    old.close()
    new.close()


def pod_logout(talk):
    line = through_another_pod(talk)
    line.client("logout", session_id=SESSION)
    talk.wait(10)
    line.close()


def pod_bootstrap(talk):
    line = talk.connect()
    line.ask("session-bootstrap", {"projectId": "demo"})
    line.answer("error", {"errorCode": 500, "errorMessage": "demo is owned by live cluster 'b'"})
    line.close()


def early_request(talk):
    line = talk.upgrade()
    line.ask("session-list")
    line.welcome()
    line.answer("session-list", {"sessions": []})
    line.bind()
    line.close()


def slow_model(talk):
    begin_turn(line := talk.bound())
    line.idle(140)
    end_turn(line)
    line.close()


def refused(talk, status, body, answer=()):
    """By a gateway in front of the Brain."""
    talk.upgrade({"Origin": "http://localhost:9900"}, profile="web", status=status, body=body)
    talk.events[-1].response_headers = [("Server", "gateway"), *answer]


TOLD = {
    "awkward/refused-origin": lambda talk: refused(talk, 403, "Not from there."),
    "awkward/refused-redirect": lambda talk: refused(
        talk, 308, "", [("Location", "https://brain.example/brain/acme/ws")]
    ),
    "awkward/refused-no-upgrade": lambda talk: refused(talk, 426, "Upgrade Required"),
    "healthy/foot-transfer": lambda talk: transfers(
        talk, {"upload": True}, {"upload": False}, {"upload": True, "pieces": []}
    ),
    "pods/pod-chat": pod_chat,
    "pods/pod-no-session-id": pod_no_session_id,
    "pods/pod-takeover": pod_takeover,
    "pods/pod-logout": pod_logout,
    "pods/pod-bootstrap": pod_bootstrap,
    "healthy/inbox": inbox,
    "healthy/early-request": early_request,
    "healthy/slow-model": slow_model,
    "faulty/corrupt-upload": lambda talk: transfers(
        talk, {"upload": True, "pieces": [PIECES[0], b"Antair"]}
    ),
}
