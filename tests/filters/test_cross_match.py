import os
import subprocess
import sys
from dataclasses import replace

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord

from rochelobe.filters.cross_match import CrossMatch
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tags import decode_tag, encode_tag
from tests.support.tags import CAUSE, outburst, pair, spectrum, star, tag

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/rochelobe/catalogues"


def catalogue(path, *rows):
    path.write_text("name,ra,dec,type,period\n" + "\n".join(rows))
    return path


def names(cross_match, ra_deg=150, dec_deg=20):
    return [known["name"] for known in cross_match.near([(ra_deg, dec_deg)])[0]]


@pytest.mark.parametrize("radius_arcsec", [0.5, 6.4, 25, 51.5, 60])
def test_it_finds_what_astropy_finds_at_the_poles_and_seams_too(tmp_path, radius_arcsec):
    rng = np.random.default_rng(0)
    corners = [(0, 90), (0, -90), (0, 0), (45, 0), (0, 41.8103), (90, -41.8103), (0, 75)]
    places = [*corners, *zip(rng.uniform(0, 360, 200), rng.uniform(-90, 90, 200), strict=True)]
    centres = SkyCoord(*np.repeat(places, 8, axis=0).T, unit="deg")
    listed, asked = (
        centres.directional_offset_by(*rng.uniform(0, [360, radius_arcsec / 3600], (len(centres), 2)).T * u.deg)
        for _ in range(2)
    )
    stars = {"name": np.arange(len(listed)).astype(str), "ra": listed.ra.deg, "dec": listed.dec.deg}
    pd.DataFrame(stars).to_parquet(path := tmp_path / "stars.parquet")
    found = CrossMatch([path], radius_arcsec).near(list(zip(asked.ra.deg, asked.dec.deg, strict=True)))
    expected = listed.search_around_sky(asked, radius_arcsec * u.arcsec)
    apart = {(at, int(one["name"])): one["separation_arcsec"] for at, known in enumerate(found) for one in known}
    pairs = zip(expected[0].tolist(), expected[1].tolist(), strict=True)
    assert apart == pytest.approx(dict(zip(pairs, expected[2].arcsec, strict=True)), abs=0.006)


def test_every_kind_is_marked_from_every_catalogue_and_is_otherwise_unchanged(tmp_path):
    far = catalogue(tmp_path / "far.csv", "B,150,20.001,,")
    near = catalogue(tmp_path / "near.csv", "A,150,20,EA,1.25")
    verdicts = [star(), spectrum(ra_deg=150.0, dec_deg=20.0), pair(), outburst()]
    marked = CrossMatch([far, near, far]).marked(verdicts)
    assert [replace(verdict, known=None) for verdict in marked] == verdicts
    for verdict, agrees in zip(marked, [True, None, True, None], strict=True):
        assert [tuple(one.values()) for one in decode_tag(encode_tag(verdict, 1, CAUSE, "avro"))["known"]] == [
            ("near", "A", "EA", 1.25, 0, agrees),
            ("far", "B", None, None, 3.6, None),
        ]


def test_only_a_star_with_a_position_and_a_catalogue_is_new(tmp_path):
    cross_match = CrossMatch([catalogue(tmp_path / "a.csv", "A,0,0,,")])
    verdicts = [star(ra_deg=None, dec_deg=None), star()]
    assert [verdict.known for verdict in cross_match.marked(verdicts)] == [None, []]
    assert (CrossMatch().near([(0, 0)]), cross_match.marked([])) == ([None], [])


@pytest.mark.parametrize(
    ("ours", "listed", "agrees"),
    [(0.35123, 0.3512, True), (0.35123, 0.35, True), (0.35123, 0.175615, False), (1.9, 2, False), (226.7, 228, True)],
)
def test_periods_agree_within_the_catalogues_rounding(tmp_path, ours, listed, agrees):
    (verdict,) = CrossMatch([catalogue(tmp_path / "a.csv", f"A,150,20,,{listed}")]).marked([star(period_days=ours)])
    assert verdict.known[0]["period_agrees"] is agrees


def test_a_tag_keeps_what_other_catalogues_said(tmp_path):
    first, second = (CrossMatch([catalogue(tmp_path / f"{name}.csv", f"{name},150,20,,")]) for name in "ab")
    (row,) = second.marked_rows(second.marked_rows(first.marked_rows([tag(star())])))
    assert sorted(known["name"] for known in row["known"]) == ["a", "b"]


def test_the_index_is_built_once_and_again_if_it_or_the_file_changes(tmp_path, cache):
    old = CrossMatch([path := catalogue(tmp_path / "a.csv", "A,150,20,,")])
    (index,) = cache.glob("*.arrow")
    built = index.stat()
    assert (names(CrossMatch([path])), index.stat().st_ino) == (["A"], built.st_ino)
    before = path.stat()
    os.utime(catalogue(path, "B,150,20,,"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (names(CrossMatch([path])), names(old)) == (["B"], ["A"])
    index.write_bytes(index.read_bytes()[:-20])
    assert names(CrossMatch([path])) == ["B"]
    CrossMatch([path.rename(tmp_path / "b.csv")])
    assert not index.exists()


def test_of_several_processes_one_reads_the_catalogue(tmp_path):
    script = (
        "import sys, pathlib; from rochelobe.filters.cross_match import CrossMatch\n"
        "print(CrossMatch([pathlib.Path(sys.argv[1])]).near([(150, 20)])[0][0]['name'], 'pandas' in sys.modules)"
    )
    command = [sys.executable, "-c", script, catalogue(tmp_path / "a.csv", "A,150,20,,")]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert sorted(worker.communicate()[0] for worker in workers) == ["A False\n", "A False\n", "A True\n"]


def test_a_home_that_cannot_be_written_is_no_obstacle(tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("not a folder")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    path = catalogue(tmp_path / "a.csv", "A,150,20,,")
    assert names(CrossMatch([path])) == ["A"]
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "cache"))
    with pytest.raises(RochelobeError, match="XDG_CACHE_HOME"):
        CrossMatch([path])


def test_a_crowded_or_wordy_catalogue_cannot_swell_a_tag(tmp_path):
    found = names(CrossMatch([catalogue(tmp_path / "a.csv", *[f"{'x' * 999},150,20,,"] * 99)]))
    assert found == ["x" * 200] * 10
