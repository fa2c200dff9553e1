"""What a page or a tool gets from `vance-inspect serve`."""

import os
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.command import COMMAND
from tests.support.conversation import Conversation
from vance_inspect.recording.events import Http

BRAIN = "http://old:9990/brain/acme"


@contextmanager
def serving(talk, folder, *options):
    """An HTTP client for it, with the `log` that it has written so far."""
    command = [COMMAND, "serve", talk.save(folder / "visit.jsonl"), "--listen", "0", "--speed", "0"]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().split()[-1]
            os.set_blocking(process.stderr.fileno(), False)
            with httpx.Client(base_url=f"http://{address}/brain/dev", trust_env=False) as http:
                http.address = address
                http.log = lambda: (process.stderr.buffer.read() or b"").decode()
                yield http
        finally:
            process.terminate()


def dial(http, **options):
    return connect(f"ws://{http.address}/brain/dev/ws", proxy=None, **options)


def visit():
    talk = Conversation()
    talk.connect()
    talk.add(Http(talk.now, "GET", f"{BRAIN}/inbox", 200, response_body='["private"]'))
    return talk


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(visit(), tmp_path_factory.mktemp("served")) as http:
        yield http


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Origin", "https://site.example"),
        ("Origin", "null"),
        ("Origin", ""),
        ("Origin", "http://localhost.site.example"),
        ("Origin", "http://127.0.0.1.site.example:80"),
        ("Origin", "http://site.example/.localhost"),
        ("Origin", "http://notlocalhost"),
        ("Host", "site.example:9980"),
        ("Host", "0.0.0.0"),
    ],
)
def test_a_page_from_elsewhere_is_refused(served, name, value):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
    for method, path, more in (
        ("GET", "/inbox", {}),
        ("POST", "/access/ada", {}),
        ("OPTIONS", "/inbox", {"Access-Control-Request-Method": "GET"}),
        ("GET", "/ws", upgrade),
    ):
        answer = served.request(method, path, headers={name: value} | more)
        assert (answer.status_code, "--allow-remote" in answer.text) == (403, True)
        assert "access-control-allow-origin" not in answer.headers
    assert served.log().count(f"the {name} {value} is not loopback") == 4


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.", "app.localhost", "127.0.0.2", "[::1]"])
def test_a_page_on_loopback_is_served(served, host):
    headers = {"Origin": f"http://{host}:5173", "Host": f"{host}:9980"}
    assert served.get("/inbox", headers=headers).json() == ["private"]


def test_a_refused_upgrade_uses_up_no_connection(served):
    with pytest.raises(InvalidStatus, match="403"):
        dial(served, origin="https://site.example")
    with dial(served, origin="http://localhost:5173") as socket:
        assert "welcome" in socket.recv(20)
    assert "connection 1: serving" in served.log()


def test_allow_remote_serves_any_page(tmp_path):
    headers = {"Origin": "https://site.example", "Host": "site.example"}
    with serving(visit(), tmp_path, "--allow-remote") as http:
        assert http.get("/inbox", headers=headers).json() == ["private"]
        with dial(http, origin="null") as socket:
            assert "welcome" in socket.recv(20)
