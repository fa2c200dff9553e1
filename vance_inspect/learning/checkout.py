"""The Java files of a checkout, and what a name in them refers to. Files are parsed on demand."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from vance_inspect.errors import InspectError, cause
from vance_inspect.learning.java import (
    OBJECT,
    JavaClass,
    JavaFile,
    JavaType,
    annotations,
    children,
    part,
    text,
)
from vance_inspect.protocol.text import encoding_of

MAX_FILE_BYTES = 4 << 20
MAX_DEPTH = 30
"""How deeply nested types, superclasses and expressions are followed."""
_BUILD_FOLDERS = ("target", "build", "node_modules")


class Checkout:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            what = "is not a folder" if root.exists() else "does not exist"
            raise InspectError(f"{root} {what}; give the folder of a Vancetope checkout")
        self.root = root
        self.unresolved: dict[str, None] = {}
        """What could not be worked out, in order and without repeats."""
        self._paths: dict[str, list[Path]] = {}
        self._files: dict[Path, JavaFile] = {}
        self._classes: dict[tuple[str, JavaClass], JavaClass | None] = {}
        for folder, below, names in os.walk(root, onerror=self._unreadable):
            inside = tuple(folder.removeprefix(str(root)).split(os.sep))
            below[:] = sorted(name for name in below if _holds_source(inside, name))
            for name in sorted(names):
                if name.endswith(".java"):
                    self._paths.setdefault(name[:-5], []).append(Path(folder, name))
        if not self._paths:
            raise InspectError(f"{root} holds no Java source; give a checkout with its files")

    def warn(self, message: str) -> None:
        self.unresolved[message] = None

    def mentioning(self, pattern: re.Pattern[bytes]) -> Iterator[JavaFile]:
        for paths in self._paths.values():
            yield from (self._file(path) for path in paths if pattern.search(self._read(path)))

    def named(self, name: str) -> list[JavaClass]:
        """The top-level classes of this simple name."""
        files = map(self._file, self._paths.get(name, ()))
        return [file.classes[name] for file in files if name in file.classes]

    def find(self, name: str, scope: JavaClass) -> JavaClass | None:
        """The class that a simple or qualified name means inside `scope`."""
        if (name, scope) not in self._classes:
            self._classes[name, scope] = None  # Its own supertypes are looked up on the way.
            first, *rest = name.split(".")
            found = self._simple(first, scope)
            for step in rest:
                found = found and found.nested.get(step)
            self._classes[name, scope] = found or self._qualified(name)
        return self._classes[name, scope]

    def type_of(
        self,
        node: Node | None,
        scope: JavaClass,
        bindings: Mapping[str, JavaType] | None = None,
        depth: int = 0,
    ) -> JavaType:
        """The type that a type's syntax stands for."""

        def inner(child: Node | None) -> JavaType:
            return self.type_of(child, scope, bindings, depth + 1)

        if node is None or depth > MAX_DEPTH:
            return OBJECT
        parts = children(node)
        if node.type == "array_type":
            found = inner(part(node, "element"))
            for _ in range(text(part(node, "dimensions")).count("[")):
                found = JavaType("[]", (found,))
            return found
        if node.type == "generic_type":
            return replace(inner(parts[0]), arguments=tuple(map(inner, children(parts[-1]))))
        if node.type == "annotated_type":
            return replace(inner(parts[-1]), nullable="Nullable" in annotations(node))
        if node.type == "wildcard":
            return inner(parts[-1]) if "extends" in text(node).split() else OBJECT
        name = re.sub(r"@\w+|\s", "", text(node))
        if bindings and name in bindings:
            return bindings[name]
        return JavaType(name.rpartition(".")[2], (), self.find(name, scope))

    def lineage(self, type_: JavaType) -> list[JavaType]:
        """The type, and then all that it extends or implements."""
        found = [type_]
        for each in found:
            for node in each.declaration.supertypes if each.declaration else ():
                assert each.declaration
                parent = self.type_of(node, each.declaration, each.bindings)
                if parent not in found and len(found) < MAX_DEPTH:
                    found.append(parent)
        return found

    def ancestors(self, class_: JavaClass) -> list[JavaClass]:
        """The class, and then those of its supertypes that the checkout holds."""
        lineage = self.lineage(JavaType(class_.name, (), class_))
        return [each.declaration for each in lineage if each.declaration]

    def _simple(self, name: str, scope: JavaClass) -> JavaClass | None:
        file = scope.file
        for each in scope.enclosing():
            if name in each.nested:
                return each.nested[name]
        if name in file.classes:
            return file.classes[name]
        for imported in file.imports:
            if imported.rpartition(".")[2] == name:
                return self._qualified(imported)
        wildcards = [each[:-2] for each in file.imports if each.endswith(".*")]
        for package in (file.package, *wildcards):
            if found := self._qualified(f"{package}.{name}"):
                return found
        if name[:1].isupper():
            for each in self.ancestors(scope):
                if name in each.nested:
                    return each.nested[name]
        # Source that would not compile for want of an import is still clear if only one fits.
        candidates = self.named(name) if name not in _JAVA_LANG else []
        return candidates[0] if len(candidates) == 1 and "java.util" not in wildcards else None

    def _qualified(self, name: str) -> JavaClass | None:
        steps = name.split(".")
        for at, step in enumerate(steps):
            for top in self.named(step):
                if top.file.package == ".".join(steps[:at]):
                    found: JavaClass | None = top
                    for inner in steps[at + 1 :]:
                        found = found and found.nested.get(inner)
                    return found
        return None

    def _file(self, path: Path) -> JavaFile:
        if path not in self._files:
            name = path.relative_to(self.root).as_posix()
            file = self._files[path] = JavaFile(name, self._read(path))
            if file.root.has_error:
                self.warn(f"{name} has a syntax error, so part of it may have been missed")
        return self._files[path]

    def _read(self, path: Path) -> bytes:
        try:
            if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
                raise OSError(None, f"it is no file of at most {MAX_FILE_BYTES >> 20} MiB", path)
            source = path.read_bytes()
        except OSError as error:
            self._unreadable(error)
            return b""
        return b"\n".join(source.decode(encoding_of(source), "replace").encode().splitlines())

    def _unreadable(self, error: OSError) -> None:
        self.warn(f"{os.path.relpath(error.filename, self.root)} was not read: {cause(error)}")


_JAVA_LANG = ("Object", "String", "Boolean", "Number", "Integer", "Long", "Double", "Float")


def _holds_source(above: tuple[str, ...], name: str) -> bool:
    """False for hidden folders, tests and build output. A package may have any name."""
    if "java" in above and "src" in above:
        return True
    is_test = above[-1:] == ("src",) and name.lower().startswith("test")
    return not (name.startswith(".") or is_test or name in _BUILD_FOLDERS)
