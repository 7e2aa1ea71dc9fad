# Written by `privdrift dashboards export`.
groups:
- name: privdrift-alerts
  rules:
  - alert: PrivdriftPrivacyAlert
    expr: max without (instance, job) (last_over_time(privdrift_alert{kind=~"mia_budget|mia_exposure|mia_rise"}[5m])) == 1
    labels:
      severity: page
    annotations:
      summary: 'The model leaks membership: {{ $labels.kind }} on {{ $labels.cohort }} in run {{ $labels.run }}.{{ with printf `count(max without (instance, job) (last_over_time(privdrift_alert{run=%q, kind=~"mia_budget|mia_exposure|mia_rise"}[5m])) == 1) > 1` $labels.run | query }} It is one of {{ . | first | value }} membership alerts there; `privdrift check` names them.{{ end }}'
      runbook_url: docs/runbook.md#privacy-alert
  - alert: PrivdriftAttributeLeak
    expr: max without (instance, job) (last_over_time(privdrift_alert{kind=~"attribute_leak"}[5m])) == 1
    labels:
      severity: page
    annotations:
      summary: 'The model gives an attribute away: {{ $labels.kind }} on {{ $labels.cohort }} in run {{ $labels.run }}.'
      runbook_url: docs/runbook.md#attribute-leak
  - alert: PrivdriftDpViolation
    expr: max without (instance, job) (last_over_time(privdrift_alert{kind=~"dp_violation"}[5m])) == 1
    labels:
      severity: page
    annotations:
      summary: The audit refutes the epsilon that run {{ $labels.run }} promises.
      runbook_url: docs/runbook.md#dp-violation
  - alert: PrivdriftDpBudgetSpent
    expr: max without (instance, job) (last_over_time(privdrift_alert{kind=~"dp_budget"}[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Training of run {{ $labels.run }} has spent its epsilon and stopped.
      runbook_url: docs/runbook.md#dp-budget-spent
  - alert: PrivdriftStabilityDrop
    expr: max without (instance, job) (last_over_time(privdrift_alert{kind=~"stability_drop"}[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: 'The model''s features are less stable: {{ $labels.kind }} on {{ $labels.cohort }} in run {{ $labels.run }}.'
      runbook_url: docs/runbook.md#stability-drop
  - alert: PrivdriftDriftAlert
    expr: max without (instance, job) (last_over_time(privdrift_alert{kind!~"mia_budget|mia_exposure|mia_rise|attribute_leak|dp_violation|stability_drop|dp_budget"}[5m])) == 1
    labels:
      severity: info
    annotations:
      summary: 'The stream has changed: {{ $labels.kind }} on {{ $labels.cohort }} in run {{ $labels.run }}.'
      runbook_url: docs/runbook.md#drift-alert
- name: privdrift-health
  rules:
  - alert: PrivdriftMonitorDown
    expr: |-
      (
        topk by (run) (1, last_over_time(privdrift_monitor_start_timestamp_seconds[1d]))
        unless on (run) last_over_time(privdrift_monitor_start_timestamp_seconds[5m])
        or last_over_time(privdrift_monitor_start_timestamp_seconds[1d])
        unless last_over_time(privdrift_monitor_start_timestamp_seconds[5m])
        and on (run) last_over_time(ALERTS{alertname="PrivdriftNameShared", alertstate="firing"}[1d])
      )
      unless last_over_time(privdrift_stream_ended[1d]) == 1
    labels:
      severity: warning
    annotations:
      summary: The monitor of run {{ $labels.run }} went silent before it reported the end of its stream.
      runbook_url: docs/runbook.md#monitor-down
  - alert: PrivdriftNameShared
    expr: stddev by (run) (privdrift_monitor_start_timestamp_seconds) > 0
    for: 6m
    labels:
      severity: warning
    annotations:
      summary: Several monitors serve a run named {{ $labels.run }}, so one can hide another's alerts. Give each run its own name.
      runbook_url: docs/runbook.md#name-shared
  - alert: PrivdriftNoMonitor
    expr: absent(privdrift_monitor_start_timestamp_seconds)
    for: 1d
    labels:
      severity: info
    annotations:
      summary: Prometheus has seen no monitor for a day.
      runbook_url: docs/runbook.md#no-monitor
  - alert: PrivdriftAuditsStale
    expr: |-
      time() - (
        max without (instance, job) (last_over_time(privdrift_last_audit_timestamp_seconds[5m]))
        or max without (instance, job) (last_over_time(privdrift_monitor_start_timestamp_seconds[5m]))
      ) > 6 * 3600
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: No audit of run {{ $labels.run }} for over 6 h.
      runbook_url: docs/runbook.md#audits-stale
  - alert: PrivdriftMonitorLagging
    expr: |-
      max without (instance, job) (last_over_time(privdrift_monitor_lag_snapshots[5m])) > 10
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The monitor of run {{ $labels.run }} is {{ $value }} audits behind the learner.
      runbook_url: docs/runbook.md#monitor-lagging
  - alert: PrivdriftReferencesLate
    expr: |-
      (
        max without (instance, job) (last_over_time(privdrift_reference_lag_snapshots[5m])) > 10
        or max without (instance, job) (last_over_time(privdrift_reference_lag_snapshots[5m]))
        and max without (instance, job) (last_over_time(privdrift_references[5m])) == 0
      )
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The reference models of run {{ $labels.run }} are far behind, or were missing at the last audit.
      runbook_url: docs/runbook.md#references-late
  - alert: PrivdriftProbeFailed
    expr: max without (instance, job) (last_over_time(privdrift_probe_success[5m])) == 0
    labels:
      severity: warning
    annotations:
      summary: The probe {{ $labels.probe }} failed in the last audit of run {{ $labels.run }}.
      runbook_url: docs/runbook.md#probe-failed
  - alert: PrivdriftPoolTooSmall
    expr: |-
      min without (cohort, role) (
        max without (instance, job) (last_over_time(privdrift_audit_records{cohort="all"}[5m]))
      ) < 100
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: The smaller side of the audit of run {{ $labels.run }} has {{ $value }} units. Alerts need 100.
      runbook_url: docs/runbook.md#pool-too-small
- name: privdrift-pipeline
  rules:
  - alert: PrivdriftBrokerDown
    expr: |-
      max without (instance, job) (last_over_time(privdrift_pipeline_alert{cause="broker"}[5m])) == 1
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The log of run {{ $labels.run }} does not answer its monitor.
      runbook_url: docs/runbook.md#broker-down
  - alert: PrivdriftIngestStalled
    expr: |-
      max without (instance, job) (last_over_time(privdrift_pipeline_alert{cause="ingest"}[5m])) == 1
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Messages wait for the ingest of run {{ $labels.run }}, which reads none.
      runbook_url: docs/runbook.md#ingest-stalled
  - alert: PrivdriftOpenTransaction
    expr: |-
      max without (instance, job) (last_over_time(privdrift_pipeline_alert{cause="transaction"}[5m])) == 1
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: An open transaction holds back a topic of run {{ $labels.run }}.
      runbook_url: docs/runbook.md#open-transaction
  - alert: PrivdriftLearnerStalled
    expr: |-
      max without (instance, job) (last_over_time(privdrift_pipeline_alert{cause="learner"}[5m])) == 1
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Records wait for the learner of run {{ $labels.run }}, which is silent.
      runbook_url: docs/runbook.md#learner-stalled
  - alert: PrivdriftLabelsMissing
    expr: |-
      max without (instance, job) (last_over_time(privdrift_pipeline_alert{cause="unlabelled"}[5m])) == 1
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Too many messages of run {{ $labels.run }} have no label, or are labels that match no record.
      runbook_url: docs/runbook.md#labels-missing
  - alert: PrivdriftBadRecords
    expr: |-
      max without (instance, job) (last_over_time(privdrift_pipeline_alert{cause="bad"}[5m])) == 1
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Too many messages of run {{ $labels.run }} cannot be used, and are dead letters.
      runbook_url: docs/runbook.md#bad-records
  - alert: PrivdriftVerdictInconclusive
    expr: |-
      max without (instance, job) (last_over_time(privdrift_pipeline_alert{cause="inconclusive"}[5m])) == 1
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The verdict of run {{ $labels.run }} stays inconclusive. `privdrift check` and /healthz say why.
      runbook_url: docs/runbook.md#verdict-inconclusive
  - alert: PrivdriftDiskFilling
    expr: |-
      max without (instance, job) (last_over_time(privdrift_pipeline_alert{cause="disk"}[5m])) == 1
      unless on (run) max without (instance, job) (last_over_time(privdrift_stream_ended[5m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The disk of run {{ $labels.run }} is nearly full, or will be within two days.
      runbook_url: docs/runbook.md#disk-filling
