import subprocess
import sys

import lightgbm
import numpy as np
import pytest

from rochelobe.models.card import SHIPPED_MODELS
from rochelobe.models.cv.boosters import Booster
from rochelobe.models.cv.trees import read_trees
from rochelobe.schemas.errors import RochelobeError

PATH = SHIPPED_MODELS / "cv/coarse.txt"


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_it_answers_as_lightgbms_own_package(kind):
    ours, theirs, rng = Booster(PATH), lightgbm.Booster(model_file=PATH), np.random.default_rng(0)
    table = np.asfortranarray(rng.normal(size=(40, theirs.num_feature())), kind)
    table[rng.random(table.shape) < 0.1] = np.nan
    assert ours.feature_names == theirs.feature_name()
    np.testing.assert_array_equal(ours.scores(table), theirs.predict(table, raw_score=True))
    np.testing.assert_array_equal(ours.contributions(table[:2]), theirs.predict(table[:2], pred_contrib=True)[:, :-1])
    with pytest.raises(ValueError, match="number of features"):
        ours.scores(table[:, 1:])


def test_a_model_with_windows_line_ends_answers_alike(tmp_path):
    (path := tmp_path / "model.txt").write_bytes(PATH.read_bytes().replace(b"\n", b"\r\n"))
    ours, saved_again = Booster(PATH), Booster(path)
    table = np.random.default_rng(0).normal(size=(40, len(ours.feature_names)))
    assert saved_again.feature_names == ours.feature_names
    np.testing.assert_array_equal(saved_again.scores(table), ours.scores(table))


def test_a_damaged_tree_is_an_error_and_no_crash(tmp_path):
    (path := tmp_path / "model.txt").write_bytes(PATH.read_bytes().replace(b"\nleaf_value=", b"\nlost=", 1))
    with pytest.raises(RochelobeError, match="leaf_value"):
        Booster(path)


def test_a_model_of_several_classes_is_refused(tmp_path):
    rows = lightgbm.Dataset(np.random.default_rng(0).random((90, 2)), np.arange(90) % 3)
    lightgbm.train({"objective": "multiclass", "num_class": 3, "verbose": -1}, rows, 1).save_model(tmp_path / "3.txt")
    with pytest.raises(RochelobeError, match="it has 3 outputs"):
        Booster(tmp_path / "3.txt")


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_it_leaves_no_thread_to_hang_a_fork_and_imports_little():
    script = f"""
import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the commands do; its own threads survive a fork
import pathlib, sys, numpy
from rochelobe.models.cv.boosters import Booster
os.environ["OMP_NUM_THREADS"], before = "4", len(os.listdir("/proc/self/task"))
booster = Booster(pathlib.Path({str(PATH)!r}))
booster.scores(numpy.ones((99, len(booster.feature_names))))
print(len(os.listdir("/proc/self/task")) - before, {{"sklearn", "pandas"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0 set()\n"


@pytest.mark.parametrize(
    ("settings", "is_plain"),
    [
        ({}, True),
        ({"use_missing": False}, True),
        ({"zero_as_missing": True}, False),
        ({"linear_tree": True}, False),
        ({"min_data_in_leaf": 999}, False),
    ],
)
def test_a_batch_gets_lightgbms_scores_from_any_kind_of_tree(tmp_path, settings, is_plain):
    table = np.random.default_rng(0).normal(size=(300, 3)).round(1)
    target, table[::5, 0] = table.sum(axis=1), np.nan
    settings = settings | {"verbose": -1, "num_threads": 1, "feature_pre_filter": False}
    theirs = lightgbm.train(settings, lightgbm.Dataset(table, target), 5).save_model(path := tmp_path / "model.txt")
    table[::7, 1] = np.nan
    np.testing.assert_array_equal(Booster(path).scores(table), theirs.predict(table, raw_score=True, num_threads=1))
    assert bool(read_trees(path.read_bytes(), 3)) == is_plain
    assert read_trees(path.read_bytes(), 1) is None
