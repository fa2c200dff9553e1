"""`explore` finds each broken duty, once, and its recording brings the bug back."""

import json
from xml.etree import ElementTree

import pytest

import vance_inspect
from tests.support.conversation import SESSION, Conversation
from tests.support.live import finished
from tests.support.tickets import ticket, write_catalog
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.demo.state import RefusalError
from vance_inspect.protocol.catalog import using
from vance_inspect.protocol.catalog_file import load_catalog

TURN = ("--prompt", "Think for 2.5 s")
SWITCHES = [
    ("silent-request", "request-unanswered", ["projectgroup-list"], ("--deadline", "request=2")),
    ("mistyped-500", "bad-input-not-refused", ["process-stop", "session-list"], ()),
    ("typeless-close", "bad-input-not-refused", ["envelope"], ()),
    ("refusal-binds", "refusal-took-effect", ["session-bootstrap"], ()),
    ("lost-effect", "effect-missing", ["process-create"], ()),
    ("late-pause", "brain-stopped-reading", ["process-pause"], TURN),
    ("zombie-session", "resumed-after-logout", ["session-resume"], ()),
    ("create-race", "two-successes", ["process-create"], ()),
]


async def reproduce(brain, path, *options):
    return await finished("reproduce", path, "--to", brain.url, "--user", "ada", *options)


@pytest.mark.parametrize(("switch", "rule", "types", "options"), SWITCHES)
async def test_explore_fix_gone(explore, tmp_path, switch, rule, types, options):
    async with StandInBrain(bugs=[switch]) as brain:
        done = await explore(brain, "--out", "bugs", *options, only=types)
        (bug,) = done.report["bugs"]
        assert (done.returncode, bug["rule"], bug["types"]) == (1, rule, types)
        assert 1 <= len(bug["steps"]) <= 5
        assert (bug["came"] or {}).get("tries") == (10 if switch == "create-race" else None)
        problems = vance_inspect.check(tmp_path / bug["recording"]).problems
        assert {(each.rule, each.blame) for each in problems} == {(rule, "brain")}
        before = await reproduce(brain, tmp_path / "bugs")
        assert (before.returncode, "reproduced" in before.stdout) == (1, True), before.stdout
    async with StandInBrain() as mended:
        after = await reproduce(mended, tmp_path / "bugs")
    assert (after.returncode, "gone" in after.stdout) == (0, True), after.stdout


async def test_a_dropped_prompt_is_not_gone_until_the_replay_has_waited_for_its_turn(tmp_path):
    def bootstrap(data):
        made = {"sessionId": SESSION, "projectId": "lab", "sessionCreated": True}
        return made | {"processesCreated": [], "processesSkipped": []}

    talk = Conversation()
    line = talk.connect()
    line.probe("session-bootstrap", {"projectId": "lab", "initialMessage": "Why?"})
    line.session = SESSION
    line.answer("session-bootstrap", bootstrap({}))
    line.idle(3)
    talk.save(path := tmp_path / "dropped.jsonl")
    async with StandInBrain(overrides={"session-bootstrap": bootstrap}) as brain:
        done = await reproduce(brain, path, "--deadline", "request=2")
    assert (done.returncode, "reproduced: effect-missing" in done.stdout) == (1, True), done.stdout


async def test_a_second_user_logs_in_with_the_guests_password(tmp_path, brain, monkeypatch):
    talk = Conversation()
    talk.connect()
    guest = talk.connect(user="bob")
    guest.probe("session-list", {"projectId": {}})
    guest.refuse(500)
    talk.save(path := tmp_path / "shared.jsonl")
    monkeypatch.setenv("VANCE_GUEST_PASSWORD", "wrong")
    done = await reproduce(brain, path, "--user", "bob=bob")
    assert "refused the login of bob" in done.stdout


async def test_a_bug_is_the_writes_and_not_the_reads_that_shows_it(explore):
    async with StandInBrain(bugs=["lost-effect"]) as brain:
        done = await explore(brain, only=["process-list", "process-create"])
    assert [bug["types"] for bug in done.report["bugs"]] == [["process-create"]]


