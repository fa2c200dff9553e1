import json
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pytest

from tests.captures.pinned import catalog_lines
from tests.support.conversation import OWN, SHARED, START, needs_shared
from vance_inspect.inspection.rules.frames import lint
from vance_inspect.protocol.catalog import CATALOG, OTHER
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.protocol.fields import annotations_of, data_models, fields_of, with_nested
from vance_inspect.protocol.summary import summarize
from vance_inspect.protocol.templates import template

ROWS = {(channel, name): row for channel, rows in CATALOG.items() for name, row in rows.items()}
# Where a Brain that follows the written spec differs from the shipped one.
OPTIONAL_BY_SPEC = {
    "editorId": ["WelcomeData"],
    "addressedToAgent": ["ChatMessageAppendedData", "ChatMessageDto"],
}
FIELDS_BY_SPEC = {"SessionSummary": {"userId"}}
VALUES_BY_SPEC = {"OPEN", "metrics", "plan", "status", "reply"}


def type_name(annotation, enums):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_name(arguments[0], enums)
    if origin in (Union, UnionType):
        present = [argument for argument in arguments if argument is not NoneType]
        return "instant" if len(present) == 2 else type_name(present[0], enums)
    if origin is Literal:
        values = [value for value in arguments if value not in VALUES_BY_SPEC]
        return next(name for name, known in enums.items() if known == values)
    if origin in (list, dict):
        inner = type_name(arguments[-1], enums)
        return f"{inner}[]" if origin is list else f"map<{inner}>"
    plain = {str: "string", int: "integer", float: "number", bool: "boolean", Any: "any"}
    return plain.get(annotation) or annotation.__name__


@pytest.fixture(scope="module")
def reference():
    return json.loads((SHARED / "protocol" / "catalog.json").read_text())


def test_the_messages_and_fields_are_as_pinned():
    """After a deliberate change, run `python -m tests.captures.generate catalog`."""
    assert list(catalog_lines()) == (OWN / "catalog.txt").read_text().splitlines()


@needs_shared
def test_the_messages_are_those_of_the_shipped_brain(reference):
    def name(model):
        return model and model.__name__

    ours = {
        key: (
            [side.replace("brain", "server") for side in row.senders],
            row.needs,
            name(row.model),
            row.reply and {"type": row.reply, "data": name(row.reply_model)},
        )
        for key, row in ROWS.items()
    }
    shipped = {
        (m["channel"], m["type"]): (m["senders"], m["needs"] or "any", m["data"], m["reply"])
        for m in reference["messages"]
    }
    assert {key: ours.get(key) for key in shipped} == shipped


@needs_shared
def test_the_fields_are_those_of_the_shipped_brain(reference):
    ours = {model.__name__: model for model in with_nested(data_models())}
    for name in reference["objects"]:
        fields = {
            key: (type_name(annotation, reference["enums"]), fields_of(ours[name])[key].required)
            for key, annotation in annotations_of(ours[name]).items()
            if key not in FIELDS_BY_SPEC.get(name, ())
        }
        assert fields == {
            key: (
                "instant" if key.endswith("At") else field["type"].replace("base64", "string"),
                field["required"] and name not in OPTIONAL_BY_SPEC.get(key, ()),
            )
            for key, field in reference["objects"][name].items()
        }


def test_every_message_has_a_valid_template_for_each_side_that_sends_it():
    assert len(ROWS) >= 88
    for (channel, name), row in ROWS.items():
        for side in filter(row.sent_by, OTHER):
            text = encode(name, template(row, side, START).get("data"), channel=channel)
            assert lint(text, side) == []


def test_every_summary_names_fields_of_its_model():
    silent = set()
    for row in ROWS.values():
        for model in filter(None, (row.model, row.reply_model)):
            named = {
                part.partition("{")[2].replace(":", ".").replace("}", ".").split(".")[0]
                for part in model.shown
            }
            assert named - {"blocks"} <= fields_of(model).keys()
            silent |= set() if named else {row.name}
    assert silent == {"ping", "pong", "logout"}


@pytest.mark.parametrize(
    ("name", "side", "data", "summary"),
    [
        (
            "process-steer",
            "client",
            {"processName": "chat", "content": "why\nis"},
            r'chat "why\nis"',
        ),
        ("process-steer", "brain", {"processName": "chat", "status": "IDLE"}, "chat IDLE"),
        (
            "error",
            "brain",
            {"errorCode": 409, "reason": "session_bound_elsewhere"},
            "409 session_bound_elsewhere",
        ),
        (
            "client-tool-register",
            "client",
            {"tools": [{"name": "a"}, 7, {"name": "b"}]},
            "3 tools a, b",
        ),
        ("session-resume", "client", {"sessionId": 5, "takeover": True}, "5 takeover"),
        ("made-up", "client", {"x": "\x9b"}, r'{"x":"\u009b"}'),
    ],
)
def test_a_summary_is_one_safe_line_even_of_a_bad_frame(name, side, data, summary):
    assert summarize(decode(encode(name, data)), side) == summary
