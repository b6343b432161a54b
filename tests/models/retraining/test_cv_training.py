"""From a user's archive to a promoted model, through the command line, on a small simulated survey."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2
from typer.testing import CliRunner

from rochelobe.broker.cli import app
from rochelobe.models.card import SHIPPED_MODELS, read_card
from rochelobe.models.cv.spectra.classify import classify_spectra
from rochelobe.models.retraining.cv import training
from rochelobe.models.retraining.cv.library import read_examples
from rochelobe.models.retraining.cv.samples import N_FOLDS, degraded, fold_of, real_stars
from rochelobe.models.retraining.cv.survey import false_tags, threshold_for_rate
from rochelobe.models.retraining.papers import boosters
from rochelobe.models.simulation.spectra import simulate_spectra
from rochelobe.schemas.errors import RochelobeError
from tests.support.spectra import lamost_file

PLATE = simulate_spectra(300, seed=2)
CVS = [spectrum for kind, spectrum in PLATE if kind == "cv"]
ARCSEC_DEG = 1 / 3600


def retrain(*arguments):
    result = CliRunner().invoke(app, ["retrain", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def label(archive, out, *options):
    retrain("label-archive", archive / "fits", "--catalogue", archive / "known.csv", "--out", out, *options)
    return pd.read_parquet(out)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The catalogue has each CV 4 arcseconds off, and one star 6 arcseconds off."""
    folder = tmp_path_factory.mktemp("archive")
    (folder / "fits").mkdir()
    (folder / "fits/broken.fits").write_bytes(b"SIMPLE  =")
    for obsid, (_, s) in enumerate(PLATE):
        (folder / f"fits/{obsid}.fits").write_bytes(lamost_file(s.flux, OBSID=obsid, RA=s.ra_deg, DEC=s.dec_deg))
    entries = [(s.ra_deg, s.dec_deg + 4 * ARCSEC_DEG) for s in CVS]
    entries.append((PLATE[1][1].ra_deg, PLATE[1][1].dec_deg + 6 * ARCSEC_DEG))
    pd.DataFrame(entries, columns=["ra", "dec"]).to_csv(folder / "known.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def table(archive):
    label(archive, archive / "table.parquet")
    return archive / "table.parquet"


@pytest.fixture(scope="module")
def small_training():
    with pytest.MonkeyPatch.context() as patch:
        for settings in training.BOOSTING.values():
            patch.setitem(settings, "num_iterations", 30)
        patch.setitem(boosters.TABLE_2, "n_estimators", 8)
        yield


@pytest.fixture(scope="module")
def model(table, small_training, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    retrain("cv", table, "--out", out, "--scale", 0.01)
    return out


def test_an_archive_is_labelled_by_position(archive, tmp_path):
    rows = label(archive, tmp_path / "few.parquet", "--others", 50)
    assert set(rows.spectrum_id[rows.label == "cv"]) == {f"lamost:dr7:{obsid}" for obsid in range(0, 300, 10)}
    others = rows.spectrum_id[rows.label != "cv"].str.removeprefix("lamost:dr7:").astype(int)
    assert others.nunique() == len(others) == 50
    assert 110 < others.mean() < 190


def test_a_catalogue_that_matches_nothing_is_an_error_and_leaves_no_table(archive, tmp_path):
    (tmp_path / "far.csv").write_text("ra,dec\n1,-80\n")
    with pytest.raises(RochelobeError, match="catalogued CV"):
        retrain("label-archive", archive / "fits/1.fits", "--catalogue", tmp_path / "far.csv", "--out", tmp_path / "t")
    assert not (tmp_path / "t").exists()


def test_a_retrained_model_ranks_new_cvs_first_and_reports_on_itself(model):
    fresh = simulate_spectra(100, seed=3)
    verdicts = classify_spectra([spectrum for _, spectrum in fresh], model)
    best = np.argsort([-verdict.probabilities.get("cv_candidate", 0) for verdict in verdicts])[:10]
    assert sum(fresh[row][0] == "cv" for row in best) >= 8
    mock = read_card(model, "cv").scores["false tags, mock survey"]
    assert mock["per_million_at_most"] > mock["per_million"]


def test_the_same_seed_gives_the_same_model_whatever_the_test_split_holds(model, table, tmp_path):
    rows = pd.read_parquet(table)
    rows.assign(label=rows.label.where(rows.split == "train", "cv")).to_parquet(tmp_path / "relabelled.parquet")
    retrain("cv", tmp_path / "relabelled.parquet", "--out", tmp_path / "again", "--scale", 0.01)
    assert read_card(tmp_path / "again", "cv") == read_card(model, "cv")


def test_copies_and_hosts_stay_in_their_objects_fold(table):
    examples, rng = read_examples([table]), np.random.default_rng(0)
    assert {about.fold == fold_of(about.object_id) for about, _ in degraded(examples, 0.1, rng)} == {True}
    folds = {example.flux.astype(float).tobytes(): fold_of(example.object_id) for example in examples}
    for fold in range(N_FOLDS):
        stars = real_stars(examples, fold)
        assert {folds.get(stars("ordinary", rng).tobytes()) for _ in range(30)} - {None} == {fold}


def test_only_a_model_that_is_no_worse_is_promoted(model, table, tmp_path):
    with pytest.raises(RochelobeError, match="not promoted"):
        retrain("promote-cv", model, table, "--serving", tmp_path / "serving")
    retrain("promote-cv", SHIPPED_MODELS / "cv", table, "--serving", tmp_path / "serving")
    assert read_card(tmp_path / "serving", "cv") == read_card(SHIPPED_MODELS / "cv", "cv")


def test_a_model_of_other_features_is_refused_intact_and_can_be_replaced(table, tmp_path):
    serving = shutil.copytree(SHIPPED_MODELS / "cv", tmp_path / "serving")
    older = (serving / "resolved.txt").read_text().replace("troughs_velocity", "troughs_rapidity")
    (serving / "resolved.txt").write_text(older)
    (serving / "card.json").write_text(read_card(serving, "cv").model_copy(update={"version": "old"}).model_dump_json())
    with pytest.raises(RochelobeError, match="rochelobe retrain cv"):
        classify_spectra(CVS, serving)
    retrain("promote-cv", SHIPPED_MODELS / "cv", table, "--serving", serving)
    assert classify_spectra(CVS, serving) == classify_spectra(CVS)
    assert (tmp_path / "serving.old/resolved.txt").read_text() == older


def test_the_papers_recipe_searches_its_grid_and_serves(table, small_training, tmp_path, monkeypatch):
    monkeypatch.setattr(boosters, "GRID", {"learning_rate": [0.001, 0.5]})
    retrain("cv", table, "--out", tmp_path, "--recipe", "paper", "--grid-search")
    settings = read_card(tmp_path, "cv").settings
    assert (settings["learning_rate"], settings["max_depth"], settings["num_leaves"]) == (0.5, 8, 40)
    tags = [verdict for verdict in classify_spectra(CVS, tmp_path) if verdict.label == "cv_candidate"]
    assert len(tags) >= 15
    assert any(tag.lines for tag in tags)


def test_the_comparison_scores_every_booster(table, small_training, tmp_path, monkeypatch):
    found = list(boosters._boosters(0))
    monkeypatch.setattr(boosters, "_boosters", lambda _: [(n, m.set_params(n_estimators=3)) for n, m in found])
    retrain("compare-boosters", table, "--out", tmp_path)
    figures = pd.read_csv(tmp_path / "cv-boosters.csv", index_col="model")
    assert {"LightGBM", "AdaBoost", "GBDT"} <= set(figures.index)
    assert (figures.roc_auc > 0.7).all()
    assert (tmp_path / "cv-boosters.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda rows: rows.drop(columns="label"), "label"),
        (lambda rows: rows.assign(label="star"), "both CVs"),
        (lambda rows: rows.assign(object_id="one"), "at least 10"),
        (lambda rows: rows.assign(flux=b"abc"), "lamost:dr7"),
        (lambda rows: rows.assign(object_id=None), "object_id"),
    ],
)
def test_a_table_that_cannot_train_is_an_error(table, tmp_path, damage, cause):
    damage(pd.read_parquet(table)).to_parquet(tmp_path / "damaged.parquet")
    with pytest.raises(RochelobeError, match=cause):
        retrain("cv", tmp_path / "damaged.parquet", "--out", tmp_path / "model")


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 9)), min_size=1), st.floats(0, 0.9))
def test_the_threshold_is_the_lowest_that_keeps_the_rate(pairs, rate):
    scores, weights = np.array(pairs, float).T
    threshold = threshold_for_rate(scores, weights, rate)
    assert weights[scores >= threshold].sum() <= rate * weights.sum() < weights[scores >= threshold - 0.5].sum()


@pytest.mark.parametrize("n_tagged", [0, 1, 7])
def test_with_equal_weights_the_bound_is_the_exact_poisson_one(n_tagged):
    figures = false_tags(np.arange(1000) < n_tagged, np.ones(1000))
    assert figures["per_million"] == n_tagged * 1000
    assert figures["per_million_at_most"] == pytest.approx(500 * chi2.ppf(0.95, 2 * n_tagged + 2), abs=0.1)


def test_an_impostor_does_not_raise_the_threshold_that_it_is_counted_against():
    rows = pd.DataFrame({"fold": np.arange(100) % 5, "score": 0.0, "is_cv": False, "share": 1.0, "kind": "star"})
    mock = rows.assign(regime="resolved", origin="degraded", view="fibre_survey", score=np.where(rows.index, 0.0, 3.0))
    scored = pd.concat([mock.assign(is_cv=True, score=5.0), mock.assign(regime="coarse", is_cv=rows.index > 50)])
    assert np.flatnonzero(training._tagged(mock, scored, mock).tagged).tolist() == [0]
