"""A type from a catalog file is treated like a built-in one, wherever the user meets it."""

import asyncio
import json
import os

import pytest

import vance_inspect
from tests.support.command import run
from tests.support.conversation import Conversation
from tests.support.live import client, mitmdump, proxy, recorded, until
from tests.support.tickets import OPENED, open_and_close, ticket, write_catalog
from tests.tui.driver import viewing, watching
from vance_inspect.cli import COMMANDS, main
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.inspection.filter import complete
from vance_inspect.protocol.catalog import using
from vance_inspect.protocol.catalog_file import load_catalog


@pytest.fixture
def tickets(tmp_path):
    return write_catalog(tmp_path / "tickets.json")


def healthy(path, id="T-7f3a9c21"):
    line = Conversation().bound()
    open_and_close(line, id)
    line.close()
    return line.talk.save(path)


@pytest.fixture
def faulty(talk, tmp_path):
    line = talk.bound()
    line.ask("ticket-open", OPENED | {"priority": 1})
    line.answer("ticket-open", ticket(ticketId=7))
    return talk.save(tmp_path / "faulty.jsonl")


FAULTS = ["payload.data.priority", "payload.data.ticketId"]


def paths(done):
    findings = json.loads(done.stdout)["files"][0]["findings"]
    return [finding["path"] for finding in findings if finding["level"] != "note"]


def test_every_command_takes_it():
    for name in COMMANDS:
        assert "catalog" in [option.name for option in main.get_command(None, name).params]


def test_the_option_the_variable_and_the_argument(faulty, tickets, tmp_path, monkeypatch):
    assert paths(run("check", faulty, "--format", "json", "--catalog", tickets)) == FAULTS
    assert [found.path for found in vance_inspect.check(faulty, catalog=tickets).problems] == FAULTS
    assert not {found.path for found in vance_inspect.check(faulty).findings} & {*FAULTS}
    lenient = write_catalog(tmp_path / "lenient.json", {"type": "ticket-open", "payload": None})
    monkeypatch.setenv("VANCE_INSPECT_CATALOG", f"{tickets}:{lenient}:")
    assert paths(run("check", faulty, "--format", "json")) == FAULTS[1:]
    assert [found.path for found in vance_inspect.check(faulty).problems] == FAULTS[1:]
    assert paths(run("check", faulty, "--format", "json", "--catalog", tickets)) == FAULTS


def test_healthy_traffic_passes_and_is_paired_on_a_new_channel_too(tickets, tmp_path):
    path = healthy(tmp_path / "a.jsonl")
    assert vance_inspect.check(path, catalog=[tickets]).findings == []
    chosen = "channel:boards or (type:ticket-closed and latency>0)"
    shown = run("show", path, "--filter", chosen, "--catalog", tickets).stdout.splitlines()
    assert len(shown) == 3
    assert "T-7f3a9c21 CLOSED by ada" in shown[2]


def test_its_bind_state_and_its_reply_are_required(talk, tickets):
    line = talk.connect()
    unbound = line.ask("ticket-open", OPENED)
    line.refuse(403)
    unanswered = line.ask("ticket-close", {"ticketId": "T-1"})
    line.idle(200)
    with using(load_catalog(tickets)):
        assert [event for _, event in talk.problems] == [unbound, unanswered]


def test_filters_complete_it(tickets):
    with using(load_catalog(tickets)):
        assert complete("type:ticket-o") == ["type:ticket-open"]
        assert complete("channel:b") == ["channel:boards"]
        assert complete("data.repo") == ["data.reporter"]
    assert complete("type:ticket-o") == complete("data.repo") == []


def test_scrubbing_keeps_its_form_and_its_faults(faulty, tickets, tmp_path):
    clean = tmp_path / "clean.jsonl"
    run("export", faulty, "-o", clean, "--scrub", "--catalog", tickets)
    assert [found.path for found in vance_inspect.check(clean, catalog=tickets).problems] == FAULTS
    run("export", healthy(tmp_path / "a"), "-o", clean, "--force", "--scrub", "--catalog", tickets)
    text = "".join(frame["text"] for frame in recorded(clean, "frame"))
    assert [word for word in ("dome", '"ada"', '"ops"', "7f3a9c21") if word in text] == []
    assert all(word in text for word in ('"boards"', '"priority":"HIGH"', '"ticket-closed"'))
    assert vance_inspect.check(clean, catalog=tickets).findings == []


