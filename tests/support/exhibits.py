"""Hand-made verdicts with every field filled, for the tests of what shows them."""

from rochelobe.schemas.verdicts import OutburstVerdict
from tests.support.tags import star

MARKUP = "<img src=x onerror=\"document.title='ran'\">/?&#'"
LONG_ID = "spec-56021-GAC089N28V1_sp01-001-and-as-long-again-as-a-card-is-wide"
KNOWN = {
    **{"catalogue": "vsx", "name": "V1 Tst", "type": "EA"},
    **{"period_days": 2.5, "separation_arcsec": 0.4, "period_agrees": False},
}
OUTBURSTS = {
    **{"quiescent_mag": None, "count": 7, "amplitude_mag": 3.24, "spacing_days": 41.0},
    **{"is_in_outburst": True, "last_outburst_jd": 2460690.5},
}


def estimate(value, spread=0.05):
    return {"value": value, "low": value - spread, "high": value + spread}


def measured_star(object_id="ZTF00star", **changes):
    fields = {
        "period_probability": 0.87,
        "rival_periods_days": [0.625],
        "rival_period_probabilities": [0.12],
        "period_change_s_per_year": -0.21,
        "period_change_err_s_per_year": 0.03,
        "minima_are_alike": True,
        "primary_depth_mag": 0.468,
        "primary_depth_err_mag": 0.012,
        "primary_depth_by_band_mag": {"g": 0.5, "r": 0.44},
        "primary_duration_days": 0.1,
        "is_total_eclipse": False,
        "secondary_depth_mag": 0.3,
        "secondary_duration_days": 0.05,
        "secondary_phase": 0.5,
        "n_rows_left_out": 3,
        "fold_err": [0.01] * 50,
        "fold_is_limit": [10 <= index < 20 for index in range(50)],
        "geometry": {
            "inclination_deg": estimate(86.0, 1.5),
            "temperature_ratio": estimate(0.9),
            "radius_sum": estimate(0.25, 0.02),
        },
    }
    return star(object_id, **fields | changes)


def dwarf_nova(object_id="ZTF00nova", **changes):
    verdict = star(object_id, cv_label="cv_candidate", cv_probability=0.97, outbursts=OUTBURSTS, **changes)
    return OutburstVerdict.of(verdict, has_cv_spectrum=True)
