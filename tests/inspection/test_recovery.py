"""Interruptions: each story gives its lines and its findings, through `check`."""

import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from tests.support.conversation import SESSION, SHARED, Conversation
from tests.support.interruptions import (
    BRAIN,
    BROWSER,
    back,
    cut,
    cut_and_back,
    end_turn,
    fetch_history,
    list_processes,
    login,
    mid_turn,
    planted_error,
    strike,
)
from vance_inspect.cli import check, export, show, turns
from vance_inspect.inspection.journal import journal_lines, read_journal_line
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.review import Outcome
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import LOST, Damage, FaultStart, Gap, Hold, Http
from vance_inspect.recording.sources import read_events

STORIES = []
OTHER = "sess_" + "0" * 32
TOOLS = {"tools": [{"name": "client_echo"}]}
OUTAGE = {"fault": "outage 60000 ms"}


def story(*lines, problems=(), notes=()):
    """Each line is the state and the end of the summary. `notes` are those of recovery."""

    def register(tell):
        STORIES.append(pytest.param(tell, lines, list(problems), list(notes), id=tell.__name__))

    return register


def invoke(module, *arguments):
    return CliRunner().invoke(module.command, list(map(str, arguments)), catch_exceptions=False)


def checked(path):
    return json.loads(invoke(check, path, "--format", "json").stdout)["files"][0]


# No interruption


@story()
def the_client_quits_or_is_killed(talk):
    talk.bound().close()
    talk.connect().close("client", LOST)
    talk.wait(60)


@story()
def a_logout_that_is_cut_off(talk):
    line = talk.bound()
    line.ask("logout")
    strike(line)
    cut(line)
    talk.wait(60)


@story()
def a_takeover(talk):
    old = talk.bound()
    talk.connect().resume(takeover=True)
    old.close("brain", 1008, "Replaced by newer connection of the same user")
    talk.wait(20)


@story()
def the_first_login_and_upgrade_fail(talk):
    login(talk, status=503, fault="fail 503")
    talk.upgrade(status=503, fault="fail 503")
    talk.wait(60)


@story(problems=["error-unexpected"])
def a_bootstrap_fails_after_it_has_bound(talk):
    line = talk.connect()
    line.ask("session-bootstrap", {"projectId": "demo"})
    line.refuse(500, session_id=SESSION)
    talk.wait(20)


# Back


@story("recovered: cut at #11: back in 1 s, bound again, 1 tool registered, answer delivered, 1 chunk missed")  # fmt: skip  # noqa: E501
def a_healthy_client(talk):
    old = mid_turn(talk, tools=True)
    old.chunk()
    strike(old)
    line = cut_and_back(old)
    line.register()
    list_processes(line, "RUNNING")
    line.idle(40)
    end_turn(line)


@story("undecided: not back (too early to tell)")
def the_recording_ends_early(talk):
    cut(talk.bound())
    talk.wait(14)


@story("failed: never came back", problems=["never-reconnected"])
def only_other_clients_come(talk):
    cut(talk.bound())
    for other in ({"user": "bob"}, {"profile": "web"}, {"headers": {"X-Vance-Client-Name": "b"}}):
        talk.connect(**other)
    talk.wait(10)
    login(talk, "bob")
    talk.wait(6)


@story("failed: lost connection at #5: never came back", notes=["never-reconnected"])
def nobody_planted_it(talk):
    talk.bound().close("brain", LOST)
    talk.wait(60)


@story("undecided: not back after 6 failed attempts (too early to tell)")
def it_keeps_trying_ever_less_often(talk):
    cut(talk.bound())
    for wait in (2, 4, 8, 16, 32, 64):
        talk.wait(wait)
        login(talk)
        talk.upgrade(status=401, fault="fail 401")
    talk.wait(140)


@story("failed: gave up after 2 failed attempts", problems=["never-reconnected"])
def it_gives_up(talk):
    cut(talk.bound(), **OUTAGE)
    for wait in (2, 4):
        talk.wait(wait)
        login(talk, status=None, **OUTAGE)
    talk.wait(24)


@story("recovered: back in 21 s, bound again", notes=["recovery-slow"])
def it_comes_back_late(talk):
    cut(talk.bound())
    talk.wait(20)
    back(talk)


