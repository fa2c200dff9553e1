"""Packed REST bodies are recorded unpacked, whatever packed them."""

import tracemalloc

import httpx
import pytest
from mitmproxy.io import FlowWriter
from mitmproxy.net.encoding import encode
from mitmproxy.test import tflow
from tornado import web

from tests.replay.test_serve_command import serving
from tests.support.live import proxy, recorded
from vance_inspect.recording.compression import unpacked
from vance_inspect.recording.events import MAX_BODY_BYTES, Http
from vance_inspect.recording.sources import read_events

BODY = '{"items": ["Grüße"]}'
ENCODINGS = ["gzip", "deflate", "br", "zstd"]


async def test_the_proxy_records_them_and_serve_gives_them_back(serve, tape, talk):
    class Route(web.RequestHandler):
        def get(self, encoding):
            self.set_header("Content-Encoding", encoding.upper())
            self.write(encode(BODY.encode(), encoding))

    async with (
        proxy(serve([(r".*/(\w+)", Route)]), "--record", tape) as running,
        httpx.AsyncClient(trust_env=False) as http,
    ):
        for encoding in ENCODINGS:
            await http.get(f"{running.url}/brain/acme/inbox/{encoding}")
    assert [call["responseBody"] for call in recorded(tape, "http")] == [BODY] * len(ENCODINGS)
    talk.connect()
    talk.events += (event for event in read_events(tape) if isinstance(event, Http))
    with serving(talk.save(tape.with_name("visit.jsonl"))) as served:
        assert {served.get(f"/inbox/{encoding}").text for encoding in ENCODINGS} == {BODY}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_flow_file_has_them(tmp_path, encoding):
    call = tflow.tflow(resp=True)
    call.request.method, call.request.path = "POST", "/brain/acme/inbox"
    call.response.status_code = 201
    call.response.headers.update({"content-type": "application/json", "content-encoding": encoding})
    call.response.content = BODY.encode()
    with (path := tmp_path / "flows").open("wb") as file:
        FlowWriter(file).add(call)
    assert [event.response_body for event in read_events(path)] == [BODY]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_large_or_damaged_body_is_left_out(encoding):
    assert unpacked(encode(bytes(MAX_BODY_BYTES), encoding), encoding) == bytes(MAX_BODY_BYTES)
    assert not unpacked(b"\xff" * 40, encoding)
    large = encode(bytes(128 << 20), encoding)
    tracemalloc.start()
    try:
        assert unpacked(large, encoding) is None
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
