"""Which stages of a run its monitor watches."""

from ...monitor.live.disk import Growth
from ...monitor.live.learner_backlog import LearnerBacklog
from ...monitor.live.pipeline import Look
from ...streams.run.run import Run
from ..config.sections import Config


def looks_of(config: Config, run: Run) -> list[Look]:
    patience, epochs, outside = config.monitor.stall, config.learner.epochs, config.trainer.topic
    models = 1 if outside else 1 + config.references.count
    looks: list[Look] = [Growth(run, config.retention, models, epochs).look]
    if not outside:
        looks.append(LearnerBacklog(config.window.size, epochs, patience).look)
    # A gate that stops at the end has no stream's end to tell of, and is not expected to run.
    if (topic := config.data.topic) and not (outside and config.data.stop_at_end):
        from ...monitor.live.ingest_backlog import IngestBacklog

        backlog = IngestBacklog(topic, config.monitor.unlabelled, patience, config.labels.topic)
        looks.append(backlog.look)
    return looks
