"""The fold at one candidate period."""

from dataclasses import dataclass

import numpy as np

from rochelobe.filters.search import eclipse_fit as fit
from rochelobe.filters.search.periods import Search
from rochelobe.schemas.arrays import Floats


@dataclass(frozen=True, slots=True)
class Folded:
    phase: Floats  # 0 to 1 from the primary minimum
    flux: Floats  # as a share of the fitted maximum
    weight: Floats

    def binned(self, bins: int) -> tuple[Floats, Floats]:
        """The mean flux in equal bins from the primary minimum, NaN where there is no epoch, and the weight in each."""
        index = (self.phase * bins).astype(int) % bins
        weight = np.bincount(index, self.weight, bins).astype(float)
        return np.bincount(index, self.weight * self.flux, bins) / np.where(weight > 0, weight, np.nan), weight


def fold(search: Search, row: int) -> Folded:
    series, candidate = search.series, search.candidates[row]
    phase = (series.days * candidate["frequency"] - candidate["model"][fit.PHASE]) % 1
    flux = (1 + search.flux) * search.gains[row, series.group] / candidate["extremes"][2]
    return Folded(phase, flux, series.weight.astype(float))
