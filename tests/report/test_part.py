"""A part says where it was cut, and raises no findings about what is gone."""

import random

import pytest

from tests.support.conversation import captures
from tests.support.medley import medley
from vance_inspect.inspection.filter import parse_filter
from vance_inspect.inspection.review import inspect, review
from vance_inspect.recording.events import Comment, Frame, Gap, Handshake, Numbered
from vance_inspect.recording.sources import read_events
from vance_inspect.report.part import Selection, part_of

# Without its tool call a deaf client is still deaf, and a loop without its start is still a loop.
# Without the frame that blocked the Brain, a ping is still unanswered. A part that ends within a
# slow turn says what a recording would that had ended there. Without the takeover, the old
# connection has still lost its bind.
# A part may say so, at an event that the whole's finding is on or lists as related.
STILL_TRUE = {
    "brain-stopped-reading": "ping-unanswered",
    "answer-slow": "turn-stalled",
    "client-blocked-by-tool": "control-ping-unanswered",
    "retry-loop": "retry-loop",
    "session-bound-twice": "bind-lost",
    "takeover-loop": "takeover-loop",
}


def part(events, **conditions):
    return list(part_of(review(events), Selection(**conditions)))


def problems(events):
    return [finding for finding in inspect(events)[1] if finding.at_least("warning")]


def choices(entries, rng):
    """Ranges, single omissions, whole types and connections, and events at random."""
    numbers = [entry.number for entry in entries]
    for _ in range(12):
        first = rng.choice(numbers)
        yield set(range(first, rng.randint(first, numbers[-1]) + 1))
        yield set(numbers) - {rng.choice(numbers)}
        share = rng.random()
        yield {number for number in numbers if rng.random() < share}
        for key in (lambda e: (e.type, e.event.kind), lambda e: e.event.connection):
            kept = {value: rng.random() < 0.7 for value in map(key, entries)}
            yield {entry.number for entry in entries if kept[key(entry)]}


@pytest.mark.parametrize("source", [None, *captures("*/[!h]*.jsonl")])
def test_a_parts_problems_are_among_the_wholes(source):
    events = list(read_events(source)) if source else medley()
    events = [event for event in events if not isinstance(event, Comment)]
    entries, findings = list(review(events)), inspect(events)[1]
    known = {(finding.rule, finding.event) for finding in findings}
    for finding in findings:
        if finding.rule in STILL_TRUE:
            known |= {
                (STILL_TRUE[finding.rule], event) for event in (finding.event, *finding.related)
            }
    for chosen in choices([entry for entry in entries if entry.number], random.Random(7)):
        cut, numbers = part_of(entries, lambda e, c=chosen: e.number in c), sorted(chosen)
        assert {(f.rule, numbers[f.event - 1]) for f in problems(cut)} <= known, numbers


def test_one_gap_stands_for_each_run_that_a_connection_loses(talk):
    one, two = talk.bound(), talk.connect()
    one.chunk(), one.chunk(), one.appended(), two.close(), one.close()
    kept = part(talk.events, filter=parse_filter("not type:*-chunk"), connections={1}, first=2)
    assert [(event.kind, event.connection) for event in kept] == [
        ("gap", 1),
        *[("frame", 1)] * 3,
        ("gap", 2),
        ("gap", 1),
        ("frame", 1),
        ("close", 1),
    ]


def test_a_deadline_that_passed_before_the_cut_still_fires(talk):
    line = talk.bound()
    asked = line.ask("session-who")
    talk.now += 40_000
    line.close()
    found = problems(part(talk.events, last=asked))
    assert [(finding.rule, finding.event) for finding in found] == [("request-unanswered", asked)]


def test_comments_follow_their_events(talk):
    line = talk.bound()
    talk.add(Comment(talk.now, "early", 6))
    line.steer()
    for text, event in (("kept", 4), ("cut", 2), ("general", None)):
        talk.add(Comment(talk.now, text, event))

    def comments(**conditions):
        return [(e.text, e.event) for e in part(talk.events, **conditions) if e.kind == "comment"]

    assert comments(first=3, last=6) == [("early", 3), ("kept", 2)]
    assert comments(first=8) == [("cut", None), ("general", None)]
    assert comments(connections={2}) == [("general", None)]


