"""Sort a batch of messages into histories to merge, spectra to classify, and what cannot be read."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from more_itertools import constrained_batches

from rochelobe.broker.config import Stream
from rochelobe.broker.fink_schemas import is_announcement, key_with_schema
from rochelobe.broker.kafka.consumers import Received
from rochelobe.broker.outage import OutageError, Patiently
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
_ROWS_AT_ONCE = 12_000  # enough to spread the cost of each array operation, and still in the cache
_COPIES_OF_A_DEAD_LETTER = 2

_Origin = tuple[bool, float]  # whether a message is backfill, and when it was sent
_Found = TypeVar("_Found")


@dataclass(slots=True)
class Intake:
    histories: dict[Key, list[History]] = field(default_factory=dict)
    spectra: dict[Key, Spectrum] = field(default_factory=dict)
    causes: dict[Key, Cause] = field(default_factory=dict)  # the last message to touch each object
    sent_at_s: dict[Key, float] = field(default_factory=dict)
    unreadable: list[tuple[Received, str]] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    size_bytes: int = 0

    def note(self, key: Key, alert_id: str, origin: _Origin, outcome: str) -> None:
        is_backfill, self.sent_at_s[key] = origin
        self.causes[key] = Cause(alert_id, is_backfill)
        self.outcomes[outcome] += 1


def take_in(
    messages: Iterable[Received], schema_by_id: SchemaById, streams: Sequence[Stream], patiently: Patiently
) -> Intake:
    """As many messages as fit in memory once decoded, and at least one. Each is let go as soon as it is read."""
    intake = Intake()
    alerts = _alerts(
        messages, _waiting_for(schema_by_id, patiently), _waiting_for(key_with_schema, patiently), streams, intake
    )
    for group in constrained_batches(
        alerts, _ROWS_AT_ONCE, get_len=lambda pair: len(pair[0].record.rows), strict=False
    ):
        for (alert, origin), history in zip(group, triage([alert for alert, _ in group]), strict=True):
            if isinstance(history, Skip):
                intake.outcomes[f"skipped_{history.name}"] += 1
            else:
                key = Key("star", alert.survey, alert.object_id)
                intake.size_bytes += _ALERT_BYTES + history.epochs.nbytes + _STAR_BYTES * (key not in intake.histories)
                intake.histories.setdefault(key, []).append(history)
                intake.note(key, alert.alert_id, origin, "stored")
    return intake


def _alerts(
    messages: Iterable[Received],
    schema_by_id: SchemaById,
    key_of: Callable[[Received, Sequence[Stream]], bytes | None],
    streams: Sequence[Stream],
    intake: Intake,
) -> Iterator[tuple[Alert, _Origin]]:
    """The photometric alerts. Spectra, and what cannot be read, go straight into `intake`."""
    for received in messages:
        message = received.message
        if is_announcement(message):
            intake.outcomes["schema"] += 1
            continue
        origin = received.source.backfill, message.timestamp()[1] / 1000
        try:
            for item in decode(message.value() or b"", key_of(received, streams), schema_by_id):
                if isinstance(item, Alert):
                    yield item, origin
                else:
                    key = Key("spectrum", item.survey or "", item.spectrum_id)
                    intake.spectra[key] = item
                    intake.size_bytes += _ALERT_BYTES + item.flux.nbytes + item.wavelength_angstrom.nbytes
                    intake.note(key, item.spectrum_id, origin, "spectrum")
        except UnreadableError as error:
            intake.unreadable.append((received, str(error)))
            intake.outcomes["dead_letter"] += 1
            intake.size_bytes += _COPIES_OF_A_DEAD_LETTER * len(message)
        if intake.size_bytes >= MAX_INTAKE_BYTES:
            return


def _waiting_for(look_up: Callable[..., _Found], patiently: Patiently) -> Callable[..., _Found]:
    """Patience costs as much as decoding an alert, so it begins only after a failure."""

    def call(*arguments: object) -> _Found:
        try:
            return look_up(*arguments)
        except OutageError:
            return patiently(look_up, *arguments)

    return call
