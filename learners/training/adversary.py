"""The attacker that the objective `adversarial` trains against, and its non-members."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, one_hot

from ...streams.batch import Batch
from ...streams.errors import InputError
from ...streams.seeds import derive_seed
from ..interfaces import LearnerContext
from ..networks.network import Network, to_safetensors
from ..objectives.nonmembers import set_aside
from ..objectives.step import TrainingStep
from ..recipe import Recipe
from .feed import Feed
from .optimisers import moments_of, restore_moments

_WEIGHTS, _MOMENTS = "adversary.safetensors", "adversary-optimiser.safetensors"
_WIDTH = 64
_LEARNING_RATE = 1e-3


class Adversary:
    """A small network that learns to tell the model's outputs on members from those on others."""

    def __init__(
        self, recipe: Recipe, network: Network, key: bytes, context: LearnerContext
    ) -> None:
        if (holdout := context.run.holdout if context.run else context.holdout) is None:
            raise InputError(
                "the objective adversarial sets aside records that no audit uses, and here those "
                "are not known. Train it with `privdrift run`."
            )
        self._recipe, self._network, self._holdout = recipe, network, holdout
        torch.manual_seed(derive_seed(key, "adversary"))
        self._layers = nn.Sequential(
            *(nn.Linear(2 * network.classes + 1, _WIDTH), nn.ReLU()),
            *(nn.Linear(_WIDTH, _WIDTH), nn.ReLU()),
            nn.Linear(_WIDTH, 1),
        ).to(network.device)
        self._optimiser = torch.optim.Adam(self._layers.parameters(), _LEARNING_RATE, fused=True)

    def split(self, records: Batch) -> tuple[Batch, Batch]:
        """The records that the model trains on, and the adversary's non-members."""
        aside = set_aside(self._recipe, self._holdout, records)
        return records[~aside], records[aside]

    def opposing(
        self, steps: Iterable[TrainingStep], members: Feed, nonmembers: Feed
    ) -> Iterator[TrainingStep]:
        """The model's steps, each after one of the adversary's."""
        for step in steps:
            self._update(members, nonmembers)
            yield replace(step, adversary=self._log_odds)

    def _log_odds(self, logits: Tensor, y: Tensor) -> Tensor:
        """That each record is a member, from its label and the model's probabilities."""
        with torch.autocast(logits.device.type, enabled=False):
            chances, label = logits.float().softmax(dim=1), one_hot(y, logits.shape[1])
            own = (chances * label).sum(dim=1, keepdim=True)
            ranked = chances.sort(dim=1).values
            return self._layers(torch.cat([own, ranked, label], dim=1)).squeeze(1)

    def _update(self, members: Feed, nonmembers: Feed) -> None:
        """One step up the adversary's gain, on a random batch of each side."""
        # As an attacker meets it. Otherwise non-members would enter batch normalisation's means.
        self._network.eval()
        sides = [self._outputs(feed) for feed in (members, nonmembers)]
        self._network.train()
        # The model's step has left gradients here.
        self._optimiser.zero_grad()
        (-gain(*(self._log_odds(*side) for side in sides))).backward()
        self._optimiser.step()

    @torch.no_grad()
    def _outputs(self, feed: Feed) -> tuple[Tensor, Tensor]:
        places = torch.randint(len(feed.records), (self._recipe.learner.batch_size,))
        x, y, _ = feed.take(places.to(feed.home))
        # A client that diverges goes on from the next global model, with this adversary.
        return self._network(x).nan_to_num(0, 0, 0), y

    def parts(self) -> dict[str, bytes]:
        states = {_WEIGHTS: self._layers.state_dict(), _MOMENTS: moments_of(self._optimiser)}
        return {name: to_safetensors(state) for name, state in states.items()}

    def restore(self, parts: Mapping[str, bytes]) -> None:
        self._layers.load_state_dict(safetensors.torch.load(parts[_WEIGHTS]))
        restore_moments(self._optimiser, safetensors.torch.load(parts[_MOMENTS]))


def gain(members: Tensor, nonmembers: Tensor) -> Tensor:
    """Half the mean of log h on members, plus half that of log(1 - h) on the others.

    >>> round(gain(torch.zeros(2), torch.zeros(5)).exp().item(), 4)
    0.5
    """
    return (logsigmoid(members).mean() + logsigmoid(-nonmembers).mean()) / 2
