"""A file is replaced only when there is something to put in it, and none is left empty."""

import shlex

import pytest

import vance_inspect
from tests.support.command import run
from tests.support.conversation import ROOT
from tests.support.live import client, mitmdump, proxy, recorded

NOWHERE = "http://127.0.0.1:1"
FAULTY = ROOT / "recordings" / "faulty.jsonl"
NOTHING_TO_WRITE = [
    f"reproduce mistyped.jsonl --to {NOWHERE} --token t --record FILE",
    f"reproduce mistyped.jsonl --to {NOWHERE} --token t --shrink FILE",
    f"replay mistyped.jsonl --to {NOWHERE} --token t --record FILE",
    f"replay {FAULTY} --to {NOWHERE} --user ada --record FILE",
    f"send project-list --to {NOWHERE} --tenant acme --user ada --record FILE",
    f"run --to {NOWHERE} -o FILE -- ./no-interpreter",
    f"run --to {NOWHERE} --record FILE -- ./no-interpreter",
    "export mistyped.jsonl -o FILE",
    "learn . -o FILE",
]


@pytest.mark.parametrize("line", NOTHING_TO_WRITE, ids=lambda line: line.split()[0])
@pytest.mark.parametrize("name", ["keep.jsonl", "new.jsonl"])
def test_a_command_with_nothing_to_write_changes_no_file(tmp_path, monkeypatch, line, name):
    monkeypatch.setenv("VANCE_PASSWORD", "secret")
    (tmp_path / "keep.jsonl").write_text("mine")
    (tmp_path / "no-interpreter").write_text("#!/no/such/shell\n")
    (tmp_path / "no-interpreter").chmod(0o755)
    done = run(*shlex.split(line.replace("FILE", f"{name} --force")), cwd=tmp_path)
    assert (done.returncode, "Usage:" in done.stderr) == (2, False), done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["keep.jsonl", "no-interpreter"]
    assert (tmp_path / "keep.jsonl").read_text() == "mine"


async def test_the_proxy_replaces_a_recording_at_the_first_event(brain, tape):
    tape.write_text("mine")
    async with proxy(brain.url, "--record", tape, "--force") as running:
        assert tape.read_text() == "mine"
        async with client(running.url, brain.token()):
            pass
    assert recorded(tape)[0]["kind"] == "handshake"


async def test_the_addon_keeps_a_recording_if_no_traffic_comes(tmp_path, tape):
    tape.write_text("mine")
    async with mitmdump(f"reverse:{NOWHERE}", tmp_path, vance_record=tape, vance_force="true"):
        pass
    assert tape.read_text() == "mine"


def test_python_keeps_a_recording_if_the_brain_is_not_there(tape):
    tape.write_text("mine")
    with pytest.raises(vance_inspect.InspectError):
        vance_inspect.connect(
            NOWHERE, tenant="acme", user="ada", password="secret", record=tape, force=True
        )
    assert tape.read_text() == "mine"
