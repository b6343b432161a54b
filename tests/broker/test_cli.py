import csv
import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from typer.testing import CliRunner

from rochelobe.broker.cli import app
from rochelobe.broker.display.printing import printer
from rochelobe.models.simulation.alerts import encode_ztf_alert
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from tests.support.alerts import simulated_alerts, simulated_spectrum, ztf_message, ztf_row
from tests.support.archives import tarball
from tests.support.installation import rochelobe
from tests.support.tags import dwarf_nova, spectrum, star


def classify(*arguments):
    return CliRunner().invoke(app, ["classify", *map(str, arguments)], catch_exceptions=False)


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def modules_after(*arguments):
    script = (
        "import sys\nfrom rochelobe.broker.cli import main\ntry: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_help_imports_nothing_heavy():
    assert not {"numpy", "pandas", "pydantic", "confluent_kafka", "redis"} & modules_after("--help")


def test_classifying_spectra_never_imports_tensorflow(tmp_path):
    (tmp_path / "cv.avro").write_bytes(encode_spectrum(simulated_spectrum("cv")))
    assert not {"sklearn", "pandas", "tensorflow", "keras"} & modules_after("classify", tmp_path)


def test_alerts_and_their_table_get_the_verdicts_of_the_worker(tmp_path, site):
    stars, alerts = simulated_alerts(5, seed=1)
    values = [encode_ztf_alert(alert) for alert in alerts]
    (tmp_path / "night.tar.gz").write_bytes(tarball({f"{number}.avro": value for number, value in enumerate(values)}))
    epochs = [
        row | {"object_id": a["objectId"]} for a in alerts for row in [*(a["prv_candidates"] or []), a["candidate"]]
    ]
    pd.DataFrame(epochs).to_csv(tmp_path / "table.csv")
    from_alerts, from_table = (
        {row["object_id"]: row for row in rows(classify(tmp_path / name, "--format", "jsonl"))}
        for name in ("night.tar.gz", "table.csv")
    )
    assert from_alerts.keys() == stars.keys()
    for name, row in from_alerts.items():  # alerts hold single-precision magnitudes
        assert from_table[name]["label"] == row["label"]
        assert from_table[name]["period_days"] == pytest.approx(row["period_days"], rel=1e-5)

    site.configure(worker={"batch_size": len(values)})
    with site.worker() as worker:
        site.feed(worker, values)
    tags = site.latest_tags()
    assert tags.keys() == {name for name, row in from_alerts.items() if row["label"] in MORPHOLOGIES} != set()
    for name, tag in tags.items():
        rounded = {field: pytest.approx(from_alerts[name][field]) for field in ("fold", "fold_err")}  # float32 in Avro
        expected = from_alerts[name] | rounded
        assert {field: tag[field] for field in expected} == expected


def test_every_object_gets_a_line_and_a_bad_file_only_a_message(tmp_path):
    (tmp_path / "a.avro").write_bytes(ztf_message(ztf_row(ssdistnr=0.0), object_id="rock"))
    (tmp_path / "b\x1b.avro").write_bytes(ztf_message()[:-1])
    (tmp_path / "c.csv").write_text("object_id,mjd,mag\nshort,59000,15\n")
    (tmp_path / "d.csv").write_text("object_id,mjd,mag\nshort,59000,15\nshort,59001,15.2\n")
    result = classify(tmp_path, "--format", "jsonl")
    short, rock = rows(result)
    assert (short["label"], "among 2 epochs" in short["reason"]) == ("undecided", True)
    assert (rock["label"], "asteroid" in rock["reason"]) == ("undecided", True)
    assert "b\\x1b.avro: the Avro container is truncated" in result.stderr
    assert result.exit_code == 1


def test_an_id_is_not_a_formula_in_csv(tmp_path):
    (tmp_path / "a.avro").write_bytes(ztf_message(object_id='=HYPERLINK("x"),1'))
    (row,) = csv.DictReader(io.StringIO(classify(tmp_path, "--format", "csv").stdout))
    assert row["object_id"] == '\'=HYPERLINK("x"),1'


def test_candidates_are_ranked_and_known_ones_marked(data, tmp_path):
    files = data / "spectra/files"
    arguments = (files / "lamost_dr7", files / "sdss_cv", "--candidates", "--format", "jsonl")
    first, second = rows(classify(*arguments))
    assert first["probabilities"]["cv_candidate"] >= second["probabilities"]["cv_candidate"]
    (tmp_path / "known.csv").write_text(f"name,ra,dec\nV1 Tst,{second['ra_deg']},{second['dec_deg'] + 0.001}\n")
    assert [row["known_as"] for row in rows(classify(*arguments, "--catalogue", tmp_path / "known.csv"))] == [
        None,
        "V1 Tst",
    ]


def test_a_wrong_catalogue_is_refused_before_the_work(tmp_path):
    done = rochelobe("classify", tmp_path / "absent.fits", "--candidates", "--catalogue", tmp_path / "typo.csv")
    assert ("typo.csv" in done.stderr, "absent.fits" in done.stderr) == (True, False)


def test_many_files_on_two_processes_keep_their_order(tmp_path):
    contents = {f"{number:04}.avro": ztf_message(object_id=f"{number:04}") for number in range(1300)}
    (tmp_path / "night.tar").write_bytes(tarball(contents, compressed=False))
    result = classify(tmp_path, "--jobs", 2, "--format", "jsonl")
    assert [row["object_id"] + ".avro" for row in rows(result)] == list(contents)


def test_a_missing_config_is_one_line(tmp_path):
    done = rochelobe("run", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n"), "rochelobe.toml" in done.stderr) == (1, 1, True)


@pytest.mark.parametrize("output_format", ["table", "csv"])
def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, output_format):
    (path := tmp_path / "star.csv").write_text("object_id,mjd,mag\nζ Phe,60000,4.0\n", encoding="utf-8")
    done = rochelobe("classify", path, "--format", output_format, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert (done.returncode, r"\u03b6 Phe" in done.stdout) == (0, True)


@pytest.fixture
def found(monkeypatch):
    """Lets a test say which verdicts its files give."""
    monkeypatch.setattr("rochelobe.broker.archives.offline.classify_files", lambda *_: iter(verdicts))
    verdicts = []
    return verdicts


def ids(*arguments):
    return [row.get("object_id") or row["spectrum_id"] for row in rows(classify(".", "--format", "jsonl", *arguments))]


def test_a_star_with_outbursts_is_a_cv_candidate(found):
    found += [star("plain", "not_eclipsing"), star("binary"), dwarf_nova("nova"), dwarf_nova("both", "detached", 0.99)]
    assert ids("--candidates") == ["both", "nova", "binary"]
    assert ids("--label", "cv_candidate") == ids("--kind", "outburst") == ["nova", "both"]
    *_, nova, both = classify(".").stdout.splitlines()
    assert nova.split()[:4] == ["nova", "cv_candidate", "0.95", "not_eclipsing,"]
    assert ("also cv_candidate (0.99)" in both, "4 outbursts, in outburst" in both) == (True, True)


def test_the_table_tells_of_rows_left_out_and_of_another_period(found, tmp_path):
    found += [star(n_rows_left_out=7)]
    (tmp_path / "far.csv").write_text("ra,dec\n0,0\n")
    (tmp_path / "vsx.csv").write_text("name,ra,dec,type,period\nV1,150,20.002,EW,0.625\n")
    catalogues = ("--catalogue", tmp_path / "far.csv", "--catalogue", tmp_path / "vsx.csv")
    assert classify(".", *catalogues).stdout.endswith("7 rows left out, new\n")
    wider = classify(".", *catalogues, "--match-radius", 8).stdout
    assert wider.endswith("known as V1 (EW), but vsx has a period of 0.625 d, half of ours\n")


@pytest.mark.parametrize(
    "options",
    [
        *("--min-probability 0.8", "--min-period 1", "--max-period 2", "--min-mag 15", "--max-mag 17"),
        *("--ra 350 160", "--dec 0 30", "--cone 150 21 1.5", "--geometry mass_ratio=:0.3", "--kind morphology"),
    ],
)
def test_each_option_selects(found, options):
    geometry = {"mass_ratio": {"value": 0.2, "low": 0.1, "high": 0.4}}
    found += [star("chosen", geometry=geometry), spectrum(ra_deg=200.0)]
    assert ids(*options.split()) == ["chosen"]


@pytest.mark.parametrize(
    "options", ["--new", "--min-mag 17 --max-mag 15", "--dec 0 91", "--geometry q=0:1", "--geometry fillout=a:"]
)
def test_a_selection_that_makes_no_sense_is_refused(options):
    result = classify("absent.csv", *options.split())
    assert (result.exit_code, options.split()[0] in result.stderr) == (2, True)


def test_an_archive_search_can_list_one_row_a_star(found, tmp_path):
    found += [spectrum("weak"), spectrum("best", chance=0.9, ra_deg=30.0005), spectrum("quiet", "not_cv")]
    found += [spectrum("other", chance=0.7, ra_deg=31.0), spectrum("nowhere", ra_deg=None, dec_deg=None)]
    classify(".", "--candidates", "--one-per-star", "-o", path := tmp_path / "found.parquet")
    table = Table.read(path)
    assert table["spectrum_id"].tolist() == ["best", "other", "nowhere"]
    assert tuple(table["n_spectra", "n_cv_spectra", "other_spectrum_ids"][0]) == (3, 2, "weak, quiet")


def test_a_mistyped_input_does_not_empty_the_output(tmp_path):
    (kept := tmp_path / "verdicts.csv").write_text("yesterday")
    assert (classify(tmp_path / "absent.csv", "-o", kept).exit_code, kept.read_text()) == (1, "yesterday")


@pytest.mark.parametrize("command", [["classify"], ["plan", "--site=0,0", "-f"]])
def test_the_output_cannot_replace_an_input(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (mine := tmp_path / "mine.csv").write_text(text := "mjd,mag\n60000,15\n60001,16\n")
    result = CliRunner().invoke(app, [*command, "mine.csv", "-o", str(mine)])
    assert (result.exit_code, mine.read_text()) == (2, text)


def test_json_is_printed_as_the_standard_library_spells_it(capsys):
    rows = [
        {"a": [0.1, None, True, np.float64(2)], "b": {"c": {}, "d": []}, "e": 'x,\n"y": '},
        {"é": 1},
        {"a": "\ud800"},
    ]
    for row in rows:
        printer("jsonl")(row)
    assert capsys.readouterr().out.splitlines() == list(map(json.dumps, rows))
