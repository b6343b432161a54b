"""A message that cannot be read is kept whole, with its reason and origin in headers."""

from collections.abc import Iterator
from itertools import chain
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
_CUT = "cut_from_bytes"
_ALWAYS_WHOLE_BYTES = 1_000_000  # what any topic takes unless it is set up wrongly
_STUB_BYTES, _STUB_NOTES = 1000, 20


def dead_letter(config: Config, received: Received, reason: str) -> Outgoing:
    message = received.message
    origin = {
        "stream": received.source.name,
        "topic": message.topic(),
        "partition": message.partition(),
        "offset": message.offset(),
    }
    # One that was re-driven and failed again keeps its first origin.
    labels = origin | {"reason": ""} | notes(message) | {"reason": reason}
    ours: Headers = [(_PREFIX + name, str(value).encode(errors="replace")) for name, value in labels.items()]
    headers = [(name, value) for name, value in _headers(message) if not name.startswith(_PREFIX)] + ours
    value, key = message.value(), message.key()
    # Kafka limits a message's size after compression, so one that came through a small topic may fit in none.
    size_bytes = sum(len(part or b"") for part in (value, key, *chain(*headers)))
    note: Headers = [(_PREFIX + _CUT, b"%d" % size_bytes)]
    stub = Outgoing(
        config.topics.dead_letter,
        (value or b"")[:_STUB_BYTES],
        None,
        [(n, v and v[:_STUB_BYTES]) for n, v in ours[:_STUB_NOTES]] + note,
    )
    return Outgoing(stub.topic, value, key, headers, if_too_large=stub if size_bytes > _ALWAYS_WHOLE_BYTES else None)


def list_dead_letters(config: Config) -> Iterator[dict[str, Any]]:
    """Those that have not been re-driven."""
    with observer(config.dead_letter_source.kafka) as consumer:
        for message in read_topics(consumer, [config.topics.dead_letter], start="committed", follow=False):
            yield notes(message) | {"size_bytes": len(message)}


def redrive(config: Config) -> int:
    """Hand the workers, as backfill, every whole dead letter that has not been re-driven. Returns how many."""
    create_topics(config)
    publisher = Publisher(config)
    count = 0
    with observer(config.dead_letter_source.kafka) as consumer:
        letters = read_topics(consumer, [config.topics.dead_letter], start="committed", follow=False)
        for batch in chunked(letters, _REDRIVE_BATCH):
            whole = [message for message in batch if _CUT not in notes(message)]
            publisher.add(Outgoing(config.topics.alerts_backfill, m.value(), m.key(), _headers(m)) for m in whole)
            publisher.deliver()
            for last in {message.partition(): message for message in batch}.values():
                consumer.commit(message=last, asynchronous=False)
            count += len(whole)
    return count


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
