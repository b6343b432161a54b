"""What the health page says, from a status report. It is green only when all is known to be well."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from rochelobe.broker.config import Config
from rochelobe.broker.display.printing import counted
from rochelobe.broker.display.wording import label_in_words
from rochelobe.broker.web.watching import TagReader
from rochelobe.schemas.tag_kinds import TAG_LABELS

Notice = tuple[Literal["good", "warning", "bad"], str]


@dataclass(frozen=True, slots=True)
class Health:
    at: datetime
    notices: list[Notice]
    behind: dict[str, int | None]
    tags: dict[str, int]
    has_redis: bool
    alerts: dict[str, int]
    untagged: dict[str, int]  # the tagged are counted exactly, from their tags
    is_estimate: bool


def health_of(report: Mapping[str, Any], config: Config, reader: TagReader, tags: Mapping[str, int]) -> Health:
    return Health(
        at=report["at"],
        notices=_notices(report, reader, config.worker.batch_size),
        behind={source.name: report.get("lag", {}).get(source.name) for source in config.sources},
        tags=_worded(tags),
        has_redis=report.get("workers") is not None,
        alerts=_worded(report.get("alerts", {})),
        untagged={
            f"{label_in_words(row['state'])}: {row['reason']}".removesuffix(": "): row["count"]
            for row in report.get("objects", [])
            if row["state"] not in TAG_LABELS
        },
        is_estimate=bool(report.get("objects_are_estimated")),
    )


def _notices(report: Mapping[str, Any], reader: TagReader, batch_size: int) -> list[Notice]:
    notices: list[Notice] = [("bad", f"Cannot reach {fault}") for fault in report["faults"]]
    notices += [("bad", problem) for problem in report.get("problems", [])]
    if report["is_overdue"] and not notices:
        notices.append(("warning", "Kafka and Redis have been asked again, and have yet to answer."))
    is_running = not (notices or reader.fault)
    if count := report.get("dead_letters"):
        remedy = "rochelobe dead-letters list says why"
        notices.append(("warning", f"{counted(count, 'dead letter')} could not be read by a worker: {remedy}."))
    elif is_running and count is None:
        notices.append(("warning", "The dead letters cannot be counted."))
    if count := report.get("alerts", {}).get("lost"):
        notices.append(("warning", f"So far {counted(count, 'alert')} left Kafka before a worker had stored them."))
    if reader.unreadable:
        notices.append(("warning", f"Messages on the tag topics that are not tags: {reader.unreadable:,}."))
    if is_running:
        behind = sum(report["lag"].values())
        state = f"Kafka and Redis answer, with {counted(report['workers'], 'worker')} running"
        is_well = not notices and behind <= batch_size * report["workers"]  # on a live stream, some always wait
        notices.append(("good" if is_well else "warning", f"{state} and {counted(behind, 'message')} waiting."))
    return notices


def _worded(counts: Mapping[str, int]) -> dict[str, int]:
    return {label_in_words(name): count for name, count in counts.items()}
