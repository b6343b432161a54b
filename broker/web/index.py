"""Every tag read so far, in a private SQLite file, so that memory does not grow with their number."""

import math
import pickle
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from rochelobe.broker.display.printing import known_as
from rochelobe.broker.kafka.subscription import Tag
from rochelobe.filters.tag_filters import ALL_KINDS, MEASURES, Rule
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.rows import is_withdrawn, kind_of, subject_of

PAGE_SIZE = 24

_COLUMNS = (
    *("subject TEXT PRIMARY KEY", "revision", "name TEXT COLLATE NOCASE", "survey", "partner"),
    *("known_as TEXT COLLATE NOCASE", "kind", "label", "standing", "published_ms", "x", "y", "z", *MEASURES),
)
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32768;
CREATE TABLE revisions (subject TEXT, revision INTEGER, published_ms INTEGER, tag BLOB, UNIQUE (subject, revision));
CREATE TABLE objects ({", ".join(_COLUMNS)});
CREATE INDEX by_name ON objects (name);
CREATE INDEX by_partner ON objects (partner) WHERE partner IS NOT NULL;
CREATE INDEX by_known_name ON objects (known_as);
CREATE INDEX by_time ON objects (published_ms) WHERE standing;
CREATE INDEX by_label ON objects (label, published_ms, kind, {", ".join(MEASURES)}, standing) WHERE standing;
CREATE INDEX by_height ON objects (z);
"""
_ORDERS = {
    "newest": "published_ms DESC",
    "probability": "probability DESC",
    "period": "period_days NULLS LAST",
    "brightness": "mag NULLS LAST",
}
_CHORD_SQUARED = "(x - :x) * (x - :x) + (y - :y) * (y - :y) + (z - :z) * (z - :z)"


@dataclass(frozen=True, slots=True)
class View:
    """Some of the tags, in an order."""

    condition: str
    order: str
    values: dict[str, Any]


def chosen_by(rule: Rule, sort: str = "newest") -> View:
    """The standing tags that the rule passes."""
    tests, values = _tests(rule)
    return View(" AND ".join(tests.values()), _ORDERS[sort], values)


def starting_with(prefix: str) -> View:
    """By id or by catalogued name, withdrawn tags too."""
    pattern = re.sub(r"[%_\\]", r"\\\g<0>", prefix) + "%"
    return View(r"(name LIKE :pattern ESCAPE '\' OR known_as LIKE :pattern ESCAPE '\')", "name", {"pattern": pattern})


def near(ra_deg: float, dec_deg: float, radius_deg: float) -> View:
    """Nearest first, withdrawn tags too."""
    chord = 2 * math.sin(math.radians(radius_deg) / 2)
    values = dict(zip("xyz", direction(ra_deg, dec_deg).tolist(), strict=True), chord=chord)
    return View(
        f"z BETWEEN :z - :chord AND :z + :chord AND {_CHORD_SQUARED} <= :chord * :chord", _CHORD_SQUARED, values
    )


def _tests(rule: Rule) -> tuple[dict[str, str], dict[str, Any]]:
    """SQL for each column that the rule tests, and the values that it names. A cone is `near`."""
    tests, values = {"standing": "standing"}, dict[str, Any]()
    kinds = None if set(rule.kinds) == set(ALL_KINDS) else rule.kinds
    for column, allowed in (("kind", kinds), ("label", rule.labels)):
        if allowed is not None:
            values |= (named := {f"{column}_{number}": word for number, word in enumerate(allowed)})
            tests[column] = f"{column} IN ({', '.join(f':{name}' for name in named)})"
    for name, (first, last) in rule.bounds.items():
        values |= {f"{name}_first": first, f"{name}_last": last}
        tests[name] = f"({name} >= :{name}_first {'AND' if first <= last else 'OR'} {name} <= :{name}_last)"
    return tests, values


@dataclass(frozen=True, slots=True)
class Revision:
    tag: Tag
    published: datetime


@dataclass(frozen=True, slots=True)
class Page:
    revisions: list[Revision]  # the highest of each tag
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
                f"INSERT OR REPLACE INTO objects SELECT {', '.join('?' * len(_COLUMNS))} "
                "WHERE NOT EXISTS (SELECT 1 FROM objects WHERE subject = ?1 AND revision >= ?2)",
                objects,
            )

    def counts(self, rule: Rule) -> dict[str, int]:
        """By label, of the standing tags that pass the rule's other conditions."""
        view = chosen_by(rule.model_copy(update={"labels": None}))
        return dict(
            self._rows(f"SELECT label, count(*) FROM objects WHERE {view.condition} GROUP BY label", view.values)
        )

    def lacking(self, rule: Rule) -> dict[str, int]:
        """How many tags fail only for want of values that the rule tests, by the name of each such value."""
        tests, values = _tests(rule)
        if not (
            lacks := {name: "probability = 0" if name == "probability" else f"{name} IS NULL" for name in rule.bounds}
        ):
            return {}
        possible = " AND ".join(f"({test} OR {lacks[name]})" if name in lacks else test for name, test in tests.items())
        sums = ", ".join(f"sum({lack} AND {tests[name]} IS NOT TRUE)" for name, lack in lacks.items())
        (counts,) = self._rows(f"SELECT {sums} FROM objects WHERE {possible}", values)
        return {name: count for name, count in zip(lacks, counts, strict=True) if count}

    def page(self, view: View, number: int) -> Page:
        ((total,),) = self._rows(f"SELECT count(*) FROM objects WHERE {view.condition}", view.values)
        rows = self._listed(view, f"LIMIT {PAGE_SIZE} OFFSET {(number - 1) * PAGE_SIZE}")
        return Page([self._revision(*row[:2]) for row in rows], total)

    def by_object(self, view: View) -> Iterator[list[Tag]]:
        """All of a view, with the tags of one star together, and the spectrum of an eclipsing CV among them."""
        rows = self._listed(view)
        star_of = {partner: (survey, name) for _, _, survey, name, partner in rows if partner}
        objects: dict[tuple[str, str], list[tuple[str, int]]] = {}
        for subject, revision, survey, name, _ in rows:
            objects.setdefault(star_of.get(name, (survey, name)), []).append((subject, revision))
        return ([self._revision(*key).tag for key in keys] for keys in objects.values())

    def histories(self, name: str) -> list[list[Revision]]:
        """For each tag that names the object, its revisions from the highest down."""
        named = "SELECT subject FROM objects WHERE name = ?1 OR partner = ?1 ORDER BY partner, subject"
        revisions = "SELECT tag, published_ms FROM revisions WHERE subject = ? ORDER BY revision DESC"
        return [list(map(_revision, self._rows(revisions, subject))) for subject in self._rows(named, (name,))]

    def _listed(self, view: View, limit: str = "") -> list[Any]:
        chosen = f"SELECT subject, revision, survey, name, partner FROM objects WHERE {view.condition}"
        return self._rows(f"{chosen} ORDER BY {view.order}, rowid DESC {limit}", view.values)

    def _revision(self, subject: str, revision: int) -> Revision:
        one = "SELECT tag, published_ms FROM revisions WHERE subject = ? AND revision = ?"
        return _revision(*self._rows(one, (subject, revision)))

    def _rows(self, statement: str, values: Any = ()) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()


def _summary(tag: Tag, published_ms: int) -> tuple[Any, ...]:
    name, place = tag.get("object_id") or tag["spectrum_id"], (tag.get("ra_deg"), tag.get("dec_deg"))
    return (
        *(subject_of(tag), tag["revision"], name, tag.get("survey"), tag.get("object_id") and tag.get("spectrum_id")),
        *(known_as(tag), kind_of(tag), tag["label"], not is_withdrawn(tag), published_ms),
        *([None] * 3 if None in place else direction(tag["ra_deg"], tag["dec_deg"]).tolist()),
        *(measure(tag) for measure in MEASURES.values()),
    )


def _revision(row: tuple[bytes, int]) -> Revision:
    return Revision(pickle.loads(row[0]), datetime.fromtimestamp(row[1] / 1000, UTC))
