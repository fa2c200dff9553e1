"""Message blocks, wherever they travel."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from vance_inspect.inspection.findings import Family, Rule, Violation
from vance_inspect.protocol.blocks import BLOCKS, find_blocks, find_blocks_anywhere, has_blocks
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.problems import (
    MAX_PROBLEMS,
    did_you_mean,
    find_problems,
    sent_in_place_of,
)
from vance_inspect.protocol.text import quote

rule = Family("Blocks")

INVALID = rule(
    "block-invalid",
    "error",
    "A block's field is missing, empty or mistyped, or `blocks` is neither an array nor null.",
    "A receiver that validates blocks refuses the whole message with 422.",
    "Correct the field at the finding's path.",
)
NO_ACTION = rule(
    "button-without-action",
    "error",
    "A button has neither `url` nor `payload`.",
    "Pressing it can do nothing.",
    "Give it a `url` to open or a `payload` to send back.",
)
TWO_ACTIONS = rule(
    "button-with-both-actions",
    "warning",
    "A button has both `url` and `payload`.",
    "Each client decides for itself which one wins.",
    "Keep one.",
)
NEGATIVE = rule(
    "block-size-negative",
    "warning",
    "A file's size or an image's dimension is negative.",
    "Clients may draw it wrongly or not at all.",
    "Leave the field out when the value is not known.",
)
UNKNOWN_SENT = rule(
    "block-type-unknown",
    "error",
    "The client sent a block of an unknown type.",
    "A receiver that validates blocks refuses the whole message with 422.",
    f"Use one of {', '.join(BLOCKS)}.",
)
UNKNOWN_RECEIVED = rule(
    "block-type-new",
    "note",
    "A block of an unknown type was received.",
    "New types may appear, and clients should skip them.",
    "Check that the client does.",
)
UNKNOWN_FIELD = rule(
    "block-field-unknown",
    "note",
    "A block has a field that its type does not define.",
    "The receiver drops the field.",
    "Remove it, or check its spelling: block fields are snake_case.",
)
EMPTY_MESSAGE = rule(
    "message-empty",
    "error",
    "A message being sent has neither text nor blocks.",
    "It is refused: with 400 on the socket, with 422 over REST.",
    "Send `content` (`body` over REST), at least one block, or both.",
)

_RULES: dict[str, Rule] = {
    "negative": NEGATIVE,
    "unknown": UNKNOWN_FIELD,
    "misspelt": UNKNOWN_FIELD,
}


def check_carrier(message: DecodedMessage, sender: Side) -> list[Violation]:
    data = message.data
    if sender == "brain" and not ("blocks" in data or "meta" in data or "message" in data):
        return []
    if type(message.payload.get("data")) is not dict:
        return []
    return check_message(data, "data." if message.bare else "payload.data.", sender, "content")


def check_message(data: dict[str, Any], prefix: str, sender: Side, text: str) -> list[Violation]:
    """`text` names the field that holds the message's plain text."""
    every = (v for path, blocks in find_blocks(data) for v in _list(blocks, prefix + path, sender))
    found = list(islice(every, MAX_PROBLEMS))
    if sender == "client" and data.get(text) in (None, "") and not has_blocks(data):
        misspelt = sent_in_place_of(text, data, [text])
        instead = f"; {quote(misspelt)} was sent instead" if misspelt else ""
        state = "empty" if text in data else "missing"
        message = f"{prefix}{text} is {state}, and there are no blocks{instead}."
        found.append(Violation(EMPTY_MESSAGE, message, prefix + text))
    return found


def check_webhook(body: object) -> list[Violation]:
    every = (v for path, blocks in find_blocks_anywhere(body) for v in _list(blocks, path, "brain"))
    return list(islice(every, MAX_PROBLEMS))


def _list(blocks: object, path: str, sender: Side) -> Iterator[Violation]:
    if not isinstance(blocks, list):
        yield Violation(INVALID, f"{path} is {quote(blocks)}; expected an array or null.", path)
        return
    for index, block in enumerate(blocks):
        yield from _block(block, f"{path}.{index}", sender)


def _block(block: object, path: str, sender: Side) -> Iterator[Violation]:
    if not isinstance(block, dict):
        yield Violation(INVALID, f"{path} is {quote(block)}; expected an object.", path)
        return
    kind, place = block.get("type"), f"{path}.type"
    if not isinstance(kind, str) or not kind:
        state = "missing" if kind is None else quote(kind)
        yield Violation(INVALID, f"{place} is {state}; expected a block type.", place)
    elif kind not in BLOCKS:
        rule = UNKNOWN_SENT if sender == "client" else UNKNOWN_RECEIVED
        hint = did_you_mean(kind, BLOCKS)
        yield Violation(rule, f"{place} is {quote(kind)}, which is no known type.{hint}", place)
    else:
        yield from _fields(block, kind, path)


def _fields(block: dict[str, Any], kind: str, path: str) -> Iterator[Violation]:
    cards = _objects(block, "cards") if kind == "slider" else {}
    # An item of another type is one mistake, however little of a card it has.
    not_cards = {at for at, card in cards.items() if card.get("type") not in ("card", None)}
    for problem in find_problems(BLOCKS[kind], block):
        item, _, field = problem.path.rpartition(".")
        if field == "type" or ".".join(item.split(".")[:2]) not in not_cards:
            place = f"{path}.{problem.path}"
            yield Violation(_RULES.get(problem.kind, INVALID), f"{place} {problem.phrase}", place)
    if kind in ("buttons", "card"):
        yield from _buttons(block, path)
    for at, card in cards.items():
        if at not in not_cards:
            yield from _buttons(card, f"{path}.{at}")


def _buttons(holder: dict[str, Any], path: str) -> Iterator[Violation]:
    for at, button in _objects(holder, "buttons").items():
        place = f"{path}.{at}"
        url, payload = button.get("url"), button.get("payload")
        if url is None and payload in (None, ""):
            yield Violation(NO_ACTION, f"{place} has neither url nor payload.", place)
        elif url and payload:
            yield Violation(TWO_ACTIONS, f"{place} has both url and payload.", place)


def _objects(holder: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    items = holder.get(key)
    if not isinstance(items, list):
        return {}
    return {f"{key}.{index}": item for index, item in enumerate(items) if isinstance(item, dict)}
