"""How well a network's features find true matches among validation records of source domains."""

from collections.abc import Callable, Iterable
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ....streams.batch import Array, Batch
from ....streams.dataset import Schema
from ..augment import augmented
from ..training_set import TrainingSet
from .table import distances

_MOST = 4096
"""Records, whose distances from one another are all in memory at once."""
_TOP = 10
_Evaluation = Callable[[], Iterable[Batch]]
_samples: WeakKeyDictionary[_Evaluation, tuple[object, TrainingSet | None]] = WeakKeyDictionary()
"""The last sample of each stream, with what it was drawn for."""


def shared_validation(
    evaluation: _Evaluation, schema: Schema, domains: Array
) -> TrainingSet | None:
    """`read_validation`, once for all windows, models and clients with the same sources."""
    wanted = schema.sources or np.unique(domains).tolist()
    if evaluation not in _samples or _samples[evaluation][0] != wanted:
        _samples[evaluation] = wanted, read_validation(evaluation(), schema, domains)
    return _samples[evaluation][1]


def read_validation(
    evaluation: Iterable[Batch], schema: Schema, domains: Array
) -> TrainingSet | None:
    """An even sample of the sources' validation records. `domains` stand in for unknown sources."""
    sources = np.arange(len(schema.sources)) if schema.sources else np.unique(domains)
    kept, lots, random = None, np.empty(0), np.random.default_rng(0)
    for batch in evaluation:
        if batch.split is None or batch.domain is None:
            continue
        wanted = (batch.split == "validation") & batch.labelled
        records = TrainingSet.of(batch[wanted], schema.sources)
        assert records.domain is not None
        if len(records := records[np.isin(records.domain, sources)]):
            lots = np.concatenate([lots, random.random(len(records))])
            lowest = np.argsort(lots)[:_MOST]
            kept, lots = (records if kept is None else kept + records)[lowest], lots[lowest]
    return kept


class Overlap:
    """An image's true match is its augmented copy. A table's rows must name theirs."""

    def __init__(self, records: TrainingSet) -> None:
        self._records = records
        self._copies = augmented(records.x, "crop", 0) if records.x.ndim == 4 else None

    def score(self, embed: Callable[[Array], Tensor]) -> tuple[float, float] | None:
        """Higher is better: the share of true matches in the top ten, then minus the mean rank."""
        records = self._records
        if self._copies is None and records.match is None:
            return None
        features, y = embed(records.x).cpu(), torch.tensor(records.y)
        if self._copies is not None:
            apart = distances(features, embed(self._copies).cpu())
            ranks = _ranks(apart, y.unsqueeze(1) == y, torch.eye(len(y), dtype=torch.bool))
        else:
            domain, match = torch.tensor(records.domain), torch.tensor(records.match)
            ranks = torch.cat(
                [
                    _ranks(
                        distances(features[~there], features[there]),
                        y[~there].unsqueeze(1) == y[there],
                        match[~there].unsqueeze(1) == match[there],
                    )
                    for there in domain.unique().unsqueeze(1) == domain
                ]
            )
        return ((ranks < _TOP).float().mean().item(), -ranks.mean().item()) if len(ranks) else None


def _ranks(apart: Tensor, same_class: Tensor, matched: Tensor) -> Tensor:
    """For each row with a true match, how many others of its class come first. Ties are half."""
    true = same_class & matched
    nearest = apart.where(true, torch.inf).amin(dim=1, keepdim=True)
    others = apart.where(same_class & ~matched, torch.inf)
    return ((others < nearest).sum(dim=1) + (others == nearest).sum(dim=1) / 2)[true.any(dim=1)]
