"""Importing frames that were copied from DevTools, or the log of a terminal client such as wscat.

There is no handshake, and often no time or side. What the text does not show stays unknown.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import OTHER, Side, lookup, traits_of
from vance_inspect.protocol.envelope import CHANNELS, DecodedMessage, decode
from vance_inspect.protocol.senders import SenderGuess
from vance_inspect.recording.events import Close, Event, Gap
from vance_inspect.recording.imports import close_of, utf8_text
from vance_inspect.recording.messages import TEXT, frame_of
from vance_inspect.recording.reader import MAX_UNREAD_LINES, Warn

_DAY_MS = 86_400_000
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[\d;?]*+[A-Za-z]|[78])")
_CLOCK = r"(\d\d?):(\d\d):(\d\d(?:\.\d{1,6})?)"
_SENT, _RECEIVED = ">⬆↑▲→", "<⬇↓▼←"
# A terminal client's prompt may stand before the mark of what came in, or before a status.
_LINE = re.compile(
    rf"[ \t]*+(?:\[?{_CLOCK}\]?[ \t]++)?(?P<marks>(?:[{_SENT}{_RECEIVED}]\ufe0f?[ \t]*+)*+)"
    r"(?P<rest>[^\n]*+)\n*+"
)
_COLUMNS = re.compile(rf"(?:\s++\d[\d.,]*+(?: ?[kM]?B)?(?=\s))?\s++{_CLOCK}[ \t]*+(?=\n|\Z)")
"""DevTools' length and time, which follow the data."""
_INDENTED = re.compile(r"([ \t]*+)\{(?:\n\1[ \t][^\n]*+)*+\n\1\}")
_NEXT_FRAME = re.compile(r'[^{"]{0,80}+(?=\{ ?"(?:channel|payload|sessionId)")')
"""What a log or an array puts before a frame."""
_CONNECTED = re.compile(r"Connected (?:\(press|to ws)")
_CLOSED = re.compile(
    r'Disconnected \(code: (\d{4})(?:, reason: "(.*)")?\)|Connection closed: (\d{4})'
)
_CHATTER = re.compile(r"Received p[io]ng \(|/(?:ping|pong|close)\b|error: |\^[CD]|\$ |% |\Z")
_WEBSOCAT = re.compile(r'[^{"]{0,80}?\b(READ|WRITE) (\d{1,9}) "(.*)"')
"""A line of websocat's `log:`, with its bytes escaped as in C."""
_WEBSOCAT_BUFFER = 1 << 16
"""It logs a longer message in pieces of this size."""
_Q = r"""(?:\\*+["']|&quot;|%22)"""
_SIGN_OF_A_FRAME = re.compile(
    rf"{_Q}(?:channel|payload|replyTo){_Q} ?(?::|%3A)|\{{ ?{_Q}(?:type|id|sessionId){_Q} ?:"
)
_FRAME_KEYS = {"channel", "payload", "type"}


@dataclass(slots=True)
class _PastedFrame:
    text: str
    message: DecodedMessage
    marked: Side | None
    at: float | None
    line: int
    logged: bool = False
    """It is from websocat's `log:`, and not what a terminal showed."""


@dataclass(slots=True)
class _Unread:
    """A line that may hold a frame, but none that can be read."""

    line: int


Item = _PastedFrame | _Unread | Gap | Close | None
"""None is where a new connection begins."""


def read_pasted(content: bytes, name: str, warn: Warn) -> Iterator[Event]:
    text = _TERMINAL_CODES.sub("", utf8_text(content, name))
    items = _without_repeats(list(_items(re.sub(r"\r\n?", "\n", text), name)))
    frames = [each for each in items if isinstance(each, _PastedFrame)]
    if not any(_is_vancetope(each.message) for each in frames):
        raise InspectError(f"{name} looks like pasted frames, but has no whole Vancetope frame")
    _swap_sides_if_reversed([each for each in frames if each.logged])
    if _marks_are_prompts(shown := [each for each in frames if not each.logged]):
        # wscat prints only what it receives, unless it writes to a terminal.
        is_piped = not any(_certain_sender(each.message) == "client" for each in shown)
        for each in shown:
            each.marked = "brain" if is_piped else None
        items = [
            _Unread(each.line) if isinstance(each, _PastedFrame) and each.message.error else each
            for each in items
        ]
    if unread := [each.line for each in items if isinstance(each, _Unread)]:
        more = f", and so were {len(unread) - 1} more" if unread[1:] else ""
        warn(f"{name}: line {unread[0]} is not a whole frame and was left out{more}")
    return _events(
        items,
        _one_sided_transfers(frames),
        next((each.at for each in frames if each.at is not None), 0),
    )


