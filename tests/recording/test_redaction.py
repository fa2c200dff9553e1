import base64

import pytest

from tests.support.conversation import SIGNATURE, token
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Close, Comment, Frame, Handshake, Http
from vance_inspect.recording.format import to_line
from vance_inspect.recording.redaction import Redactor

JWT = token()
SAFE = JWT.replace(SIGNATURE, "REDACTED")


def redact(event):
    once = Redactor()(event)
    assert Redactor()(once) == once
    return once


@pytest.mark.parametrize(
    ("name", "value", "kept"),
    [
        ("Authorization", f"Bearer {JWT}", f"Bearer {SAFE}"),
        ("authorization", "Basic dTpw", "Basic REDACTED"),
        ("Proxy-Authorization", "opaque", "REDACTED"),
        (
            "Cookie",
            f"vance_access={JWT}; vance_data=%7B; bare",
            f"vance_access={SAFE}; vance_data=REDACTED;REDACTED",
        ),
        ("Set-Cookie", "sid=abc; Path=/; HttpOnly", "sid=REDACTED; Path=/; HttpOnly"),
        ("Set-Cookie", "sid=; Max-Age=0", "sid=; Max-Age=0"),
        ("X-Vance-Internal-Token", "pod-secret", "REDACTED"),
        ("X-Api-Key", f"{JWT} and more", "REDACTED"),
        ("Referer", "http://u:p@h/?a=1&token=abc#x", "http://REDACTED@h/?a=1&token=REDACTED#x"),
        ("Location", "/login?next=%2Fa%3Ftoken%3Dabc", "/login?next=REDACTED"),
        ("Sec-WebSocket-Protocol", f"bearer, {JWT}", f"bearer, {SAFE}"),
        ("Sec-WebSocket-Key", "AAAA==", "AAAA=="),
        ("Access-Control-Allow-Credentials", "true", "true"),
    ],
)
def test_headers(name, value, kept):
    event = redact(Handshake(0, 1, "ws://h", [(name, value)], [(name, value)]))
    assert event.request_headers == event.response_headers == [(name, kept)]


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (
            '{ "password" : "a\\"b", "requestRefreshToken": true }',
            '{ "password" : "REDACTED", "requestRefreshToken": true }',
        ),
        (f'{{"token":"{JWT}","tokensIn":9}}', f'{{"token":"{SAFE}","tokensIn":9}}'),
        ('[{"user": {"newPassword": 1234}}]', '[{"user": {"newPassword": 0}}]'),
        (r'{"pass\u0077ord": "x"}', r'{"pass\u0077ord": "REDACTED"}'),
        ('{"refreshToken": "cut off', '{"refreshToken": "REDACTED'),
        ('{"type": "PASSWORD", "value": "x"}', '{"type": "PASSWORD", "value": "REDACTED"}'),
        ('{"password": {"value": "x"}}', '{"password": {"value": "REDACTED"}}'),
        ('{"key": "ai.apiKey", "value": "x"}', '{"key": "ai.apiKey", "value": "REDACTED"}'),
        ('{"name": "theme", "value": "dark"}', '{"name": "theme", "value": "dark"}'),
        ('{"urls": ["http://u:p@h?token=x"]}', '{"urls": ["http://u:REDACTED@h?token=REDACTED"]}'),
        (r'{"a": "{\"secret\":\"x\"}"}', r'{"a": "{\"secret\":\"REDACTED\"}"}'),
        ('{"text": "my password: is long"}', '{"text": "my password: is long"}'),
    ],
)
def test_bodies_keep_all_else_as_it_was(body, kept):
    url = "http://h/brain/acme/documents"
    event = redact(Http(0, "POST", url, 200, request_body=body, response_body=body))
    assert event.request_body == event.response_body == kept


@pytest.mark.parametrize("route", ["setting-forms/llm-setup/apply", "admin/new", "unheard-of"])
def test_other_routes_keep_keys_and_types_only(route):
    body, url = '{"values": {"a": ["x", 1, true, null, ""]}}', f"http://h/brain/acme/{route}"
    event = redact(Http(0, "POST", url, 200, request_body=body, response_body=body))
    assert event.request_body == event.response_body == body.replace('"x"', '"REDACTED"')


