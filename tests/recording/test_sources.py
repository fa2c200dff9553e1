"""Opening recordings as they arrive: packed, piped, mangled, growing or too large."""

import gzip
import json
import os
import resource
import sys

import pytest

from tests.support.command import run
from tests.support.conversation import OWN, SHARED, captures
from tests.support.medley import medley, save
from vance_inspect.errors import InspectError
from vance_inspect.recording.events import Damage, Http
from vance_inspect.recording.format import HEADER, to_line
from vance_inspect.recording.sources import read_events
from vance_inspect.recording.streams import MAX_IMPORT_BYTES, MAX_LINE_BYTES

EVENTS = medley()
CLEAN = HEADER + b"".join(map(to_line, EVENTS))
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "any.name").write_bytes(content)
        return list(read_events(path, read.warnings.append))

    read.warnings = []
    return read


SAME = {
    "clean": CLEAN,
    "BOM": BOM + CLEAN,
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "blank lines": b"\n \n" + CLEAN.replace(b"\n", b"\n\t\n"),
    "indented": CLEAN.replace(b"\n", b"\n    "),
    "no last line feed": CLEAN.rstrip(),
    "padded by a crash": CLEAN + bytes(500),
    "unknown kind": CLEAN + b'{"kind":"weather"}\n',
    "fenced in a ticket": b"```jsonl\n" + CLEAN + b"```\n",
    "another letter case": CLEAN.replace(b'"kind":"frame"', b'"kind":"Frame "'),
    "UTF-16": CLEAN.decode().encode("utf-16"),
    "UTF-16 without a byte order mark": CLEAN.decode().encode("utf-16-le"),
    "gzip": gzip.compress(BOM + CLEAN),
    "gzip of two members": gzip.compress(CLEAN[:999]) + gzip.compress(CLEAN[999:]),
}


@pytest.mark.parametrize("form", SAME)
def test_a_recording_reads_the_same(read, form):
    assert read(SAME[form]) == EVENTS
    assert read.warnings == []


def test_frames_of_an_unknown_kind_are_not_skipped_in_silence(read):
    events = read(CLEAN.replace(b'"kind":"frame"', b'"kind":"frmae"', 2))
    assert len(events) == len(EVENTS) - 2
    assert ["line 4 looks like a frame" in warning for warning in read.warnings] == [True]


@pytest.mark.parametrize("added", [b"", b"\n", b"\r\n\r\n", b"\n```\n"])
def test_a_cut_off_end_is_a_warning(read, added):
    assert read(CLEAN[:-9] + added) == EVENTS[:-1]
    assert f"line {len(EVENTS) + 1}, the last, is cut off" in read.warnings[0]


def test_a_cut_off_gzip_file_gives_what_it_has(read):
    events = read(gzip.compress(CLEAN)[:-60])
    assert len(events) > 10
    assert events == EVENTS[: len(events)]
    assert "cut off" in read.warnings[0]


@pytest.mark.parametrize("line", [b"{oops", b"[1]", b'{"kind":"frame"}', b'{"text":"\xe4"}'])
def test_a_damaged_line_is_reported_by_number_and_the_rest_is_read(read, line):
    lines = CLEAN.split(b"\n")
    events = read(b"\n".join([b"", *lines[:4], line, *lines[4:]]))
    damage = events.pop(3)
    assert (type(damage), damage.line, events) == (Damage, 6, EVENTS)


REFUSED = {
    "is empty": b" \n",
    "damaged UTF-16": b"\xff\xfe{\0\0\xdc{\0",
    "ZIP archive": b"PK\3\4...",
    "packet capture": b"\xd4\xc3\xb2\xa1...",
    "gzipped twice": gzip.compress(gzip.compress(CLEAN)),
    "damaged gzip": gzip.compress(CLEAN)[:-8] + bytes(8),
    "lacks the first line": CLEAN.removeprefix(HEADER),
    "reformatted": json.dumps(json.loads(HEADER), indent=2).encode(),
    "version 2.*Upgrade": b'{"kind":"recording","version":2}\n',
    "second recording begins": CLEAN + BOM + CLEAN,
    'not a recording, HAR or mitmproxy flow file: it begins with "Dear': b"Dear all,",
    "no Vancetope traffic, and nothing else": HEADER,
    r"only 1 HTTP request \(example.org\)": HEADER + to_line(Http(1, "GET", "http://example.org/")),
    "over 10,000 damaged lines": CLEAN + b"x\n" * 10_001,
    "over 10,000 blank lines": CLEAN + b"\n" * 10_001,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(read, cause):
    with pytest.raises(InspectError, match=cause):
        read(REFUSED[cause])


def test_stdin():
    done = run("check", "-", "--format", "json", input=gzip.compress(CLEAN))
    assert json.loads(done.stdout)["files"][0]["findings"][0]["rule"] == "transfer-corrupt"


def test_a_recording_does_not_load_mitmproxy(tmp_path):
    path = save(EVENTS, tmp_path / "a.jsonl")
    imports = run("check", path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "recording.sources" in imports
    assert "mitmproxy" not in imports


@pytest.mark.parametrize("kind", ["file", "pipe"])
def test_following_waits_for_whole_lines(tmp_path, kind):
    if kind == "pipe":
        out, into = os.pipe()
        path = f"/dev/fd/{out}"
    else:
        into = os.open(path := tmp_path / "growing", os.O_WRONLY | os.O_CREAT)
    first, second = to_line(EVENTS[0]), to_line(EVENTS[1])
    pieces = [HEADER[:9], HEADER[9:] + first + second[:30], second[30:]]
    seen, seen_when_idle = [], []

    def idle():
        seen_when_idle.append(len(seen))
        return bool(pieces and os.write(into, pieces.pop(0)))

    for event in read_events(path, pytest.fail, follow=idle):
        seen.append(event)
    assert seen == EVENTS[:2]
    assert seen_when_idle == [0, 0, 1, 2]


def test_following_notices_that_the_file_was_overwritten(tmp_path):
    path = save(EVENTS, tmp_path / "a.jsonl")
    with pytest.raises(InspectError, match="overwritten"):
        list(read_events(path, follow=lambda: bool(path.write_bytes(HEADER))))


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))


