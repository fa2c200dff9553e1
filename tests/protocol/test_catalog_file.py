import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vance_inspect
from tests.support.conversation import ROOT, SHARED, START
from tests.support.medley import medley
from tests.support.tickets import PAGE, TICKETS, write_catalog
from vance_inspect.errors import InspectError
from vance_inspect.inspection.rules.frames import lint
from vance_inspect.protocol.catalog import BUILT_IN, OTHER, lookup, using
from vance_inspect.protocol.catalog_file import dump_catalog, load_catalog, parse_catalog
from vance_inspect.protocol.compose import compose
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.summary import summarize
from vance_inspect.protocol.templates import template
from vance_inspect.recording.scrubbing import scrubbed
from vance_inspect.report.catalog import details
from vance_inspect.report.paint import plain

STRING = {"type": "string"}
NODE = {"properties": {"n": {"type": "integer"}, "next": {"$ref": "#/$defs/Node"}}}
RECORDINGS = [
    *ROOT.glob("recordings/*.jsonl"),
    *ROOT.glob("tests/captures/**/*.jsonl*"),
    *SHARED.glob("*captures/*/*.jsonl*"),
]


def catalog(*types, **keys):
    return parse_catalog([("mine.json", json.dumps({"types": types, **keys}))])


def with_field(schema):
    payload = {"properties": {"x": schema}, "required": ["x"]}
    return catalog({"type": "mine", "payload": payload}, **{"$defs": {"Node": NODE}})


def faults(type, data, sender="client"):
    return [(found.rule.name, found.path) for found in lint(encode(type, data), sender)]


@pytest.fixture(scope="module")
def dumped(tmp_path_factory):
    path = tmp_path_factory.mktemp("catalog") / "all.json"
    path.write_text(json.dumps(dump_catalog(BUILT_IN)))
    return path


def test_the_dump_holds_all_that_the_built_in_catalog_knows():
    """Under other names, nothing can come from the overridden types."""
    document = dump_catalog(BUILT_IN)
    for entry in document["types"]:
        entry["channel"] += "2"
    loaded = parse_catalog([("all.json", json.dumps(document))])
    copies = type(loaded)({name: rows for name, rows in loaded.channels.items() if name[-1] == "2"})
    again = dump_catalog(copies)
    for name, schema in document["$defs"].items():  # A new type gets these two where it has none.
        copy = again["$defs"][name]
        schema.setdefault("x-summary", copy.setdefault("x-summary", []))
        for key, field in schema["properties"].items():
            field.setdefault("x-words", copy["properties"][key].setdefault("x-words", []))
    assert again["$defs"] == document["$defs"]
    assert sorted(map(json.dumps, again["types"])) == sorted(map(json.dumps, document["types"]))


def test_the_dump_gives_the_same_findings(dumped):
    for path in RECORDINGS:
        loaded = vance_inspect.check(path, catalog=dumped)
        assert loaded.findings == vance_inspect.check(path).findings, path


def test_the_dump_scrubs_the_same(dumped):
    events = medley()
    with using(load_catalog(dumped)):
        loaded = list(scrubbed(events))
    assert loaded == list(scrubbed(events))


