"""The `rochelobe retrain` commands for the CV model."""

import logging
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rochelobe.broker.cli.options import print_card
from rochelobe.broker.cli.retrain_options import (
    Candidate,
    Seed,
    Serving,
    promote_and_tell,
)

app = typer.Typer()

Tables = Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Parquet tables of labelled spectra.")]
Folder = Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")]


class Recipe(StrEnum):
    LINES = "lines"
    PAPER = "paper"


def _show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rochelobe").setLevel(logging.INFO)


@app.command("cv")
def train_cv(
    tables: Tables,
    out: Folder,
    recipe: Annotated[Recipe, typer.Option(help="lines is the shipped model's.")] = Recipe.LINES,
    seed: Seed = 0,
    scale: Annotated[float, typer.Option(min=0.01, max=20, help="Multiplies the simulated spectra of lines.")] = 1.0,
    grid_search: Annotated[bool, typer.Option("--grid-search", help="Tune the settings of paper.")] = False,
) -> None:
    """Train a CV model on the train split of the tables."""
    from rochelobe.models.retraining.cv import training
    from rochelobe.models.retraining.papers import boosters

    if grid_search and recipe != Recipe.PAPER:
        raise typer.BadParameter("it needs --recipe paper", param_hint="--grid-search")
    if scale != 1 and recipe != Recipe.LINES:
        raise typer.BadParameter("it needs --recipe lines", param_hint="--scale")
    _show_progress()
    if recipe == Recipe.PAPER:
        card = boosters.train_paper(tables, out, seed, boosters.GRID if grid_search else None)
    else:
        card = training.train(tables, out, seed, scale)
    print_card(card, out)


@app.command()
def label_archive(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Spectrum files, folders and tarballs.")],
    catalogue: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="Known CVs, with ra and dec.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The Parquet table to write.")],
    others: Annotated[int, typer.Option(min=1, help="How many unmatched spectra to draw as negatives.")] = 20_000,
    seed: Seed = 0,
) -> None:
    """Build a CV training table from your own survey archive, by matching a catalogue within 5 arcseconds."""
    from rochelobe.filters.cross_match import CrossMatch
    from rochelobe.models.retraining.cv import archive

    _show_progress()
    is_cv = archive.label_archive(paths, CrossMatch([catalogue]), out, others, seed).label == "cv"
    typer.echo(f"Wrote {is_cv.sum()} spectra of CVs and {(~is_cv).sum()} others to {out}")


@app.command()
def compare_boosters(tables: Tables, out: Folder, seed: Seed = 0) -> None:
    """Compare LightGBM, AdaBoost, GBDT and XGBoost on the CV paper's input."""
    from rochelobe.models.retraining.papers import boosters

    _show_progress()
    typer.echo(boosters.compare_boosters(tables, out, seed).to_string())


@app.command()
def promote_cv(candidate: Candidate, tables: Tables, serving: Serving) -> None:
    """Put a CV model into service, unless it does worse on the test split of the tables."""
    from rochelobe.models.retraining.cv.training import held_out_score

    promote_and_tell(candidate, serving, "cv", partial(held_out_score, tables))
