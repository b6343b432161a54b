import re
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import PurePath

import numpy as np
import pandas as pd
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from rochelobe.broker.cli import app
from rochelobe.broker.config import load_config
from rochelobe.broker.display.explain import Explanation
from rochelobe.broker.display.explain_plot import draw, write_plot
from rochelobe.broker.display.standing import standing
from rochelobe.broker.state.decisions import Decision, has_grown
from rochelobe.broker.state.entries import DECISION, HISTORY, Entry, Key
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.judge import Judge
from rochelobe.schemas.history import merge
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve, njy_to_mag
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.verdicts import MorphologyVerdict
from tests.support.alerts import read_one, simulated_spectrum, ztf_message, ztf_row
from tests.support.exhibits import OUTBURSTS, measured_star
from tests.support.light_curves import ALGOL, CONTACT, DETACHED, MINIMUM_MJD, as_alerts, observed
from tests.support.tags import CAUSE, star

PNG = b"\x89PNG"


@pytest.fixture
def config(tmp_path, redis_server, monkeypatch):
    """In the working folder. Explaining needs no Kafka."""
    monkeypatch.chdir(tmp_path)
    settings = {"namespace": tmp_path.name, "kafka": {"bootstrap.servers": ""}, "redis": {"url": redis_server.url}}
    (tmp_path / "rochelobe.toml").write_text(tomli_w.dumps(settings))
    return load_config(tmp_path / "rochelobe.toml")


def explain(*arguments):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)])


def history(n_epochs):
    rows = [ztf_row(3.07 * day, magpsf=18 + day % 5 / 10) for day in range(n_epochs)]
    return merge([read_one(ztf_message(rows[-1], rows[:-1])).history()])


def test_a_stored_star_says_what_it_waits_for(config, tmp_path):
    with closing(Store(config)) as store:
        Judge(config, store).merge({Key("star", "ZTF", "ZTF00test"): [history(5)]})
    result = explain("ZTF00test")
    assert result.stdout.startswith("ZTF00test: undecided")
    assert "No tag has been published.\nIt waits for more epochs before a search: only 5 usable" in result.stdout
    assert (tmp_path / "ZTF00test.png").read_bytes().startswith(PNG)
    assert "never stored" in str(explain("ZTF00test", "--survey", "Rubin").exception)


def test_an_unknown_id_gets_the_likely_causes(config):
    message = str(explain("ZTF99none").exception)
    assert all(words in message for words in ("ZTF99none was never stored", "asteroid", "730 days", "--file"))


@pytest.mark.parametrize(("searched", "needed"), [(30, 7), (33, 7), (35, 8)])
def test_the_epochs_said_to_bring_a_search_do(config, searched, needed):
    until_s = int(history(searched).epochs["time_s"][-1])
    decision = Decision(2, "detached", 1.25, searched_epochs=searched, searched_until_s=until_s)
    entry = Entry(Key("star", "ZTF", "a"), {HISTORY: history(searched + 2).to_bytes(), DECISION: decision.to_bytes()})
    assert standing(entry, config) == [
        "Published as detached in revision 2, with a period of 1.250000 d.",
        f"It has {searched + 2} epochs; {needed - 2} more will bring the next search.",
    ]
    assert [has_grown(history(searched + more), decision, 0.2) for more in (needed - 1, needed)] == [False, True]


@pytest.mark.parametrize(
    ("decision", "words"),
    [
        (Decision(), "a search is due"),
        (Decision(searched_epochs=30), "found that it does not eclipse"),
        (Decision(searched_epochs=30, undecided_reason="too few orbits"), "was undecided: too few orbits"),
        (Decision(3, "not_eclipsing", searched_epochs=30), "withdrawn by revision 3"),
    ],
)
def test_each_standing_has_its_words(config, decision, words):
    entry = Entry(Key("star", "ZTF", "a"), {HISTORY: history(30).to_bytes(), DECISION: decision.to_bytes()})
    assert words in " ".join(standing(entry, config))


