"""The worker: one loop over batches, and the one function that owns the order of delivery."""

import gc
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Self, TypeVar

from more_itertools import map_reduce

from rochelobe.broker import metrics
from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import create_topics
from rochelobe.broker.kafka.consumers import Batch, Consumers, Reader
from rochelobe.broker.kafka.dead_letters import dead_letter
from rochelobe.broker.kafka.positions import group_of
from rochelobe.broker.kafka.publisher import Outgoing, Publisher, pending_tags
from rochelobe.broker.logs import log
from rochelobe.broker.outage import OutageError, patience
from rochelobe.broker.rubin_schemas import schema_source
from rochelobe.broker.state.census import take_census
from rochelobe.broker.state.entries import Entry
from rochelobe.broker.state.store import StateLostError, Store
from rochelobe.broker.stream.health import Health, serving
from rochelobe.broker.stream.intake import Intake, take_in
from rochelobe.broker.stream.judge import Judge
from rochelobe.broker.stream.monitor import monitoring
from rochelobe.broker.stream.pairing import Pairing
from rochelobe.broker.stream.recovery import WRITTEN_AT, Recovery, publish
from rochelobe.models.card import read_card
from rochelobe.models.cv.outbursts import classify as outbursts
from rochelobe.models.cv.spectra import classify as cv
from rochelobe.models.morphology import classify as morphology
from rochelobe.models.morphology.model import load_model as load_networks

_REPORT_EVERY_S = 60
_IDLE_CHECK_EVERY_S = 2
_READ_TAGS_EVERY_S = 3600  # so that a recovery has at most an hour's tags to read beyond its backup
_OBJECTS_BEFORE_COLLECTING = 50_000  # more than a batch holds, nearly all of which go by themselves

_Result = TypeVar("_Result")


