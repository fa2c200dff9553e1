"""`--edit` on the responses to REST calls."""

import gzip
import json

import httpx
import pytest
from tornado import web

from tests.support.live import proxy
from vance_inspect.recording.sources import read_events


@pytest.mark.parametrize("packed", [False, True])
async def test_a_rest_response_is_edited(serve, tmp_path, packed):
    class Route(web.RequestHandler):
        def get(self, name):
            self.set_header("Content-Type", "text/plain" if name == "text" else "application/json")
            body = b'{"list": [1], "n": 12345678901234567890123}'
            if packed:
                self.set_header("Content-Encoding", "gzip")
            self.write(gzip.compress(body) if packed else body)

    sent, tape = {"list": [1], "n": 12345678901234567890123}, tmp_path / "tape"
    flags = (
        *("--edit", 'body.list.0="€"', "kind:http nth:1-2"),
        *("--edit", "data.new.on=true", "url:*/json nth:1"),
        *("--edit", "body.list.5=0", "kind:http nth:3"),
    )
    async with (
        proxy(serve([(r".*/(\w+)", Route)]), "--record", tape, *flags) as running,
        httpx.AsyncClient(base_url=f"{running.url}/brain/acme/inbox/", trust_env=False) as http,
    ):
        got = [(await http.get(name)).json() for name in ("json", "text", "json", "json")]
    assert got == [sent | {"list": ["€"], "new": {"on": True}}, sent, sent, sent]
    calls = [event for event in read_events(tape) if event.kind == "http"]
    assert [call.fault for call in calls] == ["edit", None, None, None]
    assert [json.loads(call.response_body) for call in calls] == got
    assert "it is not JSON" in running.stderr
    assert "no place for 5" in running.stderr


async def test_an_edit_leaves_other_numbers_as_written(serve):
    numbers = "[19.990000000000000001,1e2,-0,1.0E+2,12345678901234567890123]"

    class Route(web.RequestHandler):
        def get(self):
            self.set_header("Content-Type", "application/json")
            self.write(f'{{"kept":{numbers},"half":"\\ud83d"}}')

    async with (
        proxy(serve([(".*", Route)]), "--edit", "body.new=1.10", "kind:http") as running,
        httpx.AsyncClient(trust_env=False) as http,
    ):
        answer = await http.get(f"{running.url}/brain/acme/inbox")
    assert answer.text == f'{{"kept":{numbers},"half":"\\ud83d","new":1.10}}'
