"""Dwarf novae, and the other stars that brighten now and then. These are typical shapes, not physical models."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from rochelobe.models.simulation.impostors import Explosion, draw_impostor
from rochelobe.models.simulation.star import DEFAULT_EPOCH_MJD, Star, Variation, log_uniform
from rochelobe.schemas.arrays import Floats

REACH_DAYS = 8000.0  # events are drawn this far to each side of a star's epoch
SUPEROUTBURST_SHARE = (0.1, 0.35)
ECLIPSING_SHARE = 0.15


@dataclass(frozen=True, slots=True, eq=False)
class Bursts:
    """Each rises, keeps to a sloping plateau and falls, all straight in magnitudes. Arrays have a value for each."""

    onset_mjd: Floats  # ascending
    height_mag: Floats
    plateau_days: Floats
    rise_days: float
    plateau_mag_per_day: float
    fall_mag_per_day: float
    chromaticity: float

    def __call__(self, mjd: Floats, colour: Floats) -> Floats:
        latest = np.maximum(self.onset_mjd.searchsorted(mjd) - 1, 0)
        height = np.maximum(self._height(mjd, latest), self._height(mjd, np.maximum(latest - 1, 0)))
        return np.asarray(-height * np.exp(self.chromaticity * colour))

    def _height(self, mjd: Floats, which: np.ndarray) -> Floats:
        days, plateau_days = mjd - self.onset_mjd[which] - self.rise_days, self.plateau_days[which]
        fallen = self.plateau_mag_per_day * days.clip(0, plateau_days)
        fallen += self.fall_mag_per_day * np.maximum(days - plateau_days, 0)
        risen: Floats = self.height_mag[which] * (1 + np.minimum(days, 0) / self.rise_days)
        return np.asarray(np.maximum(risen - fallen, 0))


def _onsets_mjd(rng: Generator, epoch_mjd: float, spacing_days: float, regularity: float) -> Floats:
    """One of them is shortly after the epoch. A `regularity` of one is random."""
    count = int(REACH_DAYS / spacing_days) + 2
    onsets = np.cumsum(rng.gamma(regularity, spacing_days / regularity, 2 * count))
    return np.asarray(onsets - onsets[count] + epoch_mjd + rng.uniform(0, 30))


def _flickering(rng: Generator, size_mag: float, time_scales_days: tuple[float, float]) -> Callable[[Floats], Floats]:
    frequency = np.exp(-rng.uniform(np.log(time_scales_days[0]), np.log(time_scales_days[1]), 24))
    phase = rng.uniform(0, 2 * np.pi, len(frequency))
    return lambda mjd: size_mag * np.sqrt(2) * np.sin(2 * np.pi * np.outer(mjd, frequency) + phase).sum(axis=1) / 5


def draw_dwarf_nova(
    rng: Generator,
    r_mag: float,
    epoch_mjd: float = DEFAULT_EPOCH_MJD,
    spacing_days: float | None = None,
    eclipsing: bool | None = None,
) -> Star:
    """`r_mag` is its quiescent level. The rarer its outbursts, the higher they are (Kukarkin and Parenago's rule)."""
    spacing_days = spacing_days or log_uniform(rng, 8, 1500)
    eclipsing = rng.random() < ECLIPSING_SHARE if eclipsing is None else eclipsing
    is_short = rng.random() < (0.9 if spacing_days > 200 else 0.55)  # under the period gap, with superoutbursts
    period_days = log_uniform(rng, 0.055, 0.09) if is_short else log_uniform(rng, 0.13, 0.45)
    onset_mjd = _onsets_mjd(rng, epoch_mjd, spacing_days, regularity=log_uniform(rng, 3, 30))
    height_mag = max(rng.normal(0.8 + 1.5 * np.log10(spacing_days), 0.7), 1.2)
    is_long = rng.random(len(onset_mjd)) < (1 if spacing_days > 500 else rng.uniform(*SUPEROUTBURST_SHARE))
    bursts = Bursts(
        onset_mjd,
        height_mag + rng.normal(0, 0.25, len(onset_mjd)) + is_long * (0.7 if is_short else 0.2),
        np.where(is_long, rng.uniform(8, 22), rng.uniform(0.2, 2.5)) * rng.uniform(0.7, 1.3, len(onset_mjd)),
        rise_days=rng.uniform(0.4, 1.5) if is_short else rng.uniform(1, 5),
        plateau_mag_per_day=rng.uniform(0.05, 0.15),
        fall_mag_per_day=rng.lognormal(0, 0.2) / (0.53 * (24 * period_days) ** 0.84),  # Bailey's relation
        chromaticity=rng.normal(0.1, 0.06),
    )
    flicker, zero_mjd = (
        _flickering(rng, log_uniform(rng, 0.04, 0.25), (0.003, 500)),
        epoch_mjd + rng.uniform(0, period_days),
    )
    depth_mag, width = rng.uniform(0.8, 2.2) * eclipsing, rng.uniform(0.025, 0.04)

    def variation(mjd: Floats, colour: Floats) -> Floats:
        phase, burst = ((mjd - zero_mjd) / period_days + 0.5) % 1 - 0.5, bursts(mjd, colour)
        return np.asarray(burst + flicker(mjd) / (1 - burst) + depth_mag * np.exp(-0.5 * (phase / width) ** 2))

    return Star(
        label="semi_detached" if eclipsing else "not_eclipsing",
        kind="dwarf_nova",
        period_days=period_days,
        r_mag=r_mag,
        g_minus_i_mag=rng.normal(0.2 if is_short else 0.7, 0.25),
        variation=variation,
        primary_minimum_mjd=zero_mjd if eclipsing else None,
    )


def _flares(rng: Generator, epoch_mjd: float) -> Variation:
    onset_mjd = _onsets_mjd(rng, epoch_mjd, log_uniform(rng, 0.7, 8), regularity=1)
    heights_mag = rng.exponential(rng.uniform(0.4, 1.2), len(onset_mjd))
    return Bursts(onset_mjd, heights_mag, 0 * onset_mjd, 0.003, 0, log_uniform(rng, 15, 80), chromaticity=0.9)


def _young_star(rng: Generator, epoch_mjd: float) -> Variation:
    """Irregular on all time scales, with eruptions of months or dimmings by dust."""
    onset_mjd = _onsets_mjd(rng, epoch_mjd, log_uniform(rng, 400, 3000), regularity=2)
    size_mag, count = rng.uniform(0.3, 3), len(onset_mjd)
    heights_mag, plateau_days = size_mag * rng.uniform(0.4, 1, count), log_uniform(rng, 40, 400) * np.ones(count)
    bursts = Bursts(onset_mjd, heights_mag, plateau_days, log_uniform(rng, 25, 200), 0.002, size_mag / 100, 0.25)
    flicker, sign = _flickering(rng, log_uniform(rng, 0.04, 0.3), (1, 2000)), rng.choice([1, 1, -1])
    return lambda mjd, colour: sign * bursts(mjd, colour) + flicker(mjd)


def _supernova(rng: Generator, epoch_mjd: float) -> Variation:
    """From a host that outshines it to none at all."""
    rise_days, fall_days = rng.uniform(1.5, 5), log_uniform(rng, 12, 100)
    explosion = Explosion(epoch_mjd + rng.uniform(0, 30), rise_days, fall_days, log_uniform(rng, 0.003, 1))
    return lambda mjd, colour: explosion(mjd, colour) + 2.5 * np.log10(explosion.host_share)


def _microlensing(rng: Generator, epoch_mjd: float) -> Variation:
    peak_mjd, crossing_days, nearest = epoch_mjd + rng.uniform(0, 30), log_uniform(rng, 10, 120), rng.uniform(0.02, 0.6)

    def variation(mjd: Floats, _colour: Floats) -> Floats:
        squared = nearest**2 + ((mjd - peak_mjd) / crossing_days) ** 2
        return np.asarray(-2.5 * np.log10((squared + 2) / np.sqrt(squared * (squared + 4))))

    return variation


def _blazar(rng: Generator, epoch_mjd: float) -> Variation:
    agn, gain = draw_impostor(rng, "agn", 0, epoch_mjd).variation, rng.uniform(1.5, 4)
    return lambda mjd, colour: gain * agn(mjd, colour)


_MODELS = {
    "flare_star": _flares,
    "young_star": _young_star,
    "supernova": _supernova,
    "microlensing": _microlensing,
    "blazar": _blazar,
}
BRIGHTENING_KINDS = tuple(_MODELS)


def draw_brightening(rng: Generator, kind: str, r_mag: float, epoch_mjd: float = DEFAULT_EPOCH_MJD) -> Star:
    """One of `BRIGHTENING_KINDS`, none of which is a CV. `r_mag` is its usual level."""
    return replace(draw_impostor(rng, "constant", r_mag), kind=kind, variation=_MODELS[kind](rng, epoch_mjd))
