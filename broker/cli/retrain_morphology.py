"""The `rochelobe retrain` commands for the morphology model."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rochelobe.broker.cli.options import print_card
from rochelobe.broker.cli.retrain_options import (
    Candidate,
    Credit,
    Curves,
    Examples,
    Labels,
    Passes,
    Seed,
    Serving,
    progress_bars,
    promote_and_tell,
)

app = typer.Typer()

Model = Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="By default the shipped model.")]


@app.command("morphology")
def train_morphology(
    curves: Curves,
    labels: Labels,
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder for the model, or that of a stopped run.")],
    network: Annotated[str, typer.Option(help="compact, or the paper's model1 to model6.")] = "compact",
    examples: Examples = 400_000,
    passes: Passes = 14,
    seed: Seed = 0,
    fine_tune: Annotated[bool, typer.Option("--fine-tune", help="Start from the shipped weights.")] = False,
    credit: Credit = None,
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
    with progress_bars() as progress:
        card = training.train_morphology(stars, out, recipe, progress)
    print_card(card, out)


@app.command()
def promote_morphology(candidate: Candidate, curves: Curves, labels: Labels, serving: Serving) -> None:
    """Put a morphology model into service, unless it does worse on the held-out stars."""
    from rochelobe.models.retraining.morphology.scores import promotion_score
    from rochelobe.models.retraining.morphology.stars import read_stars

    promote_and_tell(candidate, serving, "morphology", partial(promotion_score, read_stars(curves, labels)))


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
    with progress_bars() as progress:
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
    with progress_bars() as progress:
        table = comparison.compare_networks(stars, trials, out, recipe, progress)
    typer.echo(table.to_string())
