"""Steps of a conversation that is interrupted, as the proxy records them."""

from tests.support.conversation import PROCESS, SESSION, token
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import LOST, Http

BRAIN = "http://localhost:9990/brain/acme"
BROWSER = {"User-Agent": "Mozilla/5.0"}


def login(talk, user="ada", status=200, **fields):
    return talk.add(Http(talk.now, "POST", f"{BRAIN}/access/{user}", status, **fields))


def fetch_history(talk, session=SESSION, user="ada", status=200, headers=None, **fields):
    sent = [("Authorization", f"Bearer {token(sub=user)}"), *(headers or {}).items()]
    url = f"{BRAIN}/sessions/{session}/messages"
    return talk.add(Http(talk.now, "GET", url, status, request_headers=sent, **fields))


def mid_turn(talk, *, rest=True, tools=False, **options):
    """A connection whose steer "Why?" is being answered."""
    if rest:
        login(talk)
    line = talk.bound(**options)
    if tools:
        line.register()
    line.steer()
    line.progress("ENGINE_TURN_START")
    line.chunk()
    return line


def end_turn(line):
    line.appended()
    return line.progress("ENGINE_TURN_END")


def strike(line, fault="cut"):
    """The latest frame is the one that the fault keeps from its receiver."""
    frame = line.talk.events[-1]
    frame.action, frame.fault = "dropped", fault


def cut(line, fault="cut"):
    return line.close("brain", LOST, action="injected", fault=fault)


def back(talk, **options):
    talk.wait(1)
    line = talk.connect(**options)
    line.resume()
    return line


def cut_and_back(line, **options):
    cut(line)
    return back(line.talk, **options)


def planted_error(line, type, data, code=500):
    """A request that `--fail` answers."""
    fault = f"fail {code}"
    line.ask(type, data)
    strike(line, fault)
    error = encode("error", {"errorCode": code, "errorMessage": "No."}, reply_to=line.last_id)
    return line.raw("brain", error, action="injected", fault=fault)


def list_processes(line, status):
    line.ask("process-list")
    process = {"id": PROCESS, "name": "chat", "thinkEngine": "e", "status": status}
    return line.answer("process-list", {"processes": [process]})
