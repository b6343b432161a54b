"""The compiled loop that follows a list of steps through the bytes of an Avro record."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Floats, Ints
from rochelobe.schemas.avro import varint
from rochelobe.schemas.loops import Compiler, inner

MAX_ROWS = 50_000
MAX_NESTING = 1000  # of arrays, maps and records that hold themselves
TEXT_CODE_BYTES = 6  # as many as a float64 holds exactly

# A step is (operation, argument, argument, count). The first six read a value into the column that they name, or pass
# over `count` values of their type. Nearly every field is a value or null. Such a union is one step: the value's, with
# the byte that would mean null.
BOOLEAN, FLOAT, DOUBLE, FIXED, LONG, TEXT = range(6)
ENUM, UNION, BLOCK, JUMP, NEXT_ITEM, NEW_ROW, MARK, CALL, RETURN, SYMBOL = range(6, 16)
NO_COLUMN = NEVER_NULL = -1
BRANCH_BYTES = (0, 2)  # 0 and 1, in zigzag form
TRUNCATED, GARBLED, TOO_MANY_ROWS, TOO_DEEP = -1, -2, -3, -4

_FIRST_ROWS = 256
_Bytes = NDArray[np.uint8]
_read_long = inner(varint.read_long)


@Compiler([Path(varint.__file__)]).loop
def walk(data: _Bytes, start: int, program: Ints, marks: Ints, n_columns: int) -> tuple[int, Floats]:
    """Run `program` from byte `start`. Returns where the record ends, or a fault, and the rows.

    A row of `marks` gets the place of its value, then the whole number that begins there, and where that ends.
    """
    stack = np.empty(MAX_NESTING, np.int64)  # the items left in each open block, and the steps to return to
    room = _FIRST_ROWS
    while True:
        rows = np.empty((room, n_columns))
        end, n_rows = _run(data, start, program, marks, stack, rows)
        if end != TOO_MANY_ROWS or room == MAX_ROWS:
            return end, rows[:n_rows].copy()
        room = min(8 * room, MAX_ROWS)


@inner
def _little_endian(data: _Bytes, at: int, size: int) -> int:
    bits = 0
    for offset in range(size):
        bits |= int(data[np.uint64(at + offset)]) << (8 * offset)
    return bits


@inner
def _values(data: _Bytes, at: int, operation: int, second: int, count: int) -> tuple[int, int, int]:
    """Where `count` values end, or a fault; and of the last, its size in bytes (negative if null) and its number."""
    usual_size = 4 if operation == FLOAT else 8 if operation == DOUBLE else second if operation == FIXED else 1
    size = number = 0
    for _ in range(count):
        if operation != FIXED and second != NEVER_NULL:
            if at >= data.size:
                return TRUNCATED, 0, 0
            branch = data[np.uint64(at)]
            at += 1
            if branch == second:
                size = -1
                continue
            if branch + second != BRANCH_BYTES[1]:
                return GARBLED, 0, 0
        size = usual_size
        if operation >= LONG:
            number, at = _read_long(data, at)
            size = number if operation == TEXT else 0
            if size < 0:
                return GARBLED, 0, 0
        if size > data.size - at:
            return TRUNCATED, 0, 0
        at += size
    return at, size, number


@inner
def _run(data: _Bytes, at: int, program: Ints, marks: Ints, stack: Ints, rows: Floats) -> tuple[int, int]:
    """Returns where the record ends, or a fault, and how many rows it has filled."""
    n_rows = depth = step = 0
    while True:
        here = np.uint64(step)  # an unsigned index is not tested for counting from the end
        operation, first, second = program[here, 0], program[here, 1], program[here, 2]
        step += 1
        if operation == FLOAT and second != NEVER_NULL and at + 5 * program[here, 3] <= data.size:
            # Most of an alert, and far enough from its end to need no other test of that.
            for _ in range(program[here, 3]):
                branch = data[np.uint64(at)]
                at += 1
                if branch != second:
                    if branch + second != BRANCH_BYTES[1]:
                        return GARBLED, 0
                    if first != NO_COLUMN and n_rows:
                        value = np.uint32(_little_endian(data, at, 4)).view(np.float32)
                        rows[np.uint64(n_rows - 1), np.uint64(first)] = value
                    at += 4
            continue
        if operation <= TEXT:
            at, size, number = _values(data, at, operation, second, program[here, 3])
            if at < 0:
                return at, 0
            if first != NO_COLUMN and n_rows and size >= 0:
                cell = np.uint64(n_rows - 1), np.uint64(first)
                if operation == FLOAT:
                    rows[cell] = np.uint32(_little_endian(data, at - 4, 4)).view(np.float32)
                elif operation == DOUBLE:
                    rows[cell] = np.int64(_little_endian(data, at - 8, 8)).view(np.float64)
                elif operation == LONG:
                    rows[cell] = number
                else:
                    rows[cell] = _little_endian(data, at - size, min(size, TEXT_CODE_BYTES))
            continue
        number = 0
        if operation <= BLOCK:
            number, at = _read_long(data, at)
        if at > data.size:
            return TRUNCATED, 0
        if operation == ENUM:
            if first != NO_COLUMN and n_rows:
                if not 0 <= number < second:
                    return GARBLED, 0
                rows[n_rows - 1, first] = program[step + number, 1]
            step += second
        elif operation == UNION:
            if not 0 <= number < first:
                return GARBLED, 0
            step = program[step + number, 1]
        elif operation == JUMP:
            step = first
        elif operation == BLOCK and number == 0:
            step = second
        elif operation in (BLOCK, CALL):
            if depth == MAX_NESTING:
                return TOO_DEEP, 0
            if number < 0:
                _, at = _read_long(data, at)  # the block's size in bytes
            stack[depth], step = (abs(number), step) if operation == BLOCK else (step, first)
            depth += 1
        elif operation == NEXT_ITEM:
            stack[depth - 1] -= 1
            if first or not stack[depth - 1]:
                depth, step = depth - 1, second
            else:
                step = second + 1
        elif operation == RETURN:
            if not depth:
                return at, n_rows
            depth, step = depth - 1, stack[depth - 1]
        elif operation == MARK:
            marks[first, 0] = at
            marks[first, 1], marks[first, 2] = _read_long(data, at)
        else:
            if n_rows == len(rows):
                return TOO_MANY_ROWS, 0
            for column in range(rows.shape[1]):
                rows[n_rows, column] = np.nan if column else first
            n_rows += 1
