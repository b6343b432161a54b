"""Every tag read so far, in a private SQLite file, so that memory does not grow with their number."""

import math
import pickle
import re
import sqlite3
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from rochelobe.broker.display.printing import probability
from rochelobe.broker.kafka.subscription import Tag, is_withdrawn, subject_of
from rochelobe.schemas.astro.positions import direction

PAGE_SIZE = 24

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16384;
CREATE TABLE revisions (subject TEXT, revision INTEGER, published_ms INTEGER, tag BLOB, UNIQUE (subject, revision));
CREATE TABLE objects (
    subject TEXT PRIMARY KEY, revision INTEGER, name TEXT COLLATE NOCASE, partner TEXT, label TEXT, standing INTEGER,
    probability REAL, period_days REAL, mag REAL, published_ms INTEGER, x REAL, y REAL, z REAL
);
CREATE INDEX by_name ON objects (name);
CREATE INDEX by_partner ON objects (partner) WHERE partner IS NOT NULL;
CREATE INDEX by_time ON objects (published_ms) WHERE standing;
CREATE INDEX by_label ON objects (label, published_ms, probability, period_days, mag, standing) WHERE standing;
CREATE INDEX by_height ON objects (z);
"""
_ORDERS = {
    "newest": "published_ms DESC",
    "probability": "probability DESC",
    "period": "period_days NULLS LAST",
    "brightness": "mag NULLS LAST",
}
_CONDITIONS = {
    "label": "label = :label",
    "min_probability": "probability >= :min_probability",
    "min_period": "period_days >= :min_period",
    "max_period": "period_days <= :max_period",
    "max_mag": "mag <= :max_mag",
}
_CHORD_SQUARED = "(x - :x) * (x - :x) + (y - :y) * (y - :y) + (z - :z) * (z - :z)"


class Query(BaseModel):
    """What the address of a page may ask for."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True, str_max_length=300)

    label: str | None = None
    min_probability: float | None = Field(default=None, ge=0, le=1)
    min_period: float | None = Field(default=None, ge=0)
    max_period: float | None = Field(default=None, ge=0)
    max_mag: float | None = None
    sort: Literal["newest", "probability", "period", "brightness"] = "newest"
    page: int = Field(default=1, ge=1, le=1_000_000)
    q: str = ""
    radius: float = Field(default=10, gt=0, le=180 * 3600)  # arcseconds


@dataclass(frozen=True, slots=True)
class Revision:
    tag: Tag
    published: datetime


@dataclass(frozen=True, slots=True)
class Page:
    revisions: list[Revision]  # the highest of each object
    total: int


class TagIndex:
    """Any thread may use it. Nothing is ever committed: the file has no name, and goes when it is closed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def add(self, tags: Sequence[tuple[Tag, int]]) -> None:
        """Tags with their times of publication, in any order and with any repeats."""
        revisions = [(subject_of(tag), tag["revision"], at_ms, pickle.dumps(tag)) for tag, at_ms in tags]
        objects = [_summary(tag, at_ms) for tag, at_ms in tags]
        with self._lock:
            self._database.executemany("INSERT OR IGNORE INTO revisions VALUES (?, ?, ?, ?)", revisions)
            self._database.executemany(
                "INSERT OR REPLACE INTO objects SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? "
                "WHERE NOT EXISTS (SELECT 1 FROM objects WHERE subject = ?1 AND revision >= ?2)",
                objects,
            )

    def counts(self) -> dict[str, int]:
        """Of standing tags, by label."""
        return dict(self._rows("SELECT label, count(*) FROM objects WHERE standing GROUP BY label"))

    def gallery(self, query: Query) -> Page:
        values = query.model_dump(exclude_none=True)
        conditions = ["standing", *(condition for name, condition in _CONDITIONS.items() if name in values)]
        return self._page(" AND ".join(conditions), _ORDERS[query.sort], values, query.page)

    def starting_with(self, prefix: str, page: int) -> Page:
        pattern = re.sub(r"[%_\\]", r"\\\g<0>", prefix) + "%"
        return self._page(r"name LIKE :pattern ESCAPE '\'", "name", {"pattern": pattern}, page)

    def near(self, ra_deg: float, dec_deg: float, radius_deg: float, page: int) -> Page:
        """Nearest first, withdrawn tags too."""
        chord = 2 * math.sin(math.radians(radius_deg) / 2)
        values = dict(zip("xyz", direction(ra_deg, dec_deg).tolist(), strict=True), chord=chord)
        within = f"z BETWEEN :z - :chord AND :z + :chord AND {_CHORD_SQUARED} <= :chord * :chord"
        return self._page(within, _CHORD_SQUARED, values, page)

    def histories(self, name: str) -> list[list[Revision]]:
        """For each tag that names the object, its revisions from the highest down."""
        named = "SELECT subject FROM objects WHERE name = ?1 OR partner = ?1 ORDER BY partner, subject"
        revisions = "SELECT tag, published_ms FROM revisions WHERE subject = ? ORDER BY revision DESC"
        return [list(map(_revision, self._rows(revisions, subject))) for subject in self._rows(named, (name,))]

    def _page(self, condition: str, order: str, values: dict[str, Any], page: int) -> Page:
        ((total,),) = self._rows(f"SELECT count(*) FROM objects WHERE {condition}", values)
        chosen = f"SELECT subject, revision FROM objects WHERE {condition} ORDER BY {order}, rowid DESC"
        keys = self._rows(f"{chosen} LIMIT {PAGE_SIZE} OFFSET {(page - 1) * PAGE_SIZE}", values)
        one = "SELECT tag, published_ms FROM revisions WHERE subject = ? AND revision = ?"
        return Page([_revision(*self._rows(one, key)) for key in keys], total)

    def _rows(self, statement: str, values: Any = ()) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()


def _summary(tag: Tag, published_ms: int) -> tuple[Any, ...]:
    name, place = tag.get("object_id") or tag["spectrum_id"], (tag.get("ra_deg"), tag.get("dec_deg"))
    return (
        *(subject_of(tag), tag["revision"], name, tag.get("object_id") and tag.get("spectrum_id")),
        *(tag["label"], not is_withdrawn(tag), probability(tag), tag.get("period_days"), tag.get("median_mag")),
        published_ms,
        *([None] * 3 if None in place else direction(tag["ra_deg"], tag["dec_deg"]).tolist()),
    )


def _revision(row: tuple[bytes, int]) -> Revision:
    return Revision(pickle.loads(row[0]), datetime.fromtimestamp(row[1] / 1000, UTC))
