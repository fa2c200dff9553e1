"""Scrubs events in order. A transfer's hash matches its bytes only if it did before."""

import base64
import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import starmap

import orjson

from vance_inspect.protocol import closes, jsontext, transfers
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.envelope import MAX_CHARACTERS, DecodedMessage, decode
from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.recording.events import (
    Close,
    Comment,
    Control,
    Damage,
    Event,
    FaultStart,
    Frame,
    Framing,
    Gap,
    Handshake,
    Hold,
    Http,
    Marker,
    Tick,
)
from vance_inspect.recording.format import from_record
from vance_inspect.recording.scrubbing.aliases import PADDING, Aliases, exception_classes
from vance_inspect.recording.scrubbing.exchanges import scrub_handshake, scrub_http
from vance_inspect.recording.scrubbing.policies import frame_policy, scrub_json
from vance_inspect.recording.spool import Spool

_SHA256 = re.compile(rb"(?<![0-9a-f])[0-9a-f]{64}")
_TOO_DEEP = "[" * (jsontext.MAX_DEPTH + 1) + "]" * (jsontext.MAX_DEPTH + 1)
CLOSE_REASONS = (
    # The reasons that the Brain and foot give. Each comes before any that is a prefix of it.
    f"{closes.REPLACED} of the same user",
    closes.REPLACED,
    closes.UNBOUND,
    closes.INTERRUPTED,
    "Binary messages not supported",
    "The decoded text message was too big for the output buffer and the endpoint does not "
    "support partial messages",
    "Failed to send message within the configured send limit",
    "shutdown",
)


def scrubbed(events: Iterable[Event], kept: Collection[int] = ()) -> Iterator[Event]:
    """The events numbered in `kept` stay whole. So that the others still fit them, the names and
    ids that they have stay in all. With any kept, `events` is read twice.
    """
    names: set[str] = set()
    if kept:
        reader = _Scrubber(Aliases(names=names))
        for event, stays in _marked(events, kept):
            if stays:
                reader.scrub(event)
    scrubber = _Scrubber(Aliases(names))
    # A hash comes before its bytes, so it can be corrected only in a second pass.
    spool = Spool(starmap(scrubber.scrub, _marked(events, kept)))
    for position, line in enumerate(spool.lines(), 1):
        if clean := from_record(orjson.loads(scrubber.hashes.correct(position, line))):
            yield clean


def _marked(events: Iterable[Event], kept: Collection[int]) -> Iterator[tuple[Event, bool]]:
    number = 0
    for event in events:
        numbered = not isinstance(event, Marker)
        number += numbered
        yield event, numbered and number in kept


class _ScrubbedTransfer:
    def __init__(self, position: int, announced: str, alias: str) -> None:
        self.position, self.announced, self.alias = position, announced, alias.encode()
        self.real, self.filler = hashlib.sha256(), hashlib.sha256()


class _TransferHashes:
    """Learns, for each hash that was right, the one that is right for the scrubbed bytes."""

    def __init__(self) -> None:
        self._open: dict[tuple[int, str | None], _ScrubbedTransfer] = {}
        self._anywhere: dict[bytes, bytes] = {}
        """By the hash's alias, so that a tool result which repeats it still does."""
        self._announced: dict[int, bytes] = {}
        """By the position of the init: a file cut into other chunks gives other bytes."""

    def add(
        self, position: int, connection: int, real: DecodedMessage, clean: DecodedMessage
    ) -> None:
        key = (connection, real.text("transferId"))
        if real.type == transfers.INIT and (announced := real.text("hash")):
            self._open[key] = _ScrubbedTransfer(position, announced, clean.text("hash") or "")
        elif real.type == transfers.CHUNK and (transfer := self._open.get(key)):
            transfer.real.update(decode_base64(real.text("bytes") or "") or b"")
            transfer.filler.update(decode_base64(clean.text("bytes") or "") or b"")
            if real.data.get("last") is True:
                del self._open[key]
                if transfer.real.hexdigest() == transfer.announced.lower():
                    right = transfer.filler.hexdigest().encode()
                    self._announced[transfer.position] = right
                    self._anywhere.setdefault(transfer.alias, right)

    def correct(self, position: int, line: bytes) -> bytes:
        def right(alias: re.Match[bytes]) -> bytes:
            if alias[0] not in self._anywhere:
                return alias[0]
            return self._announced.get(position, self._anywhere[alias[0]])

        return _SHA256.sub(right, line) if self._anywhere else line


class _Scrubber:
    def __init__(self, aliases: Aliases) -> None:
        self.hashes = _TransferHashes()
        self._aliases = aliases
        self._position = 0

    def scrub(self, event: Event, kept: bool = False) -> Event:
        self._position += 1
        if kept:
            if isinstance(event, Frame) and event.text is not None:
                message = decode(event.text)
                self.hashes.add(self._position, event.connection, message, message)
            return event
        aliases = self._aliases
        match event:
            case Frame():
                return self._frame(event)
            case Handshake():
                return scrub_handshake(event, aliases)
            case Http():
                return scrub_http(event, aliases)
            case Close():
                return replace(event, reason=self._reason(event.reason))
            case Framing():
                return replace(event, error=aliases.name(event.error))
            case Comment():
                return replace(event, text=aliases.name(event.text))
            case Damage():
                return replace(event, reason="it could not be read")
            case Control() | Tick() | Gap() | Hold() | FaultStart():
                return event

    def _frame(self, frame: Frame) -> Frame:
        text, original, encoded = frame.text, frame.original, frame.base64
        if text is not None:
            message = decode(text)
            text = self._text(text, message, frame.sender)
            if message.type in (transfers.INIT, transfers.CHUNK):
                self.hashes.add(self._position, frame.connection, message, decode(text))
        if original is not None:
            original = self._text(original, decode(original), frame.sender)
        if encoded is not None:
            filler = self._aliases.filler(decode_base64(encoded) or b"")
            # Text is recorded as base64 only if it is no valid UTF-8.
            encoded = base64.b64encode(
                b"\xff" + filler[1:] if frame.opcode == 1 else filler
            ).decode()
        return replace(frame, text=text, original=original, base64=encoded)

    def _text(self, text: str, message: DecodedMessage, sender: Side) -> str:
        if isinstance(message.error, jsontext.TooDeepError):
            clean = _TOO_DEEP
        elif message.error:
            clean = self._aliases.name(text)
        else:
            policy = frame_policy(message, sender)
            clean = jsontext.dumps(scrub_json(message.root, policy, self._aliases))
        return _keep_size_verdict(clean, text)

    def _reason(self, reason: str) -> str:
        known = next(filter(reason.startswith, CLOSE_REASONS), "")
        rest = reason.removeprefix(known)
        alias = self._aliases.name(rest).rstrip(PADDING)  # A reason may have only 123 bytes.
        failure = [name.rpartition(".")[2] for name in exception_classes(rest)[:1] if not known]
        return " ".join(filter(None, [known, *failure, alias]))


def _keep_size_verdict(clean: str, text: str) -> str:
    """Pad or trim `clean`, so that it is too long for the Brain only if `text` was."""
    if max(len(clean), 2 * len(text)) <= MAX_CHARACTERS:
        return clean
    length = len(text.encode("utf-16-le")) // 2
    if length > MAX_CHARACTERS:
        return clean.ljust(length)
    return clean.replace(PADDING, "", max(len(clean) - MAX_CHARACTERS, 0))
