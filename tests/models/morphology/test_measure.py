import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from rochelobe.filters.tag_filters import eccentric_detached
from rochelobe.models import classify_light_curves
from rochelobe.models.binary.system import System
from rochelobe.models.simulation.binaries import binary_star, draw_binary
from rochelobe.models.simulation.cadences import ZTF, draw_cadence
from rochelobe.models.simulation.observing import censor, observe
from rochelobe.models.simulation.sky import draw_star
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

TOTAL = System(mass_ratio=0.5, t1_k=12000, t2_k=4500, radius1=0.08, radius2=0.2)
PARTIAL = System(mass_ratio=0.9, t1_k=6500, t2_k=5800, radius1=0.15, radius2=0.14, inclination_deg=86)
TWINS = replace(PARTIAL, mass_ratio=1, t2_k=6500, radius2=0.15)
ECCENTRIC = replace(PARTIAL, radius1=0.08, radius2=0.07, inclination_deg=89, eccentricity=0.3, periastron_deg=30)
HUMP = System(mass_ratio=0.3, t1_k=30000, t2_k=3000, radius1=0.02, radius2=0.3)


def seen(rng, star, span_days=2000, given=True):
    curve = observe(rng, star, draw_cadence(rng, ZTF, span_days))
    mjd = barycentric_mjd(curve.mjd, curve.ra_deg, curve.dec_deg)
    return replace(curve, mjd=mjd, time_system="BJD_TDB", period_days=star.period_days if given else None)


def measured(system, period_days, **options):
    rng = np.random.default_rng(0)
    star = binary_star(rng, system, period_days, 15, **options)
    return star, classify_light_curves(seen(rng, star))[0]


def true_depth_mag(star, band):
    flux = star.flux_njy(star.primary_minimum_mjd + star.period_days * np.array([0.25, 0]), np.array([band, band]))
    return 2.5 * np.log10(flux[0] / flux[1])


@pytest.mark.parametrize(("system", "is_total"), [(TOTAL, True), (PARTIAL, False)])
def test_depths_durations_and_totality(system, is_total):
    star, verdict = measured(system, 3.1)
    for band, depth_mag in verdict.primary_depth_by_band_mag.items():
        assert depth_mag == pytest.approx(true_depth_mag(star, band), rel=0.05)
    assert verdict.primary_depth_by_band_mag.keys() == {"g", "r"}
    inclination = np.radians(system.inclination_deg)
    reach = np.sqrt((system.radius1 + system.radius2) ** 2 - np.cos(inclination) ** 2) / np.sin(inclination)
    assert verdict.primary_duration_days == pytest.approx(3.1 * np.arcsin(reach) / np.pi, rel=0.1)
    assert (verdict.is_total_eclipse is True, verdict.minima_are_alike) == (is_total, False)
    assert json.loads(json.dumps(asdict(verdict), allow_nan=False)) == asdict(verdict)


def test_a_verdict_has_the_geometry():
    geometry = measured(PARTIAL, 3.1)[1].geometry
    assert geometry["radius_sum"]["value"] == pytest.approx(0.29, abs=0.02)
    assert geometry["inclination_deg"]["value"] == pytest.approx(86, abs=3)


def test_twin_minima_are_said_to_be_alike():
    assert measured(TWINS, 3.1)[1].minima_are_alike


def test_an_eccentric_secondary_is_at_its_own_phase():
    star, verdict = measured(ECCENTRIC, 7.3)
    assert verdict.secondary_phase == pytest.approx(star.system.secondary_phase, abs=0.003)


def test_a_reflection_hump_has_no_secondary():
    _, verdict = measured(HUMP, 0.2137)
    assert (verdict.secondary_phase, verdict.secondary_depth_mag, verdict.secondary_duration_days) == (None,) * 3


@pytest.mark.parametrize("change_s_per_year", [0, -0.25, 0.25])
def test_a_period_change_is_given_only_if_there_is_one(change_s_per_year):
    _, verdict = measured(PARTIAL, 0.71, epoch_mjd=61000, period_change_s_per_year=change_s_per_year)
    expected = pytest.approx(change_s_per_year, rel=0.15) if change_s_per_year else None
    assert verdict.period_change_s_per_year == expected


