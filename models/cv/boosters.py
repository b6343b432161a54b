"""LightGBM's files."""

from pathlib import Path
from typing import TYPE_CHECKING

from rochelobe.schemas.errors import RochelobeError

if TYPE_CHECKING:
    import lightgbm


def read_booster(path: Path) -> "lightgbm.Booster":
    import lightgbm  # it takes longer to import than a star takes to classify, and most stars never need it

    try:
        text = path.read_text(encoding="utf-8")
        if "end of trees" not in text:  # LightGBM would read past the end and crash
            raise ValueError("it is cut short, or is another kind of file")
        return lightgbm.Booster(model_str=text)
    except (OSError, ValueError, lightgbm.basic.LightGBMError) as error:
        raise RochelobeError(f"{path} cannot be read as a LightGBM model: {error}") from error
