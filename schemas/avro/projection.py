"""Pick a few fields out of an Avro record without building the rest.

An alert's history is thousands of values, of which we want a tenth, as columns. The writer's schema is compiled once
to a list of steps, and a numba loop walks the bytes with it: some fifty times faster than a dictionary for every row,
and in time proportional to the message's length whatever lengths and counts the message claims.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import fastavro
import numba
import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Floats, Ints
from rochelobe.schemas.errors import UnreadableError

MAX_ROWS = 50_000
MAX_SCHEMA_DEPTH = 32
MAX_SCHEMA_NODES = 50_000
MAX_NESTING = 1000  # of arrays, maps and records that hold themselves

_TEXT_CODE_BYTES = 6  # as many as a float64 holds exactly

# A step is (operation, argument, argument). The first six read a value into the column that they name, if any.
# Nearly every field is a value or null. Such a union is one step: the value's, with the byte that would mean null.
_BOOLEAN, _LONG, _FLOAT, _DOUBLE, _TEXT, _SKIP = range(6)
_ENUM, _UNION, _BLOCK, _JUMP, _NEXT_ITEM, _NEW_ROW, _MARK, _CALL, _RETURN, _SYMBOL = range(6, 16)
_PRIMITIVES = {
    "boolean": _BOOLEAN,
    "int": _LONG,
    "long": _LONG,
    "float": _FLOAT,
    "double": _DOUBLE,
    "string": _TEXT,
    "bytes": _TEXT,
}
_NO_COLUMN = _NEVER_NULL = -1
_BRANCH_BYTES = (0, 2)  # 0 and 1, in zigzag form
_TRUNCATED, _GARBLED, _TOO_MANY_ROWS, _TOO_DEEP = -1, -2, -3, -4
_FAULTS = {
    _TRUNCATED: "the Avro record is truncated, or claims a length beyond its end",
    _GARBLED: "the Avro record is garbled, or was written with another schema",
    _TOO_MANY_ROWS: f"the alert has over {MAX_ROWS:,} rows of history",
    _TOO_DEEP: f"the Avro record nests over {MAX_NESTING:,} deep",
}


def text_code(text: str) -> int:
    """The number that stands for a short text, or an enum's symbol, in a column."""
    return int.from_bytes(text.encode(errors="replace")[:_TEXT_CODE_BYTES], "little")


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


@dataclass(frozen=True, slots=True)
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
        (found,) = (self.table == 0).nonzero()
        if len(found) != 1:
            raise UnreadableError(f"the alert has no {name}")
        return dict(zip(self.column_names, self.rows[found[0], 1:].tolist(), strict=True))


