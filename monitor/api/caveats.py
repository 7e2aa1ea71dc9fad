"""What the reader of an audit must be told about the records, and about what is missing."""

from ...streams.transport.dead_letters import commonest_reasons
from ..drift.prequential import metrics_of
from ..readings import RECENT, Findings, Gap, Reading
from .stored_records import StoredRecords

_CONCEPT = "concept_drift"
_STRAYS = 0.1
"""Some labels are always of records from before the run."""
_NO_PREDICTIONS = (
    "it needs predictions by a model that has not trained on the newest records: call "
    "observe(records, before=model)"
)


def report_records(findings: Findings, stored: StoredRecords) -> None:
    findings.add("bad_records", {}, len(stored.rejected))
    findings.warnings += stored.layout.warnings
    if stored.rejected:
        findings.warnings.append(
            f"{len(stored.rejected):,} records could not be used, and may_train() is false for "
            f"them: {commonest_reasons(stored.rejected)}."
        )
    if stored.clashes:
        findings.warnings.append(
            f"{stored.clashes:,} records have the id of another but other values, and only the "
            "first is audited. If the id is a person's, name it as group=. If rows are edited and "
            "the model is fitted anew, pass refit=True."
        )
    if (waits := stored.waits) and waits["waiting_record"]:
        strays = waits["waiting_label"] + waits["expired_label"]
        if strays > _STRAYS * (strays + waits["joined"]):
            findings.warnings.append(
                f"{strays:,} labels have matched no record, while {waits['waiting_record']:,} "
                "records wait for one and are not audited. Check that both spell their ids alike."
            )
    if stored.older_than_run:
        findings.details["note"] = (
            "The model is older than the run. Only units first seen after the cut-off are audited, "
            "so this says nothing about what it gives away of earlier ones."
        )


def missed_joins(stored: StoredRecords) -> list[str]:
    doubt = (
        f"{stored.missed:,} records and their labels were not joined, so the model may have "
        "trained on records that are not audited. Either the labels that may_train() saw were "
        "never handed over under these ids, or, with labels=, the two came too far apart for its "
        "`seconds` and `most`. Call observe() with the whole records, labels included."
    )
    return [doubt] if stored.missed else []


def without_concept_drift(findings: Findings, *, of_classes: bool) -> None:
    """Take out readings that stand from older records. An alert that is firing stays on."""
    firing = any(alert.kind == _CONCEPT for alert in findings.alerts)
    from_predictions = _CONCEPT, *metrics_of(of_classes=of_classes)

    def stale(entry: Reading | Gap) -> bool:
        gauge = entry.metric == "alert" and entry.labels.get("kind") == _CONCEPT
        return entry.metric in from_predictions or (gauge and not firing)

    findings.readings[:] = [reading for reading in findings.readings if not stale(reading)]
    findings.gaps[:] = [gap for gap in findings.gaps if not stale(gap)]
    for metric in from_predictions:
        findings.skip(metric, {}, _NO_PREDICTIONS)
    if not firing:
        findings.skip("alert", {"kind": _CONCEPT, "cohort": RECENT}, _NO_PREDICTIONS)
