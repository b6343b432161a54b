"""Fink's Data Transfer: a message's key is only its topic's name, and the schema is the key in a second topic."""

import re
import threading
import time
from collections.abc import Sequence
from functools import lru_cache

from confluent_kafka import Message

from rochelobe.broker.config import Stream
from rochelobe.broker.kafka.clients import TIMEOUT_S, observer, partitions
from rochelobe.broker.kafka.consumers import Received
from rochelobe.broker.kafka.subscriber import read_topics
from rochelobe.broker.outage import OutageError
from rochelobe.schemas.alerts.messages import is_schema
from rochelobe.schemas.errors import UnreadableError

_JOB = re.compile(rb"(?:ftransfer|fxmatch)_[A-Za-z0-9._-]{1,230}")
_SCHEMA_ENDING = "_schema"
_ASK_AGAIN_S = 10

_found: dict[str, bytes] = {}


def is_announcement(message: Message) -> bool:
    """A pattern that takes in every job also takes in their schemas' topics."""
    return (message.topic() or "").endswith(_SCHEMA_ENDING) and is_schema(message.key())


def key_with_schema(received: Received, streams: Sequence[Stream]) -> bytes | None:
    """The key as Fink's livestream would have sent it. Any other message's key is left as it is."""
    key = received.message.key()
    if not key or not _JOB.fullmatch(key):
        return key
    if (job := key.decode()) not in _found:
        # A dead letter that is re-driven comes from our own cluster, and so needs the stream that first brought it.
        source = next((stream for stream in (received.source, *streams) if stream.matches(job)), received.source)
        topic = job + _SCHEMA_ENDING
        if not (schema := _read_schema(tuple(source.kafka.items()), topic, time.time() // _ASK_AGAIN_S)):
            raise UnreadableError(f"it is from Fink's Data Transfer, but {topic} is missing or holds no schema")
        _found[job] = schema
    return _found[job]


@lru_cache(maxsize=64)
def _read_schema(settings: tuple[tuple[str, object], ...], topic: str, _period: float) -> bytes | None:
    """Cached for a period, so that a job without a schema does not cost a connection for every message."""
    with observer(dict(settings)) as consumer:
        if not partitions(consumer, topic.__eq__):
            return None
        timer = threading.Timer(TIMEOUT_S, lambda: None)
        timer.start()
        try:
            messages = read_topics(consumer, [topic], "earliest", follow=False, stop=timer.finished)
            schema = next(filter(is_schema, (message.key() for message in messages)), None)
            if not schema and timer.finished.is_set():
                raise OutageError(f"Kafka: {topic} gave no schema within {TIMEOUT_S} s")
            return schema
        finally:
            timer.cancel()
