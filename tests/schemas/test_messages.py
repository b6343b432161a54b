import bz2
import io
import json
import lzma
import math
import tracemalloc
import zlib
from contextlib import suppress

import cramjam
import fastavro
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.filters.triage import Skip, triage
from rochelobe.schemas.alerts import rubin, ztf
from rochelobe.schemas.alerts.alert import Alert
from rochelobe.schemas.alerts.messages import MAX_MESSAGE_BYTES, decode
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.avro.container import MAX_INFLATED_BYTES, read_blocks, split_blocks
from rochelobe.schemas.avro.projection import Projection, Wanted, text_code
from rochelobe.schemas.avro.writing import own_schema, own_writer
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.history import merge
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.spectrum_alert import encode_spectrum
from tests.support.alerts import (
    RUBIN_SCHEMA,
    known_schemas,
    read_one,
    rubin_message,
    rubin_row,
    schemaless,
    ztf_limit,
    ztf_message,
    ztf_row,
)
from tests.support.brokers import babamul_rubin, babamul_ztf


def container(schema, records, codec="null", **options):
    stream = io.BytesIO()
    fastavro.writer(stream, schema, records, codec, **options)
    return stream.getvalue()


def forged(schema, block, count=1, codec="null"):
    """A container that a writer would refuse to write."""
    text = schema if isinstance(schema, str) else json.dumps(schema)
    meta = schemaless({"type": "map", "values": "string"}, {"avro.schema": text, "avro.codec": codec})
    return b"Obj\x01" + meta + bytes(16) + schemaless("long", count) + schemaless("bytes", block) + bytes(16)


def alert_schema(first_type):
    return RUBIN_SCHEMA | {"fields": [{"name": "first", "type": first_type}, *RUBIN_SCHEMA["fields"]]}


def projection(schema, wanted):
    named = {}
    return Projection(fastavro.parse_schema(schema, named, _ignore_default_error=True), named, wanted)


def as_cell(value):
    return math.nan if value is None else text_code(value) if isinstance(value, str) else float(value)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz"])
def test_containers_of_many_alerts_in_each_codec(codec):
    records = [{"diaSource": rubin_row(diaSourceId=number)} for number in range(1, 300)]
    file = container(RUBIN_SCHEMA, records, codec, sync_interval=500)
    messages = list(split_blocks(file))
    assert len(messages) > 1
    assert sum(map(len, messages)) < 2 * len(file)
    for sent in ([file], messages):
        ids = [alert.alert_id for message in sent for alert in decode(message, None, known_schemas)]
        assert ids == [str(number) for number in range(1, 300)]


_PACKERS = {
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstandard": lambda data: bytes(cramjam.zstd.compress(data)),
    "lz4": lambda data: bytes(cramjam.lz4.compress_block(data)),
}


@pytest.mark.parametrize("codec", _PACKERS)
def test_the_codecs_that_fastavro_has_as_extras(codec):
    assert read_one(forged(RUBIN_SCHEMA, _PACKERS[codec](rubin_message()[5:]), codec=codec)).alert_id == "7"


_branches = [{"name": "label", "type": "string"}, {"name": "children", "type": {"type": "array", "items": "tree"}}]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ({"type": "long", "logicalType": "timestamp-micros"}, 5),
        ({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, b"\x01"),
        ({"type": "array", "items": "null"}, [None] * 3),
        ({"type": "array", "items": {"type": "record", "name": "empty", "fields": []}}, [{}, {}]),
        ({"type": "enum", "name": "colour", "symbols": ["red", "blue"]}, "blue"),
        (
            {"type": "record", "name": "tree", "fields": _branches},
            {"label": "a", "children": [{"label": "b", "children": [{"label": "c", "children": []}] * 2}] * 2},
        ),
        (["null", "alert"], {"first": None, "diaSource": rubin_row(-5, diaSourceId=9)}),
    ],
)
def test_whatever_fastavro_reads_is_passed_over(kind, value):
    alert = read_one(container(alert_schema(kind), [{"first": value, "diaSource": rubin_row()}]))
    assert (alert.alert_id, alert.history().to_bytes()) == ("7", read_one(rubin_message()).history().to_bytes())


