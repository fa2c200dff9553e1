"""Through the real command, the peers must not be able to tell that a proxy is there."""

import asyncio
import gzip
import socket
import struct

import httpx
import pytest
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Opcode

from tests.support.command import run
from tests.support.live import (
    RawBrain,
    client,
    mitmdump,
    proxy,
    recorded,
    until,
    upgrade_request,
    wire,
)
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.inspection.review import inspect
from vance_inspect.recording.sources import read_events


def texts(tape):
    return [(frame["from"], frame["text"]) for frame in recorded(tape, "frame")]


async def closes(tape, number):
    await until(lambda: len(recorded(tape, "close")) == number)
    return [(c["connection"], c["from"], c["code"], c["reason"]) for c in recorded(tape, "close")]


@pytest.mark.parametrize("compression", [None, "deflate"])
async def test_the_recording_holds_the_frames_that_the_client_saw(brain, tape, compression):
    async with proxy(f"ws{brain.url[4:]}/brain/acme/ws", "--record", tape) as running:
        async with client(running.url, brain.token(), bind=True, compression=compression) as peer:
            await peer.ask("process-steer", {"processName": "chat", "content": "Grüße 🙂"})
        await until(lambda: "close 1000" in running.stdout)
    assert running.process.returncode == 0
    assert texts(tape) == peer.log
    assert 'process-steer chat "Grüße 🙂"' in running.stdout
    assert recorded(tape)[-1]["kind"] == "tick"
    assert tape.stat().st_mode & 0o777 == 0o600
    assert run("check", tape, "--fail-on", "note").returncode == 0


async def test_a_brain_on_ipv6(tape):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("no IPv6 loopback")
    async with (
        StandInBrain("::1") as brain,
        proxy(f"http://[::1]:{brain.port}", "--record", tape) as running,
        client(running.url, brain.token()) as peer,
    ):
        await peer.ping()
    assert recorded(tape, "handshake")[0]["url"] == f"ws://[::1]:{brain.port}/brain/acme/ws"
    assert texts(tape) == peer.log


@pytest.mark.parametrize("mode", ["reverse", "regular"])
async def test_the_addon_works_under_mitmdump(brain, tape, tmp_path, mode):
    spec = f"reverse:{brain.url}" if mode == "reverse" else mode
    async with mitmdump(spec, tmp_path, vance_record=tape) as running:
        url, via = (running.url, None) if mode == "reverse" else (brain.url, running.url)
        async with client(url, brain.token(), bind=True, proxy=via) as peer:
            injected = await running.control.inject("brain", '{"type": "session-who"}')
        assert await closes(tape, 1) == [(1, "client", 1000, "")]
    assert texts(tape) == [*peer.log, ("client", injected.text), ("brain", injected.reply)]


async def test_the_same_bytes_arrive_however_tcp_splits_them(tape):
    deflate = "Sec-WebSocket-Extensions: permessage-deflate\r\n"
    async with (
        RawBrain(deflate, greeting=wire("with the 101")) as raw,
        proxy(raw.url, "--record", tape) as running,
    ):
        near, far = await raw.pair(running.port)
        assert far.head == upgrade_request()
        assert await near.receive(14) == wire("with the 101")
        for source, sink in ((near, far), (far, near)):
            options = {
                "masked": source is near,
                "extensions": [PerMessageDeflate(False, False, 15, 15)],
            }
            stream = (
                wire("€uro €uro ", fin=False, **options)
                + wire("beat", Opcode.PING, **options)
                + wire("€uro", Opcode.CONT, **options)
                + wire("€uro again", **options)
                + wire("x" * 130, masked=source is near)
            )
            for byte in stream:
                source.send(bytes([byte]))
                assert await sink.receive(1) == bytes([byte])
    messages = ["€uro €uro €uro", "€uro again", "x" * 130]
    assert [text for _, text in texts(tape)] == ["with the 101", *messages, *messages]
    assert [(c["from"], c["op"]) for c in recorded(tape, "control")] == [
        ("client", "ping"),
        ("brain", "ping"),
    ]


async def test_each_way_of_ending_arrives_as_it_is(tape):
    async with RawBrain() as raw, proxy(raw.url, "--record", tape) as running:
        near, far = await raw.pair(running.port)
        far.send(goodbye := wire(struct.pack("!H", 4500) + b"bye", Opcode.CLOSE))
        far.writer.close()
        assert await near.rest() == goodbye
        await closes(tape, 1)

        near, far = await raw.pair(running.port)
        near.writer.close()
        assert await far.rest() == b""
        await closes(tape, 2)

        near, far = await raw.pair(running.port)
        reset = struct.pack("ii", 1, 0)
        far.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
        far.writer.transport.abort()
        assert await near.rest() == b""
        await closes(tape, 3)

        near, far = await raw.pair(running.port)
        far.send(wire("x" * 100)[:50])
        far.writer.close()
        assert await near.rest() == wire("x" * 100)[:50]

        assert await closes(tape, 4) == [
            (1, "brain", 4500, "bye"),
            (2, "client", 1006, ""),
            (3, "brain", 1006, ""),
            (4, "brain", 1006, "cut in the middle of a message"),
        ]


