# docs/monitoring.md says what each alert means and what to do.
groups:
  - name: hexhail
    rules:
      - alert: HexhailStageDown
        # Not everyone runs the API or webhooks, so each is missed only if it has reported in the last week.
        expr: >
          absent(hexhail_ready{stage="gate"})
          or absent(hexhail_ready{stage="matcher"})
          or absent(hexhail_ready{stage="dispatcher"})
          or (absent(hexhail_ready{stage="api"}) and on (stage) present_over_time(hexhail_ready{stage="api"}[1w]))
          or (absent(hexhail_ready{stage="webhooks"}) and on (stage) present_over_time(hexhail_ready{stage="webhooks"}[1w]))
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.stage }} is running"}

      - alert: HexhailProcessDown
        expr: up{job="hexhail"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped"}

      - alert: HexhailStageNotReady
        expr: hexhail_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "A {{ $labels.stage }} is not ready"}

      - alert: HexhailSlowProcessing
        expr: histogram_quantile(0.99, sum by (stage, work, le) (rate(hexhail_batch_seconds_bucket[5m]))) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.stage }} takes over 50 ms for {{ $labels.work }}"}

      - alert: HexhailLag
        # Every matcher reads all of driver-holds, so a partition counts once, at its worst.
        expr: sum by (stage, topic) (max by (stage, topic, partition) (hexhail_lag_records)) > 5000
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.stage }} is over 5,000 records behind on {{ $labels.topic }}"}

      - alert: HexhailCommandsLate
        # With few rides, a dispatcher can be minutes behind and yet under 5,000 records.
        expr: max(hexhail_command_wait_seconds) > 10
        for: 2m
        labels: {severity: critical}
        annotations: {summary: Commands wait over 10 s for a dispatcher}

      - record: stage:hexhail_consumed:rate5m
        expr: sum by (stage) (rate(hexhail_pings_total[5m]) or rate(hexhail_commands_total[5m]))

      - alert: HexhailConsumptionFalling
        expr: >
          stage:hexhail_consumed:rate5m < 0.5 * avg_over_time(stage:hexhail_consumed:rate5m[30m] offset 5m)
          and avg_over_time(stage:hexhail_consumed:rate5m[30m] offset 5m) > 10
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.stage }} consumes under half of what it did"}

      - alert: HexhailBlockCacheMisses
        expr: >
          sum by (stage) (rate(hexhail_block_cache_lookups_total{result="miss"}[5m]))
          / sum by (stage) (rate(hexhail_block_cache_lookups_total[5m])) > 0.15
          and sum by (stage) (rate(hexhail_block_cache_lookups_total[5m])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.stage }} misses RocksDB's block cache over 15% of the time"}

      - record: partition:hexhail_records:rate5m
        expr: max by (topic, partition) (rate(hexhail_partition_records_total[5m]))

      - alert: HexhailPartitionSkew
        expr: >
          max by (topic) (partition:hexhail_records:rate5m) / sum by (topic) (partition:hexhail_records:rate5m)
          - 1 / count by (topic) (partition:hexhail_records:rate5m) > 0.10
          and sum by (topic) (partition:hexhail_records:rate5m) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "One partition of {{ $labels.topic }} is over 10 points above an even share"}

      - alert: HexhailSmallBatches
        expr: >
          rate(hexhail_produced_bytes_total[5m]) / rate(hexhail_produced_batches_total[5m]) < 8192
          and rate(hexhail_produced_records_total[5m]) > 20000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Batches to {{ $labels.topic }} average under 8 KB, under load"}

      - alert: HexhailDeadLetters
        expr: sum by (stage) (increase(hexhail_dead_letters_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.stage }} found invalid records"}

      - alert: HexhailStalePings
        expr: sum(rate(hexhail_stale_pings_total[5m])) / sum(rate(hexhail_pings_total{stage="gate"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Over 5% of pings are too old to match}

      - alert: HexhailUnmatchedRides
        expr: >
          sum(increase(hexhail_ride_events_total{type="unmatched"}[10m]))
          / sum(increase(hexhail_ride_events_total{type=~"matched|unmatched"}[10m])) > 0.2
          and sum(increase(hexhail_ride_events_total{type="unmatched"}[10m])) >= 10
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Over 20% of rides end with no driver}

      - alert: HexhailApiErrors
        expr: >
          sum(rate(hexhail_api_calls_total{status="5xx"}[5m])) / sum(rate(hexhail_api_calls_total[5m])) > 0.05
          and sum(increase(hexhail_api_calls_total{status="5xx"}[5m])) >= 10
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 5% of the API's calls fail}

      - alert: HexhailApiSlow
        expr: histogram_quantile(0.99, sum by (route, le) (rate(hexhail_api_call_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.route }} takes over a second"}

      - alert: HexhailApiStreamsFull
        expr: max(hexhail_api_streams / hexhail_api_max_streams) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A replica of the API has over 90% of its streams open}

      - alert: HexhailApiKeysStale
        expr: max(hexhail_api_keys_age_seconds) > 600
        labels: {severity: warning}
        annotations: {summary: The identity provider has not given its keys for 10 minutes}

      - alert: HexhailWebhookLate
        expr: max by (webhook) (hexhail_webhook_wait_seconds) > 120
        labels: {severity: warning}
        annotations: {summary: "An event has waited over 2 minutes for the webhook {{ $labels.webhook }}"}

      - alert: HexhailWebhookGivenUp
        expr: sum by (webhook) (increase(hexhail_webhook_given_up_events_total[1h])) > 0
        labels: {severity: critical}
        annotations: {summary: "Events for the webhook {{ $labels.webhook }} were given up"}
