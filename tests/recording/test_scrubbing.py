"""Scrubbing leaves no content, and changes no finding."""

import asyncio
import base64
import json
import random
import re
from dataclasses import replace

import pytest

from tests.support.command import run
from tests.support.conversation import SESSION, Conversation, captures, token
from tests.support.medley import medley, save, transfer, verdicts
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.protocol.catalog import CATALOG
from vance_inspect.protocol.envelope import MAX_CHARACTERS, decode, encode
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.templates import BLOCK_TEMPLATES, template
from vance_inspect.recording.events import Comment, Damage, Framing, Http
from vance_inspect.recording.scrubbing import scrubbed
from vance_inspect.recording.sources import read_events
from vance_inspect.report.export import FORMATS, export

MARK, FIGURE = "zqmark", 73519264
FORMS = [
    "{}",
    "{}7",
    "Dear {}, hello.",
    "/home/{}/a.txt",
    "C:\\{}\\..",
    "https://{0}.org/{0}?{0}={0}#{0}",
    "mailto:{}",
    "1.2.3-{0}+{0}",
    "sess_{}",
    "{}\n" + "long " * 60,
    '{{"{0}":"{0}"}}',
    base64.b64encode(MARK.encode()).decode(),
    token(sub=MARK, tid=MARK, tt=MARK, exp=MARK, **{MARK: MARK}),
]


def marked(rng):
    return rng.choice(FORMS).format(MARK)


def anything(rng):
    free = {marked(rng): [marked(rng), FIGURE, {"text": marked(rng), "id": FIGURE}]}
    return rng.choice([marked(rng)] * 4 + [[marked(rng)], free])


def filled(rng, model, depth=0):
    """Every field of the model, whatever its type, and one that it does not have."""
    members = {marked(rng): anything(rng)}
    for name, field in fields_of(model).items():
        inner = field.model
        value = filled(rng, inner, depth + 1) if inner and depth < 4 else anything(rng)
        members[name] = rng.choice([value, value, [value]])
    return members


def planted(seed):
    rng, talk = random.Random(seed), Conversation()
    names = "Cookie Authorization Host Upgrade User-Agent X-Vance-Profile X-Vance-Client-Version"
    names += f" X-Vance-Client-Name X-Vance-Client-Context Set-Cookie Content-Type {MARK}"
    headers = {name: marked(rng) for name in names.split()}
    query = "?" + "&".join(
        f"{n}={MARK}" for n in ("name", "profile", "clientVersion", "token", MARK)
    )
    talk.upgrade(headers, query=query, status=500, body=marked(rng), error=marked(rng), client=MARK)
    line = talk.connect(headers={"Cookie": f"vance_access={FORMS[-1]}; {MARK}={MARK}"}, user=MARK)
    for channel, rows in CATALOG.items():
        for row in rows.values():
            for sender in ("client", "brain"):
                data = filled(rng, row.model_from(sender))
                shapes = BLOCK_TEMPLATES.values()
                data["blocks"] = [
                    {k: anything(rng) for k in b} | {"type": b["type"]} for b in shapes
                ]
                ids = {name: marked(rng) for name in ("id", "reply_to", "session_id")}
                line.raw(sender, encode(row.name, data, channel=channel, **ids))
    line.raw("client", encode(marked(rng), anything(rng), channel=marked(rng)))
    line.raw("client", marked(rng), action="edited", original=marked(rng))
    line.raw("client", "[" * 300 + f'"{MARK}"' + "]" * 300)
    line.raw("client", None, base64=FORMS[-2], opcode=2)
    transfer(line, MARK, MARK.encode() * 9, chunk=18)
    url = f"https://{MARK}:{MARK}@{MARK}.org/brain/{MARK}/{MARK}{query}#{MARK}"
    bodies = json.dumps(filled(rng, None) | {"body": marked(rng)}), marked(rng)
    talk.add(
        Http(talk.now, MARK, url, 200, 1, [*headers.items()], [*headers.items()], *bodies, MARK)
    )
    talk.add(Comment(talk.now, marked(rng), 1))
    talk.add(Damage(9, marked(rng)))
    talk.add(Framing(talk.now, line.number, "client", marked(rng)))
    line.close("brain", 1008, f"Session no longer bound {MARK}")
    return talk.events


def with_base64_decoded(text):
    runs = re.findall(r"[A-Za-z0-9+_-]{8,}", text)
    padded = (run[: len(run) - (len(run) % 4 == 1)] + "==" for run in runs)
    return text + "".join(base64.urlsafe_b64decode(run).decode("latin-1") for run in padded)


@pytest.mark.parametrize("seed", range(2))
def test_no_planted_marker_is_left_in_any_export(tmp_path, seed):
    events = planted(seed)
    assert repr(events).count(MARK) > 5000
    for suffix in FORMATS:
        export(events, path := tmp_path / f"out{suffix}", scrub=True, source=f"{MARK}.jsonl")
        text = with_base64_decoded(path.read_text()).lower()
        assert MARK not in text, text[: text.find(MARK) + 20][-200:]
        assert str(FIGURE) not in text
    assert verdicts(scrubbed(events)) == verdicts(events)


@pytest.mark.parametrize("source", [None, *captures("*/*.jsonl"), *captures("*-chat.*")])
def test_the_same_rules_are_raised_on_the_same_events(source):
    events = list(read_events(source)) if source else medley()
    clean = list(scrubbed(events))
    assert verdicts(clean) == verdicts(events)
    assert [(e.kind, e.at) for e in clean] == [(e.kind, e.at) for e in events]
    assert not re.search("coyote|acme|grace|/home/", with_base64_decoded(repr(clean)[:500_000]))


