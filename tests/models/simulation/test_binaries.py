import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.binary.bands import wavelengths_nm
from rochelobe.models.binary.light import light_curve
from rochelobe.models.binary.system import System
from rochelobe.models.simulation.binaries import binary_star, draw_binary
from rochelobe.models.simulation.populations import POPULATIONS
from rochelobe.schemas.light_curve import njy_to_mag
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

STARS = st.builds(
    lambda seed, kind: draw_binary(np.random.default_rng(seed), kind, 16.0),
    st.integers(0, 10**6),
    st.sampled_from(list(POPULATIONS)),
)


def fold(star, phase, band="r"):
    return njy_to_mag(star.flux_njy(star.primary_minimum_mjd + phase * star.period_days, np.full(phase.size, band)))


@given(STARS)
def test_labels_follow_roche_geometry(star):
    assert star.label == star.system.label == POPULATIONS[star.kind].label


@pytest.mark.parametrize("label", MORPHOLOGIES)
def test_a_morphology_draws_on_all_its_populations(label):
    rng = np.random.default_rng(0)
    shares = {name: population.share for name, population in POPULATIONS.items() if population.label == label}
    assert sum(shares.values()) == pytest.approx(1)
    assert {draw_binary(rng, label, 16).kind for _ in range(200)} == set(shares)


@given(STARS, st.sampled_from("gry"))
def test_a_star_shows_its_systems_curve_in_any_band(star, band):
    phase = np.append(np.linspace(0, 1, 60), star.system.secondary_phase)
    flux = 10 ** (-0.4 * (fold(star, phase, band) - fold(star, star.variation.phase, band).min()))
    exact = light_curve(star.system, phase, wavelengths_nm(np.array([band]))[0])
    assert flux == pytest.approx(exact, abs=0.006 + 0.05 * (1 - exact.min()))


@given(STARS)
def test_the_primary_minimum_is_the_deeper_conjunction_and_r_mag_the_maximum(star):
    primary, secondary = fold(star, np.array([0, star.system.secondary_phase]))
    assert primary >= secondary - 1e-4
    assert fold(star, star.variation.phase).min() == pytest.approx(16, abs=1e-4)


def test_a_growing_period_makes_eclipses_late_on_both_sides_of_its_epoch():
    system = System(mass_ratio=0.5, t1_k=7000, t2_k=4500, radius1=0.25)
    star = binary_star(np.random.default_rng(0), system, 1.0, 16, period_change_s_per_year=1.0)
    offsets = np.linspace(-0.05, 0.05, 1001)
    for turns in (-1000, 1000):
        late_days = offsets[fold(star, turns + offsets).argmax()]
        assert late_days == pytest.approx(turns**2 / 2 / 365.25 / 86400, abs=2e-4)


def test_an_impossible_request_is_named():
    with pytest.raises(ValueError, match="no 'over_contact' binary as deep as 5"):
        draw_binary(np.random.default_rng(0), "over_contact", 16, min_depth_mag=5)
    with pytest.raises(ValueError, match="'algal' is no morphology"):
        draw_binary(np.random.default_rng(0), "algal", 16)
