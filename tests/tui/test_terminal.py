"""The real command, in a real terminal."""

import signal

import pytest

from tests.support.command import run
from tests.support.live import alive, until
from tests.tui.terminal import Terminal

ENDINGS = {
    "q": lambda terminal: terminal.press("q"),
    "ctrl+c": lambda terminal: terminal.press("\x03"),
    "kill": lambda terminal: terminal.process.send_signal(signal.SIGKILL),
    "hang-up": Terminal.hang_up,
}


@pytest.mark.parametrize(
    ("command", "ending"),
    [("demo", "ctrl+c"), ("demo", "hang-up"), ("demo", "kill"), ("view", "q"), ("view", "kill")],
)
async def test_no_process_is_left_behind(bug, command, ending):
    arguments = [bug, "--follow"] if command == "view" else []
    with Terminal(command, *arguments) as terminal:
        terminal.expect("welcome")
        [child] = terminal.children
        ENDINGS[ending](terminal)
        assert terminal.ended() == (-signal.SIGKILL if ending == "kill" else 0)
        await until(lambda: not alive(child))


def test_stdin_is_read_while_keys_come_from_the_terminal(bug):
    with bug.open() as file, Terminal("view", "-", stdin=file) as terminal:
        terminal.expect("22 events")
        terminal.press("/connection:2\r")  # All at once, as when it is pasted.
        terminal.expect("5 of 22 events")
        terminal.press("q")
        assert terminal.ended() == 0


def test_an_unreadable_file_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("Dear diary")
    with Terminal("view", "notes.txt") as terminal:
        assert terminal.ended() == 2
        assert "vance-inspect: notes.txt is not a recording" in terminal.text


def test_without_a_terminal_it_says_so(bug):
    for path, words in ((bug, "needs a terminal"), ("missing.jsonl", "cannot read missing.jsonl")):
        done = run("view", path)
        assert (done.returncode, words in done.stderr) == (2, True)
