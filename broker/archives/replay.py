"""Feed archives into the backfill topics, no faster than the workers take them."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rochelobe.broker.archives.feed import Encoded, encode_files
from rochelobe.broker.archives.parallel import map_chunks
from rochelobe.broker.archives.replay_progress import ReplayProgress
from rochelobe.broker.archives.sources import Sources, fingerprint
from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import TIMEOUT_S, create_topics, observer
from rochelobe.broker.kafka.cluster import Cluster
from rochelobe.broker.kafka.publisher import Outgoing, Publisher
from rochelobe.broker.logs import log
from rochelobe.broker.outage import patience
from rochelobe.broker.progress import progress_bar
from rochelobe.schemas.archives import Member, is_tarball

_LAG_CHECK_S = 0.25
_LAG_NOTICE_S = 30


@dataclass(frozen=True, slots=True)
class ReplayOptions:
    progress_file: Path
    again: bool = False
    max_lag: int = 20_000
    jobs: int = 1


def replay(
    config: Config, sources: Sources, options: ReplayOptions, refuse: Callable[[str, str], None]
) -> Counter[str]:
    create_topics(config)
    topics, publisher, patiently = config.topics, Publisher(config), patience()
    encode = partial(encode_files, topics.alerts_backfill, topics.spectra_backfill)
    counts: Counter[str] = Counter()
    cluster = Cluster(config.backfill_source.kafka)
    with observer(config.backfill_source.kafka) as consumer, progress_bar("Replaying", sources.total_bytes) as advance:
        # A narrower choice leaves spectra unsent, so its progress must not count for a wider one.
        choice = sources.selection.digest() if sources.selection else ""
        destination = f"{consumer.list_topics(timeout=TIMEOUT_S).cluster_id}/{config.namespace}/{choice}"
        with closing(ReplayProgress(options.progress_file, destination)) as progress:
            ledger = _Ledger(progress, options.again, counts)
            room = 0
            for files in map_chunks(encode, ledger.members_to_send(sources, advance), options.jobs):
                messages = [
                    message for file in files for message in file.messages if _is_wanted(sources, message, config)
                ]
                if room < len(messages):
                    room = patiently(_wait_for_room, cluster, config, options.max_lag)
                room -= len(messages)
                publisher.add(messages)
                patiently(publisher.deliver)
                ledger.record(files)
                for file in files:
                    for reason in file.refusals:
                        refuse(file.name, reason)
                counts.update(files=len(files), messages=len(messages))
                advance(sum(file.size_bytes for file in files))
            ledger.record([])
    return counts


def _is_wanted(sources: Sources, message: Outgoing, config: Config) -> bool:
    is_spectrum = message.topic == config.topics.spectra_backfill
    return not is_spectrum or sources.wants((message.key or b"").decode())


def _wait_for_room(cluster: Cluster, config: Config, max_lag: int) -> int:
    notice_at_s = time.monotonic() + _LAG_NOTICE_S
    while (behind := cluster.lag(config.backfill_source)) >= max_lag:
        if time.monotonic() > notice_at_s:
            log.info("waiting for the workers; is `rochelobe run` running?", messages_behind=behind)
            notice_at_s += _LAG_NOTICE_S
        time.sleep(_LAG_CHECK_S)
    return max_lag - behind


@dataclass(slots=True)
class _Ledger:
    """Matches files, which come back in order, with the keys to record once they are delivered.

    A refused file is not recorded, so the next run tries it again. A tarball is recorded as a whole after its last
    member, if none was refused, so that the next run does not even open it.
    """

    progress: ReplayProgress
    again: bool
    counts: Counter[str]
    _waiting: deque[tuple[str, str, bool]] = field(default_factory=deque)  # key, its source's key, is a tarball's end
    _faulty_source: str | None = None

    def members_to_send(self, sources: Sources, advance: Callable[[float], None]) -> Iterator[Member]:
        for source in sources:
            source_key = fingerprint(source)
            if self._was_sent(source_key):
                advance(source.size_bytes)
                continue
            for index, member in enumerate(sources.members(source)):
                key = f"{source_key}\0{index}\0{member.name}" if is_tarball(source.name) else source_key
                if key != source_key and self._was_sent(key):
                    advance(member.size_bytes)
                else:
                    self._waiting.append((key, source_key, False))
                    yield member
            if is_tarball(source.name):
                self._waiting.append((source_key, source_key, True))

    def _was_sent(self, key: str) -> bool:
        was_sent = not self.again and key in self.progress
        self.counts["sent_before"] += was_sent
        return was_sent

    def record(self, files: Sequence[Encoded]) -> None:
        done = self._finished_tarballs()
        for file in files:
            key, source_key, _ = self._waiting.popleft()
            if file.refusals:
                self._faulty_source = source_key
            else:
                done.append(key)
            done += self._finished_tarballs()
        self.progress.add(done)

    def _finished_tarballs(self) -> list[str]:
        finished = []
        while self._waiting and self._waiting[0][2]:
            if (key := self._waiting.popleft()[0]) != self._faulty_source:
                finished.append(key)
        return finished
