"""Every rule: a conversation that raises it, and one that differs by as little as it can.

Each case is named for its rule and is told twice. With `bad`, it returns the event at fault.
"""

import base64
import hashlib
import json

import pytest

from tests.support.conversation import SESSION, START, Conversation, token
from tests.support.interruptions import cut, cut_and_back, list_processes, mid_turn
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.inspection.rules import welcome
from vance_inspect.recording.events import Damage, Framing, Http

CASES = []
OTHER_SESSION = "sess_" + "0" * 32


def case(blame, name=None):
    def register(tell):
        rule = name or tell.__name__.replace("_", "-")
        CASES.append(pytest.param(rule, blame, tell, id=tell.__name__))
        return tell

    return register


def handshake(talk, headers=None, **options):
    talk.upgrade(headers, **options)
    return talk.count


def bearer(**claims):
    return {"Authorization": f"Bearer {token(**claims)}"}


def sent(talk, payload, **envelope):
    return talk.bound().raw("client", {"channel": "session", "payload": payload} | envelope)


def block(talk, content):
    return talk.bound().steer(blocks=[content])


def download(talk, content=b"abc", **announced):
    line, digest = talk.bound(), hashlib.sha256(content).hexdigest().upper()
    line.brain("transfer-init", {"transferId": "t", "totalSize": 3, "hash": digest} | announced)
    line.client("transfer-init-response", {"transferId": "t", "ok": True})
    return line


def piece(line, content=b"abc", seq=0, last=True):
    data = {"transferId": "t", "seq": seq, "bytes": base64.b64encode(content).decode()}
    return line.brain("transfer-chunk", data | {"last": last})


def take_over(talk, old):
    new = talk.connect()
    new.ask("session-resume", {"sessionId": SESSION, "takeover": True})
    closed = old.close("brain", 1008, "Replaced by newer connection of the same user")
    new.bound_to(SESSION, "session-resume")
    return new, closed


# Handshake


@case("client")
def token_missing(talk, bad):
    return handshake(talk, {"Authorization": None}, partial=not bad)


@case("client")
def token_malformed(talk, bad):
    return handshake(talk, {"Authorization": None}, query=f"?token={'a.b.c' if bad else token()}")


@case("client", "token-malformed")
def token_without_subject(talk, bad):
    return handshake(talk, bearer(sub=None) if bad else bearer(tid=None, tt=None))


