"""The fold at one candidate period, and what an astronomer would read off it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rochelobe.filters.search import eclipse_fit as fit
from rochelobe.filters.search.kernel import kernel
from rochelobe.filters.search.periods import Search
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD

# The fit's own errors leave out spots and the misfit of its shape. These two were set on simulated binaries.
ERROR_INFLATION = 1.3
SHAPE_ERROR_WIDTHS = 0.012
CLEAR_SIGMAS = 3.0
MIN_IN_SECONDARY = 2.0  # epochs
SPOT_SHIFT_WIDTHS = 0.25  # spots can move a minimum by this share of the eclipse's half-width
MAXIMUM_HALF_WIDTH = 0.1  # in turns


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


class Orbit(NamedTuple):
    period_days: float
    period_err_days: float
    primary_minimum_jd: float
    primary_minimum_err_days: float
    primary_depth_mag: float
    secondary_depth_mag: float | None
    secondary_phase: float | None
    maxima_difference_mag: float | None  # positive if the maximum after the primary eclipse is the brighter
    phase_coverage: float


def fold(search: Search, row: int) -> Folded:
    series, candidate = search.series, search.candidates[row]
    phase = (series.days * candidate["frequency"] - candidate["model"][fit.PHASE]) % 1
    flux = (1 + search.flux) * search.band_gains[row, series.band] / candidate["extremes"][2]
    return Folded(phase, flux, series.weight.astype(float))


def measure_orbit(search: Search, row: int, folded: Folded) -> Orbit:
    """The minimum is the one nearest to the middle of the epochs."""
    series, candidate = search.series, search.candidates[row]
    model, errors, period = candidate["model"], candidate["errors"], 1 / float(candidate["frequency"])
    primary, secondary, maximum = candidate["extremes"]
    first_minimum = model[fit.PHASE] - round(model[fit.PHASE])
    floor = SHAPE_ERROR_WIDTHS * np.exp(model[fit.LOG_WIDTH])
    phase_err, drift_err = np.hypot(ERROR_INFLATION * errors[[fit.PHASE, fit.DRIFT]], floor).tolist()
    return Orbit(
        period_days=period,
        period_err_days=drift_err / series.span_days * period**2,
        primary_minimum_jd=float(MJD_ZERO_JD + series.middle_mjd + first_minimum * period),
        primary_minimum_err_days=phase_err * period,
        primary_depth_mag=_magnitudes(maximum, primary),
        secondary_depth_mag=max(0.0, _magnitudes(maximum, secondary)) if candidate["in_secondary"] > 0.5 else None,
        secondary_phase=_secondary_phase(candidate),
        maxima_difference_mag=_maxima_difference(folded, candidate),
        phase_coverage=round(float(candidate["coverage"]), 2),
    )


def _secondary_phase(candidate: np.void) -> float | None:
    """Exactly one half unless the orbit is clearly eccentric; None if there is no clear secondary minimum."""
    model, errors = candidate["model"], candidate["errors"]
    offset = abs(model[fit.SEPARATION] - 0.5)
    shifted = offset > max(CLEAR_SIGMAS * errors[fit.SEPARATION], SPOT_SHIFT_WIDTHS * np.exp(model[fit.LOG_WIDTH]))
    if shifted:  # found by a search over all phases, which a few faint outliers can fool
        clear = model[fit.SECONDARY] > 2 * CLEAR_SIGMAS * errors[fit.SECONDARY]
        return (
            round(float(model[fit.SEPARATION]), 4) if clear and candidate["in_secondary"] >= MIN_IN_SECONDARY else None
        )
    _, secondary, maximum = candidate["extremes"]
    noise = np.sqrt(candidate["robust_variance"] / max(candidate["in_secondary"], 1e-3))
    return 0.5 if candidate["in_secondary"] >= 1 and maximum - secondary > CLEAR_SIGMAS * noise else None


def _magnitudes(brighter: float, fainter: float) -> float:
    return round(float(MAG_PER_RELATIVE_FLUX * np.log(brighter / fainter)), 4)


def _maxima_difference(folded: Folded, candidate: np.void) -> float | None:
    model, maximum = candidate["model"], candidate["extremes"][2]
    centres = (model[fit.SEPARATION] / 2, model[fit.SEPARATION] / 2 + 0.5)
    levels = [_level_around(centre, folded.phase, folded.flux, folded.weight, model, maximum) for centre in centres]
    return _magnitudes(*levels) if all(levels) else None


@kernel
def _level_around(centre: float, phase: Floats, flux: Floats, weight: Floats, model: Floats, maximum: float) -> float:
    """From the residuals, so that uneven sampling of a curved maximum does not pass for a spot. Zero if unknown."""
    excess, total, count = 0.0, 0.0, 0
    for i in range(len(phase)):
        if abs(phase[i] - centre) < MAXIMUM_HALF_WIDTH:
            excess += weight[i] * (flux[i] - fit.model_flux(model, phase[i]) / maximum)
            total += weight[i]
            count += 1
    return max(1 + excess / total, fit.FAINTEST_FLUX) if count >= 2 else 0.0
