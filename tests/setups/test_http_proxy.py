"""Clients that use the proxy as their HTTP proxy."""

import asyncio
import json

import httpx
import pytest

from tests.support.command import run
from tests.support.gateway import CompanyProxy, MockGateway, header
from tests.support.live import client, proxy, recorded, until, upgrade_request
from vance_inspect import check
from vance_inspect.demo.brain import StandInBrain

LOGIN = {"password": "open sesame"}


async def answers(port, *pieces):
    """All that comes back for these bytes, until the connection ends."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for piece in pieces:
        writer.write(piece.encode())
        await writer.drain()
    try:
        return (await asyncio.wait_for(reader.read(), 30)).decode()
    finally:
        writer.close()


def rules(tape):
    return [finding.rule for finding in check(tape).problems]


async def test_connect_and_absolute_urls_are_carried_to_the_brain(brain, tape):
    async with (
        MockGateway(brain, {"X-Key": "sesame-4f1c"}) as gateway,
        proxy(gateway.url, "--record", tape, "--header", "X-Key: sesame-4f1c") as running,
        httpx.AsyncClient(proxy=running.url.replace("//", "//me:mine@"), trust_env=False) as http,
    ):
        for url in (gateway.url, gateway.origin, gateway.url.replace("127.0.0.1", "LocalHost")):
            token = (await http.post(f"{url}/brain/acme/access/ada", json=LOGIN)).json()["token"]
            async with client(url, token, bind=True, proxy=running.url) as peer:
                assert (await running.control.inject("brain", '{"type":"project-list"}')).reply
                assert (await peer.ping()).type == "pong"
            await until(lambda: len(recorded(tape, "close")) == len(recorded(tape, "http")))
    assert {head.split()[1] for head in gateway.heads} == {
        "/vance/brain/acme/access/ada",
        "/vance/brain/acme/ws",
    }
    assert not any(header(head, "proxy-authorization") for head in gateway.heads)
    assert [each["status"] for each in recorded(tape, "handshake")] == [101] * 3
    assert rules(tape) == []


@pytest.mark.parametrize("scheme", ["http", "ws"])
async def test_an_upgrade_with_an_absolute_url(brain, scheme):
    async with proxy(brain.url) as running:
        reader, writer = await asyncio.open_connection("127.0.0.1", running.port)
        writer.write(upgrade_request(f"{scheme}://{brain.address}/brain/acme/ws?token=x"))
        assert b" 401 " in await reader.readline()  # The Brain's own answer to this token.
        writer.close()


async def test_any_other_target_is_refused_and_never_contacted(brain, tape):
    async with CompanyProxy() as other, proxy(brain.url, "--record", tape) as running:
        there, private = other.address, "/private-path HTTP/1.1\r\nReferer: /private-page\r\n"
        harmless = f"GET http://{brain.address}/ HTTP/1.1\r\nHost: {there}\r\n\r\n"
        attempts = [
            [f"CONNECT {there} HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n"],
            ["CON", f"NECT {there} HTTP/1.0\n", "\n"],
            [f"CONNECT {brain.address}@{there} HTTP/1.1\r\n\r\n"],
            [f"GET http://{there}{private}Host: {brain.address}\r\n\r\n"],
            [f"POST https://{there}{private}Content-Length: 2\r\n\r\n{{}}"],
            [upgrade_request(f"ws://{there}/brain/acme/ws").decode()],
            [harmless, f"GET http://{there}{private}\r\n"],
            [harmless, f"CONNECT {there} HTTP/1.1\r\n\r\n"],
            [f"CONNECT {brain.address} HTTP/1.1\r\n\r\n", f"GET http://{there}{private}\r\n"],
        ]
        for pieces in attempts:
            last = (await answers(running.port, *pieces)).split("HTTP/1.1 ")[-1]
            assert last.startswith(("403", "400")), pieces
        await until(lambda: running.stdout.count("target-not-the-brain") == len(attempts))
    assert other.heads == []
    assert "private" not in tape.read_text()
    found = json.loads(run("check", tape, "--format", "json").stdout)["files"][0]["findings"]
    assert [(f["rule"], f["blame"]) for f in found] == [("target-not-the-brain", None)] * 9
    assert all(word in found[0]["message"] for word in (there, brain.url, "NO_PROXY"))
    run("export", tape, "--scrub", "-o", scrubbed := tape.with_name("scrubbed.jsonl"))
    assert rules(scrubbed) == rules(tape)


async def test_tls_inside_a_tunnel_is_read_with_a_certificate_and_else_passes(pem, tape):
    async with StandInBrain(ssl=pem.server()) as brain, CompanyProxy() as company:
        common = [brain.url, "--ca-cert", pem.cert, "--record", tape, "--force"]
        for more, expected in [
            (["--tls-cert", pem.both], []),
            ([], ["tunnel-encrypted"]),
            (["--upstream-proxy", company.origin], ["tunnel-encrypted"]),
        ]:
            async with (
                proxy(*common, *more) as running,
                client(brain.url, brain.token(), proxy=running.url, ssl=pem.trusted()) as peer,
            ):
                assert (await peer.ping()).type == "pong"
            assert rules(tape) == expected
            assert len(recorded(tape, "frame")) == (0 if expected else 3)
    assert len(company.heads) == 1
