import random
import uuid
from dataclasses import replace

import pytest

from tests.support.conversation import SESSION, Conversation, own_and_shared
from vance_inspect.errors import InspectError
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.envelope import decode
from vance_inspect.recording.events import Close, Frame, Gap
from vance_inspect.recording.sources import read_events
from vance_inspect.replay.compare import pairing
from vance_inspect.replay.compare.comparer import Criteria, compare
from vance_inspect.replay.compare.comparison import render


def where(events, type, nth=0, sender="brain"):
    frames = [(n, e) for n, e in enumerate(events) if isinstance(e, Frame) and e.sender == sender]
    return [n for n, frame in frames if decode(frame.text).type == type][nth]


def edited(events, type, nth=0, sender="brain", /, **data):
    index = where(events, type, nth, sender)
    message = decode(events[index].text)
    message.payload["data"] = {k: v for k, v in (message.data | data).items() if v is not None}
    changed = replace(events[index], text=jsontext.dumps(message.root))
    return [*events[:index], changed, *events[index + 1 :]]


def without(events, type, nth=0):
    index = where(events, type, nth)
    return events[:index] + events[index + 1 :]


def differences(a, b, **criteria):
    return [(d.kind, d.path) for d in compare(a, b, Criteria(**criteria)).differences]


@pytest.mark.parametrize("pair", own_and_shared("pair", "captures/pair"))
@pytest.mark.parametrize("exact", [False, True])
def test_the_same_work_twice(pair, exact):
    runs = map(read_events, sorted(pair.iterdir()))
    comparison = compare(*runs, Criteria(exact))
    assert (comparison.differences, comparison.requests) == ([], 6)


@pytest.mark.parametrize(
    ("type", "data", "kind"),
    [
        ("process-steer", {"status": "IDLE"}, "value"),
        ("session-bootstrap", {"sessionCreated": False}, "value"),
        ("session-bootstrap", {"chatEngine": None}, "shape"),
        ("session-bootstrap", {"projectId": 7}, "shape"),
        ("session-bootstrap", {"novelty": "x"}, "shape"),
        ("chat-message-appended", {"addressedToAgent": False}, "value"),
        ("process-counts", {"total": None}, "shape"),
    ],
)
def test_shapes_enums_and_flags_differ_once(healthy, type, data, kind):
    other, (field,) = edited(healthy, type, **data), data
    assert differences(healthy, other) == differences(other, healthy)
    assert differences(healthy, other) == [(kind, f"payload.data.{field}")]
    for path in (f"payload.data.{field}", f"data.{field}", field, "data.*"):
        assert kind not in dict(differences(healthy, other, ignore_paths=[path]))


@pytest.mark.parametrize(
    ("type", "nth", "sender", "data"),
    [
        ("chat-message-appended", 1, "brain", {"content": "Other words."}),
        ("chat-message-appended", 1, "brain", {"thinking": None}),
        ("chat-message-appended", 1, "brain", {"meta": {"other": True}}),
        ("chat-message-stream-chunk", 1, "brain", {"chunk": "Other words."}),
        ("client-tool-invoke", 0, "brain", {"params": {"path": 7}}),
        ("process-progress", 0, "brain", {"engine": "other"}),
        ("process-steer", 0, "client", {"content": "Other words."}),
        ("client-tool-result", 0, "client", {"result": {}}),
    ],
)
def test_what_only_exact_compares(healthy, type, nth, sender, data):
    other = edited(healthy, type, nth, sender, **data)
    assert differences(healthy, other) == []
    assert differences(healthy, other, exact=True) != []


def test_mapped_names_are_the_same(healthy):
    other = edited(healthy, "session-bootstrap", projectId="lab")
    assert differences(healthy, other, exact=True) == [("value", "payload.data.projectId")]
    assert differences(healthy, other, exact=True, names={"observatory": "lab"}) == []


@pytest.mark.parametrize(
    ("type", "nth", "expected"),
    [
        ("process-steer", 1, ["reply"]),
        ("client-tool-register", 0, ["reply"]),
        ("chat-message-appended", 2, ["push"]),
        ("process-counts", 0, ["push"]),
        ("chat-message-stream-chunk", 1, []),
        ("process-progress", 1, []),
        ("pong", 0, []),
    ],
)
def test_a_missing_frame(healthy, type, nth, expected):
    other = without(healthy, type, nth)
    for a, b in ((healthy, other), (other, healthy)):
        assert [kind for kind, _ in differences(a, b)] == expected


