"""What `explore` covers, what it leaves alone, and how it ends."""

import asyncio
import re
import signal

import pytest

from tests.support.command import COMMAND
from tests.support.gateway import MockGateway
from tests.support.live import background, client, until
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.demo.state import RefusalError
from vance_inspect.explore.cases import Cases
from vance_inspect.explore.payloads import Known
from vance_inspect.explore.toolkit import Toolkit


async def open_sessions(brain):
    async with client(brain.url, brain.token()) as peer:
        listed = (await peer.ask("session-list", {})).data["sessions"]
    return [each["sessionId"] for each in listed if each["status"] != "CLOSED"]


async def test_a_healthy_brain_has_no_bug_and_keeps_the_users_session(explore, brain):
    async with client(brain.url, brain.token()) as user:
        own = (await user.ask("session-create", {"projectId": "lab"})).data["sessionId"]
    writes = []
    brain.overrides |= dict.fromkeys(("daemon-register", "process-steer"), writes.append)
    done = await explore(brain, "--guest", "bob", "--budget", 40)
    coverage = done.report["coverage"]
    assert (done.returncode, done.report["bugs"], writes) == (0, [], [])
    assert {"envelope", "logout", "process-create", "session-resume"} < set(coverage["succeeded"])
    assert "404" in coverage["refused"]["inbox-item"]
    assert "--allow-writes" in coverage["skipped"]["daemon-register"]
    assert "--prompt" in coverage["skipped"]["process-steer"]
    assert any("need --prompt" in note for note in coverage["notes"])
    assert all(coverage["phases"][name]["done"] for name in ("fields", "sequences", "races"))
    assert await open_sessions(brain) == [own]


async def test_a_healthy_brain_has_no_bug_in_any_moment(explore, brain):
    prompts = ("--prompt", "Think for 2.5 s", "--prompt", "Please call client_echo {}")
    done = await explore(brain, *prompts, only=["process-pause", "logout", "process-list"])
    assert (done.returncode, done.report["bugs"], done.report["unconfirmed"]) == (0, [], [])
    assert done.report["coverage"]["phases"]["moments"] == {"done": 14, "cases": 18}
    assert sum("too short" in note for note in done.report["coverage"]["notes"]) == 1


def test_without_a_prompt_no_case_has_one_and_only_binds_and_reads_name_the_project():
    toolkit = Toolkit(Known("the-project"))
    cases = Cases(toolkit, {each.type for each in toolkit.types}, guest=True, seed=1)
    every = (*cases.fields(), *cases.sequences(), *cases.races(), *cases.random())
    probes = {probe for case in every for probe in case.probes}
    assert len(probes) > 2000
    assert not any(probe.prompts or probe.has("reaches-beyond-session") for probe in probes)
    assert all(p.has("binds", "reads-only") for p in probes if "the-project" in repr(p.data))


@pytest.mark.parametrize("method", ["DELETE", "POST"])
async def test_a_brain_that_deletes_or_archives_sessions_gets_no_logout(explore, brain, method):
    class Deleting(MockGateway):
        async def handle(self, head, reader, writer):
            if "/sessions/" in head:
                status = 204 if head.startswith(method) else 403
                return await self.refuse(head, reader, writer, status)
            return await super().handle(head, reader, writer)

    async with Deleting(brain) as gateway:
        done = await explore(gateway, only=["ping"])
    deleted = re.findall(rf"{method} /vance/brain/acme/sessions/(\w+)", "".join(gateway.heads))
    assert (done.returncode, "did not confirm" in done.stderr) == (0, False)
    assert sorted(await open_sessions(brain)) == sorted(deleted) != []


@pytest.mark.parametrize(
    ("arguments", "settings", "said"),
    [
        ((), {"project": "none-such"}, 'cannot create a session in "none-such"'),
        ((), {"VANCE_PASSWORD": "wrong"}, "refused the login of ada"),
        (("--guest", "bob"), {"VANCE_GUEST_PASSWORD": ""}, "set VANCE_GUEST_PASSWORD"),
        (("--only", "pnig"), {}, 'clients send no type "pnig"'),
        (("--only", "daemon-register"), {}, "--allow-writes sends it"),
        (("--budget", "0.001"), {}, "before anything was tested"),
    ],
)
async def test_a_search_that_can_test_nothing_says_why(explore, brain, arguments, settings, said):
    done = await explore(brain, *arguments, **settings)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


async def test_a_type_that_never_reaches_its_handler_is_not_fine(explore, brain):
    def refuse(data):
        raise RefusalError(400, "Unknown message type")

    brain.overrides["projectgroup-list"] = refuse
    done = await explore(brain, only=["projectgroup-list"])
    assert (done.returncode, "turned every request away" in done.stderr) == (2, True)


async def test_a_brain_that_goes_away_is_told_what_was_sent_last(explore):
    brain, stopping = await StandInBrain().__aenter__(), []

    def crash(data):
        stopping.append(asyncio.ensure_future(brain.__aexit__()))
        raise asyncio.CancelledError

    brain.overrides["projectgroup-list"] = crash
    done = await explore(brain, only=["projectgroup-list"])
    await asyncio.gather(*stopping)
    assert (done.returncode, done.report["bugs"]) == (2, [])
    assert re.search(r"went away.*\nSent last:\n.*projectgroup-list", done.stderr), done.stderr


async def test_a_brain_that_stops_making_sessions_is_not_fine(explore, brain):
    def refuse(data):
        raise RefusalError(429, "Too many sessions")

    def break_down(data):
        brain.overrides["session-create"] = refuse
        return {"groups": []}

    brain.overrides["projectgroup-list"] = break_down
    done = await explore(brain, only=["projectgroup-list"])
    assert (done.returncode, "Too many sessions" in done.report["error"]) == (2, True)


async def test_ctrl_c_keeps_what_was_found_and_closes_the_sessions(tmp_path):
    async with StandInBrain(bugs=["lost-effect"]) as brain:
        login = ("--to", brain.url, "--tenant", "acme", "--user", "ada", "--project", "lab")
        command = (COMMAND, "explore", *login, "--out", tmp_path)
        async with background(*command, ready=r"--seed (\d+)") as running:
            await until(lambda: "confirmed" in running.stderr)
            assert await running.stop(signal.SIGINT) == 130
        assert await open_sessions(brain) == []
    (recording,) = tmp_path.iterdir()
    assert f"recording: {recording}" in running.stdout
