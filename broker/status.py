"""The state of an installation, read from Kafka and Redis. What can be reached is reported even if the rest cannot."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rochelobe.broker.config import Config, Stream
from rochelobe.broker.kafka.cluster import Cluster
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.census import take_census
from rochelobe.broker.state.roll import roll_call
from rochelobe.broker.state.store import Store

_KAFKA_TIMEOUT_S = 4


def read_status(config: Config, store: Store) -> dict[str, Any]:
    """`faults` are services that cannot be reached, whose figures are then empty or None; `problems` are sentences."""
    report: dict[str, Any] = {"lag": {}, "alerts": {}, "objects": [], "objects_are_estimated": False}
    report |= {"workers": None, "dead_letters": None, "faults": [], "problems": []}
    with ThreadPoolExecutor(len(config.sources) + 2) as pool:
        backlogs = {source.name: pool.submit(_backlog, source) for source in config.sources}
        dead_letters = pool.submit(_backlog, config.dead_letter_source)
        stored = pool.submit(_stored, store)
    try:
        report |= stored.result()
    except OutageError as error:
        report["faults"].append(str(error))
    for name, backlog in backlogs.items():
        try:
            report["lag"][name], n_gone = backlog.result()
        except OutageError as error:
            report["faults"].append(f"stream {name}: {error}")
        else:
            report["problems"] += [f"{n_gone:,} messages of the stream {name} left Kafka unread."] if n_gone else []
    if not dead_letters.exception():
        report["dead_letters"] = dead_letters.result()[0]
    return report


def _backlog(source: Stream) -> tuple[int, int]:
    cluster = Cluster(source.kafka, _KAFKA_TIMEOUT_S)
    return cluster.backlog(cluster.spans(source.matches))


def _stored(store: Store) -> dict[str, Any]:
    workers, census = roll_call(store), take_census(store)
    complaints = dict.fromkeys(f"A worker reports: {fault}." for faults in workers for fault in faults)
    return {
        "workers": len(workers),
        "problems": [*complaints] if workers else ["No worker is running."],
        "alerts": dict(store.counts().most_common()),
        "objects": [{"state": state, "reason": reason, "count": count} for (state, reason), count in census.items()],
        "objects_are_estimated": census.is_estimate,
    }


def as_text(report: dict[str, Any]) -> str:
    objects = {f"{row['state']}: {row['reason']}".removesuffix(": "): row["count"] for row in report["objects"]}
    now = {"workers running": report["workers"], "dead letters not yet re-driven": report["dead_letters"]}
    sections = {
        "Now": {name: count for name, count in now.items() if count is not None},
        "Messages behind": report["lag"],
        "Alerts": report["alerts"],
        "Objects, estimated" if report["objects_are_estimated"] else "Objects": objects,
    }
    lines = []
    for title, counts in sections.items():
        lines += [title, *(f"{count:>14,}  {name}" for name, count in counts.items())]
    return "\n".join([*lines, *report["problems"], *(f"Cannot reach {fault}" for fault in report["faults"])])
