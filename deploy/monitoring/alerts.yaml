groups:
  - name: ebbtrace
    rules:
      - alert: PodStuckTerminating
        expr: time() - (ebb_oldest_stuck_start_time_seconds > 0) > 600
        labels: {severity: warning}
        annotations:
          summary: A pod on {{ $labels.instance }} has been terminating for over ten minutes. Run `ebb stuck`.
      - alert: ProcessesOutliveTheirPod
        expr: ebb_pods_outliving > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The processes of a deleted Pod are still running on {{ $labels.instance }}. Run `ebb stuck`.
      # A workload's series appears at its first count, which `increase` alone would miss.
      - alert: PodStopsCauseHarm
        expr: >-
          sum by (namespace, kind, workload, code) (
          (ebb_workload_harms_total unless ebb_workload_harms_total offset 30m)
          or increase(ebb_workload_harms_total[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: >-
            Several pods of {{ $labels.workload }} stopped with {{ $labels.code }} in 30 minutes. Run
            `ebb why ns/{{ $labels.namespace }} --since 30m`.
      - alert: PodStopsAreSlow
        expr: >-
          sum by (namespace, kind, workload, code) (
          (ebb_workload_warnings_total unless ebb_workload_warnings_total offset 30m)
          or increase(ebb_workload_warnings_total[30m])) >= 3
        labels: {severity: info}
        annotations:
          summary: >-
            Several pods of {{ $labels.workload }} were slow to stop because of {{ $labels.code }}. Run
            `ebb why ns/{{ $labels.namespace }} --since 30m`.
      - alert: ContainersAreRestarted
        expr: >-
          sum by (namespace, kind, workload, trigger) (
          (ebb_workload_restarts_total unless ebb_workload_restarts_total offset 30m)
          or increase(ebb_workload_restarts_total[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.trigger }} restarted containers of {{ $labels.workload }} several times in 30 minutes. Run
            `ebb why ns/{{ $labels.namespace }} --since 30m`.
      - alert: NodeDrainBlocked
        # Only the leader updates this gauge.
        expr: >-
          time() - (ebb_oldest_node_teardown_start_time_seconds{severity="Warning"} > 0) > 900
          and on (instance) ebb_controller_leader == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A node's teardown began over 15 minutes ago, and {{ $labels.code }} holds it. Run `ebb stuck`.
      - alert: CleanerBraked
        # Only the leader updates this gauge.
        expr: ebb_cleanup_braked > 0 and on (instance) ebb_controller_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Too many objects look stale at once, so cleanup has stopped. Run `ebb clean` and check its plan.
      - alert: KernelEventsLost
        # skipped_run is excluded, because a skipped BPF program run is nearly always for a task outside any pod.
        expr: increase(ebb_events_lost_total{reason!="skipped_run"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: The agent on {{ $labels.instance }} lost events ({{ $labels.reason }}), so some records are Partial.

  # The objective is that 99% of teardowns take at most 10 s, apart from the time that their pods asked for. To
  # change it, edit `le` and the 0.01 below.
  - name: ebbtrace-slo
    rules:
      - record: ebb:slow_teardowns:ratio_rate5m
        expr: >-
          1 - sum(rate(ebb_pod_teardown_unexpected_duration_seconds_bucket{le=~"10(\\.0)?"}[5m]))
          / sum(rate(ebb_pod_teardown_unexpected_duration_seconds_count[5m]))
      - record: ebb:slow_teardowns:ratio_rate1h
        expr: >-
          1 - sum(rate(ebb_pod_teardown_unexpected_duration_seconds_bucket{le=~"10(\\.0)?"}[1h]))
          / sum(rate(ebb_pod_teardown_unexpected_duration_seconds_count[1h]))
      - alert: TeardownLatencyBudgetBurning
        # At 14.4 times the allowed rate, one hour uses 2% of a month's error budget.
        expr: ebb:slow_teardowns:ratio_rate1h > 14.4 * 0.01 and ebb:slow_teardowns:ratio_rate5m > 14.4 * 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Too many teardowns take over 10 s. Run `ebb top --since 1h` to find the workloads.