def test_a_valid_frame_of_any_type_stays_valid(talk):
    line = talk.bound()
    for channel, rows in CATALOG.items():
        for row in rows.values():
            for sender in filter(row.sent_by, ("client", "brain")):
                line.raw(sender, {"channel": channel, "payload": template(row, sender, talk.now)})
    line.steer(blocks=list(BLOCK_TEMPLATES.values()))
    assert verdicts(scrubbed(talk.events)) == verdicts(talk.events)


def test_a_hash_stays_right_or_stays_wrong(talk):
    line, content = talk.bound(), b"the very same file, thrice"
    transfer(line, "a", content)
    wrong = transfer(line, "b", content.upper(), announced=content)
    transfer(line, "c", content, chunk=5)
    assert [v[:2] for v in verdicts(scrubbed(talk.events))] == [("transfer-corrupt", wrong)]


@pytest.mark.parametrize(("character", "excess"), [("x", 0), ("x", 1), ("🙂", 2)])
def test_a_frame_stays_on_its_side_of_the_size_limit(talk, character, excess):
    line = talk.bound()
    line.steer("", a="b")
    room = MAX_CHARACTERS + excess - len(talk.events[-1].text)
    content = character * (room // (1 if character == "x" else 2))
    last = talk.events.pop()
    talk.events.append(replace(last, text=last.text.replace('""', f'"{content}"')))
    rules = [rule for rule, *_ in verdicts(scrubbed(talk.events))]
    assert rules == talk.rules == ["frame-too-large"] * bool(excess)


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Vance-Profile": "Not valid"},
        {"X-Vance-Client-Version": "01.2.3-x"},
        {"X-Vance-Client-Version": "1.2.3-a_b"},
        {"X-Vance-Client-Name": "other"},
        {"Authorization": f"Bearer {token(note='another')}"},
        {"Authorization": f"Bearer {token(exp=1)}"},
        {"Authorization": f"Bearer {token(sub=5)}"},
        {"Authorization": None, "Cookie": f'vance_access="{token(tt="refresh")}"'},
        {"Authorization": "Bearer opaque"},
    ],
    ids=range(9),
)
def test_a_faulty_handshake_stays_faulty(talk, headers):
    talk.upgrade(headers, query=f"?name=mine&token={token()}")
    assert verdicts(scrubbed(talk.events)) == verdicts(talk.events) != []


def test_equal_values_stay_equal_and_the_protocols_own_stay(talk):
    line = talk.bound()
    line.steer("notes/plan.md")
    line.result(result={"notes/plan.md": ["notes/", SESSION, "ada"]})
    welcome, _, _, steer, result = (decode(e.text) for e in list(scrubbed(talk.events))[1:])
    [(path, (folder, session, user))] = result.data["result"].items()
    assert (path, session, user) == (steer.data["content"], SESSION, welcome.data["userId"])
    assert re.fullmatch(rf"{folder}scrubbed-\d+", path)
    assert (steer.id, steer.data["processName"]) == ("r2", "chat")
    assert welcome.data["server"] == decode(talk.events[1].text).data["server"]


def test_a_mention_of_the_agent_stays(talk):
    talk.bound().steer("Ask @ai, not @ada")
    assert re.fullmatch(
        r"@ai scrubbed-\d+", decode([*scrubbed(talk.events)][-1].text).data["content"]
    )


async def test_a_scrubbed_recording_replays(tmp_path, talk):
    line = talk.bound()
    line.steer("A private question")
    line.steered()
    line.ask("session-list", {"projectId": "demo"})
    line.answer("session-list", {"sessions": []})
    line.close()
    script, real, clean = save(talk.events, tmp_path / "a"), tmp_path / "b", tmp_path / "c.jsonl"
    async with StandInBrain() as brain:
        target = ("--to", brain.url, "--token", brain.token())
        await asyncio.to_thread(run, "replay", script, *target, "--record", real)
        assert export(read_events(real), clean, scrub=True).count > 10
        done = await asyncio.to_thread(run, "replay", clean, *target)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "id", ["replay-setup-9f3c01ab", "replay-retry-00c0ffee", "replay-ping-3", "dt-2", "ping-17"]
)
def test_the_ids_that_programs_generate_stay(talk, id):
    talk.connect().raw("client", encode("session-list", id=id))
    assert decode([*scrubbed(talk.events)][-1].text).id == id


async def test_a_scrubbed_replay_compares_as_the_raw_one_does(tmp_path, talk):
    line = talk.connect()
    line.ask("session-resume", {"sessionId": SESSION})
    line.answer("session-resume", {"sessionId": SESSION, "projectId": "demo"})
    line.close()
    script, real = save(talk.events, tmp_path / "a"), tmp_path / "b"
    async with StandInBrain() as brain:
        target = ("--to", brain.url, "--token", brain.token())
        await asyncio.to_thread(run, "replay", script, *target, "--record", real)
    assert "replay-setup-" in real.read_text()
    clean = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    for raw, path in zip((script, real), clean, strict=True):
        export(read_events(raw), path, scrub=True)
    raw, after = (
        json.loads(run("diff", *pair, "--format", "json").stdout)
        for pair in ((script, real), clean)
    )
    for difference in raw["differences"] + after["differences"]:
        del difference["message"]
    assert (after["differences"], after["requests"]) == (raw["differences"], 1)
