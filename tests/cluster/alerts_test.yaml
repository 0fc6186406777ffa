# For promtool. Each alert has a case that fires, and beside it one that must not.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ebb_oldest_stuck_start_time_seconds{instance="stuck"}', values: 60x20}
      - {series: 'ebb_oldest_stuck_start_time_seconds{instance="expected"}', values: 0x20}
      - {series: 'ebb_oldest_overdue_start_time_seconds{instance="expected"}', values: 60x20}
      - {series: 'ebb_oldest_stuck_start_time_seconds{instance="churning"}', values: 1+60x20}
      - {series: 'ebb_oldest_stuck_start_time_seconds{instance="idle"}', values: 0x20}
      - {series: 'ebb_pods_outliving{instance="stuck"}', values: 1x20}
      - {series: 'ebb_pods_outliving{instance="churning"}', values: 0x13 1 1 0x5}
      - series: 'ebb_oldest_node_teardown_start_time_seconds{instance="leader", code="EvictionBlocked", severity="Warning"}'
        values: 1x20
      - series: 'ebb_oldest_node_teardown_start_time_seconds{instance="leader", code="MachineTerminating", severity="Info"}'
        values: 1x20
      - series: 'ebb_oldest_node_teardown_start_time_seconds{instance="leader", code="Finalizer", severity="Warning"}'
        values: 0x20
      - series: 'ebb_oldest_node_teardown_start_time_seconds{instance="standby", code="Finalizer", severity="Warning"}'
        values: 1x20
      - {series: 'ebb_workload_harms_total{namespace="shop", workload="web", code="RequestsCut"}', values: _x16 5x4}
      - {series: 'ebb_workload_harms_total{namespace="shop", workload="web", code="HookFailed"}', values: _x16 1x4}
      - {series: 'ebb_cleanup_braked{instance="leader"}', values: 1x20}
      - {series: 'ebb_cleanup_braked{instance="standby"}', values: 1x20}
      - {series: 'ebb_controller_leader{instance="leader"}', values: 1x20}
      - {series: 'ebb_controller_leader{instance="standby"}', values: 0x20}
      - {series: 'ebb_events_lost_total{instance="stuck", reason="ring_full"}', values: 0x10 5x10}
      - {series: 'ebb_events_lost_total{instance="idle", reason="skipped_run"}', values: 0+1x20}
      - {series: 'ebb_pod_teardown_unexpected_duration_seconds_count', values: 0+100x20}
      - {series: 'ebb_pod_teardown_unexpected_duration_seconds_bucket{le="10"}', values: 0+95x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PodStuckTerminating", instance="stuck"}', value: 1}
          - {labels: '{alertname="ProcessesOutliveTheirPod", instance="stuck"}', value: 1}
          - {labels: '{alertname="CleanerBraked", instance="leader"}', value: 1}
          - {labels: '{alertname="KernelEventsLost", instance="stuck"}', value: 1}
      - expr: count by (namespace, workload, code) (ALERTS{alertname="PodStopsCauseHarm", alertstate="firing"})
        eval_time: 19m
        exp_samples: [{labels: '{namespace="shop", workload="web", code="RequestsCut"}', value: 1}]
      - expr: count by (code) (ALERTS{alertname="NodeDrainBlocked", alertstate="firing"})
        eval_time: 19m
        exp_samples: [{labels: '{code="EvictionBlocked"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ebb_pod_teardown_unexpected_duration_seconds_count', values: 0+100x20}
      - {series: 'ebb_pod_teardown_unexpected_duration_seconds_bucket{le="10"}', values: 0+80x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TeardownLatencyBudgetBurning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ebb_workload_harms_total{workload="fixed"}', values: 9x60}
      - {series: 'ebb_workload_warnings_total{workload="slow"}', values: 9x50 13x10}
      - {series: 'ebb_workload_restarts_total{workload="looping"}', values: 1+1x60}
    promql_expr_test:
      - expr: count by (alertname, workload) (ALERTS{alertstate="firing"})
        eval_time: 59m
        exp_samples:
          - {labels: '{alertname="PodStopsAreSlow", workload="slow"}', value: 1}
          - {labels: '{alertname="ContainersAreRestarted", workload="looping"}', value: 1}
