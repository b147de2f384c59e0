# Every replica of flux-model reports every monitor, so each rule joins them by the monitor's name.
groups:
  - name: retentate-monitors
    rules:
      - alert: TrainIsDue
        expr: max by (monitor) (retentate_monitor_state{state="due"}) == 1
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.monitor }} has crossed a limit or a trigger." }
      - alert: TrainIsDueSoon
        expr: max by (monitor) (retentate_monitor_state{state="due soon"}) == 1
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.monitor }} is forecast to reach a limit soon." }
      - alert: TrainIsStale
        expr: max by (monitor) (retentate_monitor_state{state="stale"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.monitor }} has no recent readings, or its analysis failed." }
      - alert: AlertsAreNotDelivered
        expr: min by (monitor) (retentate_monitor_undelivered_alerts) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The alerts of {{ $labels.monitor }} cannot be sent." }
      - alert: ReadingsNameNoMonitor
        expr: sum(increase(retentate_monitor_unmatched_readings_total[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: "Readings name a monitor that does not exist. flux-model's log has the name. Add it within 7 days." }
      - alert: MonitorsAreNotWatched
        expr: absent(retentate_monitor_state)
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "No flux-model reports any monitor." }
