# Alerts on the aggregators themselves, from their /metrics, scraped as the job
# "rdmascope". Faults of the fleet reach Alertmanager without Prometheus.
groups:
  - name: rdmascope-aggregator
    rules:
      - alert: RdmascopeDown
        expr: up{job="rdmascope"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: RdmascopeNotStoring
        expr: rdmascope_storing == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stores no batches. rdmascope status says why."
      - alert: RdmascopeDetectorsBehind
        expr: rdmascope_detectors_lag_seconds > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} may be missing incidents."
      - alert: RdmascopeWarnings
        expr: rdmascope_warnings > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} needs attention. rdmascope status says why."
      - alert: RdmascopeRemoteWriteFailing
        expr: rdmascope_remote_write_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write to {{ $labels.receiver }}."
      - alert: RdmascopeRemoteWriteBehind
        expr: time() - rdmascope_remote_write_sent_timestamp_seconds > 600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.receiver }} lacks the last 10 minutes of {{ $labels.instance }}."
