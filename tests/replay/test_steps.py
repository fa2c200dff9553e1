"""The steps that a shrink prints."""

from vance_inspect.replay.reproduce.attempt import Attempt
from vance_inspect.replay.reproduce.steps import steps_of
from vance_inspect.replay.reproduce.verdict import BugVerdict


def steps(talk):
    [(rule, event)] = talk.problems
    run = Attempt([BugVerdict(rule, event, "reproduced", "", event)], [], [], talk.events)
    return [step.partition(" {")[0] for step in steps_of(run, None)]


def unanswered_ping(talk, line):
    line.client("ping", {"clientTimestamp": int(talk.now)}, id="replay-ping-1")
    talk.wait(11)


def test_a_keep_alive_that_only_shows_the_fault_is_no_step(talk):
    line = talk.bound()
    line.steer()
    line.progress("ENGINE_TURN_START")
    talk.wait(5)
    line.ask("process-pause", {})
    unanswered_ping(talk, line)
    assert steps(talk) == ["session-create", "process-steer", "5 s into the turn, process-pause"]


def test_a_keep_alive_that_is_the_fault_is_a_step(talk):
    unanswered_ping(talk, talk.connect())
    assert steps(talk) == ["ping"]