def _is_vancetope(message: DecodedMessage) -> bool:
    if message.bare:
        return lookup(message.channel, message.type) is not None
    return message.channel in CHANNELS and bool(message.payload)


def _certain_sender(message: DecodedMessage) -> Side | None:
    if message.id is not None or message.reply_to is not None:
        return "client" if message.id is not None else "brain"
    row = lookup(message.channel, message.type)
    return row.senders[0] if row and len(row.senders) == 1 and row.reply != row.name else None


def _marks_are_prompts(frames: list[_PastedFrame]) -> bool:
    """Whether `>` stands before the Brain's frames, as a prompt or a mail's quoting does."""
    return not any(each.marked == "brain" for each in frames) and any(
        each.marked and _certain_sender(each.message) == "brain" for each in frames
    )


def _swap_sides_if_reversed(logged: list[_PastedFrame]) -> None:
    """`log:` may wrap the other end, such as the terminal. Then it reads what the client sends."""
    sure = [(each.marked, side) for each in logged if (side := _certain_sender(each.message))]
    if sum(marked != side for marked, side in sure) > len(sure) / 2:
        for each in logged:
            each.marked = each.marked and OTHER[each.marked]


def _without_repeats(items: list[Item]) -> list[Item]:
    """With its stdout and its log in one file, websocat shows each frame twice."""
    logged = Counter(e.text.strip() for e in items if isinstance(e, _PastedFrame) and e.logged)
    kept: list[Item] = []
    for each in items:
        if isinstance(each, _PastedFrame) and not each.logged and logged[each.text] > 0:
            logged[each.text] -= 1
        else:
            kept.append(each)
    return kept


def _one_sided_transfers(frames: list[_PastedFrame]) -> set[str]:
    """The ids of those with only one end's frames: DevTools can show one direction alone."""
    guess, senders = SenderGuess(), dict[str, set[Side]]()
    for frame in frames:
        message = frame.message
        is_transfer = "transfer" in traits_of(message.channel, message.type)
        if is_transfer and (transfer := message.text("transferId")):
            guessed = guess.of(message)
            senders.setdefault(transfer, set()).add(frame.marked or guessed)
    return {transfer for transfer, sides in senders.items() if len(sides) == 1}


def _events(items: list[Item], one_sided: set[str], now: float) -> Iterator[Event]:
    connection, guess, greeted, used = 1, SenderGuess(), False, False
    for item in items:
        frame = item if isinstance(item, _PastedFrame) else None
        greets = frame and "greets" in traits_of(frame.message.channel, frame.message.type)
        if used and (item is None or (greets and greeted)):
            yield Gap(connection, now)  # How it ended was not pasted.
            connection, guess, greeted, used = connection + 1, SenderGuess(), False, False
        if item is None:
            continue
        event: Event
        if isinstance(item, _PastedFrame):
            if item.at is not None:  # The clock has no date, so midnight may have passed.
                now = max(now, item.at + round((now - item.at) / _DAY_MS) * _DAY_MS)
            if item.message.text("transferId") in one_sided:
                yield Gap(connection, now)
            sender = guess.of(item.message)
            event = frame_of(now, connection, item.marked or sender, TEXT, item.text.encode())
        else:
            event = Gap(0) if isinstance(item, _Unread) else item
        event.at, event.connection = now, connection
        greeted, used = greeted or bool(greets), True
        yield event


def _items(text: str, name: str) -> Iterator[Item]:
    position, number, unread = 0, 1, 0
    while position < len(text) and (line := _LINE.match(text, position)):
        items, end = _line_items(line, number)
        unread += any(isinstance(each, _Unread) for each in items)
        if unread > MAX_UNREAD_LINES:
            raise InspectError(f"{name} has over {MAX_UNREAD_LINES:,} damaged lines, the limit")
        yield from items
        number, position = number + text.count("\n", position, end), end


