"""The `rochelobe retrain` commands for the morphology model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rochelobe.broker.cli.options import print_card

if TYPE_CHECKING:
    from rich.progress import Progress

app = typer.Typer()

Curves = Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="CSV or Parquet light curves.")]
Labels = Annotated[
    list[Path], typer.Option(exists=True, dir_okay=False, help="A table of object_id, label and period_days.")
]
Examples = Annotated[int, typer.Option(min=200, max=2_000_000, help="How many views of the stars to draw.")]
Passes = Annotated[int, typer.Option(min=1, help="How often training goes through the views.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed and tables give the same weights.")]
Model = Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="By default the shipped model.")]


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True))


@app.command("morphology")
def train_morphology(
    curves: Curves,
    labels: Labels,
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder for the model, or that of a stopped run.")],
    network: Annotated[str, typer.Option(help="compact, or the paper's model1 to model6.")] = "compact",
    examples: Examples = 136_000,
    passes: Passes = 26,
    seed: Seed = 0,
    fine_tune: Annotated[bool, typer.Option("--fine-tune", help="Start from the shipped weights.")] = False,
    credit: Annotated[list[str] | None, typer.Option(help="A line for the card's credits.")] = None,
) -> None:
    """Train a morphology model on labelled light curves and simulated stars."""
    from rochelobe.models.card import SHIPPED_MODELS
    from rochelobe.models.retraining.morphology import training
    from rochelobe.models.retraining.morphology.card import Recipe
    from rochelobe.models.retraining.morphology.stars import read_stars

    start_from = SHIPPED_MODELS / "morphology" if fine_tune else None
    recipe = Recipe(
        network=network, examples=examples, passes=passes, seed=seed, start_from=start_from, credits=credit or ()
    )
    stars = read_stars(curves, labels)
    with _progress() as progress:
        card = training.train_morphology(stars, out, recipe, progress)
    print_card(card, out)


@app.command()
def promote_morphology(
    candidate: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The newly trained model.")],
    curves: Curves,
    labels: Labels,
    serving: Annotated[Path, typer.Option(file_okay=False, help="The model folder that workers are set to use.")],
) -> None:
    """Put a morphology model into service, unless it does worse on the held-out stars."""
    from functools import partial

    from rochelobe.models.retraining.morphology.scores import promotion_score
    from rochelobe.models.retraining.morphology.stars import read_stars
    from rochelobe.models.retraining.release import promote

    new, old = promote(candidate, serving, "morphology", partial(promotion_score, read_stars(curves, labels)))
    typer.echo(f"Promoted to {serving}: it scores {new:.4f} against {old:.4f}")


@app.command()
def plot_morphology(
    curves: Curves,
    labels: Labels,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the pictures.")],
    model: Model = None,
) -> None:
    """Plot recall and precision against epochs, calibration and a gallery of folds, on the held-out stars."""
    from rochelobe.models.retraining.morphology import plots
    from rochelobe.models.retraining.morphology.stars import read_stars

    stars = read_stars(curves, labels)
    with _progress() as progress:
        table = plots.plot_morphology(stars, model, out, progress)
    typer.echo(table.to_string())


@app.command()
def compare_networks(
    curves: Curves,
    labels: Labels,
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder for the seven models and the table.")],
    folded: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Parquet table of folds.")] = None,
    examples: Examples = 12_000,
    passes: Passes = 5,
    seed: Seed = 0,
) -> None:
    """Train the paper's six networks and ours alike, and compare them on the test split's trusted stars."""
    from rochelobe.models.retraining.morphology.card import Recipe
    from rochelobe.models.retraining.morphology.stars import read_stars
    from rochelobe.models.retraining.papers import network_comparison as comparison

    trials = {"trusted": comparison.trusted_trial(read_stars(curves, labels, split="test"))}
    if folded:
        trials["folded"] = comparison.folded_trial(folded)
    stars, recipe = read_stars(curves, labels), Recipe(examples=examples, passes=passes, seed=seed)
    with _progress() as progress:
        table = comparison.compare_networks(stars, trials, out, recipe, progress)
    typer.echo(table.to_string())
