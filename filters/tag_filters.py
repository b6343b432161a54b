"""Users' choices of tags. A filter is any function that takes a tag, as a mapping, and says whether it is wanted."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.tag_kinds import TAG_LABELS

Tag = Mapping[str, Any]
TagFilter = Callable[[Tag], object]

SHORT_PERIOD_DAYS = 0.25  # contact binaries all but vanish below 0.22 days
ECCENTRIC_PHASE_OFFSET = 0.03  # e cos(omega) of about 0.05
CONFIDENT = 0.9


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
    """Every condition that is given must hold. A tag that lacks the value fails the condition."""

    labels: list[Literal[TAG_LABELS]] | None = None  # type: ignore[valid-type]
    min_probability: float | None = Field(default=None, ge=0, le=1)
    period_days: _Range | None = None
    mag: _Range | None = None
    ra_deg: tuple[_Ra, _Ra] | None = None  # eastwards from the first, through 0 if need be
    dec_deg: Annotated[tuple[_Dec, _Dec], AfterValidator(_in_order)] | None = None
    cone: Cone | None = None

    def __call__(self, tag: Tag) -> bool:
        return (
            (self.labels is None or tag["label"] in self.labels)
            and (self.min_probability is None or _probability(tag) >= self.min_probability)
            and _within(tag.get("period_days"), self.period_days)
            and _within(tag.get("median_mag"), self.mag)
            and _within(tag["ra_deg"], self.ra_deg)
            and _within(tag["dec_deg"], self.dec_deg)
            and (self.cone is None or _in_cone(tag, self.cone))
        )


def _within(value: float | None, bounds: tuple[float, float] | None) -> bool:
    if bounds is None or value is None:
        return bounds is None
    first, last = bounds
    return first <= value <= last if first <= last else not last < value < first


def _in_cone(tag: Tag, cone: Cone) -> bool:
    if tag["ra_deg"] is None or tag["dec_deg"] is None:
        return False
    centre = direction(cone.ra_deg, cone.dec_deg)
    return bool(separation_deg(centre, direction(tag["ra_deg"], tag["dec_deg"])) <= cone.radius_deg)


def _probability(tag: Tag) -> float:
    return float(tag.get("probabilities", {}).get(tag["label"], 0))


short_period_contact = Rule(labels=["over_contact"], period_days=(0, SHORT_PERIOD_DAYS))
confident_cv = Rule(labels=["cv_candidate"], min_probability=CONFIDENT)


def eccentric_detached(tag: Tag) -> bool:
    phase = tag.get("secondary_phase")
    return tag["label"] == "detached" and phase is not None and abs(phase - 0.5) > ECCENTRIC_PHASE_OFFSET