def test_a_spectrum_shows_its_lines_from_redis_and_from_its_file_without_tensorflow(config, tmp_path):
    spectrum = simulated_spectrum("cv")
    (tmp_path / "cv.avro").write_bytes(encode_spectrum(spectrum))
    key = Key("spectrum", spectrum.survey, spectrum.spectrum_id)
    with closing(Store(config)) as store:
        Judge(config, store).decide_spectra({key: spectrum}, {key: CAUSE})
    stored = explain(spectrum.spectrum_id, "-o", "stored")
    script = "import sys; sys.modules['tensorflow'] = None; from rochelobe.broker.cli import main; main()"
    command = [sys.executable, "-c", script, "explain", "--file", "cv.avro", "-o", "file.pdf"]
    from_file = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "to the log-odds" in from_file
    assert stored.stdout.startswith(from_file + "Published as CV candidate in revision 1.")
    assert (tmp_path / "stored").read_bytes().startswith(PNG)
    assert (tmp_path / "file.pdf").read_bytes().startswith(b"%PDF")


def test_a_binary_in_a_table_gets_its_period_and_eclipses(config, tmp_path):
    curve = observed(ALGOL, 2.3456)
    table = pd.DataFrame({"object_id": "b", "mjd": curve.mjd, "band": curve.band, "mag": njy_to_mag(curve.flux_njy)})
    pd.concat([table, table[:3].assign(object_id="other")]).to_csv("stars.csv", index=False)
    printed = (result := explain("b", "--file", "stars.csv")).stdout
    assert result.exit_code == 0, result.exception
    period_days = next(float(line.split()[1]) for line in printed.splitlines() if line.startswith("  Period"))
    assert period_days == pytest.approx(2.3456, rel=1e-4)
    assert "Next primary" in printed
    assert (tmp_path / "b.png").read_bytes().startswith(PNG)
    assert str(explain("--file", "stars.csv").exception) == "name one object: the files hold b, other"
    assert str(explain("c", "--file", "stars.csv").exception) == "there is no c: the files hold b, other"


def test_tables_that_share_only_a_file_name_are_never_one_star(config, tmp_path):
    for number, folder in enumerate("ab", 2):
        (tmp_path / folder).mkdir()
        pd.DataFrame({"mjd": 59000.0 + 10 * number + np.arange(number), "mag": 15}).to_csv(f"{folder}/lc.csv")
    assert str(explain("-f", "a", "-f", "b").exception) == "name one object: the files hold a/lc.csv, b/lc.csv"
    assert "among 3 epochs" in explain("b/lc.csv", "-f", "a", "-f", "b", "--no-plot").stdout
    assert explain("-f", "a", "--no-plot").stdout.startswith("lc: undecided")


def test_a_dropped_alert_says_why_and_a_bad_file_is_named(config, tmp_path):
    (tmp_path / "rock.avro").write_bytes(ztf_message(ztf_row(ssdistnr=0.0), object_id="rock"))
    (tmp_path / "bad.avro").write_bytes(ztf_message()[:-1])
    result = explain("-f", "rock.avro", "-f", "bad.avro")
    assert "known asteroid" in result.stdout
    assert ("truncated" in result.stderr, "nothing to plot" in result.stderr, result.exit_code) == (True, True, 1)


