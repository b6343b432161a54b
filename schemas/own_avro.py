"""Our own Avro schemas, and messages written with them."""

import hashlib
import io
import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import fastavro


@cache
def own_schema(name: str) -> Any:
    return fastavro.parse_schema(json.loads(files("rochelobe.schemas").joinpath(f"{name}.avsc").read_bytes()))


def write_container(name: str, record: Mapping[str, Any]) -> bytes:
    """A message that carries its schema, as ZTF's do. The same record always gives the same bytes."""
    body = io.BytesIO()
    fastavro.schemaless_writer(body, own_schema(name), record)
    header, marker = _header(name)
    block = io.BytesIO()
    fastavro.schemaless_writer(block, "long", 1)
    fastavro.schemaless_writer(block, "bytes", body.getvalue())
    return header + block.getvalue() + marker


@cache
def _header(name: str) -> tuple[bytes, bytes]:
    """Writing the schema costs more than writing the record, so it is done once."""
    marker = hashlib.blake2b(name.encode(), digest_size=16).digest()
    header = io.BytesIO()
    fastavro.writer(header, own_schema(name), [], sync_marker=marker)
    return header.getvalue(), marker
