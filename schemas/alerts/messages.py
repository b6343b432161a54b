"""From the bytes of a Kafka message to alerts and spectra, whatever the framing."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException

from rochelobe.schemas import spectrum_alert
from rochelobe.schemas.alerts import nested
from rochelobe.schemas.alerts.alert import Alert, Layout
from rochelobe.schemas.alerts.surveys import LAYOUTS, SURVEYS
from rochelobe.schemas.avro import container
from rochelobe.schemas.avro.container import Block
from rochelobe.schemas.avro.projection import Projection, Record, field_names
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectrum import Spectrum

MAX_MESSAGE_BYTES = 32 << 20
MAX_SCHEMA_BYTES = 1 << 20
MAX_RECORDS = 10_000
MAX_MESSAGE_ROWS = 1_000_000
MAX_MESSAGE_PIXELS = 10_000_000

SchemaById = Callable[[int], bytes]
_Reader = Callable[[Record], Alert | Spectrum]

_REGISTRY_PREFIX_BYTES = 5
_LAYOUT_KEYS = frozenset(("type", "name", "namespace", "fields", "items", "values", "symbols", "size"))
_JSON_OBJECT = re.compile(rb'\s*\{\s*["}]')


def decode(value: bytes, key: bytes | None, schema_by_id: SchemaById) -> Iterator[Alert | Spectrum]:
    """Yield whatever can be read in one message; then raise UnreadableError if anything could not."""
    if not value:
        raise UnreadableError("the message is empty")
    if len(value) > MAX_MESSAGE_BYTES:
        raise UnreadableError(f"the message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
    if value.startswith(container.MAGIC):
        yield from _read_avro(container.read_blocks(value))
    elif _JSON_OBJECT.match(value) and not is_schema(key):
        yield _read_json(value)
    else:
        yield from _read_avro([_bare_record(value, key or b"", schema_by_id)])


def is_schema(key: bytes | None) -> bool:
    """Fink's messages have their schema as their key."""
    return b'"fields"' in (key or b"")


def _read_avro(blocks: Iterable[Block]) -> Iterator[Alert | Spectrum]:
    refusal = None
    n_records = n_rows = n_pixels = 0
    for block in blocks:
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
                item = read(record)
            except UnreadableError as error:
                refusal = refusal or error
                continue
            if isinstance(item, Spectrum) and (n_pixels := n_pixels + len(item.flux)) > MAX_MESSAGE_PIXELS:
                raise UnreadableError(f"the message has over {MAX_MESSAGE_PIXELS:,} pixels")
            yield item
        if not block.count and block.records:
            raise UnreadableError("the Avro container is garbled: a block has bytes but no records")
    if refusal:
        raise refusal


def _bare_record(value: bytes, key: bytes, schema_by_id: SchemaById) -> Block:
    if is_schema(key):  # before Rubin's test, since a Fink value may begin with a zero byte too
        return Block(key, 1, value)
    if value[0] == 0 and len(value) > _REGISTRY_PREFIX_BYTES and value[1] < 0x80:  # an id is a positive int32
        schema = schema_by_id(int.from_bytes(value[1:_REGISTRY_PREFIX_BYTES]))
        return Block(schema, 1, memoryview(value)[_REGISTRY_PREFIX_BYTES:])
    raise UnreadableError(
        "not an alert: it is no Avro container or JSON object, and has no schema id in front or schema in its key"
    )


def _read_json(value: bytes) -> Alert:
    alert = nested.parse_object(value)
    layout = _layout_of(nested.field_names(alert), "the JSON")
    return layout.read_alert(nested.pick(layout.unwrap_json(alert) if layout.unwrap_json else alert, layout.wanted))


@lru_cache(maxsize=64)
def _compile(schema_text: bytes) -> tuple[Projection, _Reader]:
    if len(schema_text) > MAX_SCHEMA_BYTES:
        raise UnreadableError(f"the Avro schema is over the limit of {MAX_SCHEMA_BYTES >> 20} MiB")
    try:
        named_schemas: dict[str, Any] = {}
        schema: Any = fastavro.parse_schema(json.loads(schema_text, object_hook=_layout_only), named_schemas)
        if "spectrum_id" in (fields := field_names(schema, named_schemas)):
            return Projection(schema, named_schemas, spectrum_alert.WANTED), spectrum_alert.read_spectrum
        layout = _layout_of(fields, "the Avro schema")
        return Projection(schema, named_schemas, layout.wanted), layout.read_alert
    except (SchemaParseException, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise UnreadableError(f"the Avro schema is not valid: {ascii(error)[:200]}") from error
    except RecursionError as error:
        raise UnreadableError("the Avro schema nests too deeply") from error


def _layout_of(fields: Collection[str], what: str) -> Layout:
    lacking = {layout: [name for name in layout.needs if name not in fields] for layout in LAYOUTS}
    closest = min(LAYOUTS, key=lambda layout: len(lacking[layout]) / len(layout.needs))
    if not lacking[closest]:
        return closest
    if 2 * len(lacking[closest]) <= len(closest.needs):
        raise UnreadableError(f"{what} is like that of {closest.name}, but lacks {', '.join(lacking[closest])}")
    seen = ascii(sorted(name for name in fields if "." not in name))[:100]
    raise UnreadableError(
        f"not an alert: {what} is not that of a {', '.join(SURVEYS)} or spectrum alert; it has {seen}"
    )


def _layout_only(node: dict[str, Any]) -> Any:
    """Defaults and logical types say nothing about the bytes, and the defaults of ZTF and Fink break Avro's rules."""
    kept = {key: value for key, value in node.items() if key in _LAYOUT_KEYS}
    if kept.get("type") == "fixed" and kept.get("size") == 0:  # which only some versions of fastavro take
        return {**kept, "type": "record", "fields": []}
    return kept["type"] if kept.keys() == {"type"} else kept