@story("undecided: not back (too early to tell)")
def a_fault_holds_its_login(talk):
    cut(talk.bound())
    talk.add(FaultStart(talk.now, "hold", "login"))
    talk.wait(60)


@story("recovered: bound again")
def its_login_takes_long(talk):
    cut(talk.bound())
    began = talk.now
    talk.wait(40)
    talk.add(Http(began, "POST", f"{BRAIN}/access/ada", 200, 40_000))
    back(talk)


@story("undecided: (the user logged out)")
def the_user_logs_out_meanwhile(talk):
    cut(talk.bound())
    talk.add(Http(talk.now, "POST", f"{BRAIN}/logout", 204))
    talk.wait(60)


@story("undecided: not back (events are missing)")
def an_export_has_left_the_next_connection_out(talk):
    cut(talk.bound())
    talk.add(Gap(2))
    talk.wait(60)


@story("undecided: not back (events are missing)", problems=["line-damaged"])
def a_line_is_damaged(talk):
    cut(talk.bound())
    talk.add(Damage(7, "it is not JSON"))
    talk.wait(60)


# Bound again


@story("recovered: back in 1 s")
def it_was_not_bound(talk):
    cut(talk.connect())
    talk.wait(1)
    talk.connect().idle(40)


@story("undecided: not bound again (it had no session before)")
def its_first_bind_is_cut_off(talk):
    line = talk.connect()
    line.bind()
    strike(line)
    cut(line)
    talk.connect().idle(40)


@story("undecided: not bound again (the client left)")
def it_quits_before_it_binds(talk):
    cut(talk.bound())
    talk.connect().close()
    talk.wait(60)
    back(talk)


@story("failed: never bound again", problems=["session-not-resumed"])
def it_never_binds(talk):
    old = mid_turn(talk, tools=True)
    cut(old)
    talk.connect().idle(60)


@story("failed: went on unbound", problems=["session-required"])
def another_rule_names_it(talk):
    cut(talk.bound())
    line = talk.connect()
    talk.wait(20)
    line.steer()
    line.refuse(403)
    talk.wait(20)


@story("undecided: its bind has no answer (too early to tell)")
def it_binds_before_its_welcome(talk):
    cut(talk.bound())
    line = talk.upgrade()
    line.ask("session-resume", {"sessionId": SESSION})
    line.welcome()
    talk.wait(20)


@story("undecided: bind refused with 404")
def its_session_is_gone(talk):
    cut(mid_turn(talk, tools=True))
    line = talk.connect()
    line.ask("session-resume", {"sessionId": SESSION})
    line.refuse(404)
    line.idle(40)


@story("recovered: bound to another session", notes=["session-not-resumed"])
def it_replaces_a_session_that_is_gone(talk):
    cut(mid_turn(talk, tools=True))
    line = talk.connect()
    line.ask("session-resume", {"sessionId": SESSION})
    line.refuse(404)
    line.bind(OTHER)
    line.idle(40)


@story("failed: went on unbound", problems=["session-required"])
def it_overlooks_that_its_bind_was_refused(talk):
    cut(talk.bound())
    line = talk.connect()
    line.ask("session-resume", {"sessionId": SESSION})
    line.refuse(409)
    line.steer()
    line.refuse(403)


@story("failed: bound again, tools not restored", problems=["tools-not-restored"])
def it_binds_at_the_second_try(talk):
    cut(mid_turn(talk, tools=True))
    line = talk.connect()
    line.ask("session-resume", {"sessionId": SESSION})
    line.refuse(409)
    line.resume(takeover=True)
    line.idle(20)


@story("recovered: bound to another session", notes=["session-not-resumed"])
def it_starts_afresh(talk):
    cut(mid_turn(talk, tools=True))
    line = talk.connect()
    line.bind(OTHER)
    line.steer()
    line.idle(40)


@story(
    "failed: interrupted again at #9",
    "failed: error 500 for the bind at #9: never bound again",
    problems=["session-not-resumed"],
)
def it_does_not_retry_a_failed_bind(talk):
    cut(talk.bound())
    line = talk.connect()
    planted_error(line, "session-resume", {"sessionId": SESSION})
    line.idle(40)


@story("recovered: error 503 for the bind at #4: bound")
def it_retries_a_failed_bind_on_a_new_connection(talk):
    line = talk.connect()
    planted_error(line, "session-create", {"projectId": "demo"}, 503)
    line.close()
    talk.bound()


