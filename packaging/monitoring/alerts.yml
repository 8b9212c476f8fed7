# Prometheus's alert rules for Sublet. They expect a scrape job named "sublet". docs/monitoring.md lists them.
groups:
  - name: sublet
    rules:
      - alert: SubletAllocatorDown
        expr: up{job="sublet"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The allocator at {{ $labels.instance }} cannot be scraped.
          description: While it is down, running containers carry on and nothing new starts.
      - alert: SubletStoreFailing
        expr: sublet_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The allocator cannot write its database, and refuses new jobs.
          description: Its log names the cause. Check the disk of its state folder.
      - alert: SubletOwnerKilled
        expr: increase(sublet_killed_owners_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: The kernel killed an owner that was within its memory request.
          description: "`sublet events` names the node. Look there for memory that Sublet did not hand out."
      - alert: SubletOwnersShortOfCPU
        expr: sublet_waiting_owners > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Owners that wait for CPU that they booked: {{ $value }}."
          description: "`sublet top` lists their nodes first. Look there for load that Sublet did not start."
      - alert: SubletNodesLost
        expr: sublet_nodes{state="lost"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Lost nodes: {{ $value }}."
          description: Find them with `sublet nodes`. Start their agents, or run `sublet node remove`.
      - alert: SubletNodesSick
        expr: sublet_drained_nodes{cause!="admin"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes drained by {{ $labels.cause }}: {{ $value }}."
          description: Run `sublet nodes` for the reason of each.
      - alert: SubletNodesUnderPressure
        expr: sublet_pressured_nodes > ignoring (state) 0.1 * sublet_nodes{state="ready"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the nodes are under pressure.
          description: They lend nothing meanwhile. Look for load that Sublet did not start.
      - alert: SubletLendingWasted
        expr: >
          rate(sublet_wasted_cpu_seconds_total[1h]) > 0.25 * rate(sublet_harvested_cpu_seconds_total[1h])
          and increase(sublet_evictions_total[1h]) >= 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Evictions waste more than a quarter of the borrowers' CPU time.
          description: Submit long jobs as guaranteed, or have the agents lend less.
      - alert: SubletReservationsAtRisk
        expr: sublet_at_risk_reservations > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Reservations that the cluster has become too small for: {{ $value }}."
          description: Bring nodes back, or change the bookings that `sublet reservations` marks.
