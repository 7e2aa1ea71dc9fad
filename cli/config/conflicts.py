"""Sections of a config that are each valid, and cannot be used together."""

from ...learners.federated.refusals import check_federation, check_surroundings
from ...learners.objectives.refusals import check_objective
from ...learners.private.refusals import check_private, check_private_data
from ...streams.errors import InputError
from .sections import Config


def refuse_conflicts(config: Config) -> None:
    if config.holdout.share == 0.5 and config.references.offline:
        raise InputError(
            "holdout.share = 0.5 audits every record, which leaves none for an offline reference "
            "to train on. Lower it, or set references.offline = 0."
        )
    if config.learner.river and config.monitor.device not in ("auto", "cpu"):
        raise InputError(f"{config.learner.model} runs on the CPU only. Leave monitor.device out.")
    if config.trainer.topic:
        for name in ("objective", "federation", "dp"):
            if getattr(config, name).model_dump(exclude_defaults=True):
                raise InputError(
                    f"[{name}] tells privdrift's learner how to train, and with trainer.topic "
                    "your own trainer does. Leave the section out."
                )
    federation = config.federation
    if config.storage.url and config.dp.enabled and federation.flower and not federation.superlink:
        raise InputError(
            "Flower's loopback clients keep whom they have trained on in the run folder, so under "
            "[dp] a learner that went on from the bucket could void the guarantee. Run the nodes "
            "on lasting disks and name their federation.superlink, or leave [storage] out."
        )
    recipe = config.recipe
    check_private(recipe)
    check_private_data(config.dp, config.data)
    check_objective(recipe)
    check_federation(recipe)
    check_surroundings(recipe, config.data, config.log)
