"""Message blocks: the seven types, and the places where they travel."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt

from vance_inspect.protocol.payloads.base import Filled, Link, Payload

MESSAGES_ENDPOINT = re.compile(r"[^?#]*?/api/conversations/[^/?#]+/messages/?(?:[?#]|$)")


class Button(Payload):
    title: Filled
    url: Link | None = None
    payload: str | None = None


class TextBlock(Payload):
    type: Literal["text"]
    text: Filled


class ButtonsBlock(Payload):
    type: Literal["buttons"]
    text: str | None = None
    buttons: Annotated[list[Button], Field(min_length=1)]


class CardBlock(Payload):
    type: Literal["card"]
    title: Filled
    subtitle: str | None = None
    image_url: Link | None = Field(None, alias="image_url")
    buttons: list[Button] | None = None


class SliderBlock(Payload):
    type: Literal["slider"]
    cards: Annotated[list[CardBlock], Field(min_length=1)]


class ImageBlock(Payload):
    type: Literal["image"]
    url: Link
    alt: str | None = None
    width: NonNegativeInt | None = None
    height: NonNegativeInt | None = None


class FileBlock(Payload):
    type: Literal["file"]
    url: Link
    filename: Filled
    mime: str | None = None
    size: NonNegativeInt | None = None


class TranslationBlock(Payload):
    type: Literal["translation"]
    original: Filled
    translated: Filled
    locale: Filled


BLOCKS: dict[str, type[Payload]] = {
    "text": TextBlock,
    "buttons": ButtonsBlock,
    "card": CardBlock,
    "slider": SliderBlock,
    "image": ImageBlock,
    "file": FileBlock,
    "translation": TranslationBlock,
}


def find_blocks(data: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each non-null `blocks` of a carrier's data or a REST body, with its path from there."""
    if data.get("blocks") is not None:
        yield "blocks", data["blocks"]
    for key in ("message", "meta"):
        holder = data.get(key)
        if type(holder) is dict and holder.get("blocks") is not None:
            yield f"{key}.blocks", holder["blocks"]


def find_blocks_anywhere(body: object) -> Iterator[tuple[str, Any]]:
    """Each non-null `blocks` at any depth of a webhook's body, with its path."""
    path: list[object] = []
    open_values = [_members(body)]
    while open_values:
        for key, value in open_values[-1]:
            if key == "blocks" and value is not None:
                yield ".".join(map(str, [*path, key])), value
            elif isinstance(value, dict | list):
                path.append(key)
                open_values.append(_members(value))
                break
        else:
            open_values.pop()
            del path[-1:]


def _members(value: object) -> Iterator[tuple[object, Any]]:
    if isinstance(value, dict):
        return iter(value.items())
    return enumerate(value if isinstance(value, list) else ())


def has_blocks(data: dict[str, Any]) -> bool:
    """Whether there is something in `blocks`, valid or not, to take the place of the text."""
    return any(blocks != [] for _, blocks in find_blocks(data))
