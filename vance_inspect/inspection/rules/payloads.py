"""Validates a frame's `data` against the model of its type."""

from typing import Any

from vance_inspect.inspection.findings import Family, Rule, Unknown, Violation
from vance_inspect.protocol.blocks import has_blocks
from vance_inspect.protocol.catalog import MessageType, Side
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.problems import Problem, find_problems
from vance_inspect.protocol.text import quote

rule = Family("Payload")

FIELD_MISSING = rule(
    "field-missing",
    "error",
    "A required field is missing from a client's frame, or one that the spec defines.",
    "The Brain answers 400 or 500; a client may fail to read the frame.",
    "Send the field under exactly that name.",
)
FIELD_INVALID = rule(
    "field-invalid",
    "error",
    "A field of a client's frame, or one that the spec defines, has the wrong type or a value "
    "outside its enum.",
    "The shipped Brain answers 500 rather than 400, which makes it look like the Brain's bug.",
    "Send the type that the finding names. Enum values are case-sensitive.",
)
BRAIN_FIELD = rule(
    "brain-field-unexpected",
    "warning",
    "A field that only the implementation defines is missing or mistyped in a Brain frame.",
    "Clients built against the shipped Brain may fail to read the frame.",
    "Restore the field, or update the clients and this catalog.",
)
NEW_VALUE = rule(
    "enum-value-new",
    "note",
    "The Brain sent or accepted an enum value that the catalog does not have.",
    "A client with a closed enum may fail to read the frame.",
    "Check that the clients know the value, and add it to the catalog.",
)
IN_SECONDS = rule(
    "timestamp-in-seconds",
    "warning",
    "A timestamp is in Unix seconds.",
    "The peer reads it as milliseconds, which puts it in the early 1970s.",
    "Multiply it by 1000.",
)
FIELD_MISSPELT = rule(
    "field-misspelt",
    "warning",
    "An unknown field is nearly the name of a known one.",
    "The peer silently ignores it and uses the default.",
    "Spell it as the finding suggests: names are lowerCamelCase.",
)


def check_payload(message: DecodedMessage, row: MessageType, sender: Side) -> list[Violation]:
    model, data = row.model_from(sender), message.payload.get("data")
    if model is None or not (data is None or type(data) is dict):
        return []
    place = "data" if message.bare else "payload.data"
    if data is None and sender == "client" and "needs-data" in row.traits:
        return [Violation(FIELD_MISSING, f"{row.name} needs {place}, if only as {{}}.", place)]
    problems = find_problems(model, message.data)
    if not problems:
        return []
    if data is None and len(problems) > 1:
        rule = _rule_for(max(problems, key=lambda problem: problem.in_spec), sender)
        needed = ", ".join(name for name, field in fields_of(model).items() if field.required)
        return [Violation(rule, f"{place} is missing; {row.name} needs {needed}.", place)]
    return [
        Violation(
            _rule_for(problem, sender),
            f"{row.name}: {path} {problem.phrase}",
            path,
            _new_value(problem, message) if sender == "client" else None,
        )
        for problem in problems
        if problem.kind != "unknown" and not _judged_elsewhere(problem, message, row, sender)
        for path in [f"{place}.{problem.path}"]
    ]


def _new_value(problem: Problem, message: DecodedMessage) -> Unknown | None:
    if problem.kind != "enum":
        return None
    value: Any = message.data
    steps = problem.path.split(".")
    for step in steps:
        if type(value) is list and step.isdecimal():
            value = value[int(step)]
        else:
            value = value.get(step) if type(value) is dict else None
    field = ".".join(step for step in steps if not step.isdecimal())
    name = f"the value {quote(value)} for {field} of {message.type}"
    return Unknown("value", name) if type(value) is str else None


def _judged_elsewhere(
    problem: Problem, message: DecodedMessage, row: MessageType, sender: Side
) -> bool:
    if sender == "brain" and (problem.kind, problem.path) == ("seconds", "clientTimestamp"):
        return True  # An echo of the ping's mistake.
    # Blocks may replace the text, and a steer with neither has a rule of its own.
    absent = problem.path == "content" and message.data.get("content") is None
    return (
        absent
        and "carries-blocks" in row.traits
        and (sender == "client" or has_blocks(message.data))
    )


def _rule_for(problem: Problem, sender: Side) -> Rule:
    if problem.kind == "seconds":
        return IN_SECONDS
    if problem.kind == "misspelt":
        return FIELD_MISSPELT
    if sender == "client" or problem.in_spec:
        return FIELD_MISSING if problem.kind == "missing" else FIELD_INVALID
    return NEW_VALUE if problem.kind == "enum" else BRAIN_FIELD
