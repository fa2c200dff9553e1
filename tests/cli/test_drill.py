"""`drill`, with the demo's clients and with shell scripts around them."""

import json
import os
import re
import signal
import sys
from xml.etree import ElementTree

import pytest

from tests.support.command import BIN, COMMAND
from tests.support.live import alive, background, finished, recorded, until
from vance_inspect.demo.brain import RefusalError

DEMO = (COMMAND, "demo", "--clients-only", "--clients")
# A client that starts quickly: it logs in once, and exits with 1 if that fails.
LOG_IN = (
    "import os, urllib.request as web; "
    "url = os.environ['VANCE_INSPECT_URL'] + '/brain/acme/access/ada'; "
    'print(web.build_opener(web.ProxyHandler({})).open(url, b\'{"password": "x"}\').read())'
)


def script(text):
    """A shell command, in which `log_in` is that client and `again` is false in the clean run."""
    functions = 'log_in() { "$0" -ISc "$1"; }; again() { echo >>runs; [ $(wc -l <runs) -gt 1 ]; }'
    python = (sys.executable, LOG_IN)
    return ("--", "sh", "-c", f"{functions}\n{text}".replace("log_in ", 'log_in "$1" '), *python)


@pytest.fixture
def drill(brain, tmp_path):
    return lambda *arguments, **options: finished(
        "drill", "--to", brain.url, *arguments, cwd=tmp_path, **options
    )


def runs(done):
    return json.loads(done.stdout)["runs"]


@pytest.mark.timeout(600)
async def test_the_healthy_client_passes_every_drill(brain, tmp_path):
    flags = ("--to", brain.url, "--jobs", 3, "--format", "json", "--out", tmp_path / "out")
    argv = (COMMAND, "drill", *flags, "--", *DEMO, "healthy")
    async with background(*argv, ready=r"Next: (\d+) runs") as running:
        await running.process.wait()
    assert {run["verdict"] for run in runs(running)} == {"recovered"}, running.stderr
    assert (running.process.returncode, running.port, len(runs(running))) == (0, 21, 21)
    for run in runs(running):
        assert any("fault" in event for event in recorded(run["recording"])), run["fault"]


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("never-reconnected", "cut at first chunk"),
        ("session-not-resumed", "cut at first chunk"),
        ("tools-not-restored", "cut at first chunk"),
        ("answer-lost", "outage at first chunk"),
        ("steer-repeated", "cut at first chunk"),
    ],
)
async def test_a_client_with_one_defect_fails_with_its_rule(drill, rule, fault):
    done = await drill("--only", fault, "--format", "json", "--", *DEMO, rule)
    (run,) = runs(done)
    assert (done.returncode, run["verdict"], run["reason"].split(":")[0]) == (1, "failed", rule)
    assert [found["rule"] for found in run["findings"] if found["level"] != "note"] == [rule]


async def test_an_ignored_failure_is_not_recovered(drill):
    flags = ("--only", "cut at first chunk", "--ignore", "tools-not-restored", "--format", "json")
    done = await drill(*flags, "--", *DEMO, "tools-not-restored")
    assert (done.returncode, runs(done)[0]["verdict"]) == (2, "undecided")


async def test_the_list_has_the_places_of_the_clean_run_and_slow_faults_on_request(drill):
    done = await drill("--list", "--only", "LOGIN", "--only", "freeze", "--", *DEMO, "healthy")
    assert [re.split(r"  +", line) for line in done.stdout.splitlines()] == [
        ["cut at login", "--cut 'method:POST url:*/brain/*/access/* nth:1'"],
        ["outage at login", "--outage 3000 'method:POST url:*/brain/*/access/* nth:1'"],
        ["503 at login", "--fail 503 'method:POST url:*/brain/*/access/* nth:1'"],
        ["freeze", "--freeze 70000 'is:chunk nth:1'"],
    ]


async def test_another_status_fails_and_the_printed_command_repeats_it(drill, tmp_path):
    done = await drill(
        "--only", "503", "--ignore", "lease-lapsed", *script("log_in # it's \x1b $(x)")
    )
    row, repeat, tally = done.stdout.splitlines()
    assert re.fullmatch(r"1/1  503 at login  failed +the command exited with 1", row)
    assert (done.returncode, tally) == (1, "0 recovered, 0 undecided, 1 failed")
    assert (repeat.isprintable(), "--ignore lease-lapsed" in repeat) == (True, True)
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    async with background(
        "bash", "-c", f"echo 0; {repeat} 2>&1", ready=r"(0)", env=environment, cwd=tmp_path
    ) as again:
        await again.process.wait()
    assert (again.process.returncode, "HTTP Error 503" in again.stdout) == (1, True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("log_in || true", "no successful request after the fault"),
        (
            'if again; then "$0" -ISc "$(echo "$1" | sed s/access/other/)"; else log_in ; fi',
            "never",
        ),
    ],
)
async def test_no_evidence_is_undecided(drill, text, reason):
    done = await drill("--only", "503 at login", "--format", "json", *script(text))
    (run,) = runs(done)
    assert (done.returncode, run["verdict"], reason in run["reason"]) == (2, "undecided", True)


