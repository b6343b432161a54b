"""Whether a server could forget what it has acknowledged, from what it says of itself."""

from collections.abc import Callable, Mapping
from typing import Any

from rochelobe.broker.logs import log

Info = Mapping[str, Any]


def is_kvrocks(info: Info) -> bool:
    return "kvrocks_version" in info


def durability_fault(info: Info, setting: Callable[[str], str | None], is_managed: bool) -> str | None:
    """`setting` gives the value of one, or None if the server will not say."""
    if is_kvrocks(info):
        name, remedy = "Kvrocks", "set {} {} in kvrocks.conf"
        wanted = {"rocksdb.write_options.sync": "yes", "rocksdb.write_options.disable_wal": "no"}
    else:
        name, remedy, wanted = "Redis", "start it with --{} {}", {"appendfsync": "always"}
        # A managed service may hide its limit, but it has one.
        if info.get("maxmemory") != 0 and (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            return f"Redis evicts keys ({policy}): start it with --maxmemory-policy noeviction"
        if is_managed:
            return None
        if not info.get("aof_enabled"):
            return (
                "Redis keeps no log of writes on disk: start it with --appendonly yes --appendfsync always, "
                "or set managed under [redis] for a replicated service that has no such setting"
            )
    for key, value in wanted.items():
        if (found := setting(key)) is None:
            log.warning(f"{name} does not allow CONFIG GET, so {key} cannot be checked: it must be {value}")
        elif found != value:
            return f"{name} answers before a write is on disk ({key} {found}): {remedy.format(key, value)}"
    return None


def share_used(info: Info) -> float:
    """Of Redis's memory or of Kvrocks's disk: of its limit or, where it has none, of the machine's."""
    if is_kvrocks(info):
        shares = [("used_db_size", "max_db_size"), ("used_disk_size", "disk_capacity")]
    else:
        shares = [("used_memory", "maxmemory" if info.get("maxmemory") else "total_system_memory")]
    return max((float(info[used] / info[limit]) for used, limit in shares if info.get(limit)), default=0.0)