def test_the_plot_folds_each_band_with_its_limits_coverage_and_rivals():
    curve = as_alerts(observed(ALGOL, 1.25))
    verdict = star(primary_minimum_jd=MINIMUM_MJD + MJD_ZERO_JD, rival_periods_days=[0.625, 5.0])
    g, r, coverage, _, *rivals = draw(Explanation(asdict(verdict), curve)).axes
    for axes, band in ((g, "g"), (r, "r")):
        (phase, mag), (limit_phase, _) = (line.get_data() for line in axes.lines)
        assert abs((phase[np.argmax(mag)] + 0.5) % 1 - 0.5) < 0.03
        assert np.count_nonzero(limit_phase // 1 == 0) == np.count_nonzero(curve.is_limit & (curve.band == band)) > 0
        assert axes.yaxis_inverted()
    assert sum(bar.get_height() for bar in coverage.patches if -0.01 < bar.get_x() < 0.99) == len(curve)
    assert [axes.get_title() for axes in rivals] == ["Rival period: 0.625000 d", "Rival period: 5.000000 d"]


def test_the_model_is_drawn_at_the_level_of_each_band_beside_the_stars():
    verdict = measured_star(primary_minimum_jd=MINIMUM_MJD + MJD_ZERO_JD)
    g, r, _, stars, *_ = draw(Explanation(asdict(verdict), observed(DETACHED, 1.25))).axes
    for axes in (g, r):
        (phase, mag), model = (line.get_data() for line in axes.lines)
        assert np.std(np.interp(phase, *model) - mag) < np.std(mag) / 2
    assert (len(stars.patches), len(stars.lines), "86.0 (68%: 84.5 to 87.5)" in stars.get_xlabel()) == (2, 2, True)


def test_outbursts_are_drawn_in_time_above_the_limits_of_a_star_with_no_reference():
    mjd = 60000 + np.arange(100.0)
    is_limit = mjd % 40 > 5
    curve = LightCurve("a", mjd, np.full(100, "g"), np.where(is_limit, 0, 1e6), np.full(100, 3e4), is_limit)
    verdict = MorphologyVerdict(object_id="a", label="undecided", cv_label="cv_candidate", outbursts=OUTBURSTS)
    (axes,) = draw(Explanation(asdict(verdict), curve)).axes
    seen, unseen = axes.lines
    assert (len(seen.get_xdata()), unseen.get_marker(), set(unseen.get_ydata().round(1))) == (18, "v", {20.2})
    assert [patch.get_x() for patch in axes.patches] == [60000, 60040, 60080]


def test_spectra_of_one_star_are_shown_together(config, tmp_path):
    spectrum = simulated_spectrum("cv")
    for name, offset_deg in (("a", 0), ("b", 0.0003), ("far", 0.01)):
        moved = replace(spectrum, spectrum_id=name, dec_deg=spectrum.dec_deg + offset_deg)
        (tmp_path / f"{name}.avro").write_bytes(encode_spectrum(moved))
    assert re.findall(r"Spectrum here +(\w+)", explain("b", "-f", ".").stdout) == ["a"]
    assert re.findall(r"Spectrum here +(\w+)", explain("-f", "a.avro", "-f", "b.avro", "--no-plot").stdout) == ["b"]


def test_a_catalogue_a_period_range_and_an_export_each_have_their_effect(config, tmp_path):
    curve = observed(CONTACT, 0.4321)
    table = pd.DataFrame({"mjd": curve.mjd, "band": curve.band, "mag": njy_to_mag(curve.flux_njy), "ra": 10, "dec": 89})
    table.to_csv("b.csv", index=False)
    (tmp_path / "vsx.csv").write_text("name,ra,dec,period\nV1 Tst,10,89,0.21605\n")
    result = explain("-f", "b.csv", "--no-plot", "--catalogue", "vsx.csv", "--export", "phoebe")
    assert re.search("known as V1 Tst in vsx.*disagrees(?s:.*)Inclination", result.stdout), result.exception
    assert (tmp_path / "b.phoebe.json").exists()
    assert not re.search(r"Period +0.432", explain("-f", "b.csv", "--no-plot", "--period-range", 1, 2).stdout)


def test_odd_text_and_values_can_be_drawn(tmp_path):
    curve = observed(ALGOL, 1.25, epochs=30)
    flux = np.where(np.arange(30) % 3, curve.flux_njy, [np.nan, -1] * 15)
    curve = replace(curve, band=np.full(30, r"$\bad{$"), flux_njy=flux, flux_err_njy=np.full(30, np.nan))
    verdict = MorphologyVerdict(object_id=r"$\bad{$", label="not_eclipsing", period_days=2.0, first_epoch_jd=2459800.0)
    assert write_plot(Explanation(asdict(verdict), curve), tmp_path / "odd.png")


@given(st.lists(st.text("a./\\:-\0é", min_size=1, max_size=300), min_size=2, max_size=2, unique=True))
def test_file_names_are_safe_and_distinct(ids):
    names = {Explanation({"object_id": identity}).file_name for identity in ids}
    assert len(names) == 2
    assert all(
        name == PurePath(name).name and name[0].isalnum() and name.isascii() and len(name) < 100 for name in names
    )
