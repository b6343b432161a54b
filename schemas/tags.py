"""Verdicts as published: a self-describing Avro container, or JSON."""

import io
import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

import fastavro

from rochelobe.schemas import avro_container
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.own_avro import write_container
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict

FORMAT_VERSION = 1

TagFormat = Literal["avro", "json"]


@dataclass(frozen=True, slots=True)
class Cause:
    """What led to a revision."""

    alert_id: str | None
    backfill: bool


def encode_tag(verdict: MorphologyVerdict | CvVerdict, revision: int, cause: Cause, tag_format: TagFormat) -> bytes:
    kind, identity = (
        ("cv", verdict.spectrum_id) if isinstance(verdict, CvVerdict) else ("morphology", verdict.object_id)
    )
    tag = {
        "format_version": FORMAT_VERSION,
        "tag_id": f"{kind}/{verdict.survey or ''}/{identity}/{revision}",
        "revision": revision,
        **asdict(cause),
        **asdict(verdict),
    }
    return json.dumps(tag, allow_nan=False).encode() if tag_format == "json" else write_container(f"{kind}_tag", tag)


def decode_tag(value: bytes) -> dict[str, Any]:
    try:
        tag = next(fastavro.reader(io.BytesIO(value))) if value.startswith(avro_container.MAGIC) else json.loads(value)
    except (ValueError, EOFError, LookupError, StopIteration) as error:
        raise UnreadableError(f"not a tag: {error}") from error
    if not isinstance(tag, dict) or "tag_id" not in tag:
        raise UnreadableError("not a tag: it has no tag_id")
    return tag
