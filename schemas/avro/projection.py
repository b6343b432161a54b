"""Pick a few fields out of an Avro record without building the rest.

An alert's history is thousands of values, of which we want a tenth, as columns. The writer's schema is compiled once
to a list of steps, and a numba loop walks the bytes with it: some fifty times faster than a dictionary for every row,
and in time proportional to the message's length whatever lengths and counts the message claims.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.avro import walk
from rochelobe.schemas.errors import UnreadableError

MAX_SCHEMA_DEPTH = 32
MAX_SCHEMA_NODES = 50_000

Encoded = bytes | memoryview
_Value = Callable[[Encoded, int, int, int], Any]  # from the data, and a row of the walk's marks

_PRIMITIVES = {
    "boolean": walk.BOOLEAN,
    "int": walk.LONG,
    "long": walk.LONG,
    "float": walk.FLOAT,
    "double": walk.DOUBLE,
    "string": walk.TEXT,
    "bytes": walk.TEXT,
}
_VALUES: dict[str, _Value] = {
    "null": lambda *_: None,
    "boolean": lambda data, at, *_: data[at] != 0,
    "int": lambda _, __, number, ___: number,
    "long": lambda _, __, number, ___: number,
    "float": lambda data, at, *_: struct.unpack_from("<f", data, at)[0],
    "double": lambda data, at, *_: struct.unpack_from("<d", data, at)[0],
    "string": lambda data, _, size, start: str(data[start : start + size], "utf-8", "replace"),
    "bytes": lambda data, _, size, start: bytes(data[start : start + size]),
}
_FAULTS = {
    walk.TRUNCATED: "the Avro record is truncated, or claims a length beyond its end",
    walk.GARBLED: "the Avro record is garbled, or was written with another schema",
    walk.TOO_MANY_ROWS: f"the alert has over {walk.MAX_ROWS:,} rows of history",
    walk.TOO_DEEP: f"the Avro record nests over {walk.MAX_NESTING:,} deep",
}


def text_code(text: str) -> int:
    """The number that stands for a short text, or an enum's symbol, in a column."""
    return int.from_bytes(text.encode(errors="replace")[: walk.TEXT_CODE_BYTES], "little")


def field_names(schema: Any, named_schemas: dict[str, Any]) -> set[str]:
    """Two levels deep, as `Wanted` spells them."""

    def fields(schema: Any, may_be_array: bool) -> Iterator[dict[str, Any]]:
        for branch in schema if isinstance(schema, list) else [schema]:
            resolved = named_schemas.get(branch, {}) if isinstance(branch, str) else branch
            yield from resolved.get("fields", ())
            if may_be_array and "items" in resolved:
                yield from fields(resolved["items"], False)

    outer = list(fields(schema, False))
    names = (f"{field['name']}.{inner['name']}" for field in outer for inner in fields(field["type"], True))
    return {*(field["name"] for field in outer), *islice(names, MAX_SCHEMA_NODES)}


@dataclass(frozen=True, slots=True)
class Wanted:
    values: Sequence[str]  # single values, exactly: "objectId", "diaSource.diaObjectId"
    tables: Sequence[str] = ()  # top-level fields that hold a record or an array of records
    columns: Sequence[str] = ()  # fields of those records
    texts: Sequence[str] = ()  # those of the columns that are not numbers

    @property
    def names(self) -> list[str]:
        return [*self.values, *(f"{table}.{column}" for table, column in product(self.tables, self.columns))]


@dataclass(slots=True)
class Record:
    values: dict[str, Any]  # absent if the schema lacks it
    column_names: Sequence[str]
    rows: Floats  # each begins with the index of its table; NaN where null or not in the schema

    @property
    def table(self) -> Floats:
        return self.rows[:, 0]

    @property
    def columns(self) -> dict[str, Floats]:
        return dict(zip(self.column_names, np.ascontiguousarray(self.rows.T[1:]), strict=True))

    def column(self, name: str) -> Floats:
        """A view, through which it can be changed."""
        return self.rows[:, 1 + self.column_names.index(name)]

    def own_row(self, name: str) -> dict[str, float]:
        """The one row of the first table, called `name`."""
        tables = self.rows[:, 0].tolist()
        if tables.count(0.0) != 1:
            raise UnreadableError(f"the alert has no {name}")
        return dict(zip(self.column_names, self.rows[tables.index(0.0), 1:].tolist(), strict=True))


