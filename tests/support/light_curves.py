"""Light curves of known shape on a ground-based cadence, made without the product's own simulator."""

from dataclasses import replace

import numpy as np

from rochelobe.schemas.light_curve import LightCurve

MINIMUM_MJD = 60123.4567
LEVEL_NJY = {"g": 4e5, "r": 9e5}


def eclipses(primary, secondary, width, separation=0.5, wave=0.0, spot=0.0, hump=0.0):
    """Gaussian eclipses, which the product's own model only resembles."""

    def flux(phase):
        dips = [np.exp(-(((phase - centre + 0.5) % 1 - 0.5) ** 2) / (2 * width**2)) for centre in (0, separation)]
        smooth = -wave * (1 + np.cos(4 * np.pi * phase)) + spot * np.sin(2 * np.pi * phase)
        return 1 - primary * dips[0] - secondary * dips[1] + smooth - hump * np.cos(2 * np.pi * phase)

    return flux


DETACHED = eclipses(0.35, 0.24, 0.016)
ECCENTRIC = eclipses(0.4, 0.3, 0.013, separation=0.36)
ALGOL = eclipses(0.72, 0.05, 0.035, wave=0.02)
CONTACT = eclipses(0.2, 0.17, 0.05, wave=0.12)
REFLECTING = eclipses(0.15, 0.03, 0.018, hump=0.12)


def rr_lyrae(phase):
    return np.interp(phase, [0, 0.15, 0.45, 0.85, 1], [0.7, 1.45, 0.95, 0.72, 0.7])


def observed(shape, period_days, epochs=200, span_days=900, noise=0.012, seed=0):
    rng = np.random.default_rng(seed)
    nights = np.flatnonzero(np.arange(span_days) % 365 < 250)
    mjd = np.sort(59800 + rng.choice(nights, epochs) + rng.uniform(0.1, 0.4, epochs))
    band = rng.choice(list(LEVEL_NJY), epochs)
    level = np.array([LEVEL_NJY[name] for name in band])
    flux = level * (shape((mjd - MINIMUM_MJD) / period_days % 1) + rng.normal(0, noise, epochs))
    return LightCurve("star", mjd, band, flux, noise * level, np.zeros(epochs, bool))


def as_alerts(curve, reference=0.98, threshold=0.06):
    """Limits, ten times too hopeful, wherever the star is near its reference."""
    reference_njy = reference * np.array([LEVEL_NJY[name] for name in curve.band])
    hidden = np.abs(curve.flux_njy / reference_njy - 1) < threshold
    flux = np.where(hidden, reference_njy, curve.flux_njy)
    error = np.where(hidden, threshold * reference_njy / 10, curve.flux_err_njy)
    return LightCurve(curve.object_id, curve.mjd, curve.band, flux, error, hidden)


def coloured(curve, growth):
    """With an amplitude that grows by e ** `growth` from i to g, in a curve of g and r."""
    level = np.array([LEVEL_NJY[name] for name in curve.band])
    excess = curve.flux_njy / level - 1
    return replace(curve, flux_njy=level * (1 + excess * np.exp(0.625 * growth * (curve.band == "g"))))


def dimmed(curve, mag):
    return replace(curve, flux_njy=curve.flux_njy * 10 ** (-0.4 * mag))


def watched(shape, period_days, span_days, seed=0):
    """Every half hour without a gap, as from space."""
    mjd = 59800 + np.arange(0, span_days, 1 / 48)
    flux = shape((mjd - MINIMUM_MJD) / period_days % 1) + np.random.default_rng(seed).normal(0, 0.002, len(mjd))
    return LightCurve("star", mjd, np.full(len(mjd), "TESS"), 1e6 * flux, np.full(len(mjd), 2e3), mjd < 0)


def drift_turns(found_days, true_days, curve):
    return np.abs(1 / found_days - 1 / true_days) * np.ptp(curve.mjd)


def dwarf_nova(seed, eclipsing, epochs=250):
    """A flickering CV with an orbital hump, slow changes and outbursts; and its period."""
    rng = np.random.default_rng([seed, 1])
    period_days = 0.055 * (0.3 / 0.055) ** rng.random()
    depth = rng.uniform(0.5, 0.9) * eclipsing
    shape = eclipses(depth, 0, rng.uniform(0.018, 0.04), wave=rng.uniform(0, 0.04), spot=-rng.uniform(0, 0.1))
    curve = observed(shape, period_days, epochs, noise=rng.uniform(0.02, 0.06), seed=seed)
    since_outburst_days = (curve.mjd + rng.uniform(0, 300)) % rng.uniform(30, 200)
    outburst_mag = rng.uniform(2, 5) * np.clip(2 - 2 * since_outburst_days / rng.uniform(4, 20), 0, 1)
    slow_mag = rng.uniform(0, 0.25) * np.sin(curve.mjd / rng.uniform(30, 200))
    brightening = 10 ** (0.4 * (outburst_mag + slow_mag + rng.normal(0, rng.uniform(0.05, 0.2), epochs)))
    return replace(curve, flux_njy=curve.flux_njy * brightening, is_cv=True), period_days
