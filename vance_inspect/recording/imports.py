"""What importing a HAR and a flow file have in common: choosing, numbering and ordering.

Both hold a list of exchanges, each with its own frames, and whatever else the browser or proxy
saw. A recording has the Vancetope traffic alone, in time order.
"""

import codecs
import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from vance_inspect.errors import InspectError
from vance_inspect.protocol.blocks import MESSAGES_ENDPOINT
from vance_inspect.protocol.closes import NORMAL
from vance_inspect.protocol.envelope import is_brain_socket
from vance_inspect.protocol.text import clip, count
from vance_inspect.recording.events import (
    LOST,
    MAX_BODY_BYTES,
    MAX_REFUSAL_BYTES,
    OWN_ERROR,
    Close,
    Control,
    Event,
    Frame,
    Framing,
    Gap,
    Handshake,
    Http,
    Marker,
)
from vance_inspect.recording.reader import Warn
from vance_inspect.recording.redaction.routes import NamedRoutes

SocketEvent = Frame | Framing | Control | Close | Gap

_REST = re.compile(r"[^?#]*?/brain/[^/?#]+/")
_PLACE = re.compile(r"(?:\w+://)?(?:[^/?#]*@)?([^/?#]*)([^?#]*)")


def is_vancetope(event: Handshake | Http) -> bool:
    if isinstance(event, Handshake):
        return is_brain_socket(event.url)
    own = (event.error or "").startswith(OWN_ERROR)
    if own or event.webhook or event.keep_bodies:
        return True
    return bool(_REST.match(event.url) or MESSAGES_ENDPOINT.match(event.url))


def close_of(at: float, code: int, reason: str) -> Iterator[Gap | Close]:
    """A close whose sender is inferred from its code. A gap before 1006 prevents a finding."""
    if code == LOST:
        yield Gap(0, at)
    yield Close(at, 0, "client" if code in (LOST, *NORMAL["client"]) else "brain", code, reason)


def body_of(content: bytes | None, media_type: str) -> str | None:
    """The body, if it is JSON within the limit. Secrets in any other could not be found."""
    if not content or len(content) > MAX_BODY_BYTES or "json" not in media_type.lower():
        return None
    return content.decode(errors="replace")


def utf8_text(content: bytes, name: str) -> str:
    """A file's text, without a BOM, and without a last character that is cut off."""
    try:
        return codecs.getincrementaldecoder("utf-8-sig")().decode(content)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InspectError(f"{name} is not UTF-8 at line {line}; save it as UTF-8") from None


def refusal_of(content: bytes | None) -> str | None:
    return content[:MAX_REFUSAL_BYTES].decode(errors="replace") if content else None


def socket_url(url: str) -> str:
    return re.sub("^http", "ws", url)


class OtherTraffic:
    """What a file held instead of Vancetope traffic."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._places: dict[str, dict[str, None]] = {}

    def add(self, noun: str, place: str = "") -> None:
        self._counts[noun] += 1
        places = self._places.setdefault(noun, {})
        if place and len(places) <= 3:
            places[clip(place)] = None

    def add_exchange(self, event: Handshake | Http) -> None:
        match = _PLACE.match(event.url)
        assert match is not None
        if isinstance(event, Handshake):
            self.add("WebSocket", match[1] + match[2])
        else:
            self.add("HTTP request", match[1])

    def refusal(self, name: str, lacking: str = "traffic", advice: str = "") -> InspectError:
        held = []
        for noun, number in self._counts.items():
            places = list(self._places[noun])
            named = ", ".join(places[:3] + ["…"] * (len(places) > 3))
            held.append(count(number, noun) + (f" ({named})" if named else ""))
        found = f"only {' and '.join(held)}" if held else "and nothing else"
        if "WebSocket" in self._counts:
            advice = "The Brain's socket has the path /brain/TENANT/ws"
        text = f"{name} holds no Vancetope {lacking}, {found}"
        return InspectError(f"{text}. {advice}" if advice else text)


def _until_vancetope(events: Iterator[Event], name: str) -> Iterator[Event]:
    """The events up to the first that is Vancetope traffic. Raises InspectError if none is."""
    other, foreign = OtherTraffic(), set()
    for event in events:
        yield event
        if isinstance(event, Handshake | Http):
            if is_vancetope(event):
                return
            other.add_exchange(event)
            foreign.add(event.connection)
        elif event.kind in ("comment", "damage"):
            other.add("comment" if event.kind == "comment" else "damaged line")
        elif not isinstance(event, Marker) and event.connection not in foreign:
            return  # An excerpt may lack the handshake.
    raise other.refusal(name)


class TrafficCollector:
    """Collects a file's exchanges in any order."""

    def __init__(self, name: str, warn: Warn, routes: NamedRoutes) -> None:
        self.name, self.warn, self._routes = name, warn, routes
        self.other = OtherTraffic()
        self._sockets: list[tuple[Handshake, list[SocketEvent]]] = []
        self._calls: list[Http] = []

    def add_call(self, call: Http) -> None:
        self.other.add_exchange(call)
        if is_vancetope(call := self._routes.mark(call)):
            self._calls.append(call)

    def accepts(self, exchange: Handshake | Http) -> bool:
        return is_vancetope(self._routes.mark(exchange) if isinstance(exchange, Http) else exchange)

    def add_socket(self, handshake: Handshake, events: Iterable[SocketEvent]) -> None:
        """`events` are not read if the socket is another product's."""
        if is_vancetope(handshake):
            self._sockets.append((handshake, list(events)))
        else:
            self.other.add_exchange(handshake)

    def checked(self, recorded: Iterable[Event]) -> Iterator[Event]:
        """Pass on a recording's events, and refuse it if none was Vancetope traffic."""
        events = self._routes.mark_all(recorded)
        return chain(_until_vancetope(events, self.name), events)

    def events(self, advice: str) -> Iterator[Event]:
        """All events, by time. `advice` is for a file with REST calls and no socket."""
        if not self._sockets:
            if not self._calls:
                raise self.other.refusal(self.name)
            if not any(map(_needs_no_socket, self._calls)):
                raise self.other.refusal(self.name, "WebSocket", advice)
            if not any(call.webhook for call in self._calls):
                self.warn(f"{self.name} holds no Vancetope WebSocket, only REST calls. {advice}")
        elif all(opening.status == 101 and not rest for opening, rest in self._sockets):
            raise InspectError(
                f"{self.name} holds {count(len(self._sockets), 'Vancetope handshake')} and no "
                "frames: the tool that saved it left them out. Chrome and mitmproxy keep them"
            )
        self._sockets.sort(key=lambda socket: socket[0].at)
        lines: list[Iterable[Event]] = [sorted(self._calls, key=attrgetter("at"))]
        lines += (_in_order(number, *socket) for number, socket in enumerate(self._sockets, 1))
        return heapq.merge(*lines, key=attrgetter("at"))


def _needs_no_socket(call: Http) -> bool:
    """Whether a REST call can show a bug without the socket."""
    has_blocks = call.webhook or MESSAGES_ENDPOINT.match(call.url) is not None
    return call.method == "POST" and (call.status != 200 or has_blocks)


def _in_order(number: int, handshake: Handshake, events: list[SocketEvent]) -> Iterator[Event]:
    """Number a socket's events, and keep their times from going back. Time 0 is unknown."""
    now = handshake.at = min(handshake.at, next((e.at for e in events if e.at), handshake.at))
    handshake.connection = number
    yield handshake
    for event in events:
        event.connection = number
        now = event.at = max(event.at, now)
        yield event
