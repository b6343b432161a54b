"""What a Kafka cluster holds, and how far a consumer group has read it, in a few requests for any number of topics."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from confluent_kafka import ConsumerGroupTopicPartitions, IsolationLevel, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ClusterMetadata, OffsetSpec  # type: ignore[attr-defined]

from rochelobe.broker.config import Stream
from rochelobe.broker.kafka.clients import TIMEOUT_S, connect, kafka_outages, settling

Place = tuple[str, int]  # topic and partition

_FIRST_AND_END = (OffsetSpec.earliest(), OffsetSpec.latest())  # type: ignore[no-untyped-call]


class Span(NamedTuple):
    topic_id: str  # new whenever a topic is made again
    first: int  # the first offset that is kept
    end: int  # and the one after the last


class Cluster:
    """Each method raises OutageError if the cluster does not answer in time."""

    def __init__(self, settings: Mapping[str, Any], timeout_s: float = TIMEOUT_S) -> None:
        self._admin = connect(AdminClient, settings)
        self._timeout_s = timeout_s
        self._settled = settling(timeout_s)

    def topics(self) -> list[str]:
        """Those that we are allowed to see."""
        with kafka_outages():
            return list(self._metadata().topics)

    def spans(self, wanted: Callable[[str], bool]) -> dict[Place, Span]:
        with kafka_outages():
            return self._settled(self._spans, wanted)

    def committed(self, source: Stream, places: Collection[Place]) -> dict[Place, TopicPartition]:
        """Of those places where the source's group has an offset."""
        if not places:
            return {}
        group = str(source.kafka["group.id"])
        asked = [ConsumerGroupTopicPartitions(group, [TopicPartition(*place) for place in places])]
        ask = self._admin.list_consumer_group_offsets
        with kafka_outages():
            answer = self._settled(lambda: ask(asked, request_timeout=self._timeout_s)[group].result())
        return {(p.topic, p.partition): p for p in answer.topic_partitions if p.offset >= 0}

    def backlog(self, source: Stream, spans: Mapping[Place, Span]) -> tuple[int, int]:
        """Messages that the source's group has yet to commit, and those that left Kafka before it did."""
        committed = self.committed(source, spans)
        read = [(committed[place].offset if place in committed else span.first, span) for place, span in spans.items()]
        behind = sum(max(span.end - max(offset, span.first), 0) for offset, span in read)
        return behind, sum(max(span.first - offset, 0) for offset, span in read)

    def lag(self, source: Stream) -> int:
        return self.backlog(source, self.spans(source.matches))[0]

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
        first, end = (self._offsets(places, which) for which in _FIRST_AND_END)
        return {place: Span(ids[place[0]], first[place], end[place]) for place in places}

    def _offsets(self, places: Collection[Place], which: OffsetSpec) -> dict[Place, int]:
        futures = self._admin.list_offsets(
            {TopicPartition(*place): which for place in places},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=self._timeout_s,
        )
        return {(p.topic, p.partition): future.result().offset for p, future in futures.items()}
