"""Describe each candidate period by how well eclipses, and how well a smooth wave, fit its fold."""

import numpy as np

from rochelobe.filters.search import eclipse_fit as fit
from rochelobe.filters.search.eclipse_fit import Fold, f4, fit_eclipses, new_fold, sine
from rochelobe.filters.search.kernel import kernel, part, work_rows
from rochelobe.filters.search.least_squares import SOLUTION, STIFFNESS, dot, new_system, solve
from rochelobe.filters.search.series import Series
from rochelobe.schemas.arrays import Floats, Floats32, Ints
from rochelobe.schemas.astro.passbands import blueness_of

HARMONICS = 6
OUTLIER_SIGMAS = 3.5
COVERAGE_BINS = 20
MIDDLE_OF_BELL = 0.6  # leaves the test of flatness blind to errors of depth

CANDIDATE = np.dtype(
    [
        ("frequency", "f8"),  # orbits a day
        ("model", "f8", fit.PARAMETERS),  # indexed by the names in eclipse_fit
        ("errors", "f8", fit.PARAMETERS),
        ("extremes", "f8", 3),  # the fitted flux at the primary minimum, the secondary one and the maximum between
        ("robust_variance", "f8"),  # of the residuals from the eclipses, outliers discounted
        ("variance", "f8"),
        ("absolute_residual", "f8"),
        ("residual_correlation", "f8"),  # between successive epochs
        ("in_primary", "f8"),  # effective numbers of epochs
        ("in_secondary", "f8"),
        ("primary_misfit", "f8"),  # mean squared residual within the eclipse
        ("eclipses_seen", "f8"),  # separate ones, each with an epoch that is clearly faint
        ("eclipses_denied", "f8"),  # epochs in eclipse that are far too bright
        ("stray_dips", "f8"),
        ("stray_flares", "f8"),
        ("coverage", "f8"),  # share of the phase bins with an epoch
        ("clumping", "f8", 2),  # of the epochs in phase, once and twice a turn: near 1 at an alias of the cadence
        ("harmonics", "f8", 2 * HARMONICS),  # cosine and sine amplitudes in turn, about the primary minimum
        ("harmonic_mean", "f8"),
        ("harmonic_variance", "f8"),
        ("harmonic_absolute_residual", "f8"),
        ("flatness", "f8", 2),  # sigmas by which the middle of each eclipse is brighter than a bell's
        ("amplitude_change", "f8"),  # chi-squared: spots and pulsations come and go over the years, and orbits do not
        ("phase_change", "f8"),
        ("colour", "f8"),  # the growth of the log of the amplitude with blueness
        ("colour_precision", "f8"),  # one over its variance; zero unless two bands are known by name
    ]
)


def describe(series: Series, flux: Floats32, dips: np.ndarray, max_drift: float = 1.0) -> tuple[np.ndarray, Floats32]:
    """Two of `CANDIDATE` for each of `dips`, at half its period and at the whole, and the groups' gains for each.

    The fit may move a dip's frequency by `max_drift` turns over the span.
    """
    candidates, gains = np.zeros(2 * len(dips), CANDIDATE), np.empty((2 * len(dips), series.n_groups), f4)
    named = [blueness_of(name) for name in series.band_names.tolist()]
    blueness = np.array([[value or 0.0 for value in named], [value is not None for value in named]], f4)
    blueness = blueness.take(series.band, axis=1)
    _describe(series.days, flux, series.weight, series.group, blueness, dips, max_drift, candidates, gains)
    return candidates, gains