async def test_the_end_of_tcp_waits_behind_delayed_frames(tape):
    async with (
        RawBrain() as raw,
        proxy(raw.url, "--record", tape, "--delay", 200, "last") as running,
    ):
        near, far = await raw.pair(running.port)
        far.send(stream := wire("last words") + wire("and half of this")[:9])
        far.writer.close()
        assert await near.rest() == stream
        assert (await closes(tape, 1))[0][:3] == (1, "brain", 1006)
    assert recorded(tape, "frame")[0]["heldMs"] >= 200


async def test_a_stalled_reader_slows_the_sender_and_can_still_speak():
    async with RawBrain() as raw, proxy(raw.url) as running:
        near, far = await raw.pair(running.port)
        frame, sent = wire("x" * (1 << 20)), 0
        with pytest.raises(TimeoutError):  # noqa: PT012
            for sent in range(1, 200):  # noqa: B007
                far.send(frame)
                await asyncio.wait_for(far.writer.drain(), 2)
        assert sent < 64  # The kernel's buffers, and no more.
        for word in ("still", "here", "too"):
            near.send(spoken := wire(word, masked=True))
            assert await far.receive(len(spoken)) == spoken
        assert await near.receive(len(frame) * sent) == frame * sent


async def test_broken_framing_is_forwarded_and_flagged():
    async with RawBrain() as raw, proxy(raw.url) as running:
        near, far = await raw.pair(running.port)
        for garbage in (b"\xf3\x00not a frame", b"and more"):
            near.send(garbage)
            assert await far.receive(len(garbage)) == garbage
        await until(lambda: "error: framing-broken" in running.stdout)


async def test_a_message_past_the_limit_passes_uninspected(tape):
    async with RawBrain() as raw, proxy(raw.url, "--record", tape) as running:
        near, far = await raw.pair(running.port)
        far.send(frame := wire(b"x" * (65 << 20)))
        assert await near.receive(len(frame)) == frame
        await until(lambda: "frame-uninspected" in running.stdout)
    assert [(f["size"], "text" in f) for f in recorded(tape, "frame")] == [(65 << 20, False)]


async def test_a_websocket_on_another_path_passes_unjudged(tape):
    async with RawBrain() as raw, proxy(raw.url, "--record", tape, "--drop", "hot") as running:
        near, far = await raw.pair(running.port, "/@vite/client")
        far.send(frame := wire("hot reload"))
        assert await near.receive(len(frame)) == frame
    assert [(event["kind"], event.get("status")) for event in recorded(tape)[:-1]] == [
        ("http", 101)
    ]


@pytest.mark.parametrize("path", ["/internal/acme/ws/chat", "/internal/engine-bind"])
async def test_a_socket_between_pods_is_recorded_without_a_finding(tape, path):
    text = '{"type":"session-roster","data":{"sessionId":"s","participants":[]}}'
    async with RawBrain() as raw, proxy(raw.url, "--record", tape) as running:
        near, far = await raw.pair(running.port, path)
        far.send(frame := wire(text))
        assert await near.receive(len(frame)) == frame
    assert [event["text"] for event in recorded(tape, "frame")] == [text]
    assert inspect(read_events(tape))[1] == []


async def test_two_hundred_connections_are_kept_apart(brain, tape):
    async def visit(url, user, everyone):
        async with client(url, brain.token(user), bind=True) as peer:
            await everyone.wait()
            await peer.ping()
        return peer.log

    async with proxy(brain.url, "--record", tape) as running:
        everyone = asyncio.Barrier(200)
        logs = await asyncio.gather(*(visit(running.url, f"u{n}", everyone) for n in range(200)))
        await closes(tape, 200)
    by_connection = {}
    for frame in recorded(tape, "frame"):
        by_connection.setdefault(frame["connection"], []).append((frame["from"], frame["text"]))
    assert sorted(by_connection.values()) == sorted(logs)


async def test_http_is_streamed_both_ways_with_its_cookies(tape):
    first_half_arrived = asyncio.Event()
    requests = []

    async def serve(reader, writer):
        requests.append(await reader.readuntil(b'{"first"'))
        first_half_arrived.set()
        await reader.readuntil(b"0\r\n\r\n")
        writer.write(
            b"HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Encoding: gzip\r\n"
            b"Content-Length: %d\r\n\r\n%b" % (len(answer), answer[:10])
        )
        await headers_arrived.wait()
        writer.write(answer[10:])
        writer.close()

    async def body():
        yield b'{"first"'
        await first_half_arrived.wait()
        yield b": 1}"

    answer, headers_arrived = gzip.compress(b'{"ok": true}'), asyncio.Event()
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with (
            proxy(url, "--record", tape) as running,
            httpx.AsyncClient(trust_env=False) as web,
        ):
            headers = {"Cookie": "c=3", "Upgrade": "h2c", "Connection": "Upgrade, HTTP2-Settings"}
            async with web.stream("POST", running.url, content=body(), headers=headers) as response:
                headers_arrived.set()
                assert await response.aread() == b'{"ok": true}'
            (event,) = await until(lambda: recorded(tape, "http"))
    assert response.headers.get_list("set-cookie") == ["a=1", "b=2"]
    assert b"Cookie: c=3" in requests[0]
    assert b"h2c" not in requests[0]
    assert (event["requestBody"], event["responseBody"]) == ('{"first": 1}', '{"ok": true}')
    assert running.stderr == f"listening on 127.0.0.1:{running.port}\n"
