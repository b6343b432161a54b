"""Parquet into columns, unless it would inflate absurdly."""

import io
from collections.abc import Collection
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rochelobe.schemas.archives import MAX_COMPRESSION_RATIO, MAX_FILE_BYTES
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.headings import Vocabulary

MAGIC = b"PAR1"

_ALWAYS_ALLOWED_BYTES = 256 << 20
_VALUE_BYTES = 8
# Nullable integers, since a 64-bit id does not survive being a float.
_TYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_parquet(data: bytes, vocabulary: Vocabulary) -> Any:
    """By heading, with None for one that is not wanted. Astropy reads its own files, which have units and masks."""
    metadata = pq.read_metadata(pa.BufferReader(data))
    names, notes = metadata.schema.to_arrow_schema().names, metadata.metadata or {}
    is_astropys = b"table_meta_yaml" in notes
    wanted = names if is_astropys else [names[at] for at in vocabulary.required_positions(names).values()]
    widths = sum(int(width) for key, width in notes.items() if key.startswith(b"table::len::"))
    size_bytes = _declared_bytes(metadata, wanted) + 4 * widths * metadata.num_rows  # astropy pads each text
    check_inflation(size_bytes, len(data))
    # A text that is stored once may stand in every row, so it stays packed until its size is known.
    paths = [column.path for column in metadata.schema]
    table = pq.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=paths).read(wanted)
    check_inflation(size_bytes + sum(_text_bytes(part) for column in table for part in column.chunks), len(data))
    if not is_astropys:
        return dict.fromkeys(names) | {name: table[name].to_pandas(types_mapper=_TYPES.get) for name in wanted}
    from astropy.table import Table

    return Table.read(io.BytesIO(data), format="parquet")


def check_inflation(size_bytes: int, file_bytes: int) -> None:
    limit_bytes = min(MAX_FILE_BYTES, max(_ALWAYS_ALLOWED_BYTES, MAX_COMPRESSION_RATIO * file_bytes))
    if size_bytes > limit_bytes:
        raise UnreadableError(
            f"it would inflate to {size_bytes >> 20} MiB; the limit for a file of its size is {limit_bytes >> 20} MiB"
        )


def _declared_bytes(metadata: pq.FileMetaData, wanted: Collection[str]) -> int:
    return sum(
        max(chunk.total_uncompressed_size, chunk.num_values * max(_VALUE_BYTES, column.length))
        for index, column in enumerate(metadata.schema)
        if any(f"{column.path}.".startswith(f"{name}.") for name in wanted)
        for chunk in (metadata.row_group(group).column(index) for group in range(metadata.num_row_groups))
    )


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _text_bytes(array.values)
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    return 0
