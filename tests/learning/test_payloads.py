"""What `learn` makes of a payload's class."""

import pytest

from vance_inspect.protocol.problems import find_problems

TEXT, NUMBER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
NUMBERS = {"type": "array", "items": NUMBER}


@pytest.fixture
def wish(checkout):
    def learn(*sources):
        checkout.types("dome-open")
        checkout.handler("mapper.convertValue(in.getData(), Wish.class);")
        for source in sources:
            checkout.add(source)
        return checkout.learn().fields("Wish")

    return learn


@pytest.mark.parametrize(
    ("members", "fields"),
    [
        ("private @Nullable String a; long b, c = 2;", {"a": TEXT, "b": NUMBER, "c": NUMBER}),
        ("java.lang.@Nullable String a;", {"a": TEXT}),
        ("static int A = 1; transient int b; @JsonIgnore int c;", {}),
        ("/* int a; */ // int b;\n", {}),
        ("boolean isOpen; Boolean isShut;", {"open": FLAG, "isShut": FLAG}),
        ('@JsonProperty("a_b") @JsonAlias({"c"}) int a;', {"a_b": NUMBER, "c": NUMBER}),
        ('@JsonProperty(value = "b", required = true) int a;', {"b": NUMBER}),
        ("public int getSum() { return 1; } int getHidden() { return 1; }", {"sum": NUMBER}),
        ("int a; @JsonIgnore public int getA() { return a; }", {}),
        ("byte[] a;", {"a": {"type": "string", "format": "base64"}}),
        ("int a[]; Set<? extends Long> b;", {"a": NUMBERS, "b": NUMBERS}),
        ("Map<String, Object> a;", {"a": {"type": "object", "additionalProperties": {}}}),
        ("Optional<UUID> a;", {"a": TEXT}),
        ("@JsonSerialize(using = Odd.class) int a; Missing b;", {"a": {}, "b": {}}),
        (
            'Mode a; enum Mode { @JsonProperty("up") UP(1), DOWN(2); Mode(int n) {} }',
            {"a": {"type": "string", "enum": ["up", "DOWN"]}},
        ),
        ('Mode a; enum Mode { UP; @JsonValue String w() { return "u"; } }', {"a": {}}),
        ("Shape a; interface Shape {}", {"a": {}}),
        ("@JsonUnwrapped Inner a; record Inner(int b) {}", {"b": NUMBER}),
    ],
)
def test_fields(wish, members, fields):
    assert wish(f"@Data public class Wish {{ {members} }}") == fields


def test_a_naming_strategy(wish):
    naming = "@JsonNaming(PropertyNamingStrategies.SnakeCaseStrategy.class)"
    assert wish(f"{naming} record Wish(int slitWidth) {{}}") == {"slit_width": NUMBER}


def test_inherited_and_generic_fields(wish, checkout):
    fields = wish(
        "class Wish extends Page<String> { Page<Integer> more; }", "class Page<T> { T first; }"
    )
    assert fields == {"first": TEXT, "more": {"$ref": "#/$defs/Page"}}
    assert checkout.fields("Page") == {"first": NUMBER}


def test_an_import_decides_between_classes_of_one_name(wish, checkout):
    checkout.add("public enum Mode { FAR }", "sky.api.far")
    fields = wish("import sky.api.far.Mode; class Wish { Mode a; }", "enum Mode { NEAR }")
    assert fields["a"]["enum"] == ["FAR"]


def test_a_wrong_value_is_flagged_by_its_path_and_nothing_is_required(wish, checkout):
    wish(
        """class Wish {
          @NotBlank String name; int degrees; List<Wish> then; Slit slit; Instant at;
          List<@Nullable String> notes;
          static class Slit { Mode mode; }
        }""",
        "enum Mode { WIDE, NARROW }",
    )
    model = checkout.catalog.channels["session"]["dome-open"].model

    def problems(data):
        return [(problem.path, problem.kind) for problem in find_problems(model, data)]

    assert problems({}) == problems({"at": "2026-08-01T20:00:00Z", "notes": [None]}) == []
    assert problems({"then": [{"degrees": "ten"}], "slit": {"mode": "wide"}}) == [
        ("then.0.degrees", "mistyped"),
        ("slit.mode", "enum"),
    ]


@pytest.mark.parametrize(
    "sources",
    [
        ["class Wish extends Loop {}", "class Loop extends Wish {}"],
        ["class Wish { Grow<String> a; }", "class Grow<T> { Grow<List<T>> a; Grow<Set<T>> b; }"],
        [f"class Wish {{ {'List<' * 3000}String{'>' * 3000} a; }}"],
        ["class Wish { C0 a; }", *(f"class C{n} {{ C{n + 1} a; }}" for n in range(60))],
    ],
    ids=["inherits itself", "grows for ever", "deep type", "long chain"],
)
def test_endless_types_come_to_an_end(wish, checkout, sources):
    wish(*sources)
    assert checkout.entry()["payload"] == "Wish"


def test_the_last_component_of_a_record_may_be_varargs(wish):
    fields = wish('record Wish(int a, @JsonProperty("c") long... b) {}')
    assert fields == {"a": NUMBER, "c": NUMBERS}
