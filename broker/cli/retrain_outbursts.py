"""The `rochelobe retrain` commands for the outburst model."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rochelobe.broker.cli.options import print_card
from rochelobe.broker.cli.retrain_morphology import Curves, Examples, Labels, Seed

app = typer.Typer()


@app.command("outbursts")
def train_outbursts(
    curves: Curves,
    labels: Labels,
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder for the model.")],
    examples: Examples = 100_000,
    seed: Seed = 0,
    credit: Annotated[list[str] | None, typer.Option(help="A line for the card's credits.")] = None,
) -> None:
    """Train an outburst model on light curves labelled cv or otherwise, and on simulated stars."""
    from rochelobe.models.retraining.morphology.stars import read_stars
    from rochelobe.models.retraining.outbursts import training

    print_card(training.train_outbursts(read_stars(curves, labels), out, examples, seed, credit or ()), out)


@app.command()
def promote_outbursts(
    candidate: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The newly trained model.")],
    curves: Curves,
    labels: Labels,
    serving: Annotated[Path, typer.Option(file_okay=False, help="The model folder that workers are set to use.")],
) -> None:
    """Put an outburst model into service, unless it does worse on the held-out stars."""
    from rochelobe.models.retraining.morphology.stars import read_stars
    from rochelobe.models.retraining.outbursts.training import promotion_score
    from rochelobe.models.retraining.release import promote

    new, old = promote(candidate, serving, "outbursts", partial(promotion_score, read_stars(curves, labels)))
    typer.echo(f"Promoted to {serving}: it scores {new:.4f} against {old:.4f}")
