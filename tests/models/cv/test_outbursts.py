import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from rochelobe.broker.cli import retrain_outbursts
from rochelobe.models import classify_light_curves
from rochelobe.models.card import CARD_FILE, SHIPPED_MODELS, read_card
from rochelobe.models.cv.outbursts.classify import classify_outbursts
from rochelobe.models.retraining.outbursts.views import without_reference
from rochelobe.models.simulation.cadences import RUBIN, ZTF, draw_cadence
from rochelobe.models.simulation.observing import censor, observe
from rochelobe.models.simulation.outbursts import BRIGHTENING_KINDS, draw_brightening, draw_dwarf_nova
from rochelobe.models.simulation.sky import draw_star
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve, mag_to_njy


def seen(draw, seed, survey=ZTF, span_days=1000):
    rng = np.random.default_rng(seed)
    return observe(rng, draw(rng), draw_cadence(rng, survey, span_days), f"star{seed}")


def dwarf_nova(seed, eclipsing=False, **options):
    return seen(lambda rng: draw_dwarf_nova(rng, 18.5, spacing_days=50, eclipsing=eclipsing), seed, **options)


def labels(curves):
    return [fields["cv_label"] for fields in classify_outbursts(curves)]


@pytest.mark.parametrize("survey", [ZTF, RUBIN], ids=lambda survey: survey.name)
def test_dwarf_novae_are_found_and_their_impostors_are_not(survey):
    assert labels([dwarf_nova(seed, survey=survey) for seed in range(20)]).count("cv_candidate") >= 19
    draws = [lambda rng, kind=kind: draw_brightening(rng, kind, 18.5, 60300) for kind in BRIGHTENING_KINDS]
    draws += [lambda rng, kind=kind: draw_star(rng, kind, 17) for kind in ("long_period", "rrab", "agn", "algol")]
    assert labels([seen(draw, seed, survey) for draw in draws for seed in range(10)]).count("cv_candidate") <= 1


def test_they_are_found_in_alerts_with_or_without_a_reference_star():
    rng, curves = np.random.default_rng(0), [dwarf_nova(seed) for seed in range(20)]
    assert labels([censor(rng, curve) for curve in curves]).count("cv_candidate") >= 18
    tags = [f for f in classify_outbursts([without_reference(rng, curve) for curve in curves]) if f["outbursts"]]
    assert len(tags) >= 14
    assert {fields["outbursts"]["quiescent_mag"] for fields in tags} == {None}


@pytest.mark.parametrize(("last_day", "count", "is_in_outburst"), [(800, 10, False), (763, 10, True), (750, 9, False)])
def test_the_outbursts_are_measured(last_day, count, is_in_outburst):
    rng = np.random.default_rng(0)
    days = np.arange(0.0, last_day) + rng.uniform(0, 0.2, last_day)
    since = (days - 40) % 80
    mag = 18 - np.maximum(3 - 0.1 * since - 0.6 * np.maximum(since - 6, 0), 0) + rng.normal(0, 0.1, last_day)
    (verdict,) = classify_light_curves({"mjd": 60000 + days, "mag": mag, "mag_err": 0.05})
    assert (verdict.cv_label, verdict.outbursts["count"]) == ("cv_candidate", count)
    assert verdict.outbursts["is_in_outburst"] == is_in_outburst
    assert verdict.outbursts["quiescent_mag"] == pytest.approx(18, abs=0.1)
    assert verdict.outbursts["amplitude_mag"] == pytest.approx(3.1, abs=0.25)
    assert verdict.outbursts["spacing_days"] == pytest.approx(80, abs=1)
    assert verdict.outbursts["last_outburst_jd"] - MJD_ZERO_JD == pytest.approx(60040 + 80 * (count - 1), abs=1)


def test_outbursts_bring_the_search_for_an_eclipsing_cv():
    found = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        star, cadence = draw_dwarf_nova(rng, 17, spacing_days=70, eclipsing=True), draw_cadence(rng, ZTF, 1500)
        curve = observe(rng, star, cadence)
        table = {"mjd": curve.mjd, "band": curve.band, "total_flux": curve.flux_njy, "ra": curve.ra_deg}
        (verdict,) = classify_light_curves(table | {"dec": curve.dec_deg})
        assert (verdict.cv_label, verdict.label == "not_eclipsing") == ("cv_candidate", False)
        found += verdict.label == "semi_detached" and verdict.period_days == pytest.approx(star.period_days, rel=1e-4)
    assert found >= 5


