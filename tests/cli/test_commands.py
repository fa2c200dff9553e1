import json
import re
import subprocess
import sys

import httpx
import pytest

import vance_inspect
from tests.support.command import COMMAND, run
from tests.support.conversation import ROOT
from tests.support.live import background, client
from vance_inspect.cli import COMMANDS
from vance_inspect.inspection.rulebook import RULES

DEMO_MISTAKES = [
    "upgrade-refused",
    "session-required",
    "field-missing",
    "type-unknown",
    "block-invalid",
    "session-id-mismatch",
]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "vance_inspect", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "click" in done.stderr
    assert re.findall(r"mitmproxy|textual|pydantic", done.stderr) == []


def test_help_groups_the_commands_by_job_with_whole_summaries():
    jobs = run("--help").stdout.partition("Watch live traffic:")[2].partition("Example")[0]
    assert re.findall(r"^  (\w+)  ", jobs, re.MULTILINE) == list(COMMANDS)
    assert ("\nTest a client:\n  run " in jobs, "..." in jobs) == (True, False)


def test_the_options_of_run_are_grouped_by_topic():
    sections = re.split(r"^(\w.*):$", run("run", "--help").stdout, flags=re.MULTILINE)
    topics = dict(zip(sections[1::2], sections[2::2], strict=True))
    assert "--cut FILTER" in topics["Faults (each may be repeated)"]
    assert "--record FILE" in topics["Recording"]
    assert len(re.findall(r"^  -", topics["Other options"], re.MULTILINE)) <= 4


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(command):
    assert re.search(rf"Examples?:\n.*vance-inspect {command}", run(command, "--help").stdout)


def test_version_and_the_addons_path():
    assert re.fullmatch(r"vance-inspect, version \d+\.\d+\.\d+\n", run("--version").stdout)
    assert run("addon").stdout == f"{ROOT / 'addons' / 'vance.py'}\n"


def test_bash_completes_commands_and_rules():
    script = run("completion", "bash").stdout + (
        '\nCOMP_WORDS=(vance-inspect "$@"); COMP_CWORD=$#\n'
        f'_vance_inspect_completion {COMMAND}; echo "${{COMPREPLY[@]}}"'
    )
    for words, completed in ((["che"], "check"), (["rules", "lease"], "lease-lapsed")):
        done = subprocess.run(
            ["bash", "-c", script, "-", *words], capture_output=True, text=True, check=True
        )
        assert done.stdout.split() == [completed]


def test_rules_are_listed_and_explained():
    listing = run("rules").stdout
    assert all(f" {name} " in listing for name in RULES)
    assert "What to change" in run("rules", "Lease-Lapsed").stdout
    assert len(json.loads(run("rules", "--format", "json").stdout)["rules"]) == len(RULES)
    unknown = run("rules", "lease")
    assert (unknown.returncode, "no rule" in unknown.stderr) == (2, True)


def test_the_rule_reference_is_current():
    assert (ROOT / "docs" / "rules.md").read_text() == run(
        "rules", "--format", "markdown"
    ).stdout, "run `make docs`"


def test_the_demo_ends_by_itself_with_its_six_mistakes(tmp_path):
    done = run("demo", "--headless", "--record", tape := tmp_path / "demo.jsonl")
    report = vance_inspect.check(tape)
    assert done.returncode == 0
    assert [finding.rule for finding in report.problems] == DEMO_MISTAKES
    assert len(re.findall(r"^ +\d+ +\d+\.\d{3} ", done.stdout, re.MULTILINE)) == report.events


def test_the_example_recordings_still_open():
    assert vance_inspect.check(ROOT / "recordings" / "healthy.jsonl").findings == []
    faulty = vance_inspect.check(ROOT / "recordings" / "faulty.jsonl")
    assert [finding.rule for finding in faulty.problems] == DEMO_MISTAKES


async def test_the_stand_in_runs_alone():
    async with background(COMMAND, "demo", "--brain-only", "--listen", "127.0.0.1:0") as running:
        async with httpx.AsyncClient(trust_env=False) as web:
            login = await web.post(f"{running.url}/brain/acme/access/ada", json={"password": "x"})
        async with client(running.url, login.json()["token"]) as peer:
            assert (await peer.ping()).type == "pong"
    assert (running.process.returncode, "stand-in" in running.stderr) == (0, True)
