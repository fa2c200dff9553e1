"""A chunk that is recognised as a repeat gets the verdict that parsing it would have given."""

import random
from dataclasses import asdict, replace

import pytest

from tests.support.conversation import PROCESS, Conversation
from vance_inspect.inspection.journal import annotation_of
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.rules import frames
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import Damage, Frame, Hold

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


def links(linked):
    turn = linked.turn and (linked.turn.first, linked.turn.chunks)
    return linked.number, linked.role, linked.session, linked.message.data, linked.row, turn


@pytest.mark.parametrize("seed", range(30))
def test_repeats_change_no_link_and_no_finding(seed, monkeypatch):
    validated, check = [], frames.check_linked
    monkeypatch.setattr(frames, "check_linked", lambda *args: validated.append(1) or check(*args))
    events, quick, thorough, spared = conversation(seed), Pipeline(), Pipeline(), 0
    for event in events:
        validated.clear()
        ours, theirs = quick.feed(event), thorough.feed(told_apart(event))
        assert ours.linked.event is event
        assert links(ours.linked) == links(theirs.linked)
        assert annotation_of(ours) == annotation_of(theirs)
        assert gist([*ours.findings, *ours.late]) == gist([*theirs.findings, *theirs.late])
        spared += len(validated) == 1
    assert spared > 100


def test_a_turn_counts_its_repeats():
    talk = Conversation()
    line = talk.bound()
    line.progress("ENGINE_TURN_START")
    for _ in range(7):
        line.chunk()
    line.progress("ENGINE_TURN_END")
    assert [f.message for f in talk.findings] == ["The turn ended after 7 chunks, with no message."]
