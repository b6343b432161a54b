"""The same star, whichever broker passed it on."""

import io
import json
from dataclasses import replace
from functools import partial

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.filters.triage import Skip, triage
from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.schemas.alerts.messages import decode
from rochelobe.schemas.alerts.saved import saved_alerts
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.avro.container import split_blocks
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.history import merge, unpack_epochs
from tests.support.alerts import read_one, rubin_message, rubin_row, ztf_row
from tests.support.brokers import babamul_rubin, babamul_ztf, lasair_rubin, rubin_alerts
from tests.support.light_curves import CONTACT, as_alerts, observed

STAR = observed(CONTACT, 0.37, epochs=80, span_days=200)


def history_of(messages):
    return merge([alert.history() for message in messages for alert in decode(message, None, None)])


def assert_same_curve(history, expected):
    curve, expected = light_curve(history), light_curve(expected)
    assert len(expected) > 70
    assert (curve.object_id, curve.survey) == (expected.object_id, expected.survey)
    for name in ("mjd", "band", "is_limit", "zero_point_group"):
        np.testing.assert_array_equal(getattr(curve, name), getattr(expected, name))
    assert curve.flux_njy == pytest.approx(expected.flux_njy, rel=1e-3)
    assert curve.flux_err_njy == pytest.approx(expected.flux_err_njy, rel=2e-3)


@pytest.mark.parametrize("per_njy", [1, 1e6])
def test_babamul_gives_ztfs_own_curve_in_either_of_its_units(per_njy):
    alerts = ztf_alerts(replace(as_alerts(STAR), ra_deg=150.0, dec_deg=20.0))
    own = history_of(map(encode_ztf_alert, alerts))
    passed_on = history_of(babamul_ztf(alert, per_njy) for alert in alerts)
    assert light_curve(own).is_limit.any()
    assert_same_curve(passed_on, own)
    assert_same_curve(merge([passed_on, own]), own)
    # A newcomer's first alerts bring rows whose own alerts were never heard.
    whole = [alert | {"prv_candidates": [old for a in alerts for old in a["prv_candidates"] or []]} for alert in alerts]
    last_of_each_band = {alert["candidate"]["fid"]: alert for alert in whole}.values()
    late = light_curve(history_of(babamul_ztf(alert, per_njy) for alert in last_of_each_band))
    assert late.flux_njy == pytest.approx(light_curve(own).flux_njy, rel=1e-3)


def test_babamuls_fluxes_are_njy_unless_they_are_a_million_times_too_large():
    alert = {"objectId": "a", "candid": 1, "candidate": ztf_row(), "prv_candidates": [ztf_row(-1)]}
    differences = unpack_epochs(history_of([babamul_ztf(alert, per_njy=0.1)]).epochs).difference_njy
    assert differences[0] == pytest.approx(0.1 * differences[1], rel=1e-2)


def test_a_row_of_lasairs_without_a_time_is_left_out_alone():
    assert len(history_of([lasair_rubin(rubin_row(midpointMjdTai=np.nan), [rubin_row()], [])]).epochs) == 1


@pytest.mark.parametrize(
    "pass_on",
    [babamul_rubin, partial(babamul_rubin, behind_tai_s=0), lasair_rubin, partial(lasair_rubin, dec="dec")],
)
def test_babamul_and_lasair_give_rubins_own_curve(pass_on):
    alerts = rubin_alerts(STAR)
    own = merge([read_one(rubin_message(*alert)).history() for alert in alerts])
    passed_on = history_of(pass_on(*alert) for alert in alerts)
    assert_same_curve(passed_on, own)
    assert_same_curve(merge([passed_on, own]), own)
    assert passed_on.position == own.position


def test_a_visit_whose_time_a_broker_rounds_the_other_way_counts_once():
    source = rubin_row(0.4999 / 86400)
    history = merge([read_one(rubin_message(row)).history() for row in (source, rubin_row(0.5001 / 86400))])
    assert (len(history.epochs), len(light_curve(history))) == (2, 1)


def _container(record, **types):
    fields = [
        {"name": name, "type": types.get(name, "string" if isinstance(value, str) else "double")}
        for name, value in record["candidate"].items()
    ]
    top = [{"name": "objectId", "type": "string"}, {"name": "candid", "type": "long"}]
    top.append({"name": "candidate", "type": {"type": "record", "name": "row", "fields": fields}})
    stream = io.BytesIO()
    fastavro.writer(stream, {"type": "record", "name": "top", "fields": top}, [{"objectId": "a", "candid": 1} | record])
    return stream.getvalue()


