"""Attribute inference: the domain or a named attribute, guessed from the model's logits."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...attacks.attribute import guess_attribute, score_guesses
from ...attacks.estimate import MIN_UNITS
from ...attacks.scores.halves import first_half
from ...attacks.share import Share
from ...streams.batch import Array
from ..leakage.membership import add_estimate
from ..readings import Findings
from .evaluation import TEST, TRAIN
from .view import MOST_VALUES, Part, View

DOMAIN = "domain"


def infer(view: View, findings: Findings, name: str) -> Share | None:
    """Add the readings, and return the attacker's lead over one who knows only the class."""
    labels, unseen = {"attribute": name}, _values(view.unseen, name)
    if view.unseen and unseen is None:
        findings.skip("attribute_accuracy", labels, "the records have no such attribute")
        findings.warnings.append(
            f"The records have no attribute {name!r}, so no attacker infers it. Correct "
            "probes.attributes, or list the column in data.attributes."
        )
        return None
    known, scored = _sides(view, name)
    values = _values(scored, name)
    if values is None or min(sum(map(len, known)), len(scored)) < MIN_UNITS:
        reason = f"not enough data: it needs {MIN_UNITS} records to fit on, and as many to score"
        findings.skip("attribute_accuracy", labels, reason)
        return None
    known_values = _joined(known, name)
    if (count := len(set(values))) == 1 or len({*values, *known_values}) > MOST_VALUES:
        reason = "has one value" if count == 1 else f"has over {MOST_VALUES} values. Group them"
        findings.skip("attribute_accuracy", labels, f"the attribute {reason}")
        return None
    guesses = guess_attribute(
        np.concatenate([part.logits for part in known]),
        known_values,
        scored.logits,
        view.seed_for("attribute", name),
        steps=view.settings.attacker_steps,
        weights=_weights(known, scored),
        standardise=not view.raw_logits,
    )
    found = score_guesses(guesses, values, scored.records.y, scored.unit_numbers)
    add_estimate(findings, "attribute_accuracy", labels, found.accuracy.estimate())
    findings.add("attribute_floor", labels, found.floor)
    add_estimate(findings, "attribute_advantage", labels, found.lead.estimate(scale=2, offset=-1))
    return found.lead


def _sides(view: View, name: str) -> tuple[list[Part], Part]:
    """What the attacker is fitted on, and what it is scored on. They share no unit.

    As in the paper, these are the training and the test records, if the former have every domain
    of the latter. Otherwise the unseen records are cut in two.
    """
    unseen = view.unseen_anywhere
    if TEST in view.evaluation:
        taken = set(unseen.units)
        parts = [
            part[np.array([unit not in taken for unit in part.units])]
            for part in (view.members, view.holdouts, view.evaluation.get(TRAIN))
            if part and _values(part, name) is not None
        ]
        known = [part for part in parts if part]
        if known and set(_joined([unseen], DOMAIN)) <= set(_joined(known, DOMAIN)):
            return known, unseen
    half = first_half(unseen.units)
    return [unseen[half]], unseen[~half]


def _weights(known: Sequence[Part], scored: Part) -> Array:
    """The pool and the evaluation sample are cut to other sizes, which skews the mix of domains."""
    domains = _joined(known, DOMAIN)
    have, want = Counter(domains), Counter(_joined([scored], DOMAIN))
    return np.array([max(want[domain], 1) / have[domain] for domain in domains])


def _values(part: Part, name: str) -> Array | None:
    if name == DOMAIN and part.records.domain is not None:
        return part.records.domain
    return part.records.attributes.get(name)


def _joined(parts: Sequence[Part], name: str) -> Array:
    """A column that is absent reads as one value."""
    columns = [(_values(part, name), len(part)) for part in parts]
    return np.concatenate([np.full(n, "", object) if c is None else c for c, n in columns])
