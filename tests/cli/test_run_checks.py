"""`run` passes only what it has tested."""

import json
import sys
from xml.etree import ElementTree

import pytest

from tests.support.command import COMMAND, run
from tests.support.live import alive, finished

HEALTHY = ("--", COMMAND, "demo", "--clients-only", "--clients", "healthy")


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (("--cut", "type:logout"), 2, "--cut type:logout never struck"),
        (
            ("--respond", "{}", "type:inbox-list"),
            0,
            "warning: --respond '{}' type:inbox-list never",
        ),
        (("--require", "type:pong", "--forbid", "is:unanswered"), 0, "0 errors"),
        (("--require", "type:logout", "--cut", "type:logout"), 1, "type:logout matched nothing"),
        (("--forbid", "type:ping"), 1, "--forbid type:ping matched 1 event: #"),
        (("--forbid", "type:zzz-zzz"), 2, "may never match"),
    ],
)
async def test_the_status_says_what_was_tested(brain, flags, status, said):
    done = await finished("run", "--to", brain.url, *flags, *HEALTHY)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr


async def test_junit_fails_with_the_command_and_has_the_reasons_as_text(brain, tmp_path):
    crash = f"{COMMAND} demo --clients-only --clients healthy; exit 3"
    flags = ("--format", "junit", "-o", report := tmp_path / "r.xml", "--cut", "type:logout")
    done = await finished("run", "--to", brain.url, *flags, "--", "sh", "-c", crash)
    root = ElementTree.parse(report).getroot()
    assert (done.returncode, root.get("failures"), root.get("errors")) == (3, "1", "1")
    for tag, reason in (("failure", "exited with 3"), ("error", "never struck")):
        (element,) = root.iter(tag)
        assert (reason in element.get("message"), reason in element.text) == (True, True)


async def test_a_connection_that_outlives_the_command_is_named(brain, tmp_path):
    script = (
        "import os, sys\n"
        "from websockets.sync.client import connect\n"
        "ready, done = os.pipe()\n"
        "if os.fork(): sys.exit(not os.read(ready, 1))\n"
        "url = os.environ['VANCE_BRAIN_WSBASE'] + '/brain/acme/ws?clientVersion=1'\n"
        f"url += '&token={brain.token()}'\n"
        "with connect(url, proxy=None) as socket:\n"
        "    os.write(done, b'y')\n"
        "    try: list(socket)\n"
        "    finally: os._exit(0)\n"
    )
    flags = ("--format", "json", "-o", report := tmp_path / "r.json")
    done = await finished("run", "--to", brain.url, *flags, "--", sys.executable, "-c", script)
    assert "connection 1 (ada, web) was still open" in done.stderr
    assert json.loads(report.read_text())["openConnections"] == [1]


def test_the_timeout_ends_the_command_with_its_children():
    script = "sleep 60 & echo $!; wait"
    done = run("run", "--to", "http://127.0.0.1:1", "--timeout", 2, "--", "sh", "-c", script)
    assert (done.returncode, "outlived --timeout" in done.stderr) == (124, True)
    assert not alive(int(done.stdout))
