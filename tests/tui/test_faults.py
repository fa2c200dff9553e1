"""What faults do to a connection, as the screen shows it."""

import asyncio
import json

import httpx
import pytest

from tests.support.command import run
from tests.support.conversation import SHARED
from tests.support.live import client
from tests.tui.driver import viewing, watching
from vance_inspect.proxy.faults.fault import Fault


async def test_a_freeze_shows_what_waits_and_for_how_long():
    faults = [Fault("freeze", "type:project-list", "600000")]
    async with (
        watching(size=(80, 24), faults=faults) as user,
        client(user.url, user.brain.token()) as ada,
    ):
        await ada.send("project-list")
        await ada.send("session-list", {})
        await user.sees("‖ freeze: c1 project-list waits ")
        await user.press("6")
        await user.sees("c1 project-list and 1 more frame: freeze 600000 ms", " s to go.")
        await user.until(lambda: "Waiting for 0 s" not in user.screen)
        await user.proxy.control.close(1, 1006, "")
        await user.until(lambda: "waits" not in user.screen)


async def test_a_dropped_call_and_an_outage_show_as_waits():
    faults = [Fault("drop", "kind:http nth:1"), Fault("outage", "kind:http nth:2", "600000")]
    async with watching(faults=faults) as user, httpx.AsyncClient(trust_env=False) as http:
        url = f"{user.url}/brain/acme/projects?token=hunter2"
        first = asyncio.create_task(http.get(url, timeout=60))
        await user.press("6")
        await user.sees("GET /brain/acme/projects: drop")
        await user.press("g")
        await user.sees("until its client gives up")
        assert "hunter2" not in user.screen
        await asyncio.gather(first, http.get(url), return_exceptions=True)
        await user.sees("‖ outage: every client waits")


async def test_the_proxys_doings_come_from_the_proxy_and_the_recovery_is_shown():
    faults = [Fault("fail", "type:session-list", "409"), Fault("cut", "type:project-list")]
    async with watching(size=(160, 50), faults=faults) as user:
        async with client(user.url, user.brain.token(), bind=True) as ada:
            session = (await ada.ask("session-list", {})).session_id
            await ada.send("project-list")
            await ada.socket.wait_closed()
        await user.sees("⇠ proxy  error", "⇠ proxy  close", "1006 cut by the proxy")
        assert "← brain  close" not in user.screen
        await user.press("3")
        await user.sees("cut by the proxy", "undecided: cut at #")
        async with client(user.url, user.brain.token()) as again:
            await again.ask("session-resume", {"sessionId": session})
            await user.sees("recovered: cut at #", "bound again")


async def test_a_dropped_reply_leaves_its_request_open_and_a_deliberate_frame_is_marked(
    talk, tmp_path
):
    ada = talk.connect()
    ada.ask("project-list")
    ada.answer("project-list", {"projects": []}, action="dropped")
    ada.raw("client", "{broken", deliberate=True)
    async with viewing(talk.save(tmp_path / "a.jsonl")) as user:
        await user.press("G")
        await user.sees("[deliberate] {broken", "Sent on purpose")
        await user.press("k")
        await user.sees("would have answered #3")
        await user.press("3")
        await user.sees("Open requests", "#3 project-list")


@pytest.mark.skipif(not (SHARED / "recovery").is_dir(), reason="no reference material at hand")
@pytest.mark.parametrize("folder", ["recovered", "failed"])
async def test_real_recoveries_show_as_check_reports_them(folder):
    paths = sorted((SHARED / "recovery" / folder).iterdir())
    reports = json.loads(run("check", *paths, "--format", "json").stdout)["files"]
    assert len(reports) == len(paths) > 0
    for path, report in zip(paths, reports, strict=True):
        async with viewing(path, size=(199, 50)) as user:
            index = user.main.index
            shown = [(g.rule, g.level, n) for g in index.findings.groups() for n in g.events]
            assert sorted(shown) == sorted(
                (each["rule"], each["level"], each["event"]) for each in report["findings"]
            )
            recoveries = [each.to_json() for each in index.connections.interruptions.values()]
            assert recoveries == report["interruptions"]
            await user.press("3")
            await user.sees(*(each["summary"][:60] for each in recoveries))


@pytest.mark.skipif(not (SHARED / "recovery").is_dir(), reason="no reference material at hand")
async def test_a_turn_that_ended_in_an_outage_is_not_shown_as_running():
    async with viewing(SHARED / "recovery/failed/outage.jsonl", size=(160, 50)) as user:
        await user.press("3")
        await user.sees("▲ failed: outage at #")
        await user.press("4")
        await user.sees("end not seen")
        assert "not ended" not in user.screen
        assert " open" not in user.screen
