import gzip

from rochelobe.schemas.tables.lamost_catalogue import read_selection


def test_lamosts_catalogue_chooses_spectra_and_urls(tmp_path, monkeypatch):
    monkeypatch.setattr("rochelobe.schemas.tables.lamost_catalogue._PART_BYTES", 40)
    path = tmp_path / "dr7.csv.gz"
    path.write_bytes(
        gzip.compress(b"obsid|snrg|snrr|class\n1|20|1|STAR\n2|1|2|STAR\n3|20|20|QSO\n4|-9999|30|Unknown\n")
    )
    assert read_selection(path).obsids.tolist() == [1, 2, 3, 4]
    selection = read_selection(path, ["star", "unknown"], min_snr=5)
    assert [selection.holds(f"lamost:dr7:{obsid}") for obsid in range(1, 6)] == [True, False, False, True, False]
    assert [selection.may_hold(f"http://localhost/{last}") for last in ("1", "2", "a.tar.gz")] == [True, False, True]
