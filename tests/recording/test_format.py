import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from vance_inspect.errors import InspectError
from vance_inspect.recording import events as e
from vance_inspect.recording.format import HEADER, from_record, to_line
from vance_inspect.recording.reader import read_recording
from vance_inspect.recording.writer import RecordingWriter

times, numbers, texts = st.floats(0, 2e12), st.integers(1, 10**6), st.text(max_size=20)
sides, headers = st.sampled_from(["client", "brain"]), st.lists(st.tuples(texts, texts), max_size=2)
maybe_text, maybe_number = st.none() | texts, st.none() | numbers
EVENTS = st.one_of(
    st.builds(
        e.Handshake,
        times,
        numbers,
        texts,
        headers,
        headers,
        maybe_number,
        maybe_text,
        maybe_text,
        maybe_text,
        st.booleans(),
        st.none() | st.booleans(),
    ),
    st.builds(e.Frame, times, numbers, sides, texts),
    st.builds(
        e.Frame,
        times,
        numbers,
        sides,
        texts,
        held_ms=st.none() | times,
        action=st.sampled_from([None, "edited", "dropped"]),
        original=maybe_text,
    ),
    st.builds(e.Frame, times, numbers, sides, base64=texts, opcode=st.sampled_from([1, 2])),
    st.builds(e.Frame, times, numbers, sides, size=numbers),
    st.builds(e.Framing, times, numbers, sides, texts),
    st.builds(e.Control, times, numbers, sides, st.sampled_from(["ping", "pong"])),
    st.builds(e.Close, times, numbers, sides, numbers, texts, st.sampled_from([None, "injected"])),
    st.builds(
        e.Http,
        times,
        texts,
        texts,
        maybe_number,
        times,
        headers,
        headers,
        maybe_text,
        maybe_text,
        maybe_text,
    ),
    st.builds(e.Comment, times, texts, maybe_number),
    st.builds(e.Tick, times),
    st.builds(e.Gap, numbers),
    st.builds(e.Hold, times, numbers, st.booleans()),
)


@given(st.lists(EVENTS, max_size=8))
@example([e.Frame(0, 1, "client", "a", original=""), e.Frame(0, 1, "client", "a", held_ms=0)])
def test_what_is_written_reads_back_equal(events):
    lines = b"".join(map(to_line, events)).splitlines(keepends=True)
    assert list(read_recording(lines, 2, "memory", pytest.fail)) == events


def test_the_lines_of_version_one():
    assert HEADER == b'{"kind":"recording","version":1}\n'
    assert to_line(e.Frame(1.5, 2, "client", "{ }", held_ms=3)) == (
        b'{"kind":"frame","at":1.5,"connection":2,"from":"client","text":"{ }","heldMs":3}\n'
    )
    assert to_line(e.Handshake(1, 2, "ws://b")) == (
        b'{"kind":"handshake","at":1,"connection":2,"url":"ws://b",'
        b'"requestHeaders":[],"responseHeaders":[],"status":null}\n'
    )
    assert to_line(e.Gap(2)) == b'{"kind":"gap","connection":2}\n'


def test_unknown_kinds_and_keys_are_skipped():
    assert from_record({"kind": "bookmark"}) is None
    assert from_record({"kind": "tick", "at": 5, "colour": "red"}) == e.Tick(5)


def test_a_file_is_private_and_replaced_only_on_request(tmp_path):
    (path := tmp_path / "old.jsonl").write_text("precious")
    path.chmod(0o644)
    with pytest.raises(InspectError, match="exists"):
        RecordingWriter.create(path)
    assert path.read_text() == "precious"
    with RecordingWriter.create(path, force=True) as writer:
        writer.write(e.Tick(1))
        writer.flush()
        assert path.read_text() == "precious"
        writer.write(comment := e.Comment(2, "new"))
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (HEADER + to_line(comment), 0o600)
