"""From light curves to verdicts: gate, search, choose the period, classify the fold."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from more_itertools import chunked

from rochelobe.filters.cores import CORES
from rochelobe.filters.gate import searchable_series, why_not_covered
from rochelobe.filters.search.periods import Search, search_periods
from rochelobe.filters.search.series import Series
from rochelobe.models.morphology.features import smoothest
from rochelobe.models.morphology.measure import with_measurements
from rochelobe.models.morphology.model import CLASSES, MorphologyModel, load_model, read_morphology_card
from rochelobe.models.morphology.period import CV_TIME_STRETCH, Choice, choose_periods, classifier_inputs
from rochelobe.models.networks import BATCH_SIZE
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve, njy_to_mag
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.verdicts import MorphologyLabel, MorphologyVerdict

__all__ = ["classify_light_curves", "load_model"]

EARLY_DETECTIONS = 30  # with fewer, a pulsating star at an alias too often passes for a binary
PERIODIC_LOG_LIKELIHOOD = 30.0  # more than the best of all trial periods gains on noise
PERIODIC_MAX_VARIANCE_LEFT = 0.6


def classify_light_curves(
    curves: Sequence[LightCurve], model: Path | None = None, jobs: int = CORES
) -> list[MorphologyVerdict]:
    """One verdict for each curve, in order. `model` is a model folder; None is the shipped one."""
    version = read_morphology_card(model).version
    verdicts = []
    with ExitStack() as stack:
        outcomes: Iterable[Search | str] = map(gate_and_search, curves)
        if jobs > 1 and len(curves) > 1:
            pool = ThreadPoolExecutor(jobs)
            stack.callback(pool.shutdown, cancel_futures=True)
            outcomes = pool.map(gate_and_search, curves)
        for batch in chunked(zip(curves, outcomes, strict=True), BATCH_SIZE):
            passed = [(curve, outcome) for curve, outcome in batch if isinstance(outcome, Search)]
            judged = iter(judge(load_model(model), passed) if passed else [])
            verdicts += [
                next(judged) if isinstance(outcome, Search) else _waiting(curve, outcome, version)
                for curve, outcome in batch
            ]
    return verdicts


def gate_and_search(curve: LightCurve) -> Search | str:
    series = searchable_series(curve)
    return (
        series
        if isinstance(series, str)
        else search_periods(series, curve.period_days, CV_TIME_STRETCH if curve.is_cv else 1.0)
    )


def judge(model: MorphologyModel, batch: Sequence[tuple[LightCurve, Search]]) -> list[MorphologyVerdict]:
    choices = choose_periods(model.ranker, [search for _, search in batch])
    probabilities = model.probabilities(classifier_inputs(choices))
    verdicts = [_verdict(model, c, choice, p) for (c, _), choice, p in zip(batch, choices, probabilities, strict=True)]
    return with_measurements(verdicts, choices)


def decide(choice: Choice, probabilities: Floats, settings: dict[str, float]) -> tuple[MorphologyLabel, str | None]:
    """A wide undecided band lies between tagging and rejecting, so that new epochs seldom withdraw a tag."""
    eclipsing = 1 - probabilities[-1]
    if eclipsing < settings["reject_below"]:
        return "not_eclipsing", None
    if reason := why_not_covered(choice.search.series, choice.candidate, choice.search.period_given):
        return "undecided", f"{reason}: wait for more epochs"
    bar = settings[_bar_name(choice)]
    if eclipsing < bar:
        needed = f"{bar:.0%} is needed"
        return "undecided", f"{int(100 * eclipsing)}% likely to be eclipsing, and {needed}: wait for more epochs"
    if choice.probability < settings["min_period_probability"]:
        return "undecided", "probably eclipsing, but no period stands out: wait for more eclipses, or give the period"
    return MORPHOLOGIES[int(np.argmax(probabilities[:-1]))], None  # type: ignore[return-value]


def _bar_name(choice: Choice) -> str:
    """A given period at which the star plainly varies cannot be a chance alias, so it needs less."""
    search = choice.search
    if search.series.n_detections < EARLY_DETECTIONS:
        return "early_tag_above"
    is_sure = search.period_given and _beats_chance(search, choice.candidate["variance"])
    return "given_tag_above" if is_sure else "tag_above"


def _beats_chance(search: Search, variance_left: float, max_share_left: float = 1.0) -> bool:
    weight = search.series.weight
    variance = np.dot(weight, (search.flux - np.dot(weight, search.flux) / len(weight)) ** 2) / len(weight)
    return bool(variance_left < variance * min(max_share_left, np.exp(-2 * PERIODIC_LOG_LIKELIHOOD / len(weight))))


def _waiting(curve: LightCurve, reason: str, version: str) -> MorphologyVerdict:
    usable = np.isfinite(curve.mjd) & np.isfinite(curve.flux_njy)
    jd = curve.mjd[usable] + MJD_ZERO_JD
    return replace(
        _identity(curve, version),
        reason=reason,
        n_detections=int(np.count_nonzero(usable & ~curve.is_limit)),
        n_limits=int(np.count_nonzero(usable & curve.is_limit)),
        first_epoch_jd=float(jd.min()) if len(jd) else None,
        last_epoch_jd=float(jd.max()) if len(jd) else None,
    )


def _identity(curve: LightCurve, version: str) -> MorphologyVerdict:
    return MorphologyVerdict(
        object_id=curve.object_id,
        label="undecided",
        model_version=version,
        survey=curve.survey,
        ra_deg=curve.ra_deg,
        dec_deg=curve.dec_deg,
        time_system=curve.time_system,
        median_mag=_median_mag(curve),
    )


def _median_mag(curve: LightCurve) -> float | None:
    """Limits count, at the reference flux: without them a detached binary would be as faint as its eclipses."""
    usable = np.isfinite(curve.flux_njy) & (curve.flux_njy > 0)
    bands, counts = np.unique(curve.band[usable & ~curve.is_limit], return_counts=True)
    if not len(bands):
        return None
    fluxes = np.sort(curve.flux_njy[usable & (curve.band == bands[counts.argmax()])])
    return round(float(njy_to_mag(fluxes[(len(fluxes) - 1) // 2])), 3)


def _verdict(model: MorphologyModel, curve: LightCurve, choice: Choice, probabilities: Floats) -> MorphologyVerdict:
    if curve.is_cv:
        # A CV's donor fills its Roche lobe, and a double wave is its hot spot and tides, not two eclipses.
        detached, semi_detached, over_contact, not_eclipsing = probabilities
        probabilities = np.array([0, detached + semi_detached, 0, over_contact + not_eclipsing])
    label, reason = decide(choice, probabilities, model.card.settings)
    series = choice.search.series
    verdict = replace(
        _identity(curve, model.card.version),
        label=label,
        reason=reason,
        probabilities=dict(zip(CLASSES, probabilities.round(4).tolist(), strict=True)),
        n_detections=series.n_detections,
        n_limits=series.n_limits,
        first_epoch_jd=_jd(series, 0),
        last_epoch_jd=_jd(series, -1),
    )
    if label == "not_eclipsing" and not choice.search.period_given:
        return replace(verdict, period_days=_other_period_days(choice.search))
    return replace(
        verdict, period_days=1 / float(choice.candidate["frequency"]), rival_periods_days=choice.rival_periods_days
    )


def _jd(series: Series, index: int) -> float:
    return float(series.middle_mjd + series.days[index] + MJD_ZERO_JD)


def _other_period_days(search: Search) -> float | None:
    """The period of a star that does not eclipse, if it has a clear one. It is not doubled."""
    candidate = search.candidates[smoothest(search)]
    is_clear = _beats_chance(search, candidate["harmonic_variance"], PERIODIC_MAX_VARIANCE_LEFT)
    return float(1 / candidate["frequency"]) if is_clear else None
