from contextlib import suppress

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.card import SHIPPED_MODELS
from rochelobe.models.cv.boosters import Booster
from rochelobe.schemas.errors import RochelobeError

PATH = SHIPPED_MODELS / "cv/coarse.txt"


def trained(folder, settings, **options):
    table = np.random.default_rng(0).normal(size=(300, 3)).round(1)
    target, table[::5, 0] = table.sum(axis=1).clip(0, 2), np.nan
    table[:, 2] = table[:, 2] > 0
    settings = settings | {"verbose": -1, "num_threads": 1, "feature_pre_filter": False}
    lightgbm.train(settings, lightgbm.Dataset(table, target, **options), 5).save_model(path := folder / "model.txt")
    return path


def assert_answers_as_lightgbm(path, kind="f8"):
    ours, theirs, rng = Booster(path), lightgbm.Booster(model_file=path), np.random.default_rng(0)
    table = np.asfortranarray(rng.normal(size=(40, theirs.num_feature())).round(1), kind)
    table[rng.random(table.shape) < 0.1] = np.nan
    assert ours.feature_names == theirs.feature_name()
    np.testing.assert_array_equal(ours.scores(table), theirs.predict(table, raw_score=True, num_threads=1))
    shares = theirs.predict(table[:9], pred_contrib=True, num_threads=1)[:, :-1]
    np.testing.assert_allclose([*map(ours.contributions, table[:9])], shares, atol=1e-12)


@pytest.mark.parametrize(("name", "kind"), [("cv/coarse", "f4"), ("cv/resolved", "f4"), ("outbursts/outbursts", "f8")])
def test_the_shipped_models_answer_as_in_lightgbm(name, kind):
    assert_answers_as_lightgbm(SHIPPED_MODELS / f"{name}.txt", kind)


@pytest.mark.parametrize(
    "settings", [{}, {"use_missing": False}, {"num_leaves": 2}, {"min_data_in_leaf": 1}, {"min_data_in_leaf": 999}]
)
def test_trees_of_any_size_answer_as_in_lightgbm(tmp_path, settings):
    assert_answers_as_lightgbm(trained(tmp_path, settings))


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ({"objective": "multiclass", "num_class": 3}, {}, "it has 3 outputs"),
        ({"zero_as_missing": True}, {}, "zeros for blanks"),
        ({"linear_tree": True}, {}, "linear leaves"),
        ({"boosting": "rf", "feature_fraction": 0.7}, {}, "averaged"),
        ({}, {"categorical_feature": [2]}, "categories"),
    ],
)
def test_another_kind_of_model_is_refused(tmp_path, settings, options, cause):
    with pytest.raises(RochelobeError, match=cause):
        Booster(trained(tmp_path, settings, **options))


def test_other_features_are_refused():
    with pytest.raises(RochelobeError, match="features, not 2"):
        Booster(PATH).scores(np.ones((1, 2)))


def test_a_model_with_windows_line_ends_answers_alike(tmp_path):
    (path := tmp_path / "model.txt").write_bytes(PATH.read_bytes().replace(b"\n", b"\r\n"))
    ours, saved_again = Booster(PATH), Booster(path)
    table = np.random.default_rng(0).normal(size=(40, len(ours.feature_names)))
    assert saved_again.feature_names == ours.feature_names
    np.testing.assert_array_equal(saved_again.scores(table), ours.scores(table))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\nleaf_value=", "\nlost=", "its leaf_value has"),
        ("end of trees", "", "cut short"),
        ("\nsplit_feature=", "\nsplit_feature=9999", "a tree is damaged"),
        ("\nleft_child=", "\nleft_child=99", "a tree is damaged"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, old, new, cause):
    (path := tmp_path / "model.txt").write_text(PATH.read_text().replace(old, new, 1))
    with pytest.raises(RochelobeError, match=cause):
        Booster(path)


@pytest.fixture(scope="module")
def small_model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("model"), {"num_leaves": 4})


@given(
    st.sampled_from(["num_leaves", "split_feature", "left_child", "right_child"]), st.integers(-6, 6) | st.integers()
)
def test_no_index_in_a_model_leads_outside_its_trees(small_model, field, value):
    before, heading, after = small_model.read_text().partition(f"\n{field}=")
    (path := small_model.with_name("changed.txt")).write_text(f"{before}{heading}{value}{after.lstrip('-0123456789')}")
    with suppress(RochelobeError):
        booster = Booster(path)
        assert np.abs([*booster.scores(np.eye(3)), *booster.contributions(np.ones(3))]).max() < 3