def _line_items(line: re.Match[str], number: int) -> tuple[list[Item], int]:
    """What begins on this line, and where in the text that ends."""
    text, rest, end = line.string, line["rest"].rstrip(), line.end()
    mark = line["marks"].rstrip(" \t\ufe0f")[-1:]
    marked: Side | None = None if not mark else "client" if mark in _SENT else "brain"
    if _CONNECTED.match(rest):
        return [None, *[_Unread(number)] * bool(_SIGN_OF_A_FRAME.search(rest))], end
    if closed := _CLOSED.match(rest):
        return list(close_of(0, int(closed[1] or closed[3]), closed[2] or "")), end
    if _WEBSOCAT.fullmatch(rest):
        return _logged_items(line, number)
    if (lines := _INDENTED.match(text, line.start())) and (message := decode(lines[0])).root:
        return [_PastedFrame(lines[0].lstrip(), message, marked, None, number)], lines.end()
    if spans := list(_objects(rest)):
        columns = _COLUMNS.match(text, line.start("rest") + spans[-1][1])
        at = _time(columns or line)
        items = [_frame(rest[start:stop], marked, at, number) for start, stop in spans]
        items += [_Unread(number)] * bool(_SIGN_OF_A_FRAME.search(rest, spans[-1][1]))
        return items, columns.end() if columns else end
    is_traffic = marked and not _CHATTER.match(rest)
    if is_traffic and marked == "client" and not rest.endswith("…"):  # The user typed it so.
        return [_PastedFrame(rest, decode(rest), marked, _time(line), number)], end
    if is_traffic or rest.startswith("{") or _SIGN_OF_A_FRAME.search(rest):
        return [_Unread(number)], end
    return [], end


def _frame(text: str, marked: Side | None, at: float | None, line: int) -> Item:
    """A logger's own record around a frame is not a frame."""
    message = decode(text)
    is_record = not (marked or message.error or _FRAME_KEYS & message.root.keys())
    if is_record and _SIGN_OF_A_FRAME.search(text, 1):
        return _Unread(line)
    return _PastedFrame(text, message, marked, at, line)


def _logged_items(first: re.Match[str], number: int) -> tuple[list[Item], int]:
    """The frame on a line of websocat's `log:`, with the pieces of it that follow."""
    line, content, end, way = first, b"", first.end(), None
    while (entry := _WEBSOCAT.fullmatch(line["rest"].rstrip())) and way in (None, entry[1]):
        try:
            piece = entry[3].encode("ascii").decode("unicode_escape").encode("latin-1")
        except UnicodeError:
            return [_Unread(number)], line.end()
        if len(piece) != int(entry[2]):
            return [_Unread(number)], line.end()
        content, end, way = content + piece, line.end(), entry[1]
        if len(piece) != _WEBSOCAT_BUFFER or not (following := _LINE.match(line.string, end)):
            break
        line = following
    whole, at = content.decode(errors="replace"), _time(first)
    side: Side = "brain" if way == "READ" else "client"
    # What it reads from a file of frames, it reads in one piece.
    texts = whole.split("\n") if decode(whole).error else [whole]
    return [
        _Unread(number)
        if (message := decode(each)).error and side == "brain"
        else _PastedFrame(each, message, side, at, number, logged=True)
        for each in texts
        if each.strip()
    ], end


def _objects(line: str) -> Iterator[tuple[int, int]]:
    """Where the whole JSON objects on a line are."""
    decoder, end = json.JSONDecoder(parse_constant=int), 0  # NaN is not JSON.
    with suppress(ValueError, RecursionError):
        if line.startswith("{"):
            yield 0, (end := decoder.raw_decode(line)[1])
        while before := _NEXT_FRAME.match(line, end):
            yield before.end(), (end := decoder.raw_decode(line, before.end())[1])


def _time(match: re.Match[str]) -> float | None:
    hours, minutes, seconds = match.group(1, 2, 3)
    return round((int(hours) * 3600 + int(minutes) * 60 + float(seconds)) * 1000) if hours else None