def test_another_products_socket_keeps_its_handshake_and_is_not_judged():
    events = [Handshake(1, 1, "ws://localhost/hot-reload", status=101), Frame(2, 1, "brain", "hi")]
    kept = part(events, first=2)
    assert [event for event in kept if isinstance(event, Numbered)] == events
    assert Gap(1) in kept
    assert problems(kept) == []


def without(talk, *numbers):
    return problems(part_of(review(talk.events), lambda entry: entry.number not in numbers))


def test_no_loop_is_seen_where_a_success_was_cut_away(talk):
    for status in (401, 401, 101, 401):
        talk.upgrade(status=status)
    assert [finding.rule for finding in without(talk, 3)] == ["upgrade-refused"] * 3


def test_a_session_whose_refused_logout_was_cut_away_may_be_resumed(talk):
    line = talk.bound()
    line.client("logout", id="bye")
    refusal = line.refuse(409, reply_to="bye")
    line.close()
    talk.connect().resume()
    assert talk.problems == without(talk, refusal) == []


def test_a_tool_call_may_have_been_cancelled_on_a_connection_that_was_cut(talk):
    line, other = talk.bound(), talk.connect(user="grace")
    other.resume()
    line.register()
    line.invoke()
    pause = other.ask("process-pause", {})
    other.answer("process-pause", {"pausedProcessNames": []})
    talk.wait(40)
    assert talk.problems == without(talk, pause, pause + 1) == []


NOISE = [
    "type:chat-*-chunk",
    "is:keepalive",
    "type:process-progress",
    "type:process-counts",
    "kind:http",
]


@pytest.mark.parametrize("source", captures("faulty/[!h]*.jsonl"))
def test_a_part_keeps_the_fault_whose_evidence_it_keeps(source):
    events = list(read_events(source))
    entries, fault = list(review(events)), problems(events)[-1]
    evidence = {fault.event, *fault.related}
    noise = [parse_filter(text) for text in NOISE]
    selections = [lambda e, cut=cut: not cut(e) for cut in noise]
    selections += [lambda e: not any(cut(e) for cut in noise), lambda e: e.number <= max(evidence)]
    for wanted in selections:
        numbers = [e.number for e in entries if e.number and (e.number in evidence or wanted(e))]
        cut = part_of(entries, lambda e, kept=frozenset(numbers): e.number in kept)
        assert (fault.rule, fault.event) in {(f.rule, numbers[f.event - 1]) for f in problems(cut)}


@pytest.mark.parametrize("source", captures("faulty/dead-turn-beside-worker.jsonl"))
def test_a_part_of_a_part_still_tells_the_dead_turn_from_the_one_whose_chunks_were_cut(source):
    once = part(read_events(source), filter=parse_filter("not type:*-chunk"))
    twice = part(once, filter=parse_filter("not kind:http"))
    for events in (once, twice):
        assert [('process "chat"' in each.message) for each in problems(events)] == [True]


def test_a_dead_turn_outlasts_the_keep_alives_and_the_other_process_that_were_cut(talk):
    line = talk.bound()
    steer = line.steer()
    for _ in range(4):
        line.idle(40)
        line.progress("SEARCH", processId="other", processName="helper")
    assert [(f.rule, f.event) for f in problems(part(talk.events, last=steer))] == [
        ("turn-stalled", steer)
    ]


def test_a_live_turn_does_not_die_of_its_chunks_being_cut(talk):
    line = talk.bound()
    steer = line.steer()
    for _ in range(4):
        line.idle(40)
        line.chunk()
    assert problems(part(talk.events, last=steer)) == []


def test_a_refused_bind_shows_that_a_part_begins_unbound(talk):
    line = talk.connect()
    bind = line.ask("session-resume", {"sessionId": "sess_gone"})
    line.refuse(404)
    line.ask("process-list")
    assert [(f.rule, f.event) for f in problems(part(talk.events, first=bind))] == [
        ("session-required", 3)
    ]
