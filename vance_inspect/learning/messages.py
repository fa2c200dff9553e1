"""Finds the message types in a checkout: their names, their handlers and where they are pushed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from vance_inspect.learning.checkout import Checkout
from vance_inspect.learning.expressions import Expressions, Method, enclosing_method
from vance_inspect.learning.java import (
    JavaClass,
    JavaFile,
    JavaType,
    arguments,
    children,
    descendants,
    modifiers,
    name_of,
    parameters,
    part,
    text,
)
from vance_inspect.protocol.catalog import BUILT_IN, Needs

SESSION = "session"
_RELEVANT = re.compile(rb"\bMessageType\b|WsHandler|sendNotification|WebSocketEnvelope")
_SENDS = re.compile(r"send|publish|push|notif|broadcast|emit", re.IGNORECASE)
_ASKS_OR_ANSWERS = re.compile(r"request|reply|error", re.IGNORECASE)
_CONSTANT = re.compile(r"(?:[\w.]+\.)?MessageType\.(\w+)")
_NAME = re.compile(r"[^\s\x00-\x1f\x7f-\x9f]+")


@dataclass
class DataTypes:
    """The types of a message's `data`, wherever it is read or written."""

    types: dict[JavaType | None, str] = field(default_factory=dict)
    """Each type with one place where it occurs. None is a type that could not be determined."""

    def add(self, type_: JavaType | None, place: str) -> None:
        opaque = type_ and not type_.declaration and type_.name == "Object"
        self.types.setdefault(None if opaque else type_, place)


@dataclass
class Handler:
    place: str
    needs: Needs | None
    """None if its condition is about more than the bind."""
    request: DataTypes = field(default_factory=DataTypes)
    replies: dict[str, DataTypes] = field(default_factory=dict)
    complete: bool = True
    """False if it hands the request to code that is not in the checkout."""


