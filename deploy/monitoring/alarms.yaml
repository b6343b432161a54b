# docs/operating.md says what to do about each.
groups:
  - name: rochelobe
    rules:
      - alert: RochelobeNoWorker
        expr: absent(rochelobe_outage)
        for: 5m
        annotations: {summary: No worker answers}
      - alert: RochelobeOutage
        expr: max(rochelobe_outage) == 1
        for: 5m
        annotations: {summary: "A worker fails its health check"}
      - alert: RochelobeFallingBehind
        expr: sum by (stream) (rochelobe_lag_messages{stream!="backfill"}) > 50000
        for: 30m
        annotations: {summary: "The stream {{ $labels.stream }} is far behind"}
      - alert: RochelobeDeadLetters
        expr: sum(increase(rochelobe_alerts_total{outcome="dead_letter"}[30m])) > 10
        annotations: {summary: Messages cannot be read}
      - alert: RochelobeAlertsLost
        expr: sum by (stream) (rochelobe_lost_messages_total) > 0  # no rate: a loss is mostly found at start-up
        annotations: {summary: "Messages of {{ $labels.stream }} left Kafka before Redis had them"}
      - alert: RochelobeStateLost
        expr: sum(rochelobe_recoveries_total) > 0
        annotations: {summary: Redis lost writes and was brought back from Kafka}
      - alert: RochelobeSilentStream
        expr: (sum(increase(rochelobe_alerts_total[3d])) or vector(0)) == 0
        for: 1h
        annotations: {summary: Nothing has arrived for three days}
      - alert: RochelobeRedisFilling
        expr: max(rochelobe_redis_memory_share) > 0.8
        for: 15m
        annotations: {summary: Redis is near its memory limit or Kvrocks near its disk's}
      - alert: RochelobeFilterFailing
        expr: sum by (filter) (increase(rochelobe_filter_failures_total[1h])) > 0
        annotations: {summary: "The filter {{ $labels.filter }} raises errors"}
