# An alert ends on evidence. Not knowing is none, be it a verdict of `unknown` or a daemon that is down.
groups:
  - name: whitebox-quotas
    rules:
      # 1 while the last verdict that was known is `over` or `at_risk`. The rule reads its own last
      # value, so it holds for any time, and Prometheus may be down for up to 7 days meanwhile.
      # Its last line writes one 0 when another verdict comes or the workload is removed.
      - record: workload:whitebox_verdict:held
        expr: |
          whitebox_verdict{verdict=~"over|at_risk"} == 1
          or last_over_time(workload:whitebox_verdict:held[7d]) == 1
            and ignoring (verdict) whitebox_verdict{verdict="unknown"} == 1
          or last_over_time(workload:whitebox_verdict:held[7d]) == 1 and on (job, instance) up == 0
          or 0 * (last_over_time(workload:whitebox_verdict:held[7d]) == 1)
            and on (job, instance) (up or whitebox_verdict)

      # The same for the time of a breach within the horizon, which is each workload's own. Once a
      # workload is `over`, its breach is no longer ahead, but nor has it gone away.
      - record: workload:whitebox_breach_timestamp_seconds:held
        expr: |
          min without (resource) (whitebox_breach_timestamp_seconds) and whitebox_breach_within_horizon == 1
          or last_over_time(workload:whitebox_breach_timestamp_seconds:held[7d]) > 0
            and ignoring (verdict) whitebox_verdict{verdict=~"over|unknown"} == 1
          or last_over_time(workload:whitebox_breach_timestamp_seconds:held[7d]) > 0 and on (job, instance) up == 0
          or 0 * (last_over_time(workload:whitebox_breach_timestamp_seconds:held[7d]) > 0)
            and on (job, instance) (up or whitebox_breach_within_horizon)

      - alert: WhiteboxOverQuota
        expr: workload:whitebox_verdict:held{verdict="over"} == 1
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
            {{ range query (printf "whitebox_predicted_memory_high_bytes%s > whitebox_workload_host_memory_bytes%s" $of $of) -}}
            It may need up to {{ humanize1024 .Value }}B of memory, and its host has
            {{ range query (print "whitebox_workload_host_memory_bytes" $of) }}{{ humanize1024 .Value }}B{{ end }}.
            {{ end -}}
            {{ range query (print "whitebox_overlap_memory_high_bytes" $of) -}}
            It overlaps with {{ range $n, $each := query (print "whitebox_overlap" $of) | sortByLabel "other" }}{{ if $n }}, {{ end }}{{ $each.Labels.other }}{{ end }}:
            together they may need up to {{ humanize1024 .Value }}B of memory, and the host has
            {{ range query (print "whitebox_workload_host_memory_bytes" $of) }}{{ humanize1024 .Value }}B{{ end }}.
            {{ end -}}
            The status page at {{ $labels.instance }} says why, and what would fit.
          runbook: docs/runbooks.md#whiteboxoverquota

      - alert: WhiteboxAtRisk
        expr: workload:whitebox_verdict:held{verdict="at_risk"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} may break its quota"
          description: *costs
          runbook: docs/runbooks.md#whiteboxatrisk

      - alert: WhiteboxBreachAhead
        expr: clamp_min((workload:whitebox_breach_timestamp_seconds:held > 0) - time(), 0)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} is outgrowing its quota"
          # The daemon's own sentences, with days in the time zone of Prometheus.
          description: >-
            {{ define "day" }}{{ (toTime .Value).Local.Format "2006-01-02" }}{{ end -}}
            {{ $of := printf "{instance=%q,workload=%q}" $labels.instance $labels.workload -}}
            {{ $host := query (printf "whitebox_workload_host_memory_bytes%s unless whitebox_workload_host_memory_bytes >= whitebox_quota_memory_bytes" $of) -}}
            {{ range query (printf "sort(whitebox_breach_timestamp_seconds%s)" $of) -}}
            {{ $its := printf "{instance=%q,workload=%q,resource=%q}" $labels.instance $labels.workload .Labels.resource -}}
            {{ $late := query (print "whitebox_breach_latest_timestamp_seconds" $its) -}}
            Expect it to outgrow its {{ if and $host (eq .Labels.resource "memory") }}host's memory{{ else }}{{ .Labels.resource }} quota{{ end }}
            {{- range query (print "whitebox_breach_earliest_timestamp_seconds" $its) }}
            {{ if $late }}between {{ template "day" . }} and {{ template "day" (first $late) }}{{ else }}on {{ template "day" . }} or later{{ end }}
            {{- end }}, most likely around {{ template "day" . }}.
            {{ else -}}
            It has no date now. By the last one, it breaks its quota in {{ humanizeDuration $value }}.
            {{ end -}}
            The status page at {{ $labels.instance }} shows the growth.
          runbook: docs/runbooks.md#whiteboxbreachahead

  # Below, each clause with ALERTS keeps a firing alert up while its daemon is down.
  - name: whitebox-forecasts
    rules:
      - alert: WhiteboxForecastStale
        expr: |
          time() - whitebox_forecast_checked_timestamp_seconds and whitebox_forecast_stale == 1
          or time() - last_over_time(whitebox_forecast_checked_timestamp_seconds[1d])
            and ignoring (alertname, alertstate, severity) ALERTS{alertname="WhiteboxForecastStale", alertstate="firing"}
            and on (job, instance) up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The forecast for {{ $labels.workload }} is stale"
          description: >-
            It was last checked against its table {{ humanizeDuration $value }} ago.
          runbook: docs/runbooks.md#whiteboxforecaststale

      - alert: WhiteboxForecastUnknown
        expr: |
          whitebox_verdict{verdict="unknown"} == 1
          or max without (alertname, alertstate, severity) (ALERTS{alertname="WhiteboxForecastUnknown", alertstate="firing"})
            and on (job, instance) up == 0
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
        expr: |
          whitebox_table_readable == 0
          or max without (alertname, alertstate, severity) (ALERTS{alertname="WhiteboxTableUnreadable", alertstate="firing"})
            and on (job, instance) up == 0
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
          or last_over_time(whitebox_drift_ratio[1d])
            and ignoring (alertname, alertstate, severity) ALERTS{alertname="WhiteboxForecastDrift", alertstate="firing"}
            and on (job, instance) up == 0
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
        expr: |
          whitebox_retrain_due == 1
          or max without (alertname, alertstate, severity) (ALERTS{alertname="WhiteboxRetrainOverdue", alertstate="firing"})
            and on (job, instance) up == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} is overdue for a retrain"
          description: >-
            {{ $of := printf "{instance=%q,workload=%q}" $labels.instance $labels.workload -}}
            {{ range query (print "time() - last_over_time(whitebox_last_success_timestamp_seconds" $of "[7d])") -}}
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
        expr: |
          whitebox_config_ok == 0
          or max without (alertname, alertstate, severity) (ALERTS{alertname="WhiteboxConfigRefused", alertstate="firing"})
            and on (job, instance) up == 0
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
        expr: |
          whitebox_undelivered_alerts > 0
          or last_over_time(whitebox_undelivered_alerts[1d])
            and ignoring (alertname, alertstate, severity) ALERTS{alertname="WhiteboxAlertsUndelivered", alertstate="firing"}
            and on (job, instance) up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Whitebox at {{ $labels.instance }} can't reach a notifier"
          description: >-
            It has had undelivered alerts for 30 minutes or more, and now has {{ $value }}.
          runbook: docs/runbooks.md#whiteboxalertsundelivered
