import gc
import tracemalloc

import pytest

from tests.support.conversation import PROCESS, SESSION, Conversation
from vance_inspect.inspection.journal import journal_lines, read_journal_line
from vance_inspect.inspection.pipeline import Pipeline


def test_replies_pair_out_of_order_and_without_ids(talk):
    line = talk.bound()
    first, second = line.ask("process-list"), line.ask("project-list")
    unbind = line.client("session-unbind")
    talk.wait(1)
    replies = [
        line.answer("project-list", {"projects": []}),
        line.brain("session-unbind"),
    ]
    entries = talk.entries
    assert [(entries[n].request, entries[n].latency_ms) for n in replies] == [
        (second, 1030),
        (unbind, 1030),
    ]
    assert [number for number, entry in entries.items() if entry.unanswered] == [first]


def test_a_turn_gathers_its_frames_and_is_timed(talk):
    line = talk.bound()
    line.register()
    steer = line.steer()
    line.progress("ENGINE_TURN_START")
    talk.wait(2)
    chunk, invoke = line.chunk(), line.invoke()
    worker = line.progress("ENGINE_TURN_START", processId=PROCESS[::-1], processName="worker")
    result = line.result()
    line.appended()
    line.progress("ENGINE_TURN_END")
    reply, entries = line.steered(), talk.entries
    assert {entries[n].group for n in range(steer, reply + 1) if n != worker} == {steer}
    assert entries[worker].group == worker
    assert (entries[result].request, entries[result].latency_ms) == (invoke, 20)
    assert entries[chunk].first_chunk_ms == entries[reply].first_chunk_ms == 2030
    assert (entries[reply].total_ms, entries[reply].session) == (2090, SESSION)


def test_a_transfer_gathers_its_frames(talk):
    line, ok = talk.bound(), {"transferId": "t", "ok": True}
    init = line.brain("transfer-init", {"transferId": "t", "totalSize": 0})
    line.client("transfer-init-response", ok)
    line.brain("transfer-chunk", {"transferId": "t", "bytes": "", "last": True})
    line.client("transfer-complete", ok)
    finish, entries = line.brain("transfer-finish", ok), talk.entries
    assert {entries[n].group for n in range(init, finish + 1)} == {init}
    assert (entries[finish].total_ms, talk.findings) == (40, [])


def test_the_journal_gives_back_the_entry_and_its_late_findings(talk):
    line = talk.connect()
    line.ask("session-create", {})
    line.refuse(400)
    pipeline = Pipeline()
    *_, entry = map(pipeline.feed, talk.events)
    read, late = map(read_journal_line, journal_lines(entry).splitlines())
    assert (read.event, read.request, read.findings) == (entry.event, 3, entry.findings)
    assert (late.rule, late.event, late.related) == ("field-missing", 3, [4])


def test_connections_that_have_ended_are_forgotten():
    pipeline, talk = Pipeline(), Conversation()

    def memory_after(connections):
        for _ in range(connections):
            line = talk.bound()
            line.steer()
            line.chunk()
            line.close()
            while talk.events:
                pipeline.feed(talk.events.pop(0))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = memory_after(200), memory_after(600)
    finally:
        tracemalloc.stop()
    assert after - before < 100_000


@pytest.mark.parametrize(
    ("ending", "rule"),
    [
        ('"fine"}}}', None),
        ("7}}}", "brain-field-unexpected"),
        ('"a", "role": 7}}}', "brain-field-unexpected"),
        ('"a"b"}}}', "frame-not-json"),
        ('"a"}}', "frame-not-json"),
    ],
)
def test_a_chunk_that_begins_like_the_one_before_is_still_checked(talk, ending, rule):
    line = talk.bound()
    line.chunk("first")
    second = line.raw("brain", talk.events[-1].text.replace('"first"}}}', ending))
    assert talk.problems == ([(rule, second)] if rule else [])
    assert rule or talk.entries[second].message.text("chunk") == "fine"
