"""Reading our topics from outside any consumer group, as `tail` and the web page do."""

import threading
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from typing import Literal

from confluent_kafka import OFFSET_END, Consumer, Message, TopicPartition

from rochelobe.broker.kafka.clients import TIMEOUT_S, committed, partitions, watermarks
from rochelobe.broker.logs import log
from rochelobe.schemas.errors import RochelobeError

Start = Literal["earliest", "latest", "committed"] | datetime

# By default librdkafka reads 64 MB ahead, and rests for a second whenever that is full.
LEAN_READING = {"queued.max.messages.kbytes": 8192, "fetch.queue.backoff.ms": 20}

_POLL_S = 0.2
_EMBEDDED_CLUSTER_ID = "mockCluster"


def read_topics(
    consumer: Consumer,
    topics: Collection[str],
    start: Start,
    follow: bool,
    stop: threading.Event | None = None,
    report_backlog: Callable[[int], None] = lambda _: None,
) -> Iterator[Message]:
    """Messages from `start` on: until `stop` is set, or without `follow` to where the topics end at this call."""
    found = partitions(consumer, topics.__contains__)
    if not found:
        raise RochelobeError(f"the cluster has no topic {' or '.join(topics)}: has a worker run under this namespace?")
    spans = _spans(consumer, found, start)
    report_backlog(sum(map(len, spans.values())))
    ends = {place: span.stop for place, span in spans.items() if follow or span}
    consumer.assign([TopicPartition(*place, spans[place].start) for place in ends])
    since_ms = _milliseconds(start) if isinstance(start, datetime) else None
    while ends and not (stop and stop.is_set()):
        if (message := consumer.poll(_POLL_S)) is None:
            continue
        if error := message.error():
            log.warning("Kafka reports a problem", cause=error.str())
        elif (place := (message.topic() or "", message.partition() or 0)) in ends:
            if not follow and (message.offset() or 0) + 1 >= ends[place]:
                del ends[place]
            if since_ms is None or message.timestamp()[1] >= since_ms:
                yield message


def _spans(consumer: Consumer, found: list[TopicPartition], start: Start) -> dict[tuple[str, int], range]:
    """The offsets from `start` to the present end of each partition."""
    kept = {(p.topic, p.partition): range(*watermarks(consumer, p)) for p in found}
    if start == "committed":
        found = committed(consumer, found)
    elif start == "latest":
        found = [TopicPartition(*place, OFFSET_END) for place in kept]
    elif isinstance(start, datetime) and _can_seek_by_time(consumer):
        found = consumer.offsets_for_times([TopicPartition(*p, _milliseconds(start)) for p in kept], timeout=TIMEOUT_S)
    spans = {}
    for partition in found:
        span = kept[place := (partition.topic, partition.partition)]
        spans[place] = range(
            span.stop if partition.offset == OFFSET_END else max(span.start, partition.offset), span.stop
        )
    return spans


def _can_seek_by_time(consumer: Consumer) -> bool:
    """The demo's cluster answers every time with the end of the partition."""
    return not (consumer.list_topics(timeout=TIMEOUT_S).cluster_id or "").startswith(_EMBEDDED_CLUSTER_ID)


def _milliseconds(time: datetime) -> int:
    return max(round(time.timestamp() * 1000), 0)
