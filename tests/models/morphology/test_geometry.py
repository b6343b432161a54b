import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from rochelobe.models.binary.light import light_curve
from rochelobe.models.binary.system import System
from rochelobe.models.card import SHIPPED_MODELS
from rochelobe.models.morphology.geometry import SCALES, Fold, estimate_geometry
from rochelobe.models.retraining.geometry.examples import true_geometry
from rochelobe.models.simulation.binaries import draw_binary
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.measures import GEOMETRY_NAMES

CONTACT = System(mass_ratio=0.2, t1_k=6200, t2_k=6100, fillout=0.4, inclination_deg=83)
WIDE = System(mass_ratio=0.9, t1_k=8000, t2_k=7000, radius1=0.09, radius2=0.07, inclination_deg=88)


def folded(system, period_days, epochs=400, noise=0.01, seed=0):
    rng = np.random.default_rng(seed)
    phase = rng.random(epochs)
    flux = light_curve(system, phase) + rng.normal(0, noise, epochs)
    return Fold(phase, flux, np.ones(epochs), np.zeros(epochs, bool), np.full(epochs, "r"), period_days, system.label)


def width(estimate):
    return estimate["high"] - estimate["low"]


def test_a_total_eclipse_gives_a_contact_systems_geometry():
    (found,) = estimate_geometry([folded(CONTACT, 0.42)])
    assert set(found) == set(GEOMETRY_NAMES) - {"e_cos_omega"}
    assert found["mass_ratio"]["value"] == pytest.approx(0.2, abs=0.04)
    assert found["inclination_deg"]["value"] == pytest.approx(83, abs=4)
    assert found["fillout"]["value"] == pytest.approx(0.4, abs=0.15)


@pytest.mark.parametrize("periastron_deg", [30, 160])
def test_an_eccentric_pair_has_e_cos_omega_and_no_mass_ratio(periastron_deg):
    system = replace(WIDE, eccentricity=0.3, periastron_deg=periastron_deg)
    (found,) = estimate_geometry([folded(system, 8.0, epochs=800)])
    assert "mass_ratio" not in found
    assert found["e_cos_omega"]["value"] == pytest.approx(system.e_cos_omega, abs=0.015)
    assert found["radius_sum"]["value"] == pytest.approx(0.16, abs=0.03)


def test_intervals_widen_with_sparse_data_and_partial_eclipses():
    partial = replace(CONTACT, inclination_deg=60)
    good, *worse = estimate_geometry([folded(CONTACT, 0.42), folded(CONTACT, 0.42, 40, 0.03), folded(partial, 0.42)])
    assert all(width(found["mass_ratio"]) > 1.5 * width(good["mass_ratio"]) for found in worse)


def test_the_level_and_the_zero_of_phase_may_be_a_little_off():
    fold = folded(CONTACT, 0.42)
    right, off = estimate_geometry([fold, fold._replace(phase=fold.phase + 0.004, flux=1.07 * fold.flux)])
    assert all(abs(off[name]["value"] - one["value"]) < 0.25 * width(one) for name, one in right.items())


def test_intervals_hold_about_two_thirds_of_true_values():
    rng = np.random.default_rng(1)
    stars = [draw_binary(rng, label, 16, min_depth_mag=0.2) for label in ["over_contact", "detached"] * 100]
    answers = estimate_geometry([folded(star.system, star.period_days, 250, 0.02, n) for n, star in enumerate(stars)])
    held = [
        one["low"] <= true_geometry(star.system)[name] <= one["high"]
        for star, found in zip(stars, answers, strict=True)
        for name, one in found.items()
        if name != "e_cos_omega"
    ]
    assert 0.6 < np.mean(held) < 0.78


def test_stars_beyond_the_network_get_none_and_leave_the_others_alone():
    fold = folded(CONTACT, 0.42)
    beyond = [
        fold._replace(label="undecided"),
        fold._replace(period_days=0.01),
        fold._replace(is_limit=~fold.is_limit),
        fold._replace(flux=fold.flux * np.nan),
    ]
    assert estimate_geometry([*beyond, fold]) == [None] * 4 + estimate_geometry([fold])


@pytest.mark.parametrize("seed", range(20))
def test_any_fold_gives_ordered_values_within_their_limits(seed):
    rng = np.random.default_rng(seed)
    fold = folded(CONTACT, 10 ** rng.uniform(-1, 3), rng.integers(10, 60), 10 ** rng.uniform(-6, 1), seed)
    (found,) = estimate_geometry([fold._replace(phase=fold.phase.round(rng.integers(3)), label="semi_detached")])
    for name, one in found.items():
        assert SCALES[name].limits[0] <= one["low"] <= one["value"] <= one["high"] <= SCALES[name].limits[1]


def test_a_users_network_on_other_features_is_refused(tmp_path):
    card = shutil.copytree(SHIPPED_MODELS / "geometry", tmp_path / "geometry") / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"settings": {"features_version": 0}}))
    with pytest.raises(RochelobeError, match="rochelobe retrain geometry"):
        estimate_geometry([folded(CONTACT, 0.42)], tmp_path)
