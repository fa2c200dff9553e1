"""What goes wrong around the proxy gets a clear message, and costs nothing that was recorded."""

import asyncio
import datetime
import os
import resource
import signal
import socket
import ssl
import sys
from ipaddress import ip_address
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.command import COMMAND, run
from tests.support.live import RawBrain, alive, background, client, proxy, recorded, until, wire
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.protocol.envelope import encode

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def peak_mib(running):
    status = Path(f"/proc/{running.relay_pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


async def refusal(url, bearer):
    with pytest.raises(InvalidStatus) as refused:
        async with client(url, bearer):
            pass
    return refused.value.response.status_code


async def test_the_brain_goes_down_and_comes_back(tape):
    async with StandInBrain() as first:
        port, url, bearer = first.port, first.url, first.token()
    async with proxy(url, "--record", tape) as running:
        assert await refusal(running.url, bearer) == 502
        await until(lambda: "brain-unreachable" in running.stdout)
        assert "Connection refused" in running.stdout
        async with StandInBrain(port=port) as second:
            assert await refusal(running.url, bearer) == 401
            await until(lambda: "a stale token" in running.stdout)
            async with client(running.url, second.token()) as peer:
                assert (await peer.ping()).type == "pong"
    assert [event["status"] for event in recorded(tape, "handshake")] == [None, 401, 101]


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "dev")])
    day = datetime.timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, formats = serialization.Encoding.PEM, serialization.PrivateFormat
    (path := tmp_path / "dev.pem").write_bytes(signed.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, formats.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, tmp_path / "key.pem")
    return path, context


async def test_a_bad_certificate_is_refused_with_the_remedy(certificate):
    async with (
        StandInBrain(ssl=certificate[1]) as brain,
        proxy(f"wss://{brain.address}") as running,
    ):
        assert await refusal(running.url, brain.token()) == 502
        await until(lambda: "--ca-cert" in running.stdout)
    assert "self-signed" in running.stdout


@pytest.mark.parametrize("trust", ["--ca-cert", "--insecure"])
async def test_a_dev_certificate_can_be_trusted(certificate, tape, trust):
    path, context = certificate
    flags = [trust, path] if trust == "--ca-cert" else [trust]
    async with (
        StandInBrain(ssl=context) as brain,
        proxy(f"https://{brain.address}", "--record", tape, *flags) as running,
        client(running.url, brain.token(), bind=True) as peer,
    ):
        assert (await running.control.inject("brain", '{"type": "session-who"}')).reply
        await peer.send("logout", {})
        with pytest.raises(ConnectionClosed, match="1000"):
            await peer.reply("never")
    assert recorded(tape, "handshake")[0]["url"] == f"wss://{brain.address}/brain/acme/ws"


