"""Writing to our own cluster. A message counts as sent only when Kafka's delivery report says so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import MAX_KAFKA_MESSAGE_BYTES, connect
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.entries import KIND_STORED_AS, Entry
from rochelobe.schemas.errors import RochelobeError

WITHDRAWN_HEADER = "rochelobe.withdrawn"

Headers = list[tuple[str, str | bytes | None]]

_DEFAULTS = {
    "message.max.bytes": MAX_KAFKA_MESSAGE_BYTES,
    "delivery.timeout.ms": 15_000,
    "topic.metadata.propagation.max.ms": 5000,
    "reconnect.backoff.max.ms": 2000,
}
_POLL_S = 0.1
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


@dataclass(frozen=True, slots=True, eq=False)
class Outgoing:
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers | None = None
    is_copy: bool = False  # sent only once the others are delivered, so that a tag's own topic never lacks it
    if_too_large: "Outgoing | None" = None


def pending_tags(config: Config, entries: Sequence[Entry]) -> list[Outgoing]:
    tags = []
    for entry in entries:
        for revision, tag in sorted(entry.pending_tags.items()):
            key = entry.key.identity.encode()
            tags.append(Outgoing(config.topics[KIND_STORED_AS[entry.key.kind].name], tag, key))
            for topic, is_withdrawn in entry.routes(revision).items():
                headers: Headers | None = [(WITHDRAWN_HEADER, b"true")] if is_withdrawn else None
                tags.append(Outgoing(topic, tag, key, headers, is_copy=True))
    return tags


class Publisher:
    def __init__(self, config: Config) -> None:
        # A topic that Kafka made by itself would keep its tags for only a week.
        defaults = _DEFAULTS | {"allow.auto.create.topics": not config.output.create_topics}
        self._producer = connect(Producer, defaults | config.kafka | {"enable.idempotence": True})
        self._outbox: list[Outgoing] = []
        self._failures: list[tuple[Outgoing, KafkaError]] = []

    def __len__(self) -> int:
        return len(self._outbox)

    def add(self, messages: Iterable[Outgoing]) -> None:
        self._outbox.extend(messages)

    def discard(self) -> None:
        self._outbox.clear()

    def deliver(self) -> None:
        """Send all that was added. If this raises, what failed is kept for the next call."""
        for are_copies in (False, True):
            failures = self._send([message for message in self._outbox if message.is_copy == are_copies])
            stand_ins = {m: m.if_too_large for m, error in failures if m.if_too_large and error.code() in _TOO_LARGE}
            refused = {message for message, _ in self._send(stand_ins.values())}
            failures = [(m, error) for m, error in failures if m not in stand_ins or stand_ins[m] in refused]
            self._outbox = [m for m, _ in failures] + [m for m in self._outbox if m.is_copy > are_copies]
            if failures:
                message, error = failures[0]
                raise OutageError(
                    f"Kafka did not take {len(failures)} messages, the first for {message.topic}: {error.str()}"
                )

    def _send(self, messages: Iterable[Outgoing]) -> list[tuple[Outgoing, KafkaError]]:
        self._failures = []
        for message in messages:
            while not self._produce(message):
                self._producer.poll(_POLL_S)
        while self._producer.flush(_POLL_S):  # in short waits, so that signals are heard
            pass
        return self._failures

    def _produce(self, message: Outgoing) -> bool:
        """False if the producer's queue is full."""
        report = partial(self._report, message)
        try:
            self._producer.produce(
                message.topic, message.value, message.key, headers=message.headers, on_delivery=report
            )
        except BufferError:
            return False
        except KafkaException as error:
            if error.args[0].code() == KafkaError._FATAL:
                raise RochelobeError(f"the Kafka producer cannot go on: {error.args[0].str()}") from error
            report(error.args[0], None)
        return True

    def _report(self, message: Outgoing, error: KafkaError | None, _: Message | None) -> None:
        if error:
            self._failures.append((message, error))
