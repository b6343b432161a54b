"""Which searched stars and CV candidates lie where: a hash for each small cube of the unit sphere."""

import itertools
import json
import math
import time
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from more_itertools import chunked

from rochelobe.broker.state.entries import DECISION, INDEXED_UNTIL, Change, Entry, Key
from rochelobe.broker.state.store import Lease, Store
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.positions import separation_deg
from rochelobe.schemas.astro.times import DAY_S

FORMAT_VERSION = 2

_CUBE_RAD = 0.00025  # 52 arcseconds: some tens of stars in the bulge
_SLACK = 0.1  # a place outlasts its star by this share, so that few alerts have to renew it
_AT_ONCE = 200
_TEXT = "{:.9f} {:.9f} {:.9f}"

Directions = Mapping[Key, Floats]


class SkyIndex:
    def __init__(self, store: Store, expiry_days: float) -> None:
        self._store = store
        self._expiry_days = expiry_days

    def add(self, directions: Directions, until_s: Mapping[Key, int] | None = None) -> None:
        """For good, unless a deadline is given."""
        self._store.lease(
            Lease(
                _name(key.kind, *_cube(towards)),
                json.dumps(key[1:]),
                until_s[key] if until_s else 0,
                _TEXT.format(*towards),
            )
            for key, towards in directions.items()
        )

    def place(self, stars: Collection[Entry]) -> dict[Key, Change]:
        """For as long as each would last if written now. Returns the field that tells it so."""
        directions = directions_of(stars)
        until_s = {star.key: self._until_s(star) for star in stars if star.key in directions}
        self.add(directions, until_s)
        return {key: {INDEXED_UNTIL: b"%d" % seconds} for key, seconds in until_s.items()}

    def renew(self, changed: Iterable[tuple[Entry, Change]]) -> dict[Key, Change]:
        """Place again the stars that would outlast their places once changed."""
        now_s, lapsing = time.time(), []
        for star, change in changed:
            until_s = int(star.fields.get(INDEXED_UNTIL, DECISION in star.fields))
            if 0 < until_s < now_s + self._expiry_days * DAY_S:
                star = star.changed(change)
                lapsing += [star] if until_s < now_s + (star.lifetime_s(self._expiry_days) or math.inf) else []
        return self.place(lapsing)

    def _until_s(self, entry: Entry) -> int:
        lifetime_s = entry.lifetime_s(self._expiry_days)
        return lifetime_s and math.ceil(time.time() + (1 + _SLACK) * lifetime_s)

    def near(self, kind: str, directions: Directions, radius_arcsec: float) -> dict[Key, dict[Key, float]]:
        """For each of `directions`, the objects of `kind` around it, with their separations in arcseconds."""
        reach = np.radians(radius_arcsec / 3600)
        asked = (
            (key, _name(kind, *cube))
            for key, towards in directions.items()
            for cube in itertools.product(*map(_through, _cube(towards - reach), _cube(towards + reach)))
        )
        found: dict[Key, dict[Key, float]] = {key: {} for key in directions}
        for part in chunked(asked, _AT_ONCE):
            for (key, _), cube in zip(part, self._store.leased([name for _, name in part]), strict=True):
                if cube:
                    others = np.array([text.split() for text in cube.values()], float)
                    for field, arcsec in zip(cube, separation_deg(directions[key], others) * 3600, strict=True):
                        if arcsec <= radius_arcsec:
                            found[key][Key(kind, *json.loads(field))] = float(arcsec)
        return found

    def convert(self, name: str) -> None:
        """Move a cube of format 1, which was wider and never expired, leaving out the objects that have gone."""
        (cube,) = self._store.read_raw([name])
        for fields in chunked(cube, _AT_ONCE):
            keys = {Key(name.split(":")[1], *json.loads(field)): np.frombuffer(cube[field], "<f8") for field in fields}
            until_s = {entry.key: self._until_s(entry) for entry in self._store.load(list(keys)) if entry.fields}
            self.add({key: keys[key] for key in until_s}, until_s)
            self._store.delete(name, [field.decode() for field in fields])


def directions_of(entries: Iterable[Entry]) -> dict[Key, Floats]:
    return {entry.key: towards for entry in entries if (towards := entry.direction) is not None}


def _name(kind: str, x: int, y: int, z: int) -> str:
    return f"sky{FORMAT_VERSION}:{kind}:{x},{y},{z}"


def _cube(towards: Floats) -> list[int]:
    return [int(index) for index in (towards // _CUBE_RAD).tolist()]


def _through(first: int, last: int) -> range:
    return range(first, last + 1)
