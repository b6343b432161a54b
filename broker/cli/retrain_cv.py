"""The `rochelobe retrain` commands for the cv model."""

import typer

app = typer.Typer()
