"""What the `rochelobe retrain` commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

    from rochelobe.models.card import ModelKind

Curves = Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="CSV or Parquet light curves.")]
Labels = Annotated[
    list[Path], typer.Option(exists=True, dir_okay=False, help="A table of object_id, label and period_days.")
]
Examples = Annotated[int, typer.Option(min=200, max=2_000_000, help="How many views of the stars to draw.")]
Passes = Annotated[int, typer.Option(min=1, help="How often training goes through the examples.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed and tables give the same result.")]
Credit = Annotated[list[str] | None, typer.Option(help="A line for the card's credits.")]
Candidate = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The newly trained model.")]
Serving = Annotated[Path, typer.Option(file_okay=False, help="The model folder that workers are set to use.")]


def progress_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True))


def promote_and_tell(candidate: Path, serving: Path, kind: "ModelKind", score: Callable[[Path], float]) -> None:
    from rochelobe.models.retraining.release import promote

    new, old = promote(candidate, serving, kind, score)
    typer.echo(f"Promoted to {serving}: it scores {new:.4f} against {old:.4f}")
