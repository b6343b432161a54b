"""When a star is searched again, and when a verdict is news. Both follow from stored state alone."""

import json
import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic_core import from_json

from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import FIRST_MJD, History
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.rows import Row, is_new
from rochelobe.schemas.tag_kinds import MORPHOLOGIES, WITHDRAWALS
from rochelobe.schemas.verdicts import MorphologyVerdict, OutburstVerdict

FORMAT_VERSION = 2  # format 1 lacks the last fields
LABEL_ODDS = 2  # by which one morphology must lead the published one to replace it
SHARPER = 3
MOVED_SIGMAS = 3
MOVED_PHASE = (0.01, 0.05)  # less is never news, and more always is
WAITING_GROWTH = 0.04  # the gate costs little, and a first tag should not be late
FRESH_EPOCHS = 100  # that may overrule a tag whose own epochs were lost, however many those were

_CLOCKS_DIFFER_S = 1000  # a tag's times are barycentric
_Judged = MorphologyVerdict | OutburstVerdict


@dataclass(slots=True)
class Decision:
    """Never changed in place. It is not frozen only because that would double the cost of reading one."""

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
    as_cv: bool = False  # it has the spectrum of one
    searched_from_s: int = 0
    is_waiting: bool = False  # the gate refused it
    has_outbursts: bool = False  # they have looked like a CV's, and have a decision of their own
    # As last published, again:
    period_err_days: float | None = None
    primary_minimum_err_days: float | None = None
    is_new: bool | None = None
    outbursts: list[int] | None = None  # how many, and whether it was in one
    has_cv_spectrum: bool | None = None

    @property
    def is_unsearched(self) -> bool:
        """Tagged with no search on record: a spectrum, a pair, or a star whose tag was taken back from Kafka."""
        return self.revision > 0 and self.model_version is None

    def to_bytes(self) -> bytes:
        values = [getattr(self, name) for name in self.__dataclass_fields__]
        return json.dumps([FORMAT_VERSION, *values], separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes | None) -> "Decision":
        if data is None:
            return _NONE
        version, *values = from_json(data)
        if version > FORMAT_VERSION:
            raise RochelobeError(f"Redis holds a decision of format {version}, from a newer release: upgrade")
        return cls(*values)


_NONE = Decision()


def epochs_until_search(history: History, decision: Decision, growth: float) -> int:
    """A search is due, at zero or less, once the history has taken in a share `growth` of new epochs."""
    growth = min(growth, WAITING_GROWTH) if decision.is_waiting else growth
    if not decision.searched_epochs and not decision.revision:
        return 1 - len(history.epochs)
    times_s = history.epochs["time_s"]
    if decision.is_unsearched:
        needed = int(growth * decision.searched_epochs) + 1
        later = int(np.count_nonzero(times_s > decision.searched_until_s + _CLOCKS_DIFFER_S))
        longer = len(times_s) - decision.searched_epochs if has_caught_up(history, decision) else 0
        return min(needed - longer, min(needed, FRESH_EPOCHS) - later)
    # A history at its cap stops growing, but epochs outside the searched time take the place of those within it.
    within = bisect_right(times_s, decision.searched_until_s) - bisect_left(times_s, decision.searched_from_s)
    old = min(max(within, 0), decision.searched_epochs)
    return int(growth * old) + 1 - (len(times_s) - old)


def has_grown(history: History, decision: Decision, growth: float) -> bool:
    return epochs_until_search(history, decision, growth) <= 0


def has_caught_up(history: History, decision: Decision) -> bool:
    """False while a history that is being read again has less than its tag rested on."""
    return not decision.is_unsearched or (
        len(history.epochs) >= decision.searched_epochs
        and int(history.epochs["time_s"][-1]) >= decision.searched_until_s - _CLOCKS_DIFFER_S
    )


def after_search(decision: Decision, history: History, verdict: MorphologyVerdict, as_cv: bool) -> Decision:
    return replace(
        decision,
        searched_epochs=len(history.epochs),
        searched_from_s=int(history.epochs["time_s"][0]),
        searched_until_s=int(history.epochs["time_s"][-1]),
        model_version=verdict.model_version,
        undecided_reason=verdict.reason if verdict.label == "undecided" else None,
        as_cv=as_cv,
        is_waiting=not verdict.probabilities,
        has_outbursts=decision.has_outbursts or verdict.cv_label == "cv_candidate",
    )


def standing_label(decision: Decision, verdict: MorphologyVerdict) -> str:
    """The verdict's label, unless it is a morphology too close to the published one to replace it."""
    chances = verdict.probabilities
    if decision.label in MORPHOLOGIES and verdict.label in MORPHOLOGIES:
        is_close = chances.get(verdict.label, 1) < LABEL_ODDS * chances.get(decision.label, 0)
        return decision.label if is_close else verdict.label
    return verdict.label


