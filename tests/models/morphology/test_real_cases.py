"""Real curves with levels that move, few epochs, and unusual orbits."""

import pytest

from rochelobe.models import classify_light_curves
from rochelobe.schemas.tag_kinds import MORPHOLOGIES


@pytest.mark.parametrize(
    ("name", "periods_days", "labels"),
    [
        ("curves/step_two_fields.csv", [16.10743], ["detached"]),
        ("curves/step_injected.csv", [0.782563], MORPHOLOGIES),
        ("curves/few_epochs_g.csv", [15.97052], [*MORPHOLOGIES, "undecided"]),
        ("curves/few_epochs_r.csv", [15.97052], [*MORPHOLOGIES, "undecided"]),
        ("curves/eccentric.csv", [9.47092], ["detached"]),
        ("curves/eccentric_sparse.csv", [4.747285], [*MORPHOLOGIES, "undecided"]),
        ("curves/short_orbit.csv", [0.0781], MORPHOLOGIES),
        ("curves/long_orbits.csv", [226.70, 269.36, 260.68], MORPHOLOGIES),
        ("curves/hw_vir.csv", [0.089643], ["detached"]),
        ("curves/white_dwarf.csv.gz", [0.242894], ["detached", "semi_detached"]),
        ("files/lightkurve.csv", [1.7345], ["detached"]),
    ],
)
def test_the_label_and_the_period(data, name, periods_days, labels):
    for verdict, period_days in zip(classify_light_curves(data.parent / "cases" / name), periods_days, strict=True):
        assert verdict.label in labels
        if verdict.label != "undecided":
            span_days = verdict.last_epoch_jd - verdict.first_epoch_jd
            assert abs(1 / verdict.period_days - 1 / period_days) * span_days < 0.1


def test_two_surveys_under_one_name_give_the_orbit_or_its_double_with_the_other_as_a_rival(data):
    """These data show no secondary eclipse, so twin stars in twice the orbit fit them as well."""
    [verdict] = classify_light_curves(data.parent / "cases/curves/step_two_surveys.csv")
    assert verdict.label == "detached"
    assert verdict.period_probability < 0.9
    assert sorted([verdict.period_days, *verdict.rival_periods_days]) == pytest.approx([1.770518, 3.541036], rel=1e-5)
