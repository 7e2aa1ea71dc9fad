"""A user's own code, as configs name it: `support.plugins:...`."""

import os
import signal

import numpy as np
from torch import nn
from torch.nn.functional import cross_entropy

from privdrift.attacks import Attack
from support.streams import ids_of

trained_on = {}
"""For each network, the id of every record in every step."""


def spying(network, batch):
    trained_on.setdefault(network, []).extend(ids_of(batch.x).tolist())
    return cross_entropy(network(batch.x), batch.y)


def diverging(network, batch):
    """Turns NaN in the second cohort of `three_cohorts`."""
    loss = cross_entropy(network(batch.x), batch.y)
    return loss * float("nan") if ids_of(batch.x).max() >= 600 else loss


def dying(network, batch):
    os.kill(os.getpid(), signal.SIGKILL)


def linear(shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Dropout(0.1), nn.Linear(int(np.prod(shape)), classes))


def one_output(shape, classes):
    return linear(shape, 1)


def broken_probe(scene, findings):
    findings.add("probe_value", {"name": "half done"}, 1)
    raise ZeroDivisionError("no luck")


def pool_size(scene, findings):
    findings.add("probe_value", {"name": "pool"}, len(scene.records))


def _true_logit(evidence):
    assert evidence.member is None
    return evidence.logits[np.arange(len(evidence.labels)), evidence.labels]


true_logit = Attack(_true_logit)
