"""Parquet, Arrow and VOTable."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import MaskedColumn, Table

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.inputs import objects_in
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tables.reading import read_table


@pytest.mark.parametrize("bomb", ["many rows", "one long text in every row"])
def test_a_parquet_file_that_inflates_absurdly_is_refused(bomb):
    rows, text, groups = (100_000, "g", 130) if bomb == "many rows" else (10_000, "g" * 100_000, 1)
    band = pa.DictionaryArray.from_arrays(np.zeros(rows, "i4"), [text])
    table, file = pa.table({"mjd": np.ones(rows), "mag": np.ones(rows), "band": band}), io.BytesIO()
    with pq.ParquetWriter(file, table.schema, store_schema=False) as writer:
        for _ in range(groups):
            writer.write_table(table)
    with pytest.raises(UnreadableError, match="would inflate"):
        read_table("t.parquet", file.getvalue())


def test_parquet_from_astropy_keeps_its_masks_and_units(tmp_path):
    columns = {"mjd": [1.0, 2.0], "mag": MaskedColumn([15.0, 12.0], mask=[0, 1]), "period": [12.0, 12.0]}
    Table(columns, units={"period": "h", "mag": "mag"}).write(path := tmp_path / "t.parquet")
    (curve,) = read_table(path.name, path.read_bytes())
    assert (curve.mjd.tolist(), curve.period_days) == ([1], 0.5)


def test_long_ids_survive_a_column_with_a_null():
    frame = pd.DataFrame({"object_id": pd.array([2**58 + 1, None], "Int64"), "mjd": 59000.0, "mag": 15.0})
    curve, nameless = read_table("t.parquet", frame.to_parquet())
    assert curve.object_id == str(2**58 + 1)
    assert nameless.reason.startswith("row 2: object_id must be")


def test_a_votables_integers_may_be_spelt_in_any_way_that_its_standard_allows():
    Table({"object_id": [16] * 3, "mjd": [59000.0] * 3, "mag": [12.0] * 3}).write(
        saved := io.BytesIO(), format="votable"
    )
    (star,) = read_table("t", saved.getvalue().replace(b">16<", b">0x10<", 1).replace(b">16<", b">+16<", 1))
    assert (star.object_id, len(star)) == ("16", 3)


def test_a_votable_reads_alike_whether_or_not_its_rows_are_plain():
    ids, bands = ["<Ā&7>", "NA", "<Ā&7>"], ["g", "r", "r"]
    table = Table({"object_id": ids, "mjd": [59000.25, 59001.5, 59002.75], "band": bands, "mag": [15.5, 16.25, 15.0]})
    table["mag_err"] = MaskedColumn([20, 30, 20], mask=[0, 0, 1], unit="mmag")
    table["is_limit"], table["other"] = MaskedColumn([False] * 3, mask=[0, 1, 0]), [[1, 2]] * 3
    table.write(saved := io.BytesIO(), format="votable")
    plain = saved.getvalue().replace(b'"bit"', b'"boolean"')
    stars = read_table("t", plain)
    assert [star.object_id for star in stars] == ["<Ā&7>", "NA"]
    for old, new in ((b"<TR>", b"<TR><!-- <TD>1</TD> -->"), (b"<TD>g", b"<TD >g"), (b"<TD/>", b"<TD></TD>")):
        assert repr(read_table("t", plain.replace(old, new))) == repr(stars)
    with pytest.raises(UnreadableError, match="damaged"):
        read_table("t", plain.replace(b"<TD>g</TD>", b"<TD>g</TD><TD>g</TD>"))


def test_a_frame_may_hold_its_ids_in_several_arrow_dictionaries():
    ids = pa.chunked_array([pa.array(part).dictionary_encode() for part in (["b", "a"], ["c", "b"])])
    frame = pa.table({"object_id": ids, "mjd": 59000 + np.arange(4), "mag": [15] * 4})
    curves = objects_in(frame.to_pandas(types_mapper=pd.ArrowDtype), LightCurve)
    assert [(curve.object_id, len(curve)) for curve in curves] == [("b", 2), ("a", 1), ("c", 1)]


def test_arrow_dictionaries_may_together_outgrow_their_index():
    names = [f"star{number}" for number in range(200)]
    ids = pa.chunked_array([names[:100], names[100:]], pa.dictionary(pa.int8(), pa.string()))
    frame = pa.table({"object_id": ids, "mjd": 59000 + np.arange(200), "mag": [15] * 200})
    assert [curve.object_id for curve in objects_in(frame.to_pandas(types_mapper=pd.ArrowDtype), LightCurve)] == names
