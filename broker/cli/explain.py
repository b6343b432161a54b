"""`rochelobe explain`."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from rochelobe.broker.cli import options
from rochelobe.schemas.text import printable


def explain(
    identity: Annotated[
        str | None, typer.Argument(metavar="OBJECT", help="A star's or spectrum's id. A file of one needs none.")
    ] = None,
    files: Annotated[
        list[str] | None, typer.Option("--file", "-f", metavar="PATH", help="Read this, not Redis. Repeatable.")
    ] = None,
    config_file: options.ConfigOption = options.DEFAULT_CONFIG,
    survey: Annotated[str | None, typer.Option(help="The object's survey, if its id is not enough.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The plot: .png, .pdf or .svg. By default OBJECT.png.")
    ] = None,
    plot: Annotated[bool, typer.Option(help="--no-plot only prints.")] = True,
    rubin_schemas: options.RubinSchemasOption = None,
    morphology_model: Annotated[Path | None, typer.Option(help="With --file: a model folder for light curves.")] = None,
    cv_model: Annotated[Path | None, typer.Option(help="With --file: a model folder for spectra.")] = None,
) -> None:
    """Show one object's verdict, or what it waits for, and plot the evidence."""
    from rochelobe.broker.archives.offline import Options
    from rochelobe.broker.archives.sources import Sources
    from rochelobe.broker.config import load_config
    from rochelobe.broker.display.explain import explain_files, explain_stored

    refusals = options.Refusals()
    if files:
        reading = Options(morphology_model, cv_model, rubin_schemas)
        explanation = explain_files(Sources(files), identity, survey, reading, refusals)
    elif identity is None or os.path.isfile(identity):  # noqa: PTH113 (an id may be too long for a path)
        raise typer.BadParameter("give the id of a stored object, or a file with --file")
    elif morphology_model or cv_model:
        raise typer.BadParameter(
            "a stored object is judged by the model in the config file; a model option needs --file"
        )
    else:
        explanation = explain_stored(load_config(config_file), identity, survey)
    print(*map(printable, explanation.lines(datetime.now(UTC))), sep="\n", flush=True)
    if plot:
        from rochelobe.broker.display.explain_plot import write_plot

        path = output or Path(explanation.file_name)
        options.say(f"Wrote {path}" if write_plot(explanation, path) else "There is nothing to plot")
    refusals.exit_if_any()
