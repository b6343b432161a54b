"""Users' choices of tags. A filter is any function that takes a tag, as a mapping, and says whether it is wanted."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.measures import GEOMETRY_NAMES
from rochelobe.schemas.rows import claims, is_new, kind_of, probability
from rochelobe.schemas.tag_kinds import CV, ECLIPSING_CV, MORPHOLOGY, TAG_KINDS, TAG_LABELS

Tag = Mapping[str, Any]
TagFilter = Callable[[Tag], object]

SHORT_PERIOD_DAYS = 0.25  # contact binaries all but vanish below 0.22 days
ECCENTRIC_PHASE_OFFSET = 0.03  # e cos(omega) of about 0.05
CONFIDENT = 0.9
EXTREME_MASS_RATIO = 0.15  # contact binaries are expected to merge a little below 0.1
LOW_MASS_RATIO = 0.25

ALL_KINDS = tuple(TAG_KINDS)
# A topic gets any other kind only on request: its subscribers rely on the fields that go with each label.
_USUAL_KINDS = (MORPHOLOGY.name, CV.name, ECLIPSING_CV.name)


def _estimate(name: str, tag: Tag, part: str = "value") -> float | None:
    value: float | None = (tag.get("geometry") or {}).get(name, {}).get(part)
    return value


MEASURES: dict[str, Callable[[Tag], float | None]] = {
    "probability": lambda tag: probability(tag) or 0,
    "period_days": lambda tag: tag.get("period_days"),
    "mag": lambda tag: tag.get("median_mag"),
    "ra_deg": lambda tag: tag.get("ra_deg"),
    "dec_deg": lambda tag: tag.get("dec_deg"),
    "is_new": is_new,
    **{name: partial(_estimate, name) for name in GEOMETRY_NAMES},
}


def _in_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] <= bounds[1]:
        raise ValueError("the lower bound comes first")
    return bounds


_Range = Annotated[tuple[float, float], AfterValidator(_in_order)]
_Ra = Annotated[float, Field(ge=0, le=360)]
_Dec = Annotated[float, Field(ge=-90, le=90)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Cone(_Strict):
    ra_deg: _Ra
    dec_deg: _Dec
    radius_deg: float = Field(gt=0, le=180)


class Rule(_Strict):
    """The one selection: of filters, commands and the page. A tag that lacks a value fails the condition on it."""

    kinds: list[Literal[ALL_KINDS]] = list(_USUAL_KINDS)  # type: ignore[valid-type]
    labels: list[Literal[TAG_LABELS]] | None = None  # type: ignore[valid-type]
    min_probability: float | None = Field(default=None, ge=0, le=1)
    period_days: _Range | None = None
    mag: _Range | None = None
    ra_deg: tuple[_Ra, _Ra] | None = None  # eastwards from the first, through 0 if need be
    dec_deg: Annotated[tuple[_Dec, _Dec], AfterValidator(_in_order)] | None = None
    cone: Cone | None = None
    new: bool | None = None
    geometry: dict[Literal[GEOMETRY_NAMES], _Range] = {}  # type: ignore[valid-type]

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """The conditions on MEASURES, ends included. Only those of `ra_deg` can run from high to low."""
        bounds = {
            "probability": None if self.min_probability is None else (self.min_probability, 1),
            "period_days": self.period_days,
            "mag": self.mag,
            "ra_deg": self.ra_deg,
            "dec_deg": self.dec_deg,
            "is_new": None if self.new is None else (self.new, self.new),
        }
        return {name: ends for name, ends in bounds.items() if ends} | self.geometry

    def __call__(self, tag: Tag) -> bool:
        return any(map(self._holds, claims(tag)))

    def _holds(self, tag: Tag) -> bool:
        return (
            (self.labels is None or tag["label"] in self.labels)
            and kind_of(tag) in self.kinds
            and all(_within(MEASURES[name](tag), *ends) for name, ends in self.bounds.items())
            and (self.cone is None or _in_cone(tag, self.cone))
        )


def between(low: float | None, high: float | None) -> tuple[float, float] | None:
    """A rule's range from two ends that may each be open."""
    if low is None and high is None:
        return None
    return -math.inf if low is None else low, math.inf if high is None else high


def _within(value: float | None, first: float, last: float) -> bool:
    return value is not None and (first <= value <= last if first <= last else not last < value < first)


def _in_cone(tag: Tag, cone: Cone) -> bool:
    if tag.get("ra_deg") is None or tag.get("dec_deg") is None:
        return False
    centre = direction(cone.ra_deg, cone.dec_deg)
    return bool(separation_deg(centre, direction(tag["ra_deg"], tag["dec_deg"])) <= cone.radius_deg)


short_period_contact = Rule(labels=["over_contact"], period_days=(0, SHORT_PERIOD_DAYS))
confident_cv = Rule(labels=["cv_candidate"], min_probability=CONFIDENT)


def eccentric_detached(tag: Tag) -> bool:
    phase = tag.get("secondary_phase")
    return tag["label"] == "detached" and phase is not None and abs(phase - 0.5) > ECCENTRIC_PHASE_OFFSET


def extreme_mass_ratio(tag: Tag) -> bool:
    """The interval counts too, since a partial eclipse can give a low value that means little."""
    value, high = (_estimate("mass_ratio", tag, part) or math.inf for part in ("value", "high"))
    return tag["label"] == "over_contact" and value <= EXTREME_MASS_RATIO and high <= LOW_MASS_RATIO
