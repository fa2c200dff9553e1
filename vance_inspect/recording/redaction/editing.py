"""Applying an edit to the free texts of an event."""

import base64
from collections.abc import Callable
from dataclasses import replace

from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.recording.events import Close, Comment, Damage, Event, Frame, Framing, Handshake

Edit = Callable[[str], str]


def edit_texts(event: Event, edit: Edit) -> Event:
    """Headers, URLs and REST bodies are left to the caller."""
    match event:
        case Frame(text=text, original=original, base64=encoded):
            text, original = text and edit(text), original and edit(original)
            encoded = encoded and _edit_binary(encoded, edit)
            return replace(event, text=text, original=original, base64=encoded)
        case Handshake():
            return replace(event, body=event.body and edit(event.body))
        case Close() | Damage():
            return replace(event, reason=edit(event.reason))
        case Framing():
            return replace(event, error=edit(event.error))
        case Comment():
            return replace(event, text=edit(event.text))
    return event


def _edit_binary(encoded: str, edit: Edit) -> str:
    content = (decode_base64(encoded) or b"").decode("latin-1")
    if (clean := edit(content)) == content:
        return encoded
    return base64.b64encode(clean.encode("latin-1", errors="replace")).decode()