needs_a_cap = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")


@needs_a_cap
@pytest.mark.parametrize(
    ("start", "size", "cause"),
    [
        (HEADER, MAX_LINE_BYTES + 100, "has a line over the limit of 385.0 MiB"),
        (b'{"log":{', MAX_IMPORT_BYTES + 1, "over the limit of 512.0 MiB"),
        (b"999999999:4:type;", MAX_IMPORT_BYTES + 1, "over the limit of 512.0 MiB"),
        (b'{"log":{', 400 << 20, "not enough memory"),
    ],
)
def test_a_file_past_a_limit_is_refused_under_a_memory_cap(tmp_path, start, size, cause):
    (path := tmp_path / "large").write_bytes(start)
    os.truncate(path, size)
    done = run("check", path, preexec_fn=capped)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@needs_a_cap
@pytest.mark.parametrize(
    ("start", "filling"),
    [(HEADER, b"x"), (b'{"log":{', b" "), (HEADER, b'{"kind":"tick","at":1}\n')],
)
def test_a_gzip_bomb_is_refused_under_a_memory_cap(start, filling):
    member = gzip.compress(filling * ((8 << 20) // len(filling)))
    done = run("check", "-", input=gzip.compress(start) + member * 500, preexec_fn=capped)
    assert (done.returncode, done.stdout) == (2, "")
    assert "unpacks to over 150 times its size" in done.stderr


HELD = {
    "echo.har": r"1 WebSocket \(.*/echo\)",
    "echo.mitm": r"1 WebSocket \(.*/echo\)",
    "charles-no-websocket.har": "1 HTTP request",
    "chrome-status0-no-websocket.har": "1 HTTP request",
    "fiddler-bom-no-websocket.har": "1 HTTP request",
    "mitmproxy-savehar-websocket.har": "3 WebSockets",
    "mitmproxy-v20-websocket.mitm": "3 WebSockets",
    "mitmproxy-v7-websocket.mitm": r"3 WebSockets \(echo.websocket.org/\)",
}
FOREIGN = [*OWN.glob("foreign/*"), *SHARED.glob("foreign-captures/*")]


@pytest.mark.parametrize("path", sorted(p for p in FOREIGN if p.name in HELD), ids=lambda p: p.name)
def test_other_products_files_say_what_they_hold(path):
    with pytest.raises(InspectError, match=f"no Vancetope traffic, only {HELD[path.name]}"):
        list(read_events(path))


@pytest.mark.parametrize(
    ("method", "status", "encoding"),
    [("GET", 200, "utf-8"), ("GET", 0, "utf-8"), ("CONNECT", 200, "utf-8-sig")],
)
def test_a_har_without_a_socket_says_what_it_holds(method, status, encoding, tmp_path):
    har = json.loads((OWN / "foreign" / "echo.har").read_text())
    (entry,) = har["log"]["entries"]
    del entry["_webSocketMessages"], entry["_resourceType"]
    entry["startedDateTime"] = "2026-08-01T20:00:00.1234567+02:00"
    entry["request"] |= {"method": method, "headers": []}
    entry["response"] |= {"status": status, "headers": []}
    (path := tmp_path / "plain.har").write_text(json.dumps(har), encoding)
    with pytest.raises(InspectError, match="no Vancetope traffic, only 1 HTTP request"):
        list(read_events(path))


@pytest.mark.parametrize("path", captures("*-chat.*"))
def test_imports_are_healthy_and_redacted(path):
    events = {".har": 40, ".mitm": 41} if path.parent == OWN else {".har": 51, ".mitm": 73}
    done = run("show", path, "--format", "jsonl")
    assert len(done.stdout.splitlines()) == events[path.suffix]
    for unwanted in ("password-marker", "c2lnbmF0dXJl", '"level":"error"', '"level":"warning"'):
        assert unwanted not in done.stdout


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_of_any_length_keep_their_order_and_numbers(talk, tmp_path, pack):
    line = talk.bound()
    for size in [*range(0, 3000, 7), 1 << 16, 1 << 18, 1 << 20, 3 << 20, 1]:
        line.chunk("é" * size)
    path = talk.save(tmp_path / "long.jsonl")
    path.write_bytes(pack(path.read_bytes() + b"\r\nbroken\n"))
    _, *frames, damage = read_events(path)
    assert frames == talk.events[1:]
    assert damage.line == len(talk.events) + 3
