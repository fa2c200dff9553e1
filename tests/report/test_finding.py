"""`export --finding` and `--scrub --keep`: a small, safe report that still shows the bug."""

import asyncio
import base64
import hashlib
import shlex

import pytest

import vance_inspect
from tests.inspection.test_rules import CASES
from tests.support.command import run
from tests.support.conversation import captures
from tests.support.medley import medley
from tests.support.turns import whole_turn
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.inspection.filter import parse_filter
from vance_inspect.inspection.review import inspect
from vance_inspect.protocol.envelope import decode
from vance_inspect.recording.events import Comment
from vance_inspect.recording.sources import read_events
from vance_inspect.recording.spool import Spool
from vance_inspect.report.excerpt import Excerpt
from vance_inspect.report.export import export
from vance_inspect.report.part import Selection


def verdicts(events, level="warning"):
    return [(f.rule, f.blame, f.event) for f in inspect(events)[1] if f.at_least(level)]


@pytest.fixture
def bug(talk, tmp_path):
    """After two turns and beside another user, a turn that dies: the steer is #25."""
    line, other = talk.bound(), talk.connect(user="grace")
    whole_turn(line, 1)
    other.ask("project-list")
    other.answer("project-list", {"projects": []})
    other.close()
    line.steer("private matter")
    line.appended("private answer")
    line.steered()
    line.ask("process-create", {"name": "scout", "recipe": "ford"})
    created = {"name": "scout", "engine": "ford", "status": "IDLE", "thinkProcessId": "c3" * 12}
    line.answer("process-create", created)
    line.ask("session-who")
    line.answer("session-who", {"sessionId": line.session, "participants": []})
    talk.add(Comment(talk.now, "general"))
    assert line.steer("the trigger", processName="scout") == 25
    line.progress("ENGINE_TURN_START", processName="scout")
    line.idle(600)
    talk.add(Comment(talk.now, "hangs", 25))
    return talk.save(tmp_path / "secret-name.jsonl")


def test_a_finding_comes_with_what_it_depends_on_and_no_more(bug, tmp_path):
    done = run("export", bug, "--finding", 25, "-o", out := tmp_path / "small.jsonl")
    assert "The finding at #25 is now at #7." in done.stderr
    events = [event for event in read_events(out) if event.kind not in ("gap", "tick")]
    assert [decode(e.text).type if e.kind == "frame" else e.kind for e in events] == [
        *("handshake", "welcome", "session-create", "session-create"),
        *("process-create", "process-create", "process-steer", "process-progress", "comment"),
    ]
    assert (events[-1].text, events[-1].event) == ("hangs", 7)
    assert verdicts(read_events(out)) == [("turn-stalled", "brain", 7)]
    assert len(out.read_text().splitlines()) < 20


@pytest.mark.parametrize("source", [None, *captures("faulty/[!h]*.jsonl")])
@pytest.mark.parametrize(("name", "scrub"), [("a.jsonl", False), ("a.har", True)])
def test_every_finding_survives(source, name, scrub, tmp_path):
    events = list(read_events(source)) if source else medley()
    whole = verdicts(events, "note")
    for number in {event for *_, event in verdicts(events)}:
        out = tmp_path / name
        now = export(events, out, findings=[number], scrub=scrub, force=True).findings[number]
        part = verdicts(read_events(out), "note")
        assert {(r, b, now) for r, b, event in whole if event == number} <= set(part)
        assert {v[:2] for v in verdicts(read_events(out))} <= {v[:2] for v in whole}


