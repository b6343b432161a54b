"""The `rochelobe retrain` commands for the outburst model."""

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
    Seed,
    Serving,
    promote_and_tell,
)

app = typer.Typer()


@app.command("outbursts")
def train_outbursts(
    curves: Curves,
    labels: Labels,
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder for the model.")],
    examples: Examples = 100_000,
    seed: Seed = 0,
    credit: Credit = None,
) -> None:
    """Train an outburst model on light curves labelled cv or otherwise, and on simulated stars."""
    from rochelobe.models.retraining.morphology.stars import read_stars
    from rochelobe.models.retraining.outbursts import training

    print_card(training.train_outbursts(read_stars(curves, labels), out, examples, seed, credit or ()), out)


@app.command()
def promote_outbursts(candidate: Candidate, curves: Curves, labels: Labels, serving: Serving) -> None:
    """Put an outburst model into service, unless it does worse on the held-out stars."""
    from rochelobe.models.retraining.morphology.stars import read_stars
    from rochelobe.models.retraining.outbursts.training import promotion_score

    promote_and_tell(candidate, serving, "outbursts", partial(promotion_score, read_stars(curves, labels)))