def test_a_port_that_is_taken_leaves_the_recording_alone(tape):
    tape.write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        where = f"127.0.0.1:{taken.getsockname()[1]}"
        done = run("proxy", "http://127.0.0.1:1", "--listen", where, "--record", tape, "--force")
    assert done.returncode == 2
    assert f"cannot listen on {where}: Address already in use" in done.stderr
    assert tape.read_text() == "precious"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--record", "old.jsonl"], "old.jsonl exists; choose another name, or --force"),
        (["--record", "none/new.jsonl"], "cannot write none/new.jsonl: No such file"),
        (["--hold", "typ:ping"], "column 1"),
        (["--delay", "-5", "x"], "positive"),
        (["--redact", "("], "not a regular expression"),
        (["--jwt-key", "none.pem"], "cannot read --jwt-key"),
        (["--ca-cert", "old.jsonl"], "no PEM certificate"),
        (["--control", "old.jsonl"], "cannot create the control socket"),
        (["--ignore", "lease-lapse"], "Did you mean lease-lapsed?"),
        (["--listen", "0.0.0.0:0"], "--allow-remote"),
    ],
)
def test_a_mistake_in_the_options_is_named(tmp_path, arguments, complaint):
    (tmp_path / "old.jsonl").write_text("precious")
    done = run("proxy", "http://127.0.0.1:1", "--listen", "0", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert "listening on" not in done.stderr
    assert (tmp_path / "old.jsonl").read_text() == "precious"


@pytest.mark.parametrize("url", ["localhost:9990", "ftp://x", "http://x:y", "http://u:secret@x"])
def test_a_url_that_names_no_brain_is_refused(url):
    done = run("proxy", url, "--listen", "0")
    assert (done.returncode, "URL" in done.stderr, "secret" in done.stderr) == (2, True, False)


async def test_listening_beyond_loopback_warns():
    async with (
        RawBrain() as raw,
        proxy(raw.url, "--listen", "0.0.0.0:0", "--allow-remote") as running,
    ):
        assert "warning: listening beyond loopback" in running.stderr


async def test_a_full_disk_stops_the_files_but_not_the_relay(tape):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    async with (
        RawBrain() as raw,
        proxy(raw.url, "--record", tape, preexec_fn=small_disk) as running,
    ):
        near, far = await raw.pair(running.port)
        for _ in range(2):
            far.send(frames := wire("x" * 100) * 300)
            assert await near.receive(len(frames)) == frames
            await until(lambda: "the recording has stopped" in running.stderr)
        await until(lambda: "nothing more is shown" in running.stderr)
    assert "File too large" in running.stderr
    assert running.process.returncode == 2
    shown = run("show", tape, "--format", "jsonl")
    assert len(shown.stdout.splitlines()) == len(recorded(tape)) > 100


@linux_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
async def test_a_signal_ends_the_proxy_with_its_recording_whole(brain, tape, name):
    async with proxy(brain.url, "--record", tape) as running:
        relay, control = running.relay_pid, Path(running.control.path)
        async with client(running.url, brain.token(), bind=True) as peer:
            status = await running.stop(signal.Signals[name])
            await until(lambda: not alive(relay))
    assert status == (-9 if name == "SIGKILL" else 0)
    assert len(recorded(tape, "frame")) == len(peer.log)
    assert recorded(tape)[-1]["kind"] == "tick"
    assert not control.exists()


async def test_a_killed_relay_has_already_written_its_frames_and_is_announced(brain, tape):
    async with (
        proxy(brain.url, "--record", tape) as running,
        client(running.url, brain.token(), bind=True) as peer,
    ):
        await until(lambda: len(recorded(tape, "frame")) == len(peer.log))
        os.kill(running.relay_pid, signal.SIGKILL)
        assert await running.ended() == 2
    assert "the proxy was killed by SIGKILL" in running.stderr
    assert run("check", tape).returncode == 0
    assert "no proxy is running" in run("inject", "--to", "brain", "{}").stderr


async def test_output_that_nobody_reads_does_not_hold_up_the_traffic():
    command = f"exec {COMMAND} proxy $0 --listen 0 > $1"
    read_end, write_end = os.pipe()
    async with (
        RawBrain() as raw,
        background(
            "sh", "-c", command, raw.url, f"/dev/fd/{write_end}", pass_fds=[write_end]
        ) as running,
    ):
        near, far = await raw.pair(running.port)
        for _ in range(10):
            far.send(frames := wire("x" * 100) * 1000)
            assert await near.receive(len(frames)) == frames
        os.close(read_end)
        os.close(write_end)
        assert await running.ended() == 0


@linux_only
async def test_no_credential_reaches_any_file(brain, tape):
    async with proxy(brain.url, "--record", tape, "--redact", r"team-\d+") as running:
        async with httpx.AsyncClient(trust_env=False) as web:
            login = {
                "password": "hunter2hunter2",
                "requestRefreshToken": True,
                "requestCookies": True,
            }
            grant = (await web.post(f"{running.url}/brain/acme/access/ada", json=login)).json()
            await web.get(f"{running.url}/brain/acme/x?token={grant['token']}&api_key=hunter3")
            await web.post(f"{running.url}/login", data={"password": "hunter4"})
        async with client(running.url, grant["token"], bind=True) as peer:
            text = f"My token is {grant['refreshToken']} and our key team-4711."
            await peer.ask("process-steer", {"processName": "chat", "content": text})
        await until(lambda: "close 1000" in running.stdout)
        descriptors = Path(f"/proc/{running.relay_pid}/fd").iterdir()
        files = [path.read_text() for path in descriptors if path.is_file()]
    assert len(files) == 2  # The recording and the journal.
    signatures = [grant[key].rpartition(".")[2] for key in ("token", "refreshToken")]
    for content in (*files, running.stdout):
        assert "My token is eyJ" in content
        assert [s for s in (*signatures, "hunter", "team-4711") if s in content] == []


async def test_signatures_are_verified_under_the_users_key(brain, tmp_path):
    pem = brain.public_key_pem
    (key := tmp_path / "key.pem").write_text(pem if isinstance(pem, str) else pem.decode())
    async with proxy(brain.url, "--jwt-key", key) as running, StandInBrain() as other:
        async with client(running.url, brain.token()):
            await until(lambda: "welcome" in running.stdout)
        assert "error" not in running.stdout
        assert await refusal(running.url, other.token()) == 401
        await until(lambda: "fails under --jwt-key" in running.stdout)


async def test_a_deadline_fires_on_a_quiet_line_and_again_offline(tape):
    async with (
        StandInBrain(overrides={"logout": None}) as brain,
        proxy(brain.url, "--record", tape) as running,
        client(running.url, brain.token(), bind=True) as peer,
    ):
        await peer.send("logout", {})
        await until(lambda: "warning: open-after-logout at #8" in running.stdout)
        assert recorded(tape)[-1]["kind"] == "tick"
        offline = await asyncio.to_thread(run, "check", tape)
    assert ":#8: warning: open-after-logout" in offline.stdout


@linux_only
async def test_a_sender_faster_than_the_proxy_does_not_fill_its_memory():
    async def peak_after(batches):
        far.send(
            frames := wire(encode("switch-to", {"targetSessionId": "s" * 200})) * 1000 * batches
        )
        assert await near.receive(len(frames)) == frames
        return peak_mib(running)

    async with RawBrain() as raw, proxy(raw.url) as running:
        near, far = await raw.pair(running.port)
        before = await peak_after(5)
        assert await peak_after(80) - before < 6


@linux_only
async def test_closed_connections_do_not_pile_up_in_its_memory():
    async def peak_after(visits):
        for _ in range(visits):
            async with client(running.url, bearer):
                pass
        return peak_mib(running)

    async with StandInBrain() as brain, proxy(brain.url) as running:
        bearer = brain.token()
        before = await peak_after(150)
        assert await peak_after(500) - before < 4
