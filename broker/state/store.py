"""Redis: one hash for each object, changed only by compare-and-set, so any number of workers can share it."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any
from urllib.parse import quote, unquote

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from rochelobe.broker import metrics
from rochelobe.broker.config import Config, RedisSettings
from rochelobe.broker.logs import log
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.entries import PENDING, Change, Entry, Key, pending_fields
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tag_kinds import TAG_KINDS

_COMPARE_AND_SET = files("rochelobe.broker.state").joinpath("compare_and_set.lua").read_bytes()
_TIMEOUT_S = 30


class Store:
    def __init__(self, config: Config) -> None:
        self.namespace = config.namespace
        self._is_cluster = config.redis.cluster
        self._expiry_s = math.ceil(config.worker.expiry_days * DAY_S)
        with _outages():
            self._redis = _connect(config.redis)

    def close(self) -> None:
        self._redis.close()

    def check_durability(self) -> None:
        """Refuse a Redis that could forget what it has acknowledged."""
        with _outages():
            for server in self._servers():
                if fault := _durability_fault(server):
                    raise RochelobeError(f"Redis {fault} (or, for a trial, set allow_data_loss under [redis])")

    def load(self, keys: Sequence[Key]) -> list[Entry]:
        replies = self.pipelined([("HGETALL", self._name(key)) for key in keys])
        return [Entry(key, fields) for key, fields in zip(keys, replies, strict=True)]

    def update(
        self, entries: Sequence[Entry], guard: bytes, propose: Callable[[Sequence[Entry]], Mapping[Key, Change]]
    ) -> list[Entry]:
        """Store what `propose` asks; where another worker changed `guard` first, read again and ask again.

        Returns the entries as they then stand, on disk.
        """
        latest = {entry.key: entry for entry in entries}
        while entries:
            changes = propose(entries)
            stored = self.pipelined([self._compare_and_set(latest[key], guard, changes[key]) for key in changes])
            latest |= {key: Entry(key, latest[key].fields | change) for key, change in changes.items()}
            entries = self.load([key for key, done in zip(changes, stored, strict=True) if not done])
            latest |= {entry.key: entry for entry in entries}
            metrics.CONFLICTS.inc(len(entries))
        return list(latest.values())

    def _compare_and_set(self, entry: Entry, guard: bytes, change: Change) -> tuple[Any, ...]:
        expected = hashlib.sha1(entry.fields.get(guard, b""), usedforsecurity=False).hexdigest()
        # A revision counter must never start again, so an object with a tag does not expire.
        seconds = 0 if any(name.startswith(PENDING) for name in change) else self._expiry_s
        fields = [part for field in change.items() for part in field]
        return ("EVAL", _COMPARE_AND_SET, 1, self._name(entry.key), guard, expected, seconds, *fields)

    def finish(self, delivered: Sequence[Entry], counts: Mapping[str, int]) -> None:
        """Clear the tags that these entries had pending, and add to the counts."""
        # Last first: a repeated batch finds a pair only through the pending tag that led to it.
        clearing = [
            ("HDEL", self._name(e.key), *pending_fields(revision))
            for e in delivered[::-1]
            for revision in e.pending_tags
        ]
        self.pipelined([*clearing, *(("HINCRBY", f"{self.namespace}:counts", *count) for count in counts.items())])

    def counts(self) -> Counter[str]:
        (counts,) = self.pipelined([("HGETALL", f"{self.namespace}:counts")])
        return Counter({name.decode(): int(count) for name, count in counts.items()})

    def scan(self) -> Iterator[Key | None]:
        """Every key in the database, in no order; None for one that is not an object of ours."""
        prefixes = tuple(f"{self.namespace}:{kind.stored_as}:".encode() for kind in TAG_KINDS.values())
        with _outages():
            for name in self._redis.scan_iter(count=1000):
                if name.startswith(prefixes):
                    _, kind, survey, identity = name.decode().split(":", 3)
                    yield Key(kind, unquote(survey), identity)
                else:
                    yield None

    def size(self) -> int:
        with _outages():
            return sum(server.dbsize() for server in self._servers())

    def memory_share(self) -> float:
        """On the fullest server: of maxmemory or, where that is not set, of the machine's memory."""
        with _outages():
            reports = [server.info("memory") for server in self._servers()]
        return max(
            float(r["used_memory"] / (r["maxmemory"] or r.get("total_system_memory") or math.inf)) for r in reports
        )

    def _name(self, key: Key) -> str:
        return f"{self.namespace}:{key.kind}:{quote(key.survey)}:{key.identity}"

    def _servers(self) -> list[Any]:
        if self._is_cluster:
            return [self._redis.get_redis_connection(node) for node in self._redis.get_primaries()]
        return [self._redis]

    def pipelined(self, commands: Sequence[tuple[Any, ...]]) -> list[Any]:
        if not commands:
            return []
        with _outages(), self._redis.pipeline(transaction=False) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = pipeline.execute(raise_on_error=False)
            # Raised here, since redis-py's message would quote the whole command.
            if error := next((reply for reply in replies if isinstance(reply, Exception)), None):
                raise error
            return replies


def _connect(settings: RedisSettings) -> Any:
    client: Any = redis.RedisCluster if settings.cluster else redis.Redis
    try:
        return client.from_url(
            settings.url.get_secret_value(),
            password=settings.password and settings.password.get_secret_value(),
            socket_timeout=_TIMEOUT_S,
            retry=Retry(NoBackoff(), 1),  # for a connection gone stale; the worker waits out anything longer
        )
    except ValueError:  # its message may quote part of a password
        raise RochelobeError("redis.url must be like redis://host:6379/0, rediss://host:6380 or unix:///path") from None


def _durability_fault(server: Any) -> str | None:
    info = server.info()
    if info["maxmemory"] and info["maxmemory_policy"] != "noeviction":
        return f"evicts keys ({info['maxmemory_policy']}): start it with --maxmemory-policy noeviction"
    remedy = "start it with --appendonly yes --appendfsync always"
    if not info["aof_enabled"]:
        return f"keeps no log of writes on disk: {remedy}"
    try:
        policy = server.config_get("appendfsync")["appendfsync"]
    except redis.ResponseError:
        log.warning("Redis does not allow CONFIG GET, so appendfsync cannot be checked: it must be always")
        return None
    return None if policy == "always" else f"answers before a write is on disk (appendfsync {policy}): {remedy}"


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, RedisClusterException) as error:
        raise OutageError(f"Redis: {error}") from error