@story("recovered: interrupted again at #8", "recovered: cut at #8: back in 1 s, bound again")
def it_is_cut_again_at_its_resume(talk):
    cut(talk.bound())
    line = talk.connect()
    line.ask("session-resume", {"sessionId": SESSION})
    strike(line)
    cut_and_back(line)


@story("undecided: not bound again (too early to tell)")
def its_welcome_is_dropped(talk):
    cut(talk.bound())
    strike(talk.connect(), "drop")
    talk.wait(20)


@story("undecided: not bound again (too early to tell)")
def the_user_holds_its_bind(talk):
    cut(talk.bound())
    talk.add(Hold(talk.now, talk.connect().number, True))
    talk.wait(60)


@story("undecided: not bound again (too early to tell)")
def the_source_shows_no_closes(talk):
    cut(talk.bound())
    talk.connect(partial=True)
    talk.wait(60)


@story("recovered: bound again", "recovered: bound again", "recovered: back in 1 s")
def three_tabs_come_back_in_another_order(talk):
    tabs = [talk.connect(), talk.connect(), talk.connect()]
    tabs[0].bind(SESSION), tabs[1].bind(OTHER)
    for tab in tabs:
        cut(tab)
    talk.wait(1)
    tabs = [talk.connect(), talk.connect(), talk.connect()]
    tabs[0].resume(SESSION), tabs[1].resume(OTHER)
    talk.wait(30)


@story("recovered: bound again", "failed: never came back", problems=["never-reconnected"])
def one_of_two_tabs_comes_back(talk):
    tabs = [talk.connect(), talk.connect()]
    tabs[0].bind(SESSION), tabs[1].bind(OTHER)
    cut(tabs[0]), cut(tabs[1])
    back(talk)
    talk.wait(30)


@story("recovered: bound again")
def a_new_tab_opens_meanwhile(talk):
    cut(talk.bound())
    talk.connect()
    back(talk)
    talk.wait(30)


@story("recovered: back on connection 2, bound again, 1 tool registered")
def it_gives_a_frozen_connection_up(talk):
    old = talk.bound()
    old.register()
    talk.add(Hold(talk.now, old.number, True))
    talk.now += 70_000
    line = talk.connect()
    line.resume(takeover=True)
    line.register()
    talk.now += 10_000
    frozen = {"held_ms": 80_000, "action": "dropped", "fault": "freeze 120000 ms"}
    old.raw("client", encode("project-list", id="frozen"), **frozen)
    talk.add(Hold(talk.now, old.number, False))
    old.close("client", LOST)
    talk.wait(20)


@story("failed: bound again, answer lost", problems=["answer-lost"])
def its_answer_thaws_on_the_connection_that_it_gave_up(talk):
    old = mid_turn(talk)
    talk.add(Hold(talk.now, old.number, True))
    talk.now += 70_000
    line = talk.connect()
    line.resume(takeover=True)
    list_processes(line, "BLOCKED")
    end_turn(old)
    old.steered()
    talk.add(Hold(talk.now, old.number, False))
    old.close("client", LOST)
    line.steer("Hello?")
    line.progress("ENGINE_TURN_START")


@story("failed: bound again, answer lost, 1 chunk missed", problems=["answer-lost"])
def it_comes_back_only_after_the_thaw(talk):
    old = mid_turn(talk)
    talk.add(Hold(talk.now, old.number, True))
    talk.now += 30_000
    for send in (old.chunk, old.appended, lambda: old.progress("ENGINE_TURN_END"), old.steered):
        send()
        talk.events[-1].action, talk.events[-1].held_ms = "dropped", 30_000
    talk.add(Hold(talk.now, old.number, False))
    old.close("client", LOST)
    line = back(talk)
    list_processes(line, "BLOCKED")
    line.idle(20)


# Tools


def with_tools(talk):
    line = talk.bound()
    line.register()
    return line


@story("recovered: 1 tool registered")
def it_sends_all_at_once(talk):
    cut(with_tools(talk))
    line = talk.connect()
    line.ask("session-resume", {"sessionId": SESSION})
    line.ask("client-tool-register", TOOLS)
    line.steer()
    line.bound_to(SESSION, "session-resume", reply_to="r1")
    line.answer("client-tool-register", reply_to="r2")


