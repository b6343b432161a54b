"""When a star is searched again, and when a verdict is news. Both follow from stored state alone."""

import json
from dataclasses import astuple, dataclass, field, replace

import numpy as np

from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import History
from rochelobe.schemas.tag_kinds import WITHDRAWALS
from rochelobe.schemas.tags import EclipsingCv, Verdict
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict, OutburstVerdict

FORMAT_VERSION = 1
MAX_PHASE_DRIFT = 0.05


@dataclass(frozen=True, slots=True)
class Decision:
    # As last published:
    revision: int = 0
    label: str | None = None
    period_days: float | None = None
    primary_minimum_jd: float | None = None
    filters: list[str] = field(default_factory=list)  # those that chose it
    # As last searched:
    searched_epochs: int = 0
    searched_until_s: int = 0
    model_version: str | None = None
    undecided_reason: str | None = None
    as_cv: bool = False

    def to_bytes(self) -> bytes:
        return json.dumps([FORMAT_VERSION, *astuple(self)], separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes | None) -> "Decision":
        if data is None:
            return cls()
        version, *values = json.loads(data)
        if version != FORMAT_VERSION:
            raise RochelobeError(f"Redis holds a decision of format {version}, from a newer release: upgrade")
        return cls(*values)


def epochs_until_search(history: History, decision: Decision, growth: float) -> int:
    """A search is due, at zero or less, once the history has taken in a share `growth` of new epochs."""
    # A history at its cap stops growing in length, so later epochs count too.
    later = int(np.count_nonzero(history.epochs["time_s"] > decision.searched_until_s))
    return int(growth * decision.searched_epochs) + 1 - max(later, len(history.epochs) - decision.searched_epochs)


def has_grown(history: History, decision: Decision, growth: float) -> bool:
    return epochs_until_search(history, decision, growth) <= 0


def after_search(decision: Decision, history: History, verdict: MorphologyVerdict) -> Decision:
    decision = replace(
        decision,
        searched_epochs=len(history.epochs),
        searched_until_s=int(history.epochs["time_s"][-1]),
        model_version=verdict.model_version,
        undecided_reason=verdict.reason if verdict.label == "undecided" else None,
    )
    has_drifted = verdict.label == decision.label not in WITHDRAWALS and _drift(decision, verdict) > MAX_PHASE_DRIFT
    return revised(decision, verdict) if has_drifted or _is_new_label(decision, verdict.label) else decision


def after_spectrum(decision: Decision, verdict: CvVerdict) -> Decision:
    return revised(decision, verdict) if _is_new_label(decision, verdict.label) else decision


def after_pairing(decision: Decision, verdict: EclipsingCv) -> Decision:
    ephemerides = {(told.period_days, told.primary_minimum_jd) for told in (decision, verdict)}
    has_moved = verdict.label == decision.label not in WITHDRAWALS and len(ephemerides) > 1
    return revised(decision, verdict) if has_moved or _is_new_label(decision, verdict.label) else decision


def revised(decision: Decision, verdict: Verdict) -> Decision:
    decision = replace(decision, revision=decision.revision + 1, label=verdict.label)
    if isinstance(verdict, CvVerdict | OutburstVerdict):
        return decision
    return replace(decision, period_days=verdict.period_days, primary_minimum_jd=verdict.primary_minimum_jd)


def _is_new_label(decision: Decision, label: str) -> bool:
    """Doubt withdraws nothing, and what was never tagged needs no withdrawal."""
    return label not in (decision.label, "undecided") and (decision.revision > 0 or label not in WITHDRAWALS)


def _drift(old: Decision, new: MorphologyVerdict) -> float:
    """The most by which the two ephemerides differ in phase over the observations."""
    if not (old.period_days and old.primary_minimum_jd and new.period_days and new.primary_minimum_jd):
        return 0.0
    jd = np.array([new.first_epoch_jd, new.last_epoch_jd], float)
    cycles = (jd - old.primary_minimum_jd) / old.period_days - (jd - new.primary_minimum_jd) / new.period_days
    return float(np.abs(cycles - np.round(cycles[-1])).max())
