groups:
  - name: foretree
    rules:
      - alert: ForetreeDown
        expr: up{job=~"foretree.*", job!="foretree-monitor"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          action: Read its last log lines and start it again. It resumes from its snapshots.

      - alert: ForetreeNotReady
        expr: foretree_ready == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} runs, but is not ready."
          action: Its /readyz gives the reason. If it is a replay whose lag is falling, wait.

      - alert: ForetreeLogUnavailable
        expr: foretree_log_connected == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost Kafka, or cannot write its local log. It learns nothing."
          action: Its log lines give the cause. Bring the brokers back, or make room on the disk, and it goes on by itself.

      - alert: ForetreeLagging
        expr: foretree_lag_records > 10000 or (foretree_lag_records > 0 and foretree_freshness_seconds > 60)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Shard {{ $labels.shard }} learns more slowly than clicks arrive."
          action: If the process has no CPU to spare, split the shards with serve --split. Otherwise check the brokers.

      - alert: ForetreeSnapshotStale
        expr: foretree_unsaved_seconds > 1800
        labels: { severity: warning }
        annotations:
          summary: "Shard {{ $labels.shard }} has changes that no snapshot has held for 30 minutes."
          action: Check the state directory's free space and permissions, before those records leave the topic.

      - alert: ForetreeSnapshotFailing
        expr: increase(foretree_snapshot_failures_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A snapshot of shard {{ $labels.shard }} could not be written."
          action: The log names the cause. Most often the disk is full.

      - alert: ForetreeLogGap
        expr: foretree_halted == 1
        labels: { severity: critical }
        annotations:
          summary: "Shard {{ $labels.shard }} has stopped learning at a gap in its log."
          action: The status page says what is missing. Accept the loss with foretree resume, and raise the topic's retention.

      - alert: ForetreeCatalogueFull
        expr: foretree_catalogue_full_ratio > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The catalogue is at {{ $value | humanizePercentage }} of its cap."
          action: Remove items or raise --max-catalogue-bytes. At 100% new items are refused, and at 200% no update is read.

      - alert: ForetreeRejectsRising
        expr: >-
          sum by (job, instance) (rate(foretree_records_rejected_total[5m]))
          > 0.01 * sum by (job, instance) (rate(foretree_records_learned_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than 1 record is rejected for every 100 that are learned.
          action: The rejected topic gives each record's place and reason. Mend the producer that wrote them.

      # The last half hour against the day before it, given enough samples in each to tell.
      - alert: ForetreeAccuracyFalling
        expr: >-
          increase(foretree_accuracy_hits_total[30m])
            / (increase(foretree_accuracy_samples_total[30m]) > 500)
          < 0.8 * increase(foretree_accuracy_hits_total[1d] offset 30m)
            / (increase(foretree_accuracy_samples_total[1d] offset 30m) > 500)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The hit rate is more than a fifth below that of the day before.
          action: Look for renamed items, bots or missing visitor ids. If the site has changed, lower --max-age.

      - alert: ForetreePartialReplies
        expr: >-
          sum by (job) (rate(foretree_partial_replies_total[5m]))
          > 0.01 * sum by (job) (rate(foretree_requests_total[5m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: More than 1% of replies lack a shard's votes.
          action: Find the split process that is down, replaying or short of CPU.

      - alert: ForetreeMonitorDown
        expr: up{job="foretree-monitor"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The monitor does not answer scrapes. Serving is not affected.
          action: Start it again within the hour for which outcomes are kept, and it misses none.
