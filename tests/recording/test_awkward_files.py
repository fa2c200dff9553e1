"""Files in the shapes in which people really save them."""

import gzip
import io
import json
import zipfile

import pytest

import vance_inspect
from tests.recording.test_har import ANSWER, ASK, SOCKET, entry
from tests.support.command import run
from tests.support.conversation import SHARED, START, Conversation, token
from tests.support.medley import verdicts
from vance_inspect.errors import InspectError
from vance_inspect.inspection.review import inspect
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import Close, Frame, Gap
from vance_inspect.recording.format import HEADER, to_line
from vance_inspect.recording.sources import read_events

WELCOME = (talk := Conversation()).connect() and talk.events[1].text
SIDES = [("brain", WELCOME), ("client", ASK), ("brain", ANSWER)]
KINDS = ["handshake", "frame", "frame", "frame", "http"]


def frames(*times):
    times = times or [START / 1000 + second for second in (0.05, 0.1, 0.15)]
    kinds = ("receive", "send", "receive")
    return [
        {"type": kind, "time": time, "opcode": 1, "data": text}
        for kind, time, (_, text) in zip(kinds, times, SIDES, strict=True)
    ]


def socket(*times, **extras):
    return entry(**{"_webSocketMessages": frames(*times)} | extras)


def call(**extras):
    return entry("http://localhost:9990/brain/acme/inbox/count", 200, second=1, **extras)


def har(*entries):
    return json.dumps({"log": {"entries": entries or [socket(), call()]}}, ensure_ascii=False)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content):
        data = content.encode() if isinstance(content, str) else content
        (path := tmp_path / "saved").write_bytes(data)
        return list(read_events(path, read.warnings.append))

    read.warnings = []
    return read


def times(events):
    return [round(event.at - START) for event in events]


PASTED = "\n".join(text for _, text in SIDES)
THROUGH_THE_COMMAND = {
    "monotonic": (har(socket(812.5, 812.55, 812.6), call()), 5, ""),
    "zoneless": (har().replace("+01:00", ""), 5, ""),
    "sanitized": (har(socket(url=SOCKET + "&token=obfuscated"), call()), 5, ""),
    "broken entry": (har(socket(), {"request": {"url": "https://a.b/"}}, call()), 5, ""),
    "cut off": (har(socket(), call(), call())[:-30], 5, "cut off"),
    "ZIP": (zipped({"a.har": har()}), 5, ""),
    "cut-off gzip": (gzip.compress(har(socket(), call(), call()).encode(), 0)[:-30], 5, "cut off"),
    "UTF-16": (har().encode("utf-16"), 5, ""),
    "UTF-16, zipped": (zipped({"a.har": f"\ufeff{har()}".encode("utf-16-be"), "b": "Hi"}), 5, ""),
    "pasted": (PASTED, 3, ""),
}


HARS = {kind: case[0] for kind, case in THROUGH_THE_COMMAND.items() if kind != "pasted"}
HARS |= {path.name: path.read_bytes() for path in sorted(SHARED.glob("awkward/*.har*"))}


@pytest.mark.parametrize("kind", HARS)
def test_each_kind_of_har_gives_the_events_of_a_clean_one(kind, read):
    events = read(HARS[kind])
    assert [event.kind for event in events] == KINDS
    assert events[-1].at - events[0].at == pytest.approx(1001 if ".har" in kind else 1020)
    assert verdicts(events) == []
    assert len(read.warnings) == kind.startswith("cut") + kind.endswith("gzip")


@pytest.mark.parametrize("kind", THROUGH_THE_COMMAND)
def test_check_passes_each_kind(kind):
    content, events, warning = THROUGH_THE_COMMAND[kind]
    data = content.encode() if isinstance(content, str) else content
    done = run("check", "-", "--fail-on", "note", input=data)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{events} events" in done.stdout
    assert warning in done.stderr
    assert bool(done.stderr) == bool(warning)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ((81234.5, 81234.55, 81234.75), [0, 50, 250]),
        ((81234500, 81234550, 81234750), [0, 50, 250]),
        ((0.001, 0.051, 0.251), [0, 50, 250]),
        ([(START + ms) * 1000 for ms in (5, 50, 250)], [5, 50, 250]),
        ([f"2027-01-15T08:00:00.{ms:03}Z" for ms in (5, 50, 250)], [5, 50, 250]),
    ],
    ids=["uptime", "uptime in ms", "from the socket's start", "microseconds", "dates"],
)
def test_frame_times(read, written, expected):
    assert times(read(har(socket(*written), call()))) == [0, *expected, 1020]


