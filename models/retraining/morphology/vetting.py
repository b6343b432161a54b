"""A catalogue's period against the star's whole curve: many are rounded, some are aliases, and some are missing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rochelobe.filters.gate import searchable_series, why_not_searchable
from rochelobe.filters.search.periods import search_periods
from rochelobe.filters.search.shortlist import SAME_PEAK_TURNS
from rochelobe.models.retraining.morphology.stars import LabelledStar

CLEAR_LOG_LIKELIHOOD = 12.0  # by which the curve must prefer a period to each unrelated one


def with_periods(stars: Sequence[LabelledStar], periods: Sequence[tuple[float | None, bool]]) -> list[LabelledStar]:
    return [
        replace(star, period_days=period_days, period_trusted=is_trusted)
        for star, (period_days, is_trusted) in zip(stars, periods, strict=True)
    ]


def confirmed(listed: LabelledStar, vetted: LabelledStar) -> LabelledStar:
    """Without a period unless the listed one held: the curve's own may be twice the orbit, and fold as twins."""
    has_held = np.isclose(listed.period_days or np.nan, vetted.period_days or np.nan, rtol=0.01)
    return vetted if has_held else replace(vetted, period_days=None)


def vetted_period(star: LabelledStar) -> tuple[float | None, bool]:
    """A binary's orbit, and whether it is trusted not to be a half or a double."""
    as_listed = replace(star.curve, period_days=star.period_days)
    if not star.is_binary or why_not_searchable(as_listed) or isinstance(series := searchable_series(star.curve), str):
        return star.period_days, star.period_trusted
    fits = search_periods(series).candidates
    if given_days := star.period_days:
        given = search_periods(series, given_days).candidates[1:]
        fits, given_days = np.concatenate([fits, given]), 1 / float(given["frequency"][0])
    turns, misfit = fits["frequency"] * series.span_days, len(series) / 2 * np.log(fits["variance"])
    best = misfit.argmin()
    is_kin = (np.abs(turns * [[1 / 3], [0.5], [1], [2], [3]] - turns[best]) < 2 * SAME_PEAK_TURNS).any(axis=0)
    if (given_days and is_kin[-1]) or (misfit[~is_kin] < misfit[best] + CLEAR_LOG_LIKELIHOOD).any():
        return given_days, star.period_trusted
    return 1 / float(fits["frequency"][best]), False
