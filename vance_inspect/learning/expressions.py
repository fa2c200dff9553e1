"""Evaluates a Java expression: its type, its constant value, the method that it calls.

Each answer is None where only a compiler could determine it.
"""

from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from vance_inspect.learning.checkout import MAX_DEPTH, Checkout
from vance_inspect.learning.java import (
    JavaClass,
    JavaType,
    arguments,
    children,
    descendants,
    name_of,
    parameters,
    part,
    text,
)

NULL = JavaType("null")
Method = tuple[Node, JavaClass]
"""A method's declaration, and the class that has it."""

_UNWRAPPERS = ("get", "orElse", "orElseGet", "orElseThrow")
_LOCALS = ("formal_parameter", "enhanced_for_statement", "resource", "instanceof_expression")


class Expressions:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    def string(self, node: Node | None, scope: JavaClass, depth: int = 0) -> str | None:
        """The value of a literal, a constant, or a sum of them."""
        if node is None or depth > MAX_DEPTH:
            return None
        if node.type == "string_literal":
            plain = all(each.type == "string_fragment" for each in children(node))
            return text(node)[1:-1] if plain else None
        if node.type in ("binary_expression", "parenthesized_expression"):
            value = ""
            for each in children(node):
                piece = self.string(each, scope, depth + 5)
                if piece is None or text(part(node, "operator")) not in ("+", ""):
                    return None
                value += piece
            return value
        if node.type == "identifier" and (local := _local(node)):
            return self.string(_only_value(node, local[1]), scope, depth + 1)
        if found := self._field(node, scope, depth):
            _, declarator, owner = found
            return self.string(part(declarator, "value"), owner.declaration or scope, depth + 1)
        return None

    def origin(self, node: Node) -> Node:
        """The value of a local variable that is set once; any other expression itself."""
        local = _local(node) if node.type == "identifier" else None
        return (local and _only_value(node, local[1])) or node

    def type_of(self, node: Node | None, scope: JavaClass, depth: int = 0) -> JavaType | None:
        if node is None or depth > MAX_DEPTH:
            return None
        if node.type == "null_literal":
            return NULL
        if node.type == "this":
            return JavaType(scope.name, (), scope)
        if node.type in ("object_creation_expression", "cast_expression"):
            return self._checkout.type_of(part(node, "type"), scope)
        if node.type == "parenthesized_expression":
            return self.type_of(children(node)[0], scope, depth + 1)
        if node.type == "ternary_expression":
            types = {self.type_of(each, scope, depth + 5) for each in children(node)[1:]} - {NULL}
            return types.pop() if len(types) == 1 else None
        if node.type == "method_invocation":
            return self._result(node, scope, depth)
        if node.type == "identifier" and (local := _local(node)):
            declared, declarator = local
            if text(declared) in ("var", "val", "Object"):
                return self.type_of(_only_value(node, declarator), scope, depth + 1)
            return self._checkout.type_of(declared, scope)
        if found := self._field(node, scope, depth):
            declaration, _, owner = found
            home = owner.declaration or scope
            return self._checkout.type_of(part(declaration, "type"), home, owner.bindings)
        if node.type in ("identifier", "field_access"):
            class_ = self._checkout.find("".join(text(node).split()), scope)
            name = text(node).rpartition(".")[2]
            return JavaType(name, (), class_) if class_ or name[:1].isupper() else None
        return None

    def targets(self, call: Node, scope: JavaClass) -> list[Method]:
        """The methods that a call may mean, going by its name and the number of arguments."""
        name, count = name_of(call), len(arguments(call))
        for owner in self._owners(part(call, "object"), name, scope, 0):
            home = owner.declaration
            assert home
            if found := [m for m in home.methods.get(name, ()) if len(parameters(m)) == count]:
                return [(method, home) for method in found]
        return []

    def _owners(
        self, receiver: Node | None, member: str, scope: JavaClass, depth: int
    ) -> Iterator[JavaType]:
        """The classes in which a member is looked for, nearest first."""
        if receiver is None or receiver.type == "super":
            imports = (each.rpartition(".") for each in scope.file.imports)
            static = (self._checkout.find(a, scope) for a, _, b in imports if b in (member, "*"))
            starts = [JavaType(c.name, (), c) for c in (*scope.enclosing(), *static) if c]
        else:
            starts = [found] if (found := self.type_of(receiver, scope, depth + 1)) else []
        for start in starts:
            yield from (each for each in self._checkout.lineage(start) if each.declaration)

    def _field(
        self, node: Node, scope: JavaClass, depth: int
    ) -> tuple[Node, Node, JavaType] | None:
        """A field's declaration, its declarator, and the type that has it."""
        if node.type not in ("identifier", "field_access"):
            return None
        name = text(part(node, "field") or node)
        for owner in self._owners(part(node, "object"), name, scope, depth):
            if owner.declaration and name in owner.declaration.fields:
                return *owner.declaration.fields[name], owner
        return None

    def _result(self, call: Node, scope: JavaClass, depth: int) -> JavaType | None:
        name, receiver, given = name_of(call), part(call, "object"), arguments(call)
        if name == "build" and (built := self._built(receiver, scope, depth)):
            return built
        if name == "convertValue" and given and given[-1].type == "class_literal":
            return self._checkout.type_of(children(given[-1])[0], scope)
        owner = self.type_of(receiver, scope, depth + 1)
        if receiver and owner is None:
            return None
        if owner and owner.name == "Optional" and name in _UNWRAPPERS:
            return owner.arguments[0] if owner.arguments else None
        if owner and owner.name == "Map" and name in ("of", "ofEntries", "copyOf"):
            return JavaType("Map")
        homes = self._checkout.lineage(owner) if owner else self._owners(None, name, scope, depth)
        # Lombok writes the getters, and a record its accessors.
        field = name[3:4].lower() + name[4:] if name.startswith("get") else name
        for home in homes:
            if class_ := home.declaration:
                found = [
                    m for m in class_.methods.get(name, ()) if len(parameters(m)) == len(given)
                ]
                if not found and not given and field in class_.fields:
                    found = [class_.fields[field][0]]
                types = {
                    self._checkout.type_of(part(each, "type"), class_, home.bindings)
                    for each in found
                }
                if types:
                    return types.pop() if len(types) == 1 else None
        return None

    def _built(self, node: Node | None, scope: JavaClass, depth: int) -> JavaType | None:
        """What a chain of calls on a Lombok builder builds."""
        while node and node.type == "method_invocation":
            if name_of(node) in ("builder", "toBuilder"):
                return self.type_of(part(node, "object"), scope, depth + 1)
            if part(node, "object") is None:
                break
            node = part(node, "object")
        if node and node.type == "identifier" and (origin := self.origin(node)) != node:
            found = self._built(origin, scope, depth + 1) if depth < MAX_DEPTH else None
            if found:
                return found
        builder = self.type_of(node, scope, depth + 1)
        if builder and builder.name.endswith("Builder"):
            class_ = self._checkout.find(builder.name.removesuffix("Builder"), scope)
            return JavaType(class_.name, (), class_) if class_ else None
        return None