def news(old: Decision, row: Row) -> str | None:
    """Why a verdict should be published. Doubt withdraws nothing, and what was never tagged needs no withdrawal."""
    label = row["label"]
    if label in WITHDRAWALS:
        return "withdrawal" if old.label not in (None, label) else None
    if label == "undecided":
        return None
    if label != old.label:
        return "label" if old.revision else "first_tag"
    new = published(old, row, old.revision)
    if _has_moved(old, new, row):
        return "ephemeris_moved"
    if _is_sharper(old, new, row):
        return "ephemeris_sharper"
    if new.has_cv_spectrum != old.has_cv_spectrum:
        return "spectrum"
    if (
        new.outbursts
        and old.outbursts
        and (new.outbursts[0] > old.outbursts[0] or new.outbursts[1] != old.outbursts[1])
    ):
        return "outburst"
    return "catalogue" if new.is_new not in (None, old.is_new) else None


def published(decision: Decision, row: Row, revision: int) -> Decision:
    outbursts = row.get("outbursts") if "has_cv_spectrum" in row else None  # on their own kind of tag only
    return replace(
        decision,
        revision=revision,
        label=row["label"],
        period_days=row.get("period_days"),
        primary_minimum_jd=row.get("primary_minimum_jd"),
        period_err_days=row.get("period_err_days"),
        primary_minimum_err_days=row.get("primary_minimum_err_days"),
        is_new=is_new(row),
        outbursts=[outbursts["count"], int(outbursts["is_in_outburst"])] if outbursts else None,
        has_cv_spectrum=row.get("has_cv_spectrum"),
    )


def recovered(decision: Decision, tag: Row) -> Decision:
    """From a tag that Redis had forgotten. Its star is not searched again until the history has passed the tag."""
    decision = replace(published(decision, tag, tag["revision"]), filters=[])
    if not tag.get("last_epoch_jd"):
        return decision
    return replace(
        decision,
        searched_epochs=tag["n_detections"] + tag.get("n_limits", 0),
        searched_from_s=0,
        searched_until_s=round((tag["last_epoch_jd"] - MJD_ZERO_JD - FIRST_MJD) * DAY_S),
        model_version=None,
        undecided_reason=None,
        is_waiting=False,
        as_cv=tag.get("has_cv_spectrum", decision.as_cv),
    )


def as_published(decision: Decision, verdict: _Judged) -> _Judged:
    """What can be said again of a tag that stands though its star is now in doubt."""
    if isinstance(verdict, OutburstVerdict):
        return replace(verdict, label=decision.label)  # type: ignore[arg-type]
    of_star = ("object_id", "survey", "ra_deg", "dec_deg", "time_system", "median_mag", "n_detections", "n_limits")
    told = ("label", "period_days", "period_err_days", "primary_minimum_jd", "primary_minimum_err_days")
    return MorphologyVerdict(
        **{name: getattr(verdict, name) for name in of_star}, **{name: getattr(decision, name) for name in told}
    )


def _has_moved(old: Decision, new: Decision, row: Row) -> bool:
    if not (old.period_days and old.primary_minimum_jd and new.period_days and new.primary_minimum_jd):
        return False
    if "last_epoch_jd" not in row:  # a pair repeats its star's tag
        return (old.period_days, old.primary_minimum_jd) != (new.period_days, new.primary_minimum_jd)
    jd = np.array([row["first_epoch_jd"], row["last_epoch_jd"]], float)
    cycles = (jd - old.primary_minimum_jd) / old.period_days - (jd - new.primary_minimum_jd) / new.period_days
    allowed = [np.clip(MOVED_SIGMAS * _error_days(old, at) / old.period_days, *MOVED_PHASE) for at in jd]
    return bool((np.abs(cycles - np.round(cycles[-1])) > allowed).any())


def _is_sharper(old: Decision, new: Decision, row: Row) -> bool:
    """For the next eclipse, or for those far ahead."""
    if not (new.period_err_days and row.get("last_epoch_jd")):
        return False
    jd = row["last_epoch_jd"]
    is_sharper_now = _error_days(old, jd) > SHARPER * _error_days(new, jd)
    return is_sharper_now or (old.period_err_days or math.inf) > SHARPER * new.period_err_days


def _error_days(told: Decision, jd: float) -> float:
    if not (told.period_days and told.primary_minimum_jd and told.period_err_days):
        return math.inf
    cycles = (jd - told.primary_minimum_jd) / told.period_days
    return math.hypot(told.primary_minimum_err_days or 0, cycles * told.period_err_days)
