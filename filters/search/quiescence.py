"""A cataclysmic variable between its outbursts, where its eclipses can be folded."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from rochelobe.filters.search.series import usable_rows
from rochelobe.schemas.light_curve import LightCurve

QUIET_QUANTILE = 0.3  # above the eclipses, and below the outbursts of a star that is up half the time
OUTBURST_FACTOR = 2.2
STATE_EPOCHS = 25


def quiescent(curve: LightCurve) -> LightCurve:
    """Outbursts become NaN, and slow changes of state are divided out of the rest."""
    flux, error = np.full((2, len(curve)), np.nan)
    usable = usable_rows(curve)
    for band in np.unique(curve.band[usable]):
        rows = usable[(curve.band[usable] == band) & (curve.flux_njy[usable] > 0)]
        if len(rows):
            quiet = np.quantile(curve.flux_njy[rows], QUIET_QUANTILE, method="lower")
            rows = rows[curve.flux_njy[rows] / OUTBURST_FACTOR < quiet]
            state = median_filter(curve.flux_njy[rows], STATE_EPOCHS, mode="mirror")
            with np.errstate(over="ignore"):
                flux[rows], error[rows] = curve.flux_njy[rows] / state, curve.flux_err_njy[rows] / state
    return replace(curve, flux_njy=flux, flux_err_njy=error)


def outburst_epochs(curve: LightCurve) -> int:
    rows = usable_rows(curve)
    return int(np.count_nonzero((curve.flux_njy[rows] > 0) & np.isnan(quiescent(curve).flux_njy[rows])))