def test_a_missing_push_is_the_one_of_its_turn(healthy):
    (found,) = compare(healthy, without(healthy, "chat-message-appended", 2)).differences
    assert found.a == where(healthy, "chat-message-appended", 2) + 1


def test_concurrent_pushes_may_come_in_any_order(healthy):
    first, reply = where(healthy, "session-roster"), where(healthy, "session-bootstrap")
    for seed in range(10):
        shuffled = random.Random(seed).sample(healthy[first : reply + 1], reply + 1 - first)
        assert differences(healthy, healthy[:first] + shuffled + healthy[reply + 1 :]) == []


def test_what_a_gap_or_a_har_hides_is_no_difference(healthy):
    steer, reply = where(healthy, "process-steer", 1, "client"), where(healthy, "process-steer", 1)
    excerpt = [*healthy[:steer], Gap(1), *healthy[reply + 1 :]]
    har = [replace(healthy[0], partial=True), *healthy[1:-1]]
    evicted = [*healthy[:-1], Close(healthy[-1].at, 1, "brain", 1000)]
    assert differences(excerpt, healthy) == differences(healthy, excerpt) == []
    assert differences(har, evicted) == []
    assert differences(healthy[:-1], evicted) == [("close", None)]
    assert differences(healthy, healthy[:steer] + healthy[reply + 1 :]) == [("request", None)]


def test_another_close_is_one_difference_with_its_warning(healthy):
    evicted = [*healthy[:-1], Close(healthy[-1].at, 1, "brain", 4500)]
    (found,) = compare(healthy, evicted).differences
    assert found.message == (
        "the connection was closed by the client with 1000, is now closed by the Brain with 4500"
    )


def test_errors_new_and_gone(healthy):
    faulty = edited(healthy, "process-steer", 0, "client", blocks=[{"type": "text"}])
    assert " is new: " in compare(healthy, faulty).differences[0].message
    assert " is gone: " in compare(faulty, healthy).differences[0].message
    assert differences(faulty, faulty) == []


def test_a_slower_reply_is_only_a_note(healthy):
    index = where(healthy, "client-tool-register")
    slow = healthy[:index] + [replace(event, at=event.at + 2000) for event in healthy[index:]]
    comparison = compare(healthy, slow)
    assert comparison.same
    assert [note.kind for note in comparison.notes] == ["slower"]


def test_a_client_that_did_not_stay_for_the_answer(healthy):
    left_early = healthy[: where(healthy, "process-steer", -1, "client") + 2] + healthy[-1:]
    stayed = healthy[: where(healthy, "process-steer", -1) + 1] + healthy[-1:]
    assert differences(left_early, stayed) == []


def test_requests_without_id_are_paired_in_order():
    def run(code):
        talk = Conversation()
        line = talk.connect()
        line.client("session-unbind")
        line.client("project-list")
        line.brain("error", {"errorCode": code})
        line.brain("project-list", {"projects": []})
        return talk.events

    (found,) = compare(run(403), run(409)).differences
    assert found.message == "session-unbind was answered with error 403, now with error 409"


def test_connections_are_known_by_what_they_do():
    def run(*profiles):
        talk = Conversation()
        for profile in profiles:
            line = talk.connect(profile=profile)
            if profile == "foot":
                line.bind()
        return talk.events

    assert differences(run("foot", "web"), run("web", "foot")) == []
    assert differences(run("foot", "web"), run("web")) == [("connection", None)]


def test_lists_show_state():
    def run(*projects, sessions=()):
        talk = Conversation()
        line = talk.connect()
        line.ask("project-list")
        line.answer("project-list", {"projects": [{"enabled": True} | p for p in projects]})
        line.ask("session-list")
        known = {"sessionId": SESSION, "projectId": "a", "createdAt": 1, "lastActivityAt": 1}
        known |= {"bound": False, "tags": [], "pinned": False}
        line.answer("session-list", {"sessions": [known | {"status": s} for s in sessions]})
        return talk.events

    a, b = {"name": "a"}, {"name": "b"}
    assert differences(run(a, sessions=["IDLE"]), run(b, a, sessions=["CLOSED"])) == []
    assert differences(run(a), run(b, a | {"enabled": False})) == [
        ("value", "payload.data.projects.1.enabled")
    ]
    assert differences(run(a), run(b | {"new": 1})) == [("shape", "payload.data.projects.*.new")]


