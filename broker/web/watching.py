"""What the page learns in the background: the tags, and the state of the services."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import observer
from rochelobe.broker.kafka.subscriber import LEAN_READING, read_topics
from rochelobe.broker.kafka.subscription import Tag, read_tags
from rochelobe.broker.logs import log
from rochelobe.broker.outage import OutageError, patience
from rochelobe.broker.web.index import TagIndex
from rochelobe.schemas.errors import RochelobeError

STATUS_LIFE_S = 10

_STATUS_WAIT_S = 2
_BATCH_SIZE = 200
_STOP_WAIT_S = 2


class TagReader:
    """Fills the index from the start of the tag topics, and then keeps it up to date."""

    def __init__(self, config: Config, index: TagIndex) -> None:
        self.unread: int | None = None  # of the tags that were there at the start; None until Kafka has said
        self.unreadable = 0
        self.fault: str | None = None
        self._config = config
        self._index = index
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_STOP_WAIT_S)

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
            with observer(LEAN_READING | self._config.kafka) as consumer:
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
        self.unread, self.unreadable, self.fault = backlog, 0, None

    def _note_fault(self, cause: str) -> None:
        self.fault = cause

    def _refuse(self, place: str, reason: str) -> None:
        self.unreadable += 1
        log.warning("a message is not a tag", place=place, cause=reason)


class CachedStatus:
    """However many people watch, the services are asked once in STATUS_LIFE_S, and not at all if nobody does."""

    def __init__(self, read: Callable[[], dict[str, Any]]) -> None:
        self._read = read
        self._report: dict[str, Any] | None = None
        self._stale_at_s = 0.0
        self._lock = threading.Lock()
        self._thread = threading.Thread()

    def get(self) -> dict[str, Any] | None:
        """The latest report with its time, or None if the first is not in yet."""
        with self._lock:
            if time.monotonic() >= self._stale_at_s and not self._thread.is_alive():
                self._thread = threading.Thread(target=self._refresh, daemon=True)
                self._thread.start()
                self._thread.join(_STATUS_WAIT_S)
        return self._report

    def _refresh(self) -> None:
        try:
            report = self._read()
        except RochelobeError as error:
            report = {"faults": [str(error)]}
        self._report = report | {"at": datetime.now(UTC)}
        self._stale_at_s = time.monotonic() + STATUS_LIFE_S
