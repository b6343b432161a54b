"""Which orbits are found, how sure a verdict is of its period, and what it says when it is not."""

from dataclasses import replace

import numpy as np
import pytest

from rochelobe.models import classify_light_curves
from rochelobe.models.simulation.cadences import ZTF, draw_cadence
from rochelobe.models.simulation.impostors import draw_impostor
from rochelobe.models.simulation.observing import censor, observe
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from tests.support.light_curves import (
    ALGOL,
    CONTACT,
    DETACHED,
    ECCENTRIC,
    REFLECTING,
    as_alerts,
    coloured,
    dimmed,
    drift_turns,
    eclipses,
    observed,
    rr_lyrae,
    watched,
)


def is_tagged_at(period_days, curve, **options):
    [verdict] = classify_light_curves(curve, **options)
    return verdict.label in MORPHOLOGIES and drift_turns(verdict.period_days, period_days, curve) < 0.1


@pytest.mark.parametrize(
    ("shape", "period_days"),
    [(ALGOL, 0.0433), (DETACHED, 0.0781), (REFLECTING, 0.0917), (ECCENTRIC, 143.7), (DETACHED, 911.0)],
)
def test_orbits_from_an_hour_to_years(shape, period_days):
    assert is_tagged_at(period_days, observed(shape, period_days, epochs=600, span_days=5000))


@pytest.mark.parametrize(
    ("shape", "period_days", "span_days"), [(CONTACT, 0.3577, 3), (DETACHED, 2.217, 13), (DETACHED, 11.1, 27)]
)
def test_a_few_days_without_a_gap(shape, period_days, span_days):
    assert is_tagged_at(period_days, watched(shape, period_days, span_days))


@pytest.mark.parametrize("mag", [-0.4, 0.1, 0.9])
@pytest.mark.parametrize(("shape", "period_days"), [(DETACHED, 3.217), (CONTACT, 0.3577)])
def test_a_new_zero_point_leaves_the_tag(shape, period_days, mag):
    curve = observed(shape, period_days, epochs=250)
    for since in (125, 225, 246):
        assert is_tagged_at(period_days, dimmed(curve, mag * (np.arange(250) >= since)))


def test_two_surveys_under_one_band_name():
    curve = observed(DETACHED, 3.217, epochs=400)
    assert is_tagged_at(3.217, dimmed(curve, 0.9 * (np.arange(400) % 2)))


def test_a_range_is_kept_to_and_invents_nothing():
    curve = observed(DETACHED, 3.217, epochs=250)
    assert is_tagged_at(3.217, curve, period_range_days=(3, 4))
    assert is_tagged_at(0.0213, observed(ALGOL, 0.0213, epochs=400), period_range_days=(0.015, 0.03))
    for verdict in classify_light_curves([curve, observed(rr_lyrae, 0.5612)], period_range_days=(0.7, 1.3)):
        assert verdict.label not in MORPHOLOGIES


@pytest.mark.parametrize("days", [(2, 1), (1, 1), (0, 1), (-1, 5), (1, np.inf), (np.nan, 1)])
def test_a_senseless_range_is_refused(days):
    with pytest.raises(RochelobeError, match="give the shorter first"):
        classify_light_curves(observed(DETACHED, 3.217), period_range_days=days)


