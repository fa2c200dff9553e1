"""A catalog's schema is refused, or allows exactly what the `jsonschema` library allows."""

import json
import random

import pytest
from jsonschema import Draft202012Validator

from tests.support.command import run
from tests.support.tickets import write_catalog
from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog_file import dump_catalog, parse_catalog
from vance_inspect.protocol.problems import find_problems
from vance_inspect.protocol.schema.keywords import LIMITS

NUMBERS = [-1, 0, 0.5, 1, 1.0, 2, 2.5, 3.0, 5, 2**53, 2**53 + 1, 1e300]
SCALARS = [None, True, False, *NUMBERS, "", "a", "1", "ab", "ba", "🔭🔭", "abc"]
VALUES = [
    *SCALARS,
    *([], [1], [1.0, 2], [True], ["a", "ab", ""], [None], [[]], [{}]),
    *({}, {"c": 1}, {"a": 1, "c": "a"}, {"a": 1, "b": "ab"}),
    *({"a": value} for value in (None, True, 1, 2.5, "a", [], {})),
]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
CLAIMED = {"type", "enum", "const", "required", "additionalProperties", "anyOf", "oneOf", *LIMITS}


def random_schema(rng, definitions, depth=0):
    def inner():
        return random_schema(rng, definitions, depth + 1)

    def reference():
        schema = inner()
        definitions[name := f"D{len(definitions)}"] = schema
        return f"#/$defs/{name}"

    def alternatives():
        plain = [{"type": name} for name in rng.choices(TYPES[:5], k=rng.randint(1, 3))]
        return rng.choice([plain, [inner(), {"type": "null"}], [inner()]])

    keywords = {
        "enum": lambda: rng.sample(SCALARS, 4),
        "const": lambda: rng.choice(SCALARS),
        "pattern": lambda: rng.choice(["^a", "b", "^..$", r"\d"]),
    }
    for name in LIMITS.keys() - {"pattern"}:
        limits = NUMBERS if "imum" in name else range(3)
        keywords[name] = lambda limits=limits: rng.choice(limits)
    if depth < 2:
        keywords |= {"$ref": reference, "allOf": lambda: [inner()]}
        keywords |= {"anyOf": alternatives, "oneOf": alternatives}
    schema = {name: keywords[name]() for name in rng.sample(sorted(keywords), rng.randint(0, 2))}
    form = rng.choice(["any", "any", "one", "several", "array", "object"][: 6 if depth < 2 else 4])
    if form == "one":
        schema["type"] = rng.choice(TYPES)
    elif form == "several":
        schema["type"] = rng.sample(TYPES[:5], rng.randint(2, 3))
    elif form != "any":
        schema["type"] = rng.choice([form, [form, "null"]])
        parts = {
            "items": inner,
            "properties": lambda: {name: inner() for name in rng.sample("ab", rng.randint(0, 2))},
            "required": lambda: ["a"],
            "additionalProperties": lambda: rng.choice([True, False, inner()]),
        }
        names = ["items"] if form == "array" else rng.sample(list(parts), 2)
        schema |= {name: parts[name]() for name in names}
    return schema


def with_optional_nulls(schema):
    """Our one documented departure that these schemas meet: an optional field may be null."""
    if isinstance(schema, list):
        return [*map(with_optional_nulls, schema)]
    if not isinstance(schema, dict):
        return schema
    schema = {key: with_optional_nulls(value) for key, value in schema.items()}
    for name, field in schema.get("properties", {}).items():
        if name not in schema.get("required", ()):
            schema["properties"][name] = {"anyOf": [field, {"type": "null"}]}
    return schema


def model_of(document):
    catalog = parse_catalog([("mine.json", json.dumps(document))])
    return catalog, catalog.channels["session"]["mine"].model


