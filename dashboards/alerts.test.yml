# Each case is nearly bad enough for half an hour, and must stay silent. Then it is bad, and must fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: One of two workers is enough; none, or none that is ready, is not
    interval: 1m
    input_series:
      - {series: 'coatcheck_stage_ready{stage="mask", instance="a"}', values: 1x29 0x30}
      - {series: 'coatcheck_stage_ready{stage="mask", instance="b"}', values: 0x60}
      - {series: 'coatcheck_stage_ready{stage="provider"}', values: 1x29 stale}
      - {series: 'coatcheck_stage_ready{stage="unmask"}', values: 1x29 stale}
      - {series: 'coatcheck_stage_ready{stage="control"}', values: 1x29 stale}
      - {series: 'coatcheck_stage_ready{stage="reembed"}', values: 1x29 stale}
    alert_rule_test: [{alertname: CoatcheckStageDown, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckStageDown"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckStageDown", alertstate="firing", severity="critical", stage="mask"}
            value: 1
          - labels: ALERTS{alertname="CoatcheckStageDown", alertstate="firing", severity="critical", stage="provider"}
            value: 1
          - labels: ALERTS{alertname="CoatcheckStageDown", alertstate="firing", severity="critical", stage="unmask"}
            value: 1
          - labels: ALERTS{alertname="CoatcheckStageDown", alertstate="firing", severity="critical", stage="control"}
            value: 1
          - labels: ALERTS{alertname="CoatcheckStageDown", alertstate="firing", severity="critical", stage="reembed"}
            value: 1

  - name: A restart and another job's target do not count
    interval: 1m
    input_series:
      - {series: 'up{job="coatcheck"}', values: 1x26 0x2 1 0x30}
      - {series: 'up{job="other"}', values: 0x60}
    alert_rule_test: [{alertname: CoatcheckWorkerDown, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckWorkerDown"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckWorkerDown", alertstate="firing", severity="warning", job="coatcheck"}
            value: 1

  - name: Two restarts are a rollout
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="coatcheck"}', values: 1x20 2x3 3x4 4+1x30}
    alert_rule_test: [{alertname: CoatcheckWorkerRestarting, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckWorkerRestarting"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckWorkerRestarting", alertstate="firing", severity="warning", job="coatcheck"}
            value: 1

  - name: Probes are 5 seconds apart
    interval: 1m
    input_series:
      - {series: 'coatcheck_kafka_silence_seconds{stage="mask"}', values: 5x29 60+60x30}
    alert_rule_test: [{alertname: CoatcheckKafkaSilent, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckKafkaSilent"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckKafkaSilent", alertstate="firing", severity="critical"}
            value: 1

  - name: One lost record is enough, also on a worker's first scrape; an old loss is not, even after a gap in scrapes
    interval: 1m
    input_series:
      - {series: 'coatcheck_lost_records_total{stage="mask", instance="running"}', values: 0 1x54 2x5}
      - {series: 'coatcheck_lost_records_total{stage="unmask", instance="new"}', values: _x58 7x2}
      - {series: 'coatcheck_lost_records_total{stage="provider", instance="restarted"}', values: 3x60}
      - {series: 'process_start_time_seconds{instance="restarted"}', values: 1x54 2x5}
      - {series: 'coatcheck_lost_records_total{stage="control", instance="unscraped"}', values: 4x30 _x20 4x9}
      - {series: 'coatcheck_lost_records_total{stage="reembed", instance="new"}', values: _x58 0x2}
    alert_rule_test: [{alertname: CoatcheckRecordsLost, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckRecordsLost"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckRecordsLost", alertstate="firing", severity="critical", stage="mask"}
            value: 1
          - labels: ALERTS{alertname="CoatcheckRecordsLost", alertstate="firing", severity="critical", stage="unmask"}
            value: 1
          - labels: ALERTS{alertname="CoatcheckRecordsLost", alertstate="firing", severity="critical", stage="provider"}
            value: 1

  - name: A busy stage may have a long queue, and providers are slow; a stalled stage may have none
    interval: 1m
    input_series:
      - {series: 'coatcheck_consumer_lag{stage="mask"}', values: 20000x29 5x30}
      - {series: 'coatcheck_records_total{stage="mask"}', values: 0+60000x29 1740000x30}
      - {series: 'coatcheck_consumer_lag{stage="unmask"}', values: 0x60}
      - {series: 'coatcheck_records_total{stage="unmask"}', values: 0x60}
      - {series: 'coatcheck_consumer_lag{stage="provider"}', values: 900x60}
      - {series: 'coatcheck_records_total{stage="provider"}', values: 0+60x60}
    alert_rule_test: [{alertname: CoatcheckStageBehind, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckStageBehind"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckStageBehind", alertstate="firing", severity="critical", stage="mask"}
            value: 1

  - name: Only our own stages must be quick
    interval: 1m
    input_series:
      - {series: 'coatcheck_stage_seconds_bucket{stage="mask", le="0.5"}', values: 0+100x29 2990+90x30}
      - {series: 'coatcheck_stage_seconds_bucket{stage="mask", le="5.0"}', values: 0+100x60}
      - {series: 'coatcheck_stage_seconds_bucket{stage="mask", le="+Inf"}', values: 0+100x60}
      - {series: 'coatcheck_stage_seconds_bucket{stage="provider", le="5.0"}', values: 0x60}
      - {series: 'coatcheck_stage_seconds_bucket{stage="provider", le="+Inf"}', values: 0+100x60}
    alert_rule_test: [{alertname: CoatcheckStageSlow, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckStageSlow"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckStageSlow", alertstate="firing", severity="warning", stage="mask"}
            value: 1

  - name: One lost probe is no outage; one worker without Redis is
    interval: 1m
    input_series:
      - {series: 'coatcheck_redis_up{stage="mask"}', values: 1x28 0 1 0x30}
      - {series: 'coatcheck_redis_up{stage="unmask"}', values: 1x60}
    alert_rule_test: [{alertname: CoatcheckRedisDown, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckRedisDown"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckRedisDown", alertstate="firing", severity="critical"}
            value: 1

  - name: Errors in an outage belong to that alert
    interval: 1m
    input_series:
      - {series: 'coatcheck_redis_up{stage="mask"}', values: 0x29 1x30}
      - {series: 'coatcheck_redis_errors_total{stage="mask"}', values: 0+300x60}
    alert_rule_test: [{alertname: CoatcheckRedisFailing, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckRedisFailing"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckRedisFailing", alertstate="firing", severity="critical"}
            value: 1

  - name: A limit of zero is no limit
    interval: 1m
    input_series:
      - {series: 'coatcheck_redis_bytes{kind="used"}', values: 85x60}
      - {series: 'coatcheck_redis_bytes{kind="limit"}', values: 0x29 100x30}
    alert_rule_test: [{alertname: CoatcheckRedisNearlyFull, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckRedisNearlyFull"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckRedisNearlyFull", alertstate="firing", severity="warning"}
            value: 1

  - name: Callers' mistakes and a few failures do not count
    interval: 1m
    input_series:
      - {series: 'coatcheck_provider_requests_total{provider="a", outcome="answered"}', values: 0+50x60}
      - {series: 'coatcheck_provider_requests_total{provider="a", outcome="rejected"}', values: 0+46x60}
      - {series: 'coatcheck_provider_requests_total{provider="a", outcome="failed"}', values: 0+4x29 122+6x30}
    alert_rule_test: [{alertname: CoatcheckProviderFailing, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckProviderFailing"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckProviderFailing", alertstate="firing", severity="critical", provider="a"}
            value: 1

  - name: One rejected key is enough, unless it was long ago
    interval: 1m
    input_series:
      - {series: 'coatcheck_provider_requests_total{provider="a", outcome="unauthorized"}', values: 0 1x54 2x5}
      - {series: 'coatcheck_provider_requests_total{provider="a", outcome="rejected"}', values: 0+9x60}
    alert_rule_test: [{alertname: CoatcheckProviderUnauthorized, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckProviderUnauthorized"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckProviderUnauthorized", alertstate="firing", severity="critical", provider="a"}
            value: 1

  - name: Calls in flight are not waiting; parked requests are
    interval: 1m
    input_series:
      - {series: 'coatcheck_consumer_lag{stage="provider"}', values: 1400x60}
      - {series: 'coatcheck_consumer_lag{stage="provider-parked"}', values: 0x29 200x30}
      - {series: 'coatcheck_provider_in_flight{provider="a"}', values: 1000x60}
    alert_rule_test: [{alertname: CoatcheckProviderBacklog, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckProviderBacklog"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckProviderBacklog", alertstate="firing", severity="warning"}
            value: 1

  - name: One of ours is enough, and senders' do not count
    interval: 1m
    input_series:
      - {series: 'coatcheck_dead_letters_total{stage="mask", fault="sender", reason="too_large"}', values: 0+9x60}
      - {series: 'coatcheck_dead_letters_total{stage="mask", fault="service", reason="poison"}', values: 0x50 1x9}
    alert_rule_test: [{alertname: CoatcheckDeadLetters, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckDeadLetters"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckDeadLetters", alertstate="firing", severity="warning", reason="poison"}
            value: 1

  - name: A tenth of a stage's records
    interval: 1m
    input_series:
      - {series: 'coatcheck_dead_letters_total{stage="mask", fault="sender", reason="too_large"}', values: 0+9x29 272+11x30}
      - {series: 'coatcheck_records_total{stage="mask"}', values: 0+100x60}
    alert_rule_test: [{alertname: CoatcheckManyRefusals, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckManyRefusals"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckManyRefusals", alertstate="firing", severity="critical", stage="mask"}
            value: 1

  - name: A few are the model's inventions
    interval: 1m
    input_series:
      - {series: 'coatcheck_unresolved_handles_total', values: 0+4x29 122+6x30}
      - {series: 'coatcheck_provider_requests_total{provider="a", outcome="answered"}', values: 0+100x60}
    alert_rule_test: [{alertname: CoatcheckUnresolvedHandles, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckUnresolvedHandles"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckUnresolvedHandles", alertstate="firing", severity="warning"}
            value: 1

  - name: One that is loaded again at once does not count
    interval: 1m
    input_series:
      - {series: 'coatcheck_tenants_without_vocabulary', values: 0x27 1x1 0 1x30}
    alert_rule_test: [{alertname: CoatcheckVocabularyUnreadable, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckVocabularyUnreadable"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckVocabularyUnreadable", alertstate="firing", severity="warning"}
            value: 1

  - name: Any worker's word is enough
    interval: 1m
    input_series:
      - {series: 'coatcheck_tenants_held_back{instance="a"}', values: 0x57 1x2}
      - {series: 'coatcheck_tenants_held_back{instance="b"}', values: 0x60}
    alert_rule_test: [{alertname: CoatcheckTenantHeldBack, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckTenantHeldBack"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckTenantHeldBack", alertstate="firing", severity="critical"}
            value: 1

  - name: A slow rebuild is not stalled
    interval: 1m
    input_series:
      - {series: 'coatcheck_rebuild_documents{state="remaining"}', values: 900-1x29 871x30}
    alert_rule_test: [{alertname: CoatcheckRebuildStalled, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckRebuildStalled"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckRebuildStalled", alertstate="firing", severity="warning"}
            value: 1

  - name: A failure that a retry mends does not count; one that returns does
    interval: 1m
    input_series:
      - {series: 'coatcheck_rebuild_documents{state="failed"}', values: 0x20 3x8 0 3x14 0 3x14}
    alert_rule_test: [{alertname: CoatcheckRebuildFailures, eval_time: 29m, exp_alerts: []}]
    promql_expr_test:
      - expr: ALERTS{alertname="CoatcheckRebuildFailures"}
        eval_time: 58m
        exp_samples:
          - labels: ALERTS{alertname="CoatcheckRebuildFailures", alertstate="firing", severity="warning"}
            value: 1
