"""The addon in the user's own mitmdump."""

import json
import re

import httpx
import pytest

from tests.support.live import client, mitmdump, recorded, until

# Runs before the addon, and relabels the first client. All traffic stays on loopback.
FIRST_CLIENT_FROM = """
hosts = [{!r}]

def client_connected(client):
    if hosts:
        client.peername = (hosts.pop(), client.peername[1])
"""


# mitmproxy and mitmweb redraw a flow on this hook.
PRINT_UPDATES = """
import json

def update(flows):
    for flow in flows:
        print("UPDATE", json.dumps([flow.type, flow.marked, flow.comment]))
"""


def first_client_from(host, folder):
    (script := folder / "relabel.py").write_text(FIRST_CLIENT_FROM.format(host))
    return script


async def test_a_client_from_another_host_is_refused(brain, tape, tmp_path):
    script = first_client_from("192.0.2.7", tmp_path)
    async with (
        mitmdump(f"reverse:{brain.url}", tmp_path, before=script, vance_record=tape) as running,
        httpx.AsyncClient(trust_env=False) as http,
    ):
        with pytest.raises(httpx.TransportError):
            await http.get(f"{running.url}/brain/acme/projects")
        await until(lambda: "refused the client at 192.0.2.7" in running.stdout)
        async with client(running.url, brain.token()) as peer:
            await peer.ping()
    assert "--set vance_allow_remote" in running.stdout
    assert (len(recorded(tape, "handshake")), recorded(tape, "http")) == (1, [])


@pytest.mark.parametrize(
    ("host", "allowed"), [("192.0.2.7", "true"), ("::ffff:127.0.0.1", "false")]
)
async def test_a_client_is_accepted_on_loopback_or_if_allowed(brain, tmp_path, host, allowed):
    options = {"before": first_client_from(host, tmp_path), "vance_allow_remote": allowed}
    async with (
        mitmdump(f"reverse:{brain.url}", tmp_path, **options) as running,
        client(running.url, brain.token()) as peer,
    ):
        assert (await peer.ping()).type == "pong"


async def test_each_frame_and_finding_is_logged_redacted_and_harmless(brain, tmp_path):
    key, token = "sk-ant-api03-" + "Ab3dE" * 18, brain.token()
    async with (
        mitmdump(f"reverse:{brain.url}", tmp_path) as running,
        client(running.url, token, bind=True) as peer,
        httpx.AsyncClient(trust_env=False) as http,
    ):
        await http.get(f"{running.url}/brain/acme/projects?token={token}")
        await peer.ask("process-steer", {"processName": "chat", "content": f"\x1b[2J\x9b {key}"})
        await peer.ask("project-lis\x1b\x9b")
        await until(lambda: "warning: type-unknown" in running.stdout)
    printed = running.stdout + running.stderr
    assert re.search(r"\] +\d+ +[\d.]+ c1 +← brain +welcome ada", printed)
    assert re.search(r"client → process-steer .*u001b\[2J.*u009b.*REDACTED", printed)
    assert "GET /brain/acme/projects?token=" in printed
    for unwanted in ("\x1b", "\x9b", key[13:30], token[-20:], "-> tcp ->"):
        assert unwanted not in printed


async def test_flows_with_findings_are_marked_and_commented(brain, tmp_path):
    def updates():
        return [json.loads(found) for found in re.findall("UPDATE (.*)\n", running.stdout)]

    def commented(rule):
        return {(kind, mark) for kind, mark, comment in updates() if f": {rule}: " in comment}

    (script := tmp_path / "updates.py").write_text(PRINT_UPDATES)
    async with (
        mitmdump(f"reverse:{brain.url}", tmp_path, before=script) as running,
        client(running.url, brain.token(), bind=True) as peer,
        httpx.AsyncClient(trust_env=False) as http,
    ):
        await peer.ping()
        await until(lambda: "pong" in running.stdout)
        assert [update for update in updates() if update[1] or update[2]] == []
        await peer.ask("project-lis")
        await until(lambda: ("tcp", ":warning:") in commented("type-unknown"))
        await http.post(f"{running.url}/brain/acme/access/ada", json={"password": "wrong"})
        await until(lambda: commented("login-refused"))
    assert [kind for kind, _ in commented("login-refused")] == ["http"]


@pytest.mark.parametrize("asked", [False, True])
async def test_drift_is_one_line_unless_it_is_asked_for(brain, tmp_path, asked):
    async with (
        mitmdump(f"reverse:{brain.url}", tmp_path, vance_drift=str(asked).lower()) as running,
        client(running.url, brain.token()) as peer,
    ):
        await peer.ask("session-unbind")
        await peer.ping()
        await until(lambda: "pong" in running.stdout)
    assert "drift: unbound-cleanup" in running.stdout
    assert ("note: error-reply" in running.stdout) == asked