class Messages:
    """The type names, handlers and pushes of a checkout. All are empty if it lacks the protocol."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._expressions = checkout, Expressions(checkout)
        self.names = list(dict.fromkeys(self._constants()))
        self.handlers: dict[tuple[str, str], Handler] = {}
        """By channel and type, as are the pushes."""
        self.pushes: dict[tuple[str, str], DataTypes] = {}
        for file in self._relevant_files():
            # foot, and the Brain where it calls on another Brain, speak the client's part.
            if "foot" in file.package.split(".") or "java.net.http.WebSocket" in file.imports:
                continue
            for class_ in file.all_classes():
                calls = list(descendants(class_.node, "method_invocation"))
                self._session_handler(class_)
                self._channel_handlers(class_, calls)
                self._pushes(class_, calls)

    def _relevant_files(self) -> list[JavaFile]:
        """The files that name the protocol's classes, or extend a handler."""
        files = list(self._checkout.mentioning(_RELEVANT))
        searched: set[str] = set()
        while True:
            classes = (each for file in files for each in file.all_classes())
            bases = {c.name for c in classes if c.is_abstract and self._handles(c)} - searched
            if not bases:
                return files
            searched |= bases
            pattern = re.compile("|".join(map(re.escape, bases)).encode())
            files += [file for file in self._checkout.mentioning(pattern) if file not in files]

    def _handles(self, class_: JavaClass) -> bool:
        lineage = self._checkout.lineage(JavaType(class_.name, (), class_))
        return any(each.name == "WsHandler" for each in lineage[1:])

    def _constants(self) -> Iterator[str]:
        classes = self._checkout.named("MessageType")
        for class_ in [c for c in classes if c.file.package.endswith(".ws")] or classes:
            for declaration, declarator in class_.fields.values():
                if text(part(declaration, "type")).endswith("String"):
                    name = self._name(part(declarator, "value"), class_)
                    is_prefix = name is not None and name.endswith(("-", ".", "_", ":", "/"))
                    if is_prefix or "private" in modifiers(declaration):
                        continue
                    if name:
                        yield name
                    else:
                        where = class_.place(declarator)
                        self._checkout.warn(f"the value of {name_of(declarator)} ({where})")

    def _name(self, node: Node | None, scope: JavaClass) -> str | None:
        value = self._expressions.string(node, scope)
        # Without MessageType.java, a built-in type is still known by its constant's name.
        if value is None and (constant := _CONSTANT.fullmatch(text(node))):
            usual = constant[1].lower().replace("_", "-")
            value = usual if usual in BUILT_IN.channels[SESSION] else None
        return value if value and value.isprintable() and _NAME.fullmatch(value) else None

    def _method(self, class_: JavaClass, name: str) -> Method | None:
        for home in self._checkout.ancestors(class_):
            for method in home.methods.get(name, ()):
                if part(method, "body"):
                    return method, home
        return None

    def _session_handler(self, class_: JavaClass) -> None:
        if class_.is_abstract or not self._handles(class_):
            return
        place, typed = class_.place(class_.node), self._method(class_, "type")
        if not (typed and (name := self._name(_returned(typed[0]), typed[1]))):
            self._checkout.warn(f"which type {class_.name} handles ({place})")
            return
        condition = self._method(class_, "canExecute")
        handler = Handler(place, _needs(_returned(condition[0])) if condition else "bound")
        self._read(handler, name, self._method(class_, "handle") or (class_.node, class_), class_)
        self.handlers[SESSION, name] = handler

    def _channel_handlers(self, class_: JavaClass, calls: list[Node]) -> None:
        """The other channels each have one class, with a `switch` over the types."""
        channel = self._channel(class_, calls)
        if channel in (None, SESSION):
            return
        for case in descendants(class_.node, "switch_rule", "switch_block_statement_group"):
            if "LiveEnvelope" not in text(part(enclosing_method(case), "parameters")):
                continue
            if not _is_over_type(case, self._expressions):
                continue
            for label in children(case, "switch_label"):
                for name in filter(None, (self._name(each, class_) for each in children(label))):
                    handler = Handler(class_.place(case), "any")
                    self._read(handler, name, (_with_body(case), class_), class_)
                    self.handlers[str(channel), name] = handler

    def _channel(self, class_: JavaClass, calls: list[Node]) -> str | None:
        """The one channel that these calls send on."""
        sends = [arguments(call) for call in calls if name_of(call) == "sendOnChannel"]
        channels = {self._name(given[1], class_) for given in sends if len(given) == 3}
        return channels.pop() if len(channels) == 1 else None

    def _read(self, handler: Handler, name: str, start: Method, class_: JavaClass) -> None:
        """Follow a request through the methods that it reaches."""
        reached, reads_data = [start], None
        for body, scope in reached:
            for call in descendants(body, "method_invocation"):
                verb, given, place = name_of(call), arguments(call), scope.place(call)
                if verb in ("sendReply", "reply") and len(given) >= 3:
                    # A type that is no constant is the request's own, as in `type()`.
                    sent = handler.replies.setdefault(
                        self._name(given[-2], scope) or name, DataTypes()
                    )
                    sent.add(self._expressions.type_of(given[-1], scope), place)
                elif len(given) >= 2 and (wanted := self._conversion(verb, given, scope)):
                    handler.request.add(wanted, place)
                elif verb == "getData" and self._is_envelope(part(call, "object"), scope):
                    reads_data = place
                elif verb != "sendError":
                    own = part(call, "object") is None or text(part(call, "object")) == "this"
                    if own or any(self._is_envelope(each, scope) for each in given):
                        inherited = own and scope in self._checkout.ancestors(class_)
                        found = self._expressions.targets(call, class_ if inherited else scope)
                        found = [each for each in found if part(each[0], "body")]
                        reached += (each for each in found if each not in reached)
                        if not found and any(self._is_envelope(each, scope) for each in given):
                            handler.complete = False
        if reads_data and not handler.request.types:
            handler.request.add(None, reads_data)

    def _is_envelope(self, node: Node | None, scope: JavaClass) -> bool:
        found = node and node.type == "identifier" and self._expressions.type_of(node, scope)
        return bool(found and found.name == "WebSocketEnvelope")

    def _conversion(self, verb: str, given: list[Node], scope: JavaClass) -> JavaType | None:
        """The class that a call makes of the request's data, as `convertValue` does."""
        wanted = given[-1]
        sources = [self._expressions.origin(each) for each in given[:-1]]
        if not any(
            self._is_envelope(each, scope) or _is_data(each, verb == "convertValue")
            for each in (*given[:-1], *sources)
        ):
            return None
        if wanted.type == "class_literal":
            return self._checkout.type_of(children(wanted)[0], scope)
        found = self._expressions.type_of(wanted, scope)
        return (
            found.arguments[0]
            if found and found.name == "TypeReference" and found.arguments
            else None
        )

    def _pushes(self, class_: JavaClass, calls: list[Node]) -> None:
        for call in calls:
            verb, given = name_of(call), arguments(call)
            if not _SENDS.search(verb) or _ASKS_OR_ANSWERS.search(verb) or verb == "sendOnChannel":
                continue
            for at, argument in enumerate(given[:-1]):
                certain = verb in ("sendNotification", "notification") and at == len(given) - 2
                is_literal = argument.type == "string_literal"
                name = self._name(argument, class_) if certain or not is_literal else None
                if name and (certain or name in self.names):
                    channel = self._push_channel(class_, call, calls)
                    sent = self.pushes.setdefault((channel, name), DataTypes())
                    data = self._expressions.type_of(given[at + 1], class_)
                    # A helper with further arguments may well build the payload out of them.
                    sent.add(data if at == len(given) - 2 else None, class_.place(call))

    def _push_channel(self, class_: JavaClass, call: Node, calls: list[Node]) -> str:
        if name_of(call) == "sendNotification":
            return SESSION
        near = list(descendants(enclosing_method(call), "method_invocation"))
        if name_of(call) == "notification" or part(call, "object") is None:
            return self._channel(class_, near) or self._channel(class_, calls) or SESSION
        return SESSION


