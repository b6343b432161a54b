"""A user's list of known objects, matched by position."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from rochelobe.schemas.archives import Member
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.errors import RochelobeError, UnreadableError
from rochelobe.schemas.tables.columns import Columns
from rochelobe.schemas.tables.frames import read_frame, texts
from rochelobe.schemas.tables.names import NAMES

MATCH_RADIUS_ARCSEC = 5

_NAMES = {
    **dict.fromkeys(("name", "mainid", "objectid", "designation", "object", "id"), "name"),
    **{spelt: name for spelt, name in NAMES.items() if name in ("ra", "dec")},
    "kind": "kind",
}


class Catalogue:
    def __init__(self, names: list[str], ra_deg: Floats, dec_deg: Floats) -> None:
        self._names = names
        self._tree = KDTree(direction(ra_deg, dec_deg))

    def match(self, ra_deg: float | None, dec_deg: float | None) -> str | None:
        """The name of the nearest entry within MATCH_RADIUS_ARCSEC."""
        if ra_deg is None or dec_deg is None or not self._names:
            return None
        towards = direction(ra_deg, dec_deg)
        _, index = self._tree.query(towards)
        is_near = separation_deg(towards, self._tree.data[index]) * 3600 <= MATCH_RADIUS_ARCSEC
        return self._names[index] if is_near else None


def read_catalogue(path: Path) -> Catalogue:
    """A table with `ra` and `dec` and, if it has them, `name` and `kind` (rows of `not_cv` are left out)."""
    try:
        frame = read_frame(Member(str(path), path).read(), _NAMES, _has_position)
    except UnreadableError as error:
        raise RochelobeError(f"{path} is no catalogue with columns ra and dec: {error}") from error
    if "kind" in frame:
        frame = frame[texts(frame["kind"]).str.lower().str.replace(r"[- ]", "_", regex=True) != "not_cv"]
    table = Columns(frame)
    try:
        ra_deg, dec_deg = table.positions
        table.check(np.arange(len(frame)))
    except UnreadableError as error:
        raise RochelobeError(f"{path}, {error}") from error
    names = texts(frame["name"]).tolist() if "name" in frame else [""] * len(frame)
    known = np.flatnonzero(np.isfinite(ra_deg))
    return Catalogue([names[row] or table.place(int(row)) for row in known], ra_deg[known], dec_deg[known])


def _has_position(columns: Collection[str]) -> bool:
    return "ra" in columns and "dec" in columns