def test_sockets_on_one_monotonic_clock_keep_their_order(read):
    events = read(har(socket(100.9, 101.25, 101.3), socket(101.2, 101.27, 101.4, second=1)))
    assert [e.connection for e in events if isinstance(e, Frame)] == [1, 2, 1, 2, 1, 2]


@pytest.mark.parametrize("local", ["09:00", "13:45", "00:00", "08:00"])
@pytest.mark.parametrize("zone", ["", "Z"])
def test_local_times_get_their_zone_from_the_frames(read, local, zone):
    text = har().replace("T09:00", f"T{local}").replace("+01:00", zone)
    assert times(read(text)) == [0, 50, 100, 150, 1020]
    assert read.warnings == []


def test_or_from_a_date_header_or_else_a_warning_says_so(read):
    date = {"headers": [{"name": "Date", "value": "Fri, 15 Jan 2027 08:00:01 GMT"}]}
    dated, undated = (har(socket(1.5, 1.6, 1.7), each) for each in (call(response=date), call()))
    assert times(read(dated.replace("+01:00", ""))) == [0, 0, 100, 200, 1020]
    assert read.warnings == []
    assert [event.kind for event in read(undated.replace("+01:00", ""))] == KINDS
    assert "without a zone" in read.warnings[0]


def cookie(value):
    return {"headers": [{"name": "Cookie", "value": f"a=b; vance_access={value}"}]}


