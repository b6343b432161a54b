"""Sort a batch of messages into histories to merge, spectra to classify, and what cannot be read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from rochelobe.broker.consumers import Received
from rochelobe.broker.entries import Key
from rochelobe.filters.triage import Skip, triage
from rochelobe.schemas.alert import Alert
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.history import History
from rochelobe.schemas.messages import SchemaById, decode
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tags import Cause


@dataclass(slots=True)
class Intake:
    histories: dict[Key, list[History]] = field(default_factory=dict)
    spectra: dict[Key, Spectrum] = field(default_factory=dict)
    causes: dict[Key, Cause] = field(default_factory=dict)  # the last message to touch each object
    sent_at_s: dict[Key, float] = field(default_factory=dict)
    unreadable: list[tuple[Received, str]] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)


def take_in(batch: Iterable[Received], schema_by_id: SchemaById) -> Intake:
    intake = Intake()
    for received in batch:
        try:
            for item in decode(received.message.value() or b"", received.message.key(), schema_by_id):
                _add(intake, item, received)
        except UnreadableError as error:
            intake.unreadable.append((received, str(error)))
            intake.outcomes["dead_letter"] += 1
    return intake


def _add(intake: Intake, item: Alert | Spectrum, received: Received) -> None:
    if isinstance(item, Spectrum):
        key, alert_id, outcome = Key("spectrum", item.survey or "", item.spectrum_id), item.spectrum_id, "spectrum"
        intake.spectra[key] = item
    elif isinstance(history := triage(item), Skip):
        intake.outcomes[f"skipped_{history.name}"] += 1
        return
    else:
        key, alert_id, outcome = Key("star", item.survey, item.object_id), item.alert_id, "stored"
        intake.histories.setdefault(key, []).append(history)
    intake.causes[key] = Cause(alert_id, received.source.backfill)
    intake.sent_at_s[key] = received.message.timestamp()[1] / 1000
    intake.outcomes[outcome] += 1
