"""Kafka is the record of what was said: bring Redis up to it, so that no revision is ever used twice."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from confluent_kafka import KafkaException, Message
from more_itertools import chunked, map_reduce

from rochelobe.broker import metrics
from rochelobe.broker.config import Config, Stream
from rochelobe.broker.kafka.clients import observer
from rochelobe.broker.kafka.cluster import Cluster, Place, Span
from rochelobe.broker.kafka.positions import TRUST_NO_COMMIT, Position, find_start, group_of, mark_name, report
from rochelobe.broker.kafka.publisher import Publisher
from rochelobe.broker.kafka.subscriber import LEAN_READING, read_topics
from rochelobe.broker.kafka.subscription import Tag, read_tag
from rochelobe.broker.logs import log
from rochelobe.broker.state import sky_index
from rochelobe.broker.state.decisions import published, recovered
from rochelobe.broker.state.entries import (
    DECISION,
    LAST_TAG,
    OUTBURSTS,
    SPECTRUM,
    STAR,
    Change,
    Entry,
    Key,
    pending_fields,
)
from rochelobe.broker.state.store import Store
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.rows import is_withdrawn, kind_of
from rochelobe.schemas.tag_kinds import TAG_KINDS
from rochelobe.schemas.tags import identity_of

WRITTEN_AT = "written at"  # in the ledger: when a batch was last finished, in seconds since 1970
FORGET_TOPICS_AFTER_S = 7 * 86400  # a topic that is only hidden for a while would be read again without its marks

_MISSING = ":missing "  # before a mark's name: since when its topic has not been seen
_SKY_FORMAT = "sky format"
_TAGS = ":tags"  # no consumer group of ours has this name
_BATCH_SIZE = 500


class _Said(NamedTuple):
    key: Key
    tag: Tag
    value: bytes
    topic: str


def publish(store: Store, publisher: Publisher) -> None:
    """Unless Redis has lost writes: a revision that it forgot may be given to another tag."""
    if len(publisher):
        store.mark({})
        publisher.deliver()


class Recovery:
    """Every step can be repeated, and may run beside workers and other recoveries."""

    def __init__(self, config: Config, store: Store, beat: Callable[[], None] = lambda: None) -> None:
        self._config = config
        self._store = store
        self._beat = beat
        self._sky = sky_index.SkyIndex(store, config.worker.expiry_days)
        self._cluster = Cluster(config.kafka)
        self._filter_of = {topic: name for name, topic in config.filter_topics.items()}
        self._has_no_ledger = False
        self._n_recovered = 0
        self._last_batch: str | None = None
        self._last_found_whole: set[str] | None = None

    def begin(self) -> int:
        """Before any other write, and again after a loss. Returns how many tags Redis had forgotten."""
        self._store.enrol()
        marks = self._store.marks()
        self._has_no_ledger = _SKY_FORMAT not in marks
        if self._has_no_ledger:
            for name in self._store.names():
                self._beat()
                if name and name.startswith("sky1:"):
                    self._sky.convert(name)
        count = self.take_back_tags()
        self._store.mark({_SKY_FORMAT: sky_index.FORMAT_VERSION})
        self._has_no_ledger = False
        self._last_batch = time.strftime("%FT%TZ", time.gmtime(marks[WRITTEN_AT])) if WRITTEN_AT in marks else "none"
        if count:
            log.error("Redis had forgotten published tags", tags=count)
            self.report_loss()
        return count

    def report_loss(self) -> None:
        """Once for each beginning."""
        if self._last_batch:
            log.error(
                "Redis is older than Kafka: later epochs are gone unless Kafka has them", last_batch=self._last_batch
            )
            metrics.RECOVERIES.inc()
            self._last_batch = None

    def take_back_tags(self) -> int:
        """From where the ledger says that Redis reflects each tag topic. Returns how many it lacked."""
        self._n_recovered = 0
        self._read(self._config.topics.tags, self._adopt)
        self._read(self._filter_of, self._rejoin_filters)
        return self._n_recovered

    def forget_deleted_topics(self, sources: Sequence[Stream], topics: Collection[str]) -> None:
        """Drop the marks of one group's streams on topics long missing from these, as each night's soon is."""
        marks, now_s, group = self._store.marks(), int(time.time()), group_of(sources[0])
        topic_of = {name: parts[1] for name in marks if (parts := name.rsplit(" ", 3))[0] == group and len(parts) == 4}
        topic_of = {name: topic for name, topic in topic_of.items() if any(one.matches(topic) for one in sources)}
        missing_since_s = {name: marks.get(_MISSING + name, now_s) for name in topic_of if topic_of[name] not in topics}
        gone = {name for name, since_s in missing_since_s.items() if now_s - since_s >= FORGET_TOPICS_AFTER_S}
        waiting = {_MISSING + name: since_s for name, since_s in missing_since_s.items() if name not in gone}
        self._store.unmark([*gone, *({_MISSING + name for name in topic_of} & marks.keys()) - waiting.keys()])
        self._store.mark(waiting)

    def lost_topics(self, store: Store) -> dict[str, list[str]]:
        """Tag topics that have been deleted and not yet refilled, with their marks in the ledger."""
        spans = self._cluster.spans(self._config.output_topics.__contains__)
        current = {mark_name(_TAGS, place, span.topic_id) for place, span in spans.items()}
        if current == self._last_found_whole:  # spares reading the ledger
            return {}
        stale = map_reduce((n for n in store.marks().keys() - current if n.startswith(_TAGS)), lambda n: n.split()[1])
        lost = {topic: stale[topic] for topic in self._config.output_topics if topic in stale}
        self._last_found_whole = None if lost else current
        return lost

    def rewind_idle_groups(self) -> Counter[str]:
        """Move offsets back to what Redis reflects. Kafka refuses this while workers run, and they do it themselves."""
        counts: Counter[str] = Counter()
        for source in self._config.sources:
            cluster, marks = Cluster(source.kafka), self._store.marks()
            spans = cluster.spans(source.matches)
            with observer(source.kafka) as consumer:
                for place, commit in cluster.committed(spans).items():
                    known, span = Position.of(commit), spans[place]
                    start = find_start(source, place, span, marks, known, max(known.offset, span.first))
                    if start.position.offset == known.offset:
                        continue
                    report(source, place, known, start)
                    if start.n_again:
                        self.report_loss()
                    counts.update(again=start.n_again, lost=start.n_lost)
                    with suppress(KafkaException):
                        consumer.commit(offsets=[start.position.as_commit(place)], asynchronous=False)
                        self._store.finish([], {"lost": start.n_lost} if start.n_lost else {})
                        self._store.mark({mark_name(group_of(source), place, span.topic_id): start.position.offset})
        return counts

    def _read(self, topics: Collection[str], take: Callable[[Sequence[_Said]], None]) -> None:
        spans: dict[Place, Span] = self._cluster.spans(topics.__contains__) if topics else {}
        names = {place: mark_name(_TAGS, place, span.topic_id) for place, span in spans.items()}
        marks = self._store.marks()
        starts = {place: marks.get(name, 0) for place, name in names.items()}
        if n_gone := sum(max(span.first - starts[place], 0) for place, span in spans.items()):
            log.warning("tags left Kafka unchecked: if Redis lost them too, their revisions may recur", tags=n_gone)
        if any(span.end > max(starts[place], span.first) for place, span in spans.items()):
            with observer(LEAN_READING | self._config.kafka) as consumer:
                for messages in chunked(read_topics(consumer, topics, starts, follow=False), _BATCH_SIZE):
                    take(list(_tags_in(messages)))
                    ends = {(m.topic() or "", m.partition() or 0): (m.offset() or 0) + 1 for m in messages}
                    self._store.mark({names[place]: ends[place] for place in ends.keys() & names.keys()})
                    self._beat()
        self._store.mark({names[place]: span.end for place, span in spans.items()})

    def _adopt(self, said: Sequence[_Said]) -> None:
        by_key = map_reduce(said, lambda one: one.key)

        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            changes = {entry.key: change for entry in entries if (change := _brought_up(entry, by_key[entry.key]))}
            behind = [e.key for e in entries if max(one.tag["revision"] for one in by_key[e.key]) > e.decision.revision]
            if behind and self._has_no_ledger:
                self._store.mark({TRUST_NO_COMMIT: 1})
            self._n_recovered += len(behind)
            return changes

        self._place([tags[-1] for tags in by_key.values()])  # in a cluster, these may be on the node that was lost
        self._store.update(self._store.load(list(by_key)), DECISION, propose)

    def _place(self, said: Sequence[_Said]) -> None:
        """Restore what leads to these tags: places in the sky index, and the watch on a star's outbursts."""
        places = {
            one.key._replace(kind=STAR) if one.key.kind == OUTBURSTS else one.key: direction(ra_deg, one.tag["dec_deg"])
            for one in said
            if one.key.kind in (STAR, OUTBURSTS, SPECTRUM) and (ra_deg := one.tag["ra_deg"]) is not None
        }
        self._sky.add(places)
        stars = self._store.load([one.key._replace(kind=STAR) for one in said if one.key.kind == OUTBURSTS])
        self._store.update(
            [star for star in stars if not star.decision.has_outbursts],
            DECISION,
            lambda entries: {e.key: {DECISION: replace(e.decision, has_outbursts=True).to_bytes()} for e in entries},
        )

    def _rejoin_filters(self, said: Sequence[_Said]) -> None:
        by_key = map_reduce((one for one in said if not is_withdrawn(one.tag)), lambda one: one.key)

        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            changes = {}
            for entry in entries:
                old = entry.decision
                chosen_by = {self._filter_of[s.topic] for s in by_key[entry.key] if s.tag["revision"] == old.revision}
                if not chosen_by <= set(old.filters):
                    changes[entry.key] = {DECISION: replace(old, filters=sorted({*old.filters, *chosen_by})).to_bytes()}
            return changes

        self._store.update(self._store.load(list(by_key)), DECISION, propose)


def _tags_in(messages: Iterable[Message]) -> Iterator[_Said]:
    for message in messages:
        with suppress(UnreadableError):  # not ours, so it used no revision
            tag = read_tag(message)
            key = Key(TAG_KINDS[kind_of(tag)].stored_as, tag["survey"] or "", identity_of(tag))
            yield _Said(key, tag, message.value() or b"", message.topic() or "")


def _brought_up(entry: Entry, said: Iterable[_Said]) -> Change:
    """What the entry must change to agree with these tags, if anything."""
    decision = entry.decision
    change: Change = {}
    for one in said:
        revision = one.tag["revision"]
        # A revision that was made after the loss, and before it was noticed, gives way to the published one.
        is_rival = entry.pending_tags.get(revision, one.value) != one.value
        if is_rival:
            change |= pending_fields(revision, one.value, {})
        if revision > decision.revision or (is_rival and revision == decision.revision):
            decision = recovered(decision, one.tag)
            change |= {LAST_TAG: one.value} if entry.key.kind == SPECTRUM else {}
        elif revision == decision.revision:  # the first release did not store a tag's errors
            decision = published(decision, one.tag, revision)
    return change | {DECISION: decision.to_bytes()} if change or decision != entry.decision else {}
