"""Which faults are accepted, and what they strike. No sockets."""

import json

import pytest

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.proxy.faults.editing import edited
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.proxy.faults.table import FaultTable
from vance_inspect.recording.events import Http


@pytest.mark.parametrize(
    ("filter", "reason"),
    [
        ("kind:close", "kind:close is true of none"),
        ("type:handshake from:client", "nothing passes"),
        ("kind:http status:500", "known only afterwards"),
        ("code:1000 or status>=500", "is true of none"),
        ("not kind:frame", "need kind: or url:"),
        ("from:client from:brain", "nothing passes"),
        ("type:welcome type:logout", "nothing passes"),
        ("is:chunk type:welcome", "nothing passes"),
        ("connection:0", "connection:0 is true of none"),
        ("rule:lease-lapsed", "known only afterwards"),
        ("is:keepalive not type:pong kind:control", "kind:control is true of none"),
    ],
)
def test_a_filter_that_can_never_match_is_refused(filter, reason):
    with pytest.raises(InspectError, match=f"can never match: .*{reason}"):
        FaultTable().change([Fault("hold", filter)])


@pytest.mark.parametrize(
    "filter",
    [
        "kind:close or type:logout",
        "not kind:close",
        "kind:handshake connection:2 nth:2-",
        "url:*/projects method:get",
        "nth:3",
        'type:"brand-new"',
        "type:binary",
        "type:documents/subscribe",
        "connection>4 connection<6",
        "rule:field-*",
        "moon not data.content:moon",
    ],
)
def test_a_filter_that_can_match_is_accepted(filter):
    assert FaultTable().change([Fault("hold", filter)]) == [1]


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (("delay", "x", "nan"), "positive number"),
        (("freeze", "x", "-1"), "positive number"),
        (("outage", "x", "2s"), "positive number"),
        (("fail", "x", "9" * 5000), "400 to 599"),
        (("respond", "x", "NaN"), "not JSON"),
        (("respond", "x", "[" * 5000), "not JSON"),
        (("respond", "type:logout", "{}"), "has no reply"),
        (("fail", "from:brain", "500"), "only what the client sends"),
        (("edit", "x", "data.content=hello"), "double quotes"),
        (("edit", "x", "server.pingInterval=5"), "a path begins with"),
        (("edit", "x", "data..x=5"), "one field"),
        (("edit", "kind:handshake", "data.x=5"), "the path must fit"),
        (("edit", "kind:http", "replyTo=5"), "the path must fit"),
        (("edit", "type:welcome", "body.x=5"), "the path must fit"),
        (("duplicate", "kind:http"), "frames only"),
        (("close", "kind:handshake", "1000"), "type:welcome"),
        (("cut", "type:ping or type:pong nth:2"), "stands once"),
        (("cut", "x", "5"), "only a filter"),
        (("explode", "x"), "is not a fault"),
    ],
)
def test_a_mistaken_fault_is_refused(fault, complaint):
    with pytest.raises(InspectError, match=complaint):
        FaultTable().change([Fault(*fault)])


@pytest.mark.parametrize(
    ("filter", "struck"),
    [
        *[(text, True) for text in ("kind:http", "type:http", "url~projects", "kind:http acme")],
        *[(text, False) for text in ("", "acme", "type:*", "not type:ping", "not url:x", "nth:1")],
        ("not kind:handshake", False),
        ("kind!=handshake", False),
    ],
)
def test_a_rest_call_is_struck_only_by_a_filter_that_asks_for_one(filter, struck):
    table = FaultTable()
    table.change([Fault("drop", filter)])
    assert bool(table.strike(Entry(0, Http(0, "GET", "http://b/brain/acme/projects")))) == struck


def test_an_edit_leaves_the_other_values_as_they_were():
    data = r'{"big":123456789012345678901234,"half":"\ud83d","list":[{"a":1},{"a":null}]}'
    frame = f'{{"channel":"session","payload":{{"type":"x","data":{data}}}}}'
    assert edited(frame, 'data.list.1.a.b="x=y"') == frame.replace("null", '{"b":"x=y"}')
    assert json.loads(edited(frame, "sessionId=null"))["sessionId"] is None
    for edit in ("data.list.2=1", "data.big.x=1", "data.list.a=1"):
        with pytest.raises(ValueError, match="no place"):
            edited(frame, edit)
