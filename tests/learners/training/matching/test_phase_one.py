"""MatchDG's phase 1."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch

from privdrift.learners.interfaces import LearnerContext
from privdrift.learners.training.matching import phase_one as matcher
from privdrift.learners.training.matching.validation import Overlap, read_validation
from privdrift.learners.training.training_set import TrainingSet
from privdrift.streams import Batch, RunError
from support.objectives import IMAGES, learner_for, objects_in


def split(records, name):
    return replace(records, split=np.full(len(records), name))


def table_of(learner, records):
    next(learner.learn(records, 1, 1))
    return safetensors.numpy.load(learner.snapshot()["partners.safetensors"])["1"]


def test_phase_1_lowers_its_contrastive_loss():
    # Twelve classes lie on a circle. Two more columns are noise.
    random, y = np.random.default_rng(0), np.arange(240) % 12
    x = np.c_[np.cos(y * np.pi / 6), np.sin(y * np.pi / 6), random.normal(size=(240, 2))]
    records = Batch(x, y, domain=np.repeat(["a", "b"], 120))
    schema = replace(IMAGES, classes=tuple(map(str, range(12))), shape=(4,))
    losses, descend = [], matcher.Stepper.descend

    def noting(self, *arguments):
        losses.append(descend(self, *arguments))
        return losses[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matcher.Stepper, "descend", noting)
        phase = {"match_epochs": 5, "match_learning_rate": 0.03}
        table_of(learner_for("matchdg", phase, schema=schema, epochs=2), records)
    # The fifth epoch's ramp is five times the first's.
    assert losses[4] / 5 < losses[0] / 2


@pytest.mark.parametrize(
    ("scores", "chosen"), [([0.2, 0.9, 0.5], 1), ([0.5, 0.5, 0.1], 0), (None, 2)]
)
def test_the_best_checkpoint_gives_the_table_or_else_the_last(monkeypatch, scores, chosen):
    tables, nearest, left = [], matcher.nearest_table, iter(scores or ())
    monkeypatch.setattr(
        matcher, "nearest_table", lambda *a: tables.append(nearest(*a)) or tables[-1]
    )
    monkeypatch.setattr(Overlap, "score", lambda *_: (next(left), 0))
    context = LearnerContext(
        evaluation=lambda: [split(objects_in("ab"), "validation" if scores else "test")]
    )
    phase = {"match_epochs": 12, "match_learning_rate": 0.05}
    table = table_of(learner_for("matchdg", phase, context, epochs=2), objects_in("abc"))
    assert [np.array_equal(table, each) for each in tables] == [n == chosen for n in range(3)]


def test_only_labelled_validation_records_of_source_domains_are_read():
    wanted, other = objects_in("ab", seed=1), objects_in("abcd", seed=2)
    evaluation = [split(other, "test"), split(other[72:], "validation"), other]
    evaluation += [split(replace(other, y=-np.ones(96, int)), "validation")]
    assert read_validation(evaluation, IMAGES, np.array([0])) is None
    evaluation.append(split(wanted, "validation"))
    found = read_validation(evaluation, IMAGES, np.array([0]))
    assert sorted(map(bytes, found.x)) == sorted(map(bytes, wanted.x))
    trained = TrainingSet.of(wanted[:24], ()).domain
    unknown = read_validation(evaluation, replace(IMAGES, sources=()), trained)
    assert sorted(map(bytes, unknown.x)) == sorted(map(bytes, wanted.x[:24]))


@pytest.mark.parametrize(("sources", "reads"), [(IMAGES.sources, 1), ((), 2)])
def test_validation_records_are_read_again_only_for_other_sources(sources, reads):
    calls, schema = [], replace(IMAGES, sources=sources)
    context = LearnerContext(
        evaluation=lambda: calls.append(1) or [split(objects_in("abc"), "validation")]
    )
    learners = [learner_for("matchdg", context=context, schema=schema) for _ in range(2)]
    for window, domains in enumerate(("ab", "ab", "abc"), 1):
        for learner in learners:
            list(learner.learn(objects_in(domains), window, 1))
    assert len(calls) == reads


def test_overlap_is_whole_for_features_that_name_the_object_and_none_for_constant_ones():
    match, domain = np.tile(np.arange(41), 2), np.repeat([0, 1], 41)
    table = TrainingSet(np.c_[match, domain].astype(np.float32), 0 * match, domain, match)
    assert Overlap(table).score(lambda x: torch.tensor(x[:, :1])) == (1, 0)
    assert Overlap(table).score(lambda x: torch.zeros(len(x), 1)) == (0, -20)
    assert Overlap(replace(table, match=None)).score(torch.tensor) is None
    assert Overlap(table[domain == 0]).score(torch.tensor) is None
    flat = np.arange(41, dtype=np.uint8).repeat(16).reshape(41, 4, 4, 1)
    images = Overlap(TrainingSet(flat, np.zeros(41, int)))
    assert images.score(lambda x: torch.tensor(x).flatten(1).float()) == (1, 0)


def test_a_restart_within_a_window_does_not_learn_the_table_again(monkeypatch):
    records, first = objects_in("ab"), learner_for("matchdg", epochs=2)
    table_of(first, records)
    second = learner_for("matchdg", epochs=2)
    second.restore(first.snapshot())
    monkeypatch.delattr(matcher.Matcher, "table")
    list(second.learn(records, 1, 2))
    assert "partners.safetensors" not in second.snapshot()


def test_divergence_names_the_rate_to_lower():
    learner = learner_for("matchdg", {"match_learning_rate": 1e30}, optimiser="sgd", weight_decay=1)
    with pytest.raises(RunError, match=r"lower objective\.match_learning_rate"):
        next(learner.learn(objects_in("abc"), 1, 1))
