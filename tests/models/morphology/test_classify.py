import json
import shutil
import threading
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rochelobe.models.card import CARD_FILE, SHIPPED_MODELS
from rochelobe.models.morphology.classify import classify_light_curves, gate_and_search, load_model
from rochelobe.models.networks import BATCH_SIZE, export_path
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from tests.support.light_curves import (
    ALGOL,
    CONTACT,
    DETACHED,
    ECCENTRIC,
    MINIMUM_MJD,
    as_alerts,
    drift_turns,
    dwarf_nova,
    eclipses,
    observed,
    rr_lyrae,
)

BINARIES = [
    (DETACHED, 3.217, "detached"),
    (ECCENTRIC, 6.731, "detached"),
    (ALGOL, 2.113, "semi_detached"),
    (CONTACT, 0.3577, "over_contact"),
]
COLUMNS = ("mjd", "band", "flux_njy", "flux_err_njy", "is_limit")


def classify(curve):
    [verdict] = classify_light_curves([curve])
    json.dumps(asdict(verdict), allow_nan=False)
    assert (verdict.reason is not None) == (verdict.label == "undecided")
    return verdict


def rows_of(curve, rows):
    return replace(curve, **{name: getattr(curve, name)[rows] for name in COLUMNS})


@pytest.mark.parametrize(("shape", "period_days", "label"), BINARIES)
def test_a_binary_gets_its_morphology_and_ephemeris(shape, period_days, label):
    curve = observed(shape, period_days, epochs=250)
    verdict = classify(curve)
    assert verdict.label == label
    assert drift_turns(verdict.period_days, period_days, curve) < 0.02
    turns = (verdict.primary_minimum_jd - MJD_ZERO_JD - MINIMUM_MJD) / period_days
    assert turns == pytest.approx(round(turns), abs=0.01)
    assert sum(verdict.probabilities.values()) == pytest.approx(1, abs=1e-3)
    assert np.nanargmin(np.array(verdict.fold, float)) in (0, len(verdict.fold) - 1)
    assert (verdict.n_detections, verdict.n_limits) == (250, 0)
    assert verdict.last_epoch_jd == pytest.approx(curve.mjd.max() + MJD_ZERO_JD, abs=1e-6)
    assert verdict.model_version == load_model(None).card.version


def test_equal_eclipses_give_the_whole_orbit():
    verdict = classify(observed(eclipses(0.2, 0.2, 0.05, wave=0.12), 0.4123))
    assert verdict.period_days == pytest.approx(0.4123, rel=1e-5)


def test_alerts_with_limits_and_detections_alone_are_both_enough():
    detached = as_alerts(observed(DETACHED, 3.217, epochs=300))
    contact = as_alerts(observed(CONTACT, 0.3577, epochs=150), reference=0.85)
    for curve, period_days in [(detached, 3.217), (contact, 0.3577), (rows_of(contact, ~contact.is_limit), 0.3577)]:
        verdict = classify(curve)
        assert verdict.label in MORPHOLOGIES
        assert drift_turns(verdict.period_days, period_days, curve) < 0.1


def test_a_pulsating_star_is_not_eclipsing_and_keeps_its_own_period():
    verdict = classify(observed(rr_lyrae, 0.5612))
    assert (verdict.label, verdict.period_days) == ("not_eclipsing", pytest.approx(0.5612, rel=1e-4))


def test_a_given_period_does_not_make_a_binary_of_noise():
    periods_days = np.geomspace(0.25, 10, 100)
    noise = [observed(np.ones_like, 1, epochs=32, noise=0.05, seed=seed) for seed in range(len(periods_days))]
    verdicts = classify_light_curves(
        [replace(c, period_days=days) for c, days in zip(noise, periods_days, strict=True)]
    )
    assert sum(verdict.label in MORPHOLOGIES for verdict in verdicts) == 0


def test_one_dimming_in_a_well_watched_night_gives_no_period():
    curves = [observed(np.ones_like, 1, epochs=430, span_days=600, seed=seed) for seed in range(40)]
    for seed, curve in enumerate(curves):
        curve.mjd[np.random.default_rng(seed).permutation(430)[:400]] = np.linspace(60000.1, 60000.4, 400)
        curve.flux_njy[:] *= 1 - 0.2 * np.exp(-(((curve.mjd - 60000.25) / 0.03) ** 2) / 2)
    assert not {verdict.label for verdict in classify_light_curves(curves)} & set(MORPHOLOGIES)


def test_a_rounded_short_period_is_found_over_twenty_years():
    curves = [observed(DETACHED, 0.10123 + seed * 3e-6, span_days=7000, seed=seed) for seed in range(30)]
    for seed, verdict in enumerate(classify_light_curves([replace(curve, period_days=0.1012) for curve in curves])):
        assert drift_turns(verdict.period_days, 0.10123 + seed * 3e-6, curves[seed]) < 0.03


def test_a_given_period_is_refined_and_a_wrong_one_gives_no_tag():
    curve = observed(DETACHED, 3.21734)
    assert classify(replace(curve, period_days=3.217)).period_days == pytest.approx(3.21734, abs=3e-5)
    assert classify(replace(curve, period_days=2.5)).label == "undecided"


@given(st.sampled_from(BINARIES), st.integers(0, 1000))
@settings(max_examples=10)
def test_the_order_of_epochs_and_the_rest_of_the_batch_do_not_matter(binary, seed):
    curve = observed(*binary[:2], seed=seed)
    curve.mjd[1::10] = curve.mjd[::10]
    shuffled = rows_of(curve, np.random.default_rng(seed).permutation(len(curve)))
    others = [observed(rr_lyrae, 0.6, epochs=10 + 20 * (n % 3), span_days=60) for n in range(seed % (BATCH_SIZE + 20))]
    assert classify_light_curves([*others, shuffled])[-1] == classify(curve)


