# Each rule has a test in alerts.test.yml, and an entry in docs/runbook.md.
groups:
  - name: coatcheck-workers
    rules:
      - alert: CoatcheckStageDown
        expr: |
          sum by (stage) (coatcheck_stage_ready) == 0
          or absent(coatcheck_stage_ready{stage="mask"})
          or absent(coatcheck_stage_ready{stage="provider"})
          or absent(coatcheck_stage_ready{stage="unmask"})
          or absent(coatcheck_stage_ready{stage="control"})
          or absent(coatcheck_stage_ready{stage="reembed"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker runs the stage {{ $labels.stage }}.
          runbook_url: docs/runbook.md#coatcheckstagedown

      - alert: CoatcheckWorkerDown
        expr: up{job="coatcheck"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker {{ $labels.instance }} does not answer.
          runbook_url: docs/runbook.md#coatcheckworkerdown

      - alert: CoatcheckWorkerRestarting
        expr: changes(process_start_time_seconds{job="coatcheck"}[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: The worker {{ $labels.instance }} keeps restarting.
          runbook_url: docs/runbook.md#coatcheckworkerrestarting

      - alert: CoatcheckKafkaSilent
        expr: max(coatcheck_kafka_silence_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Kafka has not answered a worker for {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#coatcheckkafkasilent

      # A worker finds most losses as it starts, before its first scrape, and increase() misses those. So a count also
      # fires if its series is new, or if its worker has restarted under the same address.
      - alert: CoatcheckRecordsLost
        expr: |
          sum by (stage) (
            increase(coatcheck_lost_records_total[15m]) > 0
            or (max_over_time(coatcheck_lost_records_total[15m]) > 0
                unless last_over_time(coatcheck_lost_records_total[1d] offset 15m))
            or (coatcheck_lost_records_total > 0
                and on (job, instance) changes(process_start_time_seconds[15m]) > 0)
          )
        labels: {severity: critical}
        annotations:
          summary: Kafka removed records before the stage {{ $labels.stage }} had read them.
          runbook_url: docs/runbook.md#coatcheckrecordslost

      # Lag as seconds of work, so that one threshold fits any size of deployment. A stalled stage gives infinity.
      - alert: CoatcheckStageBehind
        expr: |
          sum by (stage) (coatcheck_consumer_lag{stage!~"provider.*|reembed"})
          / sum by (stage) (rate(coatcheck_records_total[5m])) > 30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The stage {{ $labels.stage }} is more than 30 seconds behind.
          runbook_url: docs/runbook.md#coatcheckstagebehind

      - alert: CoatcheckStageSlow
        expr: |
          histogram_quantile(0.99, sum by (le, stage) (rate(coatcheck_stage_seconds_bucket{stage=~"mask|unmask"}[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The 99th percentile of the stage {{ $labels.stage }} is {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#coatcheckstageslow

  - name: coatcheck-redis
    rules:
      - alert: CoatcheckRedisDown
        expr: min(coatcheck_redis_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A worker cannot reach Redis.
          runbook_url: docs/runbook.md#coatcheckredisdown

      - alert: CoatcheckRedisFailing
        expr: sum(rate(coatcheck_redis_errors_total[2m])) > 0 unless min(coatcheck_redis_up) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Redis answers probes, but fails the stages' work.
          runbook_url: docs/runbook.md#coatcheckredisfailing

      - alert: CoatcheckRedisNearlyFull
        expr: max(coatcheck_redis_bytes{kind="used"}) / max(coatcheck_redis_bytes{kind="limit"} > 0) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis has used {{ $value | humanizePercentage }} of its memory.
          runbook_url: docs/runbook.md#coatcheckredisnearlyfull

  - name: coatcheck-providers
    rules:
      - alert: CoatcheckProviderFailing
        expr: |
          sum by (provider) (rate(coatcheck_provider_requests_total{outcome="failed"}[5m]))
          / sum by (provider) (rate(coatcheck_provider_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The provider {{ $labels.provider }} fails {{ $value | humanizePercentage }} of requests.
          runbook_url: docs/runbook.md#coatcheckproviderfailing

      - alert: CoatcheckProviderUnauthorized
        expr: sum by (provider) (increase(coatcheck_provider_requests_total{outcome="unauthorized"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The provider {{ $labels.provider }} rejects a key, or its account is empty.
          runbook_url: docs/runbook.md#coatcheckproviderunauthorized

      # Calls in flight count as lag, and may rightly take minutes.
      - alert: CoatcheckProviderBacklog
        expr: sum(coatcheck_consumer_lag{stage=~"provider.*"}) - sum(coatcheck_provider_in_flight) > 500
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} requests wait for a provider call."
          runbook_url: docs/runbook.md#coatcheckproviderbacklog

  - name: coatcheck-privacy
    rules:
      - alert: CoatcheckDeadLetters
        expr: sum by (reason) (increase(coatcheck_dead_letters_total{fault="service"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records were refused with {{ $labels.reason }}, through no fault of their senders.
          runbook_url: docs/runbook.md#coatcheckdeadletters

      - alert: CoatcheckManyRefusals
        expr: |
          sum by (stage) (rate(coatcheck_dead_letters_total[5m]))
          / sum by (stage) (rate(coatcheck_records_total[5m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The stage {{ $labels.stage }} refuses {{ $value | humanizePercentage }} of its records.
          runbook_url: docs/runbook.md#coatcheckmanyrefusals

      # Models invent a handle now and then.
      - alert: CoatcheckUnresolvedHandles
        expr: |
          sum(rate(coatcheck_unresolved_handles_total[5m]))
          / sum(rate(coatcheck_provider_requests_total{outcome="answered"}[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Replies hold more than 5 unresolved handles in 100.
          runbook_url: docs/runbook.md#coatcheckunresolvedhandles

      - alert: CoatcheckVocabularyUnreadable
        expr: max(coatcheck_tenants_without_vocabulary) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A tenant is masked without its vocabulary.
          runbook_url: docs/runbook.md#coatcheckvocabularyunreadable

      - alert: CoatcheckTenantHeldBack
        expr: max(coatcheck_tenants_held_back) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis has an older copy of a tenant, whose requests are refused.
          runbook_url: docs/runbook.md#coatchecktenantheldback

      - alert: CoatcheckRebuildStalled
        expr: |
          sum(coatcheck_rebuild_documents{state="remaining"}) > 0
          unless sum(changes(coatcheck_rebuild_documents{state="remaining"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Rebuilds have stood still for 20 minutes, with {{ $value | humanize }} documents left.
          runbook_url: docs/runbook.md#coatcheckrebuildstalled

      # A retry may empty the count for a moment.
      - alert: CoatcheckRebuildFailures
        expr: sum(max_over_time(coatcheck_rebuild_documents{state="failed"}[5m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} documents keep failing to embed."
          runbook_url: docs/runbook.md#coatcheckrebuildfailures