@case("client")
def token_expired(talk, bad):
    return handshake(talk, bearer(exp=START // 1000 + (-1 if bad else 1)))


@case("client")
def token_is_refresh(talk, bad):
    cookie = f"a=b; vance_access={token(tt='refresh' if bad else 'script_run')}"
    return handshake(talk, {"Authorization": None, "Cookie": cookie})


@case("client")
def token_signature(talk, bad):
    return handshake(talk, signature_valid=not bad)


@case("client")
def client_version_missing(talk, bad):
    spec_name = {"X-Vancetope-Client-Version": None if bad else "1.0.0"}
    return handshake(talk, {"X-Vance-Client-Version": None} | spec_name)


@case("client")
def profile_malformed(talk, bad):
    return handshake(talk, profile="r" * (33 if bad else 32))


@case("client")
def upgrade_refused(talk, bad):
    return handshake(talk, status=401 if bad else 101)


@case("brain")
def brain_unreachable(talk, bad):
    return handshake(talk, status=None if bad else 101)


@case("client")
def header_query_mismatch(talk, bad):
    return handshake(talk, query=f"?profile={'web' if bad else 'foot'}")


@case("client")
def client_version_not_semver(talk, bad):
    return handshake(talk, {"X-Vance-Client-Version": "1.4" if bad else "0.3.0-SNAPSHOT+7"})


@case(None)
def token_expired_while_open(talk, bad):
    talk.connect(headers=bearer(exp=START // 1000 + 10)).idle(11 if bad else 9)
    return 1


@case("client")
def login_refused(talk, bad):
    path = "access/ada" if bad else "admin/users"
    return talk.add(Http(talk.now, "POST", f"http://localhost:9990/brain/acme/{path}", 401))


@case(None)
def target_not_the_brain(talk, bad):
    error = "vance-inspect carries only the Brain at http://localhost:9990" if bad else None
    return talk.add(Http(talk.now, "CONNECT", "http://other.example:443", 403, error=error))


@case(None)
def tunnel_encrypted(talk, bad):
    error = "vance-inspect has no certificate for this tunnel" if bad else None
    return talk.add(Http(talk.now, "CONNECT", "https://brain.example:443", 200, error=error))


@case("brain")
def http_server_error(talk, bad):
    url, own = "http://localhost:9990/brain/acme/documents", [("Server", "mitmproxy 12.2")]
    talk.add(Http(talk.now, "GET", url, None, error="Connection refused"))
    talk.add(Http(talk.now, "GET", url, 502, response_headers=own))
    return talk.add(Http(talk.now, "GET", url, 500 if bad else 404))


@case("brain")
def http_response_incomplete(talk, bad):
    error = "net::ERR_CONTENT_LENGTH_MISMATCH" if bad else "net::ERR_ABORTED"
    return talk.add(Http(talk.now, "GET", "http://localhost/brain/acme/x", 200, error=error))


# Envelope


@case("client")
def frame_binary(talk, bad):
    line = talk.connect()
    return line.raw("client", None, base64="e30=", opcode=2) if bad else line.ask("project-list")


@case("brain")
def frame_not_utf8(talk, bad):
    line = talk.bound()
    return line.raw("brain", None, base64="/w==", opcode=1) if bad else line.appended("\ufffd")


@case("client")
def frame_not_json(talk, bad):
    value = "NaN" if bad else r'"half an emoji: \ud83d"'
    text = f'{{"channel":"session","payload":{{"type":"project-list","data":{{"x":{value}}}}}}}'
    return talk.connect().raw("client", text)


@case("client")
def frame_too_large(talk, bad):
    text = '{"channel":"session","payload":{"type":"session-who","data":{"x":"🙂%s"}}}'
    return talk.bound().raw("client", text % ("x" * ((8 << 20) - len(text) + 1 + bad)))


@case("client")
def framing_broken(talk, bad):
    line = talk.connect()
    return (
        talk.add(Framing(talk.now, 1, "client", "why")) if bad else line.control("client", "pong")
    )


@case("client")
def envelope_missing(talk, bad):
    inner = {"id": "a", "type": "project-list"}
    return talk.connect().raw("client", inner) if bad else sent(talk, inner)


@case("client")
def channel_invalid(talk, bad):
    return talk.connect().client("unsubscribe-all", channel="notify" if bad else "signals")


@case("client")
def envelope_field_invalid(talk, bad):
    return sent(talk, {"id": "a", "type": "project-list"}, sessionId=7 if bad else None)


@case("brain")
def id_with_reply_to(talk, bad):
    line = talk.connect()
    line.ask("project-list")
    return line.answer("project-list", {"projects": []}, id="b" if bad else None)


@case("client")
def type_from_wrong_side(talk, bad):
    line, data = talk.bound(), {"text": "Hi", "severity": "INFO"}
    return line.client("notify", data) if bad else line.brain("notify", data)


@case("client")
def type_unknown(talk, bad):
    return talk.connect().client(
        "subscribe", {"path": "a"}, channel="session" if bad else "signals"
    )


@case("brain")
def type_new(talk, bad):
    return talk.bound().brain("task-updated" if bad else "switch-to", {"targetSessionId": "s"})


@case("brain")
def channel_new(talk, bad):
    data = {"path": "a.md", "editorId": "e"}
    return talk.bound().brain("pointer-leave", data, channel="cursors" if bad else "pointers")


# Payload


@case("client")
def field_missing(talk, bad):
    return talk.connect().ask("ping", None if bad else {})


@case("brain", "field-missing")
def spec_field_missing(talk, bad):
    participant = {"editorId": "e", "displayName" if bad else "userId": "ada"}
    roster = {"sessionId": SESSION, "participants": [participant]}
    return talk.bound().brain("session-roster", roster)


@case("client")
def field_invalid(talk, bad):
    return talk.bound().ask("inbox-list", {"status": "pending" if bad else "PENDING"})


@case("brain")
def brain_field_unexpected(talk, bad):
    return talk.bound().appended(createdAt="yesterday" if bad else START)


@case("brain")
def enum_value_new(talk, bad):
    return talk.bound().progress("INFO", kind="VIDEO" if bad else "status")


@case("client")
def timestamp_in_seconds(talk, bad):
    line, stamp = talk.connect(), {"clientTimestamp": START // 1000 if bad else START}
    asked = line.ask("ping", stamp)
    line.answer("pong", stamp | {"serverTimestamp": START})
    return asked


@case("client")
def field_misspelt(talk, bad):
    return talk.bound().steer(**{"voice_mode" if bad else "voiceModel2": True})


@case("client", "field-misspelt")
def envelope_field_misspelt(talk, bad):
    return sent(
        talk, {"id": "a", "type": "project-list"}, **{"session_id" if bad else "trace": "x"}
    )


# Requests and replies


@case("client")
def id_reused(talk, bad):
    first = talk.connect()
    second = first if bad else talk.connect()
    numbers = [line.client("project-list", id="a") for line in (first, second)]
    for line in (first, second):
        line.brain("project-list", {"projects": []}, reply_to="a")
    return numbers[1]


@case("brain")
def reply_unexpected(talk, bad):
    return talk.connect(partial=not bad).brain("project-list", {"projects": []}, reply_to="z")


@case("brain")
def reply_duplicate(talk, bad):
    line = talk.connect()
    line.ask("project-list")
    line.answer("project-list", {"projects": []})
    if not bad:
        line.ask("project-list")
    return line.answer("project-list", {"projects": []})


@case("brain")
def reply_to_missing(talk, bad):
    line, channel = talk.connect(), "session" if bad else "documents"
    line.ask("project-list" if bad else "subscribe", {"path": "a"}, channel=channel)
    return line.brain("error", {"errorCode": 400}, channel=channel)


@case("client")
def request_without_id(talk, bad):
    line, id = talk.connect(), None if bad else "a"
    line.client("project-list", id=id)
    return line.brain("project-list", {"projects": []}, reply_to=id)


@case("brain")
def reply_type_unexpected(talk, bad):
    line = talk.connect()
    line.ask("project-list")
    return line.answer("projectgroup-list", {"groups": []}) if bad else line.refuse(403)


@case("brain")
def error_unexpected(talk, bad):
    line = talk.connect()
    line.ask("project-list")
    return line.refuse(500 if bad else 499)


@case(None)
def error_reply(talk, bad):
    line = talk.connect()
    line.ask("project-list")
    return line.refuse(403) if bad else line.answer("project-list", {"projects": []})


# Connection and session


@case("brain")
def welcome_missing(talk, bad):
    return talk.upgrade(partial=not bad).brain("notify", {"text": "Hi", "severity": "INFO"})


@case("brain")
def welcome_repeated(talk, bad):
    line = talk.connect()
    return (line if bad else talk.upgrade()).welcome()


@case("client")
def frame_before_welcome(talk, bad):
    return (talk.upgrade() if bad else talk.connect()).ask("project-list")


@case("client")
def ping_before_welcome(talk, bad):
    return (talk.upgrade() if bad else talk.connect()).ask("ping", {})


@case("brain")
def protocol_version_unknown(talk, bad):
    server = {"version": "9", "protocolVersion": 1 + bad, "pingInterval": 30, "capabilities": []}
    return talk.upgrade().welcome(server=server)


@case("brain")
def welcome_user_mismatch(talk, bad):
    return talk.upgrade().welcome(**{"userId" if bad else "displayName": "bob"})


@case("client")
def session_required(talk, bad):
    line = talk.connect()
    line.client("session-create", {"projectId": "demo"}, id="bind")
    behind = line.ask("process-list")
    if bad:
        line.refuse(404, reply_to="bind")
    else:
        line.bound_to(SESSION, "session-create", reply_to="bind")
    return behind


@case("client", "session-required")
def after_a_failed_bootstrap(talk, bad):
    line = talk.connect()
    line.ask("session-bootstrap", {"projectId": "demo"})
    line.refuse(404, session_id=None if bad else SESSION)
    return line.ask("process-list")


@case("brain")
def bind_lost(talk, bad):
    line = talk.bound()
    line.ask("process-list", session_id=SESSION)
    said = "Message type 'process-list' requires a bound session" if bad else "permission_denied"
    return line.answer("error", {"errorCode": 403, "errorMessage": said}, session_id=None)


@case("client")
def session_id_missing(talk, bad):
    line = talk.bound()
    asked = line.ask("process-list")
    said = "Message type 'process-list' requires a bound session" if bad else "permission_denied"
    line.answer("error", {"errorCode": 403, "errorMessage": said}, session_id=None)
    return asked


@case("client")
def session_already_bound(talk, bad):
    line = talk.bound()
    line.client("session-unbind", id="u")
    behind = line.ask("session-resume", {"sessionId": OTHER_SESSION})
    if bad:
        line.refuse(409, reply_to="u")
    else:
        line.brain("session-unbind", reply_to="u", session_id=None)
    return behind


@case("client")
def unbound_cleanup(talk, bad):
    return (talk.connect() if bad else talk.bound()).ask("session-unbind")


@case("client")
def session_id_mismatch(talk, bad):
    return talk.bound().ask("process-list", session_id=OTHER_SESSION if bad else None)


@case("brain", "session-id-mismatch")
def push_for_another_session(talk, bad):
    line = talk.bound()
    line.ask("session-unbind")
    line.answer("session-unbind", session_id=None)
    line.bind(OTHER_SESSION)
    stray = "sess_third" if bad else SESSION
    return line.brain("notify", {"text": "Hi", "severity": "INFO"}, session_id=stray)


@case("client")
def frame_after_logout(talk, bad):
    line = talk.bound()
    line.ask("logout", {})
    if not bad:
        line.refuse(403)
    return line.ask("project-list")


@case("brain")
def open_after_logout(talk, bad):
    line = talk.bound()
    logout = line.ask("logout", {})
    talk.wait(5.1 if bad else 4.9)
    line.close("brain")
    return logout


@case("brain")
def resumed_after_logout(talk, bad):
    line = talk.bound()
    if bad:
        line.client("logout", {})
    line.close("brain")
    return talk.connect().resume()


@case("brain")
def session_bound_twice(talk, bad):
    talk.bound()
    joined = talk.connect(user="ada" if bad else "bob").resume()
    talk.wait(10)
    return joined


@case("brain")
def resumed_under_other_profile(talk, bad):
    talk.bound().close()
    return talk.connect(profile="web" if bad else "foot").resume()


@case("client")
def takeover_loop(talk, bad):
    line = talk.bound()
    for _ in range(3):
        talk.wait(14 if bad else 16)
        line, closed = take_over(talk, line)
    return closed


@case("client")
def retry_loop(talk, bad):
    for user in ("ada", "ada" if bad else "bob", "ada"):
        talk.upgrade(user=user, status=401)
    return 3


@case("brain")
def close_abnormal(talk, bad):
    return talk.connect().close("brain" if bad else "client", 1001)


@case("brain")
def close_with_open_requests(talk, bad):
    line = talk.bound()
    line.ask("process-list" if bad else "logout", {})
    return line.close("brain")


@case(None)
def session_taken_over(talk, bad):
    line = talk.bound()
    return take_over(talk, line)[1] if bad else line.close("brain")


@case(None)
def client_left_with_open_requests(talk, bad):
    line = talk.bound()
    line.steer()
    if not bad:
        line.steered()
    return line.close("client", 1005)


@case(None)
def connection_lost(talk, bad):
    return talk.connect().close("client", 1006 if bad else 1005)


@case(None)
def close_after_gap(talk, bad):
    line = talk.connect()
    line.gap()
    return line.close("brain", 1009 if bad else 1000)


# Time


@case("brain")
def ping_unanswered(talk, bad):
    asked = talk.connect().ask("ping", {})
    talk.wait(10.1 if bad else 9.9)
    return asked


@case("brain")
def pong_mismatch(talk, bad):
    line = talk.connect()
    line.ask("ping", {})
    return line.answer("pong", {"clientTimestamp": int(bad), "serverTimestamp": START})


@case("client")
def ping_overdue(talk, bad):
    talk.connect()
    talk.wait(41 if bad else 39)
    return 1


@case("client")
def lease_lapsed(talk, bad):
    line = talk.bound()
    talk.wait(100)
    line.client("subscribe", {"path": "a"}, channel="signals") if bad else line.register()
    talk.wait(21)
    return 3


@case("client")
def control_ping_unanswered(talk, bad):
    line = talk.connect()
    ping = line.control("brain", "ping")
    line.idle(21 if bad else 19)
    return ping


@case("client")
def client_blocked_by_tool(talk, bad):
    line = talk.bound()
    line.register()
    invoke = line.invoke()
    line.control("brain", "ping")
    if not bad:
        line.control("client", "pong")
    talk.wait(25)
    return invoke


@case("brain")
def request_unanswered(talk, bad):
    line = talk.bound()
    asked = line.ask("process-list") if bad else line.ask("process-stop", {})
    line.idle(40)
    return asked


@case("brain")
def turn_stalled(talk, bad):
    line = talk.bound()
    steer = line.steer()
    line.idle(100)
    line.brain("notify", {"text": "Hi", "severity": "INFO"}) if bad else line.chunk()
    line.idle(100)
    return steer


@case("brain")
def brain_stopped_reading(talk, bad):
    line = talk.bound()
    asked = line.client("process-compact", {"processName": "chat"}, id="c")
    line.ask("ping", {})
    talk.wait(9)
    if not bad:
        line.refuse(404, reply_to="c")
    talk.wait(9)
    return asked


@case(None)
def answer_slow(talk, bad):
    line = talk.connect()
    asked = line.ask("project-list")
    line.idle(31 if bad else 29)
    line.answer("project-list", {"projects": []})
    return asked


@case(None)
def clock_skew(talk, bad):
    line = talk.connect()
    line.ask("ping", {"clientTimestamp": START})
    talk.wait(0 if bad else 6)
    return line.answer("pong", {"clientTimestamp": START, "serverTimestamp": START + 6000})


# Tools, transfers and channels


@case("client")
def tool_result_unexpected(talk, bad):
    line = talk.bound()
    line.register()
    line.invoke()
    number = line.result("ct-2" if bad else "ct-1")
    line.idle(40)
    return number


@case("client")
def tool_unanswered(talk, bad):
    line = talk.bound(profile="foot" if bad else "daemon")
    line.register()
    invoke = line.invoke()
    line.idle(45)
    return invoke


@case("client", "tool-unanswered")
def tool_cancelled_by_a_pause(talk, bad):
    line = talk.bound()
    line.register()
    invoke = line.invoke()
    if not bad:
        line.ask("process-pause", {})
        line.answer("process-pause", {"pausedProcessNames": []})
    line.idle(45)
    return invoke


@case("brain")
def tool_not_registered(talk, bad):
    line = talk.bound()
    line.register("client_other" if bad else "client_echo")
    return line.invoke()


@case(None)
def tool_result_after_cancel(talk, bad):
    line = talk.bound()
    line.register()
    line.invoke()
    line.ask("process-pause", {})
    if bad:
        line.answer("process-pause", {"pausedProcessNames": []})
    return line.result()


@case("client")
def tools_on_web_profile(talk, bad):
    return talk.bound(profile="web" if bad else "mobile").register()


@case("client")
def transfer_out_of_order(talk, bad):
    line = talk.bound()
    if not bad:
        where = {"localPath": "a", "dirName": "b", "remotePath": "c"}
        line.brain("client-file-upload-request", {"transferId": "t"} | where)
    return line.client("transfer-init", {"transferId": "t"})


@case("brain")
def transfer_seq_gap(talk, bad):
    line = download(talk)
    piece(line, b"a", last=False)
    return piece(line, b"bc", seq=1 + bad)


@case("brain")
def transfer_corrupt(talk, bad):
    return piece(download(talk), b"abd" if bad else b"abc")


@case("brain", "transfer-corrupt")
def transfer_of_another_size(talk, bad):
    return piece(download(talk, totalSize=3 + bad))


@case(None)
def transfer_failed(talk, bad):
    line = download(talk)
    if not bad:
        piece(line)
    return line.client("transfer-complete", {"transferId": "t", "ok": not bad})


@case("client")
def pointer_not_subscribed(talk, bad):
    line = talk.connect()
    line.client("subscribe", {"path": "a"}, channel="documents" if bad else "pointers")
    return line.client("pointer-move", {"path": "a", "x": 1, "y": 2.5}, channel="pointers")


@case("client")
def prefix_malformed(talk, bad):
    prefix = {"prefix": "a/../" if bad else "a/"}
    return talk.connect().client("subscribePrefix", prefix, channel="documents")


@case(None)
def turn_without_message(talk, bad):
    line = talk.bound()
    line.progress("ENGINE_TURN_START")
    line.chunk()
    if not bad:
        line.appended()
    return line.progress("ENGINE_TURN_END")


# Blocks


@case("client")
def block_invalid(talk, bad):
    return block(talk, {"type": "image", "url": "/a.png" if bad else "https://a.example/a.png"})


@case("client")
def button_without_action(talk, bad):
    return block(
        talk, {"type": "buttons", "buttons": [{"title": "A", "payload": "" if bad else "0"}]}
    )


@case("client")
def button_with_both_actions(talk, bad):
    button = {"title": "A", "payload": "A", "url": "https://a.example" if bad else None}
    return block(talk, {"type": "card", "title": "A", "buttons": [button]})


@case("client")
def block_size_negative(talk, bad):
    return block(talk, {"type": "file", "url": "https://a.example", "filename": "a", "size": -bad})


@case("client")
def block_type_unknown(talk, bad):
    line, foreign = talk.bound(), [{"type": "section"}]
    line.register()
    line.invoke()
    return line.steer(blocks=foreign) if bad else line.result(result={"blocks": foreign})


@case("brain")
def block_type_new(talk, bad):
    return talk.bound().appended(
        meta={"blocks": [{"type": "video" if bad else "text", "text": "A"}]}
    )


@case("client")
def block_field_unknown(talk, bad):
    name = "imageUrl" if bad else "image_url"
    return block(talk, {"type": "card", "title": "A", name: "https://a.example"})


@case("client")
def message_empty(talk, bad):
    blocks = [] if bad else [{"type": "text", "text": "A"}]
    return talk.bound().ask("process-steer", {"processName": "chat", "blocks": blocks})


@case("client", "message-empty")
def message_empty_over_rest(talk, bad):
    url, body = "http://localhost/api/conversations/7/messages", {"body": "" if bad else "Hi"}
    return talk.add(Http(talk.now, "POST", url, 422, request_body=json.dumps(body)))


@case("brain")
def blocks_not_supported(talk, bad):
    line = talk.bound()
    line.steer("" if bad else "Hi", blocks=[{"type": "text", "text": "A"}])
    return line.refuse(400)


# Recovery


@case("client")
def never_reconnected(talk, bad):
    close = cut(talk.bound())
    talk.wait(16 if bad else 14)
    return close


@case("client")
def session_not_resumed(talk, bad):
    cut(talk.bound())
    talk.connect()
    talk.wait(16 if bad else 14)
    return talk.count


@case("client")
def tools_not_restored(talk, bad):
    old = talk.bound()
    old.register()
    line = cut_and_back(old)
    if not bad:
        line.register()
    return line.steer()


@case("client")
def steer_repeated(talk, bad):
    return cut_and_back(mid_turn(talk)).steer("Why?" if bad else "And why?")


@case("client")
def answer_lost(talk, bad):
    listed = list_processes(cut_and_back(mid_turn(talk)), "BLOCKED" if bad else "RUNNING")
    talk.wait(16)
    return listed


@case(None)
def recovery_slow(talk, bad):
    cut(talk.connect())
    talk.wait(16 if bad else 14)
    return handshake(talk)


# What the Brain owes


@case(None)
def deliberate_frame(talk, bad):
    line = talk.connect()
    sent = line.probe("session-create", {"projectId": 7 if bad else "demo"})
    line.refuse(400)
    return sent


@case("brain")
def bad_input_not_refused(talk, bad):
    line = talk.connect()
    line.probe("session-create", {"projectId": 7})
    return line.refuse(500 if bad else 400)


@case("brain", "bad-input-not-refused")
def close_for_bad_input(talk, bad):
    line = talk.connect()
    line.raw("client", {"channel": "session", "payload": {"id": "a"}}, deliberate=True)
    return line.close("brain", 1011 if bad else 1007)


@case("brain", "bad-input-not-refused")
def close_for_a_frame_behind_logout(talk, bad):
    line = talk.bound()
    line.raw("client", {"channel": "session", "payload": {"type": "logout"}}, deliberate=True)
    line.probe("process-list", {})
    return line.close("brain", 1011 if bad else 1000)


@pytest.mark.parametrize("field", ["id", "replyTo"])
def test_the_error_for_an_unreadable_envelope_answers_no_later_request(talk, field):
    line = talk.connect()
    payload = {"id": "a", "type": "session-list", field: [1]}
    line.raw("client", {"channel": "session", "payload": payload}, deliberate=True)
    line.probe("project-list")
    line.brain("error", {"errorCode": 400, "errorMessage": "Invalid payload"})
    line.answer("project-list", {"projects": []})
    assert talk.problems == []


@case("brain", "request-unanswered")
def silence_for_bad_input(talk, bad):
    line = talk.connect()
    sent = line.probe("session-create", {"projectId": 7})
    line.idle(31 if bad else 29)
    return sent


@case("brain", "brain-stopped-reading")
def deliberate_ping_held_for_a_short_turn(talk, bad):
    line = talk.bound()
    line.steer()
    line.progress("ENGINE_TURN_START")
    pause = line.probe("process-pause")
    line.probe("ping", {"clientTimestamp": START})
    talk.wait(2 if bad else 0.5)
    line.progress("ENGINE_TURN_END")
    line.answer("process-pause", {"pausedProcessNames": ["chat"]}, reply_to="r3")
    line.answer("pong", {"clientTimestamp": START, "serverTimestamp": START})
    return pause


@case("brain")
def refusal_took_effect(talk, bad):
    line = talk.connect()
    line.probe("session-bootstrap", {"projectId": "demo"})
    return line.refuse(404, session_id=SESSION if bad else None)


@case("brain", "refusal-took-effect")
def refused_process_is_listed(talk, bad):
    line = talk.bound()
    read_processes(line, chat="IDLE", **({} if bad else {"worker": "IDLE"}))
    line.probe("process-create", {"name": "worker"})
    line.refuse(409)
    return read_processes(line, chat="IDLE", worker="IDLE")


@case("brain")
def effect_missing(talk, bad):
    line = talk.bound()
    create_worker(line)
    return read_processes(line, chat="IDLE", **({} if bad else {"worker": "IDLE"}))


@case("brain", "effect-missing")
def paused_process_runs_on(talk, bad):
    line = talk.bound()
    line.probe("process-pause", {"processName": "chat"})
    line.answer("process-pause", {"pausedProcessNames": ["chat"]})
    return read_processes(line, chat="RUNNING" if bad else "PAUSED")


@case("brain", "effect-missing")
def patch_is_not_stored(talk, bad):
    line, tidied = talk.bound(), {"title": " A ", "tags": ["RUNNING"], "icon": "telescope"}
    line.probe("session-metadata-patch", {"sessionId": SESSION, "pinned": True} | tidied)
    stored = {"tags": ["running"], "icon": "tele", "pinned": not bad, "title": "A"}
    line.answer(
        "session-metadata-patch",
        stored | {"titleAutoGenerated": False, "allowMultipleClients": False},
    )
    line.probe("session-list")
    own = {"sessionId": SESSION, "projectId": "demo", "status": "IDLE", "bound": True}
    times = {"createdAt": START, "lastActivityAt": START}
    return line.answer("session-list", {"sessions": [own | times | stored]})


@case("brain", "effect-missing")
def prompt_starts_no_turn(talk, bad):
    line = talk.connect()
    line.probe("session-bootstrap", {"projectId": "demo", "initialMessage": "Why?"})
    line.session = SESSION
    lists = {"processesCreated": [], "processesSkipped": []}
    made = {"sessionId": SESSION, "projectId": "demo", "sessionCreated": True}
    reply = line.answer("session-bootstrap", made | lists)
    if not bad:
        line.progress("ENGINE_TURN_START")
    line.idle(31)
    return reply


@case("brain")
def accepted_after_end(talk, bad):
    line = talk.bound()
    line.ask("process-stop", {"processName": "chat"})
    line.answer("process-stop", {"stoppedProcessNames": ["chat"]})
    line.probe("process-steer", {"processName": "chat", "content": "Why?"})
    return line.steered() if bad else line.refuse(409)


@case("brain", "accepted-after-end")
def guest_works_after_the_logout(talk, bad):
    owner, guest = talk.bound(), talk.connect(user="bob")
    guest.resume()
    owner.client("logout" if bad else "session-who")
    owner.close("brain" if bad else "client")
    return create_worker(guest)


@case("brain")
def two_successes(talk, bad):
    line = talk.bound()
    create_worker(line)
    return create_worker(line, "worker" if bad else "other")


@case("brain", "two-successes")
def two_resumes_at_once(talk, bad):
    lines = [talk.connect(), talk.connect()]
    for line in lines:
        line.probe("session-resume", {"sessionId": SESSION, "takeover": not bad})
    return [line.bound_to(SESSION, "session-resume") for line in lines][-1]


def create_worker(line, name="worker"):
    line.probe("process-create", {"name": name})
    made = {"thinkProcessId": "p1", "name": name, "engine": "ford", "status": "IDLE"}
    return line.answer("process-create", made)


def read_processes(line, **statuses):
    line.probe("process-list")
    common = {"id": "p1", "thinkEngine": "ford"}
    listed = [common | {"name": name, "status": status} for name, status in statuses.items()]
    return line.answer("process-list", {"processes": listed})


# Consequences, and the Inspector's own limits


@case(None)
def follow_on(talk, bad):
    line = talk.connect()
    line.ask("session-create", {"projectId": 7 if bad else "demo"})
    return line.refuse(500)


@case(None)
def altered_traffic(talk, bad):
    return talk.connect().raw("client", "{oops", action="injected" if bad else None)


@case(None)
def frame_uninspected(talk, bad):
    nested = json.loads("[" * (197 + bad) + "]" * (197 + bad))
    return sent(talk, {"id": "a", "type": "project-list", "data": {"x": nested}})


@case(None)
def line_damaged(talk, bad):
    talk.connect().ask("project-list")
    if bad:
        talk.add(Damage(5, "it is not JSON"))
        talk.wait(300)


@pytest.mark.parametrize(("rule", "blame", "tell"), CASES)
def test_a_rule_is_raised_once_and_its_near_miss_is_not(rule, blame, tell):
    faulty, healthy = Conversation(), Conversation()
    event = tell(faulty, True)
    tell(healthy, False)
    found = [(f.event, f.level, f.blame) for f in faulty.findings if f.rule == rule]
    assert found == [(event, RULES[rule].level, blame)]
    assert rule not in healthy.rules
    if rule not in ("retry-loop", "follow-on", "altered-traffic"):
        assert [name for name, _ in faulty.problems if name != rule] == []
        assert healthy.problems == []


def test_an_exception_in_a_rule_becomes_a_finding(talk, monkeypatch):
    monkeypatch.setattr(welcome.Welcome, "_welcomed", lambda *_: 1 / 0)
    talk.connect()
    assert talk.problems == [("inspector-failed", 2)]
    assert "ZeroDivisionError" in talk.findings[0].message


def test_no_rule_is_without_a_case():
    assert {param.values[0] for param in CASES} | {"inspector-failed"} == set(RULES)
