"""Message blocks: the seven types, and the places where they travel."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from vance_inspect.protocol.catalog import CHUNKS
from vance_inspect.protocol.payloads.base import Link, Payload

CARRIERS = CHUNKS | {"process-steer", "chat-message-appended"}
"""Blocks elsewhere, in tool results for one, belong to other products."""
MESSAGES_ENDPOINT = re.compile(r"[^?#]*?/api/conversations/[^/?#]+/messages/?(?:[?#]|$)")


Filled = Annotated[str, Field(min_length=1)]
Measure = Annotated[int, Field(ge=0)]


class BlockPart(Payload):
    model_config = ConfigDict(alias_generator=None)


class Button(BlockPart):
    title: Filled
    url: Link | None = None
    payload: str | None = None


class TextBlock(BlockPart):
    type: Literal["text"]
    text: Filled


class ButtonsBlock(BlockPart):
    type: Literal["buttons"]
    text: str | None = None
    buttons: Annotated[list[Button], Field(min_length=1)]


class CardBlock(BlockPart):
    type: Literal["card"]
    title: Filled
    subtitle: str | None = None
    image_url: Link | None = None
    buttons: list[Button] | None = None


class SliderBlock(BlockPart):
    type: Literal["slider"]
    cards: Annotated[list[CardBlock], Field(min_length=1)]


class ImageBlock(BlockPart):
    type: Literal["image"]
    url: Link
    alt: str | None = None
    width: Measure | None = None
    height: Measure | None = None


class FileBlock(BlockPart):
    type: Literal["file"]
    url: Link
    filename: Filled
    mime: str | None = None
    size: Measure | None = None


class TranslationBlock(BlockPart):
    type: Literal["translation"]
    original: Filled
    translated: Filled
    locale: Filled


BLOCKS: dict[str, type[BlockPart]] = {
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


def has_blocks(data: dict[str, Any]) -> bool:
    """Whether there is something in `blocks`, valid or not, to stand in for the text."""
    return any(blocks != [] for _, blocks in find_blocks(data))
