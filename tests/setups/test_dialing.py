"""Every command that dials a Brain gets through whatever stands before it."""

import asyncio
import itertools
import os
from pathlib import Path

import httpx
import pytest
from websockets.asyncio.client import connect

import vance_inspect
from tests.support.command import COMMAND
from tests.support.gateway import CompanyProxy, MockGateway, Pem, header
from tests.support.live import background, client, finished, mitmdump, proxy, recorded, until
from tests.tui.driver import viewing, watching
from tests.tui.terminal import Terminal
from vance_inspect.client.gateway import Gateway

LIST = '{"type": "project-list"}'
# The recording keeps the values of Referer and User-Agent, were they the client's own.
SECRETS = {"X-Key": "sesame-4f1c", "Referer": "sesame-77ab", "User-Agent": "sesame-90de"}
HEADERS = [word for pair in SECRETS.items() for word in ("--header", ": ".join(pair))]
LOGIN = ["--tenant", "acme", "--user", "ada"]


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("VANCE_PASSWORD", "any")


@pytest.fixture
async def staging(brain, pem, tmp_path):
    """A prefix, headers, TLS with a client certificate, and a company's proxy with a login."""
    own, issued = Pem(tmp_path, "client"), Pem(tmp_path, "issued", issuer=pem)
    async with (
        MockGateway(brain, SECRETS, issued.server(clients=own)) as gateway,
        CompanyProxy("me:sesame/1") as company,
    ):
        gateway.company, gateway.client_cert, gateway.token = company, own.both, brain.token()
        gateway.via = company.origin.replace("//", "//me:sesame%2F1@")
        gateway.options = [*HEADERS, "--client-cert", own.both, "--upstream-proxy", gateway.via]
        gateway.env = os.environ | {"SSL_CERT_FILE": str(pem.cert)}
        yield gateway


@pytest.fixture
async def bug(brain, tmp_path):
    """A recording of one frame that needs a session, sent without."""
    path = tmp_path / "bug.jsonl"
    await finished("send", "--to", brain.url, *LOGIN, "--record", path, '{"type": "session-who"}')
    return path


def passed(staging, tape):
    assert len(staging.company.heads) == len(staging.heads) > 1
    assert "sesame" not in tape.read_text()
    [handshake] = recorded(tape, "handshake")
    assert (handshake["url"], handshake["status"]) == (
        f"wss://{staging.address}/vance/brain/acme/ws",
        101,
    )


async def visit(url):
    async with httpx.AsyncClient(trust_env=False) as http:
        login = await http.post(f"{url}/brain/acme/access/ada", json={"password": "any"})
    async with client(url, login.json()["token"], bind=True) as peer:
        assert (await peer.ping()).type == "pong"


async def test_proxy(staging, tape):
    async with proxy(staging.url, *staging.options, "--record", tape, env=staging.env) as running:
        await visit(running.url)
        assert "sesame" not in Path(f"/proc/{running.relay_pid}/cmdline").read_text()
    passed(staging, tape)
    assert "sesame" not in running.stdout + running.stderr
    assert vance_inspect.check(tape).problems == []


async def test_run_takes_its_secrets_from_the_environment_and_keeps_them(staging, tape):
    lines = "".join(f"{name}: {value}\r\n\r\n" for name, value in SECRETS.items())
    env = staging.env | {"VANCE_HEADER": lines, "VANCE_UPSTREAM_PROXY": staging.via}
    script = f'env; {COMMAND} send --to "$VANCE_INSPECT_URL" {" ".join(LOGIN)} "$0"'
    options = ["--to", staging.url, "--client-cert", staging.client_cert, "--record", tape]
    done = await finished("run", *options, "--", "sh", "-c", script, LIST, env=env)
    assert (done.returncode, "sesame" in done.stdout + done.stderr) == (0, False), done.stderr
    passed(staging, tape)


@pytest.mark.parametrize(("command", "status"), [("send", 0), ("replay", 0), ("reproduce", 1)])
async def test_the_commands_that_are_clients(staging, bug, tape, command, status):
    what = LIST if command == "send" else bug
    options = ["--to", staging.url, *LOGIN, *staging.options, "--record", tape]
    done = await finished(command, what, *options, env=staging.env)
    assert (done.returncode, "sesame" in done.stdout + done.stderr) == (status, False), done
    passed(staging, tape)


async def test_connect(staging, pem, tape):
    def use():
        options = [*LOGIN, *staging.options, "--ca-cert", pem.cert, "--record", tape]
        with Terminal("connect", staging.url, *options) as terminal:
            terminal.expect("Send a frame")

    await asyncio.to_thread(use)
    passed(staging, tape)


