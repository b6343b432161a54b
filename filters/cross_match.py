"""Known or new: what the user's catalogues list at a verdict's position. It never changes the verdict itself."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rochelobe.schemas.astro.positions import is_on_sky
from rochelobe.schemas.measures import KnownStar
from rochelobe.schemas.rows import Row

if TYPE_CHECKING:
    from rochelobe.schemas.tags import Verdict

MATCH_RADIUS_ARCSEC = 5.0
PERIOD_TOLERANCE = 1e-3
FREQUENCY_TOLERANCE_PER_DAY = 1e-4  # a long period rests on few cycles: this allows 1% at 100 days

_Verdict = TypeVar("_Verdict", bound="Verdict")


class CrossMatch:
    def __init__(self, paths: Iterable[Path] = (), radius_arcsec: float = MATCH_RADIUS_ARCSEC) -> None:
        self._radius_arcsec = radius_arcsec
        self._indexes = []
        for path in {path.resolve(): path for path in paths}.values():
            from rochelobe.filters.catalogue_index import CatalogueIndex  # only for those who name a catalogue

            self._indexes.append((Path(path.name.removesuffix(".gz")).stem, CatalogueIndex(path)))

    def __bool__(self) -> bool:
        return bool(self._indexes)

    def near(self, positions: Sequence[tuple[float | None, float | None]]) -> list[list[KnownStar] | None]:
        """For each RA and Dec the stars there, nearest first. None without a catalogue or a position."""
        ra_deg, dec_deg = np.array(positions, float).reshape(-1, 2).T
        placed = np.flatnonzero(is_on_sky(ra_deg, dec_deg) & bool(self))
        found: dict[int, list[Any]] = {asked: [] for asked in placed.tolist()}
        for name, index in self._indexes if found else ():
            for at, star in index.within(ra_deg[placed], dec_deg[placed], self._radius_arcsec):
                found[placed[at]].append(
                    {"catalogue": name, **star, "type": star["type"] or None, "period_agrees": None}
                )
        return [_nearest_first(found[asked]) if asked in found else None for asked in range(len(positions))]

    def marked(self, verdicts: Sequence[_Verdict]) -> list[_Verdict]:
        """With `known` filled."""
        if not self:
            return list(verdicts)
        found = self.near([(verdict.ra_deg, verdict.dec_deg) for verdict in verdicts])
        return [
            replace(one, known=_compared(known, getattr(one, "period_days", None), getattr(one, "period_err_days", 0)))
            for one, known in zip(verdicts, found, strict=True)
        ]

    def marked_rows(self, rows: Sequence[Row]) -> list[Row]:
        """With `known` filled. What a tag already has from other catalogues stays."""
        own = {name for name, _ in self._indexes}
        marked: list[Row] = []
        for row, known in zip(rows, self.near([(row.get("ra_deg"), row.get("dec_deg")) for row in rows]), strict=True):
            if (compared := _compared(known, row.get("period_days"), row.get("period_err_days"))) is not None:
                others = [star for star in row.get("known") or () if star["catalogue"] not in own]
                row = {**row, "known": _nearest_first(compared + others)}
            marked.append(row)
        return marked


def _nearest_first(stars: list[KnownStar]) -> list[KnownStar]:
    return sorted(stars, key=lambda star: star["separation_arcsec"])


def _compared(
    stars: list[KnownStar] | None, period_days: float | None, err_days: float | None
) -> list[KnownStar] | None:
    for star in stars or ():
        if period_days and (listed_days := star["period_days"]):
            rounding_days = 10.0 ** int(Decimal(repr(listed_days)).as_tuple().exponent) / 2
            allowed_days = listed_days * max(PERIOD_TOLERANCE, FREQUENCY_TOLERANCE_PER_DAY * listed_days)
            allowed_days += min(rounding_days, listed_days / 20) + 3 * (err_days or 0)
            star["period_agrees"] = abs(period_days - listed_days) <= allowed_days
    return stars
