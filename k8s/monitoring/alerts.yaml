groups:
  - name: berth
    rules:
      - alert: BerthUnobserved
        expr: absent(berth_events_total)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: berth-tap is not being scraped, so no other alert can fire.
      - alert: BerthNodeSilent
        expr: time() - berth_node_report_timestamp_seconds > 60
        labels: {severity: critical}
        annotations:
          summary: "Node {{ $labels.node }} has not reported for a minute. Check it, and the bus."
      - alert: BerthOperationsFailing
        expr: |
          sum by (kind) (increase(berth_operation_duration_seconds_count{state=~"failed|expired"}[10m]))
            / sum by (kind) (increase(berth_operation_duration_seconds_count[10m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of {{ $labels.kind }} operations fail. The tap's log has their causes."
      - alert: BerthSandboxesLost
        expr: increase(berth_events_total{type="node.lost"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A node was declared lost, and its sandboxes have gone back to their newest durable snapshots."
      - alert: BerthUploadsFailing
        expr: increase(berth_snapshot_upload_failures_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Snapshots are not reaching object storage, so they would be lost with their nodes.
      - alert: BerthSnapshotsDamaged
        expr: increase(berth_events_total{type="snapshot.damaged"}[2h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Snapshots are damaged in object storage. The tap's log names what to put back from a backup.
      - alert: BerthMemoryNearlyFull
        expr: |
          sum(berth_node_memory_used_bytes and time() - berth_node_report_timestamp_seconds < 60)
            / sum(berth_node_memory_bytes and time() - berth_node_report_timestamp_seconds < 60) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over nine tenths of the nodes' memory is handed out, and creates will soon queue.
      - alert: BerthStoreNearlyFull
        expr: berth_store_free_bytes / berth_store_size_bytes < 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.node }}, or the disk under it, is nearly full."
      - alert: BerthPoolsRunningDry
        expr: |
          sum(increase(berth_vm_claims_total{pool="miss"}[30m])) > 50
            and sum(increase(berth_vm_claims_total{pool="miss"}[30m]))
              / sum(increase(berth_vm_claims_total[30m])) > 0.5
        labels: {severity: info}
        annotations:
          summary: Most sandboxes wait for a VM. If they are creates, raise their pool's maximum.
      - alert: BerthBusLagging
        expr: histogram_quantile(0.9, sum by (le) (rate(berth_bus_lag_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Events take over half a second to arrive, or the hosts' clocks differ by as much.
      - alert: BerthEventsDropped
        expr: increase(berth_events_total{type="events.dropped"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A service has dropped events. berth_dropped_events_total says which, and why.
