"""The retraining commands, run as a user would on a small set of their own curves."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from rochelobe.broker.cli import app
from rochelobe.models.card import SHIPPED_MODELS, read_card
from rochelobe.models.morphology.classify import classify_light_curves, load_model
from rochelobe.models.morphology.features import FOLD_BINS
from rochelobe.models.morphology.model import CLASSIFIER_FILE, RANKER_FILE
from rochelobe.models.networks import Export, export_path, load_keras, predict, save_network
from rochelobe.models.retraining.morphology import scores, training
from rochelobe.models.retraining.morphology.networks import NETWORKS, build_classifier
from rochelobe.models.retraining.morphology.stars import is_held_out, read_stars
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import njy_to_mag
from tests.support.light_curves import ALGOL, CONTACT, DETACHED, observed, rr_lyrae

KINDS = [
    ("detached", DETACHED, 3.2),
    ("semi_detached", ALGOL, 2.1),
    ("over_contact", CONTACT, 0.35),
    ("rrab", rr_lyrae, 0.56),
]
QUICK = ("--examples", 200, "--passes", 1)


def retrain(*arguments):
    return CliRunner().invoke(app, ["retrain", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, curves, labels = tmp_path_factory.mktemp("tables"), [], []
    for number in range(64):
        label, shape, period_days = KINDS[number % 4]
        period_days *= 1 + number / 503
        curve = observed(shape, period_days, epochs=120, span_days=240, seed=number)
        columns = {"mjd": curve.mjd, "band": curve.band, "mag": njy_to_mag(curve.flux_njy), "mag_err": 0.013}
        curves.append(pd.DataFrame({"object_id": f"star{number}", **columns}))
        labels.append({"object_id": f"star{number}", "label": label, "period_days": period_days})
    pd.concat(curves).to_parquet(folder / "curves.parquet")
    pd.DataFrame(labels).to_csv(folder / "mine.csv", index=False)
    return folder / "curves.parquet", "--labels", folder / "mine.csv"


@pytest.fixture(scope="module")
def weak_model(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weak")
    retrain("morphology", *tables, "--out", folder, *QUICK, "--seed", 3, "--credit", "My telescope")
    return folder


def test_the_model_has_a_card_and_names_itself_in_verdicts(weak_model):
    card = read_card(weak_model, "morphology")
    assert (card.seed, card.recipe, card.credits[0]) == (3, "compact", "My telescope")
    assert "mine: 48 binaries, 16 other stars" in card.data
    assert card.scores["mine, sparse"]["stars"] == sum(is_held_out(f"star{number}") for number in range(64))
    [verdict] = classify_light_curves([observed(CONTACT, 0.35)], weak_model)
    assert verdict.model_version == card.version != load_model(None).card.version


def test_a_stopped_run_goes_on_and_gives_the_same_weights(tables, weak_model, tmp_path, monkeypatch):
    def stop(*_):
        raise RochelobeError("stopped")

    command = ("morphology", *tables, "--out", tmp_path, *QUICK, "--seed", 3)
    with monkeypatch.context() as patch, pytest.raises(RochelobeError, match="stopped"):
        patch.setattr(training, "build_classifier", stop)
        retrain(*command)
    with pytest.raises(RochelobeError, match="not empty"):
        retrain(*command[:-1], 4)
    monkeypatch.setattr(training, "draw_examples", stop)
    monkeypatch.setattr(training, "build_ranker", stop)
    retrain(*command)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == sorted(path.suffix for path in weak_model.iterdir())
    for name in (RANKER_FILE, CLASSIFIER_FILE):
        np.testing.assert_equal(load_keras(weak_model / name).get_weights(), load_keras(tmp_path / name).get_weights())


def test_fine_tuning_keeps_what_the_shipped_model_knows(tables, tmp_path):
    retrain("morphology", *tables, "--out", tmp_path, *QUICK, "--fine-tune")
    assert classify_light_curves([observed(DETACHED, 3.217)], tmp_path)[0].label == "detached"
    assert f"fine-tuned from {load_model(None).card.version}" in read_card(tmp_path, "morphology").data


@pytest.fixture
def small_sky(monkeypatch):
    monkeypatch.setattr(scores, "REFERENCE_STARS", 80)


def test_promotion_sees_confused_morphologies_though_no_star_has_a_trusted_one(tables, tmp_path, small_sky):
    confused = shutil.copytree(SHIPPED_MODELS / "morphology", tmp_path / "confused")
    network = load_keras(confused / CLASSIFIER_FILE)
    for member in (layer for layer in network.layers if layer.name.startswith("member")):
        member.layers[-1].set_weights([weights[..., [1, 0, 2]] for weights in member.layers[-1].get_weights()])
    save_network(network, confused / CLASSIFIER_FILE)
    pd.read_csv(tables[2]).assign(literature_label="").to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(RochelobeError, match="not promoted"):
        retrain("promote-morphology", confused, *tables[:2], tmp_path / "labels.csv", "--serving", tmp_path / "serving")


def test_promotion_replaces_a_model_of_older_features_and_keeps_it(tables, tmp_path, small_sky):
    old_card = Path(__file__).parents[2] / "releases/0.1.0/morphology_card.json"
    (serving := tmp_path / "serving").mkdir()
    shutil.copy(old_card, serving / "card.json")
    kept = tmp_path / f"serving.{read_card(serving, 'morphology').version}"
    retrain("promote-morphology", SHIPPED_MODELS / "morphology", *tables, "--serving", serving)
    assert load_model(serving).card.version == load_model(None).card.version
    assert (kept / "card.json").read_bytes() == old_card.read_bytes()


def test_promotion_refuses_the_worse_model_and_takes_the_better(tables, weak_model, tmp_path, small_sky):
    serving = tmp_path / "serving"
    with pytest.raises(RochelobeError, match="not promoted"):
        retrain("promote-morphology", weak_model, *tables, "--serving", serving)
    assert not serving.exists()
    shutil.copytree(weak_model, serving)
    shutil.copytree(SHIPPED_MODELS / "geometry", serving / "geometry")
    retrain("promote-morphology", SHIPPED_MODELS / "morphology", *tables, "--serving", serving)
    assert load_model(serving).card.version == load_model(None).card.version
    assert (serving / "geometry").is_dir()


def test_a_model_is_never_overwritten_and_a_network_must_exist(tables, weak_model, tmp_path):
    with pytest.raises(RochelobeError, match="not empty"):
        retrain("morphology", *tables, "--out", weak_model)
    with pytest.raises(RochelobeError, match="choose from compact, model1"):
        retrain("morphology", *tables, "--out", tmp_path, "--network", "model7")


def test_plots_are_written(tables, tmp_path):
    assert "recall" in retrain("plot-morphology", *tables, "--out", tmp_path).stdout
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        f"morphology-{name}" for name in ("epochs", "reliability", "gallery")
    }


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_takes_the_same_inputs(name):
    summary = np.random.default_rng(0).random((2, 7), np.float32)
    network = build_classifier(name, summary)
    assert [tensor.shape[1:] for tensor in network.inputs] == [(FOLD_BINS, 2), (7,)]
    assert (network.name, network.output.shape) == (name, (None, 3))


@pytest.mark.parametrize("name", ["model1", "model6"])
def test_the_export_of_a_papers_network_answers_as_keras_does(name, tmp_path):
    rng = np.random.default_rng(0)
    inputs = [rng.random((3, FOLD_BINS, 2), np.float32), rng.random((3, 7), np.float32)]
    save_network(network := build_classifier(name, inputs[1]), tmp_path / CLASSIFIER_FILE)
    exported = Export(export_path(tmp_path / CLASSIFIER_FILE))
    np.testing.assert_allclose(predict(exported, inputs), predict(network, inputs), atol=1e-3)


def stars_of(tables, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
    return read_stars([tables[0]], [tmp_path / "labels.csv"])


def test_labels_as_a_spreadsheet_saves_them(tables, tmp_path):
    text = "\ufeffObject ID;Label;Period (d)\r\nstar0; Semi-detached;3,25\r\nstar1;RRab;\r\n"
    first, second = stars_of(tables, tmp_path, text)
    assert (first.morphology, first.period_days, first.period_trusted) == ("semi_detached", 3.25, True)
    assert (second.is_binary, second.period_days) == (False, None)


def test_test_rows_are_never_read_for_training(tables, tmp_path):
    stars = stars_of(tables, tmp_path, "object_id,label,split\nstar0,detached,test\nstar1,rrab,train\nstar2,rrab,\n")
    assert [star.curve.object_id for star in stars] == ["star1", "star2"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("object_id,kind\nstar0,detached\n", "object_id and label"),
        ("object_id,label\nstar0,EW\n", "binaries must be detached"),
        ("object_id,label\nstar0,W UMa\n", "unknown label 'w_uma'"),
        ("object_id,label\nstar0,EA:\n", "unknown label 'ea:'"),
        ("object_id,label\nstar0,overcontact\n", "binaries must be detached"),
        ("object_id,label\nstar0,detached\nstar0,rrab\n", "more than once"),
        ("object_id,label,period_days\nstar0,detached,soon\n", "line 2: period_days"),
        ("object_id,label\nother,detached\n", "in both the curves and the labels"),
        ("object_id,label\n", "in both the curves and the labels"),
    ],
)
def test_faulty_labels_are_refused_with_the_cause(tables, tmp_path, text, words):
    with pytest.raises(RochelobeError, match=words):
        stars_of(tables, tmp_path, text)
