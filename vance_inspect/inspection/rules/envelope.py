"""Checks that a frame is text, JSON, a LiveEnvelope, and of a type that its sender may send."""

from collections.abc import Iterator
from typing import Any

from vance_inspect.inspection.findings import Family, Unknown, Violation
from vance_inspect.inspection.rules.payloads import FIELD_MISSPELT
from vance_inspect.inspection.rules.unreadable import UNINSPECTED
from vance_inspect.protocol.catalog import ANNOUNCED, CATALOG, OTHER, MessageType, Side, lookup
from vance_inspect.protocol.envelope import (
    CHANNELS,
    MAX_CHARACTERS,
    RESERVED_CHANNELS,
    DecodedMessage,
    InnerFrame,
    LiveEnvelope,
)
from vance_inspect.protocol.jsontext import TooDeepError
from vance_inspect.protocol.payloads.base import Payload
from vance_inspect.protocol.problems import closest, did_you_mean, find_problems
from vance_inspect.protocol.text import byte_size, clip, quote
from vance_inspect.recording.events import Frame

rule = Family("Envelope")

BINARY = rule(
    "frame-binary",
    "error",
    "The frame is binary; the protocol has only text frames.",
    "The Brain closes with 1003.",
    "Send the JSON as a string, not as bytes.",
)
NOT_UTF8 = rule(
    "frame-not-utf8",
    "error",
    "A text frame holds bytes that are not UTF-8.",
    "The peer closes with 1007.",
    "Encode the text as UTF-8, and cut it only between characters.",
)
NOT_JSON = rule(
    "frame-not-json",
    "error",
    "The frame is empty, is not JSON, or is not a JSON object.",
    "The Brain answers 400 without `replyTo`, so whoever waits for a reply waits in vain.",
    "Send exactly one JSON object in each frame.",
)
TOO_LARGE = rule(
    "frame-too-large",
    "error",
    "The frame has more than 8 Mi characters.",
    "The Brain closes with 1009, and everything open on the connection is lost.",
    "Truncate tool output on the client, or move the data with a file transfer.",
)
NO_ENVELOPE = rule(
    "envelope-missing",
    "error",
    "An inner frame was sent without its LiveEnvelope, as the spec's examples print it.",
    "The Brain answers 400 without `replyTo`.",
    'Wrap it: `{"channel": "session", "payload": …}`.',
)
BAD_CHANNEL = rule(
    "channel-invalid",
    "error",
    "The `channel` is missing, or is one that the Brain has not shown that it knows.",
    "The Brain answers 400 on `session`, without `replyTo`.",
    "Use `session`, `documents`, `pointers` or `signals`.",
)
BAD_FIELD = rule(
    "envelope-field-invalid",
    "error",
    "The `payload` or its `type` is missing, or an envelope field has the wrong JSON type.",
    "The Brain answers 400, or closes with 1011 if a session payload has no `type`.",
    "Send `payload` and `data` as objects and the other fields as strings.",
)
ID_AND_REPLY_TO = rule(
    "id-with-reply-to",
    "error",
    "The frame has both `id` and `replyTo`.",
    "The peer cannot tell a request from a reply.",
    "Give a request an `id` and a reply a `replyTo`.",
)
WRONG_SIDE = rule(
    "type-from-wrong-side",
    "error",
    "The type belongs to the other direction.",
    "The Brain answers 400; a client is likely to drop the frame.",
    "Send only your side's types. A reply reuses the type of its request.",
)
UNKNOWN_FROM_CLIENT = rule(
    "type-unknown",
    "warning",
    "The client sent a type that this channel does not have, and the Brain has not accepted it.",
    "The Brain answers 400. If it accepts the type, `type-new` takes this finding's place.",
    "Check the spelling and the channel.",
)
NEW_TYPE = rule(
    "type-new",
    "note",
    "The Brain sent or accepted a type that the catalog does not have. Once for each type.",
    "New types need no new protocol version, and clients should skip them.",
    "To have its payload checked, add it with `learn` or `--catalog`.",
)
NEW_CHANNEL = rule(
    "channel-new",
    "note",
    "The Brain sent on, or accepted, a channel that the catalog does not have. Once for each.",
    "A client that does not know the channel should skip its frames.",
    "To have its frames checked, add its types with `--catalog`.",
)


def check_envelope(
    frame: Frame, message: DecodedMessage, row: MessageType | None
) -> list[Violation]:
    text = frame.text
    if text is None:
        return list(_opaque(frame))
    if row is not None and len(text) <= MAX_CHARACTERS // 2 and _is_plain(message):
        return []
    return [*_size(text, message), *_structure(text, message, row, frame.sender)]


def _is_plain(message: DecodedMessage) -> bool:
    """Whether `decode` has read every key of the envelope, so that no model need validate it.

    Its type must be known, which accounts for `channel` and `payload` outside and `type` inside.
    """
    payload = message.payload
    named = type(payload.get("id" if message.reply_to is None else "replyTo")) is str
    outer = 2 + (message.session_id is not None)
    inner = 1 + named + (type(payload.get("data")) is dict)
    return not message.bare and len(message.root) == outer and len(payload) == inner