@kernel
def fitted_flux(days: Floats, candidates: np.ndarray, row: int) -> Floats32:
    """By the better of a candidate's two models, as a deviation from the level."""
    candidate, flux = candidates[row], np.zeros(len(days), f4)
    model, is_smooth = candidate["model"], candidate["harmonic_variance"] < candidate["variance"]
    for i in range(len(days)):
        phase = days[i] * candidate["frequency"] - model[fit.PHASE]
        phase -= np.floor(phase)
        if is_smooth:
            flux[i] = candidate["harmonic_mean"]
            for term in range(2 * HARMONICS):
                flux[i] += candidate["harmonics"][term] * sine(f4((term // 2 + 1) * phase + 0.25 * (1 - term % 2)))
        else:
            flux[i] = fit.model_flux(model, phase) - 1
    return flux


@kernel
def _describe(
    days: Floats,
    flux: Floats32,
    weight: Floats32,
    group: Ints,
    blueness: Floats32,
    dips: np.ndarray,
    max_drift: float,
    candidates: np.ndarray,
    gains: Floats32,
) -> None:
    fold = new_fold(weight, group, gains.shape[1])
    waves, system = work_rows(2 * HARMONICS + 1, len(days)), new_system(2 * HARMONICS + 1)
    _fit_each(days, flux, blueness, dips, max_drift, fold, waves, system, candidates, gains)


@part
def _fit_each(
    days: Floats,
    flux: Floats32,
    blueness: Floats32,
    dips: np.ndarray,
    max_drift: float,
    fold: Fold,
    waves: Floats32,
    system: Floats,
    candidates: np.ndarray,
    gains: Floats32,
) -> None:
    for i in range(len(days)):
        fold.span_share[i] = days[i] / (days[-1] - days[0])
    for row in range(len(candidates)):
        candidate, dip, times = candidates[row], dips[row // 2], 2 - row % 2
        frequency, model = times * dip["frequency"], candidate["model"]
        model[fit.PHASE], model[fit.SEPARATION] = times * dip["phase"], 0.5
        model[fit.LOG_WIDTH] = np.log(min(fit.WIDTH_PER_BOX * times * dip["width"], fit.MAX_WIDTH))
        for i in range(len(days)):
            fold.turns[i] = days[i] * frequency - np.floor(days[i] * frequency)
            fold.flux[i] = flux[i]
        for j in range(len(fold.gains)):
            fold.gains[j] = 1
        candidate["robust_variance"] = fit_eclipses(fold, model, candidate["errors"], max_drift * times)
        candidate["frequency"] = frequency + model[fit.DRIFT] / (days[-1] - days[0])
        for j in range(len(fold.gains)):
            gains[row, j] = fold.gains[j]
        _measure_extremes(model, candidate["extremes"])
        _measure_residuals(days, fold, candidate)
        _measure_flatness(fold, candidate)
        _fit_harmonics(fold, waves, system, candidate)
        _measure_changes(fold, candidate)
        _measure_colour(fold, blueness, candidate)


@part
def _measure_extremes(model: Floats, extremes: Floats) -> None:
    separation = model[fit.SEPARATION]
    for index, phase in enumerate((0.0, separation, separation / 2 + (0.5 if separation < 0.5 else 0.0))):
        extremes[index] = max(fit.model_flux(model, phase), fit.FAINTEST_FLUX)


@part
def _measure_residuals(days: Floats, fold: Fold, candidate: np.void) -> None:
    model, count = candidate["model"], len(days)
    noise, width = np.sqrt(candidate["robust_variance"]), np.exp(model[fit.LOG_WIDTH])
    last_dip_day, filled = -1e9, 0
    for i in range(count):
        primary, secondary = -fold.slopes[fit.PRIMARY, i], -fold.slopes[fit.SECONDARY, i]
        dip = model[fit.PRIMARY] * primary + model[fit.SECONDARY] * secondary
        scaled = fold.residual[i] * np.sqrt(fold.weight[i])
        candidate["absolute_residual"] += abs(scaled) / count
        candidate["in_primary"] += primary
        candidate["in_secondary"] += secondary
        candidate["primary_misfit"] += primary * scaled * scaled
        filled |= 1 << (int((fold.phase[i] + 1) * COVERAGE_BINS) % COVERAGE_BINS)
        in_eclipse = dip > 2 * noise
        if in_eclipse and fold.residual[i] < dip / 2:
            candidate["eclipses_seen"] += (days[i] - last_dip_day) * candidate["frequency"] > 2 * width
            last_dip_day = days[i]
        elif in_eclipse and scaled > 2 * noise:
            candidate["eclipses_denied"] += 1
        if not in_eclipse:
            candidate["stray_dips"] += scaled < -OUTLIER_SIGMAS * noise
            candidate["stray_flares"] += scaled > OUTLIER_SIGMAS * noise
    for j in range(COVERAGE_BINS):
        candidate["coverage"] += (filled >> j & 1) / COVERAGE_BINS
    candidate["primary_misfit"] /= candidate["in_primary"] + 1
    candidate["variance"] = dot(fold.residual, fold.residual, fold.weight) / count + fit.MIN_VARIANCE
    lagged = dot(fold.residual[1:], fold.residual[:-1], fold.trust[1:])
    candidate["residual_correlation"] = lagged / count / candidate["robust_variance"]


@part
def _measure_flatness(fold: Fold, candidate: np.void) -> None:
    for index in range(2):
        excess = power = f4(0)
        for i in range(len(fold.flux)):
            bell = -fold.slopes[fit.PRIMARY + index, i]
            middle = bell * (bell * bell * bell * bell - f4(MIDDLE_OF_BELL))
            excess += fold.trust[i] * middle * fold.residual[i]
            power += fold.trust[i] * middle * middle
        candidate["flatness"][index] = excess / np.sqrt((power + 0.01) * candidate["robust_variance"])


@part
def _measure_changes(fold: Fold, candidate: np.void) -> None:
    """Regress what the smooth wave leaves on that wave, and on the slope of the fold, times polynomials of time."""
    for order in range(1, 4):
        by_wave = wave_power = by_slope = slope_power = f4(1e-12)
        for i in range(len(fold.flux)):
            time = fold.span_share[i]
            term = time if order == 1 else time * time - f4(1 / 12) if order == 2 else time * (time * time - f4(0.15))
            wave, slope = term * (fold.residual[i] - fold.flux[i]), term * fold.slopes[fit.PHASE, i]
            left = fold.trust[i] * fold.flux[i]
            by_wave, wave_power = by_wave + wave * left, wave_power + fold.trust[i] * wave * wave
            by_slope, slope_power = by_slope + slope * left, slope_power + fold.trust[i] * slope * slope
        candidate["amplitude_change"] += by_wave**2 / wave_power / candidate["harmonic_variance"]
        candidate["phase_change"] += by_slope**2 / slope_power / candidate["harmonic_variance"]


@part
def _fit_harmonics(fold: Fold, waves: Floats32, system: Floats, candidate: np.void) -> None:
    """Leaves the residual in `fold.flux`, and the flux about its mean in `fold.residual`."""
    count, terms = len(fold.weight), 2 * HARMONICS
    stiffness = system[STIFFNESS]
    stiffness[terms] = 1e-3
    noise_share = candidate["variance"] / (dot(fold.flux, fold.flux, fold.weight) / count + fit.MIN_VARIANCE)
    for i in range(count):
        waves[terms, i] = 1
    for term in range(terms):
        harmonic, quarter = f4(term // 2 + 1), f4(0.25 * (1 - term % 2))
        stiffness[term] = noise_share * harmonic * harmonic / 4
        for i in range(len(fold.flux)):
            waves[term, i] = sine(harmonic * fold.phase[i] + quarter)
        if term < 2 * len(candidate["clumping"]):
            mean = dot(waves[term], waves[terms], fold.weight) / count
            candidate["clumping"][term // 2] += mean * mean
    solve(waves, fold.flux, fold.trust, system)
    candidate["harmonic_mean"] = system[SOLUTION, terms]
    for i in range(count):
        fold.residual[i] = fold.flux[i] - f4(system[SOLUTION, terms])
    for term in range(terms + 1):
        amplitude = f4(system[SOLUTION, term])
        if term < terms:
            candidate["harmonics"][term] = amplitude
        for i in range(count):
            fold.flux[i] -= amplitude * waves[term, i]
    candidate["harmonic_variance"] = dot(fold.flux, fold.flux, fold.weight) / count + fit.MIN_VARIANCE
    absolute = f4(0)
    for i in range(count):
        absolute += abs(fold.flux[i]) * np.sqrt(fold.weight[i])
    candidate["harmonic_absolute_residual"] = absolute / count


@part
def _measure_colour(fold: Fold, blueness: Floats32, candidate: np.void) -> None:
    """Regress what the smooth wave leaves on that wave times blueness. `blueness[1]` is 1 where it is known."""
    power = first = second = left = left_in_blue = f4(0)
    for i in range(len(fold.weight)):
        wave, blue = fold.residual[i] - fold.flux[i], blueness[0, i]
        trusted = blueness[1, i] * fold.trust[i] * wave
        power += trusted * wave
        first += trusted * wave * blue
        second += trusted * wave * blue * blue
        left += trusted * fold.flux[i]
        left_in_blue += trusted * fold.flux[i] * blue
    leverage = second - first * first / (power + 1e-12)
    if leverage > 1e-3 * power + 1e-12:
        candidate["colour"] = (left_in_blue - left * first / power) / leverage
        variance = max(candidate["harmonic_variance"] - candidate["colour"] ** 2 * leverage / len(fold.weight), 1e-6)
        candidate["colour_precision"] = leverage / variance
