"""Which searched stars and CV candidates lie where, in Redis: a hash for each small cube of the unit sphere."""

import itertools
import json
from collections.abc import Mapping

import numpy as np

from rochelobe.broker.state.entries import Key
from rochelobe.broker.state.store import Store
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.positions import separation_deg

_CUBE_RAD = 0.005  # 17 arcminutes

Directions = Mapping[Key, Floats]


class SkyIndex:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, directions: Directions) -> None:
        self._store.pipelined(
            [
                ("HSET", self._name(key.kind, *_cube(towards)), _field(key), towards.astype("<f8").tobytes())
                for key, towards in directions.items()
            ]
        )

    def near(self, kind: str, directions: Directions, radius_arcsec: float) -> dict[Key, dict[Key, float]]:
        """For each of `directions`, the objects of `kind` around it, with their separations in arcseconds."""
        reach = np.radians(radius_arcsec / 3600)
        asked = [
            (key, self._name(kind, *cube))
            for key, towards in directions.items()
            for cube in itertools.product(*map(set, zip(_cube(towards - reach), _cube(towards + reach), strict=True)))
        ]
        found: dict[Key, dict[Key, float]] = {key: {} for key in directions}
        for (key, _), cube in zip(asked, self._store.pipelined([("HGETALL", name) for _, name in asked]), strict=True):
            others = np.frombuffer(b"".join(cube.values()), "<f8").reshape(-1, 3)
            for field, arcsec in zip(cube, separation_deg(directions[key], others) * 3600, strict=True):
                if arcsec <= radius_arcsec:
                    found[key][Key(kind, *json.loads(field))] = float(arcsec)
        return found

    def _name(self, kind: str, x: int, y: int, z: int) -> str:
        return f"{self._store.namespace}:sky1:{kind}:{x},{y},{z}"


def _cube(towards: Floats) -> list[int]:
    return [int(index) for index in towards // _CUBE_RAD]


def _field(key: Key) -> str:
    return json.dumps([key.survey, key.identity], separators=(",", ":"))