def test_diff_compares_its_enums_but_not_its_ids(tickets, tmp_path):
    a, b = healthy(tmp_path / "a"), healthy(tmp_path / "b", "T-00000002")
    assert run("diff", a, b, "--exact", "--catalog", tickets).returncode == 0
    b.write_text(b.read_text().replace("CLOSED", "OPEN"))
    assert 'payload.data.state was "CLOSED"' in run("diff", a, b, "--catalog", tickets).stdout


async def test_replay_remaps_its_ids(tickets, tmp_path):
    closed = []
    with using(load_catalog(tickets)):
        async with StandInBrain() as brain:
            brain.overrides["ticket-open"] = lambda _: ticket("T-2")
            brain.overrides["ticket-close"] = lambda data: closed.append(data) or ticket("T-2")
            target = ("--to", brain.url, "--token", brain.token(), "--catalog", tickets)
            await asyncio.to_thread(run, "replay", healthy(tmp_path / "a"), *target)
    assert closed == [{"ticketId": "T-2"}]


async def test_the_proxy_gets_it_even_from_a_pipe(tickets):
    pipe, writing = os.pipe()
    os.write(writing, tickets.read_bytes())
    os.close(writing)
    arguments = ("--catalog", f"/dev/fd/{pipe}", "--drop", "channel:boards")
    async with (
        StandInBrain() as brain,
        proxy(brain.url, *arguments, pass_fds=[pipe]) as running,
        client(running.url, brain.token(), bind=True) as peer,
    ):
        os.close(pipe)
        await peer.ask("ticket-open", {})
        await until(lambda: "payload.data.title is missing" in running.stdout)


async def test_the_addon_takes_it(tickets, tmp_path):
    async with (
        StandInBrain() as brain,
        mitmdump(f"reverse:{brain.url}", tmp_path, vance_catalog=tickets) as running,
        client(running.url, brain.token()),
    ):
        injected = await running.control.inject("client", '{"type": "moved"}')
    assert json.loads(injected.text)["channel"] == "boards"


async def test_view_judges_by_it(faulty, tickets):
    with using(load_catalog(tickets)):
        async with viewing(faulty) as user:
            await user.filter("rule:field-invalid")
            await user.sees("payload.data.priority is 1")


async def test_the_composer_offers_it(tickets):
    with using(load_catalog(tickets)):
        async with watching() as user, client(user.url, user.brain.token(), bind=True):
            await user.until(lambda: user.app.source.status.connections)
            await user.press("i", "ctrl+t", *"ticket-open", "enter")
            await user.sees('"title": "title"', "✔ valid")


def test_the_command_lists_and_shows_types(tickets):
    listing = run("catalog", "--catalog", tickets).stdout.splitlines()
    assert len([line for line in listing if str(tickets) in line]) == 5
    assert {"session", "documents", "boards"} <= {*listing}
    shown = " ".join(run("catalog", "Ticket-Close", "--catalog", tickets).stdout.split())
    assert "answered by ticket-closed" in shown
    assert 'ticketId string required id Example: {"type": "ticket-close", "data": {"tick' in shown
    assert "state string required OPEN | CLOSED" in shown
    assert run("catalog", "subscribe").stdout.count("subscribe on ") == 3
    unknown = run("catalog", "proces-steer")
    assert (unknown.returncode, "Did you mean process-steer?" in unknown.stderr) == (2, True)


def test_the_json_of_one_type_is_a_file_that_stands_alone(faulty, tickets):
    tickets.write_text(
        run("catalog", "session/ticket-open", "--format", "json", "--catalog", tickets).stdout
    )
    assert [entry["type"] for entry in json.loads(tickets.read_text())["types"]] == ["ticket-open"]
    assert [found.path for found in vance_inspect.check(faulty, catalog=tickets).problems] == FAULTS


def test_a_bad_file_stops_the_command_and_says_where_it_was_named(faulty, tmp_path, monkeypatch):
    bad = write_catalog(tmp_path / "bad.json", {"type": "a", "needs": "session"})
    done = run("check", faulty, "--catalog", bad)
    assert (done.returncode, done.stdout) == (2, "")
    assert f'catalog {bad}: types[0](a).needs is "session", not any' in done.stderr
    monkeypatch.setenv("VANCE_INSPECT_CATALOG", "gone.json")
    assert "VANCE_INSPECT_CATALOG: cannot read the catalog gone.json" in run("show", faulty).stderr
    assert run("addon").returncode == run("show", "--help").returncode == 0
