from dataclasses import replace

import pytest

from rochelobe.broker.state.decisions import Decision, after_search, has_grown
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import merge
from rochelobe.schemas.verdicts import MorphologyVerdict
from tests.support.alerts import read_one, ztf_message, ztf_row

VERDICT = MorphologyVerdict(
    object_id="x", label="detached", period_days=2.0, primary_minimum_jd=500.0, first_epoch_jd=0.0, last_epoch_jd=1000.0
)


def history(days, cap=1000):
    return merge([read_one(ztf_message(ztf_row(days[-1]), [ztf_row(day) for day in days])).history()], cap)


def revisions(*changes):
    decision, seen = Decision(), []
    for change in changes:
        decision = after_search(decision, history(range(3)), replace(VERDICT, **change))
        seen.append(decision.revision)
    return seen


def test_a_search_is_due_after_a_share_of_new_epochs_early_or_late_and_at_the_cap():
    assert has_grown(history(range(1)), Decision(), 0.2)
    searched = after_search(Decision(), history(range(50)), VERDICT)
    assert not has_grown(history(range(60)), searched, 0.2)
    assert has_grown(history(range(61)), searched, 0.2)
    assert has_grown(history(range(-11, 50)), searched, 0.2)
    assert has_grown(history(range(61), cap=50), searched, 0.2)
    assert not has_grown(history(range(61)), searched, 0.5)


def test_only_changes_of_label_are_published():
    labels = ["not_eclipsing", "undecided", "detached", "detached", "undecided", "over_contact", "not_eclipsing"]
    assert revisions(*({"label": label} for label in [*labels, "not_eclipsing"])) == [0, 0, 1, 1, 1, 2, 3, 3]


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
    assert revisions({}, change) == [1, 1 + is_news]


def test_small_drifts_add_up():
    assert revisions(*({"primary_minimum_jd": 500 + 0.06 * step} for step in range(3))) == [1, 1, 2]


def test_format_1_opens_and_a_newer_one_is_refused():
    stored = b'[1,2,"detached",1.5,2459000.5,["mine"],60,777,"morphology-x",null,false]'
    decision = Decision.from_bytes(stored)
    assert (decision.revision, decision.period_days, decision.searched_epochs) == (2, 1.5, 60)
    assert decision.to_bytes() == stored
    with pytest.raises(RochelobeError, match="newer release"):
        Decision.from_bytes(b"[2]")
