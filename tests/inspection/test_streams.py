"""A chunk that is recognised as a repeat gets the verdict that parsing it would have given."""

import random
from dataclasses import asdict, replace

import pytest

from tests.support.conversation import PROCESS, Conversation
from vance_inspect.inspection.inspector import Inspector
from vance_inspect.inspection.journal import annotation_of
from vance_inspect.inspection.review import findings_of, inspect
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import Damage, Frame, Hold
from vance_inspect.recording.format import HEADER, to_line
from vance_inspect.recording.sources import read_events

DATA = {"thinkProcessId": PROCESS, "processName": "chat", "role": "ASSISTANT", "chunk": "TEXT"}
SOUND = ['"a"', '""', '"日本語 🙂"', r'"\"}}}"', r'"\ud83d"', r'"a\nb"']
BROKEN = ['"a\nb"', r'"\x"', r'"\u12"', r'"\u+123"', '"a","chunk":1', "null", '"a"}', '"a']


def stream(lines, chance):
    pick = chance.choice
    line = pick(lines)
    name = pick(["chat-message-stream-chunk"] * 3 + ["chat-message-thinking-chunk"])
    envelope = pick([{}] * 9 + [{"id": "x"}, {"reply_to": "r1"}, {"session_id": "other"}])
    text = encode(name, DATA, **{"session_id": line.session} | envelope)
    for _ in range(chance.randint(1, 12)):
        line = pick([line] * 10 + lines)
        line.talk.now += pick([0] * 12 + [-20, 4000, 29_000, 110_000])
        odd = pick([{}] * 40 + [{"action": "injected"}, {"action": "dropped"}, {"held_ms": 9000}])
        chunk = pick(pick([SOUND] * 30 + [BROKEN]))
        line.raw(pick(["brain"] * 60 + ["client"]), text.replace('"TEXT"', chunk), **odd)


def conversation(seed):
    chance, talk = random.Random(seed), Conversation()
    lines = [talk.bound(), talk.bound(user="bob", partial=bool(seed % 2))]
    for _ in range(60):
        line = chance.choice(lines)
        others = [
            line.steer,
            line.steered,
            line.appended,
            line.resume,
            lambda line=line: line.progress("ENGINE_TURN_START"),
            lambda line=line: line.progress("ENGINE_TURN_END"),
            lambda line=line: line.ask(chance.choice(["ping", "process-pause", "logout"]), {}),
            lambda line=line: line.control("brain", "ping"),
            lambda line=line: talk.add(Hold(talk.now, line.number, chance.random() < 0.3)),
            lambda: talk.wait(chance.choice([6, 115])),
        ]
        chance.choice(others * 5 + [line.gap, lambda: talk.add(Damage(1, "why"))])()
        stream(lines, chance)
    return talk.events


def told_apart(event):
    """No chunk with a space at its end is taken for a repeat."""
    sound = isinstance(event, Frame) and event.text.endswith(tuple(f"{s}}}}}}}" for s in SOUND))
    return replace(event, text=event.text + " ") if sound else event


def gist(findings):
    return [asdict(finding) | {"excerpt": None} for finding in findings]


@pytest.mark.parametrize("seed", range(30))
def test_repeats_change_no_annotation_and_no_finding(seed):
    events, quick, thorough, spared = conversation(seed), Inspector(), Inspector(), 0
    for event in events:
        ours, theirs = quick.feed(event), thorough.feed(told_apart(event))
        assert annotation_of(ours) == annotation_of(theirs)
        assert gist([*ours.findings, *ours.late]) == gist([*theirs.findings, *theirs.late])
        spared += ours.decoded is None and theirs.decoded is not None
    assert spared > 100
    (count, found), (expected, wanted) = inspect(events), inspect(map(told_apart, events))
    assert (count, gist(found)) == (expected, gist(wanted))


DAMAGE = [
    lambda line: line[:-9] + b"\n",
    lambda line: line.replace(b'\\"}}}', b'\xc3\\"}}}'),
    lambda line: line.replace(b'\\"}}}', b'\t\\"}}}'),
    lambda line: line.replace(b'\\"}}}', b'\\\\"}}}'),
    lambda line: line.replace(b"ASSISTANT", b"ASSISTENT"),
    lambda line: line.replace(b'"at":1', b'"at":'),
    lambda line: line.replace(b',"connection"', b'.5,"connection"'),
    lambda line: line.replace(b',"connection"', b',0,"connection"'),
    lambda line: line.replace(b',"connection"', b'.,"connection"'),
    lambda line: line.replace(b"\n", b"\r\n\n"),
]


@pytest.mark.parametrize("seed", range(30))
def test_lines_that_are_counted_unparsed_change_no_finding(seed, tmp_path):
    chance, path = random.Random(seed), tmp_path / "a.jsonl"
    lines = [to_line(event) for event in conversation(seed)]
    for index in chance.sample(range(10, len(lines)), seed):
        lines[index] = chance.choice(DAMAGE)(lines[index])
    path.write_bytes(HEADER + b"".join(lines))
    quick = Inspector()
    parsed = 0

    def counted(events):
        nonlocal parsed
        for event in events:
            parsed += 1
            yield event

    found = findings_of(quick, counted(read_events(path, skip=quick.count_repeats)))
    assert (quick.count, found) == inspect(every := list(read_events(path)))
    assert parsed < len(every) - 10


def test_a_turn_counts_its_repeats():
    talk = Conversation()
    line = talk.bound()
    line.progress("ENGINE_TURN_START")
    for _ in range(7):
        line.chunk()
    line.progress("ENGINE_TURN_END")
    assert [f.message for f in talk.findings] == ["The turn ended after 7 chunks, with no message."]
