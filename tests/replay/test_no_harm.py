"""A replay touches only what it made."""

import asyncio
import json
import signal
from contextlib import asynccontextmanager

import pytest

import vance_inspect
from tests.replay import stories
from tests.replay.stories import bound, broken
from tests.support.command import COMMAND, run
from tests.support.conversation import Conversation, token
from tests.support.live import recorded, until
from tests.tui.driver import viewing
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.demo.state import RefusalError
from vance_inspect.protocol.envelope import encode
from vance_inspect.recording.events import Http

ITEM = "c3" * 12


class WatchedBrain(StandInBrain):
    def __init__(self, **options):
        super().__init__(**options)
        self.calls = []

    async def _route(self, request):
        if not request.wants_websocket:
            self.calls.append(request.path.removeprefix("/brain/acme/"))
        return await super()._route(request)

    @property
    def sessions(self):
        return self._state.sessions

    @property
    def open_sessions(self):
        return [id for id, session in self.sessions.items() if not session.closed]


@pytest.fixture
async def brain(monkeypatch):
    monkeypatch.setenv("VANCE_PASSWORD", "any")
    async with WatchedBrain() as brain:
        yield brain


@asynccontextmanager
async def at_work(brain, user="ada", **where):
    """The user's own client."""
    options = {"token": brain.token(user)} | (where or {"project": "observatory"})
    client = await asyncio.to_thread(vance_inspect.connect, brain.url, **options)
    try:
        yield client
    finally:
        await asyncio.to_thread(client.close)


async def idle_session(brain):
    async with at_work(brain) as client:
        session = client.session
    await until(lambda: not brain.sessions[session].clients)
    return session


