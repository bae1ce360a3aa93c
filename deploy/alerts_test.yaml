# promtool test rules deploy/alerts_test.yaml
# Series have one sample a minute: "1x3" is four samples of 1.

rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: each reason raises its alert at once, and only while it holds
    interval: 1m
    input_series:
      - {series: 'jethook_node_ready{instance="a"}', values: 1x2}
      - {series: 'jethook_attention{instance="a",reason="down",webhook="down"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="failing",webhook="failing"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="gone",webhook="gone"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="no_owner",webhook="no_owner"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="old_events",webhook="old_events"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="overflow_full",webhook="overflow_full"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="dropped_events",webhook="dropped_events"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="filter_errors",webhook="filter_errors"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="dead_letters",webhook="dead_letters"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="evicted_dead_letters",webhook="evicted_dead_letters"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="rejected",webhook="rejected"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="storage_error",webhook="storage_error"}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="no_node",webhook=""}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="events_refused",webhook=""}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="unreadable",webhook=""}', values: 0 1 0}
      - {series: 'jethook_attention{instance="a",reason="malformed_events",webhook=""}', values: 0 1 0}
    promql_expr_test:
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples: []
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="JethookWebhookDown",webhook="down"}', value: 1}
          - {labels: '{alertname="JethookWebhookFailing",webhook="failing"}', value: 1}
          - {labels: '{alertname="JethookWebhookGone",webhook="gone"}', value: 1}
          - {labels: '{alertname="JethookWebhookUnowned",webhook="no_owner"}', value: 1}
          - {labels: '{alertname="JethookBacklogAgeing",webhook="old_events"}', value: 1}
          - {labels: '{alertname="JethookOverflowFull",webhook="overflow_full"}', value: 1}
          - {labels: '{alertname="JethookEventsDropped",webhook="dropped_events"}', value: 1}
          - {labels: '{alertname="JethookFilterFailing",webhook="filter_errors"}', value: 1}
          - {labels: '{alertname="JethookDeadLetters",webhook="dead_letters"}', value: 1}
          - {labels: '{alertname="JethookDeadLettersEvicted",webhook="evicted_dead_letters"}', value: 1}
          - {labels: '{alertname="JethookDocumentRejected",webhook="rejected"}', value: 1}
          - {labels: '{alertname="JethookStorageFailing",webhook="storage_error"}', value: 1}
          - {labels: '{alertname="JethookNoNodeRunning"}', value: 1}
          - {labels: '{alertname="JethookEventsRefused"}', value: 1}
          - {labels: '{alertname="JethookStatusUnreadable"}', value: 1}
          - {labels: '{alertname="JethookMalformedEvents"}', value: 1}
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []

  - name: nodes raise one alert between them, which outlasts any of them
    interval: 1m
    input_series:
      - {series: 'jethook_node_ready{instance="a"}', values: 1 stale}
      - {series: 'jethook_node_ready{instance="b"}', values: 1 1}
      - {series: 'jethook_attention{instance="a",reason="down",webhook="w"}', values: 1 stale}
      - {series: 'jethook_attention{instance="b",reason="down",webhook="w"}', values: 1 1}
    promql_expr_test:
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="JethookWebhookDown",webhook="w"}', value: 1}
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="JethookWebhookDown",webhook="w"}', value: 1}

  - name: one node of two is cut off from NATS
    interval: 1m
    input_series:
      - {series: 'jethook_node_ready{instance="a"}', values: 1x6}
      - {series: 'jethook_node_ready{instance="b"}', values: 0x6}
      - {series: 'jethook_attention{instance="a",reason="unreadable",webhook=""}', values: 0x6}
      - {series: 'jethook_attention{instance="b",reason="unreadable",webhook=""}', values: 1x6}
    promql_expr_test:
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="JethookNodeNotReady"}', value: 1}

  - name: the last node stops
    interval: 1m
    input_series:
      - {series: 'jethook_node_ready{instance="a"}', values: 1 stale}
      - {series: 'jethook_node_ready{instance="b"}', values: 1 1 stale}
    promql_expr_test:
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="JethookNoNodeRunning"}', value: 1}
