"""What every registered task promises, from its cells to the attacks."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy.stats import mannwhitneyu
from sklearn import metrics

from privdrift.attacks import audit_scores
from privdrift.attacks.scores import ATTACKS, loss_of
from privdrift.monitor.attack_choice import default_attacks
from privdrift.monitor.catalogue import AUDIT_METRICS
from privdrift.monitor.margins import evidence_in, margins_in
from privdrift.monitor.utility import utilities
from privdrift.streams import Batch, DataSettings
from privdrift.streams.columns.convert import convert
from privdrift.streams.columns.infer import infer_layout
from privdrift.streams.columns.layout import Layout
from privdrift.streams.erasure.blanks import blanked, is_blank
from privdrift.streams.tasks import TASKS, task_of
from privdrift.streams.transport import wire
from support.tasks import table_for

ROWS = 600


@pytest.fixture(scope="module", params=TASKS)
def read(request):
    frame, keys = table_for(request.param, ROWS)
    table = pa.Table.from_pandas(frame)
    layout = infer_layout([table], DataSettings(name="file", **keys))
    return layout, task_of(layout.schema()), convert(table, layout).batch


def answers(task, y, error, seed=0):
    """Of a model that errs by about `error` for each row, and more on the higher strata."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(len(y), task.width))
    error = (error * (1 + task.strata(y)))[:, None]
    if task.target == "class":
        return 3 * np.eye(task.width)[y] + error * noise
    if task.target == "amount":
        return y[:, None] + 10 * error * noise
    if task.target == "labels":
        return 4.0 * y - 2 + error * noise
    loss = (error * np.exp(noise / 3))[:, 0]
    tokens, rest = random.integers(5, 20, len(y)), [np.exp(-loss), 10 + 0 * loss, 0 * loss]
    return np.column_stack([loss, *rest, tokens, 20 + tokens, -2 * loss, -loss + noise[:, 1] / 9])


def test_the_layout_is_stored_whole(read):
    assert Layout.parse(json.loads(json.dumps(read[0].state()))) == read[0]


def test_records_cross_the_wire_unchanged_and_erased_ones_have_no_target(read):
    _, task, batch = read
    gone = np.arange(ROWS) % 7 == 0
    sent = wire.WireMessage("records", 0, blanked(batch, gone))
    back = wire.decode(wire.encode(sent), "here").batch
    assert batch.labelled.all() and not task.invalid(back.y).any()
    np.testing.assert_equal([is_blank(back), ~back.labelled], [gone, gone])
    np.testing.assert_array_equal(back.y[gone], task.no_targets(gone.sum()), strict=False)
    np.testing.assert_array_equal(back.y[~gone], batch.y[~gone], strict=True)


def test_every_row_is_in_a_named_stratum_and_in_a_slice(read):
    _, task, batch = read
    assert set(task.strata(batch.y)) <= set(range(len(task.strata_names)))
    assert set(task.slices(batch.y)[0]) == set(range(ROWS))


def test_margins_stand_for_the_losses_and_a_worse_model_loses_and_errs_more(read):
    _, task, batch = read
    good, bad = (answers(task, batch.y, error) for error in (0.3, 3))
    for outputs in (good, bad):
        losses, errors = task.losses(outputs, batch.y), task.errors(outputs, batch.y)
        np.testing.assert_allclose(loss_of(margins_in(task, outputs, batch.y)), losses, atol=1e-12)
        assert losses.min() >= 0 <= errors.min() and errors.max() <= 1
    for measure in (task.losses, task.errors):
        assert measure(good, batch.y).mean() < measure(bad, batch.y).mean() / 2


def test_training_orders_records_as_the_audit_does(read):
    _, task, batch = read
    outputs = answers(task, batch.y, 1)
    own = task.training_targets(outputs) if task.target == "amount" else outputs
    np.testing.assert_allclose(task.from_network(own), outputs, atol=1e-4)
    trained = task.training_losses(torch.tensor(own), torch.tensor(task.training_targets(batch.y)))
    audited = task.losses(outputs, batch.y)
    expected = np.expm1(audited) if task.target == "amount" else audited
    np.testing.assert_allclose(trained, expected, rtol=1e-3, atol=1e-5)


def test_utilities_are_in_the_catalogue_and_agree_with_scikit_learn(read):
    _, task, batch = read
    outputs, y = answers(task, batch.y, 1), batch.y
    found = utilities(task, outputs, y)
    assert tuple(found) == task.utility and AUDIT_METRICS.keys() >= found.keys()
    if task.target == "amount":
        names = "mean_absolute_error", "root_mean_squared_error", "r2_score"
        expected = [getattr(metrics, name)(y, outputs[:, 0]) for name in names]
    elif task.target == "labels":
        chances = 1 / (1 + np.exp(-outputs))
        expected = [metrics.accuracy_score(y, outputs > 0)]
        expected += [metrics.f1_score(y, outputs > 0, average="micro")]
        expected += [3 * metrics.log_loss(y.ravel(), chances.ravel())]
    elif task.target == "text":
        mean = (outputs[:, 0] * outputs[:, 4]).sum() / outputs[:, 4].sum()
        expected = [outputs[:, 1].mean(), mean, np.exp(mean)]
    else:
        expected = [metrics.accuracy_score(y, outputs.argmax(axis=1))]
    assert list(found.values())[: len(expected)] == pytest.approx(expected)


def evidence_of(task, batch, error):
    found = evidence_in(task, answers(task, batch.y, error), batch.y)
    reference = margins_in(task, answers(task, batch.y, 1, seed=1), batch.y)
    return replace(found, offline=reference[None], unit=np.arange(ROWS).astype(str))


def test_each_default_attack_finds_members_that_the_model_fits_better(read):
    layout, task, batch = read
    member = np.random.default_rng(0).random(ROWS) < 0.5
    evidence = evidence_of(task, batch, np.where(member, 0.1, 1))
    if task.target in ("class", "labels"):  # Their noise is as often for the better.
        right = np.eye(2)[batch.y] if task.class_logits else 2.0 * batch.y - 1
        outputs = answers(task, batch.y, 1) + 3 * member[:, None] * right
        evidence = replace(evidence_in(task, outputs, batch.y), offline=evidence.offline)
    for name in default_attacks(layout.task, referenced=True):
        scores = ATTACKS[name].score(replace(evidence, member=member))
        sides = (scores[side & ~np.isnan(scores)] for side in (member, ~member))
        assert mannwhitneyu(*sides, alternative="greater").pvalue < 1e-6, name


@pytest.mark.slow
def test_placebo_intervals_of_each_default_attack_cover_one_half(read):
    layout, task, batch = read
    evidence, random = evidence_of(task, batch, 1), np.random.default_rng(3)
    for name in default_attacks(layout.task, referenced=True):
        covered = 0
        for _ in range(200):
            coins = random.random(ROWS) < 0.5
            scores = ATTACKS[name].score(replace(evidence, member=coins))
            found = audit_scores(*(scores[side & ~np.isnan(scores)] for side in (coins, ~coins)))
            covered += found.auc_low <= 0.5 <= found.auc_high
        assert covered >= 180, name


def test_minus_one_is_an_amount_and_nan_is_none():
    assert Batch(np.zeros((2, 1)), np.array([-1, np.nan])).labelled.tolist() == [True, False]
