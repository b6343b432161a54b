"""The costly steps of a training run, kept on disk so that the same command goes on where it was stopped."""

import hashlib
import pickle
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from rochelobe.models.morphology.features import FEATURES_VERSION
from rochelobe.models.retraining.morphology.card import Recipe
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.retraining.release import refuse_used_folder

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Unfinished:
    folder: Path

    @classmethod
    def inside(cls, model_folder: Path, stars: Sequence[LabelledStar], recipe: Recipe) -> Self:
        """The folder must be new, or hold a stopped run with the same stars and recipe."""
        digest = hashlib.sha256(repr((FEATURES_VERSION, replace(recipe, credits=()))).encode())
        for star in stars:
            facts = (star.label, star.morphology, star.period_days, star.period_trusted, star.survey, star.held_out)
            digest.update(repr((star.curve.object_id, facts)).encode() + star.curve.flux_njy.tobytes())
        folder = model_folder / f"unfinished-{digest.hexdigest()[:12]}"
        if not folder.is_dir():
            refuse_used_folder(model_folder)
            folder.mkdir()
        return cls(folder)

    def kept(self, name: str, make: Callable[[], T]) -> T:
        path = self.folder / f"{name}.pickle"
        if not path.exists():
            path.with_suffix(".part").write_bytes(pickle.dumps(make()))
            path.with_suffix(".part").rename(path)
        return pickle.loads(path.read_bytes())  # type: ignore[no-any-return]

    def discard(self) -> None:
        shutil.rmtree(self.folder)
