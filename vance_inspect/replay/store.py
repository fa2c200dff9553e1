"""A nameless SQLite file for what would not fit in memory, and collections that live in it."""

import os
import sqlite3
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import closing
from dataclasses import fields
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, overload

import orjson
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from vance_inspect.conversation.window import Window
from vance_inspect.errors import InspectError
from vance_inspect.recording.events import Event
from vance_inspect.recording.format import from_record, to_line

T = TypeVar("T")

_CACHE_KIB = 1024
_BLOCK_BYTES = 32 << 10
"""How much is gathered before it is written."""
_PAGE = 50


class Store:
    """Events are encrypted with a key that is only in memory: they may hold any kind of secret."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KIB};"
            "PRAGMA temp_store = FILE; BEGIN;"
            "CREATE TABLE blocks (number INTEGER PRIMARY KEY, lines)"
        )
        self._key = os.urandom(16)
        self._blocks = 0
        self._lines: list[bytes] = []
        """Of the block that is being filled."""
        self._bytes = 0
        self._read: Window[int, list[bytes]] = Window(4)
        self.tables: list[Table[Any]] = []

    def put_event(self, event: Event) -> int:
        """Returns its place."""
        if self._bytes > _BLOCK_BYTES:
            self._seal()
        self._lines.append(line := to_line(event))
        self._bytes += len(line)
        return self._blocks * _BLOCK_BYTES + len(self._lines) - 1

    def event(self, place: int) -> Any:
        block, line = divmod(place, _BLOCK_BYTES)
        if block == self._blocks:
            return from_record(orjson.loads(self._lines[line]))
        if (lines := self._read.get(block)) is None:
            sealed = self.value("SELECT lines FROM blocks WHERE number = ?", block)
            lines = AESGCM(self._key).decrypt(block.to_bytes(12), sealed, None).split(b"\n")
        return from_record(orjson.loads(self._read.put(block, lines)[line]))

    def _seal(self) -> None:
        sealed = AESGCM(self._key).encrypt(self._blocks.to_bytes(12), b"".join(self._lines), None)
        self.insert("blocks", 2, [(self._blocks, sealed)])
        self._blocks, self._lines, self._bytes = self._blocks + 1, [], 0
        self.flush()

    def hand_over(self, path: str) -> bytes:
        """Copy it all to a file, for `take_over` in another process. Returns the key."""
        self._seal()
        self._db.commit()
        with closing(sqlite3.connect(path)) as copy:
            copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            _checked(self._db.backup, copy)
        return self._key

    def take_over(self, path: str, key: bytes) -> None:
        self._db.commit()
        with closing(sqlite3.connect(path)) as copy:
            _checked(copy.backup, self._db)
        self.query("BEGIN")
        self._key, self._blocks = key, self.value("SELECT count(*) FROM blocks")

    def query(self, sql: str, *values: object) -> Iterator[Any]:
        """Run any statement, after writing all that waits."""
        self.flush()
        return _checked(self._db.execute, sql, values)

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        return next(self.query(sql, *values), (None,))[0]

    def insert(self, table: str, width: int, rows: Iterable[Sequence[object]]) -> None:
        marks = ",".join("?" * width)
        _checked(self._db.executemany, f"REPLACE INTO {table} VALUES ({marks})", rows)

    def define(self, name: str, function: Callable[..., Any]) -> None:
        """Make a function of ours known to SQL."""
        self._db.create_function(name, -1, function)

    def flush(self) -> None:
        for table in self.tables:
            table.flush()


def _checked(run: Callable[..., T], *arguments: object) -> T:
    try:
        return run(*arguments)
    except sqlite3.OperationalError as error:
        raise InspectError(
            f"cannot write the temporary index: {error}; TMPDIR names another folder for it"
        ) from None
    except OverflowError:
        raise InspectError("the recording has a number that does not fit in 64 bits") from None


class Table(Mapping[int, T]):
    """Dataclass objects by their `number`. While one is in use, it is the only copy.

    The first field of `kind` is set to `owner`, `number` is the second, and the rest are columns.
    """

    def __init__(self, store: Store, name: str, kind: Any, owner: object) -> None:
        self.store, self.name = store, name
        self._columns = [field.name for field in fields(kind)[1:]]
        self._make: Callable[..., T] = partial(kind, owner)
        self._row = attrgetter(*self._columns)
        self._unwritten: dict[int, T] = {}
        self._in_use: weakref.WeakValueDictionary[int, T] = weakref.WeakValueDictionary()
        self._recent: deque[T] = deque(maxlen=8)
        self._indexes: set[str] = set()
        store.query(
            f"CREATE TABLE {name} (number INTEGER PRIMARY KEY, {','.join(self._columns[1:])})"
        )
        store.tables.append(self)

    def save(self, item: Any) -> None:
        """Call it for a new object, and after each change."""
        self._unwritten[item.number] = item

    def flush(self) -> None:
        if self._unwritten:
            self.store.insert(
                self.name, len(self._columns), map(self._row, self._unwritten.values())
            )
            self._in_use.update(self._unwritten)
            self._unwritten.clear()

    def change(self, assignments: str, where: str, *values: object) -> None:
        """Change many at once."""
        self.store.query(f"UPDATE {self.name} SET {assignments} WHERE {where}", *values)
        for number, item in list(self._in_use.items()):
            vars(item).update(zip(self._columns, self._read(number), strict=True))

    def get(self, number: int) -> T | None:  # type: ignore[override]
        if (item := self._unwritten.get(number) or self._in_use.get(number)) is not None:
            return item
        if (row := self._read(number)) is None:
            return None
        self._recent.append(item := self.object_of(row))
        return item

    def object_of(self, row: Sequence[Any]) -> T:
        if (item := self._in_use.get(row[0])) is None:
            item = self._in_use[row[0]] = self._make(*row)
        return item

    def index(self, columns: str) -> None:
        if columns not in self._indexes:
            self._indexes.add(columns)
            self.store.query(
                f'CREATE INDEX IF NOT EXISTS "{self.name}: {columns}" ON {self.name} ({columns})'
            )

    def _read(self, number: int) -> Any:
        return next(self.store.query(f"SELECT * FROM {self.name} WHERE number = ?", number), None)

    def __getitem__(self, number: int) -> T:
        if (item := self.get(number)) is None:
            raise KeyError(number)
        return item

    def __iter__(self) -> Iterator[int]:
        return (row[0] for row in self.store.query(f"SELECT number FROM {self.name}"))

    def __len__(self) -> int:
        return int(self.store.value(f"SELECT count(*) FROM {self.name}"))


class Rows(Sequence[T]):
    """The objects of a table that meet a condition, in the order of their `position`.

    `index` names the columns by which to find them. Counting and indexing scan the rows.
    """

    def __init__(self, table: Table[T], where: str, *values: object, index: str = "") -> None:
        self._table, self._where, self._values, self._index = table, where, values, index

    def where(self, condition: str, *values: object, index: str = "") -> "Rows[T]":
        both = f"{self._where} AND ({condition})"
        return Rows(self._table, both, *self._values, *values, index=index or self._index)

    def first(self) -> T | None:
        return next(iter(self._page("ORDER BY position LIMIT 1")), None)

    def head(self) -> list[T]:
        """The first few."""
        return self._page(f"ORDER BY position LIMIT {_PAGE}")

    def distinct(self, column: str) -> set[Any]:
        return {row[0] for row in self._select(f"DISTINCT {column}", "")}

    def __iter__(self) -> Iterator[T]:
        return self._pages(">", "ASC", -1)

    def __reversed__(self) -> Iterator[T]:
        return self._pages("<", "DESC", 1 << 62)

    def __len__(self) -> int:
        return int(next(self._select("count(*)", ""))[0])

    def __bool__(self) -> bool:
        return self.first() is not None

    def __contains__(self, item: Any) -> bool:
        if item is None or item is not self._table.get(number := item.number):
            return False
        sql = f"SELECT 1 FROM {self._table.name} NOT INDEXED WHERE {self._where} AND number = ?"
        return bool(self._table.store.value(sql, *self._values, number))

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            return self._page("ORDER BY position LIMIT ?, ?", start, max(stop - start, 0))[::step]
        order, offset = ("ASC", index) if index >= 0 else ("DESC", ~index)
        return self._page(f"ORDER BY position {order} LIMIT ?, 1", offset)[0]

    def _pages(self, beyond: str, order: str, position: int) -> Iterator[T]:
        """No cursor stays open, so the table may change meanwhile."""
        rest = f"AND position {beyond} ? ORDER BY position {order} LIMIT {_PAGE}"
        while page := self._page(rest, position)[::-1]:
            position, last = page[0].position, len(page) < _PAGE  # type: ignore[attr-defined]
            while page:
                yield page.pop()
            if last:
                return

    def _page(self, rest: str, *values: object) -> list[T]:
        return list(map(self._table.object_of, self._select("*", rest, *values)))

    def _select(self, what: str, rest: str, *values: object) -> Iterator[Any]:
        self._table.index(f"{self._index}, position" if self._index else "position")
        sql = f"SELECT {what} FROM {self._table.name} WHERE {self._where} {rest}"
        return self._table.store.query(sql, *self._values, *values)


class StoredDict(MutableMapping[str, str]):
    """For ids, of which a long run has too many to keep in memory."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        store.query(f"CREATE TABLE {name} (key PRIMARY KEY, value) WITHOUT ROWID")

    def __getitem__(self, key: str) -> str:
        value: str | None = self._store.value(f"SELECT value FROM {self._name} WHERE key = ?", key)
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: str) -> None:
        self._store.insert(self._name, 2, [(key, value)])

    def __delitem__(self, key: str) -> None:
        self._store.query(f"DELETE FROM {self._name} WHERE key = ?", key)

    def __iter__(self) -> Iterator[str]:
        return (row[0] for row in self._store.query(f"SELECT key FROM {self._name}"))

    def __len__(self) -> int:
        return int(self._store.value(f"SELECT count(*) FROM {self._name}"))