async def test_python(staging, pem, tape):
    def use():
        options = {"upstream_proxy": staging.via, "client_cert": staging.client_cert}
        options |= {"headers": SECRETS, "ca_cert": pem.cert, "record": tape}
        with vance_inspect.connect(f"{staging.url}/brain/acme/ws", user="ada", **options) as brain:
            return brain.request("project-list").type

    assert await asyncio.to_thread(use) == "project-list"
    passed(staging, tape)


async def test_the_addon_keeps_the_secrets_out_of_mitmdumps_own_file(staging, tape, tmp_path):
    flows = tmp_path / "flows.mitm"
    headers = [f"--set=vance_header={name}: {value}" for name, value in SECRETS.items()]
    async with mitmdump(
        *(f"reverse:{staging.origin}", tmp_path, "-w", flows, *headers),
        env=staging.env,
        vance_prefix="/vance",
        vance_upstream_proxy=staging.via,
        client_certs=staging.client_cert,
        vance_record=tape,
    ) as running:
        await visit(running.url)
    passed(staging, tape)
    assert b"/vance/brain/acme/ws" in flows.read_bytes()
    assert b"sesame" not in flows.read_bytes()


async def replayed(user, **answers):
    await user.press("R")
    await user.sees("Gateway and TLS")
    await user.press("ctrl+g")
    await user.sees("Client cert")
    await user.fill(password="any", **answers)
    await user.press("ctrl+s")


async def test_the_tuis_replay(brain, bug, pem, tmp_path):
    own = Pem(tmp_path, "client")
    async with (
        MockGateway(brain, {"X-Key": "sesame"}, pem.server(clients=own)) as gateway,
        CompanyProxy() as company,
        viewing(bug) as user,
    ):
        files = {"ca_cert": str(pem.cert), "client_cert": str(own.both)}
        await replayed(
            user, url=gateway.url, header="X-Key: sesame", upstream_proxy=company.origin, **files
        )
        await user.until(
            lambda: getattr(user.app.screen, "source", user.app.source).name != bug.name
        )
    assert len(company.heads) == len(gateway.heads) == 2


async def test_the_tuis_replay_gives_the_proxys_header_to_no_other_brain(brain):
    async with (
        MockGateway(brain, {"X-Key": "sesame"}) as own,
        MockGateway(brain, {"X-Key": "sesame"}) as other,
        watching(url=own.url, gateway=Gateway.of(["X-Key: sesame"])) as user,
    ):
        await visit(user.url)
        await user.sees("close")
        await replayed(user, url=other.url)
        await user.sees("403")
        await user.fill(url=own.url)
        await user.press("ctrl+s")
        await user.until(lambda: len(own.heads) >= 4)
    assert [header(head, "x-key") for head in other.heads] == [None]
    assert {header(head, "x-key") for head in own.heads} == {"sesame"}


@pytest.mark.parametrize("through_proxy", [False, True])
async def test_a_gateway_may_want_authorization_cookie_and_host(brain, tape, through_proxy):
    wanted = {"Authorization": "Basic c2VzYW1lOng=", "Host": "sesame.test"}
    lines = [*map(": ".join, wanted.items()), "Cookie: sso=sesame-4f1c"]
    options = [word for line in lines for word in ("--header", line)] + ["--record", tape]
    async with MockGateway(brain, wanted) as gateway:
        if through_proxy:
            async with proxy(gateway.url, *options) as running:
                await visit(running.url)
        else:
            await finished("send", "--to", gateway.url, *LOGIN, *options, LIST)
    assert all("sso=sesame-4f1c" in header(head, "cookie") for head in gateway.heads)
    assert recorded(tape, "handshake")[0]["status"] == 101
    assert vance_inspect.check(tape).problems == []
    assert not any(word in tape.read_text() for word in ("sesame", "c2VzYW1l"))


async def test_what_the_proxy_adds_for_the_brain_is_not_missed_in_the_client(brain, tape):
    lines = [f"Authorization: Bearer {brain.token()}", "X-Vance-Client-Version: 1.0.0"]
    async with (
        proxy(brain.url, "--header", lines[0], "--header", lines[1], "--record", tape) as running,
        connect(f"ws://127.0.0.1:{running.port}/brain/acme/ws", proxy=None) as socket,
    ):
        await socket.recv()
    assert lines[0].rpartition(".")[2] not in tape.read_text()
    assert vance_inspect.check(tape).problems == []