def enclosing_method(node: Node) -> Node:
    """The method, or other member of a class, that contains the node."""
    while node.parent and node.parent.type not in ("class_body", "interface_body", "program"):
        node = node.parent
    return node


def _local(use: Node) -> tuple[Node | None, Node] | None:
    """The declared type and the declarator of the local variable or parameter that is meant."""
    found = None
    for start, end, declared, declarator in _locals(enclosing_method(use)).get(text(use), ()):
        if start <= use.start_byte < end:
            found = declared, declarator
    return found


@lru_cache(maxsize=256)
def _locals(method: Node) -> dict[str, list[tuple[int, int, Node | None, Node]]]:
    """By name: where each variable's scope starts and ends, its type and its declarator."""
    found: dict[str, list[tuple[int, int, Node | None, Node]]] = {}
    for node in descendants(method, "local_variable_declaration", *_LOCALS):
        is_local = node.type == "local_variable_declaration"
        end = (node.parent if is_local and node.parent else method).end_byte
        for declarator in children(node, "variable_declarator") if is_local else [node]:
            entry = node.start_byte, end, part(node, "type") or part(node, "right"), declarator
            found.setdefault(name_of(declarator), []).append(entry)
    return found


@lru_cache(maxsize=256)
def _assignments(method: Node) -> dict[str, list[Node | None]]:
    found: dict[str, list[Node | None]] = {}
    for each in descendants(method, "assignment_expression"):
        found.setdefault(text(part(each, "left")), []).append(part(each, "right"))
    return found


def _only_value(use: Node, declarator: Node) -> Node | None:
    """The one value that a local variable is ever given."""
    if declarator.type != "variable_declarator":
        return None
    values = _assignments(enclosing_method(use)).get(text(use), [])
    given = [each for each in (part(declarator, "value"), *values) if each]
    return given[0] if len(given) == 1 else None
