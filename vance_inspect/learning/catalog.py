"""Makes a catalog file of what a checkout says. What it leaves out stays as built in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.learning.checkout import Checkout
from vance_inspect.learning.expressions import NULL
from vance_inspect.learning.java import JavaType
from vance_inspect.learning.messages import SESSION, DataTypes, Handler, Messages
from vance_inspect.learning.payloads import Payloads
from vance_inspect.protocol.catalog import BUILT_IN, MessageType, Model
from vance_inspect.protocol.catalog_file import dump_catalog
from vance_inspect.protocol.schema.keywords import Schema
from vance_inspect.protocol.text import visible

Entry = dict[str, Any]


@dataclass(frozen=True)
class Learned:
    document: dict[str, Any]
    """The catalog file."""
    gone: list[tuple[str, str]]
    """The channel and name of the built-in types that `MessageType` no longer has."""
    unresolved: list[str]


def learn(root: Path) -> Learned:
    return _Learner(Checkout(root)).learn()


def label(channel: str, name: str) -> str:
    return name if channel == SESSION else f"{channel}/{name}"


class _Learner:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._messages, self._payloads = Messages(checkout), Payloads(checkout)

    def learn(self) -> Learned:
        messages, checkout = self._messages, self._checkout
        used = {**messages.handlers, **messages.pushes}
        if not (used or messages.names):
            hint = next((f" ({each})" for each in checkout.unresolved), "")
            raise InspectError(
                f"{checkout.root} has neither MessageType.java nor a WsHandler whose type can be "
                f"read{visible(hint)}; give a Vancetope checkout, with server/vance-api in it"
            )
        if not messages.names:
            checkout.warn("which types there are: the checkout has no MessageType.java")
        for (channel, name), handler in messages.handlers.items():
            for reply in handler.replies.keys() - {name}:
                sent = messages.pushes.setdefault((channel, reply), DataTypes())
                sent.types |= handler.replies[reply].types
        keys = {*messages.handlers, *messages.pushes}
        built_in = {(c, name) for c, rows in BUILT_IN.channels.items() for name in rows}
        keys |= {key for key in built_in if key[1] in messages.names}
        keys |= {(SESSION, name) for name in set(messages.names) - {name for _, name in keys}}
        entries = [self._entry(*key) for key in sorted(keys, key=lambda k: (k[0] != SESSION, k))]
        self._keep_what_the_spec_allows()
        document = {
            "description": "Learned from Vancetope's source by `vance-inspect learn`.",
            "inherit": True,
            "types": entries,
            "$defs": dict(sorted(self._payloads.definitions.items())),
        }
        gone = sorted(built_in - keys) if messages.names else []
        return Learned(document, gone, list(checkout.unresolved))

    def _entry(self, channel: str, name: str) -> Entry:
        old = BUILT_IN.channels.get(channel, {}).get(name)
        handler = self._messages.handlers.get((channel, name))
        push = self._messages.pushes.get((channel, name))
        entry: Entry = {"type": name, "channel": channel}
        what = label(channel, name)
        # A push that was not found, or a handler in a module that is missing, may still exist.
        client = handler is not None or bool(old and "client" in old.senders)
        brain = push is not None or bool(old and "brain" in old.senders)
        if handler and handler.replies:
            # One row cannot describe a request, its reply and a push.
            brain = False
            if push:
                self._checkout.warn(f"the push of {what}, which is also a request")
        elif handler and push:
            handler.request.types |= push.types
        sides = ("client-to-brain", "brain-to-client")
        entry["direction"] = "both" if client == brain else sides[brain]
        if handler:
            entry |= self._request(what, name, handler, old)
        elif push and not client:
            entry |= self._payload("payload", what, push, old.model if old else None)
        elif old:
            entry |= self._by_class_name("payload", what, old.model)
            entry |= self._by_class_name("replyPayload", what, old.reply_model)
        else:
            self._checkout.warn(f"who sends {what}, and with what: it has no handler and no push")
        return entry

    def _request(self, what: str, name: str, handler: Handler, old: MessageType | None) -> Entry:
        entry: Entry = {"needs": handler.needs or "any"}
        if handler.needs is None:
            self._checkout.warn(
                f"when {what} is allowed, which depends on more than the bind ({handler.place})"
            )
        if handler.request.types:
            entry |= self._payload("payload", what, handler.request, old.model if old else None)
        elif old:
            entry |= self._by_class_name("payload", what, old.model)
        if handler.replies:
            reply = entry["reply"] = name if name in handler.replies else min(handler.replies)
            sent, before = handler.replies[reply], old.reply_model if old else None
            entry |= self._payload("replyPayload", f"the reply to {what}", sent, before)
            if others := sorted(handler.replies.keys() - {reply}):
                self._checkout.warn(f"the reply to {what}: {reply}, but also {', '.join(others)}")
        elif handler.complete:
            entry["reply"] = None
        else:
            self._checkout.warn(f"whether {what} is answered ({handler.place})")
        return entry

    def _payload(self, key: str, what: str, sent: DataTypes, before: Model) -> Entry:
        types = [each for each in sent.types if each != NULL]
        if not types:
            return {key: None}
        known = [each for each in types if each]
        if len(types) == 1 and known:
            schema = self._payloads.schema(known[0], f"the data of {what}")
            if "$ref" in schema or schema.get("type") == "object":
                return {key: schema}
            if not schema:
                return {}
        if entry := self._by_class_name(key, what, before):
            return entry
        found = (f"{each.name if each else 'unclear'} at {sent.types[each]}" for each in types)
        self._checkout.warn(f"the data of {what}: {', '.join(found)}")
        return {}

    def _by_class_name(self, key: str, what: str, model: Model) -> Entry:
        """A built-in model has the name of its Java class, which may have changed since."""
        classes = self._checkout.named(model.__name__) if model else []
        if len(classes) != 1:
            return {}
        type_ = JavaType(classes[0].name, (), classes[0])
        schema = self._payloads.schema(type_, f"the data of {what}")
        return {key: schema} if "$ref" in schema else {}

    def _keep_what_the_spec_allows(self) -> None:
        """The written spec has fields and enum values that the source lacks. Both must pass."""
        built_in: dict[str, Schema] = dump_catalog(BUILT_IN)["$defs"]
        for name, schema in self._payloads.definitions.items():
            old, fields = built_in.get(name, {}), schema["properties"]
            for key, field in old.get("properties", {}).items():
                in_spec = key in old.get("x-in-spec", ())
                if values := fields.get(key, {}).get("enum"):
                    kept = [v for v in field.get("enum", ()) if in_spec or v.upper() in values]
                    fields[key]["enum"] = list(dict.fromkeys([*values, *kept]))
                elif in_spec and key not in fields and key not in old.get("required", ()):
                    fields[key] = {}
            # What the source marks as nullable is no longer required.
            required = [key for key in old.get("required", ()) if key in fields]
            if relaxed := self._payloads.nullable[name].intersection(required):
                schema["required"] = [key for key in required if key not in relaxed]