@pytest.mark.parametrize("through_proxy", [False, True])
async def test_a_refusal_that_quotes_the_secret_is_recorded_without_it(brain, tape, through_proxy):
    options = ["--header", "Referer: sesame-stale", "--record", tape]
    async with MockGateway(brain, {"Referer": "fresh"}) as gateway:
        if through_proxy:
            async with (
                proxy(gateway.url, *options) as done,
                httpx.AsyncClient(trust_env=False) as http,
            ):
                headers = {"Upgrade": "websocket", "Referer": "sesame-stale"}
                assert (
                    "sesame" in (await http.get(f"{done.url}/brain/acme/ws", headers=headers)).text
                )
        else:
            done = await finished(
                "send", "--to", gateway.url, "--token", brain.token(), *options, LIST
            )
    assert recorded(tape, "handshake")[0]["body"] == "REDACTED is no key"
    assert "sesame" not in tape.read_text() + done.stdout + done.stderr


async def test_an_https_proxy_carries_plain_and_encrypted_traffic(brain, pem):
    async with (
        CompanyProxy(tls=pem.server()) as company,
        MockGateway(brain) as plain,
        MockGateway(brain, tls=pem.server()) as secure,
    ):
        options = ["--upstream-proxy", company.origin, "--ca-cert", pem.cert]
        for gateway in (plain, secure):
            done = await finished("send", "--to", gateway.url, *LOGIN, *options, LIST)
            assert done.returncode == 0, done.stderr
            async with proxy(gateway.url, *options) as running:
                await visit(running.url)
    assert len(company.heads) == 8


async def test_a_failure_to_get_through_names_the_option(staging, pem, tape):
    trust = ["--ca-cert", pem.cert]
    for options, said in [
        ([], "--ca-cert"),
        (trust, "--client-cert"),
        ([*trust, "--upstream-proxy", staging.company.address], "password into --upstream-proxy"),
        ([*trust, "--client-cert", staging.client_cert], "--header"),
    ]:
        done = await finished("send", "--to", staging.url, *LOGIN, *options, LIST)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr
        async with proxy(staging.url, *options) as running:
            await finished("send", "--to", running.url, "--token", staging.token, LIST)
        assert said in running.stdout, running.stdout


async def test_bad_options_are_refused_without_being_quoted(brain, tmp_path):
    commands = itertools.cycle([["proxy", "--listen", "0"], ["send", LIST, *LOGIN, "--to"]])
    for options, variables, said in [
        (["--header", "sesame"], {}, "takes 'Name: value'"),
        (["--header", "X-Key:"], {}, "is a variable unset"),
        (["--header", "X-Key: sesame\nHost: a"], {}, "line break"),
        (["--header", "Upgrade: sesame"], {}, "cannot set Upgrade"),
        ([], {"VANCE_HEADER": "sesame"}, "VANCE_HEADER takes"),
        (["--upstream-proxy", f"socks5://me:sesame@{brain.address}"], {}, "http or https URL"),
        (["--upstream-proxy", f"http://me:sesame/1@{brain.address}"], {}, "%2F"),
        ([], {"SSL_CERT_FILE": str(tmp_path / "gone.pem")}, "cannot read SSL_CERT_FILE"),
    ]:
        env = os.environ | variables
        done = await finished(*next(commands), f"https://{brain.address}", *options, env=env)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr
        assert "sesame" not in done.stderr


async def test_a_subprotocol_is_kept_by_replay_and_serve(brain, tape):
    offered = ["chat", "Vance_v1.0+json"]
    async with MockGateway(brain, subprotocol=offered[1]) as gateway:
        async with proxy(gateway.url, "--record", tape) as running:
            async with client(running.url, brain.token(), subprotocols=offered) as peer:
                await peer.ask("project-list")
            await until(lambda: recorded(tape, "close"))
        assert (await finished("replay", tape, "--to", gateway.url, *LOGIN)).returncode == 0
    async with background(COMMAND, "serve", tape, "--listen", "0", "--loop") as running:
        for offer, picked in [(offered, offered[1]), (["chat"], None), (None, None)]:
            async with client(running.url, brain.token(), subprotocols=offer) as peer:
                assert peer.socket.subprotocol == picked


async def test_faults_and_injections_work_between_two_tunnels(staging, pem, tape):
    options = [*staging.options, "--tls-cert", pem.both, "--cut", "type:session-list"]
    async with proxy(staging.url, *options, "--record", tape, env=staging.env) as running:
        way = {"proxy": running.url, "ssl": pem.trusted()}
        async with client(staging.url, staging.token, **way) as peer:
            assert (await running.control.inject("brain", LIST)).reply
            await peer.send("session-list")
            await peer.socket.wait_closed()
        await until(lambda: recorded(tape, "close"))
    assert peer.socket.close_code == 1006
    assert vance_inspect.check(tape).problems == []
