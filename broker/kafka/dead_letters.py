"""A message that cannot be read is kept whole, with its reason and origin in headers."""

from collections.abc import Iterator
from typing import Any, cast

from confluent_kafka import Message
from more_itertools import chunked

from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import create_topics, observer
from rochelobe.broker.kafka.consumers import Received
from rochelobe.broker.kafka.publisher import Headers, Outgoing, Publisher
from rochelobe.broker.kafka.subscriber import read_topics

_PREFIX = "rochelobe."
_REDRIVE_BATCH = 50


def dead_letter(config: Config, received: Received, reason: str) -> Outgoing:
    message = received.message
    origin = {
        "stream": received.source.name,
        "topic": message.topic(),
        "partition": message.partition(),
        "offset": message.offset(),
    }
    # One that was re-driven and failed again keeps its first origin.
    labels = origin | notes(message) | {"reason": reason}
    headers: Headers = [(name, value) for name, value in _headers(message) if not name.startswith(_PREFIX)]
    headers += [(_PREFIX + name, str(value).encode(errors="replace")) for name, value in labels.items()]
    return Outgoing(config.topics.dead_letter, message.value(), message.key(), headers)


def list_dead_letters(config: Config) -> Iterator[dict[str, Any]]:
    """Those that have not been re-driven."""
    with observer(_redrive_group(config)) as consumer:
        for message in read_topics(consumer, [config.topics.dead_letter], start="committed", follow=False):
            yield notes(message) | {"size_bytes": len(message)}


def redrive(config: Config) -> int:
    """Hand the workers, as backfill, every dead letter that has not been re-driven. Returns how many."""
    create_topics(config)
    publisher = Publisher(config)
    count = 0
    with observer(_redrive_group(config)) as consumer:
        letters = read_topics(consumer, [config.topics.dead_letter], start="committed", follow=False)
        for batch in chunked(letters, _REDRIVE_BATCH):
            publisher.add(Outgoing(config.topics.alerts_backfill, m.value(), m.key(), _headers(m)) for m in batch)
            publisher.deliver()
            for last in {message.partition(): message for message in batch}.values():
                consumer.commit(message=last, asynchronous=False)
            count += len(batch)
    return count


def _redrive_group(config: Config) -> dict[str, Any]:
    return config.kafka | {"group.id": f"{config.kafka.get('group.id', config.namespace)}.dead_letter"}


def _headers(message: Message) -> Headers:
    try:
        return cast(Headers, message.headers() or [])
    except (SystemError, UnicodeDecodeError):  # confluent-kafka cannot hand over a name that is not UTF-8
        return []


def notes(message: Message) -> dict[str, str]:
    return {
        name.removeprefix(_PREFIX): value.decode(errors="replace")
        for name, value in _headers(message)
        if name.startswith(_PREFIX) and isinstance(value, bytes)
    }
