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

from rochelobe.schemas.errors import UnreadableError

MAGIC = b"Obj\x01"
MAX_INFLATED_BYTES = 128 << 20
MAX_INFLATION = 100  # one star's real alerts, which repeat their history, reach 25
ALWAYS_ALLOWED_BYTES = 256 << 10

_SYNC_BYTES = 16
_META = fastavro.parse_schema({"type": "map", "values": "bytes"})
_BLOCK = fastavro.parse_schema(
    {
        "type": "record",
        "name": "block",
        "fields": [
            {"name": "count", "type": "long"},
            {"name": "data", "type": "bytes"},
            {"name": "sync", "type": {"type": "fixed", "name": "sync", "size": _SYNC_BYTES}},
        ],
    }
)
_SNAPPY_CHECKSUM_BYTES = _LZ4_SIZE_BYTES = 4
_MAX_REMEMBERED_BYTES = 1 << 20

_recent_headers: deque[tuple[bytes, dict[str, bytes]]] = deque(maxlen=8)


@dataclass(frozen=True, slots=True)
class Block:
    schema: bytes
    count: int
    records: bytes


def read_blocks(container: bytes) -> Iterator[Block]:
    """The blocks of one message, inflated."""
    allowed_bytes = min(max(MAX_INFLATION * len(container), ALWAYS_ALLOWED_BYTES), MAX_INFLATED_BYTES)
    for meta, block, _ in _raw_blocks(container):
        records = _inflate(block["data"], meta.get("avro.codec", b"null"), allowed_bytes)
        allowed_bytes -= len(records)
        yield Block(meta.get("avro.schema", b""), block["count"], records)


def split_blocks(container: bytes) -> Iterator[bytes]:
    """A file of any size as small containers, fit to be messages, which together are at most twice as large."""
    header, start, end = b"", 0, 0
    fault = None
    try:
        for _, _, span in _raw_blocks(container):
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


def _raw_blocks(container: bytes) -> Iterator[tuple[dict[str, bytes], dict[str, Any], slice]]:
    stream = io.BytesIO(container)
    meta = _read_meta(container, stream)
    if len(sync := stream.read(_SYNC_BYTES)) < _SYNC_BYTES:
        raise UnreadableError("the Avro container is truncated")
    if stream.tell() == len(container):
        raise UnreadableError("the Avro container holds no records")
    while (start := stream.tell()) < len(container):
        block = _read(stream, _BLOCK)
        if block["sync"] != sync or block["count"] < 0:
            raise UnreadableError("the Avro container is garbled: a block does not end in its marker")
        yield meta, block, slice(start, stream.tell())


def _read_meta(container: bytes, stream: io.BytesIO) -> dict[str, bytes]:
    """A stream repeats its schema in every message. Comparing those 25 kB costs far less than hashing them."""
    for header, meta in tuple(_recent_headers):
        if container.startswith(header):
            stream.seek(len(header))
            return meta
    stream.seek(len(MAGIC))
    read: dict[str, bytes] = _read(stream, _META)
    if stream.tell() < _MAX_REMEMBERED_BYTES:
        _recent_headers.appendleft((container[: stream.tell()], read))
    return read


def _read(stream: io.BytesIO, schema: Any) -> Any:
    try:
        return fastavro.schemaless_reader(stream, schema)
    except (EOFError, ValueError, OverflowError, IndexError) as error:
        raise UnreadableError("the Avro container is truncated, or claims a length beyond its end") from error


def _inflate(data: bytes, codec: bytes, allowed_bytes: int) -> bytes:
    if codec not in _CODECS:
        raise UnreadableError(f"the Avro codec {codec[:40]!r} is none of {b', '.join(_CODECS).decode()}")
    try:
        records = _CODECS[codec](data, allowed_bytes + 1)
    except (zlib.error, lzma.LZMAError, OSError, cramjam.DecompressionError) as error:
        raise UnreadableError(f"the compressed Avro block is garbled: {error}") from error
    _check_size(len(records), allowed_bytes)
    return records


def _unsnap(data: bytes, most_bytes: int) -> bytes:
    packed, checksum = data[:-_SNAPPY_CHECKSUM_BYTES], data[-_SNAPPY_CHECKSUM_BYTES:]
    _check_size(cramjam.snappy.decompress_raw_len(packed), most_bytes)
    records = bytes(cramjam.snappy.decompress_raw(packed))
    if zlib.crc32(records) != int.from_bytes(checksum):
        raise UnreadableError("the compressed Avro block is garbled: its checksum is wrong")
    return records


def _unzstd(data: bytes, most_bytes: int) -> bytes:
    import pyarrow as pa  # slow to import, and this codec is rare

    with pa.CompressedInputStream(pa.BufferReader(data), "zstd") as stream:
        return bytes(stream.read(most_bytes))


def _unlz4(data: bytes, most_bytes: int) -> bytes:
    _check_size(int.from_bytes(data[:_LZ4_SIZE_BYTES], "little"), most_bytes)
    return bytes(cramjam.lz4.decompress_block(data))


# Each inflates no more than the given number of bytes.
_CODECS: dict[bytes, Callable[[bytes, int], bytes]] = {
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
