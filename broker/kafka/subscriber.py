"""Reading our topics from outside any consumer group, as `tail` and the web page do."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Literal

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, Message, TopicPartition

from rochelobe.broker.kafka.clients import TIMEOUT_S, committed, partitions, watermarks
from rochelobe.broker.kafka.cluster import Place
from rochelobe.broker.logs import log
from rochelobe.schemas.errors import RochelobeError

Start = Literal["earliest", "latest", "committed"] | datetime | Mapping[Place, int]

# By default librdkafka reads 64 MB ahead, and rests for a second whenever that is full.
LEAN_READING = {"queued.max.messages.kbytes": 8192, "fetch.queue.backoff.ms": 20}

_POLL_S = 0.2
_LOOK_FOR_PARTITIONS_S = 30
_LOOK_TIMEOUT_S = 1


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
    looked_at_s = time.monotonic()
    while ends and not (stop and stop.is_set()):
        if follow and time.monotonic() > looked_at_s + _LOOK_FOR_PARTITIONS_S:
            ends |= dict.fromkeys(_assign_new_partitions(consumer, topics, ends), 0)
            looked_at_s = time.monotonic()
        if (message := consumer.poll(_POLL_S)) is None:
            continue
        if error := message.error():
            log.warning("Kafka reports a problem", cause=error.str())
        elif (place := (message.topic() or "", message.partition() or 0)) in ends:
            if not follow and (message.offset() or 0) + 1 >= ends[place]:
                del ends[place]
            if since_ms is None or message.timestamp()[1] >= since_ms:
                yield message


def _assign_new_partitions(consumer: Consumer, topics: Collection[str], known: Collection[Place]) -> list[Place]:
    """A consumer outside a group is not told when a topic is made, or given more partitions."""
    new = []
    with suppress(KafkaException):  # an outage is waited out, as it is between these looks
        found = consumer.list_topics(timeout=_LOOK_TIMEOUT_S).topics
        places = [(name, number) for name in topics if name in found for number in found[name].partitions]
        new = [place for place in places if place not in known]
    consumer.incremental_assign([TopicPartition(*place, OFFSET_BEGINNING) for place in new])
    return new


def _spans(consumer: Consumer, found: list[TopicPartition], start: Start) -> dict[Place, range]:
    """The offsets from `start` to the present end of each partition."""
    kept = {(p.topic, p.partition): range(*watermarks(consumer, p)) for p in found}
    if start == "committed":
        found = committed(consumer, found)
    elif isinstance(start, Mapping):
        found = [TopicPartition(*place, start.get(place, 0)) for place in kept]
    elif start == "latest":
        found = [TopicPartition(*place, OFFSET_END) for place in kept]
    elif isinstance(start, datetime) and any(p.offset != OFFSET_END for p in _offsets_at(consumer, kept, 0)):
        # A cluster that finds nothing since 1970 is empty or, like the demo's, cannot seek: it is read from its start.
        found = _offsets_at(consumer, kept, _milliseconds(start))
    spans = {}
    for partition in found:
        span = kept[place := (partition.topic, partition.partition)]
        spans[place] = range(
            span.stop if partition.offset == OFFSET_END else max(span.start, partition.offset), span.stop
        )
    return spans


def _offsets_at(consumer: Consumer, places: Collection[Place], time_ms: int) -> list[TopicPartition]:
    return consumer.offsets_for_times([TopicPartition(*place, time_ms) for place in places], timeout=TIMEOUT_S)


def _milliseconds(moment: datetime) -> int:
    return max(round(moment.timestamp() * 1000), 0)
