"""Stars that are not eclipsing binaries. These are descriptions of typical shapes, not physical models."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from rochelobe.models.simulation.star import DEFAULT_EPOCH_MJD, Star, Variation, log_uniform
from rochelobe.schemas.arrays import Floats

RANDOM_WALK_TERMS = 120
RANDOM_WALK_CYCLES_PER_DAY = (1e-4, 2.0)


@dataclass(frozen=True, slots=True, eq=False)
class Waves:
    """A sum of sinusoids, stronger in the blue by a factor of e ** `chromaticity` from i to g."""

    cycles_per_day: Floats
    amplitude_mag: Floats
    phase_rad: Floats
    chromaticity: float

    def __call__(self, mjd: Floats, colour: Floats) -> Floats:
        waves = np.sin(2 * np.pi * np.outer(mjd, self.cycles_per_day) + self.phase_rad)
        return np.asarray(waves @ self.amplitude_mag * np.exp(self.chromaticity * colour))


@dataclass(frozen=True, slots=True)
class Explosion:
    """An exponential rise and fall (Bazin et al. 2009) on a steady host, fading sooner in the blue."""

    onset_mjd: float
    rise_days: float
    fall_days: float
    host_share: float

    def __call__(self, mjd: Floats, colour: Floats) -> Floats:
        days = mjd - self.onset_mjd
        fall_days = self.fall_days * np.exp(-0.4 * colour)
        flux = 2 * np.exp(-days / fall_days - np.logaddexp(0, -days / self.rise_days))
        return np.asarray(-2.5 * np.log10(self.host_share + flux))


# What a model draws: the variation, and its period if it has one.
Drawn = tuple[Variation, float | None]


def _unrelated_waves(rng: Generator, cycles_per_day: ArrayLike, amplitude_mag: ArrayLike, chromaticity: float) -> Waves:
    frequency = np.asarray(cycles_per_day, float)
    return Waves(frequency, np.asarray(amplitude_mag, float), rng.uniform(0, 2 * np.pi, frequency.size), chromaticity)


@dataclass(frozen=True, slots=True)
class Pulsator:
    """A sine series with the Fourier ratios and phase differences that are typical of a class."""

    period_days: tuple[float, float]
    fundamental_mag: tuple[float, float]
    ratios: tuple[float, ...]
    phases_rad: tuple[float, ...]
    modulated_share: float  # with the Blazhko effect or a second mode
    second_frequency_ratio: tuple[float, float]

    def __call__(self, rng: Generator, _epoch_mjd: float) -> Drawn:
        period_days = log_uniform(rng, *self.period_days)
        order = np.arange(len(self.ratios) + 1)
        amplitude = log_uniform(rng, *self.fundamental_mag) * np.r_[1, self.ratios] * rng.uniform(0.7, 1.1) ** order
        phase = np.r_[0, self.phases_rad] + order * rng.normal(0, 0.15) + (order + 1) * rng.uniform(0, 2 * np.pi)
        second_amplitude = amplitude[0] * rng.uniform(0.1, 0.4) * (rng.random() < self.modulated_share)
        waves = Waves(
            cycles_per_day=np.r_[order + 1, rng.uniform(*self.second_frequency_ratio)] / period_days,
            amplitude_mag=np.r_[amplitude, second_amplitude],
            phase_rad=np.r_[phase, rng.uniform(0, 2 * np.pi)],
            chromaticity=rng.normal(0.55, 0.06),
        )
        return waves, period_days


def _rotator(rng: Generator, _epoch_mjd: float) -> Drawn:
    """Spots that drift and fade, as beats between close frequencies."""
    period_days = log_uniform(rng, 0.25, 30)
    drift_cycles_per_day = np.r_[0, 0, rng.normal(0, 1 / 700, 3)]
    strength = np.r_[1, rng.uniform(0, [0.35, 0.5, 0.4, 0.2])]
    frequency = np.array([1, 2, 1, 1, 2]) / period_days + drift_cycles_per_day
    return _unrelated_waves(rng, frequency, log_uniform(rng, 0.02, 0.15) * strength, 0.35), period_days


def _long_period(rng: Generator, _epoch_mjd: float) -> Drawn:
    """From small semi-regular variables to Miras, whose amplitude grows with the period."""
    period_days = log_uniform(rng, 30, 500)
    frequency = np.r_[1, 2, rng.normal(1, 0.08, 2), rng.uniform(1.7, 2.1), rng.uniform(0.08, 0.15)] / period_days
    amplitude = (period_days / 300) ** 1.2 * log_uniform(rng, 0.4, 1.6) * np.r_[1, rng.uniform(0, 0.35, 5)]
    return _unrelated_waves(rng, frequency, amplitude, 0.45), period_days


def _agn(rng: Generator, _epoch_mjd: float) -> Drawn:
    """A damped random walk, built from its power spectrum so that it has one value at any time."""
    slowest, fastest = np.log(RANDOM_WALK_CYCLES_PER_DAY)
    frequency = np.exp(rng.uniform(slowest, fastest, RANDOM_WALK_TERMS))
    power = frequency / (1 + (2 * np.pi * frequency * log_uniform(rng, 30, 600)) ** 2)
    amplitude = log_uniform(rng, 0.08, 0.35) * np.sqrt(2 * power / power.sum())
    return _unrelated_waves(rng, frequency, amplitude, 0.3), None


def _supernova(rng: Generator, epoch_mjd: float) -> Drawn:
    onset_mjd = epoch_mjd + rng.uniform(-30, 30)
    return Explosion(onset_mjd, rng.uniform(1.5, 4.5), log_uniform(rng, 15, 80), log_uniform(rng, 0.05, 1)), None


def _constant(rng: Generator, _epoch_mjd: float) -> Drawn:
    return _unrelated_waves(rng, [], [], 0), None


_BLAZHKO, _OVERTONE = (1.003, 1.03), (1.28, 1.42)

# Each kind's model and its typical g - i.
_MODELS: dict[str, tuple[Callable[[Generator, float], Drawn], float]] = {
    "rrab": (
        Pulsator(
            (0.44, 0.78),
            (0.12, 0.36),
            (0.52, 0.37, 0.25, 0.17, 0.11, 0.07),
            (2.35, 5.0, 7.8, 10.6, 13.3, 16.0),
            0.3,
            _BLAZHKO,
        ),
        0.4,
    ),
    "rrc": (Pulsator((0.23, 0.43), (0.1, 0.24), (0.16, 0.08, 0.05), (3.1, 6.2, 9.5), 0.15, _BLAZHKO), 0.2),
    "delta_scuti": (Pulsator((0.04, 0.2), (0.02, 0.22), (0.35, 0.14, 0.06), (2.4, 5.0, 7.6), 0.4, _OVERTONE), 0.3),
    "cepheid": (Pulsator((1.0, 40.0), (0.1, 0.35), (0.4, 0.2, 0.1), (2.7, 5.5, 8.3), 0.05, _OVERTONE), 1.0),
    "rotator": (_rotator, 1.4),
    "long_period": (_long_period, 3.0),
    "agn": (_agn, 0.4),
    "supernova": (_supernova, 0.2),
    "constant": (_constant, 1.0),
}
IMPOSTOR_KINDS = tuple(_MODELS)


def draw_impostor(rng: Generator, kind: str, r_mag: float, epoch_mjd: float = DEFAULT_EPOCH_MJD) -> Star:
    """One of `IMPOSTOR_KINDS`. A supernova goes off within a month of `epoch_mjd`."""
    if kind not in _MODELS:
        raise ValueError(f"no impostor is called {kind!r}; there are {', '.join(IMPOSTOR_KINDS)}")
    model, g_minus_i_mag = _MODELS[kind]
    variation, period_days = model(rng, epoch_mjd)
    return Star(
        label="not_eclipsing",
        kind=kind,
        period_days=period_days,
        r_mag=r_mag,
        g_minus_i_mag=rng.normal(g_minus_i_mag, 0.2),
        variation=variation,
    )