@pytest.mark.parametrize(
    ("schema", "good", "bad", "place"),
    [
        (STRING, "a", 1, ""),
        ({"type": "integer"}, 1, "1", ""),
        ({"type": "integer"}, 1, True, ""),
        ({"type": "number"}, 1, "1.5", ""),
        ({"type": "boolean"}, False, 0, ""),
        ({"type": ["string", "null"]}, None, 1, ""),
        ({"type": ["string", "number"]}, 1, True, ""),
        ({"type": "string", "nullable": True}, None, [], ""),
        ({"anyOf": [STRING, {"type": "null"}]}, None, 1, ""),
        ({"allOf": [STRING]}, "a", None, ""),
        ({"enum": ["A", "B"]}, "B", "b", ""),
        ({"enum": [1, 2]}, 2, 3, ""),
        ({"const": "A"}, "A", "B", ""),
        ({"type": "integer", "minimum": 3, "exclusiveMaximum": 5}, 4, 5, ""),
        ({"type": "integer", "minimum": 0.5}, 1, 0, ""),
        ({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, 0.5, 1, ""),
        ({"type": "string", "minLength": 5, "maxLength": 6}, "abcde", "abc", ""),
        ({"type": "string", "pattern": r"^T-\d+$", "examples": ["T-1"]}, "T-12", "T-", ""),
        ({"type": "string", "format": "date-time"}, "2026-01-02T03:04:05Z", "noon", ""),
        ({"type": "string", "format": "uri"}, "https://example.org", "example", ""),
        ({"type": "string", "format": "uuid"}, "not checked", 1, ""),
        ({"items": STRING, "minItems": 2}, ["a", "b"], ["a", 1], ".1"),
        ({"type": "array"}, [1, "a"], {}, ""),
        ({"type": "object"}, {"a": 1}, [], ""),
        ({"additionalProperties": STRING}, {"a": "b"}, {"a": 1}, ".a"),
        ({"additionalProperties": NODE}, {"a": {"n": 1}}, {"a": {"n": ""}}, ".a.n"),
        ({"$ref": "#/$defs/Node"}, {"next": {}}, {"next": {"next": {"n": ""}}}, ".next.next.n"),
        ({"properties": {"a-b": STRING, "copy": STRING}}, {"copy": ""}, {"a-b": 1}, ".a-b"),
    ],
)
def test_a_schema_is_checked_and_its_example_passes(schema, good, bad, place):
    first = with_field(schema)
    for each in (first, parse_catalog([("again.json", json.dumps(dump_catalog(first)))])):
        with using(each):
            assert faults("mine", {"x": good}) == []
            assert faults("mine", {"x": bad}) == [("field-invalid", f"payload.data.x{place}")]
            assert faults("mine", {}) == [("field-missing", "payload.data.x")]
            assert faults(**template(lookup("session", "mine"), "client", START)) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is not JSON: Expecting value: line 1 column 1"),
        ('{"types": [\n{"type": "a"}\n{"type": "b"}]}', "line 3 column 1"),
        ("[]", 'it holds []; expected {"types": […]}'),
        ("{}", "types is missing"),
        ('{"types": [], "types": []}', '"types" occurs twice'),
        pytest.param("[" * 100_000, "nested deeper than 200 levels", id="deep"),
        ([{}] * 2001, "over 2,000 types"),
        (["a"], 'types[0] is "a"; expected an object'),
        ([{"Type": "a"}], 'types[0].type is missing; "Type" was sent instead'),
        ([{"type": "a b"}], "types[0](a b).type has a space"),
        ([{"type": "a\x1b"}], r"types[0](a\u001b).type has a space or a control"),
        ([{"type": "a", "channel": "Session"}], "but case counts. Did you mean session?"),
        ([{"type": "Ping"}], 'types[0](Ping).type is "Ping", but case counts'),
        ([{"type": "a"}, {"type": "a"}], "types[1](a) repeats types[0](a)"),
        ([{"type": "a", "direction": "up"}], 'types[0](a).direction is "up", not client-to-brain'),
        ([{"type": "a", "direction": "brain-to-client", "reply": "a"}], "only a client asks"),
        ([{"type": "a", "traits": ["bind"]}], "which is no trait. Did you mean binds?"),
        ([{"type": "a", "paylod": {}}], "types[0](a).paylod is not understood. Did you mean pay"),
        ([{"type": "a", "payload": STRING}], "types[0](a).payload must describe an object"),
        ({"type": "str"}, 'types[0](mine).payload.properties.x.type is "str", not string'),
        ("string", 'properties.x is "string"; expected an object'),
        ({"not": {}}, "properties.x.not is not understood"),
        ({"enum": []}, "properties.x.enum is []"),
        ({"$ref": "#/$defs/Nod"}, "which is not defined. Did you mean Node?"),
        ({"$ref": "other.json#/a"}, "expected #/$defs/NAME"),
        ({"type": "string", "pattern": "("}, "properties.x has a limit that cannot be used"),
        ({"type": "string", "x-kind": "uuid"}, 'properties.x.x-kind is "uuid", not one of text'),
        ({"properties": {"name": {}}, "required": ["nane"]}, "properties. Did you mean name?"),
        ({"oneOf": [NODE, STRING]}, "properties.x.oneOf may only add null"),
        (NODE | {"x-summary": ["no field"]}, "each part names one {field}"),
    ],
)
def test_a_bad_file_names_the_place(text, message):
    with pytest.raises(InspectError, match=r"^catalog mine\.json: ") as raised:  # noqa: PT012
        if isinstance(text, list):
            catalog(*text)
        elif isinstance(text, dict) or text == "string":
            with_field(text)
        else:
            parse_catalog([("mine.json", text)])
    assert message in str(raised.value)