def test_types_spelt_in_full_and_a_union_at_the_top():
    text = json.dumps([RUBIN_SCHEMA, "null"])
    for name in ("long", "string", "float"):
        text = text.replace(f'"{name}"', f'{{"type": "{name}", "logicalType": "unheard-of"}}')
    alert = read_one(b"\0" + rubin_message()[5:], text.encode())
    assert (alert.alert_id, alert.history().to_bytes()) == ("7", read_one(rubin_message()).history().to_bytes())


def test_one_bad_record_does_not_lose_the_others():
    rows = [rubin_row(diaSourceId=1), rubin_row(dec=200.0), rubin_row(diaSourceId=3)]
    read = []
    with pytest.raises(UnreadableError, match="not on the sky"):
        for alert in decode(container(RUBIN_SCHEMA, [{"diaSource": row} for row in rows]), None, known_schemas):
            read.append(alert.alert_id)
    assert read == ["1", "3"]


def test_finks_key_wins_over_a_leading_zero():
    schema = alert_schema("long")
    value = schemaless(schema, {"first": 0, "diaSource": rubin_row()})
    assert value[0] == 0
    assert read_one(value, json.dumps(schema).encode()).alert_id == "7"


_leaves = {
    "null": st.none(),
    "boolean": st.booleans(),
    "long": st.integers(-(2**63), 2**63 - 1),
    "float": st.floats(width=32),
    "double": st.floats(),
    "string": st.text(max_size=200),
}
# Pairs of a type and a way to draw its values.
_types = st.recursive(
    st.sampled_from(list(_leaves.items())),
    lambda inner: inner.flatmap(
        lambda pair: st.sampled_from(
            [
                (
                    {"type": "array", "items": ["null", "long" if pair[0] == "null" else pair[0]]},
                    st.lists(pair[1], max_size=3),
                ),
                ({"type": "map", "values": pair[0]}, st.dictionaries(st.text(max_size=3), pair[1], max_size=3)),
            ]
        )
    ),
    max_leaves=3,
)


_unions = st.sampled_from(list(_leaves)).flatmap(lambda leaf: st.sampled_from([{leaf}, {leaf, "null"}]))


@given(_types, _unions.map(sorted).flatmap(st.permutations), st.data())
def test_the_projection_reads_what_fastavro_wrote(unwanted, union, data):
    fields = [{"name": "skipped", "type": unwanted[0]}, {"name": "cell", "type": union}]
    cells = st.one_of([_leaves[leaf] for leaf in union])
    rows_type = {"type": "array", "items": {"type": "record", "name": "row", "fields": fields}}
    top = [{"name": "rows", "type": rows_type}, {"name": "id", "type": "long"}, {"name": "padding", "type": "bytes"}]
    schema = {"type": "record", "name": "top", "fields": top}
    rows = data.draw(st.lists(st.fixed_dictionaries({"skipped": unwanted[1], "cell": cells}), max_size=4))
    written = schemaless(schema, {"rows": rows, "id": 2**63 - 1, "padding": bytes(200)})
    record, end = projection(schema, Wanted(["id"], ["rows"], ["cell"], ["cell"] * ("string" in union))).read(
        written, 0
    )
    assert (end, record.values) == (len(written), {"id": 2**63 - 1})
    np.testing.assert_array_equal(record.columns["cell"], [as_cell(row["cell"]) for row in rows])


def test_the_projection_agrees_with_fastavro_on_real_alerts(data):
    paths = [*data.glob("alerts/files/ztf/*/*.avro"), data / "alerts/streams/rubin/real_2026-03-10_v10.0.avro"]
    for path in paths:
        wanted = rubin.WANTED if "rubin" in path.parts else ztf.WANTED
        block = next(read_blocks(path.read_bytes()))
        record, _ = projection(json.loads(block.schema), wanted).read(block.records, 0)
        expected = next(fastavro.reader(io.BytesIO(path.read_bytes())))
        rows = [expected[wanted.tables[0]], *(row for table in wanted.tables[1:] for row in expected.get(table) or [])]
        for name, column in record.columns.items():
            np.testing.assert_array_equal(column, [as_cell(row.get(name)) for row in rows])
    assert len(paths) > 100


