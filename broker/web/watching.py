"""What the page learns from Kafka and Redis. No page waits long for either."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from rochelobe.broker.config import Config
from rochelobe.broker.display.standing import find_entries
from rochelobe.broker.kafka.clients import observer
from rochelobe.broker.kafka.cluster import Cluster
from rochelobe.broker.kafka.subscriber import LEAN_READING, read_topics
from rochelobe.broker.kafka.subscription import Tag, read_tags
from rochelobe.broker.logs import log
from rochelobe.broker.outage import OutageError, patience
from rochelobe.broker.state.entries import Entry
from rochelobe.broker.state.store import Store
from rochelobe.broker.web.index import TagIndex
from rochelobe.schemas.errors import RochelobeError

STATUS_LIFE_S = 5

_KAFKA_TIMEOUT_S = 3
_REDIS_TIMEOUT_S = 2
_PROBE_EVERY_S = 2
_REDIS_REST_S = 5
_STATUS_WAIT_S = 1
_BATCH_SIZE = 200
_STOP_WAIT_S = 2
_PROMPT_RETURN = {"reconnect.backoff.max.ms": 1000}


class TagReader:
    """Fills the index from the start of the tag topics, and then keeps it up to date."""

    def __init__(self, config: Config, index: TagIndex) -> None:
        self.unread: int | None = None  # of the tags that were there at the start; None until Kafka has said
        self.unreadable = 0
        self.heard_at: datetime | None = None  # when Kafka last answered
        self._faults: dict[str, str | None] = {"probe": None, "reading": None}
        self._config = config
        self._index = index
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._run, self._probe)]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(_STOP_WAIT_S)

    @property
    def fault(self) -> str | None:
        return self._faults["probe"] or self._faults["reading"]

    def _probe(self) -> None:
        """To a consumer, a cluster that has gone is just like one with no news."""
        with suppress(RochelobeError):  # a wrong setting, which the reading names
            cluster = Cluster(_PROMPT_RETURN | self._config.kafka, _KAFKA_TIMEOUT_S)
            while not self._stop.is_set():
                try:
                    cluster.spans(self._config.topics.tags.__contains__)  # which every partition's leader must answer
                    self._faults["probe"], self.heard_at = None, datetime.now(UTC)
                except OutageError as error:
                    self._faults["probe"] = str(error)
                self._stop.wait(_PROBE_EVERY_S)

    def _run(self) -> None:
        try:
            with suppress(OutageError):  # raised only on stopping
                patience(self._stop, self._note_fault)(self._read)
        except Exception as error:
            self._note_fault(f"reading has stopped: {error!r}")
            raise

    def _read(self) -> None:
        batch: list[tuple[Tag, int]] = []
        try:
            with observer(LEAN_READING | _PROMPT_RETURN | self._config.kafka) as consumer:
                for message in read_topics(
                    consumer, self._config.topics.tags, "earliest", True, self._stop, self._begin
                ):
                    batch += read_tags([message], self._refuse)
                    unread = max((self.unread or 0) - 1, 0)
                    if len(batch) >= _BATCH_SIZE or not unread:
                        self._index.add(batch)
                        batch.clear()
                    self.unread = unread
        except RochelobeError as error:  # such as topics that no worker has made yet
            raise OutageError(str(error)) from error

    def _begin(self, backlog: int) -> None:
        self.unread, self.unreadable = backlog, 0
        self._note_fault(None)

    def _note_fault(self, cause: str | None) -> None:
        self._faults["reading"] = cause

    def _refuse(self, place: str, reason: str) -> None:
        self.unreadable += 1
        log.warning("a message is not a tag", place=place, cause=reason)


class StoreReader:
    """Redis, which is left alone for a while after it fails, so that one that hangs cannot hold up every visitor."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._fault = ""
        self._rests_until_s = 0.0

    @cached_property
    def store(self) -> Store:
        """Opened on first use, since the tags can be shown without it."""
        return Store(self._config, timeout_s=_REDIS_TIMEOUT_S)

    def close(self) -> None:
        if "store" in vars(self):
            self.store.close()

    def entries(self, name: str, survey: str | None = None) -> tuple[list[Entry], str | None]:
        """What is stored under the name, or why that cannot be read."""
        if time.monotonic() >= self._rests_until_s:
            try:
                return find_entries(self.store, name, survey), None
            except RochelobeError as error:
                self._fault, self._rests_until_s = str(error), time.monotonic() + _REDIS_REST_S
        return [], self._fault


class CachedStatus:
    """However many people watch, the services are asked once in STATUS_LIFE_S, and not at all if nobody does."""

    def __init__(self, read: Callable[[], dict[str, Any]]) -> None:
        self._read = read
        self._report: dict[str, Any] | None = None
        self._stale_at_s = 0.0
        self._lock = threading.Lock()
        self._thread = threading.Thread()

    def get(self) -> dict[str, Any] | None:
        """The latest report, with its time and whether it is overdue. None if the first is not in yet."""
        with self._lock:
            if time.monotonic() >= self._stale_at_s and not self._thread.is_alive():
                self._thread = threading.Thread(target=self._refresh, daemon=True)
                self._thread.start()
                self._thread.join(_STATUS_WAIT_S)
            return self._report and self._report | {"is_overdue": self._thread.is_alive()}

    def _refresh(self) -> None:
        asked_at = datetime.now(UTC)
        try:
            report = self._read()
        except RochelobeError as error:
            report = {"faults": [str(error)]}
        except Exception as error:  # or the last report, which may be green, would stand for good
            log.error("the status cannot be read", cause=repr(error))
            report = {"faults": [], "problems": ["The status cannot be read: see the log of rochelobe serve."]}
        self._report = report | {"at": asked_at}
        self._stale_at_s = time.monotonic() + STATUS_LIFE_S
