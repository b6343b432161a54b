"""One object as it is stored: a hash of its history, the decision on it, and tags that await delivery."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rochelobe.broker.state.decisions import Decision
from rochelobe.filters.triage import keep_days
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.history import History
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tag_kinds import CV, ECLIPSING_CV, MORPHOLOGY, OUTBURST, TAG_KINDS
from rochelobe.schemas.tags import decode_tag

KIND_STORED_AS = {kind.stored_as: kind for kind in TAG_KINDS.values()}
STAR, SPECTRUM, PAIR, OUTBURSTS = (kind.stored_as for kind in (MORPHOLOGY, CV, ECLIPSING_CV, OUTBURST))

HISTORY, DECISION, LAST_TAG, INDEXED_UNTIL = b"history", b"decision", b"tag", b"indexed"
PENDING, _ROUTES = b"pending:", b"routes:"  # each followed by a revision


class Key(NamedTuple):
    kind: str  # a tag kind's `stored_as`
    survey: str
    identity: str


@dataclass(slots=True)
class Entry:
    """Never changed in place. Its history and decision are parsed once, when first asked for."""

    key: Key
    fields: dict[bytes, bytes]
    _history: History | None = field(default=None, compare=False, repr=False)
    _decision: Decision | None = field(default=None, compare=False, repr=False)

    def changed(self, change: "Change") -> "Entry":
        history = None if HISTORY in change else self._history
        return Entry(self.key, self.fields | change, history, None if DECISION in change else self._decision)

    @property
    def history(self) -> History | None:
        if self._history is None and (data := self.fields.get(HISTORY)):
            self._history = History.from_bytes(self.key.survey, self.key.identity, data)
        return self._history

    @property
    def decision(self) -> Decision:
        if self._decision is None:
            self._decision = Decision.from_bytes(self.fields.get(DECISION))
        return self._decision

    @property
    def is_permanent(self) -> bool:
        """A revision counter must never start again, so an object with a tag does not expire."""
        return self.decision.revision > 0 or self.decision.has_outbursts

    def lifetime_s(self, expiry_days: float) -> int:
        """From its last change; zero if it has no end."""
        if self.is_permanent:
            return 0
        return math.ceil(DAY_S * min(expiry_days, keep_days(self.history) if self.history else math.inf))

    @property
    def curve(self) -> LightCurve | None:
        """As a search would see it."""
        return replace(light_curve(self.history), is_cv=self.decision.as_cv) if self.history else None

    @property
    def last_tag(self) -> bytes | None:
        """Kept for spectra only."""
        return self.fields.get(LAST_TAG)

    @property
    def direction(self) -> Floats | None:
        if self.history and (position := self.history.position):
            return direction(position.ra_deg, position.dec_deg)
        tag = decode_tag(self.last_tag) if self.last_tag else {}
        return None if None in (tag.get("ra_deg"), tag.get("dec_deg")) else direction(tag["ra_deg"], tag["dec_deg"])

    @property
    def pending_tags(self) -> dict[int, bytes]:
        """Stored but not known to be delivered, by revision."""
        return {int(name[len(PENDING) :]): tag for name, tag in self.fields.items() if name.startswith(PENDING)}

    def routes(self, revision: int) -> dict[str, bool]:
        """The filters' topics that a pending tag also goes to, and whether it is a withdrawal there."""
        routes: dict[str, bool] = json.loads(self.fields.get(_ROUTES + b"%d" % revision, b"{}"))
        return routes


Change = dict[bytes, bytes]


def pending_fields(revision: int, tag: bytes = b"", routes: Mapping[str, bool] | None = None) -> Change:
    return {PENDING + b"%d" % revision: tag, _ROUTES + b"%d" % revision: json.dumps(routes).encode()}
