"""Text output folds drift, which healthy peers cause, into one line."""

import asyncio
import json

import pytest

from tests.support.command import COMMAND, run
from tests.support.conversation import SHARED, needs_shared

RULES = ["unbound-cleanup", "request-without-id", "error-reply"]


@pytest.fixture
def visits(talk, tape):
    """Two pages of the web UI, each with its harmless unbind, and one refusal that matters."""
    for _ in range(2):
        line = talk.connect(profile="web")
        line.client("session-unbind")
        line.brain("error", {"errorCode": 403, "errorMessage": "It requires a bound session"})
    line.ask("session-create", {"projectId": "nowhere"})
    line.refuse(404)
    return talk.save(tape)


def findings_in(text):
    return [line for line in text.splitlines() if "drift: " in line or "note: " in line]


@pytest.mark.parametrize("command", ["check", "show"])
def test_drift_and_its_notes_are_one_line(visits, command):
    lines = findings_in(run(command, visits).stdout)
    assert sorted(("--drift" in line, "404" in line) for line in lines) == [
        (False, True),
        (True, False),
    ]


@pytest.mark.parametrize(
    "asking",
    [
        ("check", "--drift"),
        ("check", "--fail-on", "drift"),
        ("show", "--drift"),
        ("show", "--filter", "level:drift"),
    ],
)
def test_it_is_printed_when_asked_for(visits, asking):
    text = run(*asking, visits).stdout
    assert [rule for rule in RULES if f": {rule}" in text] == RULES
    assert "--drift" not in text


def test_json_has_it_all(visits):
    [file] = json.loads(run("check", visits, "--format", "json").stdout)["files"]
    assert [found["rule"] for found in file["findings"]] == [*RULES, *RULES, "error-reply"]


@needs_shared
def test_the_real_web_uis_visits_are_one_line():
    line, _tally = run("check", SHARED / "captures/healthy/web-chat.jsonl").stdout.splitlines()
    assert "drift: unbound-cleanup, request-without-id" in line


@pytest.mark.parametrize(
    ("options", "folded"), [((), [True] * 2), (("--drift",), [False] * 2 * 2)], ids=["no", "asked"]
)
async def test_run_folds_its_event_lines_and_its_report(brain, options, folded):
    send = f'"$0" send --to "$VANCE_INSPECT_URL" --token {brain.token()} "$1" >/dev/null'
    client = ("sh", "-c", send, COMMAND, '{"type": "session-unbind"}')
    arguments = ("run", "--headless", *options, "--to", brain.url, "--", *client)
    done = await asyncio.to_thread(run, *arguments)
    assert ["--drift" in line for line in findings_in(done.stderr)] == folded
