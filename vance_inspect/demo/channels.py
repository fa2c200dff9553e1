"""The stand-in's `documents`, `pointers` and `signals` channels.

It stores no documents, so `changed` and `signal` never occur; presence and pointers do.
"""

from collections.abc import Callable
from functools import partial

from vance_inspect.demo.state import ClientState, Data, RefusalError, required, without_nulls
from vance_inspect.protocol.text import quote

SUBSCRIPTION_LIMIT = 100
_PREFIXES = "document prefixes"


def leave_all(client: ClientState) -> None:
    for channel in ("documents", "pointers", "signals"):
        _unsubscribe_all(channel, client, {})


def _subscribers(client: ClientState, channel: str, path: str) -> list[ClientState]:
    return [
        each
        for each in client.brain.clients
        if each.tenant == client.tenant and path in each.subscriptions[channel]
    ]


def _push_presence(client: ClientState, path: str) -> None:
    # As on a Brain without Redis, which lists no viewers.
    for each in _subscribers(client, "documents", path):
        each.send("presence", {"path": path, "viewers": []}, channel="documents")


def _add(client: ClientState, kind: str, name: str) -> None:
    counted = ("documents", _PREFIXES) if kind in ("documents", _PREFIXES) else (kind,)
    held = sum(len(client.subscriptions[each]) for each in counted)
    if held >= SUBSCRIPTION_LIMIT and name not in client.subscriptions[kind]:
        raise RefusalError(429, f"At most {SUBSCRIPTION_LIMIT} subscriptions per connection")
    client.subscriptions[kind].add(name)


def _subscribe(channel: str, client: ClientState, data: Data) -> None:
    _add(client, channel, required(data, "path"))
    if channel == "documents":
        _push_presence(client, data["path"])


def _unsubscribe(channel: str, client: ClientState, data: Data) -> None:
    path = data["path"]
    if path not in client.subscriptions[channel]:
        return
    client.subscriptions[channel].remove(path)
    if channel == "documents":
        _push_presence(client, path)
    elif channel == "pointers":
        for each in _subscribers(client, channel, path):
            each.send(
                "pointer-leave", {"path": path, "editorId": client.editor_id}, channel=channel
            )


def _unsubscribe_all(channel: str, client: ClientState, data: Data) -> None:
    for path in sorted(client.subscriptions[channel]):
        _unsubscribe(channel, client, {"path": path})
    if channel == "documents":
        client.subscriptions[_PREFIXES].clear()


def _subscribe_prefix(client: ClientState, data: Data) -> None:
    prefix = data["prefix"]
    if len(prefix) < 2 or not prefix.endswith("/") or ".." in prefix or "\\" in prefix:
        raise RefusalError(400, f"Malformed prefix {quote(prefix)}")
    _add(client, _PREFIXES, prefix)


def _unsubscribe_prefix(client: ClientState, data: Data) -> None:
    client.subscriptions[_PREFIXES].discard(data["prefix"])


def _pointer_move(client: ClientState, data: Data) -> None:
    path = data["path"]
    if path not in client.subscriptions["pointers"]:
        raise RefusalError(409, f"Not subscribed to {quote(path)}")
    x, y = float(data.get("x") or 0), float(data.get("y") or 0)
    pointer = without_nulls(path=path, **client.identity, x=x, y=y, data=data.get("data"))
    for each in _subscribers(client, "pointers", path):
        if each is not client:
            each.send("pointer", pointer, channel="pointers")


HANDLERS: dict[tuple[str, str], Callable[[ClientState, Data], None]] = {
    **{
        (channel, type_): partial(handler, channel)
        for channel in ("documents", "pointers", "signals")
        for type_, handler in [
            ("subscribe", _subscribe),
            ("unsubscribe", _unsubscribe),
            ("unsubscribe-all", _unsubscribe_all),
        ]
    },
    ("documents", "subscribePrefix"): _subscribe_prefix,
    ("documents", "unsubscribePrefix"): _unsubscribe_prefix,
    ("pointers", "pointer-move"): _pointer_move,
}
