import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.binary.light import light_curve, whole_curve
from rochelobe.models.binary.outlines import outlines
from rochelobe.models.binary.surfaces import potential
from rochelobe.models.binary.system import Spot, System, lobe_radius
from rochelobe.models.simulation.populations import POPULATIONS, draw_system
from tests.benchmarks.elisa_oracle import compare

# Lines of the journal of tests/benchmarks/elisa_oracle.py, computed with ELISa 0.6.2.
ELISA_CURVES = [json.loads(line) for line in Path(__file__).with_name("elisa_curves.jsonl").read_text().splitlines()]
SYSTEMS = st.builds(
    lambda seed, kind: draw_system(np.random.default_rng(seed), kind)[1],
    st.integers(0, 10**6),
    st.sampled_from(list(POPULATIONS)),
)
PHASE = np.linspace(0, 1, 41)
TWINS = System(mass_ratio=1, t1_k=6000, t2_k=6000, radius1=0.02, radius2=0.02)


@pytest.mark.parametrize("row", ELISA_CURVES, ids=lambda row: row["kind"])
def test_curves_agree_with_elisa(row):
    assert compare(row)["miss"] < 1


@pytest.mark.parametrize("ratio", [0.02, 0.1, 0.3, 1])
def test_a_sphere_hides_its_own_area_of_a_uniform_disc(ratio):
    system = replace(
        TWINS, t2_k=500, radius2=0.02 * ratio, limb_darkening_scale=0, inclination_deg=90 - (1 - ratio) / 2
    )
    assert 1 - light_curve(system, 0.0) == pytest.approx(ratio**2, rel=0.1, abs=1e-4)


def test_third_light_fills_in_the_eclipse_of_twins():
    assert light_curve(replace(TWINS, third_light=0.4), [0, 0.25, 0.5]) == pytest.approx([0.7, 1, 0.7], abs=0.005)


def test_a_spot_on_the_leading_side_dims_the_maximum_before_the_primary_eclipse():
    before, after = light_curve(replace(TWINS, spots=(Spot(1, 90, 90, 30, 0.7),)), [0.75, 0.25])
    assert before < after - 0.05


@pytest.mark.parametrize("q", [0.05, 0.3, 1, 8])
def test_a_filled_lobe_has_eggletons_radius(q):
    assert System(mass_ratio=q, t1_k=6000, t2_k=6000).radii == pytest.approx(
        (lobe_radius(1 / q), lobe_radius(q)), 0.012
    )


@given(SYSTEMS)
def test_the_stars_numbers_do_not_matter(system):
    shifted = light_curve(system.swapped(), PHASE - system.secondary_phase)
    assert shifted == pytest.approx(light_curve(system, PHASE), abs=2e-3)


@given(st.floats(0, 0.95), st.floats(0, 360))
def test_keplers_equation_is_solved(eccentricity, periastron_deg):
    system = replace(TWINS, eccentricity=eccentricity, periastron_deg=periastron_deg)
    assert system.phase_at(system.angle_at(PHASE[1:-1])) == pytest.approx(PHASE[1:-1], abs=1e-7)


@given(SYSTEMS)
def test_a_whole_curve_holds_both_conjunctions_in_order(system):
    phase, flux = whole_curve(system)
    assert (np.diff(phase) > 0).all()
    assert phase[[0, len(phase) // 2, -1]] == pytest.approx([0, system.secondary_phase, 1])
    assert 0 < flux.min() < flux.max() == pytest.approx(1)


@given(SYSTEMS)
def test_outlines_lie_on_the_surface_and_the_lobes_meet(system):
    drawn, (first, _) = outlines(system), system.surfaces
    levels = [potential(x, y, 0.0, first.q, first.separation)[0] for x, y in drawn.star1 if x < first.neck - 1e-6]
    assert levels == pytest.approx(np.full(len(levels), first.level), rel=1e-4)
    assert drawn.lobe1[0] == pytest.approx(drawn.lobe2[0], abs=1e-3)


@pytest.mark.parametrize("wrong", [{"radius1": 0}, {"t2_k": np.nan}, {"fillout": 0.5, "eccentricity": 0.1}])
def test_an_impossible_system_is_refused(wrong):
    with pytest.raises(ValueError, match="must"):
        replace(TWINS, **wrong)
