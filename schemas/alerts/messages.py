"""From the bytes of a Kafka message to alerts and spectra, whatever the framing."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException

from rochelobe.schemas import spectrum_alert
from rochelobe.schemas.alerts.alert import Alert
from rochelobe.schemas.alerts.surveys import SURVEYS
from rochelobe.schemas.avro import container
from rochelobe.schemas.avro.container import Block
from rochelobe.schemas.avro.projection import Projection, Record, Wanted
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectrum import Spectrum

MAX_MESSAGE_BYTES = 32 << 20
MAX_SCHEMA_BYTES = 1 << 20
MAX_RECORDS = 10_000
MAX_MESSAGE_ROWS = 1_000_000

SchemaById = Callable[[int], bytes]
_Reader = Callable[[Record], Alert | Spectrum]

_REGISTRY_PREFIX_BYTES = 5
_LAYOUT_KEYS = frozenset(("type", "name", "namespace", "fields", "items", "values", "symbols", "size"))
_FORMAT_BY_FIELD: dict[str, tuple[Wanted, _Reader]] = {
    **{survey.telltale_field: (survey.wanted, survey.read_alert) for survey in SURVEYS.values()},
    "spectrum_id": (spectrum_alert.WANTED, spectrum_alert.read_spectrum),
}


def decode(value: bytes, key: bytes | None, schema_by_id: SchemaById) -> Iterator[Alert | Spectrum]:
    """Yield whatever can be read in one message; then raise UnreadableError if anything could not."""
    refusal = None
    n_records = n_rows = 0
    for block in _blocks(value, key or b"", schema_by_id):
        n_records += block.count or 1
        if n_records > MAX_RECORDS:
            raise UnreadableError(f"the message claims over {MAX_RECORDS:,} records")
        projection, read = _compile(block.schema)
        end = 0
        for left in reversed(range(block.count)):
            record, end = projection.read(block.records, end)
            if (n_rows := n_rows + len(record.rows)) > MAX_MESSAGE_ROWS:
                raise UnreadableError(f"the message has over {MAX_MESSAGE_ROWS:,} rows of history")
            if not left and end != len(block.records):
                raise UnreadableError("bytes follow the Avro record: it is garbled, or was written with another schema")
            try:
                yield read(record)
            except UnreadableError as error:
                refusal = refusal or error
        if not block.count and block.records:
            raise UnreadableError("the Avro container is garbled: a block has bytes but no records")
    if refusal:
        raise refusal


def _blocks(value: bytes, key: bytes, schema_by_id: SchemaById) -> Iterator[Block]:
    if not value:
        raise UnreadableError("the message is empty")
    if len(value) > MAX_MESSAGE_BYTES:
        raise UnreadableError(f"the message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
    if value.startswith(container.MAGIC):
        yield from container.read_blocks(value)
    elif b'"fields"' in key:  # before Rubin's test, since a Fink value may begin with a zero byte too
        yield Block(key, 1, value)
    elif value[0] == 0 and len(value) > _REGISTRY_PREFIX_BYTES and value[1] < 0x80:  # an id is a positive int32
        schema = schema_by_id(int.from_bytes(value[1:_REGISTRY_PREFIX_BYTES]))
        yield Block(schema, 1, value[_REGISTRY_PREFIX_BYTES:])
    else:
        raise UnreadableError(
            "not an alert: it is no Avro container, has no schema id in front, and no schema in its key as Fink's do"
        )


@lru_cache(maxsize=64)
def _compile(schema_text: bytes) -> tuple[Projection, _Reader]:
    if len(schema_text) > MAX_SCHEMA_BYTES:
        raise UnreadableError(f"the Avro schema is over the limit of {MAX_SCHEMA_BYTES >> 20} MiB")
    try:
        named_schemas: dict[str, Any] = {}
        schema: Any = fastavro.parse_schema(json.loads(schema_text, object_hook=_layout_only), named_schemas)
        fields = {field["name"] for field in schema["fields"]}
        for field, (wanted, read) in _FORMAT_BY_FIELD.items():
            if field in fields:
                return Projection(schema, named_schemas, wanted), read
    except (SchemaParseException, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise UnreadableError(f"the Avro schema is not valid: {ascii(error)[:200]}") from error
    except RecursionError as error:
        raise UnreadableError("the Avro schema nests too deeply") from error
    name = ascii(schema["name"])[:80]
    raise UnreadableError(f"the Avro schema {name} is not that of a {', '.join(SURVEYS)} or spectrum alert")


def _layout_only(node: dict[str, Any]) -> dict[str, Any]:
    """Defaults say nothing about the bytes, and those of ZTF and Fink break Avro's rules."""
    return {key: value for key, value in node.items() if key in _LAYOUT_KEYS}
