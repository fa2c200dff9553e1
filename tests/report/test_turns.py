"""`turns`: each turn's own times, calls and tokens. A step of a conversation takes 10 ms."""

import json
import re
from dataclasses import replace

import pytest

from tests.support.command import run
from tests.support.conversation import OWN, PROCESS, SHARED
from tests.support.turns import WORKER, model_call, tool_end, tool_start, whole_turn
from vance_inspect.inspection.review import review
from vance_inspect.recording.scrubbing import scrubbed
from vance_inspect.recording.sources import read_events
from vance_inspect.report.paint import plain
from vance_inspect.report.turns import FileTurns, to_json, to_text

COST = ("modelCalls", "tokensIn", "tokensOut")
TIMES = ("queuedMs", "firstChunkMs", "totalMs")


def turns(events, *keys):
    records = to_json(FileTurns(review(events), None))["turns"]
    return [tuple(record[key] for key in keys) for record in records]


def text(events):
    return "\n".join(to_text(FileTurns(review(events), None), 3, plain))


def test_the_command_gives_each_turn_its_own_share_of_the_totals(talk, tmp_path):
    line = talk.bound()
    line.register()
    whole_turn(line, 1)
    second = line.steer()
    line.progress("ENGINE_TURN_START")
    model_call(line, 2, 250, 20)
    tool_start(line, "client_echo")
    line.invoke()
    line.result()
    tool_end(line, "client_echo")
    line.chunk()
    model_call(line, 3, 450, 50)
    line.appended()
    line.progress("ENGINE_TURN_END")
    line.steered()
    path = talk.save(tmp_path / "a.jsonl")
    assert json.loads(run("turns", path, "--format", "json").stdout)["turns"][1] == {
        "event": second,
        "process": "chat",
        "outcome": "done",
        "queuedMs": 10,
        "firstChunkMs": 70,
        "totalMs": 100,
        "modelCalls": 2,
        "tokensIn": 350,
        "tokensOut": 40,
        "tools": [{"name": "client_echo", "ms": 30}],
    }
    lines = [" ".join(line.split()) for line in run("turns", path).stdout.splitlines()]
    assert "total 2 turns 20 ms 30 ms 30 ms 150 ms 3 450 50" in lines
    assert lines[lines.index("Slowest:") + 1].startswith(f"#{second} chat ━")
    chosen = run("turns", path, "--filter", "type:client-tool-result", "--format", "json")
    assert [turn["event"] for turn in json.loads(chosen.stdout)["turns"]] == [second]
    none = run("turns", path, "--filter", "type:logout")
    assert (none.returncode, none.stdout) == (0, "")
    assert "matches none of 2 turns" in none.stderr


def test_a_steer_behind_another_shows_its_wait(talk):
    line = talk.bound()
    first, second = line.steer(), line.steer()
    for asked in ("r2", "r3"):
        line.progress("ENGINE_TURN_START")
        talk.wait(2)
        line.progress("ENGINE_TURN_END")
        line.steered(reply_to=asked)
    assert turns(talk.events, "event", "queuedMs") == [(first, 20), (second, 2050)]
    assert f"behind #{first}" in text(talk.events)


def test_a_turn_that_outlives_its_connection_is_one_turn(talk):
    line = talk.bound()
    whole_turn(line, 1)
    line.steer()
    line.progress("ENGINE_TURN_START")
    line.close(code=1006)
    again = talk.connect()
    again.resume()
    model_call(again, 3, 400, 40)  # The second call was reported to nobody.
    again.progress("ENGINE_TURN_END")
    assert turns(talk.events, "outcome", "totalMs", *COST)[1:] == [("done", 80, 2, 300, 30)]


def test_what_was_spent_out_of_sight_is_not_put_on_the_next_turn(talk):
    line = talk.connect()
    line.resume()
    whole_turn(line, 7)
    line.close()
    again = talk.connect()
    again.resume()
    whole_turn(again, 12)
    whole_turn(again, 1)  # The Brain has been restarted.
    assert turns(talk.events, *COST) == [(1, 100, 10)] * 3


def test_calls_outside_a_turn_belong_to_none(talk):
    line = talk.bound()
    model_call(line, 1, 5000, 500)
    line.steer()
    line.progress("ENGINE_TURN_START")
    model_call(line, 2, 5100, 510)
    assert turns(talk.events, "outcome", "totalMs", *COST) == [("open", None, 1, 100, 10)]


