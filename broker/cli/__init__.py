"""The `rochelobe` command. Each command imports its work when it runs, so that `--help` is quick."""

import sys

import typer

from rochelobe.broker.cli import retrain_cv, retrain_morphology
from rochelobe.schemas.errors import RochelobeError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
retrain = typer.Typer(no_args_is_help=True, help="Train, compare and promote models.")
retrain.add_typer(retrain_morphology.app)
retrain.add_typer(retrain_cv.app)
app.add_typer(retrain, name="retrain")


def main() -> None:
    try:
        app()
    except RochelobeError as error:
        sys.exit(f"rochelobe: {error}")
