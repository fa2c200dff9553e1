"""An upgrade that something in front of the Brain refuses is the fault of neither peer."""

import pytest

from tests.support.conversation import own_and_shared, token
from vance_inspect import check

NGINX = "<html><head><title>x</title></head><body><h1>{}</h1><center>nginx</center></body></html>"


def refusal(talk, status, body=None, answer=(), headers=None):
    talk.upgrade({"Origin": "http://app.test"} | (headers or {}), status=status, body=body)
    talk.events[-1].response_headers = list(answer)
    return talk.findings[0]


@pytest.mark.parametrize(
    ("status", "body", "answer", "words"),
    [
        (403, "denied", [], 'Origin "http://app.test"'),
        (403, None, [], "blocked account"),
        (
            404,
            NGINX.format("404 Not Found"),
            [],
            "Host localhost:9990 with the path /brain/acme/ws",
        ),
        (301, "", [("Location", "https://b.test/x?token=1")], 'Location "https://b.test/x"'),
        (307, "", [], "do not follow"),
        (400, 'Can "Upgrade" only to "WebSocket".', [], "Upgrade and Connection"),
        (400, NGINX.format("400 Bad Request"), [], 'says "400 Bad Request nginx"'),
        (400, NGINX.format("The plain HTTP request was sent to HTTPS port"), [], "https://"),
        (400, NGINX.format("No required SSL certificate was sent"), [], "--client-cert"),
        (426, None, [], "Upgrade and Connection"),
        (200, "<!doctype html>", [], "plain request"),
        (401, None, [("WWW-Authenticate", 'Basic realm="staging"')], "--header"),
        (429, None, [], "never gives"),
    ],
)
def test_a_gateways_answer(talk, status, body, answer, words):
    found = refusal(talk, status, body, answer)
    assert (talk.problems, found.blame) == ([("upgrade-refused", 1)], None)
    assert words in found.message
    assert "Brain refused" not in found.message


def test_the_specs_brain_answers_403_for_another_tenant(talk):
    found = refusal(talk, 403, headers={"Authorization": f"Bearer {token(tid='other')}"})
    assert (found.blame, "tenant" in found.message) == ("client", True)


def test_spec_headers_are_no_cause_where_the_upgrade_was_lost_on_the_way(talk):
    headers = {"X-Vance-Client-Version": None, "X-Vancetope-Client-Version": "1.0.0"}
    assert refusal(talk, 400, "Can Upgrade only to WebSocket", headers=headers).blame is None


def test_a_retry_loop_against_a_gateway_blames_neither(talk):
    for _ in range(3):
        talk.upgrade(status=403)
    assert {finding.blame for finding in talk.findings} == {None}


@pytest.mark.parametrize("folder", own_and_shared("awkward", "awkward"))
@pytest.mark.parametrize(
    ("name", "words"),
    [("origin", "Origin"), ("redirect", "https://brain.example/"), ("no-upgrade", "Connection")],
)
def test_recorded_refusals(folder, name, words):
    [found] = check(folder / f"refused-{name}.jsonl").findings
    assert (found.blame, words in found.message) == (None, True)
