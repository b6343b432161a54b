"""From light curves to verdicts: gate, search, choose the period, classify the fold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import chunked

from rochelobe.filters.cores import CORES
from rochelobe.filters.gate import check_period_range, searchable_series
from rochelobe.filters.search.periods import Search, search_periods
from rochelobe.filters.search.quiescence import quiescent
from rochelobe.filters.search.series import Series
from rochelobe.models.morphology.decision import decide, other_period_days, within_physics
from rochelobe.models.morphology.measure import with_measurements
from rochelobe.models.morphology.model import CLASSES, MorphologyModel, read_morphology_card
from rochelobe.models.morphology.model import load_model as load_networks
from rochelobe.models.morphology.period import CV_TIME_STRETCH, Choice, choose_periods
from rochelobe.models.morphology.readings import preferred, second_reading
from rochelobe.models.networks import BATCH_SIZE
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve, njy_to_mag
from rochelobe.schemas.verdicts import MorphologyVerdict

CURVES_AT_ONCE = 16 * BATCH_SIZE  # searches run ahead of the networks, and their results fill memory


def classify_light_curves(
    curves: Sequence[LightCurve], model: Path | None = None, jobs: int = CORES, measure_undecided: bool = True
) -> list[MorphologyVerdict]:
    """One verdict for each curve, in order. `model` is a model folder; None is the shipped one."""
    version = read_morphology_card(model).version
    for period_range_days in {curve.period_range_days for curve in curves if curve.period_range_days}:
        check_period_range(period_range_days)
    verdicts: list[MorphologyVerdict] = []
    with ExitStack() as stack:
        each: Callable[..., Iterable[Search | str]] = map
        if jobs > 1 and len(curves) > 1:
            pool = ThreadPoolExecutor(jobs)
            stack.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        judged = partial(_judged, each=each, model=model, version=version, measure_undecided=measure_undecided)
        for many in chunked(curves, CURVES_AT_ONCE):
            plain = [replace(curve, is_cv=False) if curve.is_cv else curve for curve in many]
            first, retried = len(verdicts), {}
            for curve, (outcome, verdict) in zip(many, judged(plain), strict=True):
                if (reading := second_reading(curve, outcome, verdict)) is not None:
                    retried[len(verdicts)] = reading
                verdicts.append(verdict)
            for index, (_, second) in zip(retried, judged([*retried.values()]), strict=True):
                verdicts[index] = preferred(many[index - first], verdicts[index], second)
    return verdicts


def load_model(model: Path | None = None) -> MorphologyModel:
    """Ready to answer: it has judged a made-up binary, so that the first real one does not wait for the compiler."""
    mjd = np.cumsum(np.random.default_rng(0).uniform(0.1, 2, 80))
    flux, error, band = 2 - np.cos(8 * mjd) ** 20, np.full(len(mjd), 0.01), np.full(len(mjd), "r")
    classify_light_curves([LightCurve("", mjd, band, flux, error, flux > 2 - 1e-9)], model)
    return load_networks(model)


def gate_and_search(curve: LightCurve) -> Search | str:
    series = searchable_series(quiescent(curve) if curve.is_cv else curve)
    if isinstance(series, str):
        return series
    return search_periods(series, curve.period_days, CV_TIME_STRETCH if curve.is_cv else 1.0, curve.period_range_days)


def judge(
    folder: Path | None, batch: Sequence[tuple[LightCurve, Search]], measure_undecided: bool = True
) -> list[MorphologyVerdict]:
    model = load_networks(folder)
    choices = choose_periods(model.ranker, model.card.settings, [search for _, search in batch])
    probabilities = model.probabilities(choices)
    verdicts = [_verdict(model, c, choice, p) for (c, _), choice, p in zip(batch, choices, probabilities, strict=True)]
    return with_measurements(verdicts, choices, folder, measure_undecided)


def _judged(
    curves: Sequence[LightCurve],
    each: Callable[..., Iterable[Search | str]],
    model: Path | None,
    version: str,
    measure_undecided: bool,
) -> Iterator[tuple[Search | str, MorphologyVerdict]]:
    for batch in chunked(zip(curves, each(gate_and_search, curves), strict=True), BATCH_SIZE):
        passed = [(curve, outcome) for curve, outcome in batch if isinstance(outcome, Search)]
        judged = iter(judge(model, passed, measure_undecided) if passed else [])
        for curve, outcome in batch:
            yield outcome, next(judged) if isinstance(outcome, Search) else _waiting(curve, outcome, version)


def _waiting(curve: LightCurve, reason: str, version: str) -> MorphologyVerdict:
    usable = np.isfinite(curve.mjd) & np.isfinite(curve.flux_njy)
    jd = curve.mjd[usable] + MJD_ZERO_JD
    return MorphologyVerdict(
        **_identity(curve, version),
        label="undecided",
        reason=reason,
        n_detections=int(np.count_nonzero(usable & ~curve.is_limit)),
        n_limits=int(np.count_nonzero(usable & curve.is_limit)),
        first_epoch_jd=float(jd.min()) if len(jd) else None,
        last_epoch_jd=float(jd.max()) if len(jd) else None,
    )


def _identity(curve: LightCurve, version: str) -> dict[str, Any]:
    told = ("object_id", "survey", "ra_deg", "dec_deg", "time_system", "n_rows_left_out")
    return {name: getattr(curve, name) for name in told} | {"model_version": version, "median_mag": _median_mag(curve)}


def _median_mag(curve: LightCurve) -> float | None:
    """Limits count, at the reference flux: without them a detached binary would be as faint as its eclipses."""
    usable = np.isfinite(curve.flux_njy) & (curve.flux_njy > 0)
    if not (counts := Counter(curve.band[usable & ~curve.is_limit].tolist())):
        return None
    fluxes = np.sort(curve.flux_njy[usable & (curve.band == max(sorted(counts), key=counts.__getitem__))])
    return round(float(njy_to_mag(fluxes[(len(fluxes) - 1) // 2])), 3)


def _verdict(model: MorphologyModel, curve: LightCurve, choice: Choice, probabilities: Floats) -> MorphologyVerdict:
    probabilities = within_physics(choice, probabilities, curve.is_cv)
    label, reason = decide(choice, probabilities, model.card.settings)
    series = choice.search.series
    return MorphologyVerdict(
        **_identity(curve, model.card.version),
        **_periods(choice, label),
        label=label,
        reason=reason,
        probabilities=dict(zip(CLASSES, probabilities.round(4).tolist(), strict=True)),
        n_detections=series.n_detections,
        n_limits=series.n_limits,
        first_epoch_jd=_jd(series, 0),
        last_epoch_jd=_jd(series, -1),
    )


def _periods(choice: Choice, label: str) -> dict[str, Any]:
    if choice.search.period_given:
        return {"period_days": 1 / float(choice.candidate["frequency"])}
    if label == "not_eclipsing":
        return {"period_days": other_period_days(choice.search)}
    return {
        "period_days": 1 / float(choice.candidate["frequency"]),
        "period_probability": round(choice.probability, 4),
        "rival_periods_days": list(choice.rivals),
        "rival_period_probabilities": list(choice.rivals.values()),
    }


def _jd(series: Series, index: int) -> float:
    return float(series.middle_mjd + series.days[index] + MJD_ZERO_JD)
