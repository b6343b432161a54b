"""A user's list of known objects, matched by position."""

from collections.abc import Collection
from pathlib import Path

import erfa
import numpy as np
from scipy.spatial import KDTree

from rochelobe.schemas.archives import Member
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import RochelobeError, UnreadableError
from rochelobe.schemas.frames import numbers, read_frame, texts

MATCH_RADIUS_ARCSEC = 5

_NAMES = {
    **dict.fromkeys(("name", "mainid", "objectid", "designation", "object", "id"), "name"),
    **dict.fromkeys(("ra", "radeg", "raj2000", "raicrs"), "ra"),
    **dict.fromkeys(("dec", "decdeg", "dej2000", "decj2000", "deicrs"), "dec"),
    "kind": "kind",
}


class Catalogue:
    def __init__(self, names: list[str], ra_deg: Floats, dec_deg: Floats) -> None:
        self._names = names
        self._tree = KDTree(erfa.s2c(np.radians(ra_deg), np.radians(dec_deg)))

    def match(self, ra_deg: float | None, dec_deg: float | None) -> str | None:
        """The name of the nearest entry within MATCH_RADIUS_ARCSEC."""
        if ra_deg is None or dec_deg is None:
            return None
        chord, index = self._tree.query(erfa.s2c(np.radians(ra_deg), np.radians(dec_deg)))
        return self._names[index] if np.degrees(chord) * 3600 <= MATCH_RADIUS_ARCSEC else None


def read_catalogue(path: Path) -> Catalogue:
    """A table with `ra` and `dec` in degrees and, if it has them, `name` and `kind` (rows of `not_cv` are left out)."""
    try:
        frame = read_frame(Member(str(path), path).read(), _NAMES, _has_position)
    except UnreadableError as error:
        raise RochelobeError(f"{path} is no catalogue with columns ra and dec: {error}") from error
    if "kind" in frame:
        frame = frame[texts(frame["kind"]).str.lower() != "not_cv"]
    (ra_deg, bad_ra), (dec_deg, bad_dec) = numbers(frame["ra"]), numbers(frame["dec"])
    if (wrong := frame[bad_ra | bad_dec | (np.abs(ra_deg) > 360) | (np.abs(dec_deg) > 90)]).size:
        position = ascii(f"{wrong['ra'].iloc[0]} {wrong['dec'].iloc[0]}")
        raise RochelobeError(f"{path}, {frame.index.name} {wrong.index[0]}: {position} is not RA and Dec in degrees")
    names = texts(frame["name"]) if "name" in frame else [""] * len(frame)
    labels = np.array([name or f"{frame.index.name} {row}" for name, row in zip(names, frame.index, strict=True)])
    known = np.isfinite(ra_deg + dec_deg)
    return Catalogue(labels[known].tolist(), ra_deg[known], dec_deg[known])


def _has_position(columns: Collection[str]) -> bool:
    return "ra" in columns and "dec" in columns