async def test_a_failed_run_also_names_what_the_brain_did_wrong(drill, brain):
    def crash(_):
        raise RefusalError(500, "Out of order")

    brain.overrides["project-list"] = crash
    ask = f'{COMMAND} send --to "$VANCE_INSPECT_URL" --token {brain.token()} '
    ask += """'{"type": "project-list"}'"""
    done = await drill("--only", "503", "--format", "json", *script(f"again && {ask}; log_in "))
    (run,) = runs(done)
    assert run["verdict"] == "failed"
    assert "exited with 1; not the client's doing: error-unexpected" in run["reason"]


async def test_tries_are_counted_in_junit(drill):
    sometimes = "again; log_in || [ $(wc -l <runs) = 2 ]"
    done = await drill("--only", "503", "--tries", 2, "--format", "junit", *script(sometimes))
    (failure,) = ElementTree.fromstring(done.stdout).iter("failure")
    assert (done.returncode, failure.get("message")[:7]) == (1, "1 of 2:")
    assert "exited with 1" in failure.text
    assert "vance-inspect run --to" in failure.text


async def test_a_hung_command_is_ended_with_all_its_children(drill, tmp_path):
    children = "setsid sleep 99 & echo $! >pids; sleep 99 & echo $! >>pids"
    hang = f"log_in || {{ trap '' TERM; {children}; wait; }}"
    done = await drill("--only", "503", "--timeout", 5, *script(hang))
    assert (done.returncode, "hung" in done.stdout, "--timeout 5" in done.stdout) == (1, True, True)
    assert [alive(pid) for pid in (tmp_path / "pids").read_text().split()] == [False, False]


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (("sh", "-c", "echo broken; exit 4"), "exited with 4\nThe command's output ended with:"),
        (("true",), "no traffic reached the proxy"),
        ((*DEMO, "faulty"), "error: field-missing"),
    ],
)
async def test_it_stops_if_the_clean_run_is_not_clean(drill, argv, said):
    done = await drill("--format", "junit", "--", *argv)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr
    assert ElementTree.fromstring(done.stdout).get("errors") == "1"


async def test_no_credential_is_kept_or_printed(drill, tmp_path):
    argv = (*script('echo "I use $MY_PASSWORD and $3"; log_in '), "--password", "in-the-argv")
    flags = ("--only", "503", "--out", "out", "--header", "X-Gate: in-a-header")
    done = await drill(*flags, *argv, env=os.environ | {"MY_PASSWORD": "in-the-environment"})
    kept = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert sorted(kept) == ["503-at-login.jsonl", "503-at-login.log", "clean.jsonl", "clean.log"]
    assert "I use REDACTED and REDACTED" in kept["clean.log"]
    assert not re.search(
        r"in-the-|in-a-header|eyJ[\w-]+\.[\w-]+\.[\w-]{20}", f"{kept}{done.stdout}"
    )
    again = await drill(*flags, *argv)
    assert (again.returncode, "clean.jsonl exists" in again.stderr) == (2, True)


async def test_ctrl_c_prints_what_is_known(brain, tmp_path):
    third_hangs = "again; [ $(wc -l <runs) = 3 ] && { echo $$ >pid; exec sleep 99; }; log_in "
    argv = (COMMAND, "drill", "--to", brain.url, "--format", "json", *script(third_hangs))
    async with background(*argv, ready=r"Next: (\d+) runs", cwd=tmp_path) as running:
        pid = await until(lambda: (path := tmp_path / "pid").exists() and path.read_text())
        assert await running.stop(signal.SIGINT) == 130
    assert [run["verdict"] for run in runs(running)] == ["failed", "undecided", "undecided"]
    assert not alive(int(pid))


async def test_the_budget_ends_the_drill(drill):
    done = await drill("--budget", 2, "--", "sleep", "99")
    assert (done.returncode, "the budget ran out" in done.stderr) == (2, True)


async def test_an_unknown_fault_is_refused_before_any_run(drill, tmp_path):
    done = await drill("--only", "flood", "--", "touch", "ran")
    assert (done.returncode, "cut at login" in done.stderr) == (2, True)
    assert os.listdir(tmp_path) == []


async def test_a_chosen_fault_without_a_place_is_not_passed_over(drill):
    done = await drill("--only", "503", "--only", "transfer", *script("log_in "))
    assert (done.returncode, done.stdout) == (2, "")
    assert '"transfer" does not apply to the clean run, which had: login' in done.stderr


async def test_a_login_by_refresh_is_a_place(drill, brain):
    refresh = (
        "import os, urllib.request as web; "
        "url = os.environ['VANCE_INSPECT_URL'] + '/brain/acme/refresh'; "
        f"call = web.Request(url, b'', {{'Authorization': 'Bearer {brain.token()}'}}); "
        "web.build_opener(web.ProxyHandler({})).open(call)"
    )
    done = await drill("--only", "503", "--", sys.executable, "-ISc", refresh)
    assert (done.returncode, "503 at login  failed" in done.stdout) == (1, True), done.stderr


async def test_under_nohup_a_hangup_does_not_end_it(drill, brain, tmp_path):
    argv = ("drill", "--to", brain.url, "--only", "503", *script("kill -HUP $PPID; log_in "))
    async with background(
        "nohup", COMMAND, *argv, ready=r"Next: (\d+) run", cwd=tmp_path
    ) as running:
        assert await running.ended() == 1