def _deflated_zeros(size_bytes):
    packer = zlib.compressobj(1, wbits=-15)
    return b"".join(packer.compress(bytes(1 << 20)) for _ in range(size_bytes >> 20)) + packer.flush()


def _doubling_schema():
    kind = {"type": "record", "name": "r0", "fields": []}
    for level in range(1, 30):
        fields = [{"name": "a", "type": kind}, {"name": "b", "type": f"r{level - 1}"}]
        kind = {"type": "record", "name": f"r{level}", "fields": fields}
    return alert_schema(kind)


_WIDE_SPECTRUM = {"spectrum_id": "x", "loglam_start": 3.6, "loglam_step": 1e-7}
_WIDE_SPECTRUM["flux"] = np.random.default_rng(0).bytes(250_000).ljust(4_000_000, b"\0")
_huge = schemaless("long", 2**60)
_nulls = {"type": "array", "items": "null"}
_nothing = {"type": "fixed", "name": "nothing", "size": 0}
_REFUSED = {
    "json": (lambda: b'{"objectId": "ZTF"}', "not an alert"),
    "unknown id": (lambda: rubin_message(schema_id=1), "no schema 1"),
    "cut record": (lambda: rubin_message()[:-9], "truncated"),
    "extra bytes": (lambda: rubin_message() + b"\0", "bytes follow"),
    "cut header": (lambda: ztf_message()[:50], "truncated"),
    "no records": (lambda: container(RUBIN_SCHEMA, []), "no records"),
    "foreign": (lambda: container({"type": "record", "name": "x", "fields": []}, [{}]), "not that of a ZTF"),
    "no schema": (lambda: forged("{", b""), "not valid"),
    "codec": (lambda: forged(RUBIN_SCHEMA, b"", codec="rar"), "codec"),
    "long header": (lambda: b"Obj\x01\x02" + _huge, "beyond its end"),
    "no such branch": (lambda: forged(alert_schema(["null", "long"]), b"\x04" + bytes(9)), "garbled"),
    "long bytes": (lambda: forged(alert_schema("bytes"), _huge), "beyond its end"),
    "endless nulls": (lambda: forged(alert_schema(_nulls), _huge), "truncated"),
    "endless nothing": (lambda: forged(alert_schema(_nulls | {"items": _nothing}), _huge), "truncated"),
    "long array": (lambda: forged(alert_schema(_nulls | {"items": "long"}), _huge + bytes(99)), "beyond its end"),
    "negative id": (lambda: rubin_message(schema_id=2**32 - 1), "not an alert"),
    "small bomb": (lambda: forged(RUBIN_SCHEMA, _deflated_zeros(1 << 20), codec="deflate"), "100 times its size"),
    "endless records": (lambda: forged(RUBIN_SCHEMA, b"", count=2**60), "over 10,000 records"),
    "many rows": (lambda: rubin_message(forced=[{}] * 60_000), "over 50,000 rows"),
    "recursive": (lambda: forged(alert_schema("alert"), b""), "nests over 1,000 deep"),
    **{
        f"{codec} bomb": (
            lambda codec=codec: forged(RUBIN_SCHEMA, _PACKERS[codec](bytes(1 << 20)), codec=codec),
            "inflates",
        )
        for codec in _PACKERS
    },
    **{
        f"bad {codec}": (lambda codec=codec: forged(RUBIN_SCHEMA, b"\x09\0\0\0" + b"\xff" * 20, codec=codec), "garbled")
        for codec in _PACKERS
    },
    "many pixels": (
        lambda: container(own_schema("spectrum_alert"), [_WIDE_SPECTRUM] * 11, "deflate", sync_interval=1 << 30),
        "over 10,000,000 pixels",
    ),
    "doubling": (lambda: forged(_doubling_schema(), b""), "parts long"),
    "deep": (lambda: forged("[" * 100_000, b""), "nests too deeply"),
    "deflate bomb": (lambda: forged(RUBIN_SCHEMA, _deflated_zeros(400 << 20), codec="deflate"), "inflates to over"),
    "snappy bomb": (
        lambda: forged(RUBIN_SCHEMA, b"\xff\xff\xff\xff\x0f" + bytes(9), codec="snappy"),
        "inflates to over",
    ),
    "oversize": (lambda: bytes(MAX_MESSAGE_BYTES + 1), "over the limit"),
    "spectrum grid": (lambda: own_writer("spectrum_alert")({"spectrum_id": "x", "flux": bytes(8)}), "wavelength"),
    "spectrum version": (
        lambda: own_writer("spectrum_alert")({"spectrum_id": "x", "flux": b"", "format_version": 2}),
        "format_version 2",
    ),
}


