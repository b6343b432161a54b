"""The state of an installation, read from Kafka and Redis. What can be reached is reported even if the rest cannot."""

from typing import Any

from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import lag, observer
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.census import take_census
from rochelobe.broker.state.store import Store


def read_status(config: Config, store: Store) -> dict[str, Any]:
    report: dict[str, Any] = {"lag": {}, "alerts": {}, "objects": [], "faults": []}
    for source in config.sources:
        try:
            with observer(source.kafka) as consumer:
                report["lag"][source.name] = lag(consumer, source)
        except OutageError as error:
            report["faults"].append(f"stream {source.name}: {error}")
    try:
        report["alerts"] = dict(store.counts().most_common())
        for (state, reason), count in take_census(store).items():
            report["objects"].append({"state": state, "reason": reason, "count": count})
    except OutageError as error:
        report["faults"].append(str(error))
    return report


def as_text(report: dict[str, Any]) -> str:
    objects = {f"{row['state']}: {row['reason']}".removesuffix(": "): row["count"] for row in report["objects"]}
    lines = []
    for title, counts in (("Messages behind", report["lag"]), ("Alerts", report["alerts"]), ("Objects", objects)):
        lines += [title, *(f"{count:>14,}  {name}" for name, count in counts.items())]
    return "\n".join([*lines, *(f"Cannot reach {fault}" for fault in report["faults"])])
