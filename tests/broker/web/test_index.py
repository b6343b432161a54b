import threading
from contextlib import closing

import pytest
from astropy.coordinates import SkyCoord
from astropy.units import arcsec, deg
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.broker.web import watching
from rochelobe.broker.web.index import PAGE_SIZE, TagIndex, chosen_by, near, starting_with
from rochelobe.broker.web.query import read_query
from rochelobe.broker.web.watching import CachedStatus
from rochelobe.filters.tag_filters import ALL_KINDS, Rule
from tests.support.exhibits import KNOWN, dwarf_nova, estimate
from tests.support.installation import wait_for
from tests.support.tags import pair, spectrum, star, tag


def index_of(tags):
    index = TagIndex()
    index.add([(fields, 1000 * second) for second, fields in enumerate(tags)])
    return closing(index)


def gallery(index, **typed):
    query, rule = read_query({name: str(value) for name, value in typed.items()})
    return index.page(chosen_by(rule, query.sort), query.page)


def names(page):
    return [revision.tag.get("object_id") or revision.tag["spectrum_id"] for revision in page.revisions]


@given(st.lists(st.sampled_from(["detached", "over_contact", "not_eclipsing"]), min_size=1, max_size=12), st.data())
def test_the_highest_revision_wins_in_any_order(labels, data):
    tags = [tag(star("a", label), revision) for revision, label in enumerate(labels, 1)]
    with index_of(data.draw(st.permutations(tags * 2))) as index:
        standing = [] if labels[-1] == "not_eclipsing" else tags[-1:]
        assert [revision.tag for revision in gallery(index).revisions] == standing
        assert index.counts(Rule()) == {fields["label"]: 1 for fields in standing}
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
        ({"min_mag": 15}, "b"),
        ({"kind": "cv"}, "c"),
        ({"new": "true"}, "a"),
        ({"min_ra": 350, "max_ra": 40}, "c"),
        ({"min_ra": 100}, "ba"),
        ({"max_dec": 0}, "c"),
        ({"max_mass_ratio": 0.2}, "b"),
        ({"sort": "probability"}, "abc"),
        ({"sort": "period"}, "bac"),
        ({"sort": "brightness"}, "abc"),
    ],
)
def test_each_filter_and_order_has_its_effect(query, expected):
    contact = star("b", "over_contact", 0.7, period_days=0.3, geometry={"mass_ratio": estimate(0.1)})
    verdicts = (star("a", median_mag=14.0, known=[]), contact, spectrum("c"))
    with index_of(map(tag, verdicts)) as index:
        assert names(gallery(index, **query)) == list(expected)


def ranges(*values):
    return st.none() | st.lists(st.sampled_from(values), min_size=2, max_size=2).map(sorted)


@given(
    st.builds(
        Rule,
        kinds=st.lists(st.sampled_from(ALL_KINDS), min_size=2, unique=True),
        labels=st.none() | st.just(["detached", "cv_candidate"]),
        min_probability=st.sampled_from([None, 0, 0.6, 0.9]),
        period_days=ranges(0, 1.25, float("inf")),
        mag=ranges(-float("inf"), 14, 16),
        ra_deg=st.sampled_from([None, (0, 150), (150, 30), (200, 10)]),
        new=st.sampled_from([None, True, False]),
        geometry=st.sampled_from([{}, {"fillout": (0, 0.3)}]),
    )
)
def test_the_page_selects_what_a_filter_with_the_same_rule_does(rule):
    verdicts = [spectrum("a", known=[]), spectrum("b", ra_deg=None), pair("c"), star("d", known=[KNOWN])]
    verdicts += [star("e", "over_contact", median_mag=14.0, geometry={"fillout": estimate(0.3)}), dwarf_nova("f")]
    with index_of(tags := list(map(tag, verdicts))) as index:
        assert [found.tag for found in index.page(chosen_by(rule), 1).revisions] == list(filter(rule, tags[::-1]))


def test_counts_follow_the_other_filters_and_what_lacks_a_value_is_counted():
    verdicts = (star("a", median_mag=14.0), star("b"), star("c", "over_contact", median_mag=14.0), spectrum(), pair())
    with index_of(map(tag, verdicts)) as index:
        assert index.counts(Rule(labels=["detached"], mag=(0, 15))) == {"detached": 1, "over_contact": 1}
        assert index.lacking(Rule(mag=(0, 15))) == {"mag": 2}
        assert index.lacking(Rule(mag=(0, 15), dec_deg=(-10, 0))) == {"mag": 1}
        assert index.lacking(Rule(min_probability=0.1)) == {"probability": 1}
        assert index.lacking(Rule(min_probability=0)) == index.lacking(Rule(labels=["detached"], mag=(0, 15))) == {}


def test_pages_hold_every_tag_once_and_a_prefix_has_no_wildcards():
    with index_of(tag(star(f"s{number}")) for number in range(PAGE_SIZE + 5)) as index:
        pages = [names(gallery(index, sort="period", page=page)) for page in (1, 2, 3)]
        assert (list(map(len, pages)), len({*pages[0], *pages[1]})) == ([PAGE_SIZE, 5, 0], PAGE_SIZE + 5)
        assert [index.page(starting_with(prefix), 1).total for prefix in ("S1", "s_", "%", "\\")] == [11, 0, 0, 0]


@pytest.mark.parametrize("centre", [(0, 0), (359.9999, -30), (10, 90), (200, -89.9999), (150, 20)])
def test_a_cone_is_round_at_the_poles_and_across_ra_zero(centre):
    offsets = [(angle, away) for angle in range(0, 360, 45) for away in (4 + angle / 400, 5.1)]
    places = [SkyCoord(*centre, unit="deg").directional_offset_by(a * deg, away * arcsec) for a, away in offsets]
    stars = [star(str(n), ra_deg=float(p.ra.deg), dec_deg=float(p.dec.deg)) for n, p in enumerate(places)]
    with index_of(map(tag, [*stars, spectrum(ra_deg=None, dec_deg=None)])) as index:
        assert names(index.page(near(*centre, 5 / 3600), 1)) == [str(n) for n in range(0, 16, 2)]


def test_the_services_are_asked_once_for_many_visitors(monkeypatch):
    for name in ("STATUS_LIFE_S", "_STATUS_WAIT_S"):
        monkeypatch.setattr(watching, name, 600)
    calls = []
    status = CachedStatus(lambda: calls.append(1) or {"faults": []})
    assert [status.get()["faults"] for _ in range(5)] == [[]] * 5
    assert calls == [1]


def test_a_good_report_does_not_outlive_an_unforeseen_error(monkeypatch):
    monkeypatch.setattr(watching, "STATUS_LIFE_S", 0)
    monkeypatch.setattr(watching, "_STATUS_WAIT_S", 600)
    status = CachedStatus([{"faults": []}].pop)
    assert "problems" not in status.get()
    assert "cannot be read" in status.get()["problems"][0]


def test_a_report_is_overdue_while_the_services_do_not_answer(monkeypatch):
    monkeypatch.setattr(watching, "STATUS_LIFE_S", 0)
    monkeypatch.setattr(watching, "_STATUS_WAIT_S", 0.05)
    answers = threading.Semaphore(1)
    status = CachedStatus(lambda: answers.acquire() and {"faults": []})
    assert wait_for(status.get) and status.get()["is_overdue"]
    answers.release(1000)
    wait_for(lambda: not status.get()["is_overdue"])