def test_a_secret_setting_and_an_error_that_quotes_it():
    url, said = "http://h/settings/ai.apiKey", '{"message": "sk-123 is invalid"}'
    event = redact(Http(0, "PUT", url, 400, request_body='{"value": "sk-123"}', response_body=said))
    assert b"sk-123" not in to_line(event)


@pytest.mark.parametrize(
    "event",
    [
        Handshake(0, 1, f"ws://h/brain/a/ws?token={JWT}", body=JWT, error=f"at /?token={JWT}"),
        Http(0, "GET", f"http://h/download/{JWT}/file"),
        Frame(0, 1, "client", f'not JSON\\n{JWT}"', action="edited", original=f"_{JWT}"),
        Close(0, 1, "brain", 1008, JWT),
        Comment(0, f"it used {JWT}."),
    ],
)
def test_a_jwt_anywhere_keeps_its_claims_and_loses_its_signature(event):
    assert to_line(redact(event)) == to_line(event).replace(SIGNATURE.encode(), b"REDACTED")


def test_a_jwt_in_a_binary_frame():
    content = base64.b64encode(b"\xff" + JWT.encode()).decode()
    frame = redact(Frame(0, 1, "client", base64=content, opcode=2))
    assert base64.b64decode(frame.base64) == b"\xff" + SAFE.encode()


@pytest.mark.parametrize("width", [1, 2, 3, 7, 21, 40, 57])
@pytest.mark.parametrize("offset", range(21))
def test_a_jwt_that_a_stream_splits_across_chunks(width, offset):
    long_token = JWT.replace(SIGNATURE, "Z" * 86)
    text, redactor, streamed = f"{'.' * offset} {long_token} is it.", Redactor(), ""
    for start in range(0, len(text), width):
        data = {"thinkProcessId": "p", "chunk": text[start : start + width]}
        frame = redactor(Frame(0, 1, "brain", encode("chat-message-stream-chunk", data)))
        streamed += decode(frame.text).text("chunk")
    assert "ZZ" not in streamed.replace(SAFE.removesuffix("REDACTED"), "")
    assert SAFE in streamed
    assert streamed.endswith(" is it.")


@pytest.mark.parametrize(
    "text", ["keyJson.field.name", "eyJ" * 100_000, '{"text": "password"}'], ids=len
)
def test_other_text_in_a_frame_stays_exactly_as_sent(text):
    assert redact(Frame(0, 1, "client", text)).text == text


def test_a_teams_own_patterns():
    frame = Redactor([r"sk-\w+", "q*"])(Frame(0, 1, "client", "use sk-123 now"))
    assert frame.text == "use REDACTED now"


@pytest.mark.parametrize("route", ["documents", "admin/users", "ws"])
def test_a_refusal_repeats_no_secret_in_its_challenge_or_as_a_key(route):
    key, url = "Zq7xR9fT3kLp0aB2cD4e", f"http://b/brain/acme/{route}"
    challenge, body = 'Bearer error_description="{} is unknown"', '{"errors":{"%s":1}}'
    head = {
        "status": 401,
        "request_headers": [("X-Gate", key)],
        "response_headers": [("WWW-Authenticate", challenge.format(key))],
    }
    if route == "ws":
        clean = Redactor()(Handshake(0, 1, url, body=body % key, **head))
    else:
        clean = Redactor()(Http(0, "GET", url, response_body=body % key, **head))
    assert clean.response_headers == [("WWW-Authenticate", challenge.format("REDACTED"))]
    assert (clean.body if route == "ws" else clean.response_body) == body % "REDACTED"


def test_a_key_without_a_name_in_an_unknown_url_goes():
    url = "http://b/hook;jsessionid={0}?{0}&includeArchivedItems"
    assert Redactor()(Http(0, "GET", url.format("Zq7xR9fT3kLp0aB2"))).url == url.format("REDACTED")
