"""The `rochelobe retrain` command for the geometry network."""

from pathlib import Path
from typing import Annotated

import typer

from rochelobe.broker.cli.options import print_card
from rochelobe.broker.cli.retrain_options import (
    Credit,
    Passes,
    Seed,
    progress_bars,
)

app = typer.Typer()


@app.command("geometry")
def train_geometry(
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder for the model.")],
    curves: Annotated[
        list[Path] | None, typer.Argument(exists=True, dir_okay=False, help="Light curves that lend their cadences.")
    ] = None,
    examples: Annotated[int, typer.Option(min=500, max=5_000_000, help="How many simulated curves to draw.")] = 240_000,
    passes: Passes = 30,
    seed: Seed = 0,
    credit: Credit = None,
) -> None:
    """Train the geometry network on simulated binaries. It needs no labels."""
    from rochelobe.models.retraining.geometry import training
    from rochelobe.schemas.inputs import objects_in
    from rochelobe.schemas.light_curve import LightCurve

    templates = [curve for curve in objects_in(curves or [], LightCurve) if isinstance(curve, LightCurve)]
    with progress_bars() as progress:
        card = training.train_geometry(templates, out, examples, passes, seed, credit or (), progress)
    print_card(card, out)
