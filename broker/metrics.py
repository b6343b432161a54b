"""What a worker tells Prometheus."""

from prometheus_client import Counter, Gauge, Histogram

_PREFIX = "rochelobe"

ALERTS = Counter("alerts", "Alerts and spectra, by what became of them", ["outcome"], namespace=_PREFIX)
LOST = Counter("lost_messages", "Messages that left Kafka before Redis had them", ["stream"], namespace=_PREFIX)
RECOVERIES = Counter("recoveries", "Times that Redis was found to have lost writes", namespace=_PREFIX)
SEARCHES = Counter("searches", "Period searches", namespace=_PREFIX)
FILTER_FAILURES = Counter("filter_failures", "Errors raised by a user's filter", ["filter"], namespace=_PREFIX)
CONFLICTS = Counter("conflicts", "Writes made again because another worker came first", namespace=_PREFIX)
TAGS = Counter("tags", "Tags delivered, repeats included", ["topic"], namespace=_PREFIX)
LAG = Gauge("lag_messages", "Messages not yet committed in this worker's partitions", ["stream"], namespace=_PREFIX)
OBJECTS = Gauge("objects", "Objects in Redis, estimated from a sample", ["state", "reason"], namespace=_PREFIX)
OUTAGE = Gauge("outage", "1 while the worker's health check fails", namespace=_PREFIX)
REDIS_MEMORY = Gauge(
    "redis_memory_share", "Of its limit, on the fullest server; on Kvrocks, of the disk", namespace=_PREFIX
)
STAGE_SECONDS = Histogram("stage_seconds", "Time that a batch spends in each stage", ["stage"], namespace=_PREFIX)
TAG_DELAY_SECONDS = Histogram(
    "tag_delay_seconds",
    "From a live alert's Kafka timestamp to the delivery of its tag",
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600, 86400),
    namespace=_PREFIX,
)