def test_traffic_stays_text(healthy):
    other = edited(healthy, "session-bootstrap", **{"\x1b[2J{}\n": "\x9b"})
    lines = render(compare(healthy, other))
    assert all(line.isprintable() for line in lines)
    assert lines[-1] == "1 difference: compared 7 requests on 1 connection."


def test_nothing_to_compare_is_not_the_same(healthy):
    with pytest.raises(InspectError, match="second recording holds no Vancetope connection"):
        compare(healthy, [])


def test_the_form_of_chunks_counts_once_though_their_number_does_not(healthy):
    other = edited(healthy, "chat-message-stream-chunk", role="USER")
    assert differences(healthy, other) == [("value", "payload.data.role")]
    assert differences(healthy, other, exact=True) == [("value", "payload.data.role")]


def test_turns_that_no_longer_announce_their_end_differ_once(healthy):
    other = [
        event for event in healthy if "ENGINE_TURN_END" not in (getattr(event, "text", "") or "")
    ]
    assert differences(healthy, other) == differences(other, healthy) == [("push", None)]


def like_connections(numbers, differ_in):
    """One for each number, with ids of its own. They make the same requests."""
    talk = Conversation()
    for number in numbers:
        line = talk.connect()
        line.bind(f"sess_{uuid.uuid4().hex}")
        line.steer(f"Question {number}" if differ_in == "question" else "Why?")
        line.appended(f"Answer {number}" if differ_in == "words" else "Because.")
        line.steered()
        line.ask("project-list")
        flags = [{"name": f"p{bit}", "enabled": bool(number >> bit & 1)} for bit in range(4)]
        line.answer("project-list", {"projects": flags if differ_in == "flags" else []})
        line.close()
    return talk.events


def blamed(a, b, **criteria):
    found = compare(a, b, Criteria(**criteria)).differences
    return [(item.message, item.connection) for item in found]


@pytest.mark.parametrize("differ_in", ["question", "flags", "words"])
@pytest.mark.parametrize("absent", [[5], [1], [12], [2, 3, 9]])
def test_like_connections_that_one_run_lacks_are_one_difference_each(differ_in, absent):
    whole = like_connections(range(1, 13), differ_in)
    part = like_connections([n for n in range(1, 13) if n not in absent], differ_in)
    for exact in (False, True):
        assert blamed(whole, part, exact=exact) == [
            ("the connection is missing", n) for n in absent
        ]
        assert blamed(part, whole, exact=exact) == [("the connection is new", n) for n in absent]


@pytest.mark.parametrize("absent", [1, 5, 12])
def test_a_connection_cut_from_a_file_is_named_although_nothing_sets_it_apart(absent):
    whole = like_connections(range(12), None)
    part = [
        replace(event, connection=event.connection - (event.connection > absent))
        for event in whole
        if event.connection != absent
    ]
    assert blamed(whole, part) == [("the connection is missing", absent)]


def test_a_missing_connection_does_not_hide_what_differs_on_another():
    whole = like_connections(range(1, 13), "question")
    part = like_connections([n for n in range(1, 13) if n != 3], "question")
    found = compare(whole, edited(part, "process-steer", 7, status="IDLE")).differences
    assert [(item.kind, item.connection) for item in found] == [("connection", 3), ("value", 9)]


def test_many_like_connections_are_paired_as_a_few_are(monkeypatch):
    monkeypatch.setattr(pairing, "_MAX_COMPARISONS", 0)
    whole, part = (like_connections(numbers, "flags") for numbers in (range(8), [0, 1, 4, 5, 7]))
    assert [number for _, number in blamed(whole, part)] == [3, 4, 7]


def test_a_long_text_is_compared_whole_wherever_its_chunks_are_cut():
    def run(size, last="end"):
        talk = Conversation()
        line = talk.bound()
        line.steer()
        text = "".join(f"see {uuid.uuid4()} in {size} ms " for _ in range(3000)) + last
        for start in range(0, len(text), size):
            line.chunk(text[start : start + size])
        line.appended(), line.steered()
        return talk.events

    assert differences(run(97), run(1000), exact=True) == []
    assert differences(run(97), run(1000, "fin"), exact=True) == [("value", "payload.data.chunk")]
