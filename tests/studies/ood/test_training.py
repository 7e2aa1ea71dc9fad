import struct
from dataclasses import replace

import numpy as np
import pytest
from opacus.accountants import RDPAccountant

from privdrift.cli.config.loading import build_config
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.training.feed import Feed
from privdrift.learners.training.training_set import TrainingSet
from privdrift.streams import Batch, RunError
from privdrift.studies.cells import Step
from privdrift.studies.ood import STUDY, training
from privdrift.studies.ood.measures import ATTACK, GAP, OOD, RANDOMISED, TRAIN, VALID
from privdrift.studies.records import read_records
from privdrift.studies.study import lay_out
from support.runs import sets
from support.studies import rows, run

QUICK = ("learner.device=cpu", "learner.threads=1", "probes.attacker_steps=100")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Noise, in the formats of MNIST and PneumoniaMNIST."""
    folder = tmp_path_factory.mktemp("images")
    images = np.random.default_rng(0).integers(256, size=(600, 28, 28), dtype=np.uint8)
    labels = np.arange(600).astype(np.uint8) % 2
    for name, array in {"images-idx3": images, "labels-idx1": labels}.items():
        header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
        (folder / f"train-{name}-ubyte").write_bytes(header + array.tobytes())
    arrays = {
        f"{split}_{kind}": array[200 * number :][:200]
        for number, split in enumerate(("train", "val", "test"))
        for kind, array in {"images": images, "labels": labels}.items()
    }
    np.savez(folder / "pneumoniamnist.npz", **arrays)
    return folder


def prepared(name, *overrides, data=()):
    (cell,) = lay_out(STUDY, "cpu", (*QUICK, *overrides), [name], build_config, data)[1]
    step = Step(cell, 1, 1)
    return step, read_records(cell.setup.data, step.key)


def trained(step, records):
    return STUDY.train(step, records, None, lambda share: None)[0]


def spy(monkeypatch, name):
    calls, real = [], getattr(training, name)

    def watched(*arguments, **options):
        calls.append((arguments, real(*arguments, **options)))
        return calls[-1][1]

    monkeypatch.setattr(training, name, watched)
    return calls


class Scripted:
    """A learner and its model, which is right on so many of ten records after each epoch."""

    def __init__(self, *script):
        self.script = script

    def begin(self):
        pass

    def learn(self, records, window, first_epoch):
        for right in self.script:
            if right is None:
                raise RunError("diverged")
            self.now = right
            yield

    def snapshot(self):
        return {WEIGHTS: bytes([self.now])}

    def load(self, weights):
        self.right = weights[0]

    def scores(self, x):
        if self.right > 10:
            return np.full((10, 2), np.inf)
        return np.eye(2)[(np.arange(10) < self.right).astype(int)]

    def kept(self):
        records = Batch(np.eye(10), np.ones(10, int))
        return training.best_epoch(self, self, records, records, lambda epoch: None)


def test_the_first_of_the_best_epochs_is_kept():
    kept = Scripted(3, 8, 5, 8, 7).kept()
    assert (kept.epoch, kept.accuracy.value, kept.weights, kept.warning) == (2, 0.8, b"\x08", None)


def test_a_learner_that_diverges_keeps_its_best_earlier_epoch_and_says_so():
    kept = Scripted(6, 4, None).kept()
    assert (kept.epoch, "diverged in epoch 3" in kept.warning) == (1, True)
    with pytest.raises(RunError):
        Scripted(None).kept()


def test_finite_weights_whose_logits_overflow_have_diverged_too():
    kept = Scripted(6, 4, 99, 9).kept()
    assert (kept.epoch, "diverged in epoch 3" in kept.warning) == (1, True)


def test_the_probes_see_the_kept_weights_and_no_target_has_a_say_in_them(monkeypatch):
    step, records = prepared(
        "slab/matchdg", "learner.epochs=8", "objective.match_epochs=6", "data.limit=200"
    )
    chosen, probed = spy(monkeypatch, "best_epoch"), spy(monkeypatch, "probe_model")
    first = trained(step, records)
    evaluation = records.evaluation
    target = ~np.isin(evaluation.domain, records.schema.sources)
    flipped = replace(evaluation, y=evaluation.y ^ target)
    second = trained(step, replace(records, evaluation=flipped))

    assert chosen[0][1].weights == chosen[1][1].weights
    assert OOD.of(second) == pytest.approx(100 - OOD.of(first))
    assert chosen[0][1].epoch < 8
    model, validation = probed[0][0][0], evaluation[evaluation.split == "validation"]
    right = model.scores(validation.x).argmax(axis=1) == validation.y
    assert VALID.of(first) == pytest.approx(100 * right.mean())
    assert GAP.of(first) == pytest.approx(100 * first.one("generalization_gap").value)


@pytest.mark.slow
def test_on_slab_erm_leans_on_the_linear_feature_and_the_oracle_cannot():
    erm, oracle = (trained(*prepared(f"slab/{n}", "learner.epochs=20")) for n in ("erm", "oracle"))
    # The sign of x1 is right on 1 - p/2 of the points, and the slabs on 90% at most.
    assert OOD.of(erm, "0.2") == pytest.approx(90, abs=4)
    assert OOD.of(erm, "0.9") == pytest.approx(55, abs=8)
    assert RANDOMISED.of(erm, "0.2") == pytest.approx(0.5, abs=0.08)
    assert ATTACK.of(erm, "0.9") > 75
    assert OOD.of(oracle, "0.9") == pytest.approx(TRAIN.of(oracle), abs=4)
    assert ATTACK.of(oracle, "0.9") == pytest.approx(50, abs=5)


def test_the_members_of_the_xrays_are_the_copies_that_trained(files, monkeypatch):
    few = "learner.epochs=1", "objective.match_epochs=1", "data.limit=40"
    step, records = prepared("xray/target-B/hybrid", *few, data=[f"xray={files}"])
    probed = spy(monkeypatch, "probe_model")
    findings = trained(step, records)
    _, _, members, evaluation, *_ = probed[0][0]
    feed = Feed(TrainingSet.of(records.training, ()), step.cell.setup.learner, "cpu")
    assert np.array_equal(members.x, feed.inputs)
    assert not np.array_equal(members.x, records.training.x)
    tests = [
        each[each.split == "test"].x for each in (Batch.concat(evaluation), records.evaluation)
    ]
    assert np.array_equal(*tests)
    assert findings.one("mean_rank", pairs="augmented") and not findings.warnings


def test_dp_averages_over_base_images_and_reports_the_epsilon_of_all_epochs(files, monkeypatch):
    few = "learner.epochs=2", "learner.model=mlp", "data.limit=50", "dp.steps=2"
    step, records = prepared("dp/mnist/erm/epsilon-2", *few, data=[f"mnist={files}"])
    built = spy(monkeypatch, "build_learner")
    spent = trained(step, records).one("epsilon_spent").value
    (recipe, *_), learner = built[0]
    assert (len(records.training), recipe.window.size) == (250, 50)
    accountant = RDPAccountant()
    accountant.history = [(learner.facts()["noise"], 0.08, 4)]
    assert spent == pytest.approx(accountant.get_epsilon(1 / 2000))
    assert 1.99 < spent <= 2


@pytest.mark.slow
def test_the_smoke_preset_measures_every_cell(files, tmp_path, monkeypatch):
    monkeypatch.setattr("privdrift.cli.processes.study.use_threads", lambda count: None)
    options = "--out", tmp_path, "--data", f"mnist={files}", "--workers", 0, "--seeds", 1
    run("ood", "--preset", "smoke", *options, *sets(*QUICK, "data.limit=40", "learner.epochs=1"))
    for measure, count in {
        "ood_accuracy": 7 * 3 + 7 + 4,
        "attack": 7 * 3 + 7 + 4,
        "source_attack": 7 + 7 + 4,
        "mean_rank": 7 + 7 + 4,
        "randomised_auc": 7 * 3,
        "colour_attack": 7,
        "permuted_accuracy": 7,
        "epsilon_spent": 2,
    }.items():
        assert len(rows(tmp_path / "means.csv", measure=measure)) == count, measure
    assert "failed" not in (tmp_path / "report.html").read_text().partition('id="caveats"')[2]
    assert len(list((tmp_path / "charts").iterdir())) == 5


def test_the_estimate_counts_the_epochs_of_phase_1():
    erm, matchdg = (
        STUDY.estimate(prepared(f"slab/{name}", "data.limit=200")[0].cell).processor
        for name in ("erm", "matchdg")
    )
    assert 0 < erm < matchdg  # both are multiples of one timing
