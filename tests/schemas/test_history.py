import functools
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.schemas.alerts.alert import read_histories
from rochelobe.schemas.alerts.surveys import light_curve, light_curves
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import MAX_EPOCHS, EpochKind, History, merge, pack_epochs
from rochelobe.schemas.light_curve import njy_to_mag
from tests.support.alerts import read_one, rubin_message, rubin_row, ztf_limit, ztf_message, ztf_row
from tests.support.brokers import babamul_rubin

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
    alerts = [
        read_one(message) for message in [*messages, rubin_message(), babamul_rubin(rubin_row(psfFluxErr=9.0), [], [])]
    ]
    together = read_histories(alerts)
    assert [together[alert].to_bytes() for alert in alerts] == [alert.history().to_bytes() for alert in alerts]


_anywhere = st.builds(ztf_row, days, fid=bands, field=st.integers(0, 2), magnr=st.sampled_from([15.0, 16.0, -999.0]))
_stars = st.builds(ztf_message, _anywhere, st.lists(_anywhere | rows, max_size=8)) | st.just(rubin_message())


@given(st.lists(_stars, max_size=5))
def test_curves_made_together_are_those_made_alone(messages):
    stars = [merge([read_one(message).history()]) for message in messages]
    np.testing.assert_equal([asdict(c) for c in light_curves(stars)], [asdict(light_curve(star)) for star in stars])


def packed(days, kind=EpochKind.DETECTION):
    days, same = np.array(days, float), np.ones(len(days))
    kinds = np.broadcast_to(kind, len(days)).astype(int)
    epochs = pack_epochs(
        keep=same > 0, mjd=59000.1 + days, band=same, kind=kinds, flux_njy=same, error_njy=same, reference_njy=same
    )
    return History("ZTF", "x", None, epochs)


_visits = st.tuples(st.integers(0, 12), st.integers(0, 8), st.sampled_from(EpochKind))
crowded = st.lists(_visits, min_size=1, max_size=40).map(
    lambda visits: packed([night + visit / 100 for night, visit, _ in visits], [kind for *_, kind in visits])
)


@settings(max_examples=200)
@given(crowded, crowded, crowded, st.integers(1, 40))
def test_thinning_is_commutative_associative_and_idempotent(a, b, c, cap):
    def joined(*parts):
        return merge(parts, cap)

    whole = joined(a, b, c)
    others = (joined(joined(a, b), c), joined(a, joined(c, b)), joined(whole, whole), joined(b, whole, joined(a)))
    assert {other.to_bytes() for other in others} == {whole.to_bytes()}
    assert len(whole.epochs) == min(cap, len(merge([a, b, c]).epochs))


def test_a_flood_on_one_night_takes_no_epoch_from_the_years_before():
    years = packed(np.arange(800) * 3.7)
    flooded = merge([years, packed(3000 + np.arange(50_000) / 86400, EpochKind.LIMIT)])
    assert (len(flooded.epochs), flooded.n_measurements) == (MAX_EPOCHS, 800)


def test_a_star_in_a_deep_field_keeps_every_night_and_its_latest_visits():
    nights = [packed(2 * night + np.arange(300) * 40 / 86400) for night in range(60)]
    history = functools.reduce(lambda stored, night: merge([stored, night]), nights)
    _, visits = np.unique(history.epochs["time_s"] // 86400, return_counts=True)
    assert (len(visits), visits[-1]) == (60, 300)
    assert visits.min() >= 55


def test_more_nights_than_the_cap_are_thinned_evenly():
    days = merge([packed(np.arange(3650))], 500).epochs["time_s"] / 86400
    assert np.histogram(days, 10)[0].min() > 25


def test_format_1_opens_as_what_is_written_now():
    stored = bytes.fromhex(
        "0140eccf08000000004062c000000000004034000000000000"  # the header, then two epochs
        "2e583ee01000501400000000000001f4 2e5990601200535e49cc68f43e8001f4"
    )
    curve = light_curve(History.from_bytes("ZTF", "x", stored))
    assert (curve.ra_deg, curve.dec_deg, curve.band.tolist()) == (150, 20, ["g", "g"])
    assert curve.is_limit.tolist() == [True, False]
    assert njy_to_mag(curve.flux_njy) == pytest.approx([16, 15.8403], abs=1e-4)
    written = merge([read_one(ztf_message(history=[ztf_limit(-1)])).history()]).to_bytes()
    assert History.from_bytes("ZTF", "x", stored).to_bytes() == written


def test_a_newer_format_is_not_guessed_at():
    with pytest.raises(RochelobeError, match="newer release"):
        History.from_bytes("ZTF", "x", b"\x03" + bytes(24))
