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


class ContainerWriter:
    """Messages that carry their schema, as ZTF's do. The same record always gives the same bytes."""

    def __init__(self, schema: Any, marker: bytes) -> None:
        self._schema, self._marker = schema, marker
        header = io.BytesIO()  # writing the schema costs more than writing a record, so it is done once
        fastavro.writer(header, schema, [], sync_marker=marker)
        self._header = header.getvalue()

    def __call__(self, record: Mapping[str, Any]) -> bytes:
        body, block = io.BytesIO(), io.BytesIO()
        fastavro.schemaless_writer(body, self._schema, record)
        fastavro.schemaless_writer(block, "long", 1)
        fastavro.schemaless_writer(block, "bytes", body.getvalue())
        return self._header + block.getvalue() + self._marker


@cache
def own_writer(name: str) -> ContainerWriter:
    return ContainerWriter(own_schema(name), hashlib.blake2b(name.encode(), digest_size=16).digest())
