"""`learn`, as a user types it."""

import json

import pytest

from tests.support.command import run
from vance_inspect.protocol.catalog import BUILT_IN
from vance_inspect.protocol.fields import fields_of


@pytest.fixture
def dome(checkout):
    checkout.types(*sorted(BUILT_IN.channels["session"].keys() - {"notify"}), "dome-open")
    checkout.add("class Wish { int degrees; }")
    checkout.add("class ProcessListRequest { String includeTerminated; int depth; }")
    checkout.handler(
        "mapper.convertValue(in.getData(), Wish.class); sender.sendReply(ws, in, type(), null);"
    )
    return checkout


def test_it_reports_and_writes_a_file_that_check_takes(dome, talk, tmp_path):
    done = run("learn", dome.root, "-o", file := tmp_path / "vance.json")
    assert done.returncode == 0
    for line in (
        "New:\n  dome-open: client-to-brain, Wish, only while bound, answered with no known fields",
        "  process-list: data.includeTerminated is string, was boolean",
        "  process-list: data.depth is new",
        "kept as built in:\n  documents/changed",
        "\n  notify\n",
    ):
        assert line in done.stdout
    line = talk.bound()
    line.ask("dome-open", {"degrees": "ten"})
    line.refuse(500)
    line.brain("notify", {"text": "Still known.", "severity": "INFO"})
    checked = run("check", talk.save(tmp_path / "a.jsonl"), "--catalog", file, "--format", "json")
    assert checked.returncode == 1
    assert "payload.data.degrees" in checked.stdout
    assert "type-new" not in checked.stdout


def test_json_and_stdout(dome):
    report = json.loads(run("learn", dome.root, "--format", "json").stdout)
    assert (list(report["new"]), list(report["changed"])) == (["dome-open"], ["process-list"])
    done = run("learn", dome.root, "-o", "-")
    assert json.loads(done.stdout)["inherit"] is True
    assert "1 new, 1 changed" in done.stderr


def test_a_file_is_replaced_only_with_force(dome, tmp_path):
    (file := tmp_path / "mine.json").write_text("edited")
    assert (run("learn", dome.root, "-o", file).returncode, file.read_text()) == (2, "edited")
    assert run("learn", dome.root, "-o", file, "--force").returncode == 0
    assert json.loads(file.read_text())["types"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("nowhere", "does not exist"),
        ("checkout/notes.txt", "is not a folder"),
        ("empty", "no Java source"),
        ("checkout", "neither MessageType.java nor"),
    ],
)
def test_what_is_no_checkout(checkout, tmp_path, path, message):
    checkout.add("class Other {}")
    (tmp_path / "empty").mkdir()
    (checkout.root / "notes.txt").touch()
    done = run("learn", tmp_path / path, "-o", tmp_path / "out.json")
    assert (done.returncode, message in done.stderr) == (2, True)
    assert not (tmp_path / "out.json").exists()


def test_a_partial_checkout_leaves_the_built_in_types_as_they_are(checkout):
    checkout.handler("mapper.convertValue(in.getData(), Missing.class);", type='"dome-open"')
    channels = checkout.learn().catalog.channels
    assert {k: v for k, v in channels["session"].items() if k != "dome-open"} == dict(
        BUILT_IN.channels["session"]
    )
    assert checkout.learned.gone == []
    assert "no MessageType.java" in checkout.unresolved
    assert "no class Missing" in checkout.unresolved


def test_handlers_without_the_api_module(checkout):
    free = "public boolean canExecute(ConnectionContext ctx) { return true; }"
    checkout.handler("elsewhere.take(in);", free, type="MessageType.SESSION_WHO", name="Who")
    checkout.handler("")
    row = checkout.learn().catalog.channels["session"]["session-who"]
    assert (row.needs, row.reply) == ("any", "session-who")
    assert "which type DomeHandler handles" in checkout.unresolved


def test_a_built_in_type_keeps_its_traits_and_what_is_known_to_be_required(checkout):
    checkout.types("process-steer")
    checkout.add("class ProcessSteerRequest { String processName; @Nullable String content; }")
    row = checkout.learn().catalog.channels["session"]["process-steer"]
    assert row.traits == BUILT_IN.channels["session"]["process-steer"].traits
    assert [name for name, f in fields_of(row.model).items() if f.required] == ["processName"]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("latin-1", "\r")]
)
def test_source_as_editors_save_it(dome, encoding, newline):
    clean = dome.learn().learned
    for path in dome.root.rglob("*.java"):
        path.write_bytes(f"// Größe\n{path.read_text()}".replace("\n", newline).encode(encoding))
    assert dome.learn().learned.document == clean.document


def test_a_broken_file_is_named_and_the_rest_is_read(dome):
    dome.add("class Half implements WsHandler { void handle( { MessageType.")
    (dome.root / "Dangling.java").symlink_to("nowhere")
    assert dome.learn().entry()["payload"] == "Wish"
    assert "Half.java has a syntax error" in dome.unresolved
    assert "Dangling.java was not read" in dome.unresolved


def test_a_constant_that_only_begins_names_is_no_type(checkout):
    checkout.add('interface MessageType { String DOME = "dome-", OPEN = DOME + "open"; }')
    done = run("learn", checkout.root, "--format", "json")
    assert list(json.loads(done.stdout)["new"]) == ["dome-open"]
