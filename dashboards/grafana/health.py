"""Do the records flow, is the monitor keeping up, and could it see a leak?"""

from ...monitor.readings import ALL
from .panels import SHARE, Panel, chart, figure, timeline
from .privacy import FIRING
from .queries import Query, any_of, episodes, gauge


def panels() -> list[Panel]:
    sides = gauge("audit_records", "{cohort} {role}")
    monitor_lag = gauge("monitor_lag_snapshots", "")
    reference_lag = gauge("reference_lag_snapshots", "")
    return [
        figure(
            "Stream",
            "Ended once the last snapshot of a finite stream is audited.",
            gauge("stream_ended", "stream"),
            states={0: ("open", "green"), 1: ("ended", "blue")},
        ),
        figure("Last audited snapshot", "Its number.", gauge("last_audit_snapshot", "snapshot")),
        figure(
            "Time since the last audit",
            "It grows while the learner, its references or the monitor stand still.",
            _age("last_audit_timestamp_seconds"),
            unit="dtdurations",
        ),
        figure(
            "Monitor's uptime",
            "Of the process that serves the gauges.",
            _age("monitor_start_timestamp_seconds"),
            unit="dtdurations",
        ),
        timeline(
            "Stalls",
            "Each cause has a rule and a section of the runbook. A gap means that it could not be "
            "looked at.",
            episodes("pipeline_alert", "{cause}"),
            FIRING,
        ),
        chart(
            "Records waiting",
            "For the ingest, behind an open transaction, and for the learner, whose open window "
            "counts too.",
            [
                any_of(
                    {
                        "ingest": gauge("backlog_records", "", stage="ingest"),
                        "open transaction": gauge("held_back_messages", ""),
                        "learner": gauge("backlog_records", "", stage="learner"),
                    }
                )
            ],
            spans=(0, 100),
        ),
        chart(
            "Unlabelled and bad messages",
            "Their share of the latest messages of your topic.",
            [gauge("message_share", "{outcome}")],
            unit=SHARE,
            spans=(0, 1),
            empty="Not measured: it needs a topic of your own, and 100 messages",
        ),
        chart(
            "Late labels",
            "Records that wait for a label, or labels for a record; and all that have expired.",
            [gauge("join_waiting", "{side}s waiting"), gauge("join_expired", "{side}s expired")],
            empty="Not measured: this run's labels come with their records",
        ),
        chart(
            "Free disk",
            "Where the monitor's run folder is.",
            [gauge("disk_free_bytes", "free")],
            unit="decbytes",
        ),
        chart(
            "Snapshots behind the learner",
            "Audits that are due and not done, and snapshots that the references have yet to take.",
            [any_of({"monitor": monitor_lag, "references": reference_lag})],
            spans=(0, 10),
        ),
        chart(
            "Smallest rise that would be caught",
            "In AUC over the baseline, four times in five. More audited records lower it.",
            [gauge("detectable_rise", "{cohort}")],
            spans=(0, 0.1),
        ),
        timeline(
            "Probes",
            "A failed probe leaves out its own readings and no others.",
            episodes("probe_success", "{probe}", "min"),
            {0: ("failed", "red"), 1: ("fine", "green")},
        ),
        chart(
            "Time in each probe",
            "At the latest audit.",
            [gauge("probe_duration_seconds", "{probe}")],
            unit="s",
        ),
        chart(
            "Units audited",
            "Over all active cohorts.",
            [gauge("audit_records", "{role}", cohort=ALL)],
            spans=(0, 100),
        ),
        chart(
            "Smaller side of each cohort",
            "Members or holdouts. Bounds need 30; a baseline and TPR at 1% FPR need 100.",
            [Query(f"min by (cohort) ({sides.expr})", "{{cohort}}")],
            spans=(0, 100),
        ),
        chart(
            "Copied records",
            "Audited records with an exact copy under another unit. Copies hide leakage.",
            [gauge("copied_records", "{cohort}")],
            spans=(0, 10),
        ),
        chart(
            "Bad records",
            "Records so far that could not be used. The dead-letter topic has the reasons.",
            [gauge("bad_records", "bad records")],
            spans=(0, 10),
        ),
        chart(
            "Audits skipped",
            "So far, to catch up with the learner or because a snapshot was damaged.",
            [gauge("skipped_snapshots", "skipped")],
            spans=(0, 10),
        ),
    ]


def _age(timestamp: str) -> Query:
    return Query(f"time() - {gauge(timestamp, '').expr}", "age")
