"""Stars of a chosen shape, as the alerts that tell of them."""

import numpy as np

from rochelobe.schemas.light_curve import MJD_ZERO_JD
from tests.support.alerts import ztf_message, ztf_row


def random_mjd(count, start=59000, span_days=600):
    rng = np.random.default_rng(start)
    return np.sort(start + rng.integers(0, span_days, count) + rng.uniform(0.1, 0.4, count))


def star_alert(object_id, shape, period_days, mjd, ra_deg=150.0):
    """One ZTF alert with all these epochs. `shape` gives the flux, about 1, at each phase."""
    flux = shape(mjd / period_days % 1) + np.random.default_rng(0).normal(0, 0.01, len(mjd))
    mag = 17 - 2.5 * np.log10(np.maximum(flux - 0.2, 1e-3) / 0.2)
    rows = [
        ztf_row(jd=float(day + MJD_ZERO_JD), fid=1 + n % 2, ra=ra_deg, magnr=17.0, magpsf=float(m), sigmapsf=0.015)
        for n, (day, m) in enumerate(zip(mjd, mag, strict=True))
    ]
    return ztf_message(rows[-1], rows[:-1] or None, object_id)


def dwarf_nova_alert(object_id, mjd, ra_deg=150.0):
    """Three magnitudes up for the first five days of every forty, with flickering between."""
    flickering = np.random.default_rng(1).normal(0, 0.08, len(mjd))
    outbursts = lambda phase: 1 + flickering + 15 * np.exp(-phase * 40 / 4) * (phase < 0.2)  # noqa: E731
    return star_alert(object_id, outbursts, 40.0, mjd, ra_deg)
