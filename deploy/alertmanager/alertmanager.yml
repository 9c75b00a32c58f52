route:
  receiver: whitebox
  routes:
    # To merge this into a config of your own, copy this route, the inhibit rules and the receiver.
    - matchers: [alertname =~ "Whitebox.+"]
      receiver: whitebox
      group_by: [alertname, instance]
      group_wait: 30s
      group_interval: 5m
      # Most retrains are nightly, so one reminder a day is enough until a quota is broken.
      repeat_interval: 24h
      routes:
        - matchers: [severity = "critical"]
          repeat_interval: 4h

inhibit_rules:
  - source_matchers: [alertname = "WhiteboxOverQuota"]
    target_matchers: [alertname =~ "WhiteboxAtRisk|WhiteboxBreachAhead"]
    # A notifier whose `labels` replace `workload` sends the workload's name as exported_workload.
    equal: [instance, workload, exported_workload]
  # A stale forecast turns unknown, and the staleness is the news.
  - source_matchers: [alertname = "WhiteboxForecastStale"]
    target_matchers: [alertname = "WhiteboxForecastUnknown"]
    equal: [instance, workload]

receivers:
  # Put your own webhook here, or email_configs, slack_configs or pagerduty_configs.
  - name: whitebox
    webhook_configs:
      - url: http://127.0.0.1:9000/hook
        send_resolved: true
