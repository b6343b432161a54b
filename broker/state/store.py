"""The one module that speaks to Redis, or to Kvrocks in its place.

Each object is a hash, changed only by compare-and-set, so any number of workers can share it. A ledger of marks says
how much of Kafka the objects reflect, and a count of each writer's round trips shows when writes have been lost.
"""

import hashlib
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import hiredis
import redis
from more_itertools import chunked
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from rochelobe.broker import metrics
from rochelobe.broker.config import Config, RedisSettings
from rochelobe.broker.logs import log
from rochelobe.broker.outage import OutageError, Patiently, at_once
from rochelobe.broker.state.durability import Info, durability_fault, is_kvrocks, share_used
from rochelobe.broker.state.entries import HISTORY, KIND_STORED_AS, Change, Entry, Key, pending_fields
from rochelobe.schemas.errors import RochelobeError

TIMEOUT_S = 30
QUICK_TIMEOUT_S = 3  # for a person who waits, and for health checks

_COMPARE_AND_SET, _WITNESS, _LEASE = (
    files("rochelobe.broker.state").joinpath(f"{name}.lua").read_bytes()
    for name in ("compare_and_set", "witness", "lease")
)
_COUNT = "redis.call('HDEL', KEYS[1], 'nothing') redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[2])"  # also when full
_CLUSTER_LEDGERS = 64  # evenly spread over the slots, so that every node holds one
_KEYS_A_SCRIPT = 100  # spreads the cost of a call, and holds up other clients for only milliseconds
_WITNESS_LIFE_S = 7 * 86400

_Command = tuple[Any, ...]
_quoted = lru_cache(maxsize=64)(quote)


class StateLostError(RochelobeError):
    """Redis no longer holds all that it acknowledged: it was emptied, restored, or replaced by a replica."""


class Lease(NamedTuple):
    """A field of a hash that goes at its deadline, in seconds since 1970; at zero, never."""

    name: str
    field: str
    until_s: int
    text: str


