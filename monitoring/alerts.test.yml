# For `promtool test rules`. Series have one sample a minute.
rule_files: [alerts.yml]

tests:
  - name: StageDown fires on no matcher
    interval: 1m
    input_series:
      - series: hexhail_ready{stage="gate"}
        values: 1+0x60
      - series: hexhail_ready{stage="dispatcher"}
        values: 1+0x60
    alert_rule_test:
      - alertname: HexhailStageDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, stage: matcher}
            exp_annotations: {summary: "No matcher is running"}

  - name: StageDown is quiet on all three stages
    interval: 1m
    input_series:
      - series: hexhail_ready{stage="gate"}
        values: 1+0x60
      - series: hexhail_ready{stage="matcher"}
        values: 1+0x60
      - series: hexhail_ready{stage="dispatcher"}
        values: 1+0x60
    alert_rule_test:
      - alertname: HexhailStageDown
        eval_time: 1h
        exp_alerts: []

  - name: StageDown fires once the last replica of the API has vanished, and still does a day later
    interval: 1m
    input_series:
      - series: hexhail_ready{stage="gate"}
        values: 1+0x1500
      - series: hexhail_ready{stage="matcher"}
        values: 1+0x1500
      - series: hexhail_ready{stage="dispatcher"}
        values: 1+0x1500
      - series: hexhail_ready{stage="api", instance="a"}
        values: 1+0x10 stale
      - series: hexhail_ready{stage="api", instance="b"}
        values: 1+0x30 stale
    alert_rule_test:
      - alertname: HexhailStageDown
        eval_time: 30m
        exp_alerts: []
      - alertname: HexhailStageDown
        eval_time: 33m
        exp_alerts: &no_api
          - exp_labels: {severity: critical, stage: api}
            exp_annotations: {summary: "No api is running"}
      - alertname: HexhailStageDown
        eval_time: 25h
        exp_alerts: *no_api

  - name: ProcessDown fires on a failing scrape
    interval: 1m
    input_series:
      - series: up{job="hexhail", instance="a"}
        values: 0+0x60
    alert_rule_test:
      - alertname: HexhailProcessDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: hexhail, instance: a}
            exp_annotations: {summary: "a cannot be scraped"}

  - name: ProcessDown is quiet on another job's failing scrape
    interval: 1m
    input_series:
      - series: up{job="hexhail"}
        values: 1+0x60
      - series: up{job="other"}
        values: 0+0x60
    alert_rule_test:
      - alertname: HexhailProcessDown
        eval_time: 1h
        exp_alerts: []

  - name: StageNotReady fires on a gate that stays unready
    interval: 1m
    input_series:
      - series: hexhail_ready{stage="gate"}
        values: 0+0x60
    alert_rule_test:
      - alertname: HexhailStageNotReady
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, stage: gate}
            exp_annotations: {summary: "A gate is not ready"}

  - name: StageNotReady is quiet on a rebalance
    interval: 1m
    input_series:
      - series: hexhail_ready{stage="gate"}
        values: 1+0x59 0
    alert_rule_test:
      - alertname: HexhailStageNotReady
        eval_time: 1h
        exp_alerts: []

  - name: SlowProcessing fires on 2% of batches over 50 ms
    interval: 1m
    input_series:
      - series: hexhail_batch_seconds_bucket{stage="gate", work="pings", le="0.05"}
        values: 0+58800x60
      - series: hexhail_batch_seconds_bucket{stage="gate", work="pings", le="0.1"}
        values: 0+60000x60
      - series: hexhail_batch_seconds_bucket{stage="gate", work="pings", le="+Inf"}
        values: 0+60000x60
    alert_rule_test:
      - alertname: HexhailSlowProcessing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, stage: gate, work: pings}
            exp_annotations: {summary: "The gate takes over 50 ms for pings"}

  - name: SlowProcessing is quiet on 0.5% of batches over 50 ms
    interval: 1m
    input_series:
      - series: hexhail_batch_seconds_bucket{stage="gate", work="pings", le="0.05"}
        values: 0+59700x60
      - series: hexhail_batch_seconds_bucket{stage="gate", work="pings", le="0.1"}
        values: 0+60000x60
      - series: hexhail_batch_seconds_bucket{stage="gate", work="pings", le="+Inf"}
        values: 0+60000x60
    alert_rule_test:
      - alertname: HexhailSlowProcessing
        eval_time: 1h
        exp_alerts: []

  - name: Lag fires on 5,200 over two partitions
    interval: 1m
    input_series:
      - series: hexhail_lag_records{stage="matcher", topic="driver-locations", partition="0", instance="a"}
        values: 2600+0x60
      - series: hexhail_lag_records{stage="matcher", topic="driver-locations", partition="1", instance="b"}
        values: 2600+0x60
    alert_rule_test:
      - alertname: HexhailLag
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, stage: matcher, topic: driver-locations}
            exp_annotations: {summary: "The matcher is over 5,000 records behind on driver-locations"}

  - name: Lag is quiet on two readers 4,900 behind on one partition
    interval: 1m
    input_series:
      - series: hexhail_lag_records{stage="matcher", topic="driver-holds", partition="0", instance="a"}
        values: 4900+0x60
      - series: hexhail_lag_records{stage="matcher", topic="driver-holds", partition="0", instance="b"}
        values: 4900+0x60
    alert_rule_test:
      - alertname: HexhailLag
        eval_time: 1h
        exp_alerts: []

  - name: CommandsLate fires on one dispatcher 11 s behind
    interval: 1m
    input_series:
      - series: hexhail_command_wait_seconds{stage="dispatcher", instance="a"}
        values: 11+0x60
      - series: hexhail_command_wait_seconds{stage="dispatcher", instance="b"}
        values: 9+0x60
    alert_rule_test:
      - alertname: HexhailCommandsLate
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Commands wait over 10 s for a dispatcher}

  - name: CommandsLate is quiet on two that are 9 s behind
    interval: 1m
    input_series:
      - series: hexhail_command_wait_seconds{stage="dispatcher", instance="a"}
        values: 9+0x60
      - series: hexhail_command_wait_seconds{stage="dispatcher", instance="b"}
        values: 9+0x60
    alert_rule_test:
      - alertname: HexhailCommandsLate
        eval_time: 1h
        exp_alerts: []

  - name: ConsumptionFalling fires on pings falling to 30%
    interval: 1m
    input_series:
      - series: hexhail_pings_total{stage="gate"}
        values: 0+6000x45 271800+1800x14
    alert_rule_test:
      - alertname: HexhailConsumptionFalling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, stage: gate}
            exp_annotations: {summary: "The gate consumes under half of what it did"}

  - name: ConsumptionFalling fires on commands stopping
    interval: 1m
    input_series:
      - series: hexhail_commands_total{stage="dispatcher"}
        values: 0+6000x45 270000+0x14
    alert_rule_test:
      - alertname: HexhailConsumptionFalling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, stage: dispatcher}
            exp_annotations: {summary: "The dispatcher consumes under half of what it did"}

  - name: ConsumptionFalling is quiet on pings falling to 70%
    interval: 1m
    input_series:
      - series: hexhail_pings_total{stage="gate"}
        values: 0+6000x45 274200+4200x14
    alert_rule_test:
      - alertname: HexhailConsumptionFalling
        eval_time: 1h
        exp_alerts: []

  - name: ConsumptionFalling is quiet on a trickle stopping
    interval: 1m
    input_series:
      - series: hexhail_pings_total{stage="gate"}
        values: 0+300x45 13500+0x14
    alert_rule_test:
      - alertname: HexhailConsumptionFalling
        eval_time: 1h
        exp_alerts: []

  - name: BlockCacheMisses fires on 16% misses
    interval: 1m
    input_series:
      - series: hexhail_block_cache_lookups_total{stage="matcher", result="miss"}
        values: 0+96000x60
      - series: hexhail_block_cache_lookups_total{stage="matcher", result="hit"}
        values: 0+504000x60
    alert_rule_test:
      - alertname: HexhailBlockCacheMisses
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, stage: matcher}
            exp_annotations: {summary: "The matcher misses RocksDB's block cache over 15% of the time"}

  - name: BlockCacheMisses is quiet on 14% misses
    interval: 1m
    input_series:
      - series: hexhail_block_cache_lookups_total{stage="matcher", result="miss"}
        values: 0+84000x60
      - series: hexhail_block_cache_lookups_total{stage="matcher", result="hit"}
        values: 0+516000x60
    alert_rule_test:
      - alertname: HexhailBlockCacheMisses
        eval_time: 1h
        exp_alerts: []

  - name: BlockCacheMisses is quiet on few lookups
    interval: 1m
    input_series:
      - series: hexhail_block_cache_lookups_total{stage="matcher", result="miss"}
        values: 0+3000x60
      - series: hexhail_block_cache_lookups_total{stage="matcher", result="hit"}
        values: 0+3000x60
    alert_rule_test:
      - alertname: HexhailBlockCacheMisses
        eval_time: 1h
        exp_alerts: []

  - name: PartitionSkew fires on 61% on one of two
    interval: 1m
    input_series:
      - series: hexhail_partition_records_total{topic="driver-locations", partition="0"}
        values: 0+366000x60
      - series: hexhail_partition_records_total{topic="driver-locations", partition="1"}
        values: 0+234000x60
    alert_rule_test:
      - alertname: HexhailPartitionSkew
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, topic: driver-locations}
            exp_annotations: {summary: "One partition of driver-locations is over 10 points above an even share"}

  - name: PartitionSkew is quiet on 59% on one of two
    interval: 1m
    input_series:
      - series: hexhail_partition_records_total{topic="driver-locations", partition="0"}
        values: 0+354000x60
      - series: hexhail_partition_records_total{topic="driver-locations", partition="1"}
        values: 0+246000x60
    alert_rule_test:
      - alertname: HexhailPartitionSkew
        eval_time: 1h
        exp_alerts: []

  - name: PartitionSkew is quiet on little traffic
    interval: 1m
    input_series:
      - series: hexhail_partition_records_total{topic="driver-locations", partition="0"}
        values: 0+30000x60
      - series: hexhail_partition_records_total{topic="driver-locations", partition="1"}
        values: 0+0x60
    alert_rule_test:
      - alertname: HexhailPartitionSkew
        eval_time: 1h
        exp_alerts: []

  - name: SmallBatches fires on 8,000 bytes under load
    interval: 1m
    input_series:
      - series: hexhail_produced_records_total{topic="driver-locations"}
        values: 0+2400000x60
      - series: hexhail_produced_batches_total{topic="driver-locations"}
        values: 0+60000x60
      - series: hexhail_produced_bytes_total{topic="driver-locations"}
        values: 0+480000000x60
    alert_rule_test:
      - alertname: HexhailSmallBatches
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, topic: driver-locations}
            exp_annotations: {summary: "Batches to driver-locations average under 8 KB, under load"}

  - name: SmallBatches is quiet on 8,400 bytes under load
    interval: 1m
    input_series:
      - series: hexhail_produced_records_total{topic="driver-locations"}
        values: 0+2400000x60
      - series: hexhail_produced_batches_total{topic="driver-locations"}
        values: 0+60000x60
      - series: hexhail_produced_bytes_total{topic="driver-locations"}
        values: 0+504000000x60
    alert_rule_test:
      - alertname: HexhailSmallBatches
        eval_time: 1h
        exp_alerts: []

  - name: SmallBatches is quiet on little traffic
    interval: 1m
    input_series:
      - series: hexhail_produced_records_total{topic="driver-locations"}
        values: 0+24000x60
      - series: hexhail_produced_batches_total{topic="driver-locations"}
        values: 0+600x60
      - series: hexhail_produced_bytes_total{topic="driver-locations"}
        values: 0+300000x60
    alert_rule_test:
      - alertname: HexhailSmallBatches
        eval_time: 1h
        exp_alerts: []

  - name: DeadLetters fires on one dead letter
    interval: 1m
    input_series:
      - series: hexhail_dead_letters_total{stage="gate"}
        values: 0+0x55 1+0x4
    alert_rule_test:
      - alertname: HexhailDeadLetters
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, stage: gate}
            exp_annotations: {summary: "The gate found invalid records"}

  - name: DeadLetters is quiet on one long ago
    interval: 1m
    input_series:
      - series: hexhail_dead_letters_total{stage="gate"}
        values: 0 1+0x59
    alert_rule_test:
      - alertname: HexhailDeadLetters
        eval_time: 1h
        exp_alerts: []

  - name: StalePings fires on 6% stale
    interval: 1m
    input_series:
      - series: hexhail_stale_pings_total{stage="gate"}
        values: 0+360x60
      - series: hexhail_pings_total{stage="gate"}
        values: 0+6000x60
      - series: hexhail_pings_total{stage="matcher"}
        values: 0+7800x60
    alert_rule_test:
      - alertname: HexhailStalePings
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over 5% of pings are too old to match"}

  - name: StalePings is quiet on 4% stale
    interval: 1m
    input_series:
      - series: hexhail_stale_pings_total{stage="gate"}
        values: 0+240x60
      - series: hexhail_pings_total{stage="gate"}
        values: 0+6000x60
      - series: hexhail_pings_total{stage="matcher"}
        values: 0+7800x60
    alert_rule_test:
      - alertname: HexhailStalePings
        eval_time: 1h
        exp_alerts: []

  - name: UnmatchedRides fires on 22% unmatched
    interval: 1m
    input_series:
      - series: hexhail_ride_events_total{type="unmatched"}
        values: 0+1320x60
      - series: hexhail_ride_events_total{type="matched"}
        values: 0+4680x60
      - series: hexhail_ride_events_total{type="requested"}
        values: 0+6000x60
    alert_rule_test:
      - alertname: HexhailUnmatchedRides
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over 20% of rides end with no driver"}

  - name: UnmatchedRides is quiet on 18% unmatched
    interval: 1m
    input_series:
      - series: hexhail_ride_events_total{type="unmatched"}
        values: 0+1080x60
      - series: hexhail_ride_events_total{type="matched"}
        values: 0+4920x60
      - series: hexhail_ride_events_total{type="requested"}
        values: 0+6000x60
    alert_rule_test:
      - alertname: HexhailUnmatchedRides
        eval_time: 1h
        exp_alerts: []

  - name: UnmatchedRides is quiet on a handful of rides
    interval: 1m
    input_series:
      - series: hexhail_ride_events_total{type="unmatched"}
        values: 0+0.5x60
    alert_rule_test:
      - alertname: HexhailUnmatchedRides
        eval_time: 1h
        exp_alerts: []

  - name: ApiErrors fires on 6% failed
    interval: 1m
    input_series:
      - series: hexhail_api_calls_total{status="5xx"}
        values: 0+60x60
      - series: hexhail_api_calls_total{status="2xx"}
        values: 0+940x60
    alert_rule_test:
      - alertname: HexhailApiErrors
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Over 5% of the API's calls fail"}

  - name: ApiErrors is quiet on 4% failed
    interval: 1m
    input_series:
      - series: hexhail_api_calls_total{status="5xx"}
        values: 0+40x60
      - series: hexhail_api_calls_total{status="2xx"}
        values: 0+960x60
    alert_rule_test:
      - alertname: HexhailApiErrors
        eval_time: 1h
        exp_alerts: []

  - name: ApiErrors is quiet on a handful of calls
    interval: 1m
    input_series:
      - series: hexhail_api_calls_total{status="5xx"}
        values: 0+1x60
      - series: hexhail_api_calls_total{status="2xx"}
        values: 0+1x60
    alert_rule_test:
      - alertname: HexhailApiErrors
        eval_time: 1h
        exp_alerts: []

  - name: ApiSlow fires when 2% take over a second
    interval: 1m
    input_series:
      - series: hexhail_api_call_seconds_bucket{route="GET /quote", le="1.0"}
        values: 0+980x60
      - series: hexhail_api_call_seconds_bucket{route="GET /quote", le="2.5"}
        values: 0+1000x60
      - series: hexhail_api_call_seconds_bucket{route="GET /quote", le="+Inf"}
        values: 0+1000x60
    alert_rule_test:
      - alertname: HexhailApiSlow
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, route: GET /quote}
            exp_annotations: {summary: "GET /quote takes over a second"}

  - name: ApiSlow is quiet when 0.5% do
    interval: 1m
    input_series:
      - series: hexhail_api_call_seconds_bucket{route="GET /quote", le="1.0"}
        values: 0+995x60
      - series: hexhail_api_call_seconds_bucket{route="GET /quote", le="2.5"}
        values: 0+1000x60
      - series: hexhail_api_call_seconds_bucket{route="GET /quote", le="+Inf"}
        values: 0+1000x60
    alert_rule_test:
      - alertname: HexhailApiSlow
        eval_time: 1h
        exp_alerts: []

  - name: ApiStreamsFull fires at 95%
    interval: 1m
    input_series:
      - series: hexhail_api_streams
        values: 1900+0x60
      - series: hexhail_api_max_streams
        values: 2000+0x60
    alert_rule_test:
      - alertname: HexhailApiStreamsFull
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A replica of the API has over 90% of its streams open"}

  - name: ApiStreamsFull is quiet at 85%
    interval: 1m
    input_series:
      - series: hexhail_api_streams
        values: 1700+0x60
      - series: hexhail_api_max_streams
        values: 2000+0x60
    alert_rule_test:
      - alertname: HexhailApiStreamsFull
        eval_time: 1h
        exp_alerts: []

  - name: ApiKeysStale fires in an outage
    interval: 1m
    input_series:
      - series: hexhail_api_keys_age_seconds
        values: 0+60x60
    alert_rule_test:
      - alertname: HexhailApiKeysStale
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The identity provider has not given its keys for 10 minutes"}

  - name: ApiKeysStale is quiet while keys come
    interval: 1m
    input_series:
      - series: hexhail_api_keys_age_seconds
        values: 59+0x60
    alert_rule_test:
      - alertname: HexhailApiKeysStale
        eval_time: 1h
        exp_alerts: []

  - name: WebhookLate is quiet in a short failure, and fires in a long one
    interval: 1m
    input_series:
      - series: hexhail_webhook_wait_seconds{webhook="crm"}
        values: 0+60x10
    alert_rule_test:
      - alertname: HexhailWebhookLate
        eval_time: 1m
        exp_alerts: []
      - alertname: HexhailWebhookLate
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, webhook: crm}
            exp_annotations: {summary: "An event has waited over 2 minutes for the webhook crm"}

  - name: WebhookGivenUp fires for an hour after an event is given up
    interval: 1m
    input_series:
      - series: hexhail_webhook_given_up_events_total{webhook="crm"}
        values: 0+0x10 1+0x120
    alert_rule_test:
      - alertname: HexhailWebhookGivenUp
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, webhook: crm}
            exp_annotations: {summary: "Events for the webhook crm were given up"}
      - alertname: HexhailWebhookGivenUp
        eval_time: 2h
        exp_alerts: []

  - name: StageDown fires once the webhooks have vanished
    interval: 1m
    input_series:
      - series: hexhail_ready{stage="gate"}
        values: 1+0x60
      - series: hexhail_ready{stage="matcher"}
        values: 1+0x60
      - series: hexhail_ready{stage="dispatcher"}
        values: 1+0x60
      - series: hexhail_ready{stage="webhooks"}
        values: 1+0x10 stale
    alert_rule_test:
      - alertname: HexhailStageDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, stage: webhooks}
            exp_annotations: {summary: "No webhooks is running"}
