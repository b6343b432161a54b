"""Batches from several clusters, live streams first, with offsets that move only when told to."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message

from rochelobe.broker import metrics
from rochelobe.broker.config import Stream, WorkerSettings
from rochelobe.broker.kafka.clients import connect
from rochelobe.broker.logs import log
from rochelobe.schemas.errors import RochelobeError

MAX_BATCH_BYTES = 64 << 20

_TURN_MESSAGES = 50  # from one source before the next has its turn
_REPORTS_TO_OUTAGE = 3
_IDLE_SLEEP_S = 0.01
_IDLE_RETURN_S = 0.2
_DEFAULTS = {
    "auto.offset.reset": "earliest",  # or the start of each night's new topic would be missed
    "topic.metadata.refresh.interval.ms": 30_000,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "statistics.interval.ms": 5000,
}
# librdkafka commits only offsets that we have stored: soon after, on a rebalance and on closing.
_COMMITTING = {"enable.auto.offset.store": False, "enable.auto.commit": True, "auto.commit.interval.ms": 250}


@dataclass(frozen=True, slots=True)
class Received:
    source: Stream
    message: Message


class Consumers:
    def __init__(self, sources: Sequence[Stream], settings: WorkerSettings) -> None:
        self._settings = settings
        self._live = [source for source in sources if not source.backfill]
        self._backfill = [source for source in sources if source.backfill]
        self._consumers: dict[str, Consumer] = {}
        self._reports_unconnected: Counter[str] = Counter()
        for source in sources:
            watching = {"stats_cb": partial(self._read_statistics, source.name)}
            self._consumers[source.name] = connect(Consumer, _DEFAULTS | source.kafka | _COMMITTING | watching)
        for source in sources:
            self._consumers[source.name].subscribe(source.topics)

    def close(self) -> None:
        for consumer in self._consumers.values():
            consumer.close()

    @property
    def outage(self) -> str | None:
        """A consumer that cannot connect or log in raises nothing: it just gets no messages."""
        lost = [name for name, reports in self._reports_unconnected.items() if reports >= _REPORTS_TO_OUTAGE]
        return f"no connection to Kafka for the streams {', '.join(lost)}" if lost else None

    def _read_statistics(self, source: str, text: str) -> None:
        statistics = json.loads(text)
        is_connected = any(broker["state"] == "UP" for broker in statistics["brokers"].values())
        self._reports_unconnected[source] = 0 if is_connected else self._reports_unconnected[source] + 1
        metrics.LAG.labels(source).set(_lag(statistics))

    def poll(self) -> list[Received]:
        """One batch, bounded in count, bytes and time. It is empty if nothing came for a moment."""
        batch: list[Received] = []
        size_bytes = 0
        deadline = time.monotonic() + _IDLE_RETURN_S
        while (room := self._settings.batch_size - len(batch)) and size_bytes < MAX_BATCH_BYTES:
            taken = self._take(self._live, room) or self._take(self._backfill, room)
            if taken and not batch:
                deadline = time.monotonic() + self._settings.batch_wait_s
            batch += taken
            size_bytes += sum(len(received.message) for received in taken)
            if not taken:
                if time.monotonic() >= deadline:
                    break
                time.sleep(_IDLE_SLEEP_S)
        return batch

    def _take(self, sources: list[Stream], room: int) -> list[Received]:
        """Messages from the first of `sources` that has any, which then goes to the back of the queue."""
        for _ in range(len(sources)):
            sources.append(source := sources.pop(0))
            messages = self._consumers[source.name].consume(min(room, _TURN_MESSAGES), timeout=0)
            if taken := [Received(source, message) for message in messages if _is_data(source, message)]:
                return taken
        return []

    def commit(self, batch: Sequence[Received]) -> None:
        last = {(item.source.name, item.message.topic(), item.message.partition()): item.message for item in batch}
        for (source, topic, partition), message in last.items():
            try:
                self._consumers[source].store_offsets(message)
            except KafkaException as error:
                if error.args[0].code() not in (KafkaError._STATE, KafkaError._UNKNOWN_PARTITION):
                    raise
                log.info(
                    "a partition moved mid-batch; its new owner repeats the batch", topic=topic, partition=partition
                )


def _is_data(source: Stream, message: Message) -> bool:
    error = message.error()
    if error is None:
        return True
    if error.fatal():
        raise RochelobeError(f"the stream {source.name} cannot go on: {error.str()}")
    if error.code() != KafkaError._PARTITION_EOF:
        log.warning("Kafka reports a problem", stream=source.name, cause=error.str())
    return False


def _lag(statistics: dict[str, Any]) -> int:
    partitions = [part for topic in statistics["topics"].values() for part in topic["partitions"].values()]
    # Before a group's first commit librdkafka reports no lag, so count from the start of the partition.
    behind = [p["hi_offset"] - max(p["committed_offset"], p["lo_offset"], 0) for p in partitions if p["desired"]]
    return sum(max(count, 0) for count in behind)
