# promtool test rules deploy/prometheus/privdrift.test.yml
# Most cases list every firing alert, so that a rule which fires out of turn fails them too.
rule_files: [privdrift.rules.yml]
evaluation_interval: 1m

tests:
  - name: a privacy alert pages at once, a drift alert informs, and both end with the gauge
    interval: 1m
    input_series:
      - {series: 'privdrift_alert{run="r", kind="mia_rise", cohort="a \"b\" {{c}}"}', values: 0 1 1 0}
      - {series: 'privdrift_alert{run="r", kind="mia_budget", cohort="all"}', values: 0 0 0 0}
      - {series: 'privdrift_alert{run="r", kind="label_drift", cohort="recent"}', values: 0 1 1 0}
    alert_rule_test:
      - eval_time: 1m
        alertname: PrivdriftPrivacyAlert
        exp_alerts:
          - exp_labels: {run: r, kind: mia_rise, cohort: 'a "b" {{c}}', severity: page}
            exp_annotations:
              summary: 'The model leaks membership: mia_rise on a "b" {{c}} in run r.'
              runbook_url: docs/runbook.md#privacy-alert
      - eval_time: 1m
        alertname: PrivdriftDriftAlert
        exp_alerts:
          - exp_labels: {run: r, kind: label_drift, cohort: recent, severity: info}
            exp_annotations:
              summary: "The stream has changed: label_drift on recent in run r."
              runbook_url: docs/runbook.md#drift-alert
    promql_expr_test:
      - {eval_time: 0m, expr: &firing 'count by (alertname, run) (ALERTS{alertstate="firing"})'}
      - {eval_time: 3m, expr: *firing}

  - name: a page counts the membership alerts of its own run, and a slice pages by itself
    interval: 1m
    input_series:
      - {series: 'privdrift_alert{run="a \"`%d", kind="mia_budget", cohort="C"}', values: 1}
      - {series: 'privdrift_alert{run="a \"`%d", kind="mia_budget", cohort="class:x"}', values: 1}
      - {series: 'privdrift_alert{run="a \"`%d", kind="mia_rise", cohort="C"}', values: 0}
      - {series: 'privdrift_alert{run="a \"`%d", kind="label_drift", cohort="recent"}', values: 1}
      - {series: 'privdrift_alert{run="r", kind="mia_budget", cohort="slice:client:3"}', values: 1}
    alert_rule_test:
      - eval_time: 0m
        alertname: PrivdriftPrivacyAlert
        exp_alerts:
          - exp_labels: {run: 'a "`%d', kind: mia_budget, cohort: C, severity: page}
            exp_annotations:
              summary: >-
                The model leaks membership: mia_budget on C in run a "`%d.
                It is one of 2 membership alerts there; `privdrift check` names them.
              runbook_url: docs/runbook.md#privacy-alert
          - exp_labels: {run: 'a "`%d', kind: mia_budget, cohort: "class:x", severity: page}
            exp_annotations:
              summary: >-
                The model leaks membership: mia_budget on class:x in run a "`%d.
                It is one of 2 membership alerts there; `privdrift check` names them.
              runbook_url: docs/runbook.md#privacy-alert
          - exp_labels: {run: r, kind: mia_budget, cohort: "slice:client:3", severity: page}
            exp_annotations:
              summary: "The model leaks membership: mia_budget on slice:client:3 in run r."
              runbook_url: docs/runbook.md#privacy-alert

  - name: attribute leaks and violations page, stability and a spent budget warn, and none is drift
    interval: 1m
    input_series:
      - {series: 'privdrift_alert{run="r", kind="attribute_leak", cohort="attribute:{{a}}"}', values: 0 1 0}
      - {series: 'privdrift_alert{run="r", kind="stability_drop", cohort="rank:targets"}', values: 0 1 0}
      - {series: 'privdrift_alert{run="r", kind="dp_violation", cohort="all"}', values: 0 1 0}
      - {series: 'privdrift_alert{run="r", kind="dp_budget", cohort="all"}', values: 0 1 0}
    alert_rule_test:
      - eval_time: 1m
        alertname: PrivdriftAttributeLeak
        exp_alerts:
          - exp_labels: {run: r, kind: attribute_leak, cohort: "attribute:{{a}}", severity: page}
            exp_annotations:
              summary: "The model gives an attribute away: attribute_leak on attribute:{{a}} in run r."
              runbook_url: docs/runbook.md#attribute-leak
      - eval_time: 1m
        alertname: PrivdriftStabilityDrop
        exp_alerts:
          - exp_labels: {run: r, kind: stability_drop, cohort: "rank:targets", severity: warning}
            exp_annotations:
              summary: "The model's features are less stable: stability_drop on rank:targets in run r."
              runbook_url: docs/runbook.md#stability-drop
      - eval_time: 1m
        alertname: PrivdriftDpViolation
        exp_alerts:
          - exp_labels: {run: r, kind: dp_violation, cohort: all, severity: page}
            exp_annotations:
              summary: The audit refutes the epsilon that run r promises.
              runbook_url: docs/runbook.md#dp-violation
      - eval_time: 1m
        alertname: PrivdriftDpBudgetSpent
        exp_alerts:
          - exp_labels: {run: r, kind: dp_budget, cohort: all, severity: warning}
            exp_annotations:
              summary: Training of run r has spent its epsilon and stopped.
              runbook_url: docs/runbook.md#dp-budget-spent
      - {eval_time: 1m, alertname: PrivdriftPrivacyAlert}
      - {eval_time: 1m, alertname: PrivdriftDriftAlert}
    promql_expr_test:
      - {eval_time: 0m, expr: *firing}
      - {eval_time: 2m, expr: *firing}

  - name: missed scrapes and a move to another address do not split an episode
    interval: 1m
    input_series:
      - series: privdrift_alert{run="r", instance="a", team="t", kind="mia_budget", cohort="all"}
        values: 1 stale 1 1 stale
      - series: privdrift_alert{run="r", instance="b", team="t", kind="mia_budget", cohort="all"}
        values: _ _ _ _ _ _ 1 1 1 1
    promql_expr_test:
      - eval_time: 9m
        expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        exp_samples:
          - labels: >-
              {alertname="PrivdriftPrivacyAlert", alertstate="firing", severity="page",
              run="r", team="t", kind="mia_budget", cohort="all"}
            value: 10

  - name: a healthy monitor that starts after Prometheus raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="privdrift"}', values: 0x119 1x480}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r"}', values: _x120 7200x480}
      - {series: 'privdrift_stream_ended{run="r"}', values: _x120 0x480}
      - {series: 'privdrift_last_audit_timestamp_seconds{run="r"}', values: _x130 7800+60x470}
      - {series: 'privdrift_monitor_lag_snapshots{run="r"}', values: _x120 50x9 10x470}
      - {series: 'privdrift_reference_lag_snapshots{run="r"}', values: _x120 50x9 10x470}
      - {series: 'privdrift_references{run="r"}', values: _x130 1x470}
      - {series: 'privdrift_probe_success{run="r", probe="model"}', values: _x130 1x470}
      - {series: 'privdrift_audit_records{run="r", cohort="all", role="member"}', values: _x130 20x19 100x450}
      - {series: 'privdrift_audit_records{run="r", cohort="tiny", role="member"}', values: _x130 3x470}
    promql_expr_test:
      - {eval_time: 10h, expr: &ever 'count by (alertname, run) (count_over_time(ALERTS{alertstate="firing"}[3d]))'}

  - name: a finished run raises nothing while it is served, nor once that stops
    interval: 1m
    input_series:
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r", instance="a"}', values: 0x13 stale}
      - {series: 'privdrift_stream_ended{run="r", instance="a"}', values: 0x13 stale}
      - {series: 'privdrift_monitor_lag_snapshots{run="r", instance="a"}', values: 20x13 stale}
      - {series: 'privdrift_reference_lag_snapshots{run="r", instance="a"}', values: 20x13 stale}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r", instance="b"}', values: _x15 900x480 stale}
      - {series: 'privdrift_stream_ended{run="r", instance="b"}', values: _x15 1x480 stale}
      - {series: 'privdrift_last_audit_timestamp_seconds{run="r", instance="b"}', values: _x15 800x480 stale}
    promql_expr_test:
      - {eval_time: 12h, expr: *ever}

  - name: a silent monitor is down as its alert lapses, until it returns
    interval: 1m
    input_series:
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r"}', values: 0x10 stale _x18 1800x10}
      - {series: 'privdrift_stream_ended{run="r"}', values: 0x10 stale _x18 0x10}
      - {series: 'privdrift_alert{run="r", kind="mia_rise", cohort="all"}', values: 1x10 stale}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="other"}', values: 0x40}
      - {series: 'privdrift_stream_ended{run="other"}', values: 1x40}
    promql_expr_test:
      - eval_time: 14m
        expr: *firing
        exp_samples: [{labels: '{alertname="PrivdriftPrivacyAlert", run="r"}', value: 1}]
      - eval_time: 16m
        expr: *firing
        exp_samples: &down [{labels: '{alertname="PrivdriftMonitorDown", run="r"}', value: 1}]
      - {eval_time: 30m, expr: *firing}

  - name: the end of an earlier run of the same name does not excuse a crash
    interval: 1m
    input_series:
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r", instance="a"}', values: 0x10 stale}
      - {series: 'privdrift_stream_ended{run="r", instance="a"}', values: 1x10 stale}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r", instance="b"}', values: _x20 1200x10 stale}
    promql_expr_test:
      - {eval_time: 19m, expr: *firing}
      - {eval_time: 40m, expr: *firing, exp_samples: *down}

  - name: each run answers for its own health, whatever the others do
    interval: 1m
    input_series:
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="done", instance="a"}', values: 60x480}
      - {series: 'privdrift_stream_ended{run="done", instance="a"}', values: 1x480}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="well", instance="b"}', values: 30x480}
      - {series: 'privdrift_last_audit_timestamp_seconds{run="well", instance="b"}', values: 0+60x480}
      - {series: 'privdrift_monitor_lag_snapshots{run="well", instance="b"}', values: 0x480}
      - {series: 'privdrift_reference_lag_snapshots{run="well", instance="b"}', values: 0x480}
      - {series: 'privdrift_references{run="well", instance="b"}', values: 1x480}
      - {series: 'privdrift_probe_success{run="well", instance="b", probe="model"}', values: 1x480}
      - {series: 'privdrift_audit_records{run="well", instance="b", cohort="all", role="member"}', values: 500x480}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="ill", instance="c"}', values: 0x480}
      - {series: 'privdrift_monitor_lag_snapshots{run="ill", instance="c"}', values: 20x480}
      - {series: 'privdrift_reference_lag_snapshots{run="ill", instance="c"}', values: 0x480}
      - {series: 'privdrift_references{run="ill", instance="c"}', values: 0x480}
      - {series: 'privdrift_probe_success{run="ill", instance="c", probe="model"}', values: 0x480}
      - {series: 'privdrift_audit_records{run="ill", instance="c", cohort="all", role="member"}', values: 5x480}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="dead", instance="d"}', values: 0x10 stale}
    promql_expr_test:
      - eval_time: 7h
        expr: *ever
        exp_samples:
          - {labels: '{alertname="PrivdriftAuditsStale", run="ill"}', value: 1}
          - {labels: '{alertname="PrivdriftMonitorLagging", run="ill"}', value: 1}
          - {labels: '{alertname="PrivdriftReferencesLate", run="ill"}', value: 1}
          - {labels: '{alertname="PrivdriftProbeFailed", run="ill"}', value: 1}
          - {labels: '{alertname="PrivdriftPoolTooSmall", run="ill"}', value: 1}
          - {labels: '{alertname="PrivdriftMonitorDown", run="dead"}', value: 1}

  - name: a shared name is reported, and hides neither a leak nor a silence, even after a restart
    interval: 1m
    input_series:
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r", instance="a"}', values: 0x20 stale}
      - {series: 'privdrift_alert{run="r", instance="a", kind="mia_rise", cohort="all"}', values: 1x20 stale}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r", instance="b"}', values: 5x29 1800x30}
      - {series: 'privdrift_alert{run="r", instance="b", kind="mia_rise", cohort="all"}', values: 0x60}
      - {series: 'privdrift_stream_ended{run="r", instance="b"}', values: 1x60}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="r", instance="c"}', values: 9x20 stale}
      - {series: 'privdrift_stream_ended{run="r", instance="c"}', values: 1x20 stale}
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="PrivdriftNameShared", run="r"}', value: 1}
          - {labels: '{alertname="PrivdriftPrivacyAlert", run="r"}', value: 1}
      - eval_time: 50m
        expr: count by (alertname, instance) (ALERTS)
        exp_samples: [{labels: '{alertname="PrivdriftMonitorDown", instance="a"}', value: 1}]

  - name: a name is not shared by a monitor that is scraped twice, or whose old address lingers
    interval: 1m
    input_series:
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="twice", job="a"}', values: 0.1x20 stale}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="twice", job="b"}', values: 0.1x60}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="moved", instance="a"}', values: 0x20}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="moved", instance="b"}', values: _x20 1200x40}
    promql_expr_test:
      - {eval_time: 1h, expr: *ever}

  - name: a day without any monitor is reported
    interval: 1m
    input_series:
      - {series: 'up{job="privdrift"}', values: 0x1500}
    promql_expr_test:
      - {eval_time: 23h, expr: *firing}
      - eval_time: 25h
        expr: *firing
        exp_samples: [{labels: '{alertname="PrivdriftNoMonitor"}', value: 1}]

  - name: audits are stale six hours after the last, or after the start if there was none
    interval: 1m
    input_series:
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="stuck"}', values: 0x480}
      - {series: 'privdrift_last_audit_timestamp_seconds{run="stuck"}', values: _x60 3600x420}
      - {series: 'privdrift_stream_ended{run="stuck"}', values: 0x480}
      - {series: 'privdrift_monitor_start_timestamp_seconds{run="never"}', values: 0x480}
    promql_expr_test:
      - {eval_time: 6h, expr: *firing}
      - eval_time: 7h
        expr: *firing
        exp_samples: [{labels: '{alertname="PrivdriftAuditsStale", run="never"}', value: 1}]
      - eval_time: 7h1m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="PrivdriftAuditsStale", run="never"}', value: 1}
          - {labels: '{alertname="PrivdriftAuditsStale", run="stuck"}', value: 1}

  - name: lasting lag is reported across a missed scrape, and a run without references is not late
    interval: 1m
    input_series:
      - {series: 'privdrift_monitor_lag_snapshots{run="slow"}', values: 11x6 stale 11x10}
      - {series: 'privdrift_reference_lag_snapshots{run="behind"}', values: 11x6 stale 11x10}
      - {series: 'privdrift_references{run="behind"}', values: 1x18}
      - {series: 'privdrift_reference_lag_snapshots{run="missing"}', values: 1x18}
      - {series: 'privdrift_references{run="missing"}', values: 0x18}
      - {series: 'privdrift_references{run="without"}', values: 0x18}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="PrivdriftMonitorLagging", run="slow"}', value: 1}
          - {labels: '{alertname="PrivdriftReferencesLate", run="behind"}', value: 1}
          - {labels: '{alertname="PrivdriftReferencesLate", run="missing"}', value: 1}

  - name: a failed probe is named
    interval: 1m
    input_series:
      - {series: 'privdrift_probe_success{run="r", probe="drift"}', values: 1 0 1}
      - {series: 'privdrift_probe_success{run="r", probe="model"}', values: 1 1 1}
    alert_rule_test:
      - eval_time: 1m
        alertname: PrivdriftProbeFailed
        exp_alerts:
          - exp_labels: {run: r, probe: drift, severity: warning}
            exp_annotations:
              summary: The probe drift failed in the last audit of run r.
              runbook_url: docs/runbook.md#probe-failed
      - {eval_time: 2m, alertname: PrivdriftProbeFailed}

  - name: one side under 100 units for half an hour is too small
    interval: 1m
    input_series:
      - {series: 'privdrift_audit_records{run="r", cohort="all", role="member"}', values: 500x40}
      - {series: 'privdrift_audit_records{run="r", cohort="all", role="holdout"}', values: 99x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: PrivdriftPoolTooSmall}
      - eval_time: 30m
        alertname: PrivdriftPoolTooSmall
        exp_alerts:
          - exp_labels: {run: r, severity: warning}
            exp_annotations:
              summary: The smaller side of the audit of run r has 99 units. Alerts need 100.
              runbook_url: docs/runbook.md#pool-too-small

  - name: each cause of a stall has an alert of its own, which outlasts a restart and ends with the run
    interval: 1m
    input_series:
      - {series: 'privdrift_pipeline_alert{run="r", cause="broker"}', values: 0 1 stale _ _ 1 0}
      - {series: 'privdrift_pipeline_alert{run="r", cause="ingest"}', values: 0 1x4 0}
      - {series: 'privdrift_pipeline_alert{run="r", cause="transaction"}', values: 0 1x4 0}
      - {series: 'privdrift_pipeline_alert{run="r", cause="learner"}', values: 0 1x4 0}
      - {series: 'privdrift_pipeline_alert{run="r", cause="unlabelled"}', values: 0 1x4 0}
      - {series: 'privdrift_pipeline_alert{run="r", cause="bad"}', values: 0 1x4 0}
      - {series: 'privdrift_pipeline_alert{run="r", cause="inconclusive"}', values: 0 1x4 0}
      - {series: 'privdrift_pipeline_alert{run="r", cause="disk"}', values: 0 1x4 0}
      - {series: 'privdrift_pipeline_alert{run="done", cause="inconclusive"}', values: 0 1 stale}
      - {series: 'privdrift_stream_ended{run="done"}', values: 0 0 1x4}
    promql_expr_test:
      - {eval_time: 0m, expr: *firing}
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="PrivdriftBrokerDown", run="r"}', value: 1}
          - {labels: '{alertname="PrivdriftIngestStalled", run="r"}', value: 1}
          - {labels: '{alertname="PrivdriftOpenTransaction", run="r"}', value: 1}
          - {labels: '{alertname="PrivdriftLearnerStalled", run="r"}', value: 1}
          - {labels: '{alertname="PrivdriftLabelsMissing", run="r"}', value: 1}
          - {labels: '{alertname="PrivdriftBadRecords", run="r"}', value: 1}
          - {labels: '{alertname="PrivdriftVerdictInconclusive", run="r"}', value: 1}
          - {labels: '{alertname="PrivdriftDiskFilling", run="r"}', value: 1}
      - {eval_time: 6m, expr: *firing}