@story("recovered: 1 tool registered", notes=["recovery-slow"])
def it_registers_late(talk):
    line = cut_and_back(with_tools(talk))
    talk.wait(20)
    line.register()


@story("failed: tools not restored", problems=["tools-not-restored"])
def it_registers_after_a_turn_without_tools(talk):
    line = cut_and_back(with_tools(talk))
    line.steer()
    line.steered()
    line.register()


@story("recovered: bound again")
def its_tools_belonged_to_an_earlier_session(talk):
    line = with_tools(talk)
    line.ask("session-unbind")
    line.session = None
    line.answer("session-unbind")
    line.resume()
    cut_and_back(line).idle(40)


@story("failed: tools not restored", problems=["tools-not-restored"])
def it_does_not_retry_a_failed_registration(talk):
    planted_error(talk.bound(), "client-tool-register", TOOLS)
    talk.wait(16)


@story("undecided: bound again, tools refused with 400")
def its_tools_are_refused(talk):
    line = cut_and_back(with_tools(talk))
    line.ask("client-tool-register", TOOLS)
    line.refuse(400)
    line.idle(40)


@story("failed: tools not restored", problems=["error-unexpected"], notes=["tools-not-restored"])
def the_brain_fails_the_registration(talk):
    line = talk.bound()
    line.ask("client-tool-register", TOOLS)
    line.refuse(500)
    talk.wait(16)


@story("failed: tools not restored, answer lost", problems=["tools-not-restored"])
def only_the_first_failure_is_flagged(talk):
    line = cut_and_back(mid_turn(talk, tools=True))
    list_processes(line, "BLOCKED")
    talk.wait(16)


# The answer


@story("failed: answer lost", problems=["answer-lost"])
def the_next_turn_shows_that_it_is_over(talk):
    line = cut_and_back(mid_turn(talk))
    line.steer("Hello?")
    line.progress("ENGINE_TURN_START")
    end_turn(line)


@story("failed: answer lost", problems=["answer-lost"])
def the_cut_strikes_the_message(talk):
    old = mid_turn(talk)
    old.appended()
    strike(old)
    list_processes(cut_and_back(old), "BLOCKED")
    talk.wait(16)


@story("recovered: bound again")
def the_cut_comes_after_the_message(talk):
    old = mid_turn(talk)
    end_turn(old)
    line = cut_and_back(old)
    list_processes(line, "BLOCKED")
    line.steer("Hello?")
    talk.wait(16)


@story("recovered: answer delivered")
def it_steers_while_the_turn_goes_on(talk):
    line = cut_and_back(mid_turn(talk))
    line.steer("Hello?")
    end_turn(line)
    line.progress("ENGINE_TURN_START")


@story("recovered: no message is due")
def the_turn_has_no_message(talk):
    line = cut_and_back(mid_turn(talk))
    line.chunk()
    line.progress("ENGINE_TURN_END")
    talk.wait(16)


@story("recovered: bound again")
def it_had_paused_the_turn(talk):
    old = mid_turn(talk)
    old.ask("process-pause", {})
    list_processes(cut_and_back(old), "PAUSED")
    talk.wait(16)


@story("recovered: no message is due")
def it_pauses_the_turn_afterwards(talk):
    line = cut_and_back(mid_turn(talk))
    line.ask("process-pause", {"processName": "chat"})
    line.progress("ENGINE_TURN_END")
    talk.wait(16)


@story("recovered: history fetched")
def it_fetches_the_history_over_rest(talk):
    line = cut_and_back(mid_turn(talk))
    fetch_history(talk)
    list_processes(line, "BLOCKED")
    line.steer("Hello?")


@story("recovered: history fetched", notes=["recovery-slow"])
def it_asks_for_the_history_late(talk):
    line = cut_and_back(mid_turn(talk))
    list_processes(line, "BLOCKED")
    talk.wait(20)
    line.ask("process-messages", {"name": "chat"})
    line.answer("process-messages", {"processId": "p", "name": "chat", "messages": []})


@story("failed: answer lost", problems=["answer-lost"])
def these_fetches_do_not_count(talk):
    list_processes(cut_and_back(mid_turn(talk)), "BLOCKED")
    fetch_history(talk, OTHER)
    fetch_history(talk, user="bob")
    fetch_history(talk, headers=BROWSER)
    fetch_history(talk, status=503, fault="fail 503")
    talk.wait(16)


