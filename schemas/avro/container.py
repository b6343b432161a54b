"""Avro containers taken apart, so that the schema is parsed once for a stream and a block inflates within a limit."""

import bz2
import io
import lzma
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cramjam
import fastavro

from rochelobe.schemas.avro.varint import read_long
from rochelobe.schemas.errors import UnreadableError

MAGIC = b"Obj\x01"
MAX_INFLATED_BYTES = 128 << 20
MAX_INFLATION = 100  # one star's real alerts, which repeat their history, reach 25
ALWAYS_ALLOWED_BYTES = 256 << 10

_SYNC_BYTES = 16
_META = fastavro.parse_schema({"type": "map", "values": "bytes"})
_CUT_SHORT = "the Avro container is truncated, or claims a length beyond its end"
_SNAPPY_CHECKSUM_BYTES = _LZ4_SIZE_BYTES = 4
_MAX_REMEMBERED_BYTES = 1 << 20

_recent_headers: deque[tuple[bytes, dict[str, bytes]]] = deque(maxlen=8)


@dataclass(slots=True)
class Block:
    schema: bytes
    count: int
    records: bytes | memoryview


def read_blocks(container: bytes) -> Iterator[Block]:
    """The blocks of one message, inflated."""
    allowed_bytes = min(max(MAX_INFLATION * len(container), ALWAYS_ALLOWED_BYTES), MAX_INFLATED_BYTES)
    for meta, count, data, _ in _raw_blocks(container):
        records = _inflate(data, meta.get("avro.codec", b"null"), allowed_bytes)
        allowed_bytes -= len(records)
        yield Block(meta.get("avro.schema", b""), count, records)


def split_blocks(container: bytes) -> Iterator[bytes]:
    """A file of any size as small containers, fit to be messages, which together are at most twice as large."""
    header, start, end = b"", 0, 0
    fault = None
    try:
        for *_, span in _raw_blocks(container):
            header, start, end = header or container[: span.start], start or span.start, span.stop
            if end - start >= len(header):
                yield header + container[start:end]
                start = end
    except UnreadableError as error:
        fault = error
    if end > start:
        yield header + container[start:end]
    if fault:
        raise fault


def _raw_blocks(container: bytes) -> Iterator[tuple[dict[str, bytes], int, memoryview, slice]]:
    """For each the metadata, the number of records, their bytes, and its own place."""
    meta, start = _read_meta(container)
    sync, start = container[start : start + _SYNC_BYTES], start + _SYNC_BYTES
    if start > len(container):
        raise UnreadableError("the Avro container is truncated")
    if start == len(container):
        raise UnreadableError("the Avro container holds no records")
    while start < len(container):
        count, at = read_long(container, start)
        size, at = read_long(container, at)
        if size < 0 or (end := at + size + _SYNC_BYTES) > len(container):
            raise UnreadableError(_CUT_SHORT)
        if container[at + size : end] != sync or count < 0:
            raise UnreadableError("the Avro container is garbled: a block does not end in its marker")
        yield meta, count, memoryview(container)[at : at + size], slice(start, end)
        start = end


def _read_meta(container: bytes) -> tuple[dict[str, bytes], int]:
    """With where it ends. A stream repeats its schema in every message, and comparing costs far less than hashing."""
    for header, meta in tuple(_recent_headers):
        if container.startswith(header):
            return meta, len(header)
    stream = io.BytesIO(container)
    stream.seek(len(MAGIC))
    try:
        read: Any = fastavro.schemaless_reader(stream, _META)
    except (EOFError, ValueError, OverflowError, IndexError) as error:
        raise UnreadableError(_CUT_SHORT) from error
    if stream.tell() < _MAX_REMEMBERED_BYTES:
        _recent_headers.appendleft((container[: stream.tell()], read))
    return read, stream.tell()


def _inflate(data: memoryview, codec: bytes, allowed_bytes: int) -> bytes | memoryview:
    if codec not in _CODECS:
        raise UnreadableError(f"the Avro codec {codec[:40]!r} is none of {b', '.join(_CODECS).decode()}")
    try:
        records = _CODECS[codec](data, allowed_bytes + 1)
    except (zlib.error, lzma.LZMAError, OSError, cramjam.DecompressionError) as error:
        raise UnreadableError(f"the compressed Avro block is garbled: {error}") from error
    _check_size(len(records), allowed_bytes)
    return records


def _unsnap(data: memoryview, most_bytes: int) -> bytes:
    packed, checksum = data[:-_SNAPPY_CHECKSUM_BYTES], data[-_SNAPPY_CHECKSUM_BYTES:]
    _check_size(cramjam.snappy.decompress_raw_len(packed), most_bytes)
    records = bytes(cramjam.snappy.decompress_raw(packed))
    if zlib.crc32(records) != int.from_bytes(checksum):
        raise UnreadableError("the compressed Avro block is garbled: its checksum is wrong")
    return records


def _unzstd(data: memoryview, most_bytes: int) -> bytes:
    import pyarrow as pa  # slow to import, and this codec is rare

    with pa.CompressedInputStream(pa.BufferReader(data), "zstd") as stream:
        return bytes(stream.read(most_bytes))


def _unlz4(data: memoryview, most_bytes: int) -> bytes:
    _check_size(int.from_bytes(data[:_LZ4_SIZE_BYTES], "little"), most_bytes)
    return bytes(cramjam.lz4.decompress_block(data))


# Each inflates no more than the given number of bytes.
_CODECS: dict[bytes, Callable[[memoryview, int], bytes | memoryview]] = {
    b"null": lambda data, _: data,
    b"deflate": lambda data, most: zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, most),
    b"snappy": _unsnap,
    b"bzip2": lambda data, most: bz2.BZ2Decompressor().decompress(data, most),
    b"xz": lambda data, most: lzma.LZMADecompressor(memlimit=MAX_INFLATED_BYTES).decompress(data, most),
    b"zstandard": _unzstd,
    b"lz4": _unlz4,
}


def _check_size(size_bytes: int, allowed_bytes: int) -> None:
    if size_bytes > allowed_bytes:
        raise UnreadableError(
            f"the message inflates to over {MAX_INFLATION} times its size, or {MAX_INFLATED_BYTES >> 20} MiB"
        )
