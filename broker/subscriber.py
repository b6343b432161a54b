"""Reading our topics from outside any consumer group, as `tail` does."""

from collections.abc import Collection, Iterator
from typing import Literal

from confluent_kafka import OFFSET_END, Consumer, Message, TopicPartition

from rochelobe.broker.kafka_clients import TIMEOUT_S, partitions
from rochelobe.broker.logs import log
from rochelobe.schemas.errors import RochelobeError

Start = Literal["earliest", "latest", "committed"]

_POLL_S = 0.2


def read_topics(consumer: Consumer, topics: Collection[str], start: Start, follow: bool) -> Iterator[Message]:
    """Messages from `start` on: for ever, or up to where the topics end when this is called."""
    found = partitions(consumer, topics.__contains__)
    if not found:
        raise RochelobeError(f"the cluster has no topic {' or '.join(topics)}: has a worker run under this namespace?")
    ends, starts = {}, []
    for partition in consumer.committed(found, timeout=TIMEOUT_S) if start == "committed" else found:
        first, end = consumer.get_watermark_offsets(partition, timeout=TIMEOUT_S)
        offset = end if start == "latest" else max(first, partition.offset)
        if follow or offset < end:
            ends[partition.topic, partition.partition] = OFFSET_END if follow else end
            starts.append(TopicPartition(partition.topic, partition.partition, offset))
    consumer.assign(starts)
    while ends:
        if (message := consumer.poll(_POLL_S)) is None:
            continue
        if error := message.error():
            log.warning("Kafka reports a problem", cause=error.str())
        elif (place := (message.topic(), message.partition())) in ends:
            if not follow and (message.offset() or 0) + 1 >= ends[place]:
                del ends[place]
            yield message
