import numpy as np
import pytest
import torch
from sklearn.preprocessing import StandardScaler

from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.networks.encoder import Encoder
from privdrift.learners.networks.network import Network
from privdrift.learners.networks.scoring import TorchModel
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings, ReferenceSettings
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES, selections, shares_of
from privdrift.learners.training.learner import TorchLearner
from privdrift.streams import Batch, InputError, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings

TABLE = Schema(("no", "yes"), (3,), ("a", "town", "b"), (1,))
SETTINGS = LearnerSettings(model="mlp", epochs=2, device="cpu", precision="float32")


def window(seed, rows=200, towns=4):
    random = np.random.default_rng(seed)
    x = random.normal(1000 * seed, 50, (rows, 3))
    x[:, 1] = random.integers(towns, size=rows) * 99_991
    y = (x[:, 1] == 99_991).astype(int)
    x[random.random(rows) < 0.1, 0] = np.nan
    return Batch(x, y, id=np.arange(rows) + 1000 * seed)


def encoded(encoder, x):
    return encoder(torch.tensor(x, dtype=torch.float32)).numpy()


def test_numbers_are_scaled_as_by_scikit_learn_over_all_windows():
    encoder, windows = Encoder(TABLE), [window(1).x, window(2).x[:0], window(3).x]
    for x in windows:
        encoder.fit(x)
    x = np.concatenate(windows)
    expected = StandardScaler().fit_transform(x[:, [0, 2]].astype(float))
    np.testing.assert_allclose(encoded(encoder, x)[:, :2], np.nan_to_num(expected), atol=1e-5)
    np.testing.assert_array_equal(encoded(encoder, x)[:, 2:4], np.isnan(expected))


def test_a_late_category_gets_a_free_slot_and_the_overflow_shares_one():
    encoder = Encoder(Schema(("no", "yes"), (1,), ("town",), (0,)))

    def slots(*codes):
        hot = encoded(encoder, np.array(codes)[:, None])
        assert hot.sum(axis=1).tolist() == [1] * len(codes)
        return hot.argmax(axis=1).tolist()

    encoder.fit(np.array([[5], [9], [9], [np.nan]], np.float32))
    assert slots(9, 5, 7, np.nan) == [0, 1, 64, 65]
    encoder.fit(np.arange(100, 1100, dtype=np.float32)[:, None])
    encoder.fit(np.array([[7]], np.float32))
    assert slots(9, 5, 1098, 1099) == [0, 1, 64, 64]
    assert slots(7)[0] < 64


def test_constant_empty_and_extreme_columns_give_finite_inputs():
    encoder = Encoder(Schema(("no", "yes"), (3,), ("a", "b", "c")))
    encoder.fit(np.array([[0.1, np.nan, 3e38], [0.1, np.nan, -3e38]] * 50, np.float32))
    inputs = encoded(encoder, [[0.2, 1e30, -3e38]])
    np.testing.assert_allclose(inputs, [[0.1, 10, -1, 0, 0, 0]], atol=1e-6)


def test_a_resume_within_a_window_gives_the_same_weights():
    def fresh():
        return TorchLearner(Recipe(SETTINGS), TABLE, b"key")

    whole, resumed = fresh(), fresh()
    list(whole.learn(window(1), 1, 1))
    epochs = whole.learn(window(2, towns=6), 2, 1)
    next(epochs)
    resumed.restore(whole.snapshot())
    list(epochs)
    list(resumed.learn(window(2, towns=6), 2, 2))
    for learner in (whole, resumed):
        list(learner.learn(window(3, towns=8), 3, 1))
    assert resumed.snapshot() == whole.snapshot()


def test_the_weights_alone_give_a_model_that_knows_the_categories():
    learner, model = (
        TorchLearner(Recipe(SETTINGS), TABLE, b"key"),
        TorchModel(Recipe(SETTINGS), TABLE, "cpu"),
    )
    list(learner.learn(window(1, rows=2000), 1, 1))
    model.load(learner.snapshot()[WEIGHTS])
    assert (model.scores(window(1).x).argmax(axis=1) == window(1).y).all()
    with pytest.raises(InputError, match="other columns"):
        Network("mlp", Schema(TABLE.classes, (3,), TABLE.features)).load_weights(
            learner.snapshot()[WEIGHTS]
        )


@pytest.mark.parametrize("model_set", [LEARNER, REFERENCES], ids=lambda model_set: model_set.name)
def test_records_that_a_model_may_not_train_on_leave_no_trace_in_it(model_set):
    holdout, records = Holdout(b"key", HoldoutSettings(share=0.2)), window(1)
    records.y[::5] = -1
    roles = holdout.roles(records)
    barred = (roles.holdout if model_set == LEARNER else roles.audited) | (records.y == -1)

    def weights(changed):
        x = np.where(changed[:, None], 12345, records.x)
        chosen = selections(model_set, holdout, ReferenceSettings())
        [share] = shares_of(Batch(x, records.y, id=records.id), holdout, chosen).values()
        learner = TorchLearner(Recipe(SETTINGS), TABLE, b"key")
        list(learner.learn(share, 1, 1))
        return learner.snapshot()[WEIGHTS]

    assert weights(barred) == weights(np.zeros_like(barred)) != weights(~barred)
