"""The addon in the user's own mitmdump."""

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