@pytest.mark.parametrize(("rule", "blame", "tell"), CASES)
def test_a_finding_of_any_rule_survives(talk, rule, blame, tell):
    if number := tell(talk, True):
        excerpt = Excerpt(Spool(talk.events), [number])
        now = excerpt.origins.index(number) + 1
        assert (rule, blame, now) in verdicts(excerpt.events, "note")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--finding", 3], "event 3 has no finding; there are findings at #25"),
        (["--finding", 26], "it belongs to turn-stalled at #25"),
        (["--finding", 999], "event 999 is not among the 87 events"),
        (["--finding", 25, "--connection", 1], "--finding chooses the events itself"),
        (["--keep", "event:25"], "--keep spares events from --scrub"),
        (["--scrub", "--keep", "type:proces-ster"], "Did you mean process-steer?"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(bug, tmp_path, options, said):
    done = run("export", bug, *options, "-o", out := tmp_path / "small.jsonl")
    assert (done.returncode, out.exists()) == (2, False)
    assert said in done.stderr


def test_keep_spares_one_event_and_the_names_that_tie_it_to_the_rest(bug, tmp_path):
    done = run("export", bug, "--scrub", "--keep", "trigger", "-o", out := tmp_path / "a.jsonl")
    assert done.stderr.splitlines()[1:] == ['  #25 process-steer scout "the trigger"']
    text = out.read_text()
    assert [word in text for word in ("the trigger", "private", "grace")] == [True, False, False]
    assert text.count("scout") == bug.read_text().count("scout")
    assert verdicts(read_events(out)) == verdicts(read_events(bug))
    none = run("export", bug, "--scrub", "--keep", "type:logout", "-o", out, "--force")
    assert "--keep matches none" in none.stderr


def test_a_changed_deadline_survives_scrubbing(talk, tmp_path):
    line = talk.connect(deadlines={"turn": 6})
    line.bind()
    steer = line.steer()
    line.progress("ENGINE_TURN_START")
    talk.wait(7)
    export(talk.events, out := tmp_path / "a.jsonl", findings=[steer], scrub=True)
    assert verdicts(read_events(out)) == [("turn-stalled", "brain", steer)]


def test_keep_goes_by_the_numbers_of_the_source(bug, tmp_path):
    out, keep = tmp_path / "a.jsonl", parse_filter("event:25 or event:17")
    for part in ({"selection": Selection(first=20)}, {"findings": [25]}):
        done = export(read_events(bug), out, scrub=True, keep=keep, force=True, **part)
        assert [before for before, *_ in done.kept] == [25]
        assert "the trigger" in out.read_text()
        assert "private" not in out.read_text()


@pytest.mark.parametrize("keep", ["type:transfer-init", "type:transfer-chunk", "type:transfer-*"])
def test_a_transfer_stays_sound_whatever_part_of_it_is_kept(talk, tmp_path, keep):
    line, content, id = talk.bound(), b"the file", {"transferId": "t1"}
    sizes = {"totalSize": len(content), "hash": hashlib.sha256(content).hexdigest()}
    line.brain("transfer-init", id | sizes | {"source": "a/b.txt", "target": "b.txt"})
    line.client("transfer-init-response", id | {"ok": True})
    chunk = {"seq": 0, "last": True, "bytes": base64.b64encode(content).decode()}
    line.brain("transfer-chunk", id | chunk)
    export(talk.events, out := tmp_path / "a.jsonl", scrub=True, keep=parse_filter(keep))
    assert verdicts(read_events(out)) == talk.problems == []


@pytest.mark.parametrize(
    ("scrub", "file", "event"),
    [(["--no-scrub"], "secret-name.jsonl", 25), (["--keep", "event:25"], "r.scrubbed.jsonl", 7)],
)
def test_the_report_ends_with_the_command_for_its_attachment(bug, tmp_path, scrub, file, event):
    run("export", bug, "--finding", 25, *scrub, "-o", out := tmp_path / "r.md")
    text = out.read_text()
    assert text.startswith(f"## Vancetope traffic: `turn-stalled` at event {event}\n")
    command = shlex.split(text.splitlines()[-2])
    assert command[:3] + command[-2:] == ["vance-inspect", "reproduce", file, "--event", str(event)]
    assert ("secret-name" not in text) == ("--keep" in scrub)
    assert ("| Not scrubbed | 1 event: `#7` |" in text) == ("--keep" in scrub)
    assert "the trigger" in text


def test_a_report_is_scrubbed_unasked_and_offers_what_reproduce_needs(bug, tmp_path):
    done = run("export", bug, "-o", out := tmp_path / "r.MD")
    assert not any(word in out.read_text() for word in ("trigger", "private", "general"))
    assert "add --keep 'event:25'." in done.stderr
    assert "r.scrubbed.jsonl: export that with --scrub and the same options" in done.stderr
    assert "may need" not in run("export", bug, "-o", out, "--force", "--keep", "event:25").stderr


def test_a_clients_mistake_needs_no_content_but_a_tool_call_does(talk, tmp_path):
    line = talk.bound()
    line.ask("process-steer", {"process_name": "chat", "content": "private"})
    line.refuse(400)
    assert export(talk.events, tmp_path / "a.jsonl", scrub=True).needed == []
    line.register()
    steer = line.steer("read it")
    line.invoke()
    line.idle(600)
    assert export(talk.events, tmp_path / "b.jsonl", scrub=True).needed == [
        steer - 2,
        steer,
    ]


def test_a_report_keeps_the_classes_of_an_exception(talk, tmp_path):
    line = talk.bound()
    line.ask("project-list")
    said = "java.lang.NullPointerException: 'MyPrivateError' in com.private.x.StoreException"
    line.answer("error", {"errorCode": 500, "errorMessage": said})
    run("export", talk.save(tmp_path / "a.jsonl"), "-o", out := tmp_path / "r.md")
    assert '"java.lang.NullPointerException StoreException scrubbed-' in out.read_text()
    assert "private" not in out.read_text().lower()


async def test_an_exported_finding_is_reproduced_and_then_gone(tmp_path):
    whole, small = tmp_path / "whole.jsonl", tmp_path / "small.jsonl"
    await asyncio.to_thread(run, "demo", "--headless", "--bug", "late-pause", "--record", whole)
    (problem,) = vance_inspect.check(whole).problems
    export(read_events(whole), small, findings=[problem.event])

    async def verdict(*bugs):
        async with StandInBrain(bugs=bugs, turn=12, clock=10) as brain:
            options = ("--to", brain.url, "--token", brain.token())
            return await asyncio.to_thread(run, "reproduce", small, *options)

    on, off = await asyncio.gather(verdict("late-pause"), verdict())
    assert (on.returncode, off.returncode) == (1, 0), (on.stdout, off.stdout, on.stderr)
