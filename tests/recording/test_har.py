"""HAR files in each tool's dialect, and our own read back."""

import json

import pytest

from tests.support.conversation import SIGNATURE, START, captures, token
from tests.support.medley import medley, verdicts
from vance_inspect.errors import InspectError
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import Close, Frame, Gap, Handshake, Http
from vance_inspect.recording.sources import read_events
from vance_inspect.report.export import export
from vance_inspect.report.part import Selection

SOCKET = "ws://localhost:9990/brain/acme/ws?profile=web&clientVersion=0.1.0"
ASK = encode("project-list", id="r1")
ANSWER = encode("project-list", {"projects": []}, reply_to="r1")


def entry(url=SOCKET, status=101, method="GET", second=0, **extras):
    return {
        "startedDateTime": f"2027-01-15T09:00:{second:02}.0000000+01:00",
        "time": 20,
        "request": {"method": method, "url": url, "headers": []} | extras.pop("request", {}),
        "response": {"status": status, "headers": []} | extras.pop("response", {}),
    } | extras


def messages(*times):
    texts = zip(("send", "receive"), times, (ASK, ANSWER), strict=False)
    return [{"type": type, "time": time, "opcode": 1, "data": data} for type, time, data in texts]


def socket(**extras):
    return entry(**{"_webSocketMessages": messages(START / 1000 + 1, START / 1000 + 3)} | extras)


@pytest.fixture
def read(tmp_path):
    def read(*entries, encoding="utf-8"):
        text = json.dumps({"log": {"entries": entries}}, indent=1)
        (path := tmp_path / "saved.txt").write_text(text, encoding, newline="\r\n")
        return list(read_events(path, read.warnings.append))

    read.warnings = []
    return read


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ((START / 1000 + 0.25, START / 1000 + 1), [0, 250, 1000]),
        ((START + 250, START + 1000), [0, 250, 1000]),
        ((-1, -1), [0, 0, 0]),
        ((START + 250, START + 100), [0, 250, 250]),
    ],
    ids=["seconds", "milliseconds", "none", "backwards"],
)
def test_times(read, times, expected):
    events = read(entry(_webSocketMessages=messages(*times)), encoding="utf-8-sig")
    assert [event.at - START for event in events] == expected
    assert [(e.sender, e.text) for e in events[1:]] == [("client", ASK), ("brain", ANSWER)]
    assert verdicts(events) == []  # Neither the token nor the welcome is missed.


def test_entries_are_merged_by_time_and_other_sites_left_out(read):
    later = entry(second=2, _webSocketMessages=messages(START + 2500))
    call = entry("http://localhost:9990/brain/acme/profile", 200, second=1)
    events = read(
        later, socket(url="wss://example.org/"), call, socket(), entry("http://a.b/", 200)
    )
    assert [(e.kind, e.connection) for e in events] == [
        ("handshake", 1),
        ("frame", 1),
        ("http", None),
        ("handshake", 2),
        ("frame", 2),
        ("frame", 1),
    ]


def test_binary_frames_errors_and_half_an_emoji(read):
    sent = [
        {"type": "send", "time": -1, "opcode": 2, "data": "AAEC"},
        {"type": "error", "time": -1, "opcode": -1, "data": "Invalid frame header"},
        {"type": "receive", "time": -1, "opcode": 1, "data": "\ud83d"},
    ]
    assert read(entry(_webSocketMessages=sent))[1:] == [
        Frame(START, 1, "client", base64="AAEC", opcode=2),
        Frame(START, 1, "brain", "?"),
    ]
    assert "Invalid frame header" in read.warnings[0]


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("Error during WebSocket handshake: Unexpected response code: 400", 400),
        ("HTTP Authentication failed; no valid credentials available", 401),
        ("net::ERR_CONNECTION_REFUSED", None),
    ],
)
def test_a_browser_shows_a_refusal_only_as_an_error(read, error, status):
    chrome = entry(status=0, _webSocketMessages=[{"type": "error", "opcode": -1, "data": error}])
    playwright = entry(status=-1, response={"_failureText": error})
    assert [(e.status, e.error) for e in read(chrome, playwright)] == [(status, error)] * 2


@pytest.mark.parametrize("status", [200, 0])
def test_frames_prove_the_upgrade(read, status):
    assert read(socket(status=status)) == read(socket())


@pytest.mark.parametrize(("lasted", "timestamp"), [(9000, 812.5), (-1, START / 1000 + 9)])
def test_http_toolkits_close(read, lasted, timestamp):
    closing = {"code": 4500, "reason": "Slow", "timestamp": timestamp}
    last = read(socket(time=lasted, _webSocketClose=closing))[-1]
    assert last == Close(START + 9000, 1, "brain", 4500, "Slow")


