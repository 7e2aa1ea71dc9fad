"""Explains a stored audit: the newest from its stored scores, and others from their snapshots."""

import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event

import pyarrow as pa

from ...monitor.api.explaining import explain_own_loop
from ...monitor.api.options import OWN_LOOP
from ...monitor.attack_choice import choose_attacks
from ...monitor.explain.from_pool import ScoredPool
from ...monitor.explain.result import Explanation
from ...monitor.history.history import History
from ...monitor.history.standing import FACED, OVERRULED, TWO_RELEASES
from ...monitor.readings import Findings
from ...monitor.reaudit.past_audit import OutOfReach, cause_of
from ...streams.errors import InputError, RunError
from ...streams.run.folder import RunFolder
from ...streams.tables.piece import Piece
from ..config.sections import Config
from ..output.report import write_report
from .auditing import past_snapshots
from .opening import run_name

_log = logging.getLogger(__name__)
_SAMPLED = 20_000
"""Records of a topic in which the names of its categories are looked for."""


def explain_audit(
    config: Config,
    folder: RunFolder,
    history: History,
    audit: Findings,
    *,
    by: Sequence[str] = (),
    ids: bool = False,
) -> Explanation:
    if OWN_LOOP in folder.config:
        if int(audit.snapshot) != history.revision()[0]:
            raise InputError(
                "a Monitor stores no models, and only the scores of its newest audit, so snapshot "
                f"{audit.snapshot} cannot be explained any more. Leave the number out."
            )
        return explain_own_loop(folder, history, by=by, ids=ids)
    scored = _stored(config, history, audit) or _attacked(config, folder, history, audit)
    return _explained(config, scored, _source(config, broker=True), by, ids)


def write_explained_report(
    config: Config, folder: RunFolder, history: History, path: Path, *, broker: bool
) -> None:
    """Unless the `broker` is known to be there, it is not waited for."""
    # While these are unread, the history stays as it is now, whatever a monitor adds.
    audits = history.audits()
    explanation = _of_the_newest(config, folder, history, broker=broker)
    write_report(audits, path, title=run_name(config), explanation=explanation)


def _of_the_newest(
    config: Config, folder: RunFolder, history: History, *, broker: bool
) -> Explanation | None:
    """Only from stored scores, so that a report loads no model. No fault may cost the report."""
    try:
        if (audit := history.audit()) is None:
            return None
        if (scored := _stored(config, history, audit)) is None:
            _log.info(
                "The report has no explanation, as the newest audit's scores are not stored. Try "
                "`privdrift explain`."
            )
            return None
        if OWN_LOOP in folder.config:
            return explain_own_loop(folder, history)
        return _explained(config, scored, _source(config, broker=broker), (), False)
    except Exception as error:
        _log.debug("the explanation failed", exc_info=True)
        _log.warning("The report has no explanation: %s: %s", type(error).__name__, error)
        return None


def _stored(config: Config, history: History, audit: Findings) -> ScoredPool | None:
    if (found := history.scored_pool(config.monitor.pool)) is None:
        return None
    scores, pool = found
    if scores.snapshot != audit.snapshot:
        return None
    scored = ScoredPool.of(replace(pool, unit_records=config.monitor.unit_records), scores)
    scored.note_releases(audit, config.alerts.budget)
    return scored


def _attacked(config: Config, folder: RunFolder, history: History, audit: Findings) -> ScoredPool:
    overruling = audit.details.get(OVERRULED, {}).get(FACED, ())
    names = (name for name in (*config.monitor.attacks, *overruling) if name != TWO_RELEASES)
    choice = choose_attacks(names, config.references, config.data.task)
    try:
        with past_snapshots(config, folder, history, choice) as past:
            attacked = past.attack(int(audit.snapshot), choice, config.alerts.alpha)
    except OutOfReach as error:
        raise RunError(
            f"snapshot {audit.snapshot} is out of reach: {error}. Choose a later one."
        ) from error
    scored = ScoredPool.of(attacked.pool, attacked.scores)
    scored.note_releases(audit, config.alerts.budget)
    if attacked.lack:
        scored.notes.append(f"This is about only a part of what was audited: {attacked.lack}.")
    unmade = (pair for pair in attacked.unmade.items() if pair[0] != TWO_RELEASES)
    scored.notes += [f"The {name} attack could not be made, as {why}." for name, why in unmade]
    return scored


def _explained(
    config: Config, scored: ScoredPool, source: Generator[Piece], by: Sequence[str], ids: bool
) -> Explanation:
    data, domain = config.data, scored.rows.records.domain
    with closing(source):
        features = scored.features(source)
    roles = {"cohort": data.cohort or "cohort", "domain": data.domain or "domain"}
    columns = scored.attributes() | features
    columns.setdefault(roles["cohort"], scored.cohorts())
    if domain is not None:
        columns.setdefault(roles["domain"], pa.array(domain, pa.string()))
    by = [name if name in columns else roles.get(name, name) for name in by]
    model = "" if config.trainer.topic else config.learner.model
    rules = list(features), config.alerts, model
    return scored.explain(columns, *rules, by=by, ids=ids, label=data.label)


def _source(config: Config, *, broker: bool) -> Generator[Piece]:
    """Rows of the user's file or topic, as far as they can still be read."""
    data = config.data
    try:
        if data.name == "file":
            from ...streams.datasets.own.file_scan import read_pieces

            if data.path and data.path.is_file():
                yield from read_pieces(data, lambda _: None)
        elif data.topic and broker:
            from ...streams.ingest.decoder import Decoder
            from ...streams.ingest.json_messages import piece_of
            from ...streams.ingest.sampling import sample_topic
            from ...streams.log.kafka.log import KafkaLog

            first = data.model_copy(update={"sample": _SAMPLED, "stop_at_end": True})
            decoder = Decoder(data, config.registry, config.labels, None)
            with closing(decoder), closing(KafkaLog(config.log, known=True)) as log:
                rows = sample_topic(log, first, decoder, Event()) or []
            names = {name for row in rows for name in row}
            yield piece_of(data.topic, rows, names, names)
    except (InputError, RunError, OSError) as error:
        _log.warning("The names of the categories cannot be read: %s.", cause_of(error))
