"""Importing a mitmproxy flow file. This module imports mitmproxy, so import it late."""

import io
from collections.abc import Iterable, Iterator

import orjson
from mitmproxy import flow, http, websocket
from mitmproxy.io import FlowReader

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import (
    LOST,
    MAX_BODY_BYTES,
    Close,
    Event,
    Handshake,
    Headers,
    Http,
)
from vance_inspect.recording.format import from_record, to_line
from vance_inspect.recording.imports import (
    Import,
    SocketEvent,
    body_of,
    frame_of,
    refusal_of,
    socket_url,
)
from vance_inspect.recording.reader import Warn

_ADVICE = "mitmproxy saves a socket when it closes, or when mitmproxy is shut down"


def read_flows(content: bytes, imported: Import) -> Iterator[Event]:
    name, warn = imported.name, imported.warn
    try:
        for each in _each_once(_flows(content, name, warn)):
            _add(imported, each)
        # mitmproxy's reader does not check types, so see that a recording could hold these.
        lines = map(to_line, imported.events(_ADVICE))
        return filter(None, [from_record(orjson.loads(line)) for line in lines])
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InspectError(f"{name} is a damaged flow file: {clip(str(error), 200)}") from None


def _add(imported: Import, each: flow.Flow) -> None:
    if not isinstance(each, http.HTTPFlow):
        imported.other.add(f"raw {each.type.upper()} flow")
    elif each.websocket or each.request.headers.get("upgrade", "").lower() == "websocket":
        imported.add_socket(_handshake(each), _socket_events(each.websocket))
    else:
        imported.add_call(_call(each))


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


def _each_once(flows: list[flow.Flow]) -> Iterable[flow.Flow]:
    """Old versions stored a socket without its frames, then with them, and at times again."""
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
        socket_url(_text(request.url)),
        _headers(request),
        _headers(response),
        response.status_code if response else None,
        f"{peer[0]}:{peer[1]}" if peer else None,
        refusal_of(_content(response)) if refused else None,
        _text(exchange.error.msg) if exchange.error and not response else None,
    )


def _socket_events(socket: websocket.WebSocketData | None) -> Iterator[SocketEvent]:
    if socket is None:
        return
    for message in socket.messages:
        content: bytes | str = message.content  # Old versions stored text as `str`.
        if isinstance(content, str):
            content = content.encode(errors="surrogatepass")
        sender: Side = "client" if message.from_client else "brain"
        frame = frame_of(_ms(message.timestamp), sender, message.type.value, content)
        frame.action = "dropped" if message.dropped else "injected" if message.injected else None
        yield frame
    if socket.closed_by_client is not None:
        sender = "client" if socket.closed_by_client else "brain"
        reason = _text(socket.close_reason or "")
        yield Close(_ms(socket.timestamp_end), 0, sender, socket.close_code or LOST, reason)


def _call(exchange: http.HTTPFlow) -> Http:
    request, response, end = exchange.request, exchange.response, _end(exchange)
    return Http(
        end,
        _text(request.method),
        _text(request.url),
        response.status_code if response else None,
        round(max(end - _ms(request.timestamp_start), 0), 1),
        _headers(request),
        _headers(response),
        _body(request),
        _body(response),
        _text(exchange.error.msg) if exchange.error else None,
    )


def _end(exchange: http.HTTPFlow) -> float:
    if response := exchange.response:
        return _ms(response.timestamp_end or response.timestamp_start)
    return _ms(exchange.error.timestamp if exchange.error else exchange.request.timestamp_start)


def _body(message: http.Message | None) -> str | None:
    media_type = message.headers.get("content-type", "") if message else ""
    return body_of(_content(message), media_type) if "json" in media_type.lower() else None


def _content(message: http.Message | None) -> bytes | None:
    """None for a body that is too large to keep, or so packed that it might swell to any size."""
    if message is None or len(message.raw_content or b"") > MAX_BODY_BYTES:
        return None
    if message.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        return None
    return message.get_content(strict=False)


def _headers(message: http.Message | None) -> Headers:
    fields = message.headers.fields if message else ()
    return [(name.decode(errors="replace"), text.decode(errors="replace")) for name, text in fields]


def _text(text: str) -> str:
    """mitmproxy keeps undecodable bytes as lone surrogates, which JSON cannot hold."""
    return text.encode(errors="replace").decode()


def _ms(seconds: float | None) -> float:
    return round((seconds or 0) * 1000, 1)