def _opaque(frame: Frame) -> Iterator[Violation]:
    size = byte_size(frame.byte_count)
    if frame.base64 is None:
        if frame.byte_count > 3 * MAX_CHARACTERS:
            yield Violation(TOO_LARGE, f"The frame has {size}; the limit is 8 Mi characters.")
        yield Violation(UNINSPECTED, f"This frame of {size} passed uninspected.")
    elif frame.opcode == 1:
        yield Violation(NOT_UTF8, f"This text frame of {size} is not valid UTF-8.")
    else:
        yield Violation(BINARY, f"This frame of {size} is binary; only text frames are allowed.")


def _size(text: str, message: DecodedMessage) -> Iterator[Violation]:
    # The Brain counts as Java does, so an emoji is two characters.
    length = len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2
    if length > MAX_CHARACTERS:
        what = clip(message.type or "The frame")
        limit = f"the limit is {MAX_CHARACTERS:,}, past which the Brain closes with 1009"
        yield Violation(TOO_LARGE, f"{what} has {length:,} characters; {limit}.")


def _structure(
    text: str, message: DecodedMessage, row: MessageType | None, sender: Side
) -> Iterator[Violation]:
    if isinstance(message.error, TooDeepError):
        yield Violation(UNINSPECTED, f"This frame is {message.error}, and passed uninspected.")
    elif not text or text.isspace():
        yield Violation(NOT_JSON, "The frame is empty.")
    elif message.error:
        yield Violation(NOT_JSON, f"The frame is not JSON: {message.error}.")
    elif not isinstance(message.root, dict):
        yield Violation(NOT_JSON, f"The frame is {quote(message.root)}, not a JSON object.")
    elif message.bare:
        what = clip(message.type or "The frame")
        yield Violation(NO_ENVELOPE, f"{what} was sent without its {{channel, payload}} envelope.")
        yield from _inner(message, row, sender, "")
    else:
        outer = list(_fields(LiveEnvelope, message.root, ""))
        # An object with neither field is one mistake, not two.
        yield from outer if {"channel", "payload"} & message.root.keys() else outer[:1]
        if message.channel is not None and message.channel not in CHANNELS:
            yield _bad_channel(message.channel)
        if isinstance(message.root.get("payload"), dict):
            yield from _inner(message, row, sender, "payload.")


def _inner(
    message: DecodedMessage, row: MessageType | None, sender: Side, prefix: str
) -> Iterator[Violation]:
    yield from _fields(InnerFrame, message.payload, prefix)
    if message.id is not None and message.reply_to is not None:
        both = f"id {quote(message.id)} and replyTo {quote(message.reply_to)}"
        yield Violation(ID_AND_REPLY_TO, f"The frame has both {both}.", f"{prefix}replyTo")
    if row is None and message.type and message.channel in CHANNELS:
        yield _unexpected_type(message.channel, message.type, sender, f"{prefix}type")


def _fields(model: type[Payload], holder: dict[str, Any], prefix: str) -> Iterator[Violation]:
    # To the Brain, a required field that is null is missing, and so is an empty type.
    blank = [("channel", None), ("payload", None), ("type", None), ("type", "")]
    given = {name: value for name, value in holder.items() if (name, value) not in blank}
    for problem in find_problems(model, given):
        path = prefix + problem.path
        if problem.kind == "misspelt":
            yield Violation(FIELD_MISSPELT, f"{path} {problem.phrase}", path)
        elif problem.kind != "unknown":
            broken = BAD_CHANNEL if problem.path == "channel" else BAD_FIELD
            yield Violation(broken, f"{path} {problem.phrase}", path)


def _bad_channel(channel: str) -> Violation:
    message = f"There is no channel {quote(channel)}.{did_you_mean(channel, CHANNELS)}"
    if channel in RESERVED_CHANNELS:
        message = f"The channel {channel} is only reserved."
    unknown = Unknown("channel", f"the channel {quote(channel)}", closest(channel, CHANNELS))
    return Violation(BAD_CHANNEL, message, "channel", unknown if channel else None)


def _unexpected_type(channel: str, name: str, sender: Side, path: str) -> Violation:
    what = f"the type {quote(name)} on {channel}"
    if lookup(channel, name):
        message = f"{name} is for the {OTHER[sender]} to send, not the {sender}."
        unknown = Unknown("side", f"{what} from a client") if sender == "client" else None
        return Violation(WRONG_SIDE, message.replace("brain", "Brain"), path, unknown)
    message, meant = f"There is no type {quote(name)} on the {channel} channel.", None
    if name in ANNOUNCED:
        message += " The spec's outlook announces it, but the shipped Brain does not have it."
    elif homes := [other for other in CHANNELS if name in CATALOG[other]]:
        message += f" It belongs on {' or '.join(homes)}."
    else:
        own = [row.name for row in CATALOG[channel].values() if row.sent_by(sender)]
        message, meant = message + did_you_mean(name, own), closest(name, own)
    rule = UNKNOWN_FROM_CLIENT if sender == "client" else NEW_TYPE
    return Violation(rule, message, path, Unknown("type", what, meant))