def test_nesting_is_limited_however_it_is_put_together():
    definitions = {
        f"D{n}": {"properties": {"x": {"$ref": f"#/$defs/D{n - 1}"} if n else STRING}}
        for n in range(50)
    }
    types = [{"type": name, "payload": {"$ref": f"#/$defs/{name}"}} for name in definitions]
    for chosen in (types, types[-1:]):
        with pytest.raises(InspectError, match="nested deeper than 40 levels"):
            catalog(*chosen, **{"$defs": definitions})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_the_same(tmp_path, encoding):
    saved = tmp_path / "saved.json"
    saved.write_text("\n" + json.dumps(TICKETS, indent=2), encoding, newline="\r\n")
    clean = write_catalog(tmp_path / "clean.json")
    assert dump_catalog(load_catalog(saved)) == dump_catalog(load_catalog(clean))


def test_an_override_replaces_the_schema_and_keeps_traits_and_kinds():
    payload = {"properties": {"processName": STRING, "thinkProcessId": STRING, "status": STRING}}
    with using(catalog({"type": "process-steer", "replyPayload": payload})):
        row = lookup("session", "process-steer")
        assert faults("process-steer", {"status": "NAPPING"}, "brain") == []
        assert faults("process-steer", {"content": "x"}) != []
    assert "starts-turn" in row.traits
    assert fields_of(row.reply_model)["processName"].words == {"chat"}


def test_with_inherit_a_schema_keeps_what_it_leaves_out():
    payload = {"properties": {"processName": STRING, "status": STRING, "cost": {"type": "number"}}}
    with using(catalog({"type": "process-steer", "replyPayload": payload}, inherit=True)):
        found = faults("process-steer", {"status": "NAPPING", "cost": "1"}, "brain")
    assert [path.rpartition(".")[2] for _, path in found] == ["processName", "status", "cost"]


def test_with_inherit_null_takes_a_keyword_away():
    payload = {"properties": {"status": {"enum": None}}, "required": None}
    with using(catalog({"type": "process-steer", "replyPayload": payload}, inherit=True)):
        assert faults("process-steer", {}, "brain") == []
        assert faults("process-steer", {"status": "NAPPING"}, "brain") == []
        assert faults("process-steer", {"status": 1}, "brain") != []


def test_a_request_on_a_new_channel_gets_an_id_and_is_paired(talk):
    with using(catalog({"type": "pin", "channel": "boards", "reply": "pinned"})):
        line = talk.bound()
        asked = line.raw("client", sent := compose('{"type": "pin"}', "brain", line.session))
        answered = line.answer("pinned", channel="boards", reply_to=decode(sent).id)
        assert decode(sent).id
        assert (talk.findings, talk.entries[answered].request) == ([], asked)


