from dataclasses import replace

import numpy as np
import pytest

from rochelobe.broker.config import Config
from rochelobe.broker.state.decisions import Decision, after_search, has_grown, recovered
from rochelobe.broker.state.entries import Entry, Key
from rochelobe.broker.stream.tagging import Tagger
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import merge
from rochelobe.schemas.tags import REASONS_IN_WORDS, Cause, decode_tag
from rochelobe.schemas.verdicts import MorphologyVerdict
from tests.support.alerts import read_one, ztf_message, ztf_row

VERDICT = MorphologyVerdict(
    object_id="x",
    label="detached",
    probabilities={"detached": 1},
    period_days=2.0,
    primary_minimum_jd=500.0,
    first_epoch_jd=0.0,
    last_epoch_jd=1000.0,
)


def history(days, cap=1000):
    return merge([read_one(ztf_message(ztf_row(days[-1]), [ztf_row(day) for day in days])).history()], cap)


def tags(*changes, **settings):
    """What is published, or None, as these verdicts come one after another."""
    tagger = Tagger(Config(kafka={"bootstrap.servers": "unused"}, **settings))
    entry, seen = Entry(Key("star", "ZTF", "x"), {}), []
    for change in changes:
        fields = tagger.change(entry, entry.decision, replace(VERDICT, **change), Cause("1", False))
        entry = Entry(entry.key, fields)
        seen.append(next(map(decode_tag, entry.pending_tags.values()), None))
    return seen


def reasons(*changes, **settings):
    return [tag and tag["revised_because"] for tag in tags(*changes, **settings)]


def searched(history):
    return after_search(Decision(), history, VERDICT, as_cv=False)


def test_a_search_is_due_after_a_share_of_new_epochs_early_or_late_and_at_the_cap():
    assert has_grown(history(range(1)), Decision(), 0.2)
    decision = searched(history(range(50)))
    assert not has_grown(history(range(60)), decision, 0.2)
    assert has_grown(history(range(61)), decision, 0.2)
    assert has_grown(history(range(-11, 50)), decision, 0.2)
    assert has_grown(history(range(61), cap=50), decision, 0.2)
    assert not has_grown(history(range(61)), decision, 0.5)


@pytest.mark.parametrize("growth", [0.05, 0.2, 1, 10])
@pytest.mark.parametrize("cap", [100, 400])
def test_no_setting_stops_the_searches_of_a_full_history(growth, cap):
    old, grown = (history(np.arange(round(400 * share)) / 5, cap) for share in (1, 1 + 2 * growth))
    decision = searched(history(np.arange(400) / 5, cap=400))
    assert not has_grown(old, decision, growth)
    assert has_grown(grown, decision, growth)


def test_a_star_that_the_gate_refused_is_tried_again_sooner():
    refused = replace(VERDICT, label="undecided", probabilities={})
    assert has_grown(history(range(32)), after_search(Decision(), history(range(30)), refused, as_cv=False), 0.2)


def test_only_changes_of_label_are_published():
    labels = ["not_eclipsing", "undecided", "detached", "detached", "undecided", "over_contact", "not_eclipsing"]
    found = reasons(*({"label": label, "probabilities": {label: 1}} for label in [*labels, "not_eclipsing"]))
    assert found == [None, None, "first_tag", None, None, "label", "withdrawal", None]
    assert REASONS_IN_WORDS.keys() >= set(filter(None, found))


def test_a_label_stands_until_another_is_well_ahead_even_when_its_tag_is_revised():
    def verdict(chance, **others):
        label = "detached" if chance > 0.5 else "semi_detached"
        return {"label": label, "probabilities": {"detached": chance, "semi_detached": 1 - chance}} | others

    found = tags(
        *map(verdict, (0.55, 0.45, 0.6)), verdict(0.4, period_days=4.0), verdict(0.2), verdict(0.6, period_days=2.0)
    )
    assert [tag and tag["label"] for tag in found] == ["detached", None, None, "detached", "semi_detached", None]


def test_an_ephemeris_is_revised_each_time_that_it_is_three_times_sharper():
    errors = [{"period_err_days": 1e-5 / n, "primary_minimum_err_days": 1e-3 / n} for n in (1, 2, 3.1, 9, 10, 1)]
    assert reasons(*errors) == ["first_tag", None, "ephemeris_sharper", None, "ephemeris_sharper", None]


def test_a_small_move_is_news_only_beyond_the_published_error():
    for error_days, reason in ((0.001, "ephemeris_moved"), (0.03, None)):
        known = {"period_err_days": 1e-7, "primary_minimum_err_days": error_days}
        assert reasons(known, known | {"primary_minimum_jd": 500.05}) == ["first_tag", reason]


def test_a_tag_says_whether_a_catalogue_has_its_star(tmp_path):
    (tmp_path / "mine.csv").write_text("name,ra,dec\nV1,10.0,20.0\n")
    places = [{"ra_deg": 10.0, "dec_deg": 20 + arcsec / 3600} for arcsec in (1, 1.5, 3)]
    found = tags(*places, catalogues={"files": [tmp_path / "mine.csv"], "radius_arcsec": 2})
    assert [tag and (tag["revised_because"], [star["name"] for star in tag["known"]]) for tag in found] == [
        ("first_tag", ["V1"]),
        None,
        ("catalogue", []),
    ]


@pytest.mark.parametrize(
    ("change", "is_news"),
    [
        ({"primary_minimum_jd": 500.08}, False),
        ({"primary_minimum_jd": 520.0}, False),
        ({"primary_minimum_jd": 500.12}, True),
        ({"period_days": 2.0002}, False),
        ({"period_days": 2.0006}, True),
        ({"period_days": 1.0}, True),
        ({"period_days": 4.0}, True),
    ],
)
def test_an_ephemeris_is_revised_when_it_drifts(change, is_news):
    assert reasons({}, change) == ["first_tag", "ephemeris_moved" if is_news else None]


def test_small_drifts_add_up():
    found = reasons(*({"primary_minimum_jd": 500 + 0.06 * step} for step in range(3)))
    assert found == ["first_tag", None, "ephemeris_moved"]


def test_format_1_opens_and_a_newer_one_is_refused():
    stored = b'[1,2,"detached",1.5,2459000.5,["mine"],60,777,"morphology-x",null,false]'
    decision = Decision.from_bytes(stored)
    assert (decision.revision, decision.period_days, decision.searched_epochs) == (2, 1.5, 60)
    assert Decision.from_bytes(decision.to_bytes()) == decision
    with pytest.raises(RochelobeError, match="newer release"):
        Decision.from_bytes(b"[3]")


def test_a_tag_taken_back_from_kafka_is_not_overruled_by_a_few_of_its_epochs():
    last_jd = ztf_row(999)["jd"]
    decision = recovered(
        Decision(), {"revision": 3, "label": "detached", "n_detections": 1000, "last_epoch_jd": last_jd}
    )
    for days, is_due in (
        (range(500), False),
        (range(1000, 1090), False),
        (range(1000, 1101), True),
        (range(-201, 1000), True),
    ):
        assert has_grown(history(days, cap=4000), decision, 0.2) == is_due
