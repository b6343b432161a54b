"""Kafka clients from the user's settings, and what we ask of a cluster's topics."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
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

from rochelobe.broker.config import Config
from rochelobe.broker.logs import kafka_log, log
from rochelobe.broker.outage import OutageError
from rochelobe.schemas.errors import RochelobeError

TIMEOUT_S = 15
MAX_KAFKA_MESSAGE_BYTES = 100 << 20
# What a topic is asked to take: managed services refuse the first, and Kafka's default is the last.
TOPIC_MESSAGE_BYTES = (MAX_KAFKA_MESSAGE_BYTES, 8 << 20, 1 << 20)
DEAD_LETTER_RETENTION_DAYS = 90

# What a cluster answers for a moment after a topic is made or a leader moves.
_PASSING_ERRORS = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
)

_REFUSED_SETTING = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)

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


def settling(timeout_s: float = TIMEOUT_S) -> tenacity.Retrying:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_passing),
        wait=tenacity.wait_fixed(0.1),
        stop=tenacity.stop_after_delay(timeout_s),
        reraise=True,
    )


def watermarks(consumer: Consumer, partition: TopicPartition) -> tuple[int, int]:
    """The first offset that is kept, and the one after the last."""
    return settling()(consumer.get_watermark_offsets, partition, timeout=TIMEOUT_S)


def committed(consumer: Consumer, found: list[TopicPartition]) -> list[TopicPartition]:
    return settling()(consumer.committed, found, timeout=TIMEOUT_S) if found else []


def partitions(consumer: Consumer, wanted: Callable[[str], bool]) -> list[TopicPartition]:
    try:
        topics = consumer.list_topics(timeout=TIMEOUT_S).topics
    finally:
        consumer.poll(0)  # passes on librdkafka's log, which says why a cluster cannot be reached
    return [TopicPartition(name, number) for name in topics if wanted(name) for number in topics[name].partitions]


def create_topics(config: Config) -> None:
    """Make those of our topics that are missing, and see that any message we can read fits where it may go."""
    if not config.output.create_topics:
        return
    topics = config.topics
    # Compaction would keep a late, old revision.
    settings = {name: {"cleanup.policy": "delete", "retention.ms": "-1"} for name in config.output_topics}
    settings[topics.dead_letter] = {"retention.ms": str(DEAD_LETTER_RETENTION_DAYS * 86_400_000)}
    with observer(config.kafka) as consumer:
        existing = {partition.topic for partition in partitions(consumer, lambda _: True)}
    admin = connect(AdminClient, config.kafka)

    def create(name: str, size_bytes: int) -> BaseException | None:
        roomy = {} if name in config.output_topics else {"max.message.bytes": str(size_bytes)}
        topic = NewTopic(name, config.output.partitions, config=settings.get(name, {}) | roomy)
        return admin.create_topics([topic], request_timeout=TIMEOUT_S)[name].exception()

    def enlarge(size_bytes: int) -> BaseException | None:
        limit = ConfigEntry("max.message.bytes", str(size_bytes), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, topics.dead_letter, incremental_configs=[limit])
        return admin.incremental_alter_configs([resource], request_timeout=TIMEOUT_S)[resource].exception()

    missing = list({*topics.values(), *config.output_topics} - existing)
    with kafka_outages(), ThreadPoolExecutor(len(missing) + 1) as pool:
        for name, error in zip(missing, pool.map(_roomiest, [partial(create, name) for name in missing]), strict=True):
            if error and error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                remedy = "create it yourself, or set create_topics = false under [output]"
                raise RochelobeError(f"cannot create the topic {name} ({error.str()}): {remedy}")
        if topics.dead_letter in existing and (error := _roomiest(enlarge, TOPIC_MESSAGE_BYTES[:-1])):
            log.warning("cannot set max.message.bytes", topic=topics.dead_letter, cause=error.str())


def _roomiest(attempt: Callable[[int], BaseException | None], sizes_bytes: Sequence[int] = ()) -> KafkaError | None:
    """The outcome of the first size of message that the cluster's policy allows, or else of the last."""
    for size_bytes in sizes_bytes or TOPIC_MESSAGE_BYTES:
        failure = attempt(size_bytes)
        error: KafkaError | None = failure.args[0] if failure else None
        if not error or error.code() not in _REFUSED_SETTING:
            break
    return error