def test_period_probabilities_are_near_the_share_of_right_periods():
    periods_days = np.geomspace(0.8, 8, 150)
    curves = [observed(DETACHED, days, epochs=40 + seed // 2, seed=seed) for seed, days in enumerate(periods_days)]
    said, right = [], []
    for verdict, days, curve in zip(classify_light_curves(curves), periods_days, curves, strict=True):
        if verdict.period_probability is not None:
            shares = [verdict.period_probability, *verdict.rival_period_probabilities]
            assert len(shares) == 1 + len(verdict.rival_periods_days)
            assert shares == sorted(shares, reverse=True)
            assert sum(shares) < 1.001
            said.append(shares[0])
            right.append(drift_turns(verdict.period_days, days, curve) < 0.25)
    said, right = np.array(said), np.array(right)
    assert right[said > 0.9].mean() > 0.9
    assert right[said < 0.3].mean() < 0.5


def test_a_blue_amplitude_speaks_for_pulsation_only_in_named_bands():
    wave = observed(eclipses(0, 0, 1, wave=0.15), 0.66, epochs=100, noise=0.03)
    grey, blue = wave, coloured(wave, 0.5)
    unnamed = replace(blue, band=np.char.add("camera ", blue.band))
    grey, blue, unnamed = (v.probabilities["not_eclipsing"] for v in classify_light_curves([grey, blue, unnamed]))
    assert 1 - blue < min(0.2, 1 - unnamed, (1 - grey) / 10)


@pytest.mark.parametrize(
    ("shape", "period_days"), [(DETACHED, 3.217), (DETACHED, 0.517), (ALGOL, 0.13), (CONTACT, 0.3577)]
)
def test_a_wrong_cv_spectrum_leaves_a_good_tag_as_it_is(shape, period_days):
    curve = observed(shape, period_days, epochs=250)
    plain, as_cv = classify_light_curves([curve, replace(curve, is_cv=True)])
    assert plain.label in MORPHOLOGIES
    assert as_cv == plain


def test_no_reason_tells_a_finished_curve_to_wait():
    curves = [observed(DETACHED, 3.217, epochs=10 + 2 * seed, noise=0.05, seed=seed) for seed in range(40)]
    reasons = {verdict.reason for verdict in classify_light_curves(curves) if verdict.reason}
    assert len(reasons) > 10
    assert not [reason for reason in reasons if "wait" in reason]


def test_levelling_a_wandering_star_makes_no_eclipses():
    curves = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        curve = censor(rng, observe(rng, draw_impostor(rng, "agn", 16), draw_cadence(rng, ZTF, 900)))
        curves += [curve, curve.select(np.arange(len(curve) // 2))]
    assert not {verdict.label for verdict in classify_light_curves(curves)} & set(MORPHOLOGIES)


@pytest.mark.parametrize("factor", [2 / 3, 1.003, 1.01, 1.5, 3])
def test_a_wrong_given_period_gives_no_label(factor):
    curves = [replace(observed(DETACHED, 3.217, seed=seed), period_days=3.217 * factor) for seed in range(6)]
    assert {verdict.label for verdict in classify_light_curves(curves)} == {"undecided"}


def test_the_crests_and_troughs_of_a_wave_that_seldom_alerts_are_no_detached_binary():
    curves = []
    for seed in range(20):
        wave = observed(
            lambda phase: 1 + 0.04 * np.sin(2 * np.pi * phase), 9 + seed, epochs=250, noise=0.015, seed=seed
        )
        curves.append(as_alerts(wave, 1.0, 0.045))
    assert "detached" not in {verdict.label for verdict in classify_light_curves(curves)}


def test_a_few_bad_epochs_among_few_seldom_line_up_as_eclipses():
    rng, curves = np.random.default_rng(0), [observed(np.ones_like, 1, epochs=40, seed=seed) for seed in range(600)]
    for curve in curves:
        curve.flux_njy[rng.choice(40, 5, replace=False)] *= rng.uniform(0.5, 0.9, 5)
    assert sum(verdict.label in MORPHOLOGIES for verdict in classify_light_curves(curves)) < 0.04 * len(curves)


@pytest.mark.parametrize("n_bad", [1, 2])
def test_bad_epochs_at_a_given_period_are_no_eclipses(n_bad):
    rng, curves = np.random.default_rng(n_bad), []
    for seed in range(80):
        curve = observed(np.ones_like, 1, epochs=100, seed=seed) if seed % 2 else watched(np.ones_like, 1, 3.0, seed)
        curves.append(replace(curve, period_days=rng.uniform(1.05, 2.9)))
        curves[-1].flux_njy[rng.integers(100, size=n_bad)] *= rng.uniform(0.4, 0.85, n_bad)
    assert not {verdict.label for verdict in classify_light_curves(curves)} & set(MORPHOLOGIES)


def test_a_given_period_needs_only_the_eclipses_that_a_short_run_without_gaps_can_hold():
    [verdict] = classify_light_curves([replace(watched(ALGOL, 2.113, 3.0), period_days=2.113)])
    assert verdict.label in MORPHOLOGIES


@pytest.mark.parametrize("cycle_days", [29.5306, 365.2422])
def test_the_moon_and_the_seasons_are_no_binaries(cycle_days):
    curve = observed(eclipses(0.12, 0, 0.04), cycle_days, epochs=400, span_days=3300)
    assert classify_light_curves(curve)[0].label not in MORPHOLOGIES
