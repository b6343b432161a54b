"""The `rochelobe retrain` commands for the morphology model."""

import typer

app = typer.Typer()
