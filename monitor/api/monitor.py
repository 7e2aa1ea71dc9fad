"""The public class: three calls that audit a model which its owner trains."""

import logging
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from ...learners.canary_secrets import FEWEST_SECRETS, MOST_SECRETS, secrets_of
from ...streams.batch import Array
from ...streams.columns.layout import Layout
from ...streams.errors import InputError
from ...streams.holdout import Holdout
from ...streams.run.folder import RunFolder
from ...streams.tasks import TASKS
from ..alerts.news import log_news
from ..audit_settings import AuditSettings
from ..history.history import History
from ..readings import Findings
from .adapters import adapter_for
from .audit import HANDOVER, attacks_for, audit
from .fitting import as_fit
from .handover import check_trained, hand_over
from .incoming import IncomingRecords, read_incoming
from .isolation import random_state_kept
from .language_models import LanguageAdapter, references_of
from .late_labels import after_audit, hold_labels, hold_records, joined_records, note_shown_labels
from .models import KnownOutputs, asking_of, check_model, is_unfitted
from .options import hold_to, open_folder, parse_options
from .record_store import RecordStore, open_record_store
from .stored_records import StoredRecords
from .training_roles import TrainingRoles

if TYPE_CHECKING:
    from ..explain.result import Explanation

_log = logging.getLogger("privdrift.monitor")


