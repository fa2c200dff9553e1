"""Conversations that the stand-in Brain cannot have, written down event by event."""

import base64
import hashlib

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
    "healthy/inbox": inbox,
    "healthy/early-request": early_request,
    "healthy/slow-model": slow_model,
    "faulty/corrupt-upload": lambda talk: transfers(
        talk, {"upload": True, "pieces": [PIECES[0], b"Antair"]}
    ),
}
