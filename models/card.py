"""The card in every model folder: what the model is, how it was made and how it scored."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from rochelobe.schemas.errors import RochelobeError

CARD_FILE = "card.json"
SHIPPED_MODELS = Path(__file__).parent / "weights"

ModelKind = Literal["morphology", "cv", "outbursts", "geometry"]


class ModelCard(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    kind: ModelKind
    version: str
    recipe: str
    seed: int
    settings: dict[str, float]  # thresholds and calibration that serving reads
    data: list[str]
    credits: list[str]
    scores: dict[str, dict[str, float]]  # by group, such as a survey, then by figure
    limits: list[str]


def read_card(folder: Path, kind: ModelKind) -> ModelCard:
    try:
        card = _parsed((folder / CARD_FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise RochelobeError(f"{folder} is not a model folder: {error}") from error
    if card.kind != kind:
        raise RochelobeError(f"{folder} holds a {card.kind} model, not a {kind} model")
    return card


@lru_cache(maxsize=8)
def _parsed(text: bytes) -> ModelCard:
    """A worker reads its cards again for every batch."""
    return ModelCard.model_validate_json(text)
