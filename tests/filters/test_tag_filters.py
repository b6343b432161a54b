import pytest

from rochelobe.filters.tag_filters import Rule, confident_cv, eccentric_detached, short_period_contact

TAG = {
    "label": "over_contact",
    "probabilities": {"over_contact": 0.8, "detached": 0.2},
    "period_days": 0.24,
    "median_mag": 15.0,
    "ra_deg": 359.5,
    "dec_deg": 89.0,
}


@pytest.mark.parametrize(
    ("key", "passes", "fails"),
    [
        ("labels", ["detached", "over_contact"], ["detached"]),
        ("min_probability", 0.8, 0.81),
        ("period_days", [0.2, 0.3], [0.3, 0.4]),
        ("mag", [0, 15], [15.1, 30]),
        ("ra_deg", [350, 10], [10, 350]),
        ("dec_deg", [80, 90], [-90, 80]),
        (
            "cone",
            {"ra_deg": 180, "dec_deg": 89.5, "radius_deg": 1.6},
            {"ra_deg": 180, "dec_deg": 89.5, "radius_deg": 1.4},
        ),
    ],
)
def test_each_condition(key, passes, fails):
    assert (Rule(**{key: passes})(TAG), Rule(**{key: fails})(TAG)) == (True, False)
    assert not Rule(**{key: passes})({"label": "cv_candidate", "ra_deg": None, "dec_deg": None})


def test_the_shipped_filters():
    assert [short_period_contact(TAG | {"period_days": days}) for days in (0.24, 0.3)] == [True, False]
    detached = [TAG | {"label": "detached", "secondary_phase": phase} for phase in (0.4, 0.51, None)]
    assert list(map(eccentric_detached, detached)) == [True, False, False]
    cvs = [TAG | {"label": "cv_candidate", "probabilities": {"cv_candidate": chance}} for chance in (0.95, 0.5)]
    assert list(map(confident_cv, cvs)) == [True, False]
