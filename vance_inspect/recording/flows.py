"""Importing a mitmproxy flow file. This module imports mitmproxy, so import it late."""

import io
from collections.abc import Collection, Iterator

import orjson
from mitmproxy import flow, http, tcp, websocket
from mitmproxy.io import FlowReader

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import Side, traits_of
from vance_inspect.protocol.envelope import decode
from vance_inspect.protocol.text import clip, encodable
from vance_inspect.recording import deframer
from vance_inspect.recording.compression import unpacked
from vance_inspect.recording.events import (
    ENDED,
    LOST,
    Close,
    Event,
    Handshake,
    Headers,
    Http,
)
from vance_inspect.recording.format import from_record, to_line
from vance_inspect.recording.imports import (
    SocketEvent,
    TrafficCollector,
    body_of,
    refusal_of,
    socket_url,
)
from vance_inspect.recording.messages import event_of, frame_of
from vance_inspect.recording.reader import Warn

_ADVICE = "mitmproxy saves a socket when it closes, or when mitmproxy is shut down"


def read_flows(content: bytes, imported: TrafficCollector) -> Iterator[Event]:
    name, warn = imported.name, imported.warn
    try:
        flows = _each_once(_flows(content, name, warn))
        streams = {each.client_conn.id: each for each in flows if isinstance(each, tcp.TCPFlow)}
        clients = {each.client_conn.id for each in flows if isinstance(each, http.HTTPFlow)}
        for each in flows:
            if isinstance(each, http.HTTPFlow):
                _add(imported, each, streams)
            elif each.client_conn.id not in clients:
                imported.other.add(f"raw {each.type.upper()} flow")
        # mitmproxy's reader does not check types, so see that a recording could hold these.
        lines = map(to_line, imported.events(_ADVICE))
        return filter(None, [from_record(orjson.loads(line)) for line in lines])
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InspectError(f"{name} is a damaged flow file: {clip(str(error), 200)}") from None


def _add(imported: TrafficCollector, each: http.HTTPFlow, streams: dict[str, tcp.TCPFlow]) -> None:
    """Add a REST call or a socket. Under our addon, a socket's frames are in a TCP flow."""
    if not (each.websocket or each.request.headers.get("upgrade", "").lower() == "websocket"):
        imported.add_call(_call(each))
        return
    handshake = _handshake(each)
    stream = streams.get(each.client_conn.id) if handshake.status == 101 else None
    if stream and each.response and not each.websocket:
        deflate = "permessage-deflate" in each.response.headers.get("sec-websocket-extensions", "")
        imported.add_socket(handshake, _stream_events(stream, imported, deflate=deflate))
    else:
        imported.add_socket(handshake, _socket_events(each.websocket))


def _flows(content: bytes, name: str, warn: Warn) -> list[flow.Flow]:
    file, flows, end = io.BytesIO(content), list[flow.Flow](), 0
    try:
        for each in FlowReader(file).stream():
            end = file.tell()
            flows.append(each)
    except MemoryError:
        raise
    except Exception as error:  # On damage, mitmproxy's reader fails in every way there is.
        length = content[end : end + 13].partition(b":")[0]
        if length.isdigit() and end + len(length) + int(length) + 2 > len(content):
            if not flows:
                raise InspectError(f"{name} is a flow file that ends in its first flow") from None
            warn(f"{name}: the last flow is cut off and was left out")
        elif content[end:].strip():
            reason = clip(str(error) or type(error).__name__, 200)
            raise InspectError(
                f"mitmproxy cannot read the flow at byte {end:,} of {name}: {reason}"
            ) from None
    return flows


def _each_once(flows: list[flow.Flow]) -> Collection[flow.Flow]:
    """Drop duplicates: old versions stored a socket without its frames, then with them."""
    by_id: dict[str, flow.Flow] = {}
    upgraded: dict[str, str] = {}
    for each in flows:
        # A client's connection carries one socket at most.
        if isinstance(each, http.HTTPFlow) and each.websocket:
            first = upgraded.setdefault(each.client_conn.id, each.id)
            if first == each.id or "duplicated" not in each.metadata:
                by_id[each.id] = each
        else:
            by_id.setdefault(each.id, each)
    return by_id.values()


