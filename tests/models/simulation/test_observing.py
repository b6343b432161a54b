from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.simulation.cadences import RUBIN, ZTF, draw_cadence
from rochelobe.models.simulation.observing import censor, observe, observe_like
from rochelobe.models.simulation.sky import draw_star
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.light_curve import LightCurve


def observed(seed, kind, r_mag=15, survey=ZTF):
    rng = np.random.default_rng(seed)
    star = draw_star(rng, kind, r_mag, min_depth_mag=0.5)
    return rng, star, observe(rng, star, draw_cadence(rng, survey, 3000))


def scatter_sigmas(star, curve, mjd):
    return np.median(np.abs(curve.flux_njy - star.flux_njy(mjd, curve.band)) / curve.flux_err_njy) / 0.6745


def test_the_star_keeps_barycentric_time_and_the_noise_is_about_as_quoted():
    _, star, curve = observed(0, "over_contact", survey=RUBIN)
    corrected = scatter_sigmas(star, curve, barycentric_mjd(curve.mjd, curve.ra_deg, curve.dec_deg))
    assert 0.8 < corrected < 1.6
    assert scatter_sigmas(star, curve, curve.mjd) > 1.2 * corrected


def test_a_template_lends_its_times_and_precision():
    rng, _, template = observed(1, "constant", r_mag=19)
    star = draw_star(rng, "rrab", 12)
    curve = observe_like(rng, star, template)
    assert 0.8 < scatter_sigmas(star, curve, template.mjd) < 1.6
    precision = [np.median(each.flux_err_njy / each.flux_njy) for each in (curve, template)]
    assert precision[0] == pytest.approx(precision[1], rel=0.15)


def test_censoring_keeps_the_extremes_and_its_limits_are_too_hopeful():
    broken, hidden, deep_kept = [], [], []
    for seed in range(20):
        rng, _, curve = observed(seed, "over_contact", r_mag=14)
        censored = censor(rng, curve)
        hidden.append(censored.is_limit.mean())
        broken.append((np.abs(curve.flux_njy - censored.flux_njy) > censored.flux_err_njy)[censored.is_limit].mean())
        in_g = curve.band == "g"
        deep_kept.append(1 - censored.is_limit[in_g][np.argsort(curve.flux_njy[in_g])[:30]].mean())
    assert 0.2 < np.mean(hidden) < 0.6
    assert np.mean(broken) > 0.8
    assert 0.9 < np.mean(deep_kept) < 1


NUMBERS = st.floats(-1e3, 1e9) | st.sampled_from([np.nan, np.inf, 0.0])
EPOCHS = st.lists(st.tuples(st.sampled_from(["g", "V_CSS"]), NUMBERS, NUMBERS, st.booleans()), max_size=30)


@given(EPOCHS)
@pytest.mark.filterwarnings("error")
def test_any_curve_can_be_censored_or_lend_its_cadence(epochs):
    columns = (np.array([epoch[n] for epoch in epochs], kind) for n, kind in enumerate((str, float, float, bool)))
    curve = LightCurve("odd", 60000.0 + np.arange(len(epochs)), *columns)
    rng = np.random.default_rng(0)
    censored = censor(rng, curve)
    new = censored.is_limit & ~curve.is_limit
    assert censored.is_limit[curve.is_limit].all()
    np.testing.assert_array_equal(censored.flux_njy[~new], curve.flux_njy[~new])
    assert len(set(censored.flux_njy[new & (curve.band == "g")])) <= 1
    assert (censored.flux_njy[new] > 0).all()
    assert len(observe_like(rng, draw_star(rng, "rrc", 16), curve)) == len(curve)


def test_a_second_censoring_keeps_the_reference():
    rng, _, curve = observed(2, "detached")
    twice = censor(rng, censor(rng, replace(curve, band=np.full(len(curve), "r"))), ztf_mag=19)
    assert len(set(twice.flux_njy[twice.is_limit])) == 1
