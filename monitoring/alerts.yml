---
# Alert rules for metrics.prom. docs/monitoring.md explains them.
groups:
  - name: rdmalab
    rules:
      - alert: RdmalabRunDidNotPass
        expr: rdmalab_run_state{state!~"running|passed"} == 1
        labels:
          severity: warning
        annotations:
          summary: The last run of {{ $labels.benchmark }} ended as {{ $labels.state }}. Read its report.

      - alert: RdmalabHostBad
        expr: max without (benchmark) (rdmalab_host_bad) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} is bad, and no later run has cleared it. repairs.csv says why."

      - alert: RdmalabFaultOpen
        expr: max without (benchmark) (rdmalab_fault_open) == 1
        labels:
          severity: warning
        annotations:
          summary: "The fault {{ $labels.id }} is open. repairs.csv says where it is, and what to do."

      - alert: RdmalabCableErrors
        expr: rdmalab_port_hardware_events_total{points_to="cable"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.counter }} rose on {{ $labels.host }} rail {{ $labels.rail }}. Check its cable."

      - alert: RdmalabFollowerLost
        expr: rdmalab_host_up == 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.benchmark }} is going on without {{ $labels.host }}."

      # Both ends of a flow count its errors, so this alert names no port.
      - alert: RdmalabFlowErrors
        expr: >-
          count without (host, rail) (increase(rdmalab_port_errors_total[5m]) > 0)
          and ignoring (state) rdmalab_run_state{state="running"} == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.benchmark }} is running, and flows of {{ $value }} ports have new errors."

      - alert: RdmalabRunSilent
        expr: >-
          time() - rdmalab_run_update_timestamp_seconds > 900
          and ignoring (state) rdmalab_run_state{state="running"} == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.benchmark }} has not ended, and has written no metrics for 15 minutes."
