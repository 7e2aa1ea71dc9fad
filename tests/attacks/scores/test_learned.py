"""Each piece of evidence alone can carry the leak, and the attacker must find it there."""

import numpy as np
import pytest
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score

from privdrift.attacks import Evidence
from privdrift.attacks.scores import ATTACKS

ROWS = 6000
RANDOM = np.random.default_rng(0)
MEMBER, NOISE, EASE = RANDOM.random(ROWS) < 0.5, RANDOM.normal(size=ROWS), RANDOM.normal(size=ROWS)
BEST = ndtr(1 / np.sqrt(2))
"""The AUC of members N(1, 1) against others N(0, 1)."""


def auc(margins, labels=None, rows=slice(None), **more):
    labels = np.zeros(ROWS, int) if labels is None else labels
    logits = np.eye(2)[labels] * margins[:, None]
    scores = ATTACKS["learned"].score(Evidence(logits, labels, member=MEMBER, **more))[rows]
    known = ~np.isnan(scores)
    return roc_auc_score(MEMBER[rows][known], scores[known])


@pytest.mark.parametrize("field", ["offline", "perturbed"])
def test_it_corrects_for_difficulty_with_a_reference_or_with_copies(field):
    margins = 3 * EASE + NOISE + MEMBER
    assert auc(margins) < 0.62
    assert auc(margins, **{field: 3 * EASE[None]}) == pytest.approx(BEST, abs=0.03)


def test_distant_copies_correct_for_difficulty_where_near_ones_share_the_leak():
    margins = EASE + 0.3 * (NOISE + MEMBER)
    assert auc(margins, perturbed=margins[None]) < 0.62
    found = auc(margins, perturbed=margins[None], distant=EASE[None])
    assert found == pytest.approx(BEST, abs=0.03)


def test_rows_without_copies_are_scored_by_their_margins():
    lacking = np.full((2, ROWS), np.nan)
    assert auc(NOISE + MEMBER, perturbed=lacking, distant=lacking) == pytest.approx(BEST, abs=0.03)


def test_it_corrects_for_the_class():
    labels = (EASE > 0).astype(int)
    assert auc(10 * labels + NOISE + MEMBER, labels) == pytest.approx(BEST, abs=0.03)


def test_it_finds_members_that_score_lower():
    assert auc(NOISE - MEMBER) == pytest.approx(BEST, abs=0.03)


def test_a_large_cohort_is_not_judged_by_what_holds_in_another():
    new = np.arange(ROWS) < 2000
    margins = NOISE + MEMBER * np.where(new, 1, -1)
    assert auc(margins, rows=new, cohort=new) == pytest.approx(BEST, abs=0.04)


def test_the_loss_difference_holds_where_losses_are_too_large_for_rmia():
    reference = -9 + EASE
    logits = np.column_stack([reference + 0.1 * (NOISE + MEMBER), np.zeros(ROWS)])
    evidence = Evidence(logits, np.zeros(ROWS, int), offline=reference[None])
    found = {
        n: roc_auc_score(MEMBER, ATTACKS[n].score(evidence))
        for n in ("rmia_offline", "loss_difference")
    }
    assert found["rmia_offline"] < 0.56
    assert found["loss_difference"] == pytest.approx(BEST, abs=0.02)