def test_a_short_watch_of_a_quiet_star_decides_nothing():
    curve = seen(lambda rng: draw_star(rng, "constant", 17), 0)
    assert labels([curve, curve.select(np.arange(20)), curve.select(np.arange(3))]) == ["not_cv", *2 * ["undecided"]]


@given(st.integers(0, 5), st.floats(-9000, 9000), st.floats(-5, 5), st.randoms(use_true_random=False))
@settings(max_examples=15)
def test_order_repeats_dates_and_brightness_change_nothing(seed, shift_days, shift_mag, random):
    curve = dwarf_nova(seed)
    other = curve.select(np.array(random.sample(2 * list(range(len(curve))), 2 * len(curve))))
    other = replace(other, mjd=other.mjd + shift_days, flux_njy=other.flux_njy * 10 ** (-0.4 * shift_mag))
    first, second = classify_outbursts([curve, other])
    assert second["cv_probability"] == pytest.approx(first["cv_probability"], abs=0.02)


@given(st.lists(st.tuples(st.floats(0, 1e5), st.floats(-40, 60), st.sampled_from("gr"), st.booleans()), max_size=40))
def test_any_curve_gets_an_answer_that_is_valid_json(epochs):
    mjd, mag, band, is_limit = (np.array([epoch[at] for epoch in epochs], kind) for at, kind in enumerate("ddU?"))
    flux_njy = mag_to_njy(mag) * ~is_limit
    (fields,) = classify_outbursts([LightCurve("any", mjd, band, flux_njy, mag_to_njy(mag), is_limit)])
    assert json.loads(json.dumps(fields, allow_nan=False)) == fields


def test_a_model_of_other_features_is_refused_with_the_remedy(tmp_path):
    card = shutil.copytree(SHIPPED_MODELS / "outbursts", tmp_path / "model") / CARD_FILE
    card.write_text(card.read_text().replace('"features_version": ', '"features_version": 9'))
    with pytest.raises(RochelobeError, match="rochelobe retrain outbursts"):
        classify_light_curves(dwarf_nova(0), outburst_model=card.parent)


def test_a_model_is_trained_and_promoted_only_on_enough_stars(tmp_path):
    curves = [dwarf_nova(seed, span_days=500) for seed in range(30)]
    curves += [seen(lambda rng: draw_star(rng, "rrab", 17), seed, span_days=500) for seed in range(30, 60)]
    tables = [{"object_id": c.object_id, "mjd": c.mjd, "band": c.band, "total_flux": c.flux_njy} for c in curves]
    pd.concat(map(pd.DataFrame, tables)).to_parquet(tmp_path / "curves.parquet")
    names = pd.DataFrame({"object_id": [curve.object_id for curve in curves], "label": 30 * ["cv"] + 30 * ["rrab"]})
    names.to_csv(tmp_path / "labels.csv", index=False)
    data, model = [str(tmp_path / "curves.parquet"), "--labels", str(tmp_path / "labels.csv")], tmp_path / "model"

    done = CliRunner().invoke(retrain_outbursts.app, ["outbursts", *data, "--out", str(model), "--examples", "1200"])
    assert done.exit_code == 0, done.exception
    (verdict,) = classify_light_curves(dwarf_nova(99), outburst_model=model)
    assert (verdict.cv_label, verdict.cv_model_version) == ("cv_candidate", read_card(model, "outbursts").version)

    promotion = ["promote-outbursts", str(model), *data, "--serving", str(tmp_path / "serving")]
    assert "of each are needed" in str(CliRunner().invoke(retrain_outbursts.app, promotion).exception)
    assert not (tmp_path / "serving").exists()


def test_a_star_that_is_up_most_of_the_time_is_not_rejected():
    rng, days = np.random.default_rng(0), np.arange(0.0, 900, 3)
    flux_njy = mag_to_njy(17 - 2.5 * (days % 100 < 75) + rng.normal(0, 0.03, len(days)))
    curve = LightCurve("high", 60000 + days, np.full(len(days), "r"), flux_njy, 0.03 * flux_njy, days < 0)
    assert labels([curve]) != ["not_cv"]


def test_deep_eclipses_do_not_hide_a_dwarf_nova():
    rng, curves = np.random.default_rng(0), [dwarf_nova(seed).select(np.arange(0, 200, 2)) for seed in range(20)]
    dimmed = [replace(c, flux_njy=c.flux_njy * np.where(rng.random(len(c)) < 0.08, 0.06, 1)) for c in curves]
    assert labels(dimmed).count("cv_candidate") >= 18
