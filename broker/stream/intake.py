"""Sort a batch of messages into histories to merge, spectra to classify, and what cannot be read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from more_itertools import constrained_batches

from rochelobe.broker.config import Stream
from rochelobe.broker.fink_schemas import is_announcement, key_with_schema
from rochelobe.broker.kafka.consumers import Received
from rochelobe.broker.state.entries import Key
from rochelobe.filters.triage import Skip, triage
from rochelobe.schemas.alerts.alert import Alert
from rochelobe.schemas.alerts.messages import SchemaById, decode
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.history import History
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tags import Cause

MAX_INTAKE_BYTES = 64 << 20

_STAR_BYTES = 32 << 10  # for the stored history that it will be merged with
_ALERT_BYTES = 1 << 10
_ROWS_AT_ONCE = 4000  # enough to spread the cost of each array operation, and still in the cache


@dataclass(slots=True)
class Intake:
    histories: dict[Key, list[History]] = field(default_factory=dict)
    spectra: dict[Key, Spectrum] = field(default_factory=dict)
    causes: dict[Key, Cause] = field(default_factory=dict)  # the last message to touch each object
    sent_at_s: dict[Key, float] = field(default_factory=dict)
    unreadable: list[tuple[Received, str]] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    rest: Sequence[Received] = ()  # for which there was no room
    size_bytes: int = 0

    def note(self, key: Key, alert_id: str, received: Received, outcome: str) -> None:
        self.causes[key] = Cause(alert_id, received.source.backfill)
        self.sent_at_s[key] = received.message.timestamp()[1] / 1000
        self.outcomes[outcome] += 1


def take_in(batch: Sequence[Received], schema_by_id: SchemaById, streams: Sequence[Stream]) -> Intake:
    """As many messages as fit in memory once decoded, and at least one."""
    intake = Intake()
    alerts = _alerts(batch, schema_by_id, streams, intake)
    for group in constrained_batches(
        alerts, _ROWS_AT_ONCE, get_len=lambda pair: len(pair[0].record.rows), strict=False
    ):
        for (alert, received), history in zip(group, triage([alert for alert, _ in group]), strict=True):
            if isinstance(history, Skip):
                intake.outcomes[f"skipped_{history.name}"] += 1
            else:
                key = Key("star", alert.survey, alert.object_id)
                intake.size_bytes += _ALERT_BYTES + history.epochs.nbytes + _STAR_BYTES * (key not in intake.histories)
                intake.histories.setdefault(key, []).append(history)
                intake.note(key, alert.alert_id, received, "stored")
    return intake


def _alerts(
    batch: Sequence[Received], schema_by_id: SchemaById, streams: Sequence[Stream], intake: Intake
) -> Iterator[tuple[Alert, Received]]:
    """The photometric alerts. Spectra, and what cannot be read, go straight into `intake`."""
    for index, received in enumerate(batch):
        if intake.size_bytes >= MAX_INTAKE_BYTES:
            intake.rest = batch[index:]
            return
        if is_announcement(received.message):
            intake.outcomes["schema"] += 1
            continue
        try:
            for item in decode(received.message.value() or b"", key_with_schema(received, streams), schema_by_id):
                if isinstance(item, Alert):
                    yield item, received
                else:
                    key = Key("spectrum", item.survey or "", item.spectrum_id)
                    intake.spectra[key] = item
                    intake.size_bytes += _ALERT_BYTES + item.flux.nbytes + item.wavelength_angstrom.nbytes
                    intake.note(key, item.spectrum_id, received, "spectrum")
        except UnreadableError as error:
            intake.unreadable.append((received, str(error)))
            intake.outcomes["dead_letter"] += 1