@pytest.mark.parametrize("jobs", [1, 3])
def test_as_many_searches_run_at_once_as_there_are_jobs(jobs, monkeypatch):
    curves = [observed(*BINARIES[seed % 4][:2], seed=seed) for seed in range(6)]
    expected, threads, together = [classify(curve) for curve in curves], set(), threading.Barrier(jobs)

    def search(curve):
        threads.add(threading.get_ident())
        together.wait(timeout=60)
        return gate_and_search(curve)

    monkeypatch.setattr("rochelobe.models.morphology.classify.gate_and_search", search)
    assert classify_light_curves(curves, jobs=jobs) == expected
    assert len(threads) == jobs


@given(st.sampled_from(BINARIES), st.floats(-9000, 9000), st.floats(-8, 8), st.integers(1, 3))
@settings(max_examples=20)
def test_verdicts_survive_new_dates_magnitudes_and_bands(binary, shift_days, shift_mag, parts):
    curve = observed(*binary[:2], epochs=250)
    part = np.arange(len(curve)) % parts
    scale = 10 ** (-0.4 * (shift_mag + 0.7 * part))
    band = np.char.add(curve.band, part.astype(str))
    moved = LightCurve(
        "moved", curve.mjd + shift_days, band, curve.flux_njy * scale, curve.flux_err_njy * scale, curve.is_limit
    )
    before, after = classify(curve), classify(moved)
    assert after.label == before.label
    assert drift_turns(after.period_days, before.period_days, curve) < 0.01


@pytest.mark.parametrize("noise", [1e-3, 0.02, 0.3])
def test_noise_is_never_tagged(noise):
    curves = [observed(np.ones_like, 1, epochs=25 + 5 * seed, noise=noise, seed=seed) for seed in range(40)]
    assert not [verdict for verdict in classify_light_curves(curves) if verdict.label in MORPHOLOGIES]


def test_one_faint_epoch_on_a_flat_curve_is_no_eclipse():
    curve = observed(np.ones_like, 1, noise=0)
    curve.flux_njy[77] /= 2
    assert classify(curve).label not in MORPHOLOGIES


@given(st.data())
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_no_values_crash_it(data):
    curve = observed(CONTACT, 0.3577, epochs=60)
    for name in ("mjd", "flux_njy", "flux_err_njy"):
        spoilt = data.draw(arrays(bool, 60))
        getattr(curve, name)[spoilt] = data.draw(arrays(float, 60))[spoilt]
    period_days = data.draw(st.none() | st.floats() | st.floats(0.01, 100))
    classify(
        replace(curve, is_limit=data.draw(arrays(bool, 60)), period_days=period_days, is_cv=data.draw(st.booleans()))
    )


def test_a_huge_curve_and_a_span_of_centuries():
    assert classify(observed(ALGOL, 2.113, epochs=100_000)).label == "semi_detached"
    verdict = classify(observed(CONTACT, 0.3577, epochs=2000, span_days=100_000))
    assert verdict.period_days == pytest.approx(0.3577, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        (CARD_FILE, b'"features_version": ', b'"features_version": 9', "rochelobe retrain morphology"),
        (CARD_FILE, b'"tag_above"', b'"tag_over"', "lacks the settings tag_above"),
        (export_path(SHIPPED_MODELS / "morphology/ranker.keras").name, b"TFL3", b"????", "cannot load the network"),
        ("ranker.keras", b"PK", b"??", "cannot load the network ranker"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, name, old, new, words):
    folder = shutil.copytree(SHIPPED_MODELS / "morphology", tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes().replace(old, new))
    with pytest.raises(RochelobeError, match=words):
        load_model(folder)


def test_the_secondary_phase_strays_from_one_half_only_in_eccentric_orbits():
    shapes = (DETACHED, ALGOL, eclipses(0.2, 0.17, 0.05, wave=0.12, spot=0.03))
    circular = [observed(shape, 1.913, epochs=100, noise=0.03, seed=seed) for shape in shapes for seed in range(15)]
    verdicts = classify_light_curves([replace(curve, period_days=1.913) for curve in circular])
    assert {verdict.secondary_phase for verdict in verdicts} - {None} == {0.5}
    assert classify(replace(observed(eclipses(0.7, 0, 0.03), 1.913), period_days=1.913)).secondary_phase is None
    assert classify(observed(ECCENTRIC, 6.731, epochs=300)).secondary_phase == pytest.approx(0.36, abs=0.005)


def test_the_median_magnitude_is_out_of_eclipse_even_if_only_eclipses_were_detected():
    curve = as_alerts(observed(DETACHED, 3.217, epochs=300), reference=1)
    assert classify(rows_of(curve, curve.band == "r")).median_mag == pytest.approx(16.514, abs=0.001)


@pytest.mark.parametrize("eclipsing", [True, False])
def test_a_known_cv_is_tagged_with_its_short_orbit_only_if_it_eclipses(eclipsing):
    curves, periods_days = zip(*(dwarf_nova(seed, eclipsing) for seed in range(12)), strict=True)
    tags = [
        (verdict.label, drift_turns(verdict.period_days, period_days, curve) < 0.1)
        for verdict, period_days, curve in zip(classify_light_curves(curves), periods_days, curves, strict=True)
        if verdict.label in MORPHOLOGIES
    ]
    assert set(tags) <= {("semi_detached", True)}
    assert len(tags) >= 10 if eclipsing else not tags
