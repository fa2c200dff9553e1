import json

import pytest

from vance_inspect.protocol.templates import BLOCK_TEMPLATES
from vance_inspect.recording.events import Http

MESSAGES = "http://localhost/api/conversations/7/messages"


def places(talk):
    return [(f.level, f.path.removeprefix("payload.data.")) for f in talk.findings]


def test_all_seven_types_pass_in_every_place(talk):
    line, blocks = talk.bound(), list(BLOCK_TEMPLATES.values())
    line.steer(blocks=blocks, message={"blocks": blocks}, meta={"blocks": None})
    line.appended(None, meta={"blocks": blocks})
    body = json.dumps({"blocks": blocks})
    talk.add(Http(talk.now, "POST", MESSAGES, 201, request_body=body, response_body=body))
    assert len(blocks) == 7
    assert talk.findings == []


def test_every_bad_field_is_reported_by_its_plain_path(talk):
    talk.bound().steer(
        blocks=[
            {"type": "text", "text": ""},
            {"type": "translation", "original": 1},
            {"type": "buttons", "buttons": [{"payload": "A"}, {"title": "B", "url": "nope"}, 7]},
            {"type": "slider", "cards": [{"type": "image", "url": "x"}, {"type": "card"}]},
            {"type": "slider", "cards": []},
            {"type": "image", "url": "https://a.example", "width": "5", "height": True},
            {"text": "no type"},
            "text",
        ]
    )
    assert places(talk) == [
        ("error", f"blocks.{path}")
        for path in (
            *("0.text", "1.original", "1.translated", "1.locale"),
            *("2.buttons.0.title", "2.buttons.1.url", "2.buttons.2"),
            *("3.cards.0.type", "3.cards.1.title", "4.cards", "5.width", "5.height", "6.type", "7"),
        )
    ]


@pytest.mark.parametrize("blocks", [{}, "text", 0, False])
def test_blocks_that_are_no_array_are_one_error(talk, blocks):
    talk.bound().ask("process-steer", {"processName": "chat", "blocks": blocks})
    assert places(talk) == [("error", "blocks")]


def test_a_response_that_echoes_a_bad_block_adds_no_error(talk):
    body = json.dumps({"blocks": [{"type": "text"}]})
    talk.add(Http(talk.now, "POST", MESSAGES, 201, request_body=body, response_body=body))
    talk.add(Http(talk.now, "POST", MESSAGES, 201, response_body=body))
    talk.add(Http(talk.now, "POST", "http://localhost/api/other", 201, request_body=body))
    problems = [(f.event, f.blame, f.path) for f in talk.findings if f.level == "error"]
    assert problems == [(1, "client", "blocks.0.text"), (2, "brain", "blocks.0.text")]