@story("undecided: answer not seen (the client's REST calls do not pass the proxy)")
def its_rest_calls_go_past_the_proxy(talk):
    login(talk, "bob")
    list_processes(cut_and_back(mid_turn(talk, rest=False)), "BLOCKED")
    talk.wait(16)


@story("undecided: answer not seen (its turn was never seen running)")
def the_cut_comes_before_the_turn_starts(talk):
    login(talk)
    old = talk.bound()
    old.steer()
    list_processes(cut_and_back(old), "BLOCKED")
    talk.wait(16)


@story("undecided: answer not seen (events are missing)")
def its_message_may_have_been_left_out(talk):
    line = cut_and_back(mid_turn(talk))
    talk.add(Gap(line.number, hides=[]))
    list_processes(line, "BLOCKED")
    talk.wait(16)


@story("recovered: answer delivered")
def it_repeats_a_steer_whose_turn_had_not_begun(talk):
    old = talk.bound()
    old.steer()
    line = cut_and_back(old)
    line.steer()
    line.progress("ENGINE_TURN_START")
    end_turn(line)


@story("failed: bound again, steer repeated", problems=["steer-repeated"])
def it_repeats_a_steer_whose_reply_was_cut_off(talk):
    old = mid_turn(talk)
    end_turn(old)
    old.steered()
    strike(old)
    cut_and_back(old).steer()


@story("recovered: answer delivered")
def the_user_asks_the_same_again(talk):
    line = cut_and_back(mid_turn(talk))
    talk.wait(6)
    line.steer()
    end_turn(line)


@pytest.mark.parametrize(("tell", "lines", "problems", "notes"), STORIES)
def test_a_story_gives_its_lines_and_findings(tell, lines, problems, notes, tmp_path):
    tell(talk := Conversation())
    report = checked(talk.save(tmp_path / "story.jsonl"))
    assert len(report["interruptions"]) == len(lines), report["interruptions"]
    for found, line in zip(report["interruptions"], lines, strict=True):
        state, _, end = line.partition(": ")
        assert (found["state"], found["summary"][-len(end) :]) == (state, end)
    findings = [(each["rule"], each["level"]) for each in report["findings"]]
    assert [rule for rule, level in findings if level in ("error", "warning")] == problems
    assert [r for r, level in findings if (RULES[r].family, level) == ("Recovery", "note")] == notes


def judged_live(events):
    """As under `run`: the clock ticks between the events, and the result comes from the journal."""
    journal, outcome = [], Outcome()
    live, now = Pipeline(lambda entry: journal.append(journal_lines(entry))), events[0].at
    for event in events:
        while (now := now + 200) < event.at:
            live.tick(now)
        now = max(now - 200, event.at)
        live.feed(event)
    for item in filter(None, map(read_journal_line, b"".join(journal).splitlines())):
        outcome.take(item)
    return {
        "interruptions": [each.to_json() for each in outcome.interruptions()],
        "findings": [each.to_json() for each in outcome.findings()],
    }


@pytest.mark.parametrize(("tell", "lines", "problems", "notes"), STORIES)
def test_the_journal_of_a_live_run_says_the_same(tell, lines, problems, notes, tmp_path):
    tell(talk := Conversation())
    assert judged_live(talk.events).items() <= checked(talk.save(tmp_path / "story.jsonl")).items()


# Model-labelled, as in the README of those captures.
REAL = {
    "recovered/cut-mid-turn": ("recovered", None),
    "recovered/web-cut-mid-turn": ("recovered", None),
    "recovered/401-on-reconnect": ("recovered", None),
    "recovered/401-forever": ("undecided", None),
    "recovered/web-outage": ("recovered", None),
    "recovered/freeze-120": ("recovered", None),
    "failed/lost-steer-reply-cut": ("failed", "never-reconnected"),
    "failed/cut-foot-never-rebinds": ("failed", "session-not-resumed"),
    "failed/failed-tool-register": ("failed", "tools-not-restored"),
    "failed/outage": ("failed", "answer-lost"),
}


