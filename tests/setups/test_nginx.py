"""A real nginx, with TLS and a path prefix, before the stand-in."""

import asyncio
import contextlib
import shutil
import socket

import pytest

from tests.support.command import COMMAND
from tests.support.live import finished, until
from vance_inspect import check

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed; .ci/run installs it")

UPGRADE = 'proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";'
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    ssl_certificate {pem.cert}; ssl_certificate_key {pem.key};
    server {{ listen 127.0.0.1:{port} ssl default_server; return 404; }}
    server {{
        listen 127.0.0.1:{port} ssl; server_name localhost;
        if ($http_x_key != sesame-4f1c) {{ return 403; }}
        location /vance/ {{ proxy_pass {brain}/; proxy_http_version 1.1; {upgrade} }}
    }}
}}
"""
STEER = '{"type": "process-steer", "data": {"processName": "chat", "content": "Hello"}}'


@contextlib.asynccontextmanager
async def nginx(folder, brain, pem, upgrade):
    """Yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    text = CONFIGURATION.format(pem=pem, port=port, brain=brain.url, upgrade=upgrade)
    (folder / "nginx.conf").write_text(text)
    arguments = ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    process = await asyncio.create_subprocess_exec(NGINX, *arguments)
    try:
        await until((folder / "nginx.pid").exists)  # It is written once the port is open.
        yield f"https://localhost:{port}/vance"
    finally:
        process.kill()
        await process.wait()


@pytest.fixture
def through(pem, tape, monkeypatch):
    """Runs a chat against the URL: by itself, or through a proxy with these options."""
    monkeypatch.setenv("VANCE_PASSWORD", "any")
    monkeypatch.setenv("VANCE_HEADER", "X-Key: sesame-4f1c")
    monkeypatch.setenv("SSL_CERT_FILE", str(pem.cert))
    chat = ["--tenant", "acme", "--user", "ada", "--project", "observatory", STEER]

    def talk(url, proxy=None):
        recording = ["--to", url, "--record", tape, "--force"]
        if proxy is None:
            return finished("send", *recording, *chat)
        script = f'{COMMAND} send --to "$VANCE_INSPECT_URL" "$@"'
        return finished("run", *recording, *proxy, "--", "sh", "-c", script, "-", *chat)

    return talk


async def test_rightly_configured(tmp_path, brain, pem, tape, through):
    async with nginx(tmp_path, brain, pem, UPGRADE) as url:
        for proxy in (None, ["--rewrite-host"]):
            done = await through(url, proxy)
            assert (done.returncode, "chat-message-stream-chunk" in done.stdout) == (0, True), done
            assert check(tape).findings == []
            assert "sesame" not in tape.read_text()
        assert (await finished("replay", tape, "--to", url, "--user", "ada")).returncode == 0


@pytest.mark.parametrize("proxy", [None, ["--rewrite-host"]])
async def test_without_the_upgrade_headers(tmp_path, brain, pem, tape, through, proxy):
    async with nginx(tmp_path, brain, pem, "") as url:
        assert (await through(url, proxy)).returncode == 2
    [finding] = check(tape).problems
    assert (finding.level, finding.blame) == ("error", None)
    assert "proxy_set_header Upgrade" in finding.message


async def test_a_virtual_host_that_gets_the_proxys_name(tmp_path, brain, pem, tape, through):
    async with nginx(tmp_path, brain, pem, UPGRADE) as url:
        script = f'{COMMAND} send --to "$VANCE_INSPECT_URL" --token {brain.token()} "{{}}"'
        await finished("run", "--to", url, "--record", tape, "--", "sh", "-c", script)
    [finding] = check(tape).problems
    assert finding.blame is None
    assert all(word in finding.message for word in ("Host 127.0.0.1:", "--rewrite-host"))