class Projection:
    def __init__(self, schema: Any, named_schemas: dict[str, Any], wanted: Wanted) -> None:
        """`schema` and `named_schemas` are as `fastavro.parse_schema` leaves them."""
        self._wanted = wanted
        self._named_schemas = named_schemas
        self._steps: list[list[int]] = []
        self._marked: list[tuple[str, _Value]] = []
        self._nodes = 0
        self._open_records: list[str] = []
        self._calls: list[tuple[list[int], str]] = []
        self._compile(schema, path=(), depth=0)
        self._emit(walk.RETURN)
        self._compile_calls()
        self._no_marks = np.full((len(self._marked), 3), -1)
        self._program = np.array(self._steps, np.int64).reshape(-1, 4)

    def read(self, data: Encoded, start: int) -> tuple[Record, int]:
        """The record that begins at `start`, and where it ends."""
        marks = self._no_marks.copy()
        end, rows = walk.walk(np.frombuffer(data, np.uint8), start, self._program, marks, 1 + len(self._wanted.columns))
        if end < 0:
            raise UnreadableError(_FAULTS[end])
        values = {}
        for (name, value_of), (at, number, after) in zip(self._marked, marks.tolist(), strict=True):
            if at >= 0:
                values[name] = value_of(data, at, number, after)
        return Record(values, self._wanted.columns, rows), end

    def _emit(self, operation: int, first: int = 0, second: int = 0) -> list[int]:
        self._steps.append([operation, first, second, 1])
        return self._steps[-1]

    def _compile(self, schema: Any, path: tuple[str, ...], depth: int) -> None:
        self._nodes += 1
        if depth > MAX_SCHEMA_DEPTH or self._nodes > MAX_SCHEMA_NODES:
            raise UnreadableError(f"the Avro schema is over {MAX_SCHEMA_DEPTH} deep or {MAX_SCHEMA_NODES:,} parts long")
        if isinstance(schema, list):
            self._compile_union(schema, path, depth)
            return
        kind = schema if isinstance(schema, str) else schema["type"]
        if kind in _VALUES and (name := ".".join(path)) in self._wanted.values:
            self._emit(walk.MARK, len(self._marked))
            self._marked.append((name, _VALUES[kind]))
        if kind in _PRIMITIVES:
            self._emit(_PRIMITIVES[kind], self._column(path, kind), walk.NEVER_NULL)
        elif kind in ("record", "error"):
            self._compile_record(schema, path, depth)
        elif kind in ("array", "map"):
            self._compile_blocks(schema, path, depth)
        elif kind == "enum":
            symbols = schema["symbols"] if (column := self._column(path, kind)) != walk.NO_COLUMN else ()
            self._nodes += len(symbols)
            self._emit(walk.ENUM, column, len(symbols))
            self._steps += [[walk.SYMBOL, text_code(symbol), 0, 0] for symbol in symbols]
        elif kind == "fixed":
            if not schema["size"] > 0:
                raise UnreadableError("the Avro schema has a fixed type whose size is not positive")
            self._emit(walk.FIXED, walk.NO_COLUMN, schema["size"])
        elif kind in self._open_records:
            self._calls.append((self._emit(walk.CALL), kind))
        elif kind != "null":
            self._compile(self._named_schemas[kind], path, depth)

    def _compile_calls(self) -> None:
        """A record that holds itself is skipped by a subroutine."""
        starts: dict[str, int] = {}
        for call, name in self._calls:  # which may grow
            if name not in starts:
                starts[name] = len(self._steps)
                self._compile(name, path=("", "", ""), depth=0)
                self._emit(walk.RETURN)
            call[1] = starts[name]

    def _column(self, path: tuple[str, ...], kind: str) -> int:
        if len(path) != 2 or path[0] not in self._wanted.tables or path[1] not in self._wanted.columns:
            return walk.NO_COLUMN
        if (kind in ("string", "bytes", "enum")) != (path[1] in self._wanted.texts):
            raise UnreadableError(f"the Avro schema makes {'.'.join(path)} a {kind}, as no layout that we know does")
        return 1 + self._wanted.columns.index(path[1])

    def _compile_record(self, schema: dict[str, Any], path: tuple[str, ...], depth: int) -> None:
        if len(path) == 1 and path[0] in self._wanted.tables:
            self._emit(walk.NEW_ROW, self._wanted.tables.index(path[0]))
        self._open_records.append(schema["name"])
        last: list[int] = []  # the step of the field before, if it has only one
        for field in schema["fields"]:
            field_path, start = (*path, field["name"]), len(self._steps)
            if ".".join(field_path) in self._wanted.values:
                branches = field["type"] if isinstance(field["type"], list) else [field["type"]]
                if not all(branch in ("null", *_PRIMITIVES) for branch in branches):
                    name = ".".join(field_path)
                    raise UnreadableError(f"the Avro schema gives {name} a type that is not a plain value")
            self._compile(field["type"], field_path, depth + 1)
            step = self._steps[start] if len(self._steps) == start + 1 else []
            if step and step[0] <= walk.TEXT and step[1] == walk.NO_COLUMN and step[:3] == last[:3]:
                last[3] += self._steps.pop()[3]
            else:
                last = step
        self._open_records.pop()

    def _compile_union(self, branches: list[Any], path: tuple[str, ...], depth: int) -> None:
        if len(branches) == 2 and ".".join(path) not in self._wanted.values:
            for null_at, kind in product((0, 1), _PRIMITIVES):
                if branches[null_at] == "null" and branches[1 - null_at] == kind:
                    self._emit(_PRIMITIVES[kind], self._column(path, kind), walk.BRANCH_BYTES[null_at])
                    return
        self._emit(walk.UNION, len(branches))
        entries = [self._emit(walk.JUMP) for _ in branches]
        exits = []
        for entry, branch in zip(entries, branches, strict=True):
            entry[1] = len(self._steps)
            self._compile(branch, path, depth + 1)
            exits.append(self._emit(walk.JUMP))
        for jump in exits:
            jump[1] = len(self._steps)

    def _compile_blocks(self, schema: dict[str, Any], path: tuple[str, ...], depth: int) -> None:
        start = len(self._steps)
        block = self._emit(walk.BLOCK)
        if schema["type"] == "map":
            self._emit(walk.TEXT, walk.NO_COLUMN, walk.NEVER_NULL)
        self._compile(schema["items" if schema["type"] == "array" else "values"], path, depth + 1)
        if all(step[0] in (walk.NEW_ROW, walk.MARK) for step in self._steps[start + 1 :]):
            del self._steps[start + 1 :]  # items that take no bytes are passed all at once, however many
            self._emit(walk.NEXT_ITEM, True, start)
        else:
            self._emit(walk.NEXT_ITEM, False, start)
        block[2] = len(self._steps)