_LITE = {"diaSourcesList": [{"psfFlux": 1.0, "midpointMjdTai": 61000.0, "band": "z"}]}


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"diaObjectId": 5, "UTC": "now"}, "only the columns that its filter selects"),
        ({"diaObjectId": 5, "UTC": "now", "alert": _LITE}, "lite light curve"),
        ({"objectId": "ZTF1", "UTC": "now"}, "ZTF stream has no photometry"),
        ({"UTC": "now", "alert": {"diaSourcesList": []}}, "no row with a time"),
        ({"oid": "ZTF1", "probabilities": {}}, "not an alert.*'oid'"),
        (lasair_rubin(rubin_row(psfFlux=[1, 2]), [], []), "psfFlux that is not a number"),
        (lasair_rubin(rubin_row(psfFlux="n/a"), [], []), "psfFlux that is not a number"),
        (lasair_rubin(rubin_row(band=2), [], []), "band that is not text"),
        (_container({"candidate": ztf_row(magnr="16.0")}), "candidate.magnr a string"),
        (lasair_rubin(rubin_row(diaObjectId=1.7e17), [], []), "diaObjectId must be"),
        (lasair_rubin(rubin_row(), [], [])[:-9], "truncated"),
        (b'{"a":' + b"[" * 100_000, "nests too deeply"),
        (b'{"a":[' + b"{}," * 300_000, "over 200,000"),
        (_container({"candidate": {"jd": 1.0, "fid": 1.0, "ra": 1.0, "dec": 1.0}}), "lacks candidate.magpsf, cand"),
        (_container({"candidate": ztf_row(isdiffpos=True)}, isdiffpos="boolean"), "candidate.isdiffpos a boolean"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unknown_layout_is_refused_with_a_true_reason(message, reason):
    with pytest.raises(UnreadableError, match=reason):
        read_one(message if isinstance(message, bytes) else json.dumps(message).encode())


_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(list(rubin_row())), inner, max_size=2),
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from(list(rubin_row())), _json, max_size=2), _json)
def test_any_json_in_an_alert_is_refused_or_gives_finite_values(changes, forced):
    try:
        (history,) = triage([read_one(lasair_rubin(rubin_row() | changes, [rubin_row(-1) | changes], forced))])
    except UnreadableError:
        return
    assert isinstance(history, Skip) or np.isfinite(light_curve(merge([history])).flux_njy).all()


@pytest.mark.parametrize("form", ["{}", "\ufeff[\n{},\n{}]\n", "{}\r\n\r\n{}\n"])
def test_saved_json_messages_are_messages_again(form):
    message = lasair_rubin(rubin_row(), [], []).decode()
    assert list(saved_alerts(form.replace("{}", message).encode())) == [message.encode()] * form.count("{}")


@pytest.mark.parametrize("form", ["{}\n{cut}\n{}\n{}\n", "[\r\n{},\r\n{cut},\r\n{},\r\n{}]"])
def test_a_damaged_line_of_saved_json_loses_no_other(form):
    message = lasair_rubin(rubin_row(), [], []).decode()
    first, cut, *rest = saved_alerts(form.replace("{}", message).replace("{cut}", message[:70]).encode())
    assert [first, *rest] == [message.encode()] * 3
    with pytest.raises(UnreadableError, match="truncated"):
        read_one(cut)


def test_a_stars_alerts_are_read_however_well_they_compress(data):
    with (data / "alerts/streams/ztf/object_ZTF18aaiscil_v3.2.avro").open("rb") as file:
        records = list(reader := fastavro.reader(file))
    fastavro.writer(stream := io.BytesIO(), reader.writer_schema, records, codec="xz", sync_interval=1 << 24)
    assert len(list(decode(stream.getvalue(), None, None))) == len(records)


def _parquet(rows):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), stream)
    return stream.getvalue()


def test_other_files_are_left_to_the_reader_of_tables():
    for data in (_parquet([{"candidate": 1.0}]), b'[{"mjd": 1, "alert": 2}]', b"PAR1 cut short", b"mjd,mag"):
        assert saved_alerts(data) is None


@pytest.mark.parametrize("survey", ["ztf", "rubin"])
def test_finks_parquet_files_give_what_its_avro_files_do(data, survey):
    avro = (data.parent / f"cases/stream/fink_transfer_{survey}.avro").read_bytes()
    if survey == "ztf":
        parquet = (data.parent / "cases/files/fink_transfer_ztf.parquet").read_bytes()
    else:
        names = ("diaSource", "prvDiaSources", "prvDiaForcedSources", "diaObject")
        parquet = _parquet([{name: alert[name] for name in names} for alert in fastavro.reader(io.BytesIO(avro))])
    from_parquet, from_avro = (
        [(a.object_id, a.alert_id, a.history().to_bytes()) for value in values for a in decode(value, None, None)]
        for values in (saved_alerts(parquet), split_blocks(avro))
    )
    assert from_parquet == from_avro
    assert len(from_avro) >= 7
