import asyncio
import contextlib

from tests.support.command import run
from tests.support.live import recorded
from tests.tui.driver import User
from tests.tui.terminal import Terminal
from vance_inspect import check
from vance_inspect.client.caller import Caller
from vance_inspect.client.log import TrafficLog
from vance_inspect.client.login import Logins
from vance_inspect.client.target import Target
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.tui.app import InspectApp
from vance_inspect.tui.connected import ClientScreen, ClientSource

STEER = '{"type": "process-steer", "data": {"processName": "chat", "content": "Hello"}}'


@contextlib.asynccontextmanager
async def connected(tape):
    async with StandInBrain() as brain:
        client = Caller(Logins(Target(brain.url), {None: brain.token()}), TrafficLog(tape))
        app = InspectApp(ClientSource(client), ClientScreen)
        await client.open("observatory")
        async with app.run_test(size=(120, 50), notifications=True) as pilot:
            await (user := User(pilot)).sees("Send a frame")
            yield user
        await client.close()
        client.log.close()


async def test_the_command_opens_the_composer_on_a_bound_connection(tmp_path):
    def use(*arguments):
        with Terminal("connect", *arguments, "--record", tmp_path / "own.jsonl") as terminal:
            terminal.expect("Send a frame")
            terminal.press("\x13")
            terminal.expect("Weather Station")
            terminal.press("\x03")
            return terminal.ended()

    async with StandInBrain() as brain:
        arguments = brain.url, "--token", brain.token(), "--project", "observatory"
        assert await asyncio.to_thread(use, *arguments) == 0
    assert check(tmp_path / "own.jsonl").findings == []
    assert recorded(tmp_path / "own.jsonl")[-1]["code"] == 1000


async def test_a_failed_login_or_a_missing_terminal_is_a_plain_message():
    def use(*arguments):
        with Terminal("connect", *arguments) as terminal:
            terminal.expect("expired")
            return terminal.ended()

    async with StandInBrain() as brain:
        assert await asyncio.to_thread(use, brain.url, "--token", brain.token(lifetime=-90)) == 2
    assert "needs a terminal" in run("connect", brain.url, "--token", "t").stderr


async def test_frames_are_a_clients_own_and_an_ended_connection_is_made_anew(tmp_path):
    async with connected(tape := tmp_path / "own.jsonl") as user:
        assert "to the Brain" not in user.screen
        user.app.screen.editor.load_frame(STEER)
        await user.press("ctrl+s")
        await user.sees("the reply is", "BLOCKED")
        await user.press("escape")
        await user.sees("REC own.jsonl")
        await user.press("K")
        await user.fill(cut=True)
        await user.press("ctrl+s")
        await user.sees("sending a frame reconnects")
        await user.press("i", "ctrl+s")
        await user.sees("403")
        await user.press("escape")
        await user.until(lambda: not user.app.source.problem)
    assert [(f.rule, f.connection, f.blame) for f in check(tape).problems] == [
        ("session-required", 2, "client")
    ]
    assert [close["code"] for close in recorded(tape, "close")] == [1006, 1000]


async def test_what_was_sent_replays_with_the_connections_own_token(tmp_path):
    async with connected(tmp_path / "own.jsonl") as user:
        await user.press("escape", "R")
        await user.sees("no password")
        await user.press("ctrl+s")
        await user.sees("Same behaviour")
