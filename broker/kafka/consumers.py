"""Batches from several clusters, live streams first, with offsets that move only when told to."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from rochelobe.broker import metrics
from rochelobe.broker.config import Stream, WorkerSettings
from rochelobe.broker.kafka.clients import connect, kafka_outages
from rochelobe.broker.kafka.cluster import Cluster, Place
from rochelobe.broker.kafka.positions import Position, Start, find_start, group_of, mark_name, report
from rochelobe.broker.logs import log
from rochelobe.broker.outage import Patiently
from rochelobe.schemas.errors import RochelobeError

MAX_BATCH_BYTES = 64 << 20

_TURN_MESSAGES = 25  # from one source before the next has its turn; they are decoded while still in the cache
_IDLE_SLEEP_S = 0.01
_IDLE_RETURN_S = 0.2
_CHECK_TIMEOUT_S = 5
_GROUP_ENDS_S = 1
_DEFAULTS = {
    "auto.offset.reset": "earliest",  # or the start of each night's new topic would be missed
    "topic.metadata.refresh.interval.ms": 30_000,
    "queued.max.messages.kbytes": 16 << 10,
    "fetch.max.bytes": 16 << 20,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
}
# librdkafka commits only offsets that we have stored: soon after, on a rebalance and on closing.
_COMMITTING = {
    "enable.auto.offset.store": False,
    "enable.auto.commit": True,
    "auto.commit.interval.ms": 250,
    "enable.partition.eof": True,  # shows where an idle partition stands, and passes over aborted transactions
}
_DENIALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_UNPACKING_FAILED = (KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG)
_MOVED = (KafkaError._STATE, KafkaError._UNKNOWN_PARTITION)

Marks = Callable[[], Mapping[str, int]]


@dataclass(slots=True)
class Received:
    source: Stream
    message: Message


@dataclass(slots=True)
class Batch:
    room: int  # for more messages
    deadline_s: float  # after which it waits for no more
    unread: deque[Received] = field(default_factory=deque)
    n_messages: int = 0
    size_bytes: int = 0
    polling_s: float = 0
    ends: dict[tuple["Reader", Place], Position] = field(default_factory=dict)
    n_lost: int = 0
    is_read_again: bool = False

    @property
    def marks(self) -> dict[str, int]:
        return {mark_name(group_of(r.source), place, end.topic_id): end.offset for (r, place), end in self.ends.items()}


class Reader:
    """One stream's consumer, which goes back wherever Redis lacks what was committed or a topic was made again."""

    def __init__(self, source: Stream, marks: Marks, patiently: Patiently) -> None:
        self.source = source
        self.cluster = Cluster(source.kafka, _CHECK_TIMEOUT_S)
        self._marks = marks
        self._patiently = patiently
        self._positions: dict[Place, Position] = {}  # of the partitions that have been checked since they were assigned
        self._in_doubt: set[Place] = set()
        self._denials: dict[str | None, str] = {}
        self._is_closing = False
        self._consumer = connect(Consumer, _DEFAULTS | source.kafka | _COMMITTING)
        self._consumer.subscribe(source.topics, on_assign=self._on_assign, on_revoke=self._forget)

    def close(self) -> None:
        self._consumer.consume(_TURN_MESSAGES, timeout=0)  # takes an assignment that is waiting
        self._is_closing = True
        self._consumer.close()

    def check(self) -> str | None:
        """What keeps the stream from being read, if anything. Safe on another thread."""
        positions, spans = self._positions.copy(), self.cluster.spans(self.source.matches)
        ours = {place: span for place, span in spans.items() if place in positions}
        self._in_doubt.update([place for place, span in ours.items() if span.topic_id != positions[place].topic_id])
        if denials := list(self._denials.values()):
            return denials[0]
        metrics.LAG.labels(self.source.name).set(self.cluster.backlog(ours)[0])
        found = {topic for topic, _ in spans}
        missing = [name for name in self.source.topics if not found or not (name.startswith("^") or name in found)]
        if missing and not self.source.is_ours:
            return f"no topic matches {', '.join(missing)}, or we may not see it"
        return None

    def doubt_positions(self) -> None:
        self._in_doubt.update(self._positions)

    def take(self, batch: Batch) -> list[Received]:
        if in_doubt := self._in_doubt.copy():
            self._align(batch, {place: self._positions[place].offset for place in in_doubt & self._positions.keys()})
            self._in_doubt -= in_doubt
        if not (events := self._consumer.consume(min(batch.room, _TURN_MESSAGES), timeout=0)):
            return []
        runs: dict[Place, list[Message]] = {}
        broken: dict[Place, int] = {}
        for message in events:
            if (place := (message.topic() or "", message.partition() or 0)) in broken:
                continue
            if (error := message.error()) is None or error.code() == KafkaError._PARTITION_EOF:
                runs.setdefault(place, []).append(message)
            else:
                self._note(message, error)
                broken |= {place: message.offset() or 0} if error.code() in _UNPACKING_FAILED else {}
        firsts = {place: at for place, at in broken.items() if place not in self._positions}
        firsts |= {place: run[0].offset() or 0 for place, run in runs.items()}
        moved = self._align(batch, {place: at for place, at in firsts.items() if self._is_unexpected(place, at)})
        taken = [m for place in runs if place not in moved for m in self._pass(batch, place, runs)]
        for place in (broken.keys() & self._positions.keys()) - moved:
            self._step_over(batch, place)
        return [Received(self.source, message) for message in taken]

    def _step_over(self, batch: Batch, place: Place) -> None:
        """A message that Kafka's client cannot unpack never reaches us, so it can be no dead letter."""
        known = self._positions[place]
        end = known._replace(offset=known.offset + 1)
        if self._patiently(self._seek, end.as_commit(place)):
            log.error(
                "a message cannot be unpacked, and is passed over",
                topic=place[0],
                partition=place[1],
                offset=known.offset,
            )
            metrics.LOST.labels(self.source.name).inc()
            batch.n_lost += 1
            self._positions[place] = batch.ends[self, place] = end

    def commit(self, place: Place, end: Position) -> None:
        try:
            self._consumer.store_offsets(offsets=[end.as_commit(place)])
        except KafkaException as error:
            if error.args[0].code() not in _MOVED:
                raise
            log.info("a partition moved mid-batch; its new owner repeats the batch", topic=place[0], partition=place[1])

    def _is_unexpected(self, place: Place, offset: int) -> bool:
        return place not in self._positions or offset < self._positions[place].offset

    def _pass(self, batch: Batch, place: Place, runs: Mapping[Place, list[Message]]) -> list[Message]:
        """The messages among a partition's events, with its position moved past them."""
        for subject in (place[0], None) if self._denials else ():
            self._denials.pop(subject, None)
        messages = [message for message in runs[place] if not message.error()]
        if known := self._positions.get(place):  # if not, its topic has just been deleted
            last = runs[place][-1]
            end = known._replace(offset=(last.offset() or 0) + (not last.error()))
            if (n_skipped := end.offset - known.offset - len(messages)) > 0:  # as transactions and compaction do too
                first_kept = self._consumer.get_watermark_offsets(TopicPartition(*place), cached=True)[0]
                self._count(batch, place, known, Start(end, max(min(first_kept - known.offset, n_skipped), 0), 0))
            if end != known:
                self._positions[place] = batch.ends[self, place] = end
        return messages

    def _align(self, batch: Batch, offsets: Mapping[Place, int]) -> set[Place]:
        """Check the partitions that stand at these offsets. Returns those that had to go back."""
        if not offsets:
            return set()
        spans = self._patiently(self.cluster.spans, {topic for topic, _ in offsets}.__contains__)
        commits = self._patiently(self.cluster.committed, offsets.keys() & spans.keys())
        marks, moved = self._patiently(self._marks), set()
        for place in offsets.keys() - spans.keys():
            self._positions.pop(place, None)  # so that it is checked at its next message
        for place in offsets.keys() & spans.keys():
            known = self._positions.get(place) or (Position.of(commits[place]) if place in commits else None)
            start = find_start(self.source, place, spans[place], marks, known, offsets[place])
            if start.position.offset < offsets[place]:
                moved.add(place)
                if not self._patiently(self._seek, start.position.as_commit(place)):
                    continue
            if known and start.position.offset < known.offset:
                self._commit_backwards(place, start.position)
            self._count(batch, place, known, start)
            self._positions[place] = batch.ends[self, place] = start.position
        return moved

    def _seek(self, target: TopicPartition) -> bool:
        """False if the partition is no longer ours."""
        with kafka_outages():
            if is_ours := target in self._consumer.assignment():
                self._consumer.seek(target)
        return is_ours

    def _commit_backwards(self, place: Place, position: Position) -> None:
        """By itself librdkafka commits only forwards, which would hide the lag."""
        self.commit(place, position)
        self._consumer.commit(offsets=[position.as_commit(place)], asynchronous=True)

    def _count(self, batch: Batch, place: Place, known: Position | None, start: Start) -> None:
        report(self.source, place, known, start)
        batch.n_lost += start.n_lost
        batch.is_read_again |= start.n_again > 0

    def _note(self, message: Message, error: KafkaError) -> None:
        if error.fatal() or error.code() == KafkaError._FATAL:
            raise RochelobeError(f"the stream {self.source.name} cannot go on: {error.str()}")
        if error.code() in _DENIALS:
            self._denials[message.topic()] = error.str()
        log.warning("Kafka reports a problem", stream=self.source.name, cause=error.str())

    def _on_assign(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        if self._is_closing:
            # librdkafka ends the group without waiting for this callback, after which the client asks the group for
            # its protocol. Asked at the very moment of the end, it never answers; asked later, it refuses at once.
            time.sleep(_GROUP_ENDS_S)
        self._denials.clear()
        self._forget(consumer, partitions)

    def _forget(self, _: Any, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            self._positions.pop((partition.topic, partition.partition), None)


class Consumers:
    def __init__(self, readers: Sequence[Reader], settings: WorkerSettings) -> None:
        self._settings = settings
        self._live = [reader for reader in readers if not reader.source.backfill]
        self._backfill = [reader for reader in readers if reader.source.backfill]

    def poll(self) -> Batch:
        """The beginning of a batch. It has no messages if none came for a moment."""
        batch = Batch(self._settings.batch_size, time.monotonic() + _IDLE_RETURN_S)
        self._take_turn(batch)
        batch.deadline_s = time.monotonic() + self._settings.batch_wait_s
        return batch

    def messages(self, batch: Batch) -> Iterator[Received]:
        """Its unread messages, and more up to its bounds in count, bytes and time. Only a few are held at once."""
        while batch.unread or self._take_turn(batch):
            yield batch.unread.popleft()

    def _take_turn(self, batch: Batch) -> bool:
        started_s = time.monotonic()
        while batch.room and batch.size_bytes < MAX_BATCH_BYTES:
            if taken := _take(self._live, batch) or _take(self._backfill, batch):
                batch.unread += taken
                batch.room, batch.n_messages = batch.room - len(taken), batch.n_messages + len(taken)
                batch.size_bytes += sum([len(received.message) for received in taken])
                break
            if time.monotonic() >= batch.deadline_s:
                break
            time.sleep(_IDLE_SLEEP_S)
        batch.polling_s += time.monotonic() - started_s
        return bool(batch.unread)

    def commit(self, batch: Batch) -> None:
        for (reader, place), end in batch.ends.items():
            reader.commit(place, end)


def _take(readers: list[Reader], batch: Batch) -> list[Received]:
    """Messages from the first of `readers` that has any, which then goes to the back of the queue."""
    for _ in range(len(readers)):
        readers.append(reader := readers.pop(0))
        if taken := reader.take(batch):
            return taken
    return []