def _handshake(exchange: http.HTTPFlow) -> Handshake:
    request, response, peer = exchange.request, exchange.response, exchange.client_conn.peername
    refused = response is not None and response.status_code != 101
    return Handshake(
        _end(exchange),
        0,
        socket_url(encodable(request.url)),
        headers_of(request),
        headers_of(response),
        response.status_code if response else None,
        f"{peer[0]}:{peer[1]}" if peer else None,
        refusal_of(_content(response)) if refused else None,
        encodable(exchange.error.msg) if exchange.error and not response else None,
    )


def _socket_events(socket: websocket.WebSocketData | None) -> Iterator[SocketEvent]:
    if socket is None:
        return
    for message in socket.messages:
        content: bytes | str = message.content  # Old versions stored text as `str`.
        if isinstance(content, str):
            content = content.encode(errors="surrogatepass")
        sender: Side = "client" if message.from_client else "brain"
        frame = frame_of(_ms(message.timestamp), 0, sender, message.type.value, content)
        frame.action = "dropped" if message.dropped else "injected" if message.injected else None
        yield frame
    if socket.closed_by_client is not None:
        sender = "client" if socket.closed_by_client else "brain"
        reason = encodable(socket.close_reason or "")
        yield Close(_ms(socket.timestamp_end), 0, sender, socket.close_code or LOST, reason)


def _stream_events(
    stream: tcp.TCPFlow, imported: TrafficCollector, *, deflate: bool
) -> Iterator[SocketEvent]:
    sides: dict[bool, Side] = {True: "client", False: "brain"}
    readers = {masked: deframer.Deframer(masked=masked, deflate=deflate) for masked in sides}
    if len(stream.messages) == 1 and not _is_greeting(stream.messages[0], deflate=deflate):
        imported.warn(
            f"{imported.name} lacks the frames of a socket; with the addon loaded, mitmproxy "
            "keeps them only if it is started with -w"
        )
        return
    closed = False
    for message in stream.messages:
        at, sender = _ms(message.timestamp), sides[message.from_client]
        for segment in readers[message.from_client].feed(message.content, keep=False):
            event = event_of(at, 0, sender, segment.kind, segment.payload)
            if event and not (closed and isinstance(event, Close)):  # The answer to the close.
                closed |= isinstance(event, Close)
                yield event
    if not closed and (end := stream.metadata.get(ENDED)):
        yield Close(end["at"], 0, end["by"], LOST)


def _is_greeting(message: tcp.TCPMessage, *, deflate: bool) -> bool:
    segments = deframer.Deframer(masked=False, deflate=deflate).feed(message.content, keep=True)
    first = decode(segments[0].payload.decode(errors="replace") if segments else "")
    return "greets" in traits_of(first.channel, first.type)


def _call(exchange: http.HTTPFlow) -> Http:
    request, response, end = exchange.request, exchange.response, _end(exchange)
    return Http(
        end,
        encodable(request.method),
        encodable(request.url),
        response.status_code if response else None,
        round(max(end - _ms(request.timestamp_start), 0), 1),
        headers_of(request),
        headers_of(response),
        _body(request),
        _body(response),
        encodable(exchange.error.msg) if exchange.error else None,
    )


def _end(exchange: http.HTTPFlow) -> float:
    if response := exchange.response:
        return _ms(response.timestamp_end or response.timestamp_start)
    return _ms(exchange.error.timestamp if exchange.error else exchange.request.timestamp_start)


def _body(message: http.Message | None) -> str | None:
    media_type = message.headers.get("content-type", "") if message else ""
    return body_of(_content(message), media_type) if "json" in media_type.lower() else None


def _content(message: http.Message | None) -> bytes | None:
    if message is None:
        return None
    return unpacked(message.raw_content or b"", message.headers.get("content-encoding", ""))


def headers_of(message: http.Message | None) -> Headers:
    fields = message.headers.fields if message else ()
    return [(name.decode(errors="replace"), text.decode(errors="replace")) for name, text in fields]


def _ms(seconds: float | None) -> float:
    return round((seconds or 0) * 1000, 1)
