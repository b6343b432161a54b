"""One star's light curves from several files or ids, as one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.light_curve import LightCurve

ARCHIVE_ID = re.compile(r"\d{15,16}")  # the ZTF archive gives a star one for each band and field
ARCHIVE_MATCH_ARCSEC = 1.5  # as ZTF itself associates detections


def star_named_for(file_name: str) -> str:
    return PurePath(file_name.removesuffix(".gz")).stem


def is_archives(curve: LightCurve) -> bool:
    return curve.ra_deg is not None and bool(ARCHIVE_ID.fullmatch(curve.object_id))


def joined_curves(parts: Sequence[tuple[str, LightCurve]]) -> Iterator[LightCurve]:
    """From curves with their files' names. A table with no id is named for its file, so a/lc.csv and b/lc.csv are two
    stars, which take their paths."""
    stems = {name: star_named_for(name) for name in {name for name, _ in parts}}
    namesakes = Counter(stems[name] for name in {name for name, curve in parts if curve.object_id == stems[name]})
    places = {curve.object_id: (curve.ra_deg, curve.dec_deg) for _, curve in parts if is_archives(curve)}
    lowest = {}
    if len(places) > 1 and len(stems) > 1:
        centres = direction(*np.array(list(places.values())).T)
        lowest = dict(zip(places, lowest_ids_nearby(list(places), centres), strict=True))
    stars: dict[tuple[str, str, bool], list[LightCurve]] = {}
    for name, curve in parts:
        is_namesake = curve.object_id == stems[name] and namesakes[curve.object_id] > 1
        object_id = name if is_namesake else lowest.get(curve.object_id, curve.object_id)
        named = curve if object_id == curve.object_id else replace(curve, object_id=object_id)
        stars.setdefault((object_id, curve.time_system, curve.is_difference), []).append(named)
    return map(_joined, stars.values())


def lowest_ids_nearby(archive_ids: Sequence[str], directions: Floats) -> list[str]:
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    # Ids at the very same position are one point, which keeps the number of pairs in bounds.
    points, point_of_id = np.unique(directions, axis=0, return_inverse=True)
    tree = KDTree(points)
    pairs = tree.sparse_distance_matrix(tree, np.radians(ARCHIVE_MATCH_ARCSEC / 3600), output_type="coo_matrix")
    stars = connected_components(pairs.astype(bool), directed=False)[1][point_of_id.ravel()].tolist()
    lowest = dict(sorted(zip(stars, archive_ids, strict=True), key=lambda pair: -int(pair[1])))
    return [lowest[star] for star in stars]


def _joined(parts: Sequence[LightCurve]) -> LightCurve:
    """Each time and band once. Each file may have a zero point of its own."""
    if len(parts) == 1:
        return parts[0]
    names = ("mjd", "band", "flux_njy", "flux_err_njy", "is_limit")
    columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    _, first = np.unique(np.rec.fromarrays([columns["mjd"], columns["band"]]), return_index=True)
    groups = [np.zeros(len(part), int) if part.zero_point_group is None else part.zero_point_group for part in parts]
    group = np.concatenate([own.astype(int) * len(parts) + number for number, own in enumerate(groups)])
    kept: dict[str, Any] = {name: column[first] for name, column in columns.items()}
    return replace(
        max(parts, key=lambda part: (part.period_days is not None, part.ra_deg is not None)),
        **kept,
        zero_point_group=np.unique(group[first], return_inverse=True)[1],
        n_rows_left_out=sum(part.n_rows_left_out for part in parts),
    )
