from contextlib import closing

import pytest
from astropy.coordinates import SkyCoord
from astropy.units import arcsec, deg
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.broker.web.index import PAGE_SIZE, Query, TagIndex
from rochelobe.broker.web.positions import parse_position
from rochelobe.broker.web.watching import CachedStatus
from rochelobe.schemas.errors import RochelobeError
from tests.support.tags import spectrum, star, tag


def index_of(tags):
    index = TagIndex()
    index.add([(fields, 1000 * second) for second, fields in enumerate(tags)])
    return closing(index)


def names(page):
    return [revision.tag.get("object_id") or revision.tag["spectrum_id"] for revision in page.revisions]


@given(st.lists(st.sampled_from(["detached", "over_contact", "not_eclipsing"]), min_size=1, max_size=12), st.data())
def test_the_highest_revision_wins_in_any_order(labels, data):
    tags = [tag(star("a", label), revision) for revision, label in enumerate(labels, 1)]
    with index_of(data.draw(st.permutations(tags * 2))) as index:
        standing = [] if labels[-1] == "not_eclipsing" else tags[-1:]
        assert [revision.tag for revision in index.gallery(Query()).revisions] == standing
        assert index.counts() == {fields["label"]: 1 for fields in standing}
        assert [[revision.tag for revision in history] for history in index.histories("A")] == [tags[::-1]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, "cba"),
        ({"label": "detached"}, "a"),
        ({"min_probability": 0.7}, "ba"),
        ({"min_period": 1}, "a"),
        ({"max_period": 1}, "b"),
        ({"max_mag": 15}, "a"),
        ({"sort": "probability"}, "abc"),
        ({"sort": "period"}, "bac"),
        ({"sort": "brightness"}, "abc"),
    ],
)
def test_each_filter_and_order_has_its_effect(query, expected):
    verdicts = (star("a", median_mag=14.0), star("b", "over_contact", 0.7, period_days=0.3), spectrum("c"))
    with index_of(map(tag, verdicts)) as index:
        assert names(index.gallery(Query(**query))) == list(expected)


def test_pages_hold_every_tag_once_and_a_prefix_has_no_wildcards():
    with index_of(tag(star(f"s{number}")) for number in range(PAGE_SIZE + 5)) as index:
        pages = [names(index.gallery(Query(sort="period", page=page))) for page in (1, 2, 3)]
        assert (list(map(len, pages)), len({*pages[0], *pages[1]})) == ([PAGE_SIZE, 5, 0], PAGE_SIZE + 5)
        assert [index.starting_with(prefix, 1).total for prefix in ("S1", "s_", "%", "\\")] == [11, 0, 0, 0]


@pytest.mark.parametrize("centre", [(0, 0), (359.9999, -30), (10, 90), (200, -89.9999), (150, 20)])
def test_a_cone_is_round_at_the_poles_and_across_ra_zero(centre):
    offsets = [(angle, away) for angle in range(0, 360, 45) for away in (4 + angle / 400, 5.1)]
    places = [SkyCoord(*centre, unit="deg").directional_offset_by(a * deg, away * arcsec) for a, away in offsets]
    stars = [star(str(n), ra_deg=float(p.ra.deg), dec_deg=float(p.dec.deg)) for n, p in enumerate(places)]
    with index_of(map(tag, [*stars, spectrum(ra_deg=None, dec_deg=None)])) as index:
        assert names(index.near(*centre, 5 / 3600, 1)) == [str(n) for n in range(0, 16, 2)]


@pytest.mark.parametrize(
    "text",
    [
        *("187.5 -0.5", "187.5,-0.5", " 187.5 ,\t-.5 ", "187.5-0.5", "187.5 \N{MINUS SIGN}0.5"),
        *("12:30:00 -00:30:00", "12 30 00.0 -00 30 00", "12h30m00s -0d30m00s", "12:30:00-00:30:00"),
        *(
            "12 30 -00 30",
            "J123000.0-003000",
            "12h30m00s -00°30'00\"",
            "12h 30m 00s, -00° 30\N{PRIME} 00\N{DOUBLE PRIME}",
        ),
        "187.5d -0.5d",
    ],
)
def test_a_position_as_people_write_it(text):
    assert parse_position(text) == pytest.approx((187.5, -0.5))


@pytest.mark.parametrize(
    "text", ["400 10", "10 91", "-5 5", "25:00:00 +10:00:00", "12:61:00 10:00:00", "1.2.3 4", "1 2 3"]
)
def test_an_impossible_position_is_refused(text):
    with pytest.raises(RochelobeError, match="is not a position"):
        parse_position(text)


@pytest.mark.parametrize("text", ["ZTF18abcdefg", "170032882292621441", "lamost:dr7:1", "RR Lyr", "nan inf"])
def test_a_name_is_no_position(text):
    assert parse_position(text) is None


@given(st.text("0123456789 .:+-hmsdJ°'", max_size=30))
def test_no_text_breaks_the_parser(text):
    try:
        ra_deg, dec_deg = parse_position(text) or (0, 0)
    except RochelobeError:
        return
    assert 0 <= ra_deg <= 360 and abs(dec_deg) <= 90


def test_the_services_are_asked_once_for_many_visitors():
    calls = []
    status = CachedStatus(lambda: calls.append(1) or {"faults": []})
    assert [status.get()["faults"] for _ in range(5)] == [[]] * 5
    assert calls == [1]
