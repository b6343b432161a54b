from hypothesis import example, given
from hypothesis import strategies as st

from rochelobe.broker.stream.screening import may_show_anything
from rochelobe.models.cv.outbursts.screen import may_have_outbursts
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.history import merge
from tests.support.alerts import read_one, ztf_limit, ztf_message, ztf_row


def history(differences, **changes):
    """Each is the sign and magnitude of a difference from a star of 16th magnitude, or None for a limit."""
    rows = [
        ztf_row(day, isdiffpos=seen[0], magpsf=seen[1], **changes) if seen else ztf_limit(day)
        for day, seen in enumerate(differences)
    ]
    return merge([read_one(ztf_message(ztf_row(-1, magpsf=20.0, **changes), rows)).history()])


@given(st.lists(st.none() | st.tuples(st.sampled_from("tf"), st.floats(16.5, 19)), min_size=10, max_size=20))
@example([("f", 16.9)] * 10 + [("t", 16.9)])
def test_no_curve_that_rises_is_screened_out(differences):
    found = history(differences)
    assert may_show_anything([found])[0] or not may_have_outbursts(light_curve(found))


def test_a_short_and_steady_history_is_screened_out_unless_it_has_no_reference():
    differences = [("t", 18.0), ("f", 18.0), None] * 4
    steady, rising = history(differences), history([*differences, ("t", 15.0)])
    alone, long = history([("t", 18.0), None] * 6, distnr=9.0), history(differences * 3)
    assert may_show_anything([long, steady, rising, steady, alone]) == [True, False, True, False, True]