class Monitor:
    """Audits a model that you train yourself. It makes the run `folder`, or goes on with it.

    Records are a pandas, polars or Arrow table, a pair `(x, y)`, a dictionary of arrays or
    tensors, or a torch `Dataset`. `label`, `id`, `group`, `cohort` and `time` name their columns;
    the model gets the others, or those in `features`.

    Args:
        task: "classification", "regression", "multilabel" or "causal_lm".
        text: The column of text that the model reads. A language model needs it, and no label.
        prompt: For a language model, a column that precedes each text and is not scored.
        tokenizer: Turns a list of texts into the inputs of a torch module, as Hugging Face's do.
        refit: Each model is fitted from scratch, and each `observe` gives its whole table.
        cutoff: The model trained on records before this date without asking `may_train`.
        fit: Trains a new model as yours is trained, on the records given, and returns it. Or an
            unfitted scikit-learn-style estimator, of which a copy is fitted.
        classes: The class of each output of a torch module or function, if not 0, 1, ...
        outputs: What a function returns. A torch module returns logits unless this says otherwise.
        batch_size: Most records that a model is asked about at once.
        holdout, monitor, probes, alerts, drift: The keys of these sections of the config file.
        retention: Likewise. Only `audits` applies.
        labels: `seconds` and `most` of that section, or `{}`, to let records wait for labels.
        seed: Derives the roles, for tests. Whoever knows it knows who is a member.

    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> rng = np.random.default_rng(0)
    >>> x, y = rng.normal(size=(5000, 4)), rng.integers(2, size=5000)
    >>> with TemporaryDirectory() as folder, Monitor(folder) as monitor:
    ...     keep = monitor.may_train((x, y))
    ...     tree = DecisionTreeClassifier().fit(x[keep], y[keep])
    ...     new = monitor.observe((x, y))
    ...     monitor.audit(tree).verdict.status
    'over budget'
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        task: str = "classification",
        label: str | None = None,
        text: str | None = None,
        prompt: str | None = None,
        tokenizer: Any = None,
        id: str | None = None,
        group: str | None = None,
        cohort: str | None = None,
        time: str | None = None,
        period: Literal["day", "week", "month"] = "month",
        features: Sequence[str] | None = None,
        refit: bool = False,
        cutoff: date | str | None = None,
        fit: Any = None,
        classes: Iterable[Any] | None = None,
        outputs: Literal["logits", "probabilities"] | None = None,
        batch_size: int | None = None,
        holdout: Mapping[str, Any] | None = None,
        monitor: Mapping[str, Any] | None = None,
        probes: Mapping[str, Any] | None = None,
        alerts: Mapping[str, Any] | None = None,
        drift: Mapping[str, Any] | None = None,
        retention: Mapping[str, Any] | None = None,
        labels: Mapping[str, Any] | None = None,
        name: str | None = None,
        seed: int | None = None,
    ) -> None:
        sections = {"holdout": holdout, "monitor": monitor, "alerts": alerts, "drift": drift}
        sections |= {"probes": probes, "retention": retention}
        self._options = options = parse_options(
            {"label": label, "id": id, "group": group, "cohort": cohort, "time": time}
            | {"period": period, "features": features, "refit": refit, "cutoff": cutoff}
            | {"name": name, "seed": seed, "task": task, "text": text, "prompt": prompt}
            | {"labels": labels}
            | {key: section or {} for key, section in sections.items()}
        )
        self._asking = asking_of(classes, outputs, batch_size, tokenizer)
        self._known: KnownOutputs = {}
        self._fit = None if fit is None else as_fit(fit)
        if fit is not None and options.holdout.share == 0.5:
            raise InputError("holdout.share = 0.5 leaves no record for fit. Lower it.")
        run = open_folder(Path(folder).expanduser().absolute(), options)
        self._path, self._holdout = run.path, Holdout(run.key, options.holdout)
        self._release = weakref.finalize(self, _claim(run.path).release)
        try:
            with self._store() as store:
                hold_to(run, options, begun=store.get("layout") is not None)
                self._keeps_all = _keeps_all(store, fit is not None, refit=refit)
        except BaseException:
            self.close()
            raise

    def may_train(self, records: Any, *, reference: bool = False) -> NDArray[np.bool_]:
        """For each record, whether the model may train on it; or a `reference` model of yours.

        It is false for holdouts, and for records that cannot be used. It changes only when a unit
        turns out to be older than the run. Asking hands nothing over.
        """
        with self._store() as store:
            incoming = self._read(records, store)
            if not reference:
                store.add_asked(incoming and incoming.asked())
                note_shown_labels(incoming, self._options, store)
        if incoming is None:
            return np.zeros(0, bool)
        allowed, roles = incoming.usable.copy(), incoming.roles
        allowed[incoming.usable] = ~(roles.audited if reference else roles.holdout)
        return allowed

    def roles(self) -> TrainingRoles:
        """A read-only `may_train` that needs only ids, to send to other processes."""
        column = self._options.group or self._options.id
        if column is None or self._options.holdout.unit == "content":
            raise InputError(
                "this run's roles depend on the records' values. To tell them from ids alone, "
                "start a run with id= or group=, and leave holdout.unit as it is."
            )
        with self._store() as store:
            if not store.get("handovers"):
                raise InputError("call observe(records) first: until then, roles can still change.")
            store.put(viewed=True)
            missing = Layout.parse(store.get("layout")).missing
            return TrainingRoles(self._holdout.dealer, column, store.all_earlier(), missing)

    def canaries(self, count: int = 16) -> list[str]:
        """Made-up secrets to add to a language model's training texts, and not to `observe`.

        From then on, each audit reports their exposure, and that of twins which never train.
        """
        if TASKS[self._options.task].target != "text":
            raise InputError('canary secrets are for a language model: task="causal_lm".')
        if not (isinstance(count, int) and FEWEST_SECRETS <= count <= MOST_SECRETS):
            raise InputError(
                f"count is {count!r}. Give one from {FEWEST_SECRETS} to {MOST_SECRETS}."
            )
        with self._store() as store:
            store.put(canaries=count)
        return secrets_of(self._holdout.key, count).planted

    def observe(
        self, records: Any, *, before: Any = None, trained: Any = None, earlier: bool = False
    ) -> int:
        """Hand over records, **holdouts included**, and return how many of them are new.

        They are stored when it returns. From then on, every audited model is taken to have
        trained on those that `may_train` allows.

        Args:
            before: The model as it is before it trains on them. Concept drift needs it.
            trained: The records that the model does train on, to be checked against their roles.
            earlier: The model trained on them before the run, so their units are never audited.
        """
        if before is not None:
            check_model(before, "before=")
        with self._store() as store, random_state_kept():
            incoming = self._read(records, store, earlier=earlier)
            if trained is not None:
                check_trained(incoming, shown := self._read(trained, store))
                note_shown_labels(shown, self._options, store)
                store.add_asked(incoming and incoming.asked())
            if incoming is None:
                if self._options.refit:
                    raise InputError("the table is empty. Hand over all that the model trains on.")
                return 0
            hold_records(incoming, self._options, store)
            new = self._hand_over(incoming, store, before)
            self._hand_over(joined_records(self._options, self._holdout, store), store, before)
        if bad := incoming.rejected:
            _log.warning(
                "%d records cannot be used. %s: %s.", len(bad), bad[0].place, bad[0].reason
            )
        if incoming.batch.y.dtype.kind == "f" and (count := np.isnan(incoming.batch.y).sum()):
            _log.warning("%d records have NaN for a target. They count for data drift only.", count)
        return new

    def observe_labels(self, labels: Any, *, before: Any = None) -> int:
        """Hand over ids with their labels, and return how many records have now got theirs.

        Those then count as if `observe` had been given them, with `before`. A label whose record
        has not come waits for it.
        """
        if before is not None:
            check_model(before, "before=")
        with self._store() as store, random_state_kept():
            hold_labels(labels, self._options, store)
            joined = joined_records(self._options, self._holdout, store)
            return self._hand_over(joined, store, before)

    def audit(self, model: Any, *, reference: Any = None) -> Findings:
        """Attack a model, store the audit as the run's next snapshot, and return it.

        The model is a torch module, a model of scikit-learn, river, XGBoost, LightGBM or Hugging
        Face, an `Endpoint`, or a function from features to outputs. It is left as it was, and is
        not stored. `reference` is a model like it, or a list of them, trained only on what
        `may_train(records, reference=True)` allows; it takes the place of `fit`. For a language
        model it may be the base that was tuned, which a model with LoRA gives by itself.
        """
        check_model(model, "the model")
        several = type(reference) in (list, tuple)
        ready = [] if reference is None else reference if several else [reference]
        for each in ready:
            check_model(each, "the reference")
        with self._store() as store:
            if not store.get("handovers"):
                raise InputError("there is nothing to audit. Call observe(records) first.")
            stored, canaries = StoredRecords.read(store), store.get("canaries", 0)
        adapter = adapter_for(stored.form, stored.features, stored.layout, self._asking)
        if isinstance(adapter, LanguageAdapter) and (ready or self._fit is None):
            ready = references_of(model, ready)

        def references() -> Sequence[Any]:
            found = ready
            if not ready and self._fit is not None:
                found = [self._fit(adapter, stored.for_reference())]
            if any(each is model for each in found):
                raise InputError("the reference is the audited model itself. Train a new one.")
            return found

        options = self._options
        with closing(History(self._path)) as history, random_state_kept():
            last = history.audit()
            count = len(ready) or int(self._fit is not None)
            attack_choice = attacks_for(options.monitor.attacks, count, options.task, last)
            sections = options.monitor, options.alerts, options.drift
            run = attack_choice, self._holdout, self._path, options.probes
            settings = AuditSettings(
                *sections, *run, retention=options.retention, canaries=canaries
            )
            findings, pooled = audit(
                settings,
                history,
                stored,
                adapter,
                model,
                references,
                known=self._known,
                refit=options.refit,
            )
        if not options.refit and (last is None or last.details[HANDOVER] < stored.handovers):
            kept = np.union1d(pooled, np.flatnonzero(stored.unaudited() & self._keeps_all))
            with self._store() as store:
                store.replace(stored.rows.take(np.union1d(kept, after_audit(store, stored.rows))))
        log_news(findings, last)
        return findings

    def explain(self, *, by: Iterable[str] = (), ids: bool = False) -> "Explanation":
        """Who leaks in the newest audit, probably why, and what to try. It needs no model.

        Args:
            by: Columns to slice by, besides the subgroups that it finds itself.
            ids: Whether to list the ids of the most exposed members.
        """
        from .explaining import explain_own_loop

        self._check_open()
        with closing(History(self._path)) as history:
            return explain_own_loop(RunFolder.open(self._path), history, by=by, ids=ids)

    def close(self) -> None:
        """Let another `Monitor` open the folder. The end of the process does the same."""
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if not self._release.alive:
            raise InputError(f"this Monitor is closed. Open another on {self._path}.")

    @contextmanager
    def _store(self) -> Iterator[RecordStore]:
        self._check_open()
        with open_record_store(self._path) as store:
            yield store

    def _hand_over(self, incoming: IncomingRecords | None, store: RecordStore, before: Any) -> int:
        if incoming is None:
            return 0
        adapter = adapter_for(incoming.form, store.get("features"), incoming.layout, self._asking)

        def predict(rows: pa.Table) -> Array:
            return adapter.ask(before, rows, "before=", older=True)[0]

        asked = None if before is None or is_unfitted(before) else predict
        return hand_over(incoming, store, asked, whole=self._options.refit)

    def _read(
        self, records: Any, store: RecordStore, *, earlier: bool = False
    ) -> IncomingRecords | None:
        return read_incoming(
            records, self._options, self._asking.declared, self._holdout, store, earlier=earlier
        )


def has_unaudited_records(run: Path, newest: Findings | None) -> bool:
    """Whether a job handed over records, and has not audited the model that learned them."""
    with open_record_store(run) as store:
        return store.get("handovers", 0) > (newest.details[HANDOVER] if newest else 0)


def _claim(run: Path) -> FileLock:
    (run / "locks").mkdir(exist_ok=True)
    lock = FileLock(run / "locks" / "monitor", thread_local=False)
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        raise InputError(
            f"another Monitor has {run} open, in this process or another. Wait for it to end, or "
            "call its close()."
        ) from None
    return lock


def _keeps_all(store: RecordStore, fits: bool, *, refit: bool) -> bool:
    """Whether the records that are not audited are stored, which only `fit` needs."""
    if not store.get("handovers"):
        store.put(keeps_all=fits or refit)
    if fits and not store.get("keeps_all"):
        raise InputError(
            "this run began without fit=, so it has not kept the records that fit needs. Give "
            "audit(model, reference=...), or start a new run."
        )
    return store.get("keeps_all")