@pytest.mark.parametrize("case", _REFUSED)
def test_bad_input_is_refused_with_its_cause_in_bounded_memory(case):
    make, complaint = _REFUSED[case]
    message = make()
    read_one(rubin_message())  # compiling under tracemalloc is slow
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableError, match=complaint):
            list(decode(message, None, known_schemas))
        assert tracemalloc.get_traced_memory()[1] < 2.5 * MAX_INFLATED_BYTES
    finally:
        tracemalloc.stop()


_SPECTRUM = Spectrum("s", np.linspace(4000, 9000, 20), np.ones(20, np.float32), "test", 1.0, 2.0, 3.0)
_SAMPLES = [
    ztf_message(history=[ztf_row(-2), ztf_limit(-1)]),
    rubin_message(history=[rubin_row(-1)], forced=[rubin_row(-2)]),
    container(RUBIN_SCHEMA, [{"diaSource": rubin_row()}], "snappy", sync_marker=bytes(16)),
    encode_spectrum(_SPECTRUM),
    babamul_ztf({"objectId": "a", "candid": 1, "candidate": ztf_row(), "prv_candidates": [ztf_row(-2), ztf_limit(-1)]}),
    babamul_rubin(rubin_row(psfFluxErr=50.0), [], [rubin_row(-day, psfFluxErr=50.0) for day in range(1, 8)]),
]


@settings(max_examples=1500)
@given(
    st.sampled_from(_SAMPLES), st.lists(st.tuples(st.integers(0, 3000), st.binary(max_size=9)), min_size=1, max_size=3)
)
def test_a_garbled_message_is_refused_or_gives_finite_values(message, edits):
    garbled = bytearray(message)
    for from_end, replacement in edits:
        at = len(garbled) - 1 - from_end % len(garbled)
        garbled[at : at + max(len(replacement), 1)] = replacement
    with suppress(UnreadableError):
        for item in decode(bytes(garbled), None, known_schemas):
            if isinstance(item, Alert) and not isinstance(history := triage([item])[0], Skip):
                curve = light_curve(merge([history]))
                assert np.isfinite(curve.mjd + curve.flux_njy).all()


@pytest.mark.parametrize(
    "wavelength", [10 ** (3.5682 + 1e-4 * np.arange(3900)), np.linspace(9000, 4000, 50), np.empty(0)]
)
def test_a_spectrum_survives_the_wire(wavelength):
    flux = np.random.default_rng(0).normal(size=len(wavelength)).astype(np.float32) * 1e-16
    flux[::7] = np.nan
    read = read_one(encode_spectrum(Spectrum("a/1", wavelength, flux, "LAMOST", 359.5, -1.0, 58000.5)))
    assert (read.spectrum_id, read.survey, read.ra_deg, read.dec_deg, read.mjd) == ("a/1", "LAMOST", 359.5, -1, 58000.5)
    np.testing.assert_array_equal(read.flux, flux)
    np.testing.assert_allclose(read.wavelength_angstrom, wavelength, atol=1e-6, rtol=0)


def test_ivar_masks_a_spectrum():
    arrays = {"flux": np.ones(2, "<f4").tobytes(), "ivar": np.array([0, 1], "<f4").tobytes()}
    message = own_writer("spectrum_alert")({"spectrum_id": "x", "loglam_start": 3.6, "loglam_step": 1e-4} | arrays)
    np.testing.assert_array_equal(read_one(message).flux, [np.nan, 1])
