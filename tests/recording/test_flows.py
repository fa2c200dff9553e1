"""Flow files, written by mitmproxy's own writer."""

import io
import sys
import time
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest
from mitmproxy.io import FlowWriter
from mitmproxy.tcp import TCPMessage
from mitmproxy.test import tflow
from mitmproxy.websocket import WebSocketData, WebSocketMessage

from tests.support.command import run
from tests.support.conversation import SIGNATURE, token
from tests.support.live import client, mitmdump, recorded, until
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.errors import InspectError
from vance_inspect.recording.events import Close, Frame
from vance_inspect.recording.sources import read_events

T = 946_681_204


def socket(*messages, path="/brain/acme/ws", **closing):
    flow = tflow.twebsocketflow()
    flow.request.path = path
    flow.request.headers["Authorization"] = f"Bearer {token()}"
    flow.websocket = WebSocketData([WebSocketMessage(*each) for each in messages], **closing)
    return flow


def dump(*flows):
    file = io.BytesIO()
    for flow in flows:
        FlowWriter(file).add(flow)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "flows").write_bytes(content)
        return list(read_events(path, read.warnings.append))

    read.warnings = []
    return read


def test_frames_actions_and_the_close(read):
    flow = socket(
        (1, True, "ä".encode(), T),
        (2, False, b"\0\1\2", T + 1),
        (1, True, b"\xff", T + 2, True),
        (1, False, b"{}", T + 3, False, True),
        closed_by_client=False,
        close_code=1008,
        close_reason="Go",
        timestamp_end=T + 4.0,
    )
    handshake, *events = read(dump(tflow.ttcpflow(), flow))
    assert (handshake.url, handshake.status) == ("ws://example.com/brain/acme/ws", 101)
    assert SIGNATURE not in repr(handshake)
    assert events == [
        Frame(T * 1000, 1, "client", "ä"),
        Frame(T * 1000 + 1000, 1, "brain", base64="AAEC", opcode=2),
        Frame(T * 1000 + 2000, 1, "client", base64="/w==", opcode=1, action="dropped"),
        Frame(T * 1000 + 3000, 1, "brain", "{}", action="injected"),
        Close(T * 1000 + 4000, 1, "brain", 1008, "Go"),
    ]


def test_an_old_file_has_text_as_str_and_a_socket_up_to_three_times(read):
    whole = socket((1, True, "old", T))
    bare, again = socket(), socket((1, True, "old", T))
    bare.id, bare.websocket = whole.id, None
    again.client_conn.id, again.metadata["duplicated"] = whole.client_conn.id, "migrated"
    assert read(dump(bare, whole, again))[1:] == [Frame(T * 1000, 1, "client", "old")]


def test_a_refused_upgrade_and_a_login(read):
    refused, login = socket(), tflow.tflow(resp=True)
    refused.websocket, refused.response.status_code, refused.response.text = None, 401, "No."
    login.request.path, login.request.text = "/brain/acme/access/ada", '{"password":"hunter2"}'
    login.request.headers["content-type"] = "application/json"
    call, handshake = read(dump(refused, login))
    assert call.request_body == '{"password":"REDACTED"}'
    assert (handshake.status, handshake.body) == (401, "No.")


def test_a_cut_off_end_is_a_warning(read):
    assert len(read(dump(socket((1, True, b"a", T)), socket())[:-20])) == 2
    assert "the last flow is cut off" in read.warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (dump(tflow.ttcpflow(), socket(path="/other")), "only 1 raw TCP flow and 1 WebSocket"),
        (dump(socket())[:-20], "ends in its first flow"),
        (b"15:7:version;2:99#}", "flow format version 99"),
        (b"8:1:a;1:b;}", "cannot read the flow at byte 0"),
        (dump(socket((1, True, 7, T))), "damaged flow file"),
    ],
    ids=["foreign", "cut", "newer", "damaged", "mistyped"],
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(InspectError, match=cause):
        read(content)


@pytest.mark.parametrize("compression", [None, "deflate"])
async def test_what_mitmdump_saves_beside_our_addon_reads_as_its_recording(tmp_path, compression):
    tape, saved = tmp_path / "a.jsonl", tmp_path / "a.mitm"
    async with (
        StandInBrain() as brain,
        mitmdump(f"reverse:{brain.url}", tmp_path, "-w", saved, vance_record=tape) as running,
        AsyncExitStack() as still_open,
    ):
        async with client(running.url, brain.token(), bind=True, compression=compression) as peer:
            await (await peer.socket.ping())
            await peer.ask("ping", {"clientTimestamp": int(time.time() * 1000), "x": "ä" * 99_000})
        await until(lambda: recorded(tape, "close"))
        async with client(running.url, brain.token(), compression=compression) as peer:
            peer.socket.transport.abort()
        await until(lambda: len(recorded(tape, "close")) == 2)
        if sys.version_info >= (3, 12):  # Before, mitmdump prints a traceback for an open socket.
            await still_open.enter_async_context(client(running.url, brain.token()))
        await running.stop()

    def told(path):
        events = (e for e in read_events(path) if e.kind not in ("tick", "handshake"))
        return [replace(e, at=0) for e in events if (e.kind, e.connection) != ("close", 3)]

    assert told(saved) == told(tape)
    assert {e.kind for e in told(saved)} == {"frame", "control", "close"}
    assert run("check", saved).returncode == 0


def test_without_w_the_addon_keeps_only_the_last_bytes(read):
    upgrade, stream = socket(), tflow.ttcpflow(messages=[TCPMessage(False, b"\x88\2\3\xe8")])
    upgrade.websocket, stream.client_conn.id = None, upgrade.client_conn.id
    with pytest.raises(InspectError, match="handshake and no frames"):
        read(dump(upgrade, stream))
    assert "only if it is started with -w" in read.warnings[0]
