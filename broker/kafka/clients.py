"""Kafka clients from the user's settings, and what we ask of a cluster's topics."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import tenacity
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    ResourceType,
)

from rochelobe.broker.config import Config, Stream
from rochelobe.broker.logs import kafka_log, log
from rochelobe.broker.outage import OutageError
from rochelobe.schemas.errors import RochelobeError

TIMEOUT_S = 15
MAX_KAFKA_MESSAGE_BYTES = 100 << 20  # more than a consumer accepts by default, so whatever we read fits a dead letter
DEAD_LETTER_RETENTION_DAYS = 90

# What a cluster answers for a moment after a topic is made or a leader moves.
_PASSING_ERRORS = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
)

_Client = TypeVar("_Client", Consumer, Producer, AdminClient)

# One [kafka] table serves every kind of client, and librdkafka warns of each setting meant for another kind.
kafka_log.addFilter(lambda record: "CONFWARN" not in record.getMessage())


def connect(kind: Callable[[dict[str, Any]], _Client], settings: Mapping[str, Any]) -> _Client:
    try:
        return kind({"client.id": "rochelobe", "logger": kafka_log, "log.connection.close": False, **settings})
    except KafkaException as error:
        raise RochelobeError(f"a Kafka setting is wrong: {error.args[0].str()}") from None


@contextmanager
def kafka_outages() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise OutageError(f"Kafka: {error.args[0].str()}") from error


@contextmanager
def observer(settings: Mapping[str, Any]) -> Iterator[Consumer]:
    """A consumer that joins no group and commits nothing."""
    defaults = {"group.id": "rochelobe.observer", "auto.offset.reset": "earliest"}
    with kafka_outages(), closing(connect(Consumer, {**defaults, **settings, "enable.auto.commit": False})) as consumer:
        yield consumer


def _is_passing(error: BaseException) -> bool:
    return isinstance(error, KafkaException) and error.args[0].code() in _PASSING_ERRORS


_settling = tenacity.retry(
    retry=tenacity.retry_if_exception(_is_passing),
    wait=tenacity.wait_fixed(0.1),
    stop=tenacity.stop_after_delay(TIMEOUT_S),
    reraise=True,
)


@_settling
def watermarks(consumer: Consumer, partition: TopicPartition) -> tuple[int, int]:
    """The first offset that is kept, and the one after the last."""
    return consumer.get_watermark_offsets(partition, timeout=TIMEOUT_S)


@_settling
def committed(consumer: Consumer, found: list[TopicPartition]) -> list[TopicPartition]:
    return consumer.committed(found, timeout=TIMEOUT_S) if found else []


def partitions(consumer: Consumer, wanted: Callable[[str], bool]) -> list[TopicPartition]:
    try:
        topics = consumer.list_topics(timeout=TIMEOUT_S).topics
    finally:
        consumer.poll(0)  # passes on librdkafka's log, which says why a cluster cannot be reached
    return [TopicPartition(name, number) for name in topics if wanted(name) for number in topics[name].partitions]


def lag(consumer: Consumer, source: Stream) -> int:
    """Messages of `source` that the group of `consumer` has yet to commit."""
    behind = 0
    with kafka_outages():
        for partition in committed(consumer, partitions(consumer, source.matches)):
            first, end = watermarks(consumer, partition)
            behind += max(end - max(partition.offset, first), 0)
    return behind


def create_topics(config: Config) -> None:
    """Make those of our topics that are missing, and see that any message we can read fits where it may go."""
    if not config.output.create_topics:
        return
    topics = config.topics
    roomy = {"max.message.bytes": str(MAX_KAFKA_MESSAGE_BYTES)}
    settings = dict.fromkeys((topics.spectra, topics.spectra_backfill, topics.alerts_backfill), roomy)
    for topic in (*topics.tags, *config.filter_topics.values()):
        settings[topic] = {
            "cleanup.policy": "delete",
            "retention.ms": "-1",
        }  # compaction would keep a late, old revision
    settings[topics.dead_letter] = roomy | {"retention.ms": str(DEAD_LETTER_RETENTION_DAYS * 86_400_000)}
    with observer(config.kafka) as consumer:
        existing = {partition.topic for partition in partitions(consumer, settings.__contains__)}
    admin = connect(AdminClient, config.kafka)
    missing = [NewTopic(name, config.output.partitions, config=settings[name]) for name in settings.keys() - existing]
    with kafka_outages():
        for name, created in admin.create_topics(missing, request_timeout=TIMEOUT_S).items() if missing else ():
            error = created.exception()
            if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                remedy = "create it yourself, or set create_topics = false under [output]"
                raise RochelobeError(f"cannot create the topic {name} ({error.args[0].str()}): {remedy}")
        if topics.dead_letter in existing:
            _raise_size_limit(admin, topics.dead_letter)


def _raise_size_limit(admin: AdminClient, topic: str) -> None:
    limit = ConfigEntry("max.message.bytes", str(MAX_KAFKA_MESSAGE_BYTES), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[limit])
    if error := admin.incremental_alter_configs([resource], request_timeout=TIMEOUT_S)[resource].exception():
        log.warning("cannot set max.message.bytes; see that it is large enough", topic=topic, cause=str(error))