async def test_a_new_type_gets_the_id_that_an_earlier_reply_gave(explore, tmp_path):
    opened, closed = [], []

    def open_ticket(data):
        opened.append(f"T-{len(opened):08x}")
        return ticket(opened[-1])

    def close_ticket(data):
        if data["ticketId"] not in opened:
            raise RefusalError(404, "No such ticket")
        if data["ticketId"] in closed:
            raise RefusalError(500, f"Ticket {data['ticketId']} has no owner")
        closed.append(data["ticketId"])
        return ticket(data["ticketId"], state="CLOSED")

    catalog = write_catalog(tmp_path / "tickets.json")
    overrides = {"ticket-open": open_ticket, "ticket-close": close_ticket}
    with using(load_catalog(catalog)):
        async with StandInBrain(overrides=overrides) as brain:
            done = await explore(brain, "--catalog", catalog, only=["ticket-close"])
    (bug,) = done.report["bugs"]
    assert done.report["coverage"]["succeeded"] == ["ticket-close"]
    assert [step.removeprefix("at once, ").split()[0] for step in bug["steps"]] == [
        "session-create",
        "ticket-open",
        "ticket-close",
        "ticket-close",
    ]


async def test_what_does_not_come_again_is_no_bug(explore, brain, tmp_path):
    failures = [RefusalError(500, "The database hiccuped")]

    def list_groups(data):
        if failures:
            raise failures.pop()
        return {"groups": []}

    brain.overrides["projectgroup-list"] = list_groups
    done = await explore(brain, "--out", "bugs", only=["projectgroup-list"])
    assert (done.returncode, done.report["bugs"]) == (0, [])
    assert "hiccuped" in done.report["unconfirmed"][0]["message"]
    assert not (tmp_path / "bugs").exists()


async def test_a_second_search_replaces_no_recording(explore, tmp_path):
    async with StandInBrain(bugs=["mistyped-500"]) as brain:
        first = await explore(brain, "--out", "bugs", only=["session-list"])
        kept = (path := tmp_path / first.report["bugs"][0]["recording"]).read_bytes()
        await explore(brain, "--out", "bugs", only=["session-list"])
    assert (path.read_bytes(), len(list(path.parent.iterdir()))) == (kept, 2)
    assert b"owner-secret" not in kept


async def test_a_baseline_fails_only_on_new_bugs_and_says_which_are_gone(explore, tmp_path):
    known, types = ("--baseline", "known.json"), ["session-list", "envelope"]
    async with StandInBrain(bugs=["mistyped-500"]) as brain:
        assert (await explore(brain, *known, only=types)).returncode == 1
        written = (tmp_path / "known.json").read_text()
        (tmp_path / "known.json").write_text(written.replace("\n", "\r\n"), encoding="utf-16")
        again = await explore(brain, *known, only=types)
        assert (again.returncode, again.report["bugs"][0]["known"]) == (0, True)
        added = await explore(brain, *known, only=["session-list", "project-list"])
        assert (added.returncode, added.report["bugs"][0]["known"]) == (1, False)
    async with StandInBrain(bugs=["typeless-close"]) as brain:
        changed = await explore(brain, *known, only=types)
        untested = await explore(brain, *known, only=["ping"])
    assert (changed.returncode, changed.report["bugs"][0]["known"]) == (1, False)
    assert changed.report["gone"][0]["cause"] == json.loads(written)["bugs"][0]["cause"]
    assert (untested.report["gone"], len(untested.report["notRetested"])) == ([], 1)


@pytest.mark.parametrize(
    ("text", "said"), [("", "Invalid JSON"), ('{"bugs": [{}]}', "bugs.0.rule")]
)
async def test_a_bad_baseline_is_refused(explore, brain, tmp_path, text, said):
    (tmp_path / "known.json").write_text(text)
    done = await explore(brain, "--baseline", "known.json")
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


async def test_junit_and_the_terminal_get_the_brains_words_as_text(explore, brain):
    def fail(data):
        raise RefusalError(500, "\x1b[2J</failure>")

    brain.overrides["projectgroup-list"] = fail
    junit = await explore(brain, only=["projectgroup-list"], format="junit")
    (failure,) = ElementTree.fromstring(junit.stdout).iter("failure")
    assert (junit.returncode, "1. projectgroup-list" in failure.text) == (1, True)
    text = await explore(brain, only=["projectgroup-list"], format="text")
    assert ("\x1b" in text.stdout + text.stderr, "</failure>" in text.stdout) == (False, True)
