"""Sections of a config that are each valid, and cannot be used together."""

from ...learners.federated.refusals import check_federation, check_surroundings
from ...learners.objectives.refusals import check_objective
from ...learners.private.refusals import check_private, check_private_data
from ...learners.settings import ReferenceSettings
from ...learners.task_refusals import check_task_fits
from ...streams.errors import InputError
from ...streams.tasks import TASKS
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
    if not config.trainer.topic:
        check_task_fits(recipe, config.data)
    check_private(recipe)
    check_private_data(config.dp, config.data)
    check_objective(recipe)
    check_federation(recipe)
    check_surroundings(recipe, config.data, config.log)


def settle_topic(config: Config) -> Config:
    """Refuse what cannot work. With a trainer of the user's own, there are no references."""
    data, gated = config.data, config.trainer.topic
    if data.topic is None:
        for key, value in (("window.seconds", config.window.seconds), ("trainer.topic", gated)):
            if value:
                raise InputError(f"{key} is for a Kafka topic. Name one as data.topic.")
        return config
    if config.log.brokers is None:
        raise InputError(f"name the Kafka brokers that have topic {data.topic!r} as log.brokers.")
    if config.replay.rate:
        raise InputError("a topic is read as fast as it comes. Leave replay.rate out.")
    for topic in (data.topic, gated):
        if topic and config.log.prefix and topic.rpartition(".")[0] == config.log.prefix:
            raise InputError(
                f"topic {topic!r} could be taken for one of the run's own. Choose another "
                "log.prefix."
            )
    if gated is None:
        return config
    references = config.references
    faults = {
        "trainer.topic must not be data.topic": gated == data.topic,
        "list the model's inputs, in order, as data.features": not data.features,
        "list the labels, in the order of the model's outputs, as data.classes": not data.classes
        and TASKS[data.task].target in ("class", "labels"),
        "the model gets numbers, not data.text. Audit a model of text with Monitor": data.text,
        "windows follow its offsets. Leave window.seconds out": config.window.seconds,
        "log.partitions must be 1": config.log.partitions > 1,
        "holdout.share must be below 0.5": config.holdout.share == 0.5,
        "privdrift trains no references. Leave [references] out": references.online
        or ("offline" in references.model_fields_set and references.offline),
    }
    if found := [fault for fault, present in faults.items() if present]:
        raise InputError(f"with a trainer of your own, {'; '.join(found)}.")
    return config.model_copy(update={"references": ReferenceSettings(offline=0, online=0)})