def test_an_unknown_zone_does_not_make_a_token_expire(read):
    each = socket(1.5, 1.6, 1.7, request=cookie(token(exp=START // 1000 + 60)))
    assert verdicts(read(har(each).replace("+01:00", ""))) == []


@pytest.mark.parametrize(
    "extras",
    [
        {"request": cookie("[vance_access redacted]")},
        {"request": cookie("9f86d081884c7d65")},
        {"request": cookie(token(sub=None, exp=None))},
        {"request": {"headers": [{"name": "authorization", "value": "Bearer ***"}]}},
        {"request": {"headers": [{"name": "Authorization", "value": "[REDACTED]"}]}},
        {"url": SOCKET.replace("?", "?token=%5Btoken%20redacted%5D&")},
    ],
)
def test_a_token_that_the_brain_took_was_replaced_afterwards(read, extras):
    assert verdicts(read(har(socket(**extras)))) == []


@pytest.mark.parametrize(("sent", "malformed"), [("undefined", True), ("<redacted>", False)])
def test_a_refused_token_is_malformed_only_if_it_is_no_placeholder(read, sent, malformed):
    (found,) = inspect(read(har(entry(status=401, request=cookie(sent)))))[1]
    assert ("is not a JWT" in found.message) == malformed


@pytest.mark.parametrize("odd", [None, 7, {}, call(startedDateTime="yesterday")], ids=repr)
def test_a_malformed_entry_that_may_be_the_brains_is_named(read, odd):
    assert [event.kind for event in read(har(socket(), odd, call()))] == KINDS
    assert "left out 1 malformed request, first at log.entries.1" in read.warnings[0]


def test_an_entry_is_read_despite_what_does_not_matter(read):
    headers = [{"name": "accept", "value": ["a", "b"]}, {"name": "age", "value": 1}, None]
    odd = call(request={"headers": headers}, response={"headers": None, "content": 5}, time="?")
    assert read(har(socket(), odd))[-1].request_headers == [
        ("accept", "a"),
        ("accept", "b"),
        ("age", "1"),
    ]
    assert read.warnings == []


@pytest.mark.parametrize(
    "odd", [None, {"type": "send"}, {"type": "send", "opcode": 2, "data": "*"}]
)
def test_a_malformed_frame_leaves_a_gap(read, odd):
    (each := socket())["_webSocketMessages"][1] = odd
    events = read(har(each))
    assert [type(event) for event in events[1:]] == [Frame, Gap, Frame]
    assert verdicts(events) == []
    assert "1 malformed frame" in read.warnings[0]


def test_a_har_may_be_cut_off_anywhere_in_its_last_entry(read):
    last = call(comment=["ä😀\x01", True, None, -1.5e-9])
    whole, content = len(har(socket(), call())) - 3, har(socket(), call(), last).encode()
    for end in range(whole, len(content) - 3):
        assert [event.kind for event in read(content[:end])] == KINDS
        assert "cut off" in read.warnings.pop()


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def attached(key, name):
    return entry(response={"content": {key: name}}, _resourceType="websocket")


def snapshots(*entries):
    return lines(*({"type": "resource-snapshot", "snapshot": each} for each in entries))


ARCHIVES = {
    "Finder": {
        "bug/": "",
        "bug/Größe.har": har(),
        "__MACOSX/bug/._Größe.har": b"\0\5\x16\7",
        "bug/.DS_Store": b"\0\0\0\1Bud1",
    },
    "with notes": {
        "notes.txt": f"I sent\n{ASK}",
        "shot.png": b"\x89PNG",
        "a.HAR": "\ufeff" + har(),
    },
    "gzip inside": {"a.har.gz": gzip.compress(har().encode())},
    "Playwright's HAR": {
        "har.har": har(attached("_file", "f.jsonl"), call()),
        "f.jsonl": lines(*frames()),
    },
    "trace": {
        "trace.trace": '{"type":"context-options"}\n',
        "trace.network": snapshots(attached("_file", "resources/f.jsonl"), call()),
        "resources/f.jsonl": lines(*frames()),
    },
    "older trace in two parts": {
        "0-trace.network": snapshots(attached("_sha1", "f.jsonl")),
        "1-trace.network": snapshots(attached("_sha1", "f.jsonl"), call()),
        "resources/f.jsonl": lines(*frames()),
    },
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_a_zip_gives_the_events_of_the_har(read, kind):
    assert read(zipped(ARCHIVES[kind])) == read(har())
    assert read.warnings == []


def test_a_recording_or_a_paste_in_a_zip(read):
    recording = HEADER + b"".join(map(to_line, read(har())))
    assert read(zipped({"a.jsonl": recording})) == read(har())
    assert read(zipped({"a.txt": PASTED})) == read(PASTED)


def test_playwrights_bodies_are_in_side_files(read):
    body = {"content": {"mimeType": "application/json", "_file": "b.json"}}
    members = {"har.har": har(socket(), call(response=body)), "b.json": '{"pending":1}'}
    assert read(zipped(members))[-1].response_body == '{"pending":1}'


def stating_size(size):
    content = bytearray(zipped({"a.har": har()}))
    at = content.index(b"PK\1\2") + 24
    content[at : at + 4] = size.to_bytes(4, "little")
    return bytes(content)


PCAPNG = b"\n\r\r\n\x1c\0\0\0\x4d\x3c\x2b\x1a\1\0\0\0"
REFUSED = [
    ('2 captures \\("a.har", "b.har"\\)', zipped({"a.har": har(), "b.har": har()})),
    ("no recording or HAR in it, only 2 other files", zipped({"a.png": "a", "b.png": "b"})),
    ("no recording or HAR in it", zipped({})),
    ("cut off or damaged", zipped({"a.har": har()})[:-40]),
    ("cut off or damaged", stating_size(10)),
    ("over 150 times its size", stating_size(1 << 30)),
    ("packed twice", zipped({"a.gz": gzip.compress(bytes(1 << 20)) * 50})),
    ("packed again", zipped({"a.zip": zipped({"a.har": har()})})),
    ("another method", zipped({"a.har": har()}, zipfile.ZIP_BZIP2)),
    ("not in the ZIP", zipped({"a.har": har(attached("_file", "../saved"))})),
    ("no Vancetope WebSocket.*Playwright", zipped({"trace.network": snapshots(call())})),
    ("pcap.*proxy --record", b"\xa1\xb2\x3c\x4d" + bytes(20)),
    ("pcap", PCAPNG),
    ("pcap", gzip.compress(PCAPNG)),
    ("pcap", zipped({"a.pcapng": PCAPNG})),
    ("no whole Vancetope frame", '{"type":"message","channel":"C01","text":"hi"}'),
]


@pytest.mark.parametrize(("cause", "content"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_a_refusal_names_its_cause(read, cause, content):
    with pytest.raises(InspectError, match=cause):
        read(content)


PASTES = {
    "plain": "{0}\n{1}\n{2}",
    "from Windows": "\ufeff\r\n{0}\r\n\r\n  {1} \r\n{2}\r\n",
    "in a ticket": "I saw this:\n```json\n{0}\n{1}\n{2}\n```\nAny idea?\n",
    "quoted in a mail": "> {0}\n> {1}\n> {2}\n",
    "DevTools": "Data\tLength\tTime\n{0}\t215\t\n23:59:59.900\n"
    "{1}\t78\t23:59:59.950\n{2}\t99\t0:00:00.010",
    "a program's log": "INFO recv: {0}\nINFO send: {1} (78 bytes)\nINFO recv: {2}",
    "an array": "[{0}, {1},{2}]",
    "arrows": "⬇{0}\n⬆ {1}\n⬇️ {2}\n",
    "wscat": "$ wscat -c ws://h/brain/acme/ws -H 'Authorization: Bearer x'\n"
    "Connected (press CTRL+C to quit)\n< {0}\n> {1}\n> /ping\n"
    '< Received pong (data: "")\n< {2}\n> ',
    "websocat": "{3}\n{4}\n{5}\n",
    "websocat, with its stdout": '{3}\n{0}\n{1}\n{4}\n{5}\n{2}\nREAD 0 ""\n',
    "websocat, and plain lines": "{0}\n{4}\n{2}\n",
    "wscat's colours": "> \x1b[2K\r\x1b[34m< {0}\x1b[39m\n> {1}\n> < {2}\n> ^C",
}


def websocat(way, content):
    content = content.encode() if isinstance(content, str) else content
    escaped = content.decode("latin-1").encode("unicode_escape").decode().replace('"', '\\"')
    return f'{way} {len(content)} "{escaped}"'


@pytest.mark.parametrize("kind", PASTES)
def test_pasted_frames(read, kind):
    logged = (websocat("READ", WELCOME), websocat("WRITE", ASK), websocat("READ", ANSWER))
    events = read(PASTES[kind].format(WELCOME, ASK, ANSWER, *logged))
    assert [(event.sender, event.text) for event in events] == SIDES
    assert verdicts(events) == read.warnings == []
    assert events[2].at - events[1].at == (60 if kind == "DevTools" else 0)


@pytest.mark.parametrize("as_array", [False, True])
def test_pasted_frames_that_are_indented(read, as_array):
    values = [json.loads(text) for _, text in SIDES]
    events = read(
        "\n".join(json.dumps(each, indent=2) for each in ([values] if as_array else values))
    )
    assert [(e.sender, json.loads(e.text)) for e in events] == [
        (side, json.loads(text)) for side, text in SIDES
    ]


def test_sides_are_told_without_ids(read):
    unbind, about = encode("session-unbind"), {"transferId": "t"}
    steps = ("init", "init-response", "chunk", "complete", "finish")
    transfer = [encode(f"transfer-{step}", about) for step in steps]
    texts = [unbind, unbind, *transfer, encode("client-file-upload-request", about), *transfer]
    assert "".join(event.sender[0] for event in read("\n".join(texts))) == "cbbcbcbbcbcbc"


def test_websocat_around_the_terminal_and_with_a_long_message(read):
    long = encode("project-list", {"projects": [], "note": "é'" * 30_000}, reply_to="r1")
    pieces = (long.encode()[: 1 << 16], long.encode()[1 << 16 :])
    lines = [websocat("WRITE", WELCOME), websocat("READ", ASK)]
    events = read("\n".join(lines + [websocat("WRITE", piece) for piece in pieces]))
    assert [(event.sender, event.text) for event in events] == [*SIDES[:2], ("brain", long)]


def test_a_piped_wscat_log_has_only_the_brains_frames(read):
    unbound = encode("session-unbind")
    events = read(f"{WELCOME}\n> {ANSWER}\n> > {unbound}\n> {ANSWER[:40]}")
    assert [getattr(event, "sender", "gap") for event in events] == [*["brain"] * 3, "gap"]
    assert verdicts(events) == []
    assert "line 4 is not a whole frame" in read.warnings[0]


@pytest.mark.parametrize(
    "line",
    [
        websocat("WRITE", ASK)[:-9] + '"',
        f"sent {json.dumps(ASK)}",
        json.dumps({"level": "info", "message": ASK}),
        f'{{"level":"info","frame":{ASK}}}',
        f"sent {json.loads(ASK)}",
        'sent {"type":"project-list"}',
    ],
)
def test_a_line_with_a_frame_is_never_dropped_in_silence(read, line):
    assert verdicts(read(f"{WELCOME}\n{line}\n{ANSWER}")) == []
    assert "line 2 is not a whole frame" in read.warnings[0]


@pytest.mark.parametrize(
    ("name", "problems"), [("wscat-piped.log", []), ("websocat.log", ["field-missing"])]
)
def test_the_logs_of_the_real_tools(name, problems):
    if not (log := SHARED / "logs" / name).exists():
        pytest.skip("the shared logs are absent")
    assert [problem.rule for problem in vance_inspect.check(log).problems] == problems


def test_a_mistake_typed_into_wscat_is_the_clients(read):
    events = read(f'< {WELCOME}\n> {{"channel":\nDisconnected (code: 1011, reason: "Oops")\n')
    assert events[1:] == [Frame(0, 1, "client", '{"channel":'), Close(0, 1, "brain", 1011, "Oops")]
    assert verdicts(events)[0][2] == "client"


def test_a_frame_that_was_cut_short_in_copying_is_nobodys_mistake(read):
    events = read(f"{WELCOME}\n{ASK[:50]}…\n{ANSWER}")
    assert [type(event) for event in events] == [Frame, Gap, Frame]
    assert verdicts(events) == []
    assert "line 2 is not a whole frame" in read.warnings[0]


def test_two_pasted_connections_may_hold_one_session(read, talk):
    talk.bound()
    once = [event.text for event in talk.events[1:]]
    events = read("".join(f"{text}\t9\t08:0{n}:00.000\n" for n in (0, 1) for text in once))
    assert {event.connection for event in events} == {1, 2}
    assert verdicts(events) == []


def test_a_paste_of_one_direction_shows_no_transfer_out_of_order(read):
    about = {"transferId": "t"}
    init = encode("transfer-init", about | {"target": "a", "totalSize": 1, "hash": "0" * 64})
    chunk = encode("transfer-chunk", about | {"seq": 0, "bytes": "YQ==", "last": True})
    assert verdicts(read(f"{WELCOME}\n{init}\n{chunk}")) == []
    late = encode("transfer-init-response", about | {"ok": True})
    assert verdicts(read(f"{WELCOME}\n{init}\n{chunk}\n{late}"))[0][0] == "transfer-out-of-order"


def test_a_paste_is_redacted(read):
    assert "hunter2" not in repr(read(encode("project-list", {"password": "hunter2"}, id="1")))


def test_urls_with_a_path_prefix(read):
    login = {"postData": {"mimeType": "application/json", "text": '{"password":"x"}'}}
    count = {"content": {"mimeType": "application/json", "text": '{"a":"kept"}'}}
    refused = entry("https://h/brain/acme/access/ada", 401, "POST", 2, request=login)
    text = har(socket(), call(response=count), refused)
    plain, prefixed = read(text), read(text.replace("/brain/", "/staging/vance/brain/"))
    assert [to_line(e).replace(b"/staging/vance", b"") for e in prefixed] == [*map(to_line, plain)]
    assert verdicts(prefixed) == verdicts(plain) != []
