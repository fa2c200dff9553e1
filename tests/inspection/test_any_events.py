"""No sequence of events makes the Inspector, or what describes its entries, fail."""

import json
import random

import pytest

from tests.support.conversation import SESSION, START, token
from vance_inspect.inspection.review import inspect, review
from vance_inspect.protocol.catalog import CATALOG
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.templates import BLOCK_TEMPLATES, template
from vance_inspect.recording import events as e
from vance_inspect.report.events import EventLines, to_json_line

ROWS = [(channel, row) for channel, rows in CATALOG.items() for row in rows.values()]
STATEFUL = [
    (channel, row)
    for channel, row in ROWS
    if row.name.startswith(("session-", "transfer-", "client-", "chat-", "process-p", "process-st"))
    or row.name in ("welcome", "ping", "pong", "error", "logout")
]
ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    2**63,
    1_800_000_000,
    "",
    "a",
    "\x1b[2J\x9b",
    "\ud83d",
    SESSION,
    [],
    {},
    [[]],
    [{}],
    {"tag": []},
    {"tag": "ENGINE_TURN_END"},
]


def mutate(value, chance):
    if chance.random() < 0.03:
        return chance.choice(ODD)
    if isinstance(value, list):
        return [mutate(item, chance) for item in value]
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if chance.random() > 0.02}
        return {
            key.lower() if chance.random() < 0.02 else key: mutate(item, chance)
            for key, item in kept.items()
        }
    return value


def frame_text(sender, chance):
    channel, row = chance.choice(chance.choice([ROWS, STATEFUL, STATEFUL]))
    payload = template(row, sender, START)
    if model := row.model_from(sender):
        payload["data"] |= {
            name: chance.choice(ODD) for name in fields_of(model) if chance.random() < 0.1
        }
        if chance.random() < 0.2:
            payload["data"]["blocks"] = list(BLOCK_TEMPLATES.values())
    if chance.random() < 0.7:
        payload["id" if sender == "client" else "replyTo"] = chance.choice("abc")
    envelope = {
        "channel": channel,
        "sessionId": chance.choice([None, SESSION, "x"]),
        "payload": payload,
    }
    text = json.dumps(mutate(chance.choice([envelope] * 20 + [payload]), chance))
    return text[: chance.randrange(len(text))] if chance.random() < 0.02 else text


def any_event(at, chance):
    pick, number = chance.choice, chance.randint(1, 3)
    sender = pick(["client", "brain"])
    if chance.random() < 0.8:
        action = pick([None] * 30 + ["injected", "edited", "dropped", "withheld"])
        original = frame_text(sender, chance) if action == "edited" else None
        held = pick([None] * 20 + [40_000])
        return e.Frame(
            at, number, sender, frame_text(sender, chance), None, None, None, held, action, original
        )
    headers = [("Authorization", f"Bearer {token(**{pick(['sub', 'exp', 'tid']): pick(ODD)})}")]
    url = pick(["ws://h/brain/acme/ws?profile=%ff&token=..", "ws://[/brain/a/ws", "", "ws://h/hot"])
    body = json.dumps(mutate({"blocks": list(BLOCK_TEMPLATES.values())}, chance))
    return pick(
        [
            e.Handshake(
                at,
                number,
                url,
                headers,
                [],
                pick([101] * 5 + [None, 400, 401]),
                partial=chance.random() < 0.3,
            ),
            e.Frame(at, number, sender, base64="?", opcode=pick([None, 1, 2])),
            e.Frame(at, number, sender, size=pick([1, 1 << 30])),
            e.Framing(at, number, sender, "why"),
            e.Control(at, number, sender, pick(["ping", "pong"])),
            e.Close(
                at,
                number,
                sender,
                pick([1000, 1006, 1008, 1009, 4500]),
                pick(["", "Replaced by newer connection"]),
            ),
            e.Http(
                at,
                "POST",
                "/api/conversations/1/messages",
                pick([None, 200]),
                1,
                [],
                [],
                body,
                body,
            ),
            e.Comment(at, "\x1b", pick([None, 1, 10**6])),
            e.Tick(at),
            e.Gap(number),
            e.Hold(at, number, chance.random() < 0.3),
            e.Damage(1, "why"),
        ]
    )


def any_events(seed):
    chance, at = random.Random(seed), START
    for _ in range(300):
        at += chance.choice([0, 1, 10, 10, 10, -5000, 11_000, 130_000])
        yield any_event(at, chance)


@pytest.mark.parametrize("seed", range(40))
def test_nothing_makes_it_raise(seed):
    lines = EventLines()
    for entry in review(any_events(seed)):
        assert [f.message for f in entry.findings if f.rule == "inspector-failed"] == []
        printed = lines.entry(entry) + (to_json_line(entry) if entry.number else "")
        assert not set(printed.encode().decode()) & {"\x1b", "\x9b"}


@pytest.mark.parametrize("seed", range(10))
def test_ticks_in_between_change_no_finding(seed):
    events, ticking, before = list(any_events(seed)), [], START
    events = [event for event in events if not getattr(event, "held_ms", None)]
    for event in events:
        if isinstance(event, e.Frame) and event.at > before:
            ticking.append(e.Tick((event.at + before) / 2))
        ticking.append(event)
        before = max(before, event.at)

    def gist(events):
        return sorted((f.event or 0, f.rule) for f in inspect(events)[1] if f.at_least("warning"))

    assert gist(ticking) == gist(events)
