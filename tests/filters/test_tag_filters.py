import pytest

from rochelobe.filters.tag_filters import (
    ALL_KINDS,
    Rule,
    confident_cv,
    eccentric_detached,
    extreme_mass_ratio,
    short_period_contact,
)
from rochelobe.schemas.rows import as_row
from tests.support.tags import dwarf_nova, outburst, spectrum, tag

TAG = {
    "label": "over_contact",
    "probabilities": {"over_contact": 0.8, "detached": 0.2},
    "period_days": 0.24,
    "median_mag": 15.0,
    "ra_deg": 359.5,
    "dec_deg": 89.0,
    "known": [],
    "geometry": {"mass_ratio": {"value": 0.1, "low": 0.08, "high": 0.13}},
}


@pytest.mark.parametrize(
    ("key", "passes", "fails"),
    [
        ("labels", ["detached", "over_contact"], ["detached"]),
        ("min_probability", 0.8, 0.81),
        ("period_days", [0.2, 0.3], [0.3, 0.4]),
        ("mag", [0, 15], [15.1, 30]),
        ("ra_deg", [350, 10], [10, 350]),
        ("new", True, False),
        ("geometry", {"mass_ratio": [0, 0.1]}, {"mass_ratio": [0, 0.1], "fillout": [0, 1]}),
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


def test_an_extreme_mass_ratio_must_be_well_measured():
    vague = {"geometry": {"mass_ratio": {"value": 0.1, "low": 0.05, "high": 0.6}}}
    tags = [TAG, TAG | vague, TAG | {"geometry": None}, TAG | {"label": "detached"}]
    assert list(map(extreme_mass_ratio, tags)) == [True, False, False, False]


def test_a_filter_gets_outbursts_only_if_it_names_their_kind():
    tags = [tag(spectrum(chance=0.95)), tag(outburst())]
    assert list(map(confident_cv, tags)) == list(map(Rule(), tags)) == [True, False]
    assert list(map(Rule(kinds=["outburst"]), tags)) == [False, True]


def test_outbursts_make_a_verdict_a_candidate_but_not_its_morphology_tag():
    verdict = dwarf_nova(label="detached", cv_probability=0.7)
    rules = [Rule(kinds=ALL_KINDS, labels=["cv_candidate"], min_probability=least) for least in (0.7, 0.8)]
    assert [rule(as_row(verdict)) for rule in rules] == [True, False]
    assert not rules[0](tag(verdict))
