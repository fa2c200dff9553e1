import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Saving writes to the current folder; copying must not reach the desktop's clipboard."""
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "TMUX", "TERM_PROGRAM", "VTE_VERSION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")


@pytest.fixture
def bug(talk, tmp_path):
    """A chat turn (7 to 15), a ping, and on a second connection two faults (20 and 22)."""
    ada = talk.bound()
    ada.register()
    ada.steer("Why is the sky blue?")
    ada.progress("ENGINE_TURN_START")
    ada.invoke()
    ada.result(result={"text": "Rayleigh"})
    ada.chunk("Short waves ")
    ada.chunk("scatter more.")
    ada.appended("Short waves scatter more.")
    ada.progress("ENGINE_TURN_END")
    ada.steered()
    ada.ask("ping", {"clientTimestamp": 1})
    ada.answer("pong", {"clientTimestamp": 1, "serverTimestamp": 2})
    grace = talk.connect(user="grace", profile="web")
    grace.ask("session-create", {"projectId": 7})
    grace.refuse(400)
    grace.ask("proces-list")
    return talk.save(tmp_path / "bug.jsonl")
