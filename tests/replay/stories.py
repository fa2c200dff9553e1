"""Recordings of timing faults, as a stand-in on a fast clock would give them."""

from tests.support.conversation import Conversation
from vance_inspect.demo.brain import StandInBrain

CLOCK = 50
"""Control pings come every 0.4 s, and a turn is dead after 2.4 s."""
PING = 20 / CLOCK


def stand_in(*bugs, **options):
    return StandInBrain(bugs=bugs, clock=CLOCK, **options)


def bound(talk=None, session=None, project="observatory", clock=CLOCK):
    line = (talk or Conversation()).upgrade(deadlines={"turn": 120 / clock})
    line.welcome(displayName="ada")
    line.ask("session-create", {"projectId": project})
    line.bound_to(session or "sess_" + "a1" * 16, "session-create")
    return line


def small_talk(line, requests):
    for _ in range(requests):
        line.ask("project-list", {})
        line.answer("project-list", {"projects": []})


def late_pause(line=None, prompt="Think for 3 s", after=0.6, **more):
    line = line or bound(clock=1)  # On a fast one, a turn that is silent so long is dead.
    line.steer(prompt, **more)
    line.progress("ENGINE_TURN_START")
    line.talk.wait(after)
    line.ask("process-pause", {})
    for _ in range(2):
        line.talk.wait(PING)
        line.control("brain", "ping")
        line.control("client", "pong")
    line.talk.wait(PING)
    line.close("brain", 4500, "Failed to send message within the configured send limit")
    return line.talk


def blocked_client(line=None):
    line = line or bound()
    line.register()
    line.steer("Please call client_echo {}")
    line.progress("ENGINE_TURN_START")
    line.invoke()
    for _ in range(2):
        line.talk.wait(PING)
        line.control("brain", "ping")
    line.talk.wait(PING)
    line.close("brain", 4500, "Failed to send message within the configured send limit")
    return line.talk


def dead_turn(line=None, prompt="Now hang."):
    line = line or bound()
    line.steer(prompt)
    line.progress("ENGINE_TURN_START")
    line.talk.wait(125 / CLOCK)
    line.close()
    return line.talk


def broken(line=None, type="process-list", data=None, code=500):
    line = line or bound()
    line.ask(type, data or {})
    line.refuse(code)
    return line.talk
