"""DP-SGD: sample units, clip each one's gradient, add noise to the sum, and count the step."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from ...streams.batch import Array, Batch
from ...streams.errors import InputError
from ...streams.holdout import Holdout
from ..interfaces import Epoch, LearnerContext
from ..networks.network import Network
from ..objectives.refusals import check_records
from ..objectives.step import ramp
from ..objectives.units import unit_losses
from ..recipe import Recipe
from ..settings import MODELS
from ..training.augment import augment, training_copies
from .accountant import Account, Accountant
from .clipping import Totals, add_alone, add_together, trained_layers
from .declared_columns import declare
from .ledger import Ledger
from .model_check import clips_together
from .noise import Randomness
from .refusals import check_private
from .units import SeenUnits, Units

_log = logging.getLogger(__name__)
_ACCOUNT = "account.json"
_SEEN = "roster.safetensors"
_Columns = dict[str, Tensor]


class PrivateDescent:
    """Nothing that it does or tells depends on how many records or units a window has.

    Every pass is charged, also one that is asked for again. With a run, the charge is on disk
    before the pass returns, so its weights may be released at once. Without one, store `parts()`
    first. `parts()` lists the units that trained, hashed, and must stay with the records.
    """

    def __init__(
        self,
        recipe: Recipe,
        network: Network,
        optimiser: Optimizer,
        key: bytes,
        context: LearnerContext,
    ) -> None:
        check_private(recipe)
        self._recipe, self._dp, self._key = recipe, recipe.dp, key
        self._network, self._optimiser = network, optimiser
        declare(recipe.dp, network)
        self._layers = trained_layers(network)
        self._together = network.name in MODELS or (
            not network.pretrained and clips_together(network)
        )
        self._seen = SeenUnits(Holdout(key, recipe.holdout), self._dp.span)
        passes = recipe.learner.epochs * recipe.federation.local_epochs
        self._accountant = Accountant(self._dp, window_steps=passes * self._dp.epoch_steps)
        self._ledger = context.run and Ledger.of(context.run.folder.path, key)
        if self._ledger and (account := self._ledger.read()):
            self._accountant.resume(account, str(self._ledger.path))
        expected = self._dp.rate * recipe.window.size / (recipe.federation.clients or 1)
        self._divisor = self._dp.divisor or expected
        self._warned = False

    def open(self, records: Batch, window: int, epochs: int) -> Epoch:
        columns = self._columns(records)
        units, turned_away = self._seen.admit(records, window)
        if turned_away and not self._warned:
            self._warned = True
            _log.warning(
                "Window %d holds units that an earlier one trained on. Under dp.disjoint their "
                "later records are not trained on.",
                window,
            )
        self._accountant.open(window)

        def epoch(number: int) -> None:
            randomness = Randomness(self._dp.seed, self._key, window, number)
            self._network.train()
            for _ in range(min(self._dp.epoch_steps, self._accountant.steps_left)):
                self._accountant.charge()
                self._step(columns, units, randomness, ramp(number, epochs))
            if self._ledger:
                self._ledger.write(self._accountant.account)

        return epoch

    def close(self, records: Batch, window: int) -> None:
        self._accountant.open(window)  # a client may have had no pass in it
        self._accountant.close()

    def facts(self) -> dict[str, Any]:
        return {
            "epsilon_spent": self._accountant.epsilon,
            "delta": self._dp.delta,
            "epsilon_budget": self._dp.epsilon,
            "noise": self._accountant.account.noise,
            "steps": self._accountant.account.steps,
            "private": self._dp.seed is None,
            "budget_spent": self._accountant.spent,
        }

    def parts(self) -> dict[str, bytes]:
        return {_ACCOUNT: self._accountant.account.dump(), _SEEN: self._seen.dump()}

    def restore(self, parts: Mapping[str, bytes]) -> None:
        place = "the snapshot's account"
        self._accountant.resume(Account.parse(parts[_ACCOUNT], place), place)
        self._seen.restore(parts[_SEEN])

    def _columns(self, records: Batch) -> _Columns:
        check_records(self._recipe, records)
        if records.group is not None and self._recipe.holdout.unit == "content":
            raise InputError(
                'the data has groups, but holdout.unit = "content" makes each record a unit of its '
                "own, which would void the DP guarantee for a group. Leave holdout.unit out."
            )
        targets = self._network.task.training_targets(records.y)
        columns = {"x": training_copies(records.x, self._recipe.learner), "y": targets}
        if self._recipe.learner.objective == "perfect_match" and len(records):
            if records.group is None:
                raise InputError(
                    "under DP, perfect_match pairs records within a unit, and without groups each "
                    "record is a unit of its own. Name the column of matches as data.group too."
                )
            for name in ("match", "domain"):
                columns[name] = np.unique(getattr(records, name), return_inverse=True)[1]
        return {name: torch.tensor(c, device=self._network.device) for name, c in columns.items()}

    def _step(self, columns: _Columns, units: Units, randomness: Randomness, share: float) -> None:
        clip, device = self._dp.clip, self._network.device
        parameters = [p for p in self._network.parameters() if p.requires_grad]
        sizes = [parameter.numel() for parameter in parameters]
        noisy = randomness.noise(sum(sizes), self._accountant.account.noise * clip, device)
        # Views of the noise, laid out as the weights are, as a fused optimiser needs.
        totals: Totals = {
            p: part.as_strided(p.shape, p.stride())
            for p, part in zip(parameters, noisy.split(sizes), strict=True)
        }
        randomness.stir()
        for rows in self._portions(units, randomness):
            losses = partial(self._losses, columns, torch.tensor(rows, device=device), share)
            if self._together:
                add_together(self._layers, losses, clip, totals)
            else:
                add_alone(losses, clip, totals)
        noisy /= self._divisor
        for parameter, total in totals.items():
            parameter.grad = total
        self._optimiser.step()
        self._optimiser.zero_grad()

    def _portions(self, units: Units, randomness: Randomness) -> Iterator[Array]:
        """A step's rows, as tables of (units, records of each) that fit in memory."""
        most, taken = self._recipe.learner.batch_size, randomness.sample(len(units), self._dp.rate)
        starts, sizes = units.starts[taken], units.sizes[taken]
        for size in np.unique(sizes).tolist():
            rows = units.rows[starts[sizes == size, None] + np.arange(size)]
            if size > most:
                rows = np.stack([randomness.choose(unit, most) for unit in rows])
            fitting = most // rows.shape[1] if self._together else 1
            yield from np.array_split(rows, -(-len(rows) // fitting))

    def _losses(self, columns: _Columns, rows: Tensor, share: float) -> Tensor:
        settings = self._recipe.learner
        taken = {name: column.index_select(0, rows.flatten()) for name, column in columns.items()}
        x, y = taken.pop("x"), taken.pop("y")
        logits = self._network(x if settings.augment_once else augment(x, settings.augment))
        unit = torch.arange(rows.numel(), device=rows.device) // rows.shape[1]
        return unit_losses(
            self._recipe, logits, y, unit, ramp=share, task=self._network.task, **taken
        )
