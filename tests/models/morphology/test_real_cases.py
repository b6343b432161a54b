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


def test_long_orbits(data):
    _, *verdicts = classify_light_curves(data.parent / "cases/curves/long_orbits.csv")
    assert {verdict.label for verdict in verdicts} <= set(MORPHOLOGIES)
    assert [verdict.period_days for verdict in verdicts] == pytest.approx([269.36, 260.68], rel=0.006)


@pytest.mark.parametrize(("name", "shorter_days"), [("step_two_surveys.csv", 1.770518), ("long_orbits.csv", 113.35)])
def test_one_eclipse_and_twins_in_twice_the_orbit_are_each_the_others_rival(data, name, shorter_days):
    """At the shorter period these show no secondary eclipse, and at the longer no difference between the two."""
    verdict = classify_light_curves(data.parent / "cases/curves" / name)[0]
    assert verdict.label == "detached"
    both_days = sorted([verdict.period_days, *verdict.rival_periods_days])
    assert both_days == pytest.approx([shorter_days, 2 * shorter_days], rel=1e-5 * shorter_days)
