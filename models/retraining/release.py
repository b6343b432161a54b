"""Give a trained model its version, and put it into service only if it is no worse."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from rochelobe.models.card import CARD_FILE, SHIPPED_MODELS, ModelCard, ModelKind, read_card
from rochelobe.schemas.errors import RochelobeError


def refuse_used_folder(folder: Path) -> None:
    """Also makes it, so that a folder that cannot be written is known before the work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RochelobeError(f"cannot make the folder {folder}: {error}") from error
    if any(folder.iterdir()):
        raise RochelobeError(f"{folder} is not empty; name a new folder")


def write_card(folder: Path, card: ModelCard) -> ModelCard:
    """Write the card beside the weights, with a version that changes whenever they or the settings do."""
    digest = hashlib.sha256(repr(sorted(card.settings.items())).encode())
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.name != CARD_FILE:
            digest.update(path.read_bytes())
    card = card.model_copy(update={"version": f"{card.kind}-{card.recipe}-{digest.hexdigest()[:8]}"})
    (folder / CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return card


def promote(candidate: Path, serving: Path, kind: ModelKind, score: Callable[[Path], float]) -> tuple[float, float]:
    """Copy `candidate` to `serving`, keeping the model that it replaces under that model's version.

    `score` rates a model folder on held-out data, higher being better. While `serving` does not exist, or holds a
    model that this version refuses, the one to beat is the shipped one.
    Returns the candidate's score and the one it had to match.
    """
    current = serving if serving.exists() else SHIPPED_MODELS / kind
    new, old = read_card(candidate, kind), read_card(current, kind)
    new_score = score(candidate)
    try:
        old_score = score(current)
    except RochelobeError:
        if current != serving:
            raise
        old_score = score(SHIPPED_MODELS / kind)
    if not new_score >= old_score:
        raise RochelobeError(
            f"not promoted: {new.version} scores {new_score:.4f}, the model in service {old_score:.4f}"
        )
    if serving.exists() and new.version == old.version:
        return new_score, old_score
    staged = shutil.copytree(candidate, serving.with_name(f"{serving.name}.{new.version}"), dirs_exist_ok=True)
    if serving.exists():
        shutil.copytree(serving, serving.with_name(f"{serving.name}.{old.version}"), dirs_exist_ok=True)
        for part in serving.iterdir():  # a model that was trained apart, such as the geometry, stays in service
            if part.is_dir() and not (staged / part.name).exists():
                shutil.copytree(part, staged / part.name)
        shutil.rmtree(serving)
    staged.rename(serving)
    return new_score, old_score
