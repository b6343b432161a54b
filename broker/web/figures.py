"""The pictures on an object's page."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from markupsafe import Markup

from rochelobe.broker.display.bands import bands_of
from rochelobe.broker.display.physical import Model, model_of
from rochelobe.broker.display.sketches import epochs_sketch, lobes_sketch, sketch
from rochelobe.broker.display.wording import rival_periods
from rochelobe.broker.kafka.subscription import Tag
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve
from rochelobe.schemas.rows import kind_of
from rochelobe.schemas.tag_kinds import MORPHOLOGY


@dataclass(frozen=True, slots=True)
class Epochs:
    in_time: Markup
    folded: Markup
    period_days: float | None
    other_periods: dict[float, str]  # worth trying, each with its name


def of_tag(tag: Tag) -> tuple[Markup, Markup]:
    """Its fold or spectrum, and its stars in their lobes. Either may be empty."""
    model = _model(pickle.dumps(tag))
    return Markup(sketch(tag, model)), Markup(lobes_sketch(model) if model else "")


def in_time(curve: LightCurve) -> Markup:
    return Markup(epochs_sketch(bands_of(curve), is_folded=False))


def epochs(curve: LightCurve, tags: Sequence[Tag], period_days: float | None) -> Epochs:
    """A stored star, folded at that period or else at its tag's."""
    tag = next((tag for tag in tags if (kind_of(tag), tag["survey"]) == (MORPHOLOGY.name, curve.survey)), {})
    own_days, folded = tag.get("period_days"), ""
    if period_days := period_days or own_days:
        zero_mjd = (tag.get("primary_minimum_jd") or MJD_ZERO_JD) - MJD_ZERO_JD
        model = _model(pickle.dumps(tag)) if period_days == own_days else None
        folded = epochs_sketch([band.folded(zero_mjd, period_days) for band in bands_of(curve)], True, model)
    others = {own_days: "the tag's", own_days / 2: "half", own_days * 2: "twice"} if own_days else {}
    others |= {days: f"rival {words}" for days, words in rival_periods(tag).items()}
    catalogued = (star for other in tags for star in other.get("known") or [] if star["period_days"])
    others |= {star["period_days"]: f"{star['catalogue']}'s" for star in catalogued if star["period_days"] != own_days}
    return Epochs(in_time(curve), Markup(folded), period_days, others)


@lru_cache(maxsize=64)
def _model(pickled_tag: bytes) -> Model | None:
    """An open page asks again every few seconds."""
    return model_of(pickle.loads(pickled_tag))