def test_what_the_file_cannot_show_is_null(talk):
    line = talk.connect()
    line.resume()
    line.chunk()  # The recording begins in the middle of a turn.
    model_call(line, 9, 900, 90)
    line.appended()
    line.steer()  # Progress is switched off.
    line.chunk()
    line.appended()
    line.steered()
    line.steer()
    line.progress("ENGINE_TURN_START")
    model_call(line, 11, 1100, 110)
    line.gap()
    assert turns(talk.events, *TIMES, *COST)[:2] == [
        (None, None, 20, None, None, None),
        (None, 10, 30, None, None, None),
    ]


def test_frames_without_times_give_no_times(talk):
    whole_turn(talk.bound(), 1)
    pasted = [replace(event, at=0) for event in talk.events]
    assert turns(pasted, "outcome", *TIMES, *COST) == [("done", None, None, None, 1, 100, 10)]
    assert "0.0 ms" not in text(pasted)


def test_a_scrubbed_recording_has_the_same_turns(talk):
    line = talk.bound()
    line.steer()
    line.progress("ENGINE_TURN_START")
    model_call(line, 1, 100, 10)
    tool_start(line, "client_file_read")
    line.invoke(name="client_file_read")
    line.result()
    tool_end(line, "client_file_read")
    line.progress("ENGINE_TURN_END")
    keys = ("process", "outcome", "tools", *TIMES, *COST)
    assert turns(scrubbed(talk.events), *keys) == turns(talk.events, *keys)


def test_every_outcome(talk):
    line = talk.bound()
    line.steer()
    line.progress("ENGINE_TURN_START")
    line.progress("ENGINE_TURN_END")
    line.refuse(500)
    line.steer()
    line.progress("ENGINE_TURN_START")
    line.progress("ENGINE_PAUSED")
    line.progress("ENGINE_TURN_END")
    line.steered()
    line.steer()
    line.progress("ENGINE_TURN_START")
    line.progress("ENGINE_HALT_REQUESTED")  # Too late: the answer comes all the same.
    line.appended()
    line.progress("ENGINE_TURN_END")
    line.steered()
    line.steer()
    line.progress("ENGINE_TURN_START")
    tool_start(line, "web_search")
    assert turns(talk.events, "outcome") == [("failed",), ("paused",), ("done",), ("open",)]
    assert turns(talk.events, "tools")[-1] == ([{"name": "web_search", "ms": None}],)
    assert "Not ended:" in text(talk.events)


def test_participants_of_a_shared_session_see_one_turn(talk):
    ada, grace = talk.bound(), talk.connect(user="grace")
    grace.resume()
    ada.steer()
    for step in (
        lambda line: line.progress("ENGINE_TURN_START"),
        lambda line: model_call(line, 1, 100, 10),
        lambda line: tool_start(line, "web_search"),
        lambda line: tool_end(line, "web_search"),
        lambda line: line.progress("ENGINE_TURN_END"),
    ):
        step(ada), step(grace)
    ada.steered()
    assert turns(talk.events, *COST, "tools") == [(1, 100, 10, [{"name": "web_search", "ms": 20}])]


@pytest.mark.parametrize("announced", [True, False])
def test_a_worker_stands_under_the_turn_that_started_it(talk, announced):
    line = talk.bound()
    worker = {"processId": WORKER, "processName": "scout", "parentProcessId": PROCESS}
    line.steer()
    line.progress("ENGINE_TURN_START")
    first = line.progress("ENGINE_TURN_START", **worker) if announced else talk.count + 1
    model_call(line, 1, 700, 70, **worker)
    line.appended(thinkProcessId=WORKER, processName="scout")
    if announced:
        line.progress("ENGINE_TURN_END", **worker)
    model_call(line, 1, 100, 10)
    line.progress("ENGINE_TURN_END")
    line.steered()
    assert turns(talk.events, "event", "process", "outcome", *COST) == [
        (5, "chat", "done", 1, 100, 10),
        (first, "scout", "done", 1, 700, 70),
    ]
    assert "└ scout" in text(talk.events)
    assert re.search(f"#{first} +worker scout", text(talk.events))


def test_malformed_and_hostile_progress_stays_text(talk):
    line, hostile = talk.bound(), "\x1b[2J\x9b日本"
    line.steer(processName=hostile)
    line.progress("ENGINE_TURN_START", processName=hostile)
    for junk in (None, [], hostile, -1, 1e300, 1 << 63, {"a": {}}):
        metrics = dict.fromkeys(("llmCallCount", "elapsedMs", "modelAlias"), junk)
        line.progress("", processName=hostile, metrics=metrics, status=None)
        for tag in ("TOOL_START", "TOOL_END", "PROVIDER", junk):
            status = {"tag": tag, "text": junk, "detail": junk, "usage": {"elapsedMs": junk}}
            line.progress("", processName=hostile, status=status)
    assert not set("\x1b\x9b") & set(text(talk.events))
    assert turns(talk.events, "process", "tokensIn") == [(hostile, None)]


