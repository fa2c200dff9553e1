"""Java files, classes and types, as tree-sitter parses them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import tree_sitter_java
from tree_sitter import Language, Node, Parser

CLASS_KINDS = (
    "class_declaration",
    "interface_declaration",
    "enum_declaration",
    "record_declaration",
)
_JAVA = Language(tree_sitter_java.language())


def text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def part(node: Node, name: str) -> Node | None:
    return node.child_by_field_name(name)


def name_of(node: Node) -> str:
    if node.type == "spread_parameter":
        node = node.named_children[-1]
    return text(part(node, "name"))


def declared_type(node: Node) -> Node | None:
    """The declared type of a field, parameter or method. For `T... name` it is T."""
    if node.type == "spread_parameter":
        return next(each for each in children(node) if each.type != "modifiers")
    return part(node, "type")


def children(node: Node | None, *kinds: str) -> list[Node]:
    """The named children of these kinds; of any kind but comments, if none is given."""
    found = node.named_children if node else []
    return [each for each in found if (each.type in kinds if kinds else not each.is_extra)]


def descendants(node: Node, *kinds: str) -> Iterator[Node]:
    """In source order, the node itself included, and not looking into classes below it."""
    stack = [node]
    while stack:
        if (each := stack.pop()).type in kinds:
            yield each
        stack += (child for child in reversed(each.named_children) if child.type not in CLASS_KINDS)


def arguments(call: Node) -> list[Node]:
    return children(part(call, "arguments"))


def parameters(method: Node) -> list[Node]:
    return children(part(method, "parameters"), "formal_parameter", "spread_parameter")


def modifiers(declaration: Node) -> set[str]:
    return {word.type for each in children(declaration, "modifiers") for word in each.children}


def annotations(declaration: Node) -> dict[str, Node]:
    """The annotations by simple name, even inside a qualified type such as `a.@Nullable B`."""
    holders = [declaration, *children(declaration, "modifiers")]
    if (type_ := part(declaration, "type")) and type_.type == "scoped_type_identifier":
        holders.append(type_)
    found = (each for h in holders for each in children(h, "annotation", "marker_annotation"))
    return {name_of(each).rpartition(".")[2]: each for each in found}


def annotation_values(annotation: Node | None, key: str = "value") -> list[Node]:
    """The expressions given for one element of an annotation."""
    for argument in arguments(annotation) if annotation else ():
        named = argument.type == "element_value_pair"
        value = part(argument, "value") if named else argument
        if value and key == (text(part(argument, "key")) if named else "value"):
            return children(value) if value.type == "element_value_array_initializer" else [value]
    return []


class JavaFile:
    def __init__(self, path: str, source: bytes) -> None:
        self.path = path
        self.root = Parser(_JAVA).parse(source).root_node
        declared = children(self.root, "package_declaration")
        self.package = _dotted(declared[0]) if declared else ""
        self.imports = [
            _dotted(each) + (".*" if children(each, "asterisk") else "")
            for each in children(self.root, "import_declaration")
        ]
        self.classes = {
            name_of(node): JavaClass(node, self, None) for node in children(self.root, *CLASS_KINDS)
        }

    def all_classes(self) -> Iterator["JavaClass"]:
        stack = list(self.classes.values())
        while stack:
            yield (each := stack.pop())
            stack += each.nested.values()


def _dotted(declaration: Node) -> str:
    names = children(declaration, "scoped_identifier", "identifier")
    return "".join(text(names[0]).split()) if names else ""


@dataclass(eq=False)
class JavaClass:
    """A class, interface, enum or record."""

    node: Node
    file: JavaFile
    outer: "JavaClass | None"

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def is_abstract(self) -> bool:
        return self.node.type == "interface_declaration" or "abstract" in modifiers(self.node)

    @cached_property
    def members(self) -> list[Node]:
        body = part(self.node, "body")
        rest = children(body, "enum_body_declarations")
        return children(body) + (children(rest[0]) if rest else [])

    @cached_property
    def nested(self) -> dict[str, "JavaClass"]:
        nodes = (node for node in self.members if node.type in CLASS_KINDS)
        return {name_of(node): JavaClass(node, self.file, self) for node in nodes}

    @cached_property
    def fields(self) -> dict[str, tuple[Node, Node]]:
        """Each field's declaration and declarator. A record's component is both."""
        return {name_of(each): (each, each) for each in parameters(self.node)} | {
            name_of(declarator): (member, declarator)
            for member in self.members
            if member.type in ("field_declaration", "constant_declaration")
            for declarator in children(member, "variable_declarator")
        }

    @cached_property
    def methods(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for member in self.members:
            if member.type == "method_declaration":
                found.setdefault(name_of(member), []).append(member)
        return found

    @property
    def type_parameters(self) -> list[str]:
        declared = children(part(self.node, "type_parameters"))
        return [text(name) for each in declared for name in children(each, "type_identifier")]

    @property
    def supertypes(self) -> list[Node]:
        clauses = children(self.node, "superclass", "super_interfaces", "extends_interfaces")
        listed = (each for clause in clauses for each in children(clause))
        return [t for each in listed for t in (children(each) if "list" in each.type else [each])]

    def enclosing(self) -> Iterator["JavaClass"]:
        """This class, then the classes around it."""
        each: JavaClass | None = self
        while each:
            yield each
            each = each.outer

    def place(self, node: Node) -> str:
        return f"{self.file.path.rpartition('/')[2]}:{node.start_point.row + 1}"


@dataclass(frozen=True)
class JavaType:
    name: str
    """The simple name; `[]` for an array of its one argument."""
    arguments: tuple["JavaType", ...] = ()
    declaration: JavaClass | None = None
    """None if the checkout does not hold it."""
    nullable: bool = field(default=False, compare=False)

    @property
    def bindings(self) -> Mapping[str, "JavaType"]:
        """What each type parameter of its class stands for."""
        names = self.declaration.type_parameters if self.declaration else []
        return dict(zip(names, [*self.arguments, *[OBJECT] * len(names)], strict=False))


OBJECT = JavaType("Object")
