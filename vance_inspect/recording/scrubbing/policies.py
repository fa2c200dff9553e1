"""What may stay of a JSON value, place by place. Most of it follows from the payload models."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from vance_inspect.protocol.blocks import BLOCKS, Button
from vance_inspect.protocol.catalog import ANNOUNCED, CATALOG, Side, lookup, per_catalog
from vance_inspect.protocol.envelope import RESERVED_CHANNELS, DecodedMessage
from vance_inspect.protocol.fields import DeclaredField, fields_of
from vance_inspect.protocol.payloads.base import Kind, Payload
from vance_inspect.protocol.problems import near_miss
from vance_inspect.recording.scrubbing.aliases import Aliases


@dataclass(eq=False, slots=True)
class Policy:
    """What stays of the JSON value at one place. The items of a list have the list's policy."""

    fields: dict[str, "Policy"] = field(default_factory=dict)
    """The keys that stay, also when slightly misspelt."""
    others: "Policy | None" = None
    """For the value of any other key; free content if None."""
    words: Collection[str] = ()
    """The strings that stay, also when slightly misspelt."""
    strings: Callable[[Aliases, str], str] = Aliases.text
    """What becomes of any other string."""
    numbers: bool = False
    """Numbers stay."""

    def member(self, key: str) -> tuple[bool, "Policy"]:
        """Whether this key of an object stays, and the policy for its value."""
        known = key if key in self.fields else near_miss(key, self.fields, ())
        return (True, self.fields[known]) if known else (False, self.others or FREE)

    def keeps_word(self, value: str) -> bool:
        return bool(self.words and (value in self.words or near_miss(value, self.words, ())))


FREE = Policy()
_ID = Policy(strings=Aliases.id, numbers=True)
_NAME = Policy(strings=Aliases.name)
_ERROR = Policy(strings=Aliases.error)
_ERROR_FIELDS = ("errorMessage", "error")
_NUMBER = Policy(strings=Aliases.digits, numbers=True)

_SCHEMA = Policy(words={"object", "array", "string", "integer", "number", "boolean", "null"})
_SCHEMA.others = _SCHEMA
_SCHEMA.fields = dict.fromkeys(
    ("type", "properties", "required", "items", "description", "enum", "additionalProperties"),
    _SCHEMA,
)

_BY_KIND = {
    Kind.PERSON: _NAME,
    Kind.NAME: _NAME,
    Kind.ID: _ID,
    Kind.TIME: Policy(strings=Aliases.time, numbers=True),
    Kind.BASE64: Policy(strings=Aliases.base64),
    Kind.PATH: Policy(strings=Aliases.file),
    Kind.PROFILE: Policy(strings=Aliases.profile),
    Kind.SCHEMA: _SCHEMA,
    Kind.URL: Policy(strings=Aliases.link),
    Kind.VERSION: Policy(strings=Aliases.version),
}
_MODELS: dict[type[Payload], Policy] = {}


def _policy_of_model(model: type[Payload]) -> Policy:
    if model not in _MODELS:
        policy = _MODELS[model] = Policy()  # Before its fields, as a plan's nodes hold nodes.
        policy.fields.update(
            {name: _policy_of_field(each) for name, each in fields_of(model).items()}
        )
    return _MODELS[model]


def _policy_of_field(field: DeclaredField) -> Policy:
    by_kind = (policy for kind, policy in _BY_KIND.items() if kind in field.kinds)
    by_type = _NUMBER if field.numeric else FREE
    policy = _policy_of_model(field.model) if field.model else next(by_kind, by_type)
    if field.untyped:
        return policy
    if field.map_depth and field.words and not field.enum:
        return Policy(dict.fromkeys(field.words, policy))
    policy = replace(policy, words=field.words) if field.words else policy
    for _ in range(field.map_depth):
        policy = Policy(others=policy)
    return policy


