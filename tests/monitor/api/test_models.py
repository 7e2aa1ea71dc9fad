"""Every kind of model is read rightly, refused by name, or left as it was."""

import copy
import io
import pickle
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from river import linear_model, neighbors
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, LinearSVC
from torch import nn

from privdrift.monitor import Monitor
from privdrift.streams import InputError
from support.own_loop import Spy, allowed, auc, table, tree

X = np.random.default_rng(0).normal(size=(1500, 3))
Y = X.argmax(axis=1)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


def audit(folder, model, y=Y, **options):
    monitor = Monitor(folder, seed=1, **options)
    monitor.observe((X, y))
    pooled = ~monitor.may_train((X, y), reference=True)
    member = monitor.may_train((X, y))[pooled]
    return monitor.audit(model), pooled, member


def accuracy(findings):
    return min(reading.value for reading in findings.select("accuracy", cohort="all"))


def linear(outputs=3):
    layer = nn.Linear(3, outputs, bias=False)
    layer.weight.data = torch.eye(outputs, 3)
    return layer


@pytest.mark.parametrize(
    ("model", "outputs"),
    [
        (lambda x: x, "logits"),
        (softmax, "probabilities"),
        (lambda x: (x[:, :2], x, x.sum()), "logits"),
        (lambda x: {"hidden": -x, "logits": x}, "logits"),
        (lambda x: {"scores": softmax(x)}, "probabilities"),
        (lambda x: tuple(x), "logits"),
        (linear(), None),
        (linear().double(), None),
        (nn.Sequential(linear(), nn.Softmax(1)), "probabilities"),
    ],
)
def test_logits_and_probabilities_give_the_loss_attacks_auc(tmp_path, model, outputs):
    findings, pooled, member = audit(tmp_path, model, outputs=outputs)
    expected = roc_auc_score(member, softmax(X)[np.arange(len(Y)), Y][pooled])
    assert auc(findings) == pytest.approx(expected, abs=1e-4)


def test_outputs_of_classes_that_no_record_has_yet_still_count(tmp_path):
    y = X[:, :2].argmax(axis=1)
    findings, pooled, member = audit(tmp_path, linear(), y, monitor={"outputs": True})
    expected = roc_auc_score(member, softmax(X)[np.arange(len(y)), y][pooled])
    assert (auc(findings), findings.warnings) == (pytest.approx(expected, abs=1e-4), [])


def test_outputs_follow_the_declared_classes_and_one_logit_is_of_class_one(tmp_path):
    names = ["zebra", "ant", "mole"]
    assert accuracy(audit(tmp_path / "named", linear(), np.array(names)[Y], classes=names)[0]) == 1
    assert accuracy(audit(tmp_path / "binary", linear(1), X[:, 0] > 0)[0]) == 1


@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC])
@pytest.mark.parametrize("names", [["9", "10", "2"], [" b", "a", "a"], [2.0, 0.0, 1.0]])
def test_scikit_learn_is_read_in_the_order_of_its_classes(tmp_path, kind, names):
    y = np.array(names)[Y]
    model = kind().fit(X, y)
    findings, pooled, member = audit(tmp_path, model, y)
    expected = model.score(X[pooled][member], y[pooled][member])
    assert findings.one("accuracy", cohort="all", split="member").value == pytest.approx(expected)


def test_a_class_may_appear_late_and_be_missing_from_the_model(tmp_path):
    monitor = Monitor(tmp_path, label="y", id="key", seed=1)
    first = table(0, 1000).assign(y=lambda t: np.where(t.y, "m", "z"))
    late = table(1000, 2000, y="a")
    monitor.observe(first)
    monitor.audit(old := tree(allowed(monitor, first)))
    monitor.observe(late, before=old)
    for model, right in ((old, 0), (tree(allowed(monitor, pd.concat([first, late]))), 1)):
        findings = monitor.audit(model)
        assert findings.one("accuracy", cohort="window-1", split="member").value == 1
        assert findings.one("accuracy", cohort="window-2", split="member").value == right
    assert findings.one("mia_class_auc", **{"class": "a"}).value > 0.65


def test_river_gets_rows_by_name_and_is_left_as_it_was(tmp_path):
    monitor, records = Monitor(tmp_path, label="y", id="key", seed=1), table(0, 600)
    records["y"] = records.y.astype(bool)
    engine = neighbors.LazySearch(window_size=1000)
    models = neighbors.KNNClassifier(1, engine), linear_model.LogisticRegression()
    monitor.observe(records, before=models[0])
    for model in models:
        for row in allowed(monitor, records).to_dict("records"):
            model.learn_one({"a": row["a"], "b": row["b"]}, row["y"])
    stored = pickle.dumps(models)
    assert [auc(monitor.audit(model)) > 0.65 for model in models] == [True, False]
    assert pickle.dumps(models) == stored