async def command(name, talk, brain, tmp_path, *options, user="ada"):
    path = talk.save(tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl")
    return await asyncio.to_thread(run, name, path, "--to", brain.url, "--user", user, *options)


def reconnect(session, *, refused_first=False, user="ada"):
    line = Conversation().connect(user=user)
    if refused_first:
        line.ask("session-resume", {"sessionId": session})
        line.answer("error", {"errorCode": 409, "reason": "session_bound_elsewhere"})
    line.resume(session, takeover=True)
    return line


def rename(line, session):
    line.ask("session-metadata-patch", {"sessionId": session, "title": "Replayed"})
    line.answer("session-metadata-patch", {"title": "Replayed"})
    return line.talk


def answers(path):
    frames = (json.loads(each["text"]) for each in recorded(path, "frame"))
    replies = (
        frame["payload"] for frame in frames if frame["payload"].get("replyTo", "")[1:].isdigit()
    )
    return [reply["data"].get("errorCode", reply["type"]) for reply in replies]


@pytest.mark.parametrize("refused_first", [False, True])
async def test_a_reconnect_leaves_the_users_client_and_session_alone(
    refused_first, brain, tmp_path
):
    async with at_work(brain) as client:
        line, new = reconnect(client.session, refused_first=refused_first), tmp_path / "new"
        line.ask("session-list", {})  # Its reply shows that the recorded id exists here.
        line.answer("session-list", {"sessions": [{"sessionId": client.session}]})
        done = await command(
            "replay", rename(line, client.session), brain, tmp_path, "--record", new
        )
        assert brain.open_sessions == [client.session]
        assert "title" not in brain.sessions[client.session].metadata
    played = ["session-resume", "session-list", "session-metadata-patch"]
    assert answers(new) == [409] * refused_first + played
    assert "in its place, without its history" in done.stdout
    assert "logout" not in new.read_text()


async def test_so_does_one_from_the_tui_or_from_python(brain, tmp_path):
    async with at_work(brain) as client:
        line = reconnect(client.session)
        rename(line, client.session)
        path = broken(line).save(tmp_path / "bug.jsonl")
        await asyncio.to_thread(vance_inspect.reproduce, path, brain.url, user="ada")
        async with viewing(path) as user:
            await user.press("R")
            await user.sees("Or a token")
            await user.fill(url=brain.url, password="any")
            await user.press("ctrl+s")
            await user.until(lambda: len(brain.sessions) == 3)
        assert brain.open_sessions == [client.session]
        assert "title" not in brain.sessions[client.session].metadata


@pytest.mark.parametrize("created", [False, True, None])
@pytest.mark.parametrize("data", [{}, {"projectId": " ", "sessionId": ""}])
async def test_a_bootstrap_without_ids_does_not_resume_the_latest_session(
    data, created, brain, talk, tmp_path
):
    session, line = await idle_session(brain), talk.connect()
    line.ask("session-bootstrap", data)
    if created is not None:
        reply = {"sessionId": session, "projectId": "demo", "sessionCreated": created}
        line.answer("session-bootstrap", reply, session_id=session)
    line.client("logout")
    line.close("brain")
    await command("replay", talk, brain, tmp_path)
    assert (brain.open_sessions, len(brain.sessions)) == ([session], 2)


@pytest.mark.parametrize("code", [403, 404, 409, 500])
async def test_a_bind_that_was_refused_does_not_succeed_in_the_users_session(
    code, brain, talk, tmp_path
):
    session, line = await idle_session(brain), talk.connect()
    line.ask("session-resume", {"sessionId": session})
    line.refuse(code)
    line.client("logout", session_id=session)
    line.refuse(403, reply_to=None)
    await command("replay", talk, brain, tmp_path, "--record", new := tmp_path / "new")
    assert brain.open_sessions == [session]
    assert session not in new.read_text()


async def test_a_frame_that_only_the_brain_can_read_is_not_sent(brain, talk, tmp_path):
    talk.connect().raw("client", encode("session-bootstrap", {}) + " and more")
    done = await command("replay", talk, brain, tmp_path)
    assert "a Brain may read it as session-bootstrap" in done.stdout


async def test_an_existing_session_is_used_on_request_and_stays_open(brain, tmp_path):
    first, second = await idle_session(brain), await idle_session(brain)
    talk = rename(reconnect(first), first)
    await command("replay", talk, brain, tmp_path, "--map", f"{first}={second}")
    titles = [brain.sessions[each].metadata.get("title") for each in (first, second)]
    assert titles == [None, "Replayed"]
    done = await command("replay", talk, brain, tmp_path, "--in-place")
    assert f"goes on in the existing session {first}" in done.stdout
    assert brain.sessions[first].metadata["title"] == "Replayed"
    assert brain.open_sessions == list(brain.sessions) == [first, second]


async def test_in_place_no_connection_of_the_owner_or_a_guest_is_closed(brain, tmp_path):
    async with at_work(brain) as owner:
        session = brain.sessions[owner.session]
        session.metadata["allowMultipleClients"] = True
        async with at_work(brain, "bob", session=session.id):
            present = list(session.clients)
            for user in ("ada", "bob"):
                talk = reconnect(session.id, user=user).talk
                await command("replay", talk, brain, tmp_path, "--in-place", user=user)
            assert session.clients == present


async def test_a_bug_that_may_need_the_history_is_undecided(brain, tmp_path):
    talk = broken(reconnect(session := await idle_session(brain)))
    fresh = await command("reproduce", talk, brain, tmp_path)
    assert (fresh.returncode, "history" in fresh.stdout, "--in-place" in fresh.stdout) == (2, 1, 1)
    assert (await command("reproduce", talk, brain, tmp_path, "--in-place")).returncode == 0
    assert brain.open_sessions == [session]


async def test_what_reaches_beyond_the_session_needs_allow_writes(brain, tmp_path):
    other, line, received = await idle_session(brain), bound(clock=1), []
    writes = {
        "workflow-start": {"name": "nightly"},
        "intellij-mcp-register": {"url": "http://localhost:1"},
        "inbox-archive": {"itemId": ITEM},
        "session-metadata-patch": {"sessionId": other},
    }
    for type, data in writes.items():
        brain.overrides[type] = lambda data: received.append(data) or {}
        line.ask(type, data)
        line.answer(type, {})
    line.ask("note-delete", {"noteId": ITEM})
    line.refuse(400)
    headers = [("Authorization", f"Bearer {token()}")]
    url = f"http://localhost/brain/acme/sessions/{other}"
    line.talk.add(Http(line.talk.now, "DELETE", url, 204, 1, headers))
    done = await command("replay", line.talk, brain, tmp_path, "--rest", "--format", "json")
    result = json.loads(done.stdout)
    assert (received, brain.calls) == ([], ["access/ada"])
    assert [note["kind"] for note in result["notes"]].count("skipped") == 6
    assert not [each for each in result["differences"] if each["kind"] in ("request", "finding")]
    await command("replay", line.talk, brain, tmp_path, "--rest", "--allow-writes")
    assert (received, brain.calls[-1]) == (list(writes.values()), f"sessions/{other}")


@pytest.mark.parametrize("own", [True, False])
async def test_only_an_inbox_item_from_its_own_session_is_answered(own, brain, tmp_path):
    line, live, answered = bound(clock=1), "d4" * 12, []
    added = {"criticality": "NORMAL", "title": "May I?"}
    line.ask("project-switch", {})
    line.brain("inbox-item-added", added | {"itemId": ITEM})
    line.answer("project-switch", {})
    for type, more in (("inbox-answer", {}), ("inbox-delegate", {"toUserId": "bob"})):
        brain.overrides[type] = lambda data: answered.append(data) or {}
        line.ask(type, {"itemId": ITEM} | more)
        line.answer(type, {})

    def add_item(_):
        [session] = brain.sessions.values()
        origin = session.id if own else "sess_" + "e5" * 16
        item = {"id": live, "assignedToUserId": "ada", "originSessionId": origin}
        brain.overrides["inbox-item"] = lambda _: item
        session.push("inbox-item-added", added | {"itemId": live})
        return {}

    brain.overrides["project-switch"] = add_item
    await command("replay", line.talk, brain, tmp_path)
    assert answered == [{"itemId": live}] * own


async def test_sessions_are_kept_on_request_and_named(brain, tmp_path):
    done = await command("reproduce", broken(), brain, tmp_path, "--keep-sessions")
    [session] = brain.open_sessions
    assert f"kept session {session}" in done.stderr
    again = await asyncio.to_thread(
        vance_inspect.reproduce, tmp_path / "0.jsonl", brain.url, user="ada", keep_sessions=True
    )
    assert [session, *again.sessions] == brain.open_sessions


async def test_a_shrink_logs_in_once_and_closes_every_session(brain, tmp_path):
    def fail(_):
        raise RefusalError(500, "broken")

    brain.overrides["process-list"], line = fail, bound(clock=1)
    stories.small_talk(line, 3)
    done = await command("reproduce", broken(line), brain, tmp_path, "--shrink", tmp_path / "small")
    login, *deletions = brain.calls
    assert (done.returncode, login, brain.open_sessions) == (1, "access/ada", [])
    assert {call.partition("/")[0] for call in deletions} == {"sessions"}  # The stand-in has none.
    assert len(brain.sessions) > 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_an_interrupt_closes_a_session_whose_id_had_not_come_yet(number, tmp_path):
    path = broken().save(tmp_path / "bug.jsonl")
    async with WatchedBrain(reply_delay=0.5) as brain:
        process = await asyncio.create_subprocess_exec(
            *(COMMAND, "replay", path, "--to", brain.url, "--token", brain.token()),
            stderr=-1,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        await process.stderr.readuntil(b"] session-create")
        process.send_signal(number)
        await process.communicate()
        assert (process.returncode, len(brain.sessions), brain.open_sessions) == (130, 1, [])


async def test_a_session_that_the_brain_does_not_end_is_named(brain, tmp_path):
    brain.overrides["logout"] = None
    done = await command("reproduce", broken(), brain, tmp_path)
    assert done.returncode == 0
    assert f"did not confirm the end of session {brain.open_sessions[0]}" in done.stderr


@pytest.mark.parametrize(
    ("password", "options", "status"),
    [("any", [], 0), ("wrong", [], 2), ("wrong", ["--bisect"], 128)],
)
async def test_a_folder_takes_one_login(password, options, status, brain, tmp_path, monkeypatch):
    monkeypatch.setenv("VANCE_PASSWORD", password)
    for number in range(5):
        broken().save(tmp_path / f"{number}.jsonl")
    arguments = "reproduce", tmp_path, "--to", brain.url, "--user", "ada", *options
    done = await asyncio.to_thread(run, *arguments)
    assert (done.returncode, brain.calls) == (status, ["access/ada"])


async def test_a_replays_own_frames_name_the_bound_session(brain, tmp_path):
    line, new = reconnect("sess_" + "f6" * 16), tmp_path / "new"
    line.welcome()  # One too many: to say that it is gone takes a ping.
    await command("reproduce", line.talk, brain, tmp_path, "--record", new)
    frames = [json.loads(each["text"]) for each in recorded(new, "frame")]
    own = [frame for frame in frames if frame["payload"].get("id", "").startswith("replay-")]
    [session] = brain.sessions
    assert {frame["payload"]["type"]: frame.get("sessionId") for frame in own} == {
        "session-create": None,
        "session-unbind": session,
        "ping": session,
    }
