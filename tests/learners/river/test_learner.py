import numpy as np
import pytest
from river import tree
from river.tree.nodes.branch import NumericBinaryBranch
from scipy.special import softmax
from sklearn.naive_bayes import CategoricalNB

from privdrift.cli.config.loading import build_config
from privdrift.learners.factory import build_learner, build_model
from privdrift.learners.interfaces import PICKLE
from privdrift.learners.recipe import Recipe
from privdrift.learners.river.classifiers import MAX_DEPTH
from privdrift.learners.river.pipeline import dump_pipeline, load_pipeline
from privdrift.learners.settings import RIVER_CLASSIFIERS, LearnerSettings
from privdrift.streams import Batch, InputError, RunError, Schema
from support.river_models import table, table_schema

every_model = pytest.mark.parametrize("name", RIVER_CLASSIFIERS)


def trained(name, schema, *windows, key=b"key"):
    settings = LearnerSettings(model=name)
    learner = build_learner(Recipe(settings), schema, key, b"signing")
    for number, records in enumerate(windows, 1):
        list(learner.learn(records, number, 1))
    model = build_model(Recipe(settings), schema, "cpu", b"signing")
    model.load(learner.snapshot()[PICKLE])
    return model


@every_model
def test_amounts_and_categories_each_stand_in_where_the_other_is_missing(name):
    # Two features tie, and river's Hoeffding bound settles a tie only after 3,224 records.
    records = table(4000 if name == "river.hoeffding_tree" else 1500, 2)
    model, test = trained(name, table_schema(2), records), table(200, 2, seed=1)
    right = model.scores(test.x).argmax(axis=1) == test.y
    # A tree sends a record that lacks its split's feature down the busier branch.
    needed = min if "tree" not in name and "forest" not in name else max
    assert needed(right[::2].mean(), right[1::2].mean()) > 0.9


@every_model
def test_a_class_that_appears_late_is_learned(name):
    records = table(2400)
    towns = records[::2]
    early, test = towns[:300], table(200, seed=1)[::2]
    before, after = (
        trained(name, table_schema(), early[early.y < 2], *later).scores(test.x)
        for later in ([], [towns[300:]])
    )
    assert np.isfinite(before).all()
    assert not np.any(before.argmax(axis=1) == 2)
    assert np.mean(after.argmax(axis=1)[test.y == 2] == 2) > 0.9


@every_model
def test_a_category_is_a_name_so_other_codes_give_the_same_scores(name):
    records, x = table(400), table(30, seed=1).x
    scores = trained(name, table_schema(), records).scores(x)
    records.x[:, 1], x[:, 1] = records.x[:, 1] % 1009, x[:, 1] % 1009
    assert trained(name, table_schema(), records).scores(x) == pytest.approx(scores, abs=1e-4)


@every_model
def test_unknown_categories_huge_amounts_and_empty_rows_get_finite_scores(name):
    x = np.array([[3e38, 5, -3e38], [np.nan] * 3, [np.inf, 6, 0]], np.float32)
    odd = Batch(x[[1, 0, 2]], [0, 1, 2])
    for windows in ([table(400)], [odd, table(400), odd]):
        assert np.isfinite(trained(name, table_schema(), *windows).scores(x)).all()


def test_naive_bayes_on_categories_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    x = random.integers(5, size=(300, 2))
    y = (x.sum(axis=1) + random.integers(4, size=300)) // 4
    model = trained(
        "river.naive_bayes", Schema(tuple("abc"), (2,), ("p", "q"), (0, 1)), Batch(x, y)
    )
    expected = CategoricalNB().fit(x, y).predict_proba(x)
    assert softmax(model.scores(x), axis=1) == pytest.approx(expected, abs=1e-5)


def test_the_forest_follows_its_seed():
    records = table(200)
    first, again, other = (
        trained("river.adaptive_forest", table_schema(), records, key=key).scores(records.x)
        for key in (b"one", b"one", b"two")
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_small_image_is_flattened_and_a_large_one_refused():
    y = np.arange(100) % 2
    images = Batch((200 * y[:, None] * np.eye(4)[2]).astype(np.uint8).reshape(-1, 2, 2, 1), y)
    model = trained("river.logistic", Schema(("a", "b"), (2, 2, 1)), images)
    assert np.array_equal(model.scores(images.x).argmax(axis=1), y)
    with pytest.raises(InputError, match=r"at most 1024 values.*Set learner\.model to cnn"):
        trained("river.logistic", Schema(("a", "b"), (32, 32, 3)))


def chain(depth):
    model = tree.HoeffdingTreeClassifier(nominal_attributes=["b"])
    model.learn_one({"a": 1.0, "b": 1}, 0)
    for level in range(depth):
        model._root = NumericBinaryBranch({0: 1}, "a", 0.0, level, model._new_leaf(), model._root)
    return model


def test_the_deepest_built_in_tree_is_stored_and_a_far_deeper_one_explained():
    stored = dump_pipeline("deep", chain(MAX_DEPTH), b"key")
    assert load_pipeline("deep", stored, b"key").height == MAX_DEPTH + 1
    with pytest.raises(RunError, match=r"nested too deeply.*max_depth of at most 100"):
        dump_pipeline("deep", chain(20_000), b"key")


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        ("binary", "only two classes apart, but the data has 3. Wrap it"),
        ("regressor", "ends in a LinearRegression"),
        ("approximate", "SWINN.*LazySearch"),
        ("with_lambda", "cannot be stored.*lambda"),
        ("restless", "scored the same record differently"),
        ("diverged", "not finite"),
        ("wordy", "predicts 'cat', but the classes are the numbers 0 to 2"),
        ("absent", "cannot load the river model"),
    ],
)
def test_a_faulty_pipeline_is_explained(factory, message):
    with pytest.raises((InputError, RunError), match=message):
        trained(f"river:support.river_models:{factory}", table_schema()).scores(table(3).x)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("learner.learning_rate=0.001", "only torch models take learner.learning_rate"),
        ("learner.objective=erm", "only torch models take learner.objective"),
        ("learner.buffer=10", "only torch models take learner.buffer"),
        ("learner.weights=imagenet", "only torch models take learner.weights"),
        ("learner.device=cuda", "CPU only. Leave learner.device out"),
        ("monitor.device=cuda", "CPU only. Leave monitor.device out"),
        ("learner.model=river:pipeline", "'river:module:name'"),
        ("learner.model=river.knm", "Did you mean 'river.knn'"),
    ],
)
def test_a_setting_that_river_would_ignore_is_refused_even_at_its_default(override, message):
    with pytest.raises(InputError, match=message):
        build_config({"learner": {"model": "river.knn"}}, [override])


def test_a_stored_river_config_reads_back_and_may_turn_into_a_torch_one():
    config = build_config({"learner": {"model": "river.knn"}})
    stored = config.model_dump(mode="json")
    assert build_config(stored) == config
    assert build_config(stored, ["learner.model=mlp"]).learner == LearnerSettings(model="mlp")
