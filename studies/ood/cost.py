"""How long a cell takes: records through the network, times a rate that is measured now."""

from functools import cache

from ...learners.objectives.settings import ObjectiveSettings
from ...monitor.stability.settings import ProbeSettings
from ...streams.batch import Batch
from ...streams.dataset import DataSettings, Schema
from ..cells import Cell, Setup
from ..records import first_records
from ..timing import Seconds, epoch_time, scoring_time

_TIMED_RECORDS = 2000
_ATTACKER_STEP = Seconds(3e-4, 3e-4)
"""Of the attribute attacker, roughly."""


def estimate(cell: Cell) -> Seconds:
    setup = cell.setup
    schema, sample, size = _sample(setup.data.model_dump_json())
    learner, sources = setup.learner, len(schema.sources)
    passes, embeddings = float(learner.epochs), 0.0
    if (phase_1 := setup.objective.settled(learner.objective).match_epochs) is not None:
        # Phase 2 adds a plain record to each row, and Hybrid its original as well.
        passes *= 1 + (2 if learner.objective == "hybrid" else 1) / sources
        passes, embeddings = passes + phase_1, phase_1 / 5 * 1.5
    # Validation has about a fifth as many records, and the probes score about three times as many.
    scorings = learner.epochs / 5 + embeddings + 3.5
    attackers = setup.probes.attacker_steps * (1 + len(sample.attributes))
    return (
        epoch_time(_plain(setup), schema, sample, size) * passes
        + scoring_time(learner.model, learner.device, schema, sample, size) * scorings
        + _ATTACKER_STEP * attackers
    )


@cache
def _sample(data: str) -> tuple[Schema, Batch, int]:
    """One for each data set, since timings are remembered by their sample."""
    schema, sample, size = first_records(DataSettings.model_validate_json(data), _TIMED_RECORDS)
    assert size is not None
    return schema, sample, size


def _plain(setup: Setup) -> Setup:
    """The penalties cost little beside the network, so cells with equal steps share one timing."""
    plain = {
        "learner": setup.learner.model_copy(update={"objective": "erm"}),
        "objective": ObjectiveSettings.model_validate({}),
        "probes": ProbeSettings.model_validate({}),
    }
    return setup.model_copy(update=plain)
