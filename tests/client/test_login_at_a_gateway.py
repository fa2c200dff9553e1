"""A gateway that refuses the login, before there is any upgrade."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.support.command import run


@pytest.mark.parametrize(
    ("status", "page", "said"),
    [
        (400, "No required SSL certificate was sent", "asks for a client certificate"),
        (400, "The plain HTTP request was sent to HTTPS port", "use https://"),
        (302, "Found", "the Location /sso;"),
        (500, "Internal Server Error", "(500); see the Brain's log"),
    ],
)
def test_the_cause_is_named(status, page, said):
    class Gateway(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            if status == 302:
                self.send_header("Location", "/sso?state=private")
            self.end_headers()
            self.wfile.write(f"<center>{page}</center>".encode())

    with HTTPServer(("127.0.0.1", 0), Gateway) as server:
        Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        done = run("send", "--to", url, "--tenant", "acme", "--user", "ada", '{"type": "ping"}')
    assert done.returncode == 2
    assert said in done.stderr


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("VANCE_PASSWORD", "any")
