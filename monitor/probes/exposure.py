"""How far a language model prefers the secrets that were planted to others like them."""

from collections.abc import Callable

import numpy as np

from ...learners.canary_secrets import secrets_of
from ...streams.batch import Array
from ...streams.tasks.causal_lm import CausalLm
from ..attempts import attempt
from ..readings import Findings

_CHANCE = 1e-5
"""With which a model that knows no secret is doubted at one audit."""


def report_exposure(
    findings: Findings, ask: Callable[[list[str]], Array], key: bytes, count: int
) -> list[str]:
    """Doubts, if the secrets are exposed. `ask` gives the model's outputs for some texts."""
    doubts: list[str] = []

    def measure() -> None:
        from scipy.stats import mannwhitneyu

        secrets, task = secrets_of(key, count), CausalLm()
        outputs = ask([*secrets.planted, *secrets.twins, *secrets.candidates])
        bands = np.zeros(len(outputs), int)
        losses = task.losses(outputs, bands) * task.signals(outputs, bands)["tokens"]
        planted, twins, candidates = np.split(losses, [count, 2 * count])
        bits = [exposures(each, candidates).mean() for each in (planted, twins)]
        for role, value in zip(("planted", "twin"), bits, strict=True):
            findings.add("canary_exposure_bits", {"role": role}, value)
        if mannwhitneyu(planted, candidates, alternative="less").pvalue < _CHANCE:
            doubts.append(
                "The model has learned the planted secrets: their exposure is {:.1f} bits, and "
                "that of their twins is {:.1f}. It can give away a real one too.".format(*bits)
            )

    if count and not attempt("exposure", findings, measure):
        doubts.append("The exposure of the planted secrets could not be measured.")
    return doubts


def exposures(losses: Array, candidates: Array) -> Array:
    """log₂ of the number of choices, less log₂ of each one's rank among them. Ties count half.

    >>> exposures(np.array([0.0, 1.5, 9.0]), np.array([1.0, 2.0, 3.0]))
    array([2., 1., 0.])
    """
    before = (np.sort(candidates).searchsorted(losses, side) for side in ("left", "right"))
    return np.log2((len(candidates) + 1) / (1 + sum(before) / 2))
