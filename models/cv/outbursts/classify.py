"""Whether a light curve's outbursts are those of a cataclysmic variable."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypedDict

import numpy as np

from rochelobe.models.card import SHIPPED_MODELS, ModelCard, read_card
from rochelobe.models.cv.boosters import Booster
from rochelobe.models.cv.outbursts.features import FEATURES_VERSION, describe_outbursts, outburst_features
from rochelobe.models.cv.outbursts.screen import Heights, heights_of, rises
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.measures import Outbursts
from rochelobe.schemas.verdicts import CvLabel

LOW_STATE_SHARE, LOW_STATE_MAG = 0.15, 1.0
LONE_TRANSIENT_ABOVE = 0.9  # one outburst where no star was known: supernovae are common there
BOOSTER_FILE = "outbursts.txt"
SETTINGS = {
    "features_version",
    "slope",
    "intercept",
    "quiet_probability",
    "tag_above",
    "early_tag_above",
    "reject_below",
}


class CvFields(TypedDict):
    """Those of a light curve's verdict."""

    cv_label: CvLabel
    cv_probability: float | None
    cv_model_version: str
    outbursts: Outbursts | None


def classify_outbursts(curves: Sequence[LightCurve], model: Path | None = None) -> list[CvFields]:
    card = read_outburst_card(model)
    heights = list(map(heights_of, curves))
    chances = np.full(len(curves), card.settings["quiet_probability"])
    if rising := {row: outburst_features(found) for row, found in enumerate(heights) if found and rises(found)}:
        scores = _load(_folder(model).resolve(), card.version).scores(np.array(list(rising.values())))
        chances[list(rising)] = 1 / (1 + np.exp(-card.settings["slope"] * scores - card.settings["intercept"]))
    return [_fields(found, chance, card) for found, chance in zip(heights, chances.tolist(), strict=True)]


def _fields(heights: Heights | None, chance: float, card: ModelCard) -> CvFields:
    fields = CvFields(cv_label="undecided", cv_probability=None, cv_model_version=card.version, outbursts=None)
    if heights is None or (not rises(heights) and (not heights.is_long or _has_low_states(heights))):
        return fields
    fields["cv_probability"] = round(chance, 4)
    bar = card.settings["tag_above" if heights.is_long else "early_tag_above"]
    if rises(heights) and chance >= bar:
        outbursts = describe_outbursts(heights)
        if outbursts["quiescent_mag"] is not None or outbursts["count"] > 1 or chance >= LONE_TRANSIENT_ABOVE:
            fields["cv_label"], fields["outbursts"] = "cv_candidate", outbursts
    elif heights.is_long and chance < card.settings["reject_below"]:
        fields["cv_label"] = "not_cv"
    return fields


def _has_low_states(heights: Heights) -> bool:
    """A star that is up most of the time cannot rise above its median, so the model never sees it."""
    last = len(heights) - 1
    low, median = np.interp([LOW_STATE_SHARE * last, last / 2], np.arange(last + 1), heights.ordered_mag)
    return bool(median - low > LOW_STATE_MAG)


def read_outburst_card(model: Path | None) -> ModelCard:
    card = read_card(_folder(model), "outbursts")
    if card.settings.get("features_version") != FEATURES_VERSION or SETTINGS - card.settings.keys():
        raise RochelobeError(f"{_folder(model)} was trained on other features: run `rochelobe retrain outbursts`")
    return card


def load_model(model: Path | None = None) -> ModelCard:
    """Judges a made-up dwarf nova, so that the first real one waits neither for the trees nor for the compiler."""
    days = np.arange(40.0)
    flux = 1 + 9.0 * (days == 20)
    classify_outbursts([LightCurve("", days, np.full(len(days), "r"), flux, flux / 100, days < 0)], model)
    return read_outburst_card(model)


def _folder(model: Path | None) -> Path:
    return model or SHIPPED_MODELS / "outbursts"


@lru_cache(maxsize=4)
def _load(folder: Path, _version: str) -> Booster:
    """It is read once for each version."""
    return Booster(folder / BOOSTER_FILE)
