import json
from dataclasses import replace

import numpy as np
import pytest

from rochelobe.models.binary.export import export
from rochelobe.models.binary.light import light_curve
from rochelobe.models.binary.matching import system_for
from rochelobe.models.binary.system import System
from rochelobe.models.retraining.geometry.examples import true_geometry
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve

PHASE = (np.arange(1000) + 0.5) / 1000
SYSTEMS = {
    "a_type": (System(mass_ratio=0.25, t1_k=6500, t2_k=6300, fillout=0.4, inclination_deg=82), 0.5),
    "w_type": (System(mass_ratio=3, t1_k=5600, t2_k=5200, fillout=0.15, inclination_deg=85), 0.3),
    "algol": (System(mass_ratio=0.25, t1_k=9500, t2_k=4900, radius1=0.2, inclination_deg=84), 2.5),
    "transit": (System(mass_ratio=0.5, t1_k=7000, t2_k=4800, radius1=0.2, radius2=0.09, inclination_deg=88), 2.0),
    "occultation": (System(mass_ratio=1, t1_k=7000, t2_k=4800, radius1=0.06, radius2=0.2, inclination_deg=88), 9.0),
    "eccentric": (
        System(mass_ratio=0.9, t1_k=7100, t2_k=6800, radius1=0.1, radius2=0.09, eccentricity=0.3, periastron_deg=40),
        7.0,
    ),
}


def fields_of(system, period_days):
    """A tag whose geometry is most of a sigma off."""
    names = {"detached": ("radius_sum",), "semi_detached": ("radius_sum", "mass_ratio")}
    wanted = ("inclination_deg", "temperature_ratio", *names.get(system.label, ("mass_ratio", "fillout")))
    values = {name: 0.975 * value for name, value in true_geometry(system).items() if name in wanted}
    depths = -2.5 * np.log10(light_curve(system, [0, system.secondary_phase]))
    return {
        "label": system.label,
        "period_days": period_days,
        "primary_minimum_jd": MJD_ZERO_JD + 60000,
        "time_system": "BJD_TDB",
        "geometry": {
            name: {"value": value, "low": 0.97 * value, "high": 1.03 * value} for name, value in values.items()
        },
        "fold": [None, *light_curve(system, PHASE).reshape(50, -1).mean(axis=1).tolist()[1:]],
        "fold_err": [None] + [0.002] * 49,
        "primary_depth_mag": depths[0],
        "secondary_depth_mag": depths[1],
        "secondary_phase": system.secondary_phase,
    }


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_matched_system_has_the_stars_curve(name):
    system, period_days = SYSTEMS[name]
    found = system_for(fields_of(system, period_days))
    assert found.label == system.label
    assert np.std(light_curve(found, PHASE) - light_curve(system, PHASE)) < 0.006


def test_without_geometry_there_is_no_system_and_no_export(tmp_path):
    fields = {"label": "undecided", "geometry": None}
    assert system_for(fields) is None
    with pytest.raises(RochelobeError, match="no geometry to export: its verdict is undecided"):
        export("elisa", observed(*SYSTEMS["algol"]), fields, tmp_path)


def observed(system, period_days):
    band, error = np.array(["zg", "V_CSS"] * 500), np.where(PHASE < 0.5, 10.0, np.nan)
    flux = light_curve(system, PHASE) * np.where(band == "zg", 1000, 3000)
    return LightCurve("../a star", 60000 + PHASE * period_days, band, flux, error, PHASE > 0.9, "BJD_TDB")


@pytest.mark.parametrize("name", SYSTEMS)
def test_an_export_holds_the_detections_by_passband_and_stays_in_its_folder(name, tmp_path):
    curve, fields = observed(*SYSTEMS[name]), fields_of(*SYSTEMS[name])
    (elisa,), (phoebe,) = (export(code, curve, fields, tmp_path) for code in ("elisa", "phoebe"))
    assert (elisa, phoebe) == (tmp_path / "___a_star.elisa.json", tmp_path / "___a_star.phoebe.json")
    elisa, phoebe = json.loads(elisa.read_text()), json.loads(phoebe.read_text())
    assert set(elisa["curves"]) == {"SLOAN.SDSS.g", "Generic.Bessell.V"}
    assert [dataset["passband"] for dataset in phoebe["datasets"]] == ["Johnson:V", "SDSS:g"]
    for dataset in (*elisa["curves"].values(), *phoebe["datasets"]):
        assert len(dataset["times"]) == 450
        assert max(dataset["fluxes"]) == pytest.approx(1, abs=0.02)
        assert min(dataset["sigmas"]) > 0
    assert elisa["system"]["system"]["period"] == phoebe["values"]["period@binary@component"] == fields["period_days"]


@pytest.mark.parametrize("is_known", [True, False])
def test_an_export_is_free_of_a_step_in_the_zero_point(is_known, tmp_path):
    system, rng = System(mass_ratio=0.9, t1_k=6500, t2_k=5800, radius1=0.15, radius2=0.14), np.random.default_rng(0)
    fields, mjd = fields_of(system, 3.1), np.sort(rng.uniform(59000, 60000, 300))
    truth = light_curve(system, (mjd + MJD_ZERO_JD - fields["primary_minimum_jd"]) / 3.1 % 1)
    flux_njy, is_later = 1e5 * truth * rng.normal(1, 0.01, 300), mjd > 59600
    curve = LightCurve("star", mjd, np.full(300, "r"), flux_njy * (1 - 0.15 * is_later), 0.01 * flux_njy, mjd < 0)
    (path,) = export("elisa", replace(curve, zero_point_group=1 * is_later if is_known else None), fields, tmp_path)
    (exported,) = json.loads(path.read_text())["curves"].values()
    assert exported["fluxes"] == pytest.approx(truth, rel=0.05)
