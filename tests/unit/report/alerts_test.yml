---
# For `promtool test rules`. Each case lists every alert that fires.
rule_files:
  - ../../../monitoring/alerts.yml
tests:
  - name: A run that passed is quiet, however old it is
    interval: 1m
    input_series:
      - {series: 'rdmalab_run_state{benchmark="b",state="passed"}', values: 1x60}
      - {series: 'rdmalab_run_state{benchmark="b",state="running"}', values: 0x60}
      - {series: 'rdmalab_run_state{benchmark="b",state="failed"}', values: 0x60}
      - {series: 'rdmalab_run_update_timestamp_seconds{benchmark="b"}', values: 0x60}
      - {series: 'rdmalab_host_verdict{benchmark="b",host="h",verdict="good"}', values: 1x60}
      - {series: 'rdmalab_host_verdict{benchmark="b",host="h",verdict="bad"}', values: 0x60}
      - {series: 'rdmalab_port_hardware_events_total{benchmark="b",host="h",points_to="congestion"}', values: 9x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1h, exp_samples: []}

  - name: A run that failed
    interval: 1m
    input_series:
      - {series: 'rdmalab_run_state{benchmark="b",state="failed"}', values: 1x5}
      - {series: 'rdmalab_host_bad{benchmark="b",host="h"}', values: 1x5}
      - {series: 'rdmalab_fault_open{benchmark="b",id="slow-1"}', values: 1x5}
      - series: 'rdmalab_port_hardware_events_total{host="h",rail="1",counter="symbol_error",points_to="cable"}'
        values: 7x5
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="RdmalabRunDidNotPass"}', value: 1}
          - {labels: '{alertname="RdmalabHostBad"}', value: 1}
          - {labels: '{alertname="RdmalabFaultOpen"}', value: 1}
          - {labels: '{alertname="RdmalabCableErrors"}', value: 1}
    alert_rule_test:
      - alertname: RdmalabCableErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, host: h, rail: "1", counter: symbol_error, points_to: cable}
            exp_annotations: {summary: symbol_error rose on h rail 1. Check its cable.}

  - name: A run has errors at 10 minutes, loses a host at 20, and writes nothing after 30
    interval: 1m
    input_series:
      - {series: 'rdmalab_run_state{benchmark="b",state="running"}', values: 1x60}
      - {series: 'rdmalab_run_update_timestamp_seconds{benchmark="b"}', values: 0+60x30 1800x30}
      - {series: 'rdmalab_host_up{benchmark="b",host="g"}', values: 1x19 0x40}
      - {series: 'rdmalab_port_errors_total{benchmark="b",host="g",rail="0"}', values: 0x9 4x50}
      - {series: 'rdmalab_port_errors_total{benchmark="b",host="h",rail="0"}', values: 0x9 4x50}
      - {series: 'rdmalab_port_errors_total{benchmark="b",host="h",rail="1"}', values: 0x60}
    alert_rule_test:
      - alertname: RdmalabFlowErrors
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, benchmark: b}
            exp_annotations: {summary: "b is running, and flows of 2 ports have new errors."}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
      - {expr: ALERTS, eval_time: 19m, exp_samples: []}
      - expr: count by (alertname) (ALERTS)
        eval_time: 44m
        exp_samples:
          - {labels: '{alertname="RdmalabFollowerLost"}', value: 1}
      - expr: count by (alertname) (ALERTS)
        eval_time: 47m
        exp_samples:
          - {labels: '{alertname="RdmalabFollowerLost"}', value: 1}
          - {labels: '{alertname="RdmalabRunSilent"}', value: 1}