@pytest.mark.parametrize("seed", range(2))
def test_the_keywords_agree_with_the_library(seed):
    rng, decisive, refused = random.Random(seed), set(), 0
    for _ in range(400):
        definitions = {}
        payload = {"properties": {"x": random_schema(rng, definitions)}, "required": ["x"]}
        try:
            catalog, model = model_of(
                {"types": [{"type": "mine", "payload": payload}], "$defs": definitions}
            )
        except InspectError:
            refused += 1
            continue
        only = type(catalog)({"session": {"mine": catalog.channels["session"]["mine"]}})
        _, dumped = model_of(dump_catalog(only))
        library = Draft202012Validator(with_optional_nulls(payload | {"$defs": definitions}))
        for data in ({"x": value} for value in VALUES):
            broken = {error.validator for error in library.iter_errors(data)}
            decisive |= broken if len(broken) == 1 else set()
            for each in (model, dumped):
                problems = [p for p in find_problems(each, data) if p.kind != "unknown"]
                assert bool(problems) == bool(broken), (payload, definitions, data, problems)
    assert (CLAIMED - decisive, refused < 200) == (set(), True)


CASES = {
    "least": ({"minimum": 5}, "short", 2),
    "long": ({"type": ["string", "integer"], "minLength": 3}, 1, "ab"),
    "one": ({"enum": [1]}, 1.0, True),
    "whole": ({"type": "integer"}, 1.0, 1.5),
    "link": ({"type": "string", "format": "uri", "maxLength": 12}, "https://a.b", "https://a.b/cd"),
    "narrowed": ({"allOf": [{"type": "number", "minimum": 5}], "minimum": 1}, 5, 2),
    "closed": ({"properties": {"a": {}}, "additionalProperties": False}, {"a": 1}, {"zzz": 1}),
}


def test_check_holds_frames_to_each_keyword(talk, tmp_path):
    payload = {"properties": {name: schema for name, (schema, _, _) in CASES.items()}}
    catalog = write_catalog(tmp_path / "mine.json", {"type": "mine", "payload": payload})
    line = talk.bound()
    line.client("mine", {name: good for name, (_, good, _) in CASES.items()})
    line.client("mine", {name: bad for name, (_, _, bad) in CASES.items()})
    done = run("check", talk.save(tmp_path / "t.jsonl"), "--catalog", catalog, "--format", "json")
    findings = json.loads(done.stdout)["files"][0]["findings"]
    assert done.returncode == 1
    assert [found["message"].removeprefix("mine: payload.data.") for found in findings] == [
        "least is 2; it should be greater than or equal to 5.",
        'long is "ab"; it should have at least 3 characters.',
        "one is true, not 1.",
        "whole is 1.5; expected an integer.",
        'link is "https://a.b/cd"; it should have at most 12 characters.',
        "narrowed is 2; it should be greater than or equal to 5.",
        "closed.zzz is no known field.",
    ]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "x.oneOf has two schemas"),
        ({"allOf": [{"pattern": "a"}], "pattern": "b"}, "x.pattern differs"),
        ({"type": ["string", "boolean"], "format": "uri"}, "x.format cannot be checked"),
        ({"required": ["a"], "additionalProperties": {"minimum": 1}}, "only be true or false"),
        ({"items": {}, "required": ["a"]}, "both an array and an object"),
        ({"items": False}, "x.items is false"),
        ({"type": "null"}, "allows only null"),
    ],
)
def test_what_cannot_be_checked_is_refused(schema, message):
    with pytest.raises(InspectError, match=message):
        model_of({"types": [{"type": "mine", "payload": {"properties": {"x": schema}}}]})


def test_the_command_refuses_a_payload_that_it_would_not_check(tmp_path):
    entry = {"type": "mine", "payload": {"additionalProperties": {"type": "string"}}}
    done = run("catalog", "--catalog", write_catalog(tmp_path / "mine.json", entry))
    assert done.returncode == 2
    assert "types[0](mine).payload must name its fields in properties" in done.stderr
