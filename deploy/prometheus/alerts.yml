groups:
  - name: whitebox-quotas
    rules:
      - alert: WhiteboxOverQuota
        # The second line keeps a daemon that is down from resolving the alert.
        expr: |
          whitebox_verdict{verdict="over"} == 1
          or last_over_time(whitebox_verdict{verdict="over"}[1d]) == 1 and on (job, instance) up == 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.workload }} will break its quota"
          description: &costs >-
            {{ $of := printf "{instance=%q,workload=%q}" $labels.instance $labels.workload -}}
            {{ range query (print "whitebox_quota_training_seconds" $of) -}}
            Wall time: {{ range query (print "whitebox_predicted_training_seconds" $of) }}{{ humanizeDuration .Value }}{{ else }}unknown{{ end }}
            {{- range query (print "whitebox_predicted_training_high_seconds" $of) }} (up to {{ humanizeDuration .Value }}){{ end }}
            against a quota of {{ humanizeDuration .Value }}.
            {{ end -}}
            {{ range query (print "whitebox_quota_memory_bytes" $of) -}}
            Peak memory: {{ range query (print "whitebox_predicted_memory_bytes" $of) }}{{ humanize1024 .Value }}B{{ else }}unknown{{ end }}
            {{- range query (print "whitebox_predicted_memory_high_bytes" $of) }} (up to {{ humanize1024 .Value }}B){{ end }}
            against a quota of {{ humanize1024 .Value }}B.
            {{ end -}}
            The status page at {{ $labels.instance }} says why, and what would fit.
          runbook: docs/runbooks.md#whiteboxoverquota

      - alert: WhiteboxAtRisk
        expr: |
          whitebox_verdict{verdict="at_risk"} == 1
          or last_over_time(whitebox_verdict{verdict="at_risk"}[1d]) == 1 and on (job, instance) up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} may break its quota"
          description: *costs
          runbook: docs/runbooks.md#whiteboxatrisk

      - alert: WhiteboxBreachAhead
        # The horizon is each workload's own, from its config.
        expr: |
          clamp_min(min without (resource) (whitebox_breach_timestamp_seconds) - time(), 0)
          and whitebox_breach_within_horizon == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} is outgrowing its quota"
          description: >-
            As its table grows, {{ $labels.workload }} is expected to break its quota in
            {{ humanizeDuration $value }}.
          runbook: docs/runbooks.md#whiteboxbreachahead

  - name: whitebox-forecasts
    rules:
      - alert: WhiteboxForecastStale
        expr: time() - whitebox_forecast_checked_timestamp_seconds and whitebox_forecast_stale == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The forecast for {{ $labels.workload }} is stale"
          description: >-
            It was last checked against its table {{ humanizeDuration $value }} ago.
          runbook: docs/runbooks.md#whiteboxforecaststale

      - alert: WhiteboxForecastUnknown
        expr: whitebox_verdict{verdict="unknown"} == 1
        # A first round of trials may have to wait for a retrain to end.
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The cost of {{ $labels.workload }} is unknown"
          description: >-
            It has had no verdict for an hour or more, so the gate isn't protecting it.
            The status page at {{ $labels.instance }} says why.
          runbook: docs/runbooks.md#whiteboxforecastunknown

      - alert: WhiteboxTableUnreadable
        expr: whitebox_table_readable == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Table {{ $labels.table }} can't be read"
          description: >-
            Reading it has failed for 15 minutes or more, so its forecasts don't follow its growth.
            The status page at {{ $labels.instance }} has the error.
          runbook: docs/runbooks.md#whiteboxtableunreadable

      - alert: WhiteboxForecastDrift
        # Times vary from run to run far more than memory does.
        expr: |
          whitebox_drift_ratio{resource="time"} > 1.25 or whitebox_drift_ratio{resource="time"} < 0.75
          or whitebox_drift_ratio{resource="memory"} > 1.1 or whitebox_drift_ratio{resource="memory"} < 0.9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Forecasts for {{ $labels.workload }} are drifting from its real runs"
          description: >-
            Its last three retrains took a median {{ humanizePercentage $value }} of the predicted
            {{ $labels.resource }}.
          runbook: docs/runbooks.md#whiteboxforecastdrift

      - alert: WhiteboxRetrainOverdue
        expr: whitebox_retrain_due == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} is overdue for a retrain"
          description: >-
            {{ $of := printf "{instance=%q,workload=%q}" $labels.instance $labels.workload -}}
            {{ range query (print "time() - whitebox_last_success_timestamp_seconds" $of) -}}
            Its last successful retrain was {{ humanizeDuration .Value }} ago
            {{- range query (print "whitebox_new_ratings" $of) }}, and {{ humanize .Value }} ratings have come since{{ end }}.
            {{- else }}No successful retrain of it has been recorded.{{ end }}
          runbook: docs/runbooks.md#whiteboxretrainoverdue

  - name: whitebox-daemon
    rules:
      - alert: WhiteboxDown
        expr: up{job="whitebox"} == 0 or absent(up{job="whitebox"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Whitebox is down{{ with $labels.instance }} at {{ . }}{{ end }}"
          description: >-
            Prometheus hasn't reached it for 5 minutes or more, so no new breach would be noticed.
          runbook: docs/runbooks.md#whiteboxdown

      - alert: WhiteboxConfigRefused
        expr: whitebox_config_ok == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Whitebox at {{ $labels.instance }} refused its config"
          description: >-
            It has run on the config before that for 15 minutes or more, and would not come back
            from a restart.
          runbook: docs/runbooks.md#whiteboxconfigrefused

      - alert: WhiteboxAlertsUndelivered
        expr: whitebox_undelivered_alerts > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Whitebox at {{ $labels.instance }} can't reach a notifier"
          description: >-
            It has had undelivered alerts for 30 minutes or more, and now has {{ $value }}.
          runbook: docs/runbooks.md#whiteboxalertsundelivered
