route:
  receiver: owner
  # One leak trips several kinds of alert in several cohorts; its owner needs one page.
  group_by: [run]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 12h

# One leak is told once: by its cohort, and by the gravest kind. Inhibited alerts stay in Prometheus
# and in Alertmanager's own page. A slice that leaks alone is inhibited by nothing.
inhibit_rules:
  - source_matchers: ['kind=~"mia_budget|mia_exposure"', 'cohort!~"(?s)all|recent|(class|slice):.*"']
    target_matchers: ['alertname="PrivdriftPrivacyAlert"', 'cohort=~"(?s)all|recent|(class|slice):.*"']
    equal: [run]
  - source_matchers: ['kind=~"mia_budget|mia_exposure"', 'cohort=~"all|recent"']
    target_matchers: ['alertname="PrivdriftPrivacyAlert"', 'cohort=~"(?s)(class|slice):.*"']
    equal: [run]
  - source_matchers: ['kind="mia_rise"', 'cohort!~"(?s)all|recent|(class|slice):.*"']
    target_matchers: ['kind="mia_rise"', 'cohort=~"all|recent"']
    equal: [run]
  - source_matchers: ['kind="mia_budget"']
    target_matchers: ['kind=~"mia_exposure|mia_rise"']
    equal: [run, cohort]
  - source_matchers: ['kind="mia_exposure"']
    target_matchers: ['kind="mia_rise"']
    equal: [run, cohort]

receivers:
  # Nobody is told until you add a webhook, a mail address or the like here.
  - name: owner
