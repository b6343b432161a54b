import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.schemas.alerts.alert import read_histories
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import History, merge
from rochelobe.schemas.light_curve import njy_to_mag
from tests.support.alerts import read_one, rubin_message, ztf_limit, ztf_message, ztf_row

# Few days and values, so that rivals for one epoch are common.
days, bands = st.integers(0, 5), st.sampled_from([1, 2])
detections = st.builds(
    ztf_row,
    days,
    fid=bands,
    magpsf=st.sampled_from([18.0, 18.5]),
    isdiffpos=st.sampled_from("tf"),
    exptime=st.sampled_from([None, 30.0, 240.0]),
    dec=st.sampled_from([0.0, -0.0, 1e-4]),
)
rows = detections | st.builds(ztf_limit, days, fid=bands, diffmaglim=st.sampled_from([20.0, 21.0]))
histories = st.builds(ztf_message, detections, st.lists(rows, max_size=6)).map(lambda m: read_one(m).history())


@given(st.lists(histories, min_size=1, max_size=6), st.integers(1, 15), st.randoms())
def test_order_repeats_and_grouping_make_no_difference_even_at_the_cap(parts, cap, random):
    shuffled = random.sample(parts * 2, 2 * len(parts))
    one_by_one = functools.reduce(lambda stored, part: merge([stored, part], cap), shuffled)
    assert one_by_one.to_bytes() == merge(parts, cap).to_bytes()


@given(st.lists(histories, min_size=1, max_size=6).map(merge))
def test_measurements_are_counted_without_building_the_curve(history):
    assert history.n_measurements == (~light_curve(history).is_limit).sum()


@given(st.lists(st.builds(ztf_message, detections, st.lists(rows | st.just(ztf_row(fid=9)), max_size=4)), max_size=5))
def test_alerts_read_together_give_what_each_gives_alone(messages):
    alerts = [read_one(message) for message in [*messages, rubin_message()]]
    together = read_histories(alerts)
    assert [together[alert].to_bytes() for alert in alerts] == [alert.history().to_bytes() for alert in alerts]


def test_the_cap_keeps_the_latest_epochs():
    history = read_one(ztf_message(history=[ztf_row(-day) for day in range(1, 10)])).history()
    assert merge([history], 3).epochs.tobytes() == merge([history]).epochs[-3:].tobytes()


def test_format_1_opens_and_is_what_is_written():
    stored = bytes.fromhex(
        "0140eccf08000000004062c000000000004034000000000000"  # the header, then two epochs
        "2e583ee01000501400000000000001f4 2e5990601200535e49cc68f43e8001f4"
    )
    curve = light_curve(History.from_bytes("ZTF", "x", stored))
    assert (curve.ra_deg, curve.dec_deg, curve.band.tolist()) == (150, 20, ["g", "g"])
    assert curve.is_limit.tolist() == [True, False]
    assert njy_to_mag(curve.flux_njy) == pytest.approx([16, 15.8403], abs=1e-4)
    assert merge([read_one(ztf_message(history=[ztf_limit(-1)])).history()]).to_bytes() == stored


def test_a_newer_format_is_not_guessed_at():
    with pytest.raises(RochelobeError, match="newer release"):
        History.from_bytes("ZTF", "x", b"\x02" + bytes(24))
