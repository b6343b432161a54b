"""Writing to our own cluster. A message counts as sent only when Kafka's delivery report says so."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import MAX_KAFKA_MESSAGE_BYTES, connect
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.entries import Entry
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tag_kinds import TAG_KINDS

WITHDRAWN_HEADER = "rochelobe.withdrawn"

Headers = list[tuple[str, str | bytes | None]]

_DEFAULTS = {
    "message.max.bytes": MAX_KAFKA_MESSAGE_BYTES,
    "delivery.timeout.ms": 15_000,
    "topic.metadata.propagation.max.ms": 5000,
    "reconnect.backoff.max.ms": 2000,
}
_POLL_S = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Outgoing:
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers | None = None


def pending_tags(config: Config, entries: Sequence[Entry]) -> list[Outgoing]:
    topic_of = {kind.stored_as: config.topics[kind.name] for kind in TAG_KINDS.values()}
    return [
        Outgoing(topic, tag, entry.key.identity.encode(), [(WITHDRAWN_HEADER, b"true")] if is_withdrawn else None)
        for entry in entries
        for revision, tag in sorted(entry.pending_tags.items())
        for topic, is_withdrawn in ({topic_of[entry.key.kind]: False} | entry.routes(revision)).items()
    ]


class Publisher:
    def __init__(self, config: Config) -> None:
        self._producer = connect(Producer, _DEFAULTS | config.kafka | {"enable.idempotence": True})
        self._outbox: deque[Outgoing] = deque()
        self._failures: list[tuple[Outgoing, KafkaError]] = []

    def add(self, messages: Iterable[Outgoing]) -> None:
        self._outbox.extend(messages)

    def deliver(self) -> None:
        """Send all that was added. If this raises, what failed is kept for the next call."""
        while self._outbox:
            self._produce(self._outbox.popleft())
        while self._producer.flush(_POLL_S):  # in short waits, so that signals are heard
            pass
        failures, self._failures = self._failures, []
        self._outbox.extend(message for message, _ in failures)
        if failures:
            message, error = failures[0]
            raise OutageError(
                f"Kafka did not take {len(failures)} messages, the first for {message.topic}: {error.str()}"
            )

    def _produce(self, message: Outgoing) -> None:
        report = partial(self._report, message)
        try:
            self._producer.produce(
                message.topic, message.value, message.key, headers=message.headers, on_delivery=report
            )
        except BufferError:
            self._outbox.appendleft(message)
            self._producer.poll(_POLL_S)
        except KafkaException as error:
            if error.args[0].code() == KafkaError._FATAL:
                raise RochelobeError(f"the Kafka producer cannot go on: {error.args[0].str()}") from error
            report(error.args[0], None)

    def _report(self, message: Outgoing, error: KafkaError | None, _: Message | None) -> None:
        if error:
            self._failures.append((message, error))
