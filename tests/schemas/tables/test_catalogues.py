import io

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tables.catalogues import read_known_stars

STAR = {"Name": ["V1 Sex"], "RAJ2000": [150.125], "DEJ2000": [-0.5], "Type": ["NA"], "Period": [12.0]}
COLUMNS = "1-6 A6 --- Name,8-9 I2 h RAh,11-12 I2 min RAm,14-15 I2 s RAs,17 A1 --- DE-,18-19 I2 deg DEd"
COLUMNS += ",21-22 I2 arcmin DEm,24-25 A2 --- Type,27-28 I2 h Per"
JOURNAL = f"\n{'-' * 80}\n".join(
    [
        f"Title: Stars\n{'=' * 80}\nByte-by-byte Description of file: t.txt",
        " Bytes Format Units Label Explanations",
        "\n".join(f"  {column} Words" for column in COLUMNS.split(",")),
        "V1 Sex 10 00 30 -00 30 NA 12\n",
    ]
)


def written(columns, form):
    file = io.StringIO() if form.startswith("ascii") else io.BytesIO()
    Table(columns, units={"Period": "h"}).write(file, format=form)
    return file.getvalue().encode() if form.startswith("ascii") else file.getvalue()


DOWNLOADS = {
    **{form: written(STAR, form) for form in ("fits", "votable", "ascii.ecsv", "ascii.ipac")},
    "a journal's table": JOURNAL.encode(),
    "VizieR's text": b"#RESOURCE=1\n#Column\t_RAJ2000\t(F8.4)\tRight ascension\n\n"
    b'_RAJ2000\tName\tRAJ2000\tDEJ2000\tType\tPeriod\ndeg\t \t"h:m:s"\t"d:m:s"\t \th\n--------\t-\t---\t---\t--\t---\n'
    b"1\tV1 Sex \t10 00 30.0\t-00 30 00\tNA  \t 12\n\n",
    "VSX's export": b'Name,Coords,Type,Period\n"V1 Sex","10 00 30.00 -00 29 60.0","NA","0.5:"\n',
    "Kreiner's": b"V1    Sex  8.970 -  9.83 NA         F8V        ALL\n"
    b"10  0 30.0 -00 30  0.0 2000   0.1  0    0.5 2452500.3 0.5\n",
    "typed": b"name;ra;dec;type;period;kind\nV1 Sex;10h00m30s;-0,5;NA;0,5;\nno;1;1;;;not_cv\nnowhere;;;;;\n",
}


@pytest.mark.parametrize("form", DOWNLOADS)
def test_a_catalogue_as_it_is_downloaded(tmp_path, form):
    (path := tmp_path / "list").write_bytes(DOWNLOADS[form])
    ((name, kind, *values),) = read_known_stars(path).to_numpy()
    assert (name, kind, values) == ("V1 Sex", "NA", pytest.approx([0.5, 150.125, -0.5]))


def test_a_second_list_in_a_fits_file_is_not_passed_over(tmp_path):
    fits.HDUList([fits.PrimaryHDU(), *(fits.table_to_hdu(Table(STAR)) for _ in range(2))]).writeto(tmp_path / "list")
    with pytest.raises(RochelobeError, match="each table its own file"):
        read_known_stars(tmp_path / "list")


def test_a_cycle_of_outbursts_is_no_period_and_a_nameless_star_is_called_by_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr("rochelobe.schemas.tables.catalogues._PART_BYTES", 50)
    (path := tmp_path / "list").write_text("ra,dec,l_Period,Period\n1,1,,(45)\n1,1,(,45\n1,1,,NON PERIODIC\n1,1,,2\n")
    stars = read_known_stars(path)
    assert stars["name"].tolist() == ["line 2", "line 3", "line 4", "line 5"]
    np.testing.assert_array_equal(stars.period_days, [np.nan, np.nan, np.nan, 2])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("ra,dec\n10,95", "line 2.*degrees"),
        ("ra,dec\n12:60:51,5", "line 2"),
        ("ra,dec\n", "no star"),
        ("", "names the"),
    ],
)
def test_a_list_that_cannot_be_read_says_why(tmp_path, text, complaint):
    (path := tmp_path / "list").write_text(text)
    with pytest.raises(RochelobeError, match=complaint):
        read_known_stars(path)


@pytest.mark.parametrize(
    ("name", "n_stars"),
    [
        *(("asassn_vizier_columns.csv.gz", 4351), ("drake2014_mrt.txt.gz", 47055), ("fink_gcvs.parquet", 59099)),
        *(("gaia_dr3_vclassre_vizier_columns.csv.gz", 4143), ("kreiner_allstars-cat.txt.gz", 4011)),
        *(("vsx_vizier_columns.csv.gz", 5136), ("vsx_web_export_cvs_2023-11-19.csv.gz", 16093)),
    ],
)
def test_no_star_of_a_real_catalogue_is_lost(data, name, n_stars):
    stars = read_known_stars(data / "catalogues" / name)
    assert len(stars) == n_stars
    assert (stars["type"] != "").mean() > 0.95


@pytest.mark.parametrize(
    ("heading", "value", "period_days"),
    [("p", 0.9, np.nan), ("p", 12, np.nan), ("P", 0.9, np.nan), ("P", 12, 12), ("p (h)", 12, 0.5), ("Per", 0.9, 0.9)],
)
def test_p_is_a_period_only_if_it_can_be_no_probability(tmp_path, caplog, heading, value, period_days):
    (path := tmp_path / "list").write_text(f"ra,dec,{heading}\n1,1,{value}\n")
    np.testing.assert_allclose(read_known_stars(path).period_days, [period_days])
    assert ("may be a probability" in caplog.text) == np.isnan(period_days)


def test_p_means_one_thing_in_every_part_of_a_large_catalogue(tmp_path, monkeypatch):
    monkeypatch.setattr("rochelobe.schemas.tables.catalogues._PART_BYTES", 100)
    (path := tmp_path / "list").write_text("ra,dec,P\n" + "1,1,0.5\n" * 50 + "1,1,2\n")
    assert read_known_stars(path).period_days.tolist() == [0.5] * 50 + [2]
