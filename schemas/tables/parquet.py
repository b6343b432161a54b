"""Parquet into a frame, unless it would inflate absurdly."""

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
_MASK = ".mask"  # astropy leaves a masked cell its value, and marks it in a column of this ending
# Nullable integers, since a 64-bit id does not survive being a float.
_TYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_parquet(data: bytes, vocabulary: Vocabulary) -> pd.DataFrame:
    try:
        metadata = pq.read_metadata(pa.BufferReader(data))
        schema = metadata.schema.to_arrow_schema()
        names, headings = schema.names, _headings(schema)
        wanted = [names[position] for position in vocabulary.required_positions(headings).values()]
        wanted += [name + _MASK for name in wanted if name + _MASK in names]
        size_bytes = _declared_bytes(metadata, wanted)
        check_inflation(size_bytes, len(data))
        # A text that is stored once may stand in every row, so it stays packed until its size is known.
        paths = [column.path for column in metadata.schema]
        table = pq.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=paths).read(wanted)
        check_inflation(size_bytes + sum(_text_bytes(part) for column in table for part in column.chunks), len(data))
        return vocabulary.pick(headings, lambda position: _column(table, names[position]))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UnreadableError(f"the Parquet file is truncated or damaged: {error}") from error


def _headings(schema: pa.Schema) -> list[str]:
    """With their units, if astropy wrote the file."""
    units = {}
    if description := (schema.metadata or {}).get(b"table_meta_yaml"):
        from astropy.table.meta import YamlParseError, get_header_from_yaml

        try:
            columns = get_header_from_yaml(description.decode().splitlines())["datatype"]
            units = {column["name"]: column.get("unit") for column in columns}
        except (YamlParseError, LookupError, TypeError) as error:
            raise UnreadableError("the Parquet file's description of its units is damaged") from error
    return [f"{name} [{units[name]}]" if units.get(name) else name for name in schema.names]


def _column(table: pa.Table, name: str) -> "pd.Series[Any]":
    column: pd.Series[Any] = table[name].to_pandas(types_mapper=_TYPES.get)
    if name + _MASK in table.column_names and pa.types.is_boolean((mask := table[name + _MASK]).type):
        return column.mask(mask.to_numpy())
    return column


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