# Worked out from the frames: the times are those between the events that are named.
CAPTURED = {
    "faulty/pause-during-tool": [(11, "paused", 12, 13, 23, 1, [(15, 22)])],
    "faulty/dead-turn-beside-worker": [
        (12, "open", 15, None, None, None, []),
        (13, "done", 16, 19, 112, 1, []),
    ],
    "captures/healthy/foot-transfer": [
        (13, "done", 14, 15, 25, 2, [(17, 18)]),
        (27, "done", 28, 29, 46, 2, [(31, 39)]),
        (48, "done", 49, 50, 66, 2, [(52, 59)]),
        (68, "done", 69, 70, 82, 2, [(72, 75)]),
    ],
    "captures/healthy/web-chat": [(33, "done", 34, 37, 43, 1, []), (66, "done", 67, 69, 75, 1, [])],
    "captures/healthy/commands": [
        (22, "done", 23, 24, 36, 2, [(26, 29)]),
        (41, "done", 42, 44, 51, 1, []),
        (68, "done", None, None, 71, 0, []),
        (82, "failed", None, None, 83, 0, []),
    ],
    "captures/healthy/shared-session": [
        (20, "done", None, None, 23, 0, []),
        (24, "done", 25, 29, 41, 1, []),
    ],
    "captures/faulty/foot-pause": [(13, "done", 14, 37, 90, 1, [])],
    "hard-captures/healthy/queued-steers": [
        (10, "done", 15, 21, 47, 2, []),
        (11, "done", 16, 23, 34, 1, []),
        (12, "done", 49, None, 50, 0, []),
        (13, "done", 52, None, 53, 0, []),
    ],
    "hard-captures/faulty/pause-during-tool": [(11, "paused", 12, 13, 26, 1, [(15, 24)])],
    "hard-captures/faulty/dead-turn-beside-worker": [
        (10, "open", 12, None, None, None, []),
        (11, "done", 13, 15, 141, 1, []),
    ],
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pair/foot-chat", [("done", 1, 0), ("done", 2, 1)]),
        ("healthy/queued-steers", [("done", 1, 0), ("done", 1, 0)]),
        ("faulty/pause-during-tool", [("paused", 1, 1)]),
        ("faulty/dead-turn-beside-worker", [("open", None, 0), ("done", 1, 0)]),
    ],
)
def test_own_captures(name, expected):
    found = turns(read_events(OWN / f"{name}.jsonl"), "outcome", "modelCalls", "tools")
    assert [(outcome, calls, len(tools)) for outcome, calls, tools in found] == expected


FILES = {name: (SHARED if "captures/" in name else OWN) / f"{name}.jsonl" for name in CAPTURED}


@pytest.mark.parametrize("name", [name for name, path in FILES.items() if path.exists()])
def test_the_times_of_captured_turns(name):
    events = list(read_events(FILES[name]))
    at = {entry.number: entry.event.at for entry in review(events)}

    def between(first, last):
        return last and pytest.approx(at[last] - at[first], abs=0.1)

    assert turns(events, "event", "outcome", *TIMES, "modelCalls") == [
        (event, outcome, *(between(event, n) for n in ends), n)
        for event, outcome, *ends, n, _ in CAPTURED[name]
    ]
    if "captures/" in name:  # The real Brain's scripted model used as much in each call.
        calls = [row[-2] for row in CAPTURED[name]]
        assert turns(events, *COST) == [(n, n and n * 900, n and n * 40) for n in calls]
    assert [[tool["ms"] for tool in tools] for (tools,) in turns(events, "tools")] == [
        [between(*pair) for pair in row[-1]] for row in CAPTURED[name]
    ]


def test_the_stand_in_reports_running_totals_too(tmp_path):
    run("demo", "--headless", "--clients", "healthy", "--record", path := tmp_path / "a.jsonl")
    found = FileTurns(review(read_events(path)), None).chosen
    assert max(turn.model_calls for turn in found) == 2
    for turn in found:
        assert min(turn.tokens_in, turn.tokens_out) > 0
        assert turn.model_ms <= turn.total_ms