class Worker:
    def __init__(self, config: Config) -> None:
        self.stop = threading.Event()
        self.outcomes: Counter[str] = Counter()
        self._config = config
        self.health = Health()
        self._patiently = patience(self.stop, self.health.beat)
        self._schema_by_id = schema_source(config.rubin_schemas)
        if config.streams:  # before any other thread, whose log it could cut short
            load_networks(config.models.morphology)
        self._publisher = Publisher(config)
        self._checked_at_s = 0.0
        with ExitStack() as stack:
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
            self.store = stack.enter_context(closing(Store(config)))
            if not config.redis.allow_data_loss:
                self.store.check_durability()
            self._judge = Judge(config, self.store)
            self._pairing = Pairing(config, self.store, self._judge)
            create_topics(config)
            if config.monitoring.port:
                stack.enter_context(serving(self.health, config.monitoring.host, config.monitoring.port))
            self._recovery = Recovery(config, self.store, self.health.beat)
            self._recovery.begin()
            self._tags_read_at_s = time.monotonic()
            readers = (Reader(source, self.store.marks, self._patiently) for source in config.sources)
            self._readers = [stack.enter_context(closing(reader)) for reader in readers]
            self._consumers = Consumers(self._readers, config.worker)
            stack.enter_context(monitoring(config, self.health, self._readers, self._recovery))
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def run(self) -> None:
        """Until `stop` is set, which lets the batch in hand finish."""
        _load_models(self._config)
        gc.freeze()  # or every full collection would stop to look through the libraries
        metrics.ALERTS.labels("dead_letter")  # from zero, or Prometheus would miss the first ones
        for source in self._config.sources:
            metrics.LOST.labels(source.name)
        log.info("started", streams=[source.name for source in self._config.sources])
        report_at_s = 0.0
        while not self.stop.is_set():
            self.step()
            if time.monotonic() >= report_at_s:
                self._report()
                report_at_s = time.monotonic() + _REPORT_EVERY_S
        log.info("stopped", **self.outcomes)

    def step(self) -> int:
        """Take one batch, if there is one. Returns its number of messages."""
        batch, now_s = self._consumers.poll(), time.monotonic()
        try:
            self._read_tags_if_due(batch)
            if batch.unread or batch.ends or now_s > self._checked_at_s + _IDLE_CHECK_EVERY_S:
                self._process(batch)
                self._checked_at_s = now_s
        except StateLostError:
            self._recover()
            return 0
        self.health.beat()
        return batch.n_messages

    def _process(self, batch: Batch) -> None:
        """Merge, decide, publish, commit. A crash after any line loses nothing: the batch comes again."""
        judge = self._judge
        while batch.unread:  # more than once only if they would fill the memory when decoded
            intake = self._take_in(batch)
            self._read_tags_if_due(batch)
            stars = self._stage("merge", judge.merge, intake.histories)
            decided = self._stage("search", judge.decide_stars, stars, intake.causes, judge.is_due)
            decided += self._stage("spectra", judge.decide_spectra, intake.spectra, intake.causes)
            decided = self._stage("pairs", self._pairing.follow_up, decided, intake.causes)
            decided = [entry for entry in decided if entry.pending_tags]
            tags = pending_tags(self._config, decided)
            self._publisher.add([*tags, *(dead_letter(self._config, *letter) for letter in intake.unreadable)])
            self._stage("publish", publish, self.store, self._publisher)
            self._stage("finish", self.store.finish, decided, intake.outcomes)
            self._record(intake, decided, tags)
            del intake, stars, decided
        self._patiently(self._mark, batch)
        self._consumers.commit(batch)

    def _take_in(self, batch: Batch) -> Intake:
        started_s = time.monotonic() - batch.polling_s
        intake = take_in(self._consumers.messages(batch), self._schema_by_id, self._config.sources, self._patiently)
        metrics.STAGE_SECONDS.labels("decode").observe(time.monotonic() - batch.polling_s - started_s)
        batch.room = 0
        return intake

    def _read_tags_if_due(self, batch: Batch) -> None:
        if batch.is_read_again:
            self._recovery.report_loss()
        if batch.is_read_again or time.monotonic() > self._tags_read_at_s + _READ_TAGS_EVERY_S:
            self._stage("recover", self._recovery.take_back_tags)
            self._tags_read_at_s, batch.is_read_again = time.monotonic(), False
            self._forget_deleted_topics()

    def _forget_deleted_topics(self) -> None:
        """Streams on different clusters may name their groups alike, and marks tell only the name."""
        for readers in map_reduce(self._readers, lambda reader: group_of(reader.source)).values():
            with suppress(OutageError):  # it can wait for the next hour
                topics = {topic for reader in readers for topic in reader.cluster.topics()}
                self._recovery.forget_deleted_topics([reader.source for reader in readers], topics)

    def _mark(self, batch: Batch) -> None:
        self.store.finish([], {"lost": batch.n_lost} if batch.n_lost else {})
        self.store.mark(batch.marks | ({WRITTEN_AT: int(time.time())} if batch.n_messages else {}))

    def _recover(self) -> None:
        """The batch in hand is dropped: its partitions go back to where Redis stands, which is before it."""
        log.error("Redis has lost writes that it had acknowledged: recovering from Kafka")
        self._publisher.discard()
        for reader in self._readers:
            reader.doubt_positions()
        while True:
            with suppress(StateLostError):
                self._stage("recover", self._recovery.begin)
                return self._recovery.report_loss()

    def _stage(self, name: str, work: Callable[..., _Result], *arguments: object) -> _Result:
        with metrics.STAGE_SECONDS.labels(name).time():
            return self._patiently(work, *arguments)

    def _record(self, intake: Intake, decided: Sequence[Entry], tags: Sequence[Outgoing]) -> None:
        self.outcomes += intake.outcomes
        for outcome, count in intake.outcomes.items():
            metrics.ALERTS.labels(outcome).inc(count)
        for tag in tags:
            metrics.TAGS.labels(tag.topic).inc()
        for entry in decided:
            if entry.key in intake.causes and not intake.causes[entry.key].backfill:
                metrics.TAG_DELAY_SECONDS.observe(time.time() - intake.sent_at_s[entry.key])
        if intake.unreadable:
            log.warning("dead letters", count=len(intake.unreadable), first_reason=intake.unreadable[0][1])

    def _report(self) -> None:
        log.info("alerts so far", **self.outcomes)
        if self._config.monitoring.port:
            census = self._stage("census", take_census, self.store)
            metrics.OBJECTS.clear()
            for state, count in census.items():
                metrics.OBJECTS.labels(*state).set(count)


def _load_models(config: Config) -> None:
    """So that a bad folder stops the worker at once and the first batch is not slow."""
    log.info("CV model", version=cv.load_model(config.models.cv).card.version)
    if config.streams:
        model = morphology.load_model(config.models.morphology)
        log.info("morphology model", version=model.card.version, device=model.device)
        log.info("outburst model", version=outbursts.load_model(config.models.outbursts).version)
    elif config.models.morphology:
        read_card(config.models.morphology, "morphology")
