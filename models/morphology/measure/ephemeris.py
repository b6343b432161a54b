"""A fitted fold's period and time of minimum, with errors that hold when they are used to forecast."""

import math
from typing import Any

import numpy as np

from rochelobe.models.morphology.measure import profile_fit as pf
from rochelobe.models.morphology.measure import sums
from rochelobe.models.morphology.measure.eclipses import SPOT_SHIFT_WIDTHS, Epochs
from rochelobe.models.morphology.measure.profile_fit import Fit
from rochelobe.schemas.arrays import Floats, Ints
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.light_curve import MJD_ZERO_JD

YEAR_DAYS, MONTH_DAYS = 365.25, 30
# Real minima stray from any straight line, through spots, third bodies and the flow of mass. These three were set on
# training stars, by forecasting the second half of each curve from the first.
ERROR_INFLATION = 1.7
WANDER_WIDTHS = 0.018
UNCORRECTED_WANDER_DAYS = 1e-3  # what is left of the light time across the Earth's orbit, once it is averaged
REFINING_SIGMAS = 2.0  # a given period stands unless the data deny it by this much
CHANGE_SIGMAS = 3.5
MIN_CHANGE_NIGHTS = 20
FEW_ON_FLANKS = 8


def measure_ephemeris(
    epochs: Epochs, fit: Fit, middle_mjd: float, period_days: float, period_given: bool
) -> dict[str, Any]:
    """Fields of a verdict. The minimum is where the timing is best, so its error is independent of the period's."""
    span_days, terms = float(epochs.days[-1] - epochs.days[0]), np.empty((3, len(epochs.days)))
    best_share, n_on_flanks = sums.timing_terms(epochs.span_share, fit.slopes[pf.PHASE], fit.trust, terms)
    groups = np.array([epochs.night, np.floor(epochs.days / MONTH_DAYS)], int)
    (_, phase_err), (_, drift_err), (bend, bend_err) = (_timing(fit, term, groups) for term in terms)

    width, drift = fit.half_width(0), float(fit.model[pf.DRIFT])
    # With few epochs on its flanks, an eclipse could slide across the gaps between them unnoticed.
    gap = math.exp(-n_on_flanks / FEW_ON_FLANKS) / len(epochs.days)
    phase_err = min(math.hypot(phase_err, gap), width)
    drift_err = min(math.hypot(max(drift_err, fit.errors[pf.DRIFT]), 3 * gap), 2 * width)
    is_kept = period_given and abs(drift) < REFINING_SIGMAS * ERROR_INFLATION * drift_err
    refined_days = period_days if is_kept else 1 / (1 / period_days + drift / span_days)
    best_days = best_share * span_days
    phase_then = epochs.phase[0] + (best_days - epochs.days[0]) / period_days + drift * best_share - fit.model[pf.PHASE]
    wander = math.hypot(WANDER_WIDTHS * width, UNCORRECTED_WANDER_DAYS / period_days * (not epochs.is_corrected))
    fields = {
        "period_days": float(refined_days),
        "period_err_days": float(math.hypot(ERROR_INFLATION * drift_err, 2 * wander) / span_days * period_days**2),
        "primary_minimum_jd": float(
            MJD_ZERO_JD + middle_mjd + best_days - (phase_then - np.rint(phase_then)) * refined_days
        ),
        "primary_minimum_err_days": float(math.hypot(ERROR_INFLATION * phase_err, wander) * period_days),
    }
    # Over the span the minima stray from a line by a quarter of the bend, of which spots could explain a little.
    bend_err = math.hypot(ERROR_INFLATION * bend_err, SPOT_SHIFT_WIDTHS * width / CHANGE_SIGMAS)
    if abs(bend) > CHANGE_SIGMAS * bend_err and _nights_in_eclipse(epochs, fit) >= MIN_CHANGE_NIGHTS:
        bend += _remaining_bend(epochs, fit, bend, terms[2], groups)
        s_per_year = 2 * (period_days / span_days) ** 2 * DAY_S * YEAR_DAYS
        fields["period_change_s_per_year"] = float(f"{bend * s_per_year:.3g}")
        fields["period_change_err_s_per_year"] = float(f"{bend_err * s_per_year:.2g}")
    return fields


def _nights_in_eclipse(epochs: Epochs, fit: Fit) -> int:
    return int(np.count_nonzero(np.bincount(epochs.night, fit.covered[0] + fit.covered[1])))


def _remaining_bend(epochs: Epochs, fit: Fit, bend: float, curve: Floats, groups: Ints) -> float:
    """A straight ephemeris smears the eclipses and doubts the epochs that stray most, so it finds too little."""
    arrays = (epochs.phase - bend * curve, epochs.span_share, epochs.flux, epochs.weight)
    return _timing(pf.fit_profiles(*arrays, fit.model, fit.centre(1) == 0.5), curve, groups)[0]


def _timing(fit: Fit, term: Floats, groups: Ints) -> tuple[float, float]:
    return sums.timing(term, fit.slopes[pf.PHASE], fit.residual, fit.trust, fit.variance, groups)
