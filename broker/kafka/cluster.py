"""What a Kafka cluster holds, and how far a consumer group has read it, in a few requests for any number of topics."""

import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ClusterMetadata  # type: ignore[attr-defined]

from rochelobe.broker.config import Stream
from rochelobe.broker.kafka.clients import TIMEOUT_S, connect, kafka_outages, settling

Place = tuple[str, int]  # topic and partition


class Span(NamedTuple):
    topic_id: str  # new whenever a topic is made again
    first: int  # the first offset that is kept
    end: int  # and the one after the last


class Cluster:
    """Each method raises OutageError if the cluster does not answer in time."""

    def __init__(self, settings: Mapping[str, Any], timeout_s: float = TIMEOUT_S) -> None:
        self._admin = connect(AdminClient, settings)
        # The admin client's own requests for offsets can crash the process if a broker dies meanwhile.
        outside = {"group.id": "rochelobe.observer", **settings, "enable.auto.commit": False}
        self._consumer, self._lock = connect(Consumer, outside), threading.Lock()
        self._timeout_s = timeout_s
        self._settled = settling(timeout_s)

    def topics(self) -> list[str]:
        """Those that we are allowed to see."""
        with kafka_outages():
            return list(self._metadata().topics)

    def spans(self, wanted: Callable[[str], bool]) -> dict[Place, Span]:
        with kafka_outages():
            return self._settled(self._spans, wanted)

    def committed(self, places: Collection[Place]) -> dict[Place, TopicPartition]:
        """Of those places where the group in our settings has an offset."""
        asked = [TopicPartition(*place) for place in places]
        with kafka_outages():
            answers = self._settled(self._ask, self._consumer.committed, asked) if asked else []
        return {(p.topic, p.partition): p for p in answers if p.offset >= 0}

    def backlog(self, spans: Mapping[Place, Span]) -> tuple[int, int]:
        """Messages that the group has yet to commit, and those that left Kafka before it did."""
        committed = self.committed(spans)
        read = [(committed[place].offset if place in committed else span.first, span) for place, span in spans.items()]
        behind = sum(max(span.end - max(offset, span.first), 0) for offset, span in read)
        return behind, sum(max(span.first - offset, 0) for offset, span in read)

    def lag(self, source: Stream) -> int:
        return self.backlog(self.spans(source.matches))[0]

    def _metadata(self) -> ClusterMetadata:
        try:
            return self._admin.list_topics(timeout=self._timeout_s)
        finally:
            self._admin.poll(0)  # passes on librdkafka's log, which says why a cluster cannot be reached

    def _spans(self, wanted: Callable[[str], bool]) -> dict[Place, Span]:
        metadata = self._metadata()
        topics = [name for name in metadata.topics if wanted(name)]
        places = [(name, number) for name in topics for number in metadata.topics[name].partitions]
        if not places:
            return {}
        ids = dict.fromkeys(topics, "")
        if metadata.controller_id in (-1, *metadata.brokers):  # the demo's cluster has no controller, and no ids
            described = self._admin.describe_topics(TopicCollection(topics), request_timeout=self._timeout_s)
            ids = {name: str(future.result().topic_id) for name, future in described.items()}
        first, end = (self._offsets(places, which) for which in (OFFSET_BEGINNING, OFFSET_END))
        return {place: Span(ids[place[0]], first[place], end[place]) for place in places}

    def _offsets(self, places: Collection[Place], which: int) -> dict[Place, int]:
        answers = self._ask(self._consumer.offsets_for_times, [TopicPartition(*place, which) for place in places])
        return {(p.topic, p.partition): p.offset for p in answers}

    def _ask(self, request: Callable[..., list[TopicPartition]], asked: list[TopicPartition]) -> list[TopicPartition]:
        with self._lock:
            self._consumer.poll(0)  # passes on its log
            answers = request(asked, timeout=self._timeout_s)
        if error := next((p.error for p in answers if p.error), None):
            raise KafkaException(error)
        return answers
