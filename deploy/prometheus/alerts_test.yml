# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: over fires at once, in human units, and clears
    interval: 1m
    input_series:
      - {series: 'whitebox_verdict{instance="a",workload="knn",verdict="over"}', values: 0 1 1 0}
      - {series: 'whitebox_quota_training_seconds{instance="a",workload="knn"}', values: 1800x3}
      - {series: 'whitebox_predicted_training_seconds{instance="a",workload="knn"}', values: 2000x3}
      - {series: 'whitebox_predicted_training_high_seconds{instance="a",workload="knn"}', values: 2400x3}
      - {series: 'whitebox_quota_memory_bytes{instance="a",workload="knn"}', values: 8589934592x3}
      # The same name on another server.
      - {series: 'whitebox_predicted_memory_bytes{instance="b",workload="knn"}', values: 1024x3}
    alert_rule_test:
      - {eval_time: 0m, alertname: WhiteboxOverQuota}
      - eval_time: 1m
        alertname: WhiteboxOverQuota
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, workload: knn, verdict: over}
            exp_annotations:
              summary: knn will break its quota
              description: >-
                Wall time: 33m 20s (up to 40m 0s) against a quota of 30m 0s.
                Peak memory: unknown against a quota of 8GiB.
                The status page at a says why, and what would fit.
              runbook: docs/runbooks.md#whiteboxoverquota
      - {eval_time: 3m, alertname: WhiteboxOverQuota}

  - name: an alert names the host's memory, and the other retrains of an overlap
    interval: 1m
    input_series:
      - {series: 'whitebox_verdict{instance="a",workload="knn",verdict="at_risk"}', values: 1x6}
      - {series: 'whitebox_predicted_memory_high_bytes{instance="a",workload="knn"}', values: 9663676416x6}
      - {series: 'whitebox_workload_host_memory_bytes{instance="a",workload="knn"}', values: 8589934592x6}
      - {series: 'whitebox_overlap_memory_high_bytes{instance="a",workload="knn"}', values: 12884901888x6}
      - {series: 'whitebox_overlap{instance="a",workload="knn",other="svd"}', values: 1x6}
      - {series: 'whitebox_overlap{instance="a",workload="knn",other="als"}', values: 1x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: WhiteboxAtRisk
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, workload: knn, verdict: at_risk}
            exp_annotations:
              summary: knn may break its quota
              description: >-
                It may need up to 9GiB of memory, and its host has 8GiB.
                It overlaps with als, svd: together they may need up to 12GiB of memory, and the host has 8GiB.
                The status page at a says why, and what would fit.
              runbook: docs/runbooks.md#whiteboxatrisk

  - name: a daemon that goes down doesn't resolve over, but removing the workload does
    interval: 1m
    input_series:
      - {series: 'whitebox_verdict{job="whitebox",instance="a",workload="knn",verdict="over"}', values: 1 stale}
      - {series: 'up{job="whitebox",instance="a"}', values: 1 0x10 1}
    alert_rule_test:
      - eval_time: 10m
        alertname: WhiteboxOverQuota
        exp_alerts:
          - exp_labels: {severity: critical, job: whitebox, instance: a, workload: knn, verdict: over}
            exp_annotations:
              summary: knn will break its quota
              description: The status page at a says why, and what would fit.
              runbook: docs/runbooks.md#whiteboxoverquota
      - {eval_time: 12m, alertname: WhiteboxOverQuota}
      - {eval_time: 5m, alertname: WhiteboxDown}
      - eval_time: 6m
        alertname: WhiteboxDown
        exp_alerts:
          - exp_labels: {severity: critical, job: whitebox, instance: a}
            exp_annotations:
              summary: Whitebox is down at a
              description: Prometheus hasn't reached it for 5 minutes or more, so no new breach would be noticed.
              runbook: docs/runbooks.md#whiteboxdown
      - {eval_time: 12m, alertname: WhiteboxDown}

  - name: a missing scrape job counts as down
    interval: 1m
    alert_rule_test:
      - eval_time: 6m
        alertname: WhiteboxDown
        exp_alerts:
          - exp_labels: {severity: critical, job: whitebox}
            exp_annotations:
              summary: Whitebox is down
              description: Prometheus hasn't reached it for 5 minutes or more, so no new breach would be noticed.
              runbook: docs/runbooks.md#whiteboxdown

  - name: at risk, for a name that needs quoting
    interval: 1m
    input_series:
      - {series: 'whitebox_verdict{instance="a",workload="a\"b",verdict="at_risk"}', values: 1x5}
      - {series: 'whitebox_quota_memory_bytes{instance="a",workload="a\"b"}', values: 1073741824x5}
      - {series: 'whitebox_predicted_memory_bytes{instance="a",workload="a\"b"}', values: 1048576000x5}
      - {series: 'whitebox_predicted_memory_high_bytes{instance="a",workload="a\"b"}', values: 1181116006x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: WhiteboxAtRisk}
      - eval_time: 5m
        alertname: WhiteboxAtRisk
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, workload: a"b, verdict: at_risk}
            exp_annotations:
              summary: a"b may break its quota
              description: >-
                Peak memory: 1000MiB (up to 1.1GiB) against a quota of 1GiB.
                The status page at a says why, and what would fit.
              runbook: docs/runbooks.md#whiteboxatrisk

  - name: a breach alerts only inside the horizon, and holds once it has no date
    interval: 1m
    input_series:
      - {series: 'whitebox_breach_timestamp_seconds{instance="a",workload="near",resource="time"}', values: 900000x20 stale}
      - {series: 'whitebox_breach_timestamp_seconds{instance="a",workload="near",resource="memory"}', values: 261000x20 stale}
      - {series: 'whitebox_breach_within_horizon{instance="a",workload="near"}', values: 1x20 0x9}
      - {series: 'whitebox_verdict{instance="a",workload="near",verdict="unknown"}', values: 0x20 1x9}
      - {series: 'whitebox_breach_timestamp_seconds{workload="far",resource="time"}', values: 9000000x30}
      - {series: 'whitebox_breach_within_horizon{workload="far"}', values: 0x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: WhiteboxBreachAhead
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, workload: near}
            exp_annotations:
              summary: near is outgrowing its quota
              description: It has no date now. By the last one, it breaks its quota in 3d 0h 0m 0s. The status page at a shows the growth.
              runbook: docs/runbooks.md#whiteboxbreachahead

  - name: stale, with its age
    interval: 1m
    input_series:
      - {series: 'whitebox_forecast_checked_timestamp_seconds{instance="a",workload="svd"}', values: 0x70}
      - {series: 'whitebox_forecast_stale{instance="a",workload="svd"}', values: 0x39 1x30}
      - {series: 'whitebox_forecast_checked_timestamp_seconds{instance="b",workload="svd"}', values: 0x70}
      - {series: 'whitebox_forecast_stale{instance="b",workload="svd"}', values: 0x70}
    alert_rule_test:
      - {eval_time: 60m, alertname: WhiteboxForecastStale}
      - eval_time: 70m
        alertname: WhiteboxForecastStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, workload: svd}
            exp_annotations:
              summary: The forecast for svd is stale
              description: It was last checked against its table 1h 10m 0s ago.
              runbook: docs/runbooks.md#whiteboxforecaststale

  - name: unknown waits for a first round of trials
    interval: 1m
    input_series:
      - {series: 'whitebox_verdict{instance="a",workload="new",verdict="unknown"}', values: 1x20 0x40}
      - {series: 'whitebox_verdict{instance="a",workload="broken",verdict="unknown"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: WhiteboxForecastUnknown}
      - eval_time: 60m
        alertname: WhiteboxForecastUnknown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, workload: broken, verdict: unknown}
            exp_annotations:
              summary: The cost of broken is unknown
              description: >-
                It has had no verdict for an hour or more, so the gate isn't protecting it.
                The status page at a says why.
              runbook: docs/runbooks.md#whiteboxforecastunknown

  - name: a table that fails once is no alert
    interval: 1m
    input_series:
      - {series: 'whitebox_table_readable{instance="a",table="once"}', values: 0 1x15}
      - {series: 'whitebox_table_readable{instance="a",table="gone"}', values: 0x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: WhiteboxTableUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, table: gone}
            exp_annotations:
              summary: Table gone can't be read
              description: >-
                Reading it has failed for 15 minutes or more, so its forecasts don't follow its growth.
                The status page at a has the error.
              runbook: docs/runbooks.md#whiteboxtableunreadable

  - name: drift, either way, and sooner for memory
    interval: 1m
    input_series:
      - {series: 'whitebox_drift_ratio{workload="svd",resource="time"}', values: 1.2x15}
      - {series: 'whitebox_drift_ratio{workload="svd",resource="memory"}', values: 1.2x15}
      - {series: 'whitebox_drift_ratio{workload="knn",resource="time"}', values: 0.5x15}
      - {series: 'whitebox_drift_ratio{workload="knn",resource="memory"}', values: 1x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: WhiteboxForecastDrift
        exp_alerts:
          - exp_labels: {severity: warning, workload: svd, resource: memory}
            exp_annotations:
              summary: Forecasts for svd are drifting from its real runs
              description: Its last three retrains took a median 120% of the predicted memory.
              runbook: docs/runbooks.md#whiteboxforecastdrift
          - exp_labels: {severity: warning, workload: knn, resource: time}
            exp_annotations:
              summary: Forecasts for knn are drifting from its real runs
              description: Its last three retrains took a median 50% of the predicted time.
              runbook: docs/runbooks.md#whiteboxforecastdrift

  - name: retrain overdue
    interval: 1m
    input_series:
      - {series: 'whitebox_retrain_due{instance="a",workload="fresh"}', values: 0x60}
      - {series: 'whitebox_retrain_due{instance="a",workload="svd"}', values: 1x60}
      - {series: 'whitebox_last_success_timestamp_seconds{instance="a",workload="svd"}', values: 0x60}
      - {series: 'whitebox_new_ratings{instance="a",workload="svd"}', values: 250000x60}
    alert_rule_test:
      - eval_time: 60m
        alertname: WhiteboxRetrainOverdue
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, workload: svd}
            exp_annotations:
              summary: svd is overdue for a retrain
              description: Its last successful retrain was 1h 0m 0s ago, and 250k ratings have come since.
              runbook: docs/runbooks.md#whiteboxretrainoverdue

  - name: the daemon's own troubles
    interval: 1m
    input_series:
      - {series: 'whitebox_config_ok{instance="a"}', values: 0x30}
      - {series: 'whitebox_config_ok{instance="b"}', values: 1x30}
      - {series: 'whitebox_undelivered_alerts{instance="a"}', values: 2x30}
      - {series: 'whitebox_undelivered_alerts{instance="b"}', values: 1 0x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: WhiteboxConfigRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Whitebox at a refused its config
              description: It has run on the config before that for 15 minutes or more, and would not come back from a restart.
              runbook: docs/runbooks.md#whiteboxconfigrefused
      - eval_time: 30m
        alertname: WhiteboxAlertsUndelivered
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Whitebox at a can't reach a notifier
              description: It has had undelivered alerts for 30 minutes or more, and now has 2.
              runbook: docs/runbooks.md#whiteboxalertsundelivered