def test_circular_orbits_are_not_called_eccentric_and_their_ephemerides_hold():
    rng = np.random.default_rng(1)
    kinds = 25 * ["main_sequence_pair", "hot_subdwarf_pair", "white_dwarf_pair", "algol"]
    stars = [star for kind in kinds if not (star := draw_binary(rng, kind, 17)).system.eccentricity]
    verdicts = classify_light_curves([seen(rng, star, 1000) for star in stars])
    tagged = [pair for pair in zip(stars, verdicts, strict=True) if pair[1].label in MORPHOLOGIES]
    assert len(tagged) > 60
    assert not any(eccentric_detached(asdict(verdict)) for _, verdict in tagged)
    sigmas = []
    for star, verdict in tagged:
        turns = (verdict.primary_minimum_jd - MJD_ZERO_JD - star.primary_minimum_mjd) / star.period_days
        sigmas.append(abs((turns + 0.25) % 0.5 - 0.25) * star.period_days / verdict.primary_minimum_err_days)
    assert np.mean(np.array(sigmas) > 3) < 0.03
    assert np.median(sigmas) > 0.1


def test_a_fold_keeps_limits_out_of_the_bins_that_have_detections():
    rng = np.random.default_rng(0)
    (verdict,) = classify_light_curves(censor(rng, seen(rng, binary_star(rng, PARTIAL, 3.1, 18))))
    assert (verdict.fold_is_limit[0], any(verdict.fold_is_limit)) == (False, True)
    assert [value is None for value in verdict.fold] == [value is None for value in verdict.fold_err]


@pytest.mark.parametrize(
    ("name", "phases", "depth_mag"),
    [
        ("white_dwarf", [None], None),
        ("false_secondary", [None, 0.5], None),
        ("secondary_depth", [pytest.approx(0.633, abs=0.002)], pytest.approx(0.47, abs=0.05)),
        ("secondary_missed", [pytest.approx(0.5285, abs=0.002)], pytest.approx(0.14, abs=0.025)),
    ],
)
def test_real_secondary_eclipses(data, name, phases, depth_mag):
    (verdict,) = classify_light_curves(data.parent / f"cases/curves/{name}.csv.gz")
    assert verdict.label in MORPHOLOGIES
    assert verdict.secondary_phase in phases
    assert depth_mag in (None, verdict.secondary_depth_mag)
    if name == "white_dwarf":
        assert verdict.primary_depth_by_band_mag == pytest.approx({"g": 0.6, "r": 0.2}, abs=0.07)


def test_a_depth_counted_from_limits_has_an_error_that_holds():
    rng = np.random.default_rng(0)
    stars = [draw_binary(rng, kind, 16, min_depth_mag=0.3) for kind in 30 * ["main_sequence_pair", "algol"]]
    verdicts = classify_light_curves([censor(rng, seen(rng, star)) for star in stars])
    sigmas = [
        (verdict.primary_depth_by_band_mag["r"] - true_depth_mag(star, "r")) / verdict.primary_depth_err_mag
        for star, verdict in zip(stars, verdicts, strict=True)
        if verdict.label in MORPHOLOGIES and "r" in verdict.primary_depth_by_band_mag
    ]
    assert len(sigmas) > 40
    assert abs(np.median(sigmas)) < 0.7
    assert np.mean(np.abs(sigmas) > 3) < 0.1


def test_a_pulsating_star_has_no_measures_of_eclipses():
    rng = np.random.default_rng(0)
    (verdict,) = classify_light_curves(seen(rng, draw_star(rng, "rrab", 16)))
    assert (verdict.label, verdict.geometry) == ("not_eclipsing", None)
    assert (verdict.primary_duration_days, verdict.secondary_phase, verdict.is_total_eclipse) == (None,) * 3


def test_a_transit_is_too_shallow_for_a_geometry():
    planet = System(mass_ratio=0.01, t1_k=6000, t2_k=1500, radius1=0.1, radius2=0.012)
    rng, mjd = np.random.default_rng(0), 60000 + np.arange(0, 25, 0.01)
    flux_njy = binary_star(rng, planet, 3.1, 12).flux_njy(mjd, np.full(len(mjd), "r")) * rng.normal(1, 5e-4, len(mjd))
    (verdict,) = classify_light_curves({"bmjd": mjd, "total_flux": flux_njy, "period": 3.1})
    assert (verdict.primary_depth_mag, verdict.geometry) == (pytest.approx(0.018, abs=0.004), None)
