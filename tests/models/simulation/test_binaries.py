import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.simulation.binaries import draw_binary, library, library_binary
from rochelobe.schemas.light_curve import njy_to_mag
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

SYSTEMS = library()
ROWS = st.integers(0, len(SYSTEMS["label"]) - 1)
ECLIPSE_CENTRES = [10, 36]
ECLIPSE_EDGES = [0, 20, 26, 46]


def fold(star, phase, band="r"):
    return njy_to_mag(star.flux_njy(star.primary_minimum_mjd + phase * star.period_days, np.full(phase.size, band)))


def test_labels_follow_roche_geometry():
    filled = (SYSTEMS["lobe_fraction1"] == 1).astype(int) + (SYSTEMS["lobe_fraction2"] == 1)
    assert (SYSTEMS["label"] == np.array(MORPHOLOGIES)[filled]).all()
    assert ((SYSTEMS["fill_out"] > 0) == (filled == 2)).all()
    assert np.bincount(filled).min() > 0.2 * filled.size


def test_knots_cover_one_orbit_in_order():
    assert (np.diff(SYSTEMS["phase"]) > 0).all()
    assert (np.ptp(SYSTEMS["phase"], axis=1) < 1).all()


def test_eclipses_of_well_detached_stars_lie_within_their_knots_and_hide_the_hotter_star_most():
    apart = (SYSTEMS["radius1"] + SYSTEMS["radius2"] < 0.2) & (SYSTEMS["spot_star"] == 0)
    assert (SYSTEMS["eccentricity"][apart] > 0.1).any()
    dimming = SYSTEMS["dimming_mmag"][:, 0].astype(int)
    assert dimming[apart][:, ECLIPSE_EDGES].max() < 30
    unequal = apart & (SYSTEMS["eccentricity"] == 0) & (np.abs(np.log(SYSTEMS["t1_k"] / SYSTEMS["t2_k"])) > 0.1)
    first, second = dimming[unequal][:, ECLIPSE_CENTRES].T
    assert ((first > second) == (SYSTEMS["t1_k"] > SYSTEMS["t2_k"])[unequal]).all()


def test_total_eclipses_are_as_deep_as_two_black_bodies_predict():
    r1, r2 = SYSTEMS["radius1"], SYSTEMS["radius2"]
    total = (np.cos(np.radians(SYSTEMS["inclination_deg"])) < r1 - r2) & (r1 + r2 < 0.25)
    total &= (SYSTEMS["spot_star"] == 0) & (SYSTEMS["eccentricity"] == 0)
    hc_over_k_lambda = 1.4388e7 / 763
    light_ratio = (r2 / r1) ** 2 * np.expm1(hc_over_k_lambda / SYSTEMS["t1_k"])
    light_ratio /= np.expm1(hc_over_k_lambda / SYSTEMS["t2_k"])
    # The black body is the intensity at the centre of a limb-darkened disc.
    u1, u2 = (np.interp(SYSTEMS[t_k], (4000, 7500, 10000, 30000), (0.6, 0.39, 0.32, 0.2)) for t_k in ("t1_k", "t2_k"))
    light_ratio *= (3 - u2) / (3 - u1)
    assert total.any()
    depth_mag = SYSTEMS["dimming_mmag"][total, 1, ECLIPSE_CENTRES[1]] / 1000
    assert depth_mag == pytest.approx(2.5 * np.log10(1 + light_ratio[total]), abs=0.02)


@given(ROWS)
def test_a_binary_repeats_and_is_no_deeper_than_its_model(row):
    star = library_binary(np.random.default_rng(row), row, 16.0)
    phase = np.linspace(0, 1, 500)
    assert fold(star, phase + 1000) == pytest.approx(fold(star, phase), abs=1e-5)
    assert fold(star, phase).min() == pytest.approx(16, abs=0.02)
    assert np.ptp(fold(star, phase, "g")) <= SYSTEMS["dimming_mmag"][row, 0].max() / 1000 + 1e-9


@given(ROWS)
def test_the_primary_minimum_is_the_deeper_conjunction(row):
    star = library_binary(np.random.default_rng(row), row, 16.0)
    gap = SYSTEMS["phase"][row, ECLIPSE_CENTRES[1]]
    primary, *others = sum(fold(star, np.array([0, gap, -gap]), band) for band in "gi") / 2
    assert primary > max(others) - 0.005


def test_an_impossible_request_is_named():
    with pytest.raises(ValueError, match="no 'over_contact' binary as deep as 5"):
        draw_binary(np.random.default_rng(0), "over_contact", 16, min_depth_mag=5)