class Restless(nn.Module):
    """Counts its calls and draws from every generator, whatever its mode."""

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("last", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        self.last = torch.rand(()) + random.random() + np.random.rand()
        return x.mul_(2)


@pytest.mark.parametrize("wrap", [lambda net: net, lambda net: lambda x: net(x)])
def test_training_goes_on_exactly_as_it_would_without_the_monitor(tmp_path, wrap):
    torch.manual_seed(0)
    layers = Restless(), nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.BatchNorm1d(8).eval()
    start = nn.Sequential(*layers, nn.Linear(8, 3))
    x, y = torch.tensor(X, dtype=torch.float32), torch.tensor(Y)

    def fit(records):
        return random.random(), np.random.rand(), nn.Linear(3, 3)

    def train(monitor):
        net, found = copy.deepcopy(start), []
        torch.manual_seed(1), random.seed(1), np.random.seed(1)
        for rows in torch.arange(1500).split(750):
            loss = nn.functional.cross_entropy(net(x[rows]), y[rows])
            if monitor:
                monitor.observe((x[rows], y[rows]), before=wrap(net))
                found.append([auc(monitor.audit(wrap(net))) for _ in range(2)])
            loss.backward()
        state = [*net.state_dict().values(), *(p.grad for p in net.parameters()), torch.rand(1)]
        return [t.tolist() for t in state], [m.training for m in net.modules()], found

    monitor = Monitor(tmp_path, outputs="logits", fit=lambda records: fit(records)[-1])
    *watched, aucs = train(monitor)
    assert watched == list(train(None)[:2])
    assert all(once == again for once, again in aucs)  # dropout was off


def test_a_model_that_raises_is_restored_and_leaves_no_audit(tmp_path):
    monitor, net = Monitor(tmp_path), nn.Sequential(nn.Linear(4, 3))
    monitor.observe((X, Y))
    with pytest.raises(RuntimeError, match="shapes"):
        monitor.audit(net)
    assert net[0].training and torch.is_grad_enabled()
    assert monitor.audit(linear()).snapshot == "1"


@pytest.mark.parametrize("device", ["cpu"] + ["cuda"] * torch.cuda.is_available())
def test_a_module_is_asked_on_its_own_device(tmp_path, device):
    assert accuracy(audit(tmp_path, linear().to(device))[0]) == 1


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("model.pkl", {}, "a path, a file or a pickle"),
        (Path("model.pt"), {}, "a path, a file or a pickle"),
        (pickle.dumps(linear()), {}, "a path, a file or a pickle"),
        (io.BytesIO(), {}, "a path, a file or a pickle"),
        (linear().state_dict(), {}, "OrderedDict, which gives no class scores"),
        (LinearRegression().fit(X, Y), {}, "LinearRegression, which gives no class scores"),
        (LogisticRegression(), {}, "not a fitted classifier"),
        (LogisticRegression().fit(X, Y + 1), {}, "knows the class '3'"),
        (SVC(decision_function_shape="ovo").fit(X[:50], Y[:50]), {}, "pairs of classes"),
        (softmax, {}, "say what it returns"),
        (softmax, {"outputs": "logits"}, "look like probabilities"),
        (nn.Softmax(1), {}, "look like probabilities"),
        (lambda x: x, {"outputs": "probabilities"}, "are not probabilities"),
        (lambda x: x.argmax(axis=1), {"outputs": "logits"}, r"outputs of shape \(\d+,\)"),
        (lambda x: 1.0 * (x[:, 0] > 0), {"outputs": "logits"}, "gives only 0 and 1"),
        (lambda x: (x, x + 1), {"outputs": "logits"}, "2 parts have the shape of class scores"),
        (lambda x: {"a": x[:, :2], "b": 1}, {"outputs": "logits"}, "no parts have the shape"),
        (linear(), {"batch_size": 0}, "batch_size is 0"),
        (lambda x: x.T, {"outputs": "logits"}, r"outputs of shape \(3, "),
        (lambda x: x * np.nan, {"outputs": "logits"}, "NaN or infinity"),
        (lambda x: [["cat"]] * len(x), {"outputs": "logits"}, "not an array of numbers"),
        (linear(2), {}, "scores 2 classes, and the label '2'"),
        (linear(4), {"classes": [0, 1, 2]}, "scores 4 classes, but classes= lists 3"),
        (Spy(3), {"outputs": "logits", "y": np.array(list("abc"))[Y]}, "have no names"),
        (linear(), {"fit": lambda records: None}, "what fit returned is a NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_audited_is_refused_by_name(tmp_path, model, options, message):
    with pytest.raises(InputError, match=message):
        audit(tmp_path, model, **options)


def test_one_number_a_record_is_of_class_one(tmp_path):
    chance = audit(tmp_path / "a", lambda x: softmax(x)[:, 0], Y == 0, outputs="probabilities")[0]
    both = audit(
        tmp_path / "b",
        lambda x: np.c_[softmax(x)[:, 1:].sum(axis=1), softmax(x)[:, 0]],
        Y == 0,
        outputs="probabilities",
    )[0]
    assert (auc(chance), accuracy(chance)) == pytest.approx((auc(both), accuracy(both)))
    assert accuracy(chance) > 0.85


@pytest.mark.parametrize(
    ("labels", "taught"),
    [([0, 1], [False, True]), ([True, False], [1.0, 0.0]), (["01", "02"], [1, 2])],
)
def test_labels_match_a_models_classes_by_value(tmp_path, labels, taught):
    y = (X[:, 0] > 0).astype(int)
    model = LogisticRegression(C=1e4).fit(X, np.array(taught)[y])
    assert accuracy(audit(tmp_path / "own", model, np.array(labels)[y])[0]) > 0.98
    assert (
        accuracy(audit(tmp_path / "told", linear(1), np.array(labels)[y], classes=taught)[0]) == 1
    )


@pytest.mark.parametrize("method", ["predict_proba", "decision_function", "__call__"])
def test_a_model_is_asked_in_batches_of_the_size_given(tmp_path, method):
    sizes = []

    def answer(self, x):
        sizes.append(len(x))
        return softmax(x) if method == "predict_proba" else x

    named = {} if method == "__call__" else {"classes_": [0, 1, 2]}
    model = type("Model", (), {method: answer} | named)()
    findings = audit(tmp_path, model, outputs="logits", batch_size=70)[0]
    assert (max(sizes), accuracy(findings)) == (70, 1)


def test_labels_that_number_the_outputs_outrank_a_models_own_numerals(tmp_path):
    model = linear()
    model.config = SimpleNamespace(id2label={0: "2", 1: "0", 2: "1"})
    assert accuracy(audit(tmp_path, model)[0]) == 1
