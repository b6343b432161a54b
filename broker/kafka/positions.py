"""Where a partition must be read from, given what its group has committed and what Redis is known to reflect."""

from collections.abc import Mapping
from typing import NamedTuple

from confluent_kafka import TopicPartition

from rochelobe.broker import metrics
from rochelobe.broker.config import Stream
from rochelobe.broker.kafka.cluster import Place, Span
from rochelobe.broker.logs import log

# In the ledger if Redis was found to have lost tags, and held no marks to say since when.
TRUST_NO_COMMIT = "trust no commit"

_OURS = "rochelobe:"  # begins the note on each of our commits; an operator's and the first release's have none


class Position(NamedTuple):
    offset: int
    topic_id: str | None  # None if the commit is not ours

    @classmethod
    def of(cls, commit: TopicPartition) -> "Position":
        note = commit.metadata or ""
        return cls(commit.offset, note.removeprefix(_OURS) if note.startswith(_OURS) else None)

    def as_commit(self, place: Place) -> TopicPartition:
        return TopicPartition(*place, self.offset, f"{_OURS}{self.topic_id}")


class Start(NamedTuple):
    position: Position
    n_lost: int  # messages that Redis lacks and Kafka no longer holds
    n_again: int  # messages that were committed, and must be read again


def mark_name(reader: str, place: Place, topic_id: str | None) -> str:
    """In the ledger, of the offset before which Redis reflects every message."""
    return f"{reader} {place[0]} {topic_id} {place[1]}"


def group_of(source: Stream) -> str:
    return str(source.kafka["group.id"])


def find_start(
    source: Stream, place: Place, span: Span, marks: Mapping[str, int], known: Position | None, at: int
) -> Start:
    """`known` is how far the partition is taken to have been read, and `at` where a consumer would go on."""
    mark = marks.get(mark_name(group_of(source), place, span.topic_id))
    is_remade = known is not None and known.topic_id not in (None, span.topic_id)
    if known is None:
        needed = at if mark is None else mark
    elif known.topic_id is None:
        needed = 0 if mark is None and TRUST_NO_COMMIT in marks else known.offset
    else:
        needed = 0 if is_remade else min(known.offset, mark or 0)
    offset = min(max(needed, span.first), at)
    n_again = max(known.offset - offset, 0) if known and not is_remade else 0
    return Start(Position(offset, span.topic_id), max(min(span.first, at) - needed, 0), n_again)


def report(source: Stream, place: Place, known: Position | None, start: Start) -> None:
    where = {"stream": source.name, "topic": place[0], "partition": place[1]}
    if known and known.topic_id not in (None, start.position.topic_id):
        log.error("a topic was deleted and made again: whatever the old one held unread is gone", **where)
    if start.n_again:
        log.warning("Redis is older than the committed offsets: reading again", messages=start.n_again, **where)
    if start.n_lost:
        log.error("messages that Redis lacks have left Kafka: replay their nights", messages=start.n_lost, **where)
        metrics.LOST.labels(source.name).inc(start.n_lost)
