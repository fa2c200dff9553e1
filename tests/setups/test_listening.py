"""`--tls-cert`, for `proxy` and `serve`."""

import codecs
import ssl

import httpx
import pytest
from cryptography.hazmat.primitives import serialization

from tests.support.command import COMMAND, run
from tests.support.gateway import Pem
from tests.support.live import background, client, proxy, recorded, until
from vance_inspect import check
from vance_inspect.demo.brain import StandInBrain


async def test_proxy_and_serve_listen_on_https_and_wss(tmp_path, tape):
    ours, theirs = Pem(tmp_path, "ours", ["localhost"]), Pem(tmp_path, "theirs", ["127.0.0.1"])
    for file in (ours.cert, ours.key):  # As a Windows editor saves them.
        file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n"))
    trusted = ssl.create_default_context(cafile=ours.both)

    async def visit(running):
        assert "listening on https://127.0.0.1:" in running.stderr
        url = f"https://localhost:{running.port}"
        async with httpx.AsyncClient(verify=trusted, trust_env=False) as http:
            login = await http.post(f"{url}/brain/acme/access/ada", json={"password": "any"})
        async with client(url, login.json()["token"], ssl=trusted) as peer:
            assert (await peer.ask("project-list")).data["projects"]

    listening = ["--tls-cert", ours.cert, "--tls-key", ours.key]
    async with (
        StandInBrain(ssl=theirs.server()) as brain,
        proxy(brain.url, "--ca-cert", theirs.cert, "--record", tape, *listening) as running,
    ):
        await visit(running)
        await until(lambda: recorded(tape, "close"))
    assert check(tape).findings == []
    async with background(
        COMMAND, "serve", tape, "--listen", "0", "--tls-cert", ours.both
    ) as running:
        await visit(running)


@pytest.mark.parametrize("side", ["client", "brain"])
async def test_under_tls_a_lost_connection_is_put_down_to_the_right_side(pem, tape, side):
    brain = await StandInBrain().__aenter__()
    async with proxy(brain.url, "--tls-cert", pem.both, "--record", tape) as running:
        url = running.url.replace("http", "https")
        async with client(url, brain.token(), ssl=pem.trusted()) as peer:
            if side == "client":
                peer.socket.transport.close()  # With TLS's own close_notify.
                await until(lambda: recorded(tape, "close"))
            await brain.__aexit__()
            await peer.socket.wait_closed()
        [close] = await until(lambda: recorded(tape, "close"))
    assert (close["from"], close["code"]) == (side, 1006)


async def test_a_client_that_cannot_speak_tls_with_the_proxy_is_reported(brain, pem):
    for more, said in [([], "give --tls-cert"), (["--tls-cert", pem.both], "--tls-cert")]:
        async with proxy(brain.url, *more) as running, httpx.AsyncClient(trust_env=False) as http:
            with pytest.raises(httpx.ConnectError):
                await http.get(running.url.replace("http", "https"))
            await until(lambda: said in running.stderr)  # noqa: B023


def test_a_bad_certificate_is_refused_before_anything_starts(pem, tmp_path, tape):
    other, locked = Pem(tmp_path, "other"), tmp_path / "locked.key"
    locked.write_bytes(
        pem.private.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"phrase"),
        )
    )
    for arguments, said in [
        (["--tls-key", pem.key], "needs --tls-cert"),
        (["--tls-cert", pem.cert], "give it with --tls-key"),
        (["--tls-cert", pem.key], "no PEM certificate"),
        (["--tls-cert", pem.cert, "--tls-key", other.key], "not this certificate's"),
        (["--tls-cert", pem.cert, "--tls-key", locked], "encrypted"),
        (["--client-cert", pem.cert], "both in one file"),
    ]:
        done = run("proxy", "--listen", "0", "--record", tape, *arguments)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr
    assert not tape.exists()
