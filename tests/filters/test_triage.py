"""Sources that the reference image lacks."""

import math

import numpy as np
import pytest

from rochelobe.filters.triage import ONE_NIGHT_KEPT_DAYS, ONE_OUTBURST_KEPT_DAYS, keep_days, triage
from rochelobe.models import classify_light_curves
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.history import merge
from rochelobe.schemas.light_curve import mag_to_njy, njy_to_mag
from tests.support.alerts import read_one, rubin_message, rubin_row, ztf_limit, ztf_message, ztf_row
from tests.support.light_curves import CONTACT, observed


def alone(day, **changes):
    return ztf_row(day, distnr=6.0, **changes)


def stored(*rows):
    return merge(triage([read_one(ztf_message(rows[-1], rows[:-1]))]))


def test_detections_are_differences_and_limits_are_at_zero():
    curve = light_curve(stored(ztf_limit(-2, fid=2), ztf_limit(-1), alone(0)))
    assert (curve.is_difference, curve.is_limit.tolist()) == (True, [True, True, False])
    assert curve.flux_njy == pytest.approx([0, 0, mag_to_njy(18.0)])
    assert curve.flux_err_njy[:2] == pytest.approx([mag_to_njy(20.5)] * 2)


def test_limits_from_a_field_that_cannot_see_a_supernova_are_left_out():
    blind = [ztf_limit(day + 0.05, field=501) for day in range(0, 20, 2)]
    history = stored(ztf_limit(-3), ztf_limit(4.1, diffmaglim=17.5), *blind, *map(alone, range(0, 21, 4)))
    curve = light_curve(history)
    assert njy_to_mag(curve.flux_err_njy[curve.is_limit]) == pytest.approx([20.5, 17.5])
    assert keep_days(history) == ONE_OUTBURST_KEPT_DAYS


def test_rubins_forced_sources_are_limits_unless_they_reach_five_sigma():
    forced = [
        rubin_row(day, psfFlux=flux, scienceFlux=flux, psfFluxErr=100.0) for day, flux in ((-2, -80.0), (-1, 900.0))
    ]
    source = rubin_row(psfFlux=5e3, scienceFlux=5e3, templateFlux=-4.0)
    curve = light_curve(merge(triage([read_one(rubin_message(source, forced=forced))])))
    assert (curve.is_difference, curve.flux_njy.tolist()) == (True, [0, 900, 5e3])
    assert curve.flux_err_njy[:2] == pytest.approx([500, 100], rel=1e-3)


def test_one_night_is_not_remembered_where_the_next_alert_would_tell_of_it():
    assert keep_days(read_one(rubin_message(rubin_row(psfFlux=5e3, templateFlux=1.0))).history()) == 1


def test_a_star_that_also_fades_is_in_the_reference_so_its_differences_are_no_outbursts():
    curve = light_curve(stored(alone(-2, isdiffpos="f"), ztf_limit(-1), alone(0)))
    assert (curve.is_difference, len(curve)) == (False, 0)


@pytest.mark.parametrize(("n_on_star", "n_alone", "is_star"), [(1, 1, True), (20, 40, True), (3, 40, False)])
def test_a_star_outlasts_wrong_distances_and_a_transient_a_few_strays(n_on_star, n_alone, is_star):
    history = stored(*(ztf_row(-day - 1) for day in range(n_on_star)), *map(alone, range(n_alone)))
    curve = light_curve(history)
    assert (not curve.is_difference, keep_days(history) == math.inf) == (is_star, is_star)
    assert len(curve) == n_on_star + n_alone * (not is_star)


def test_differences_that_look_like_a_binary_are_not_tagged_as_one():
    star = observed(CONTACT, 0.37)
    rows = [alone(mjd - 59000.25, magpsf=mag) for mjd, mag in zip(star.mjd, njy_to_mag(star.flux_njy), strict=True)]
    (verdict,) = classify_light_curves([light_curve(stored(*np.array(rows)[star.band == "g"]))])
    assert verdict.label == "undecided"
    assert "reference" in verdict.reason


@pytest.mark.parametrize(
    ("rows", "days"),
    [
        ([ztf_row()], math.inf),
        ([ztf_limit(-3), alone(-0.01), alone(0)], ONE_NIGHT_KEPT_DAYS),
        ([ztf_limit(-30), ztf_limit(-25), alone(-20), alone(0)], ONE_OUTBURST_KEPT_DAYS),
        ([alone(-20), *(ztf_limit(day, diffmaglim=18.2) for day in (-12, -9)), alone(0)], ONE_OUTBURST_KEPT_DAYS),
        ([alone(-20), ztf_limit(-12), ztf_limit(-11.9), alone(0)], ONE_OUTBURST_KEPT_DAYS),
        ([alone(-20), ztf_limit(-12, fid=2), ztf_limit(-9, fid=2), alone(0)], ONE_OUTBURST_KEPT_DAYS),
        ([alone(-20), ztf_limit(-12), ztf_limit(-9), alone(-5, isdiffpos="f"), alone(0)], ONE_OUTBURST_KEPT_DAYS),
        ([alone(-20), ztf_limit(-12), ztf_limit(-9), alone(0)], math.inf),
    ],
    ids=[
        "star",
        "asteroid",
        "supernova",
        "supernova under cloud",
        "one bad night",
        "faint in one band",
        "dipole",
        "dwarf nova",
    ],
)
def test_only_what_repeats_is_kept_for_years(rows, days):
    assert keep_days(stored(*rows)) == days