def _is_data(node: Node, loosely: bool) -> bool:
    """`envelope.getData()`, or with `loosely` any expression that has it or a parameter."""
    if node.type == "method_invocation" and name_of(node) == "getData":
        return True
    if not loosely:
        return False
    declared = {name_of(each) for each in parameters(enclosing_method(node))}
    calls = descendants(node, "method_invocation") if node.type == "ternary_expression" else ()
    return text(node) in declared or any(name_of(each) == "getData" for each in calls)


def _is_over_type(case: Node, expressions: Expressions) -> bool:
    switch = case.parent.parent if case.parent else None
    subject = children(part(switch, "condition")) if switch else []
    return any("getType" in text(expressions.origin(each)) for each in subject)


def _with_body(case: Node) -> Node:
    """A `case` with no statements of its own falls through to the next."""
    while len(children(case)) == len(children(case, "switch_label")) and case.next_named_sibling:
        case = case.next_named_sibling
    return case


def _returned(method: Node) -> Node | None:
    """The expression of a method's only `return`."""
    returns = list(descendants(method, "return_statement"))
    return next(iter(children(returns[0])), None) if len(returns) == 1 else None


def _needs(condition: Node | None) -> Needs | None:
    bound, unbound = (_holds(condition, state) for state in (True, False))
    if (bound is False) != (unbound is False):
        return "unbound" if bound is False else "bound"
    return "any" if bound and unbound else None


def _holds(node: Node | None, bound: bool, depth: int = 0) -> bool | None:
    """The value of a condition in that bind state; None if it depends on something else."""
    if node is None or depth > 100:
        return None
    operator = text(part(node, "operator"))
    if node.type in ("true", "false"):
        return node.type == "true"
    if node.type == "method_invocation":
        return bound if name_of(node) == "hasSession" else None
    if operator in ("==", "!="):
        sides = {name_of(each) or each.type for each in children(node)}
        return bound == (operator == "!=") if sides == {"getSessionId", "null_literal"} else None
    values = [_holds(each, bound, depth + 1) for each in children(node)]
    if operator in ("&&", "||"):
        decisive = operator == "||"
        return decisive if decisive in values else None if None in values else not decisive
    if operator == "!":
        return None if values[0] is None else not values[0]
    return values[0] if node.type == "parenthesized_expression" else None
