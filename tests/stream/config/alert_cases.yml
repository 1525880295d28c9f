# For `promtool test rules`. Each case has a moment when no alert fires, and one when only its own does.
rule_files: [../../../config/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a service stops answering
    interval: 1m
    input_series:
      - { series: 'up{job="foretree"}', values: 1x10 0x10 }
    promql_expr_test:
      - expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 10m
      - expr: *firing
        eval_time: 13m
        exp_samples: [{ labels: '{alertname="ForetreeDown"}', value: 1 }]

  - name: the monitor stops answering
    interval: 1m
    input_series:
      - { series: 'up{job="foretree-monitor"}', values: 1x10 0x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 13m
      - expr: *firing
        eval_time: 18m
        exp_samples: [{ labels: '{alertname="ForetreeMonitorDown"}', value: 1 }]

  - name: a service stays unready for longer than a start takes
    interval: 1m
    input_series:
      - { series: 'foretree_ready', values: 0x5 1x5 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
      - expr: *firing
        eval_time: 25m
        exp_samples: [{ labels: '{alertname="ForetreeNotReady"}', value: 1 }]

  - name: a broker restarts, and later stays away
    interval: 1m
    input_series:
      - { series: 'foretree_log_connected', values: 1x4 0 1x5 0x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
      - expr: *firing
        eval_time: 14m
        exp_samples: [{ labels: '{alertname="ForetreeLogUnavailable"}', value: 1 }]

  - name: a burst is caught up, and then the lag keeps growing
    interval: 1m
    input_series:
      - { series: 'foretree_lag_records', values: 0 50000 50000 0x10 20000+5000x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
      - expr: *firing
        eval_time: 22m
        exp_samples: [{ labels: '{alertname="ForetreeLagging"}', value: 1 }]

  - name: a short lag is fresh at first, and then old
    interval: 1m
    input_series:
      - { series: 'foretree_lag_records', values: 50x30 }
      - { series: 'foretree_freshness_seconds', values: 1x10 90x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="ForetreeLagging"}', value: 1 }]

  - name: an idle shard needs no snapshot, and then its changes go unsaved
    interval: 1m
    input_series:
      - { series: 'foretree_unsaved_seconds', values: 0x60 0+60x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
      - expr: *firing
        eval_time: 95m
        exp_samples: [{ labels: '{alertname="ForetreeSnapshotStale"}', value: 1 }]

  - name: a snapshot fails
    interval: 1m
    input_series:
      - { series: 'foretree_snapshot_failures_total', values: 0x10 1x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
      - expr: *firing
        eval_time: 13m
        exp_samples: [{ labels: '{alertname="ForetreeSnapshotFailing"}', value: 1 }]

  - name: a shard halts at a gap, and is resumed two hours later
    interval: 1m
    input_series:
      - { series: 'foretree_halted', values: 1x120 0x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 125m
      - expr: *firing
        eval_time: 115m
        exp_samples: [{ labels: '{alertname="ForetreeLogGap"}', value: 1 }]

  - name: the catalogue fills up
    interval: 1m
    input_series:
      - { series: 'foretree_catalogue_full_ratio', values: 0.5x10 0.95x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="ForetreeCatalogueFull"}', value: 1 }]

  - name: rejects rise from a trickle to a tenth
    interval: 1m
    input_series:
      - { series: 'foretree_records_learned_total', values: 0+1000x60 }
      - { series: 'foretree_records_rejected_total', values: 0+1x30 130+100x29 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
      - expr: *firing
        eval_time: 50m
        exp_samples: [{ labels: '{alertname="ForetreeRejectsRising"}', value: 1 }]

  - name: the hit rate halves
    interval: 1m
    input_series:
      - { series: 'foretree_accuracy_samples_total', values: 0+100x240 }
      - { series: 'foretree_accuracy_hits_total', values: 0+60x179 10800+30x60 }
    promql_expr_test:
      - expr: *firing
        eval_time: 180m
      - expr: *firing
        eval_time: 230m
        exp_samples: [{ labels: '{alertname="ForetreeAccuracyFalling"}', value: 1 }]

  - name: a shard starts to miss its deadline
    interval: 1m
    input_series:
      - { series: 'foretree_requests_total', values: 0+1000x40 }
      - { series: 'foretree_partial_replies_total', values: 0+1x20 120+100x19 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
      - expr: *firing
        eval_time: 35m
        exp_samples: [{ labels: '{alertname="ForetreePartialReplies"}', value: 1 }]
