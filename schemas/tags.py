"""Verdicts as published: a self-describing Avro container, or JSON."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Literal

import fastavro
from fastavro.schema import SchemaParseException

from rochelobe.schemas.avro import container
from rochelobe.schemas.avro.writing import own_writer
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.measures import KnownStar
from rochelobe.schemas.rows import as_row
from rochelobe.schemas.tag_kinds import CV, ECLIPSING_CV, MORPHOLOGY, OUTBURST
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict, OutburstVerdict

FORMAT_VERSION = 1

TagFormat = Literal["avro", "json"]

REASONS_IN_WORDS = {
    "first_tag": "its first tag",
    "label": "a new label",
    "withdrawal": "the tag is withdrawn",
    "ephemeris_moved": "the ephemeris has moved",
    "ephemeris_sharper": "the ephemeris is three times sharper",
    "spectrum": "a CV's spectrum has been found here, or withdrawn",
    "outburst": "an outburst has begun or ended",
    "catalogue": "whether a catalogue lists it has changed",
    "filter": "a filter's answer has changed",
    "refill": "a lost topic was refilled",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class EclipsingCv:
    """A star and a spectrum at one place, and whether both are tagged."""

    object_id: str
    survey: str
    spectrum_id: str
    spectrum_survey: str | None
    ra_deg: float
    dec_deg: float
    separation_arcsec: float
    label: Literal["eclipsing_cv", "not_eclipsing_cv"]
    morphology: str | None
    period_days: float | None
    primary_minimum_jd: float | None
    known: list[KnownStar] | None = None


Verdict = MorphologyVerdict | CvVerdict | EclipsingCv | OutburstVerdict


@dataclass(frozen=True, slots=True)
class Cause:
    """What led to a revision."""

    alert_id: str | None
    backfill: bool
    revised_because: str | None = None  # one of REASONS_IN_WORDS


_KIND_OF = {MorphologyVerdict: MORPHOLOGY, CvVerdict: CV, EclipsingCv: ECLIPSING_CV, OutburstVerdict: OUTBURST}


def tag_fields(verdict: Verdict, revision: int, cause: Cause) -> dict[str, Any]:
    fields = as_row(verdict)  # type: ignore[arg-type]
    tag_id = f"{_KIND_OF[type(verdict)].name}/{verdict.survey or ''}/{identity_of(fields)}/{revision}"
    return {"format_version": FORMAT_VERSION, "tag_id": tag_id, "revision": revision} | asdict(cause) | fields


def identity_of(tag: Mapping[str, Any]) -> str:
    """What it is about, within its kind and survey."""
    if "spectrum_survey" in tag:
        return f"{tag['object_id']}/{tag['spectrum_survey'] or ''}/{tag['spectrum_id']}"
    return str(tag.get("object_id") or tag["spectrum_id"])


def encode_tag(verdict: Verdict, revision: int, cause: Cause, tag_format: TagFormat) -> bytes:
    tag = tag_fields(verdict, revision, cause)
    if tag_format == "json":
        return json.dumps(tag, allow_nan=False).encode()
    return own_writer(f"{_KIND_OF[type(verdict)].name}_tag")(tag)


def decode_tag(value: bytes) -> dict[str, Any]:
    try:
        if value.startswith(container.MAGIC):
            block = next(container.read_blocks(value))
            tag = fastavro.schemaless_reader(io.BytesIO(block.records), _parsed(block.schema))
        else:
            tag = json.loads(value)
    except (SchemaParseException, ValueError, EOFError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise UnreadableError(f"not a tag: {error}") from error
    if not isinstance(tag, dict) or "tag_id" not in tag:
        raise UnreadableError("not a tag: it has no tag_id")
    return tag


@lru_cache(maxsize=16)
def _parsed(schema: bytes) -> Any:
    return fastavro.parse_schema(json.loads(schema))