def test_an_aborted_socket_blames_nobody(read):
    aborted = read(entry(_webSocketMessages=messages(-1), _webSocketClose="aborted"))
    assert aborted[-1].code == 1006
    assert [blame for _, _, blame, _ in verdicts(aborted)] == [None]


def test_playwrights_side_file(read, tmp_path):
    lines = "".join(json.dumps(message) + "\n" for message in messages(START + 1, START + 2))
    (tmp_path / "frames.jsonl").write_text(lines)
    events = read(entry(response={"content": {"_file": "frames.jsonl"}}))
    assert [event.text for event in events[1:]] == [ASK, ANSWER]


def test_credentials_are_redacted_and_only_json_bodies_kept(read):
    def login(media_type, text):
        body = {"postData": {"mimeType": media_type, "text": text}}
        return entry("http://localhost/brain/acme/access/ada", 200, "POST", request=body)

    cookie = {"headers": [{"name": "Cookie", "value": f"vance_access={token()}; other=hunter2"}]}
    events = read(
        socket(request=cookie),
        login("application/json", '{"password":"hunter2"}'),
        login("application/x-www-form-urlencoded", "password=hunter2"),
    )
    bodies = [event.request_body for event in events if isinstance(event, Http)]
    assert bodies == ['{"password":"REDACTED"}', None]
    assert "hunter2" not in repr(events)
    assert SIGNATURE not in repr(events)


def test_a_refused_login_needs_no_socket(read):
    events = read(entry("http://localhost/brain/acme/access/ada", 401, "POST"))
    assert verdicts(events)[0][0] == "login-refused"
    assert "only REST calls" in read.warnings[0]


REFUSED = {
    "no Vancetope traffic, and nothing else": [],
    r"only 1 WebSocket \(a.b/c\)": [socket(url="wss://user:pw@a.b/c?key=1")],
    "no Vancetope WebSocket.*reload": [entry("http://localhost/brain/acme/profile", 200)],
    "1 Vancetope handshake and no frames": [entry()],
    '"gone.jsonl", which cannot be read: No such': [
        entry(response={"content": {"_file": "gone.jsonl"}})
    ],
    "outside the HAR's folder": [entry(response={"content": {"_file": "../other.jsonl"}})],
    "log.entries.0.request.url": [entry(url=None)],
    "log.entries.0.startedDateTime": [entry(startedDateTime="yesterday")],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(read, cause):
    with pytest.raises(InspectError, match=cause):
        read(*REFUSED[cause])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"log":{"entries":[\n{"a":"b', "cut off at line 2"),
        (b'{"log":{"entries":[],}}', "not valid JSON"),
        (b'{"log":{\n"a":"\xe4"}}', "not UTF-8 at line 2"),
        (b'{"log":{"a":' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=["cut", "comma", "latin-1", "deep"],
)
def test_broken_json(tmp_path, content, cause):
    (path := tmp_path / "a.har").write_bytes(content)
    with pytest.raises(InspectError, match=cause):
        list(read_events(path))


@pytest.mark.parametrize("source", [None, *captures("*/*.jsonl"), *captures("*-chat.*")])
def test_an_export_reads_back_as_the_same_events(tmp_path, source):
    events = list(read_events(source)) if source else medley()
    export(events, tmp_path / "a.har")
    assert list(read_events(tmp_path / "a.har")) == events


def test_a_part_without_handshakes_reads_back(tmp_path):
    for name in ("a.har.gz", "a.jsonl"):
        export(medley(), tmp_path / name, selection=Selection(first=12, last=50))
    assert list(read_events(tmp_path / "a.har.gz")) == list(read_events(tmp_path / "a.jsonl"))


def test_an_export_is_in_chromes_dialect_without_its_extension(tmp_path):
    def frames(events):
        found = (e for e in events if isinstance(e, Frame) and e.size is None)
        return sorted((e.at, e.connection, e.sender, e.text, e.base64) for e in found)

    export(medley(), path := tmp_path / "a.har")
    har = json.loads(path.read_text())
    del har["log"]["_vanceInspect"]
    path.write_text(json.dumps(har))
    assert frames(read_events(path)) == frames(medley())
    assert har["log"]["entries"][1]["_webSocketMessages"][0]["time"] == START / 1000 + 0.02


def test_what_is_deleted_from_an_export_leaves_a_gap(tmp_path, talk):
    talk.bound()
    export(talk.events, path := tmp_path / "a.har")
    har = json.loads(path.read_text())
    del har["log"]["entries"][0]["_webSocketMessages"][1]
    path.write_text(json.dumps(har))
    events = list(read_events(path))
    assert [type(event) for event in events] == [Handshake, Frame, Gap, Frame]
    assert verdicts(events) == []