@cache
def _blocks() -> dict[str, Policy]:
    """One policy serves every block, card and button, since a wrong one may be any of them."""
    block = Policy(dict(_policy_of_model(Button).fields))
    for model in BLOCKS.values():
        block.fields |= _policy_of_model(model).fields
    block.fields |= {"type": Policy(words=BLOCKS), "cards": block, "buttons": block}
    holder = Policy({"blocks": block})
    return {"blocks": block, "message": holder, "meta": holder}


def _with_error_texts(policy: Policy) -> Policy:
    texts = (name for name in _ERROR_FIELDS if policy.fields.get(name) is FREE)
    return replace(policy, fields=policy.fields | dict.fromkeys(texts, _ERROR))


@per_catalog
def _envelope(channel: str | None, name: str | None, sender: Side) -> Policy:
    """It has the inner frame's fields too, for one that comes without its envelope."""
    row = lookup(channel, name)
    model = row and (row.model_from(sender) or row.model)
    data = _policy_of_model(model) if model else FREE
    if sender == "brain":
        data = _with_error_texts(data)
    if row and "carries-blocks" in row.traits:
        data = replace(data, fields=data.fields | _blocks())
    types = Policy(words=ANNOUNCED.union(*CATALOG.values()))
    inner = Policy({"id": _ID, "replyTo": _ID, "type": types, "data": data})
    channels = Policy(words=(*CATALOG, *RESERVED_CHANNELS))
    return Policy(inner.fields | {"channel": channels, "sessionId": _ID, "payload": inner})


def frame_policy(message: DecodedMessage, sender: Side) -> Policy:
    channels = (channel for channel in (message.channel, *CATALOG) if lookup(channel, message.type))
    channel = next(channels, None)
    return _envelope(channel, message.type if channel else None, sender)


@cache
def body_policy() -> Policy:
    """For REST, whose bodies have no models: ids, and what a message of blocks is judged by."""
    ids = dict.fromkeys(("id", "sessionId", "documentId", "messageId", "noteId"), _ID)
    free = dict.fromkeys(("body", "token", "password", "path", "name", "title", "text"), FREE)
    body = Policy(ids | free | _blocks() | {"projectId": _NAME, "expiresAtTimestamp": _NUMBER})
    body.fields["data"] = body
    return body


@cache
def refusal_policy() -> Policy:
    """For the body of a REST error, as Spring writes it."""
    texts = dict.fromkeys((*_ERROR_FIELDS, "message", "detail", "exception", "trace"), _ERROR)
    return Policy(body_policy().fields | texts)


@cache
def webhook_policy() -> Policy:
    """Its blocks may stand anywhere."""
    body = Policy({"blocks": _blocks()["blocks"]})
    body.others = body
    return body


CLIENT_CONTEXT = Policy(
    dict.fromkeys(("shell", "cwd", "sandboxEnabled", "timezone"), FREE)
    | {"os": Policy(words=("linux", "macos", "windows"))}
    | {"arch": Policy(words=("amd64", "x86_64", "aarch64", "arm64"))}
)


def has_free_text(value: Any, policy: Policy) -> bool:
    """Whether scrubbing takes more from it than names, which a replay can map."""
    if isinstance(value, str):
        return bool(value.strip()) and policy.strings is Aliases.text and not policy.words
    if isinstance(value, dict):
        others = policy.others or FREE
        return any(has_free_text(v, policy.fields.get(key, others)) for key, v in value.items())
    return isinstance(value, list) and any(has_free_text(item, policy) for item in value)


def scrub_json(value: Any, policy: Policy, aliases: Aliases) -> Any:
    if isinstance(value, str):
        if policy.words:  # It names a process, a tool or the like.
            aliases.note(value)
        return value if policy.keeps_word(value) else policy.strings(aliases, value)
    if isinstance(value, list):
        return [scrub_json(item, policy, aliases) for item in value]
    if isinstance(value, dict):
        members = {}
        for key, item in value.items():
            stays, inner = policy.member(key)
            members[key if stays else aliases.text(key)] = scrub_json(item, inner, aliases)
        return members
    if value is None or isinstance(value, bool) or policy.numbers:
        return value
    return aliases.number(value)