class Store:
    def __init__(self, config: Config, timeout_s: float = TIMEOUT_S) -> None:
        self.namespace = config.namespace
        self._settings = config.redis
        self._expiry_days = config.worker.expiry_days
        self._keys_a_script = 1 if config.redis.cluster else _KEYS_A_SCRIPT  # there its keys must share a slot
        self._writer: str | None = None
        self._n_writes = 0
        with _outages():
            self._redis = _connect(config.redis, timeout_s)

    def close(self) -> None:
        self._redis.close()

    def load(self, keys: Sequence[Key]) -> list[Entry]:
        replies = self._round_trip([("HGETALL", self._name(key)) for key in keys])
        return [Entry(key, fields) for key, fields in zip(keys, replies, strict=True)]

    def update(
        self, entries: Sequence[Entry], guard: bytes, propose: Callable[[Sequence[Entry]], Mapping[Key, Change]]
    ) -> list[Entry]:
        """Store what `propose` asks; where another worker changed `guard` first, read again and ask again.

        Returns the entries as they then stand, on disk.
        """
        latest = {entry.key: entry for entry in entries}
        while entries:
            writes: dict[bool, list[tuple[Key, _Command]]] = {False: [], True: []}
            for key, change in propose(entries).items():
                old = latest[key].fields.get(guard, b"")
                expected = old and hashlib.sha1(old, usedforsecurity=False).hexdigest().encode()
                # Only a new object and a history's growth need wait for room.
                is_urgent = bool(latest[key].fields) and (guard != HISTORY or len(change[HISTORY]) <= len(old))
                entry = latest[key] = latest[key].changed(change)
                lifetime_s = entry.lifetime_s(self._expiry_days)
                writes[is_urgent].append((key, (expected, lifetime_s, 2 * len(change), *chain(*change.items()))))
            parts = [(urgent, part) for urgent in writes for part in chunked(writes[urgent], self._keys_a_script)]
            replies = self._write(
                [
                    _script(_COMPARE_AND_SET, [(self._name(key), own) for key, own in part], guard, int(is_urgent))
                    for is_urgent, part in parts
                ]
            )
            entries = self.load(
                [part[n - 1][0] for (_, part), refused in zip(parts, replies, strict=True) for n in refused]
            )
            latest |= {entry.key: entry for entry in entries}
            metrics.CONFLICTS.inc(len(entries))
        return list(latest.values())

    def finish(self, delivered: Sequence[Entry], counts: Mapping[str, int]) -> None:
        """Clear the tags that these entries had pending, and add to the counts."""
        # Last first: a repeated batch finds a pair only through the pending tag that led to it.
        clearing = [
            ("HDEL", self._name(e.key), *pending_fields(revision))
            for e in delivered[::-1]
            for revision in e.pending_tags
        ]
        self._write([*clearing, *(("EVAL", _COUNT, 1, f"{self.namespace}:counts", *count) for count in counts.items())])

    def counts(self) -> Counter[str]:
        (counts,) = self.read_hashes(["counts"])
        return Counter({name: int(count) for name, count in counts.items()})

    def lease(self, leases: Iterable[Lease]) -> None:
        parts = chunked(((f"{self.namespace}:{lease.name}", lease[1:]) for lease in leases), self._keys_a_script)
        self._write([_script(_LEASE, part, int(time.time())) for part in parts])

    def leased(self, names: Sequence[str]) -> list[dict[str, str]]:
        """For each hash, the texts that are not past their deadline."""
        now_s = time.time()
        hashes = [{field: value.split(" ", 1) for field, value in h.items()} for h in self.read_hashes(names)]
        return [{field: text for field, (until, text) in h.items() if not 0 < int(until) < now_s} for h in hashes]

    def read_hashes(self, names: Sequence[str]) -> list[dict[str, str]]:
        return [{field.decode(): value.decode() for field, value in h.items()} for h in self.read_raw(names)]

    def read_raw(self, names: Sequence[str]) -> list[dict[bytes, bytes]]:
        return self._round_trip([("HGETALL", f"{self.namespace}:{name}") for name in names])

    def delete(self, name: str, fields: Collection[str]) -> None:
        self._write([("HDEL", f"{self.namespace}:{name}", field) for field in fields])

    def enrol(self) -> None:
        """From now on, a write raises StateLostError if an earlier one of ours has been lost."""
        self._writer, self._n_writes = uuid.uuid4().hex, 0
        self.mark({})

    def mark(self, marks: Mapping[str, int]) -> None:
        """Raise these marks in the ledger. With none, this only checks that nothing has been lost."""
        self._write([], marks)

    def marks(self) -> dict[str, int]:
        """Each as low as it is on any node."""
        first, *others = ledgers = self.read_hashes(self._ledgers)
        return {name: min(int(h[name]) for h in ledgers) for name in first if all(name in h for h in others)}

    def unmark(self, names: Collection[str]) -> None:
        for ledger in self._ledgers:
            self.delete(ledger, names)

    def names(self, patiently: Patiently = at_once) -> Iterator[str | None]:
        """Every key at least once, in no order and less the namespace; None for one that is not ours."""
        prefix = f"{self.namespace}:"
        match = f"{prefix}*" if patiently(lambda: self.is_kvrocks) else None  # its keys are sorted, so it can seek
        for server in self._servers():
            run, cursor = None, 0
            while run is None or cursor:
                (cursor_now, names), info = patiently(_scan_step, server, cursor, match)
                # A cursor means nothing to a server that has restarted.
                run_now = (info.get("run_id"), info.get("process_id"))
                run, cursor = (run_now, cursor_now) if run in (None, run_now) else (None, 0)
                for name in (name.decode(errors="replace") for name in names):
                    yield name.removeprefix(prefix) if name.startswith(prefix) else None

    def scan(self, patiently: Patiently = at_once) -> Iterator[Key | None]:
        """Every key at least once; None for one that is not an object of ours."""
        for name in self.names(patiently):
            kind, _, rest = (name or "").partition(":")
            survey, _, identity = rest.partition(":")
            yield Key(kind, unquote(survey), identity) if kind in KIND_STORED_AS else None

    def size(self) -> int:
        """Keys of any installation. Kvrocks can only estimate them."""
        if self.is_kvrocks:
            return sum(info.get("estimate_keys[metadata]", 0) for info in self._infos())
        with _outages():
            return sum(server.dbsize() for server in self._servers())

    def memory_share(self) -> float:
        """On the fullest server."""
        return max(map(share_used, self._infos()))

    def check_durability(self) -> None:
        """Refuse a server that could forget what it has acknowledged."""
        while any(info.get("loading") for info in self._infos()):  # until then it denies that it keeps a log
            log.info("waiting for Redis to load its data")
            time.sleep(1)
        for server, info in zip(self._servers(), self._infos(), strict=True):
            if fault := durability_fault(info, partial(_setting, server), self._settings.managed):
                raise RochelobeError(f"{fault} (or, for a trial, set allow_data_loss under [redis])")

    @cached_property
    def is_kvrocks(self) -> bool:
        return is_kvrocks(self._infos()[0])

    @cached_property
    def _ledgers(self) -> list[str]:
        if not self._settings.cluster:
            return ["ledger:{0}"]
        slots_each = REDIS_CLUSTER_HASH_SLOTS // _CLUSTER_LEDGERS
        return list({key_slot(b"%d" % n) // slots_each: f"ledger:{{{n}}}" for n in range(1000)}.values())

    def _name(self, key: Key) -> str:
        return f"{self.namespace}:{key.kind}:{_quoted(key.survey)}:{key.identity}"

    def _servers(self) -> list[Any]:
        if self._settings.cluster:
            return [self._redis.get_redis_connection(node) for node in self._redis.get_primaries()]
        return [self._redis]

    def _infos(self) -> list[Info]:
        with _outages():
            return [server.info() for server in self._servers()]

    def _write(self, commands: Sequence[_Command], marks: Mapping[str, int] | None = None) -> list[Any]:
        if not commands and marks is None:
            return []
        arguments = (self._n_writes, _WITNESS_LIFE_S, *chain(*(marks or {}).items()))
        ledgers = [f"{self.namespace}:{ledger}" for ledger in self._ledgers] if self._writer else []
        witnesses = [("EVAL", _WITNESS, 2, name, f"{name}:{self._writer}", *arguments) for name in ledgers]
        # Kvrocks waits for its disk once for each transaction; Redis does so once for each pipeline anyway.
        replies = self._round_trip([*commands, *witnesses], self.is_kvrocks and not self._settings.cluster)
        if not all(replies[len(commands) :]):
            raise StateLostError("Redis has lost writes that it had acknowledged: run this command again")
        self._n_writes += 1
        return replies[: len(commands)]

    def _round_trip(self, commands: Sequence[_Command], is_transaction: bool = False) -> list[Any]:
        if not commands:
            return []
        with _outages(), self._redis.pipeline(transaction=is_transaction) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = pipeline.execute(raise_on_error=False)
            # Raised here, since redis-py's message would quote the whole command.
            if error := next((reply for reply in replies if isinstance(reply, Exception)), None):
                raise error
            return replies


def _script(script: bytes, calls: Sequence[tuple[str, _Command]], *shared: object) -> _Command:
    """One call for several keys, each with arguments of its own."""
    names, arguments = zip(*calls, strict=True)
    return ("EVAL", script, len(names), *names, *shared, *chain(*arguments))


class _Packer:
    """redis-py's own first converts every argument in Python, which costs more than Redis takes to act on it."""

    def pack(self, name: str, *arguments: Any) -> list[bytes]:
        command: Any = (*name.split(), *arguments)
        return [hiredis.pack_command(command)]


def _connect(settings: RedisSettings, timeout_s: float) -> Any:
    client: Any = redis.RedisCluster if settings.cluster else redis.Redis
    try:
        return client.from_url(
            settings.url.get_secret_value(),
            password=settings.password and settings.password.get_secret_value(),
            command_packer=_Packer(),
            socket_timeout=timeout_s,
            socket_connect_timeout=timeout_s,
            # For a connection gone stale; the worker waits out anything longer.
            retry=Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
        )
    except ValueError:  # its message may quote part of a password
        raise RochelobeError("redis.url must be like redis://host:6379/0, rediss://host:6380 or unix:///path") from None


def _scan_step(server: Any, cursor: int, match: str | None) -> Any:
    with _outages():
        return server.scan(cursor, match, count=1000), server.info("server")


def _setting(server: Any, name: str) -> str | None:
    with _outages(), suppress(redis.ResponseError):
        return server.config_get(name).get(name)  # type: ignore[no-any-return]
    return None


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, RedisClusterException) as error:
        raise OutageError(f"Redis: {error}") from error