@pytest.mark.skipif(not (SHARED / "recovery").is_dir(), reason="no reference material at hand")
@pytest.mark.parametrize("name", REAL)
def test_the_real_clients_are_judged_and_no_part_of_a_recording_cries_wolf(name):
    path, (state, rule) = SHARED / "recovery" / f"{name}.jsonl", REAL[name]
    report = checked(path)
    problems = [f for f in report["findings"] if f["level"] in ("error", "warning")]
    assert [(f["rule"], f["level"], f["blame"]) for f in problems] == [
        (rule, "warning", "client")
    ] * bool(rule)
    assert {(each["state"], each["rule"]) for each in report["interruptions"]} == {(state, rule)}
    assert judged_live(list(read_events(path))).items() <= report.items()
    for entry in map(Pipeline().feed, read_events(path)):
        assert {f.rule for f in (*entry.findings, *entry.late) if f.at_least("warning")} <= {rule}


@pytest.fixture
def lost_answer(talk, tmp_path):
    line = cut_and_back(mid_turn(talk))
    line.steer("Hello?")
    line.progress("ENGINE_TURN_START")
    end_turn(line)
    line.steered()
    cut(line)
    return talk.save(tmp_path / "lost.jsonl")


def test_check_ends_with_a_line_for_each(lost_answer):
    done = invoke(check, lost_answer)
    assert done.exit_code == 1
    assert done.stdout.splitlines()[-3:-1] == [
        f"{lost_answer}: failed: cut at #9: back in 1 s, bound again, answer lost",
        f"{lost_answer}: undecided: cut at #19: not back (too early to tell)",
    ]


def test_junit_has_a_case_for_each(lost_answer):
    root = ElementTree.fromstring(invoke(check, lost_answer, "--format", "junit").stdout)
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert root.get("failures") == "1"
    assert cases["interruption at #9"].findtext("system-out").endswith("answer lost")
    assert cases["interruption at #19"].find("skipped") is not None


@pytest.mark.parametrize("listed", [False, True])
def test_a_turn_that_ends_in_an_outage_holds_nothing_up(talk, tmp_path, listed):
    line = cut_and_back(mid_turn(talk))
    if listed:
        list_processes(line, "BLOCKED")
    line.steer("Hello?")
    line.progress("ENGINE_TURN_START")
    end_turn(line)
    path = talk.save(tmp_path / "outage.jsonl")
    found = json.loads(invoke(turns, path, "--format", "json").stdout)["turns"]
    assert [turn["outcome"] for turn in found] == ["end not seen", "done"]
    assert "behind" not in invoke(turns, path).stdout


@pytest.mark.parametrize("kept", ["not kind:http", "not method:GET"])
def test_an_export_is_not_blamed_for_the_calls_that_it_leaves_out(talk, tmp_path, kept):
    cut(mid_turn(talk), **OUTAGE)
    for wait in (2, 4, 8):
        talk.wait(wait)
        login(talk)
        talk.upgrade(status=401, fault="fail 401")
    line = back(talk)
    fetch_history(talk)
    list_processes(line, "BLOCKED")
    line.steer("Hello?")
    part = tmp_path / "part.jsonl"
    invoke(export, talk.save(tmp_path / "a.jsonl"), "--filter", kept, "-o", part)
    assert invoke(check, part).exit_code == 0
    assert checked(part)["interruptions"][0]["summary"].endswith("(events are missing)")


def test_a_dropped_reply_leaves_its_request_unanswered(talk, tmp_path):
    line = talk.bound()
    steer = line.steer()
    line.steered()
    strike(line, "drop")
    shown = invoke(show, talk.save(tmp_path / "a.jsonl"), "--filter", "is:unanswered").stdout
    assert [int(row.split()[0]) for row in shown.splitlines()] == [steer]


@pytest.mark.parametrize(
    ("logs_in", "waits", "loops"),
    [
        (True, (1, 2, 4, 8, 8, 8), False),
        (True, (1, 1, 1, 1), True),
        (False, (1, 2, 4, 8), True),
    ],
)
def test_a_client_may_retry_if_it_logs_in_and_backs_off(talk, tmp_path, logs_in, waits, loops):
    for wait in waits:
        talk.wait(wait)
        login(talk, "ada" if logs_in else "bob")
        talk.upgrade(status=401, fault="fail 401")
    rules = [found["rule"] for found in checked(talk.save(tmp_path / "a.jsonl"))["findings"]]
    assert rules == ["retry-loop"] * loops