class Projection:
    def __init__(self, schema: Any, named_schemas: dict[str, Any], wanted: Wanted) -> None:
        """`schema` and `named_schemas` are as `fastavro.parse_schema` leaves them."""
        self._wanted = wanted
        self._named_schemas = named_schemas
        self._steps: list[list[int]] = []
        self._value_types: list[tuple[str, Any]] = []
        self._nodes = 0
        self._open_records: list[str] = []
        self._calls: list[tuple[list[int], str]] = []
        self._compile(schema, path=(), depth=0)
        self._emit(_RETURN)
        self._compile_calls()
        self._no_marks = np.full(len(self._value_types), -1)
        self._program = np.array(self._steps, np.int64).reshape(-1, 3)

    def read(self, data: bytes, start: int) -> tuple[Record, int]:
        """The record that begins at `start`, and where it ends."""
        marks = self._no_marks.copy()
        end, rows = _walk(np.frombuffer(data, np.uint8), start, self._program, marks, 1 + len(self._wanted.columns))
        if end < 0:
            raise UnreadableError(_FAULTS[end])
        stream = io.BytesIO(data)
        values = {}
        for (name, value_type), mark in zip(self._value_types, marks.tolist(), strict=True):
            if mark >= 0:
                stream.seek(mark)
                values[name] = fastavro.schemaless_reader(stream, value_type, handle_unicode_errors="replace")
        return Record(values, self._wanted.columns, rows), end

    def _emit(self, operation: int, first: int = 0, second: int = 0) -> list[int]:
        self._steps.append([operation, first, second])
        return self._steps[-1]

    def _compile(self, schema: Any, path: tuple[str, ...], depth: int) -> None:
        self._nodes += 1
        if depth > MAX_SCHEMA_DEPTH or self._nodes > MAX_SCHEMA_NODES:
            raise UnreadableError(f"the Avro schema is over {MAX_SCHEMA_DEPTH} deep or {MAX_SCHEMA_NODES:,} parts long")
        if isinstance(schema, list):
            self._compile_union(schema, path, depth)
            return
        kind = schema if isinstance(schema, str) else schema["type"]
        if kind in _PRIMITIVES:
            self._emit(_PRIMITIVES[kind], self._column(path, kind), _NEVER_NULL)
        elif kind in ("record", "error"):
            self._compile_record(schema, path, depth)
        elif kind in ("array", "map"):
            self._compile_blocks(schema, path, depth)
        elif kind == "enum":
            symbols = schema["symbols"] if (column := self._column(path, kind)) != _NO_COLUMN else ()
            self._nodes += len(symbols)
            self._emit(_ENUM, column, len(symbols))
            self._steps += [[_SYMBOL, text_code(symbol), 0] for symbol in symbols]
        elif kind == "fixed":
            if not schema["size"] > 0:
                raise UnreadableError("the Avro schema has a fixed type whose size is not positive")
            self._emit(_SKIP, _NO_COLUMN, schema["size"])
        elif kind in self._open_records:
            self._calls.append((self._emit(_CALL), kind))
        elif kind != "null":
            self._compile(self._named_schemas[kind], path, depth)

    def _compile_calls(self) -> None:
        """A record that holds itself is skipped by a subroutine."""
        starts: dict[str, int] = {}
        for call, name in self._calls:  # which may grow
            if name not in starts:
                starts[name] = len(self._steps)
                self._compile(name, path=("", "", ""), depth=0)
                self._emit(_RETURN)
            call[1] = starts[name]

    def _column(self, path: tuple[str, ...], kind: str) -> int:
        if len(path) != 2 or path[0] not in self._wanted.tables or path[1] not in self._wanted.columns:
            return _NO_COLUMN
        if (kind in ("string", "bytes", "enum")) != (path[1] in self._wanted.texts):
            raise UnreadableError(f"the Avro schema makes {'.'.join(path)} a {kind}, as no layout that we know does")
        return 1 + self._wanted.columns.index(path[1])

    def _compile_record(self, schema: dict[str, Any], path: tuple[str, ...], depth: int) -> None:
        if len(path) == 1 and path[0] in self._wanted.tables:
            self._emit(_NEW_ROW, self._wanted.tables.index(path[0]))
        self._open_records.append(schema["name"])
        for field in schema["fields"]:
            field_path = (*path, field["name"])
            if (name := ".".join(field_path)) in self._wanted.values:
                branches = field["type"] if isinstance(field["type"], list) else [field["type"]]
                if not all(branch in ("null", *_PRIMITIVES) for branch in branches):
                    raise UnreadableError(f"the Avro schema gives {name} a type that is not a plain value")
                self._emit(_MARK, len(self._value_types))
                self._value_types.append((name, field["type"]))
            self._compile(field["type"], field_path, depth + 1)
        self._open_records.pop()

    def _compile_union(self, branches: list[Any], path: tuple[str, ...], depth: int) -> None:
        for null_at, kind in product((0, 1), _PRIMITIVES):
            if len(branches) == 2 and branches[null_at] == "null" and branches[1 - null_at] == kind:
                self._emit(_PRIMITIVES[kind], self._column(path, kind), _BRANCH_BYTES[null_at])
                return
        self._emit(_UNION, len(branches))
        entries = [self._emit(_JUMP) for _ in branches]
        exits = []
        for entry, branch in zip(entries, branches, strict=True):
            entry[1] = len(self._steps)
            self._compile(branch, path, depth + 1)
            exits.append(self._emit(_JUMP))
        for jump in exits:
            jump[1] = len(self._steps)

    def _compile_blocks(self, schema: dict[str, Any], path: tuple[str, ...], depth: int) -> None:
        start = len(self._steps)
        block = self._emit(_BLOCK)
        if schema["type"] == "map":
            self._emit(_TEXT, _NO_COLUMN, _NEVER_NULL)
        self._compile(schema["items" if schema["type"] == "array" else "values"], path, depth + 1)
        if all(operation in (_NEW_ROW, _MARK) for operation, _, _ in self._steps[start + 1 :]):
            del self._steps[start + 1 :]  # items that take no bytes are passed all at once, however many
            self._emit(_NEXT_ITEM, True, start)
        else:
            self._emit(_NEXT_ITEM, False, start)
        block[2] = len(self._steps)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _read_long(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    """A zigzag varint and the position after it, which is past the end if the varint is cut short or too long."""
    bits = 0
    for shift in range(0, 70, 7):
        if at >= data.size:
            break
        byte = int(data[at])
        at += 1
        bits |= (byte & 0x7F) << shift
        if byte < 0x80:
            return ((bits >> 1) & 0x7FFFFFFFFFFFFFFF) ^ -(bits & 1), at
    return 0, data.size + 1


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _little_endian(data: NDArray[np.uint8], at: int, size: int) -> int:
    bits = 0
    for offset in range(size):
        bits |= int(data[at + offset]) << (8 * offset)
    return bits


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _walk(data: NDArray[np.uint8], at: int, program: Ints, marks: Ints, n_columns: int) -> tuple[int, Floats]:
    """Run `program` from byte `at`. Returns where the record ends, or a fault, and the rows."""
    rows = np.empty((64, n_columns))
    n_rows = 0
    stack = np.empty(MAX_NESTING, np.int64)  # the items left in each open block, and the steps to return to
    depth = step = 0
    while True:
        operation, first, second = program[step, 0], program[step, 1], program[step, 2]
        step += 1
        if operation < _SKIP and second != _NEVER_NULL:
            if at >= data.size:
                return _TRUNCATED, rows
            branch = data[at]
            at += 1
            if branch == second:
                continue
            if branch + second != _BRANCH_BYTES[1]:
                return _GARBLED, rows
        number, size = 0, 0
        if operation in (_LONG, _TEXT, _ENUM, _UNION, _BLOCK):
            number, at = _read_long(data, at)
        if operation <= _SKIP:
            size = (1, 0, 4, 8, number, second)[operation]
        if size < 0:
            return _GARBLED, rows
        if size > data.size - at:
            return _TRUNCATED, rows

        if operation <= _SKIP:
            if first != _NO_COLUMN and n_rows:
                bits = _little_endian(data, at, min(size, _TEXT_CODE_BYTES) if operation == _TEXT else size)
                if operation == _FLOAT:
                    rows[n_rows - 1, first] = np.uint32(bits).view(np.float32)
                elif operation == _DOUBLE:
                    rows[n_rows - 1, first] = np.int64(bits).view(np.float64)
                else:
                    rows[n_rows - 1, first] = number if operation == _LONG else bits
            at += size
        elif operation == _ENUM:
            if first != _NO_COLUMN and n_rows:
                if not 0 <= number < second:
                    return _GARBLED, rows
                rows[n_rows - 1, first] = program[step + number, 1]
            step += second
        elif operation == _UNION:
            if not 0 <= number < first:
                return _GARBLED, rows
            step = program[step + number, 1]
        elif operation == _JUMP:
            step = first
        elif operation == _BLOCK and number == 0:
            step = second
        elif operation in (_BLOCK, _CALL):
            if depth == MAX_NESTING:
                return _TOO_DEEP, rows
            if number < 0:
                _, at = _read_long(data, at)  # the block's size in bytes
            stack[depth], step = (abs(number), step) if operation == _BLOCK else (step, first)
            depth += 1
        elif operation == _NEXT_ITEM:
            stack[depth - 1] -= 1
            if first or not stack[depth - 1]:
                depth, step = depth - 1, second
            else:
                step = second + 1
        elif operation == _RETURN:
            if not depth:
                return at, rows[:n_rows]
            depth, step = depth - 1, stack[depth - 1]
        elif operation == _MARK:
            marks[first] = at
        else:
            if n_rows == MAX_ROWS:
                return _TOO_MANY_ROWS, rows
            if n_rows == len(rows):
                rows = np.concatenate((rows, rows))
            rows[n_rows] = np.nan
            rows[n_rows, 0] = first
            n_rows += 1