def test_a_later_file_overrides_an_earlier_one_and_neither_outlasts_its_use(tmp_path):
    later = {"type": "ticket-close", "replyPayload": {"required": ["closedAt"]}}
    paths = write_catalog(tmp_path / "a"), write_catalog(tmp_path / "b", later)
    with using(load_catalog(paths)):
        assert faults("ticket-close", {}) == [("field-missing", "payload.data.ticketId")]
        assert [path for _, path in faults("ticket-closed", {}, "brain")] == [
            "payload.data.closedAt"
        ]
    assert lookup("session", "ticket-close") is None


def test_a_field_without_a_kind_goes_by_its_name():
    kinds = {
        "ticketId": {"id"},
        "noteIds": {"id"},
        "ownerUserId": {"person"},
        "projectId": {"name"},
        "dueAt": {"time"},
        "remark": set(),
    }
    properties = dict.fromkeys(kinds, STRING) | {"taxId": STRING | {"x-kind": "text"}}
    row = catalog({"type": "a", "payload": {"properties": properties}}).channels["session"]["a"]
    found = {name: field.kinds for name, field in fields_of(row.model).items()}
    assert found == kinds | {"taxId": set()}


def test_the_manual_has_every_kind_and_only_real_traits():
    assert [kind for kind in Kind if f"`{kind}`" not in PAGE] == []
    named = re.findall(r"^\| `([\w-]+)` \|.* `([\w/-]+)` \|$", PAGE.partition("## Traits")[2], re.M)
    assert len(named) > 10
    for trait, example in named:
        channel, _, name = example.rpartition("/")
        assert trait in lookup(channel or "session", name).traits


NAMES = st.sampled_from(["a", "id", "type", "model_config", "_x", "", "a.b", "{", "dueTimestamp"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2**63) | st.sampled_from([0.5, 1e300]) | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "object", "array", "null"])


def schemas(inner):
    keywords = {
        "type": TYPES | st.lists(TYPES, max_size=3),
        "properties": st.dictionaries(NAMES, inner, max_size=3),
        "required": st.lists(NAMES, max_size=1),
        "enum": st.lists(VALUES, max_size=3),
        "format": st.sampled_from(["date-time", "unix-ms", "base64", "uri"]),
        "$ref": st.sampled_from(["#/$defs/A", "#/$defs/B", "#", "#/$defs", "#/types"]),
        "x-kind": st.sampled_from(list(Kind)),
        "x-summary": st.just(["{a}", "{id.a:#a}", "{type:a}"]),
        **dict.fromkeys(("items", "additionalProperties"), inner),
        **dict.fromkeys(("anyOf", "allOf"), st.lists(inner, max_size=2)),
        **dict.fromkeys(("const", "default", "nullable", "title", "pattern", "x-words"), VALUES),
        **dict.fromkeys(("minimum", "exclusiveMaximum", "minLength", "minItems"), VALUES),
    }
    pair = st.one_of(
        st.tuples(st.just(name), values | st.none()) for name, values in keywords.items()
    )
    return st.lists(pair, max_size=3).map(dict)


SCHEMAS = st.recursive(schemas(st.just({})) | TYPES.map(lambda t: {"type": t}), schemas)


@settings(max_examples=150)
@given(SCHEMAS, SCHEMAS, VALUES, st.sampled_from(["mine", "session-bootstrap"]), st.booleans())
def test_any_schema_is_refused_by_its_place_or_works(a, b, value, name, inherit):
    field = "a" if name == "mine" else "processes"
    payload = {"properties": {field: {"$ref": "#/$defs/A"}}, "required": [field]}
    try:
        loaded = catalog(
            {"type": name, "payload": payload}, inherit=inherit, **{"$defs": {"A": a, "B": b}}
        )
    except InspectError:
        return
    row = loaded.channels["session"][name]
    one = type(loaded)({"session": {name: row}})
    again = parse_catalog([("again.json", json.dumps(dump_catalog(one)))])
    text = encode(name, {field: value})
    with using(loaded):
        found = [lint(text, side) for side in OTHER]
        assert summarize(decode(text), "client").isprintable()
        assert field in "".join(details(one, plain, START))
    with using(again):
        assert [lint(text, side) for side in OTHER] == found
