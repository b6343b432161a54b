"""`rochelobe explain`."""

import os
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.selection import matching
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.text import printable

if TYPE_CHECKING:
    from rochelobe.broker.display.explain import Explanation
    from rochelobe.filters.cross_match import CrossMatch


class Code(StrEnum):
    phoebe = "phoebe"
    elisa = "elisa"


@matching
def explain(
    cross_match: "CrossMatch",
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
    export: Annotated[
        Code | None, typer.Option(case_sensitive=False, help="Write the curve and first guesses for this code.")
    ] = None,
    period_range: options.PeriodRangeOption = None,
    rubin_schemas: options.RubinSchemasOption = None,
    morphology_model: Annotated[Path | None, typer.Option(help="With --file: a model folder for light curves.")] = None,
    cv_model: Annotated[Path | None, typer.Option(help="With --file: a model folder for spectra.")] = None,
    outburst_model: Annotated[Path | None, typer.Option(help="With --file: a model folder for outbursts.")] = None,
) -> None:
    """Show one object's verdict, or what it waits for, and plot the evidence."""
    from rochelobe.broker.archives.offline import Options
    from rochelobe.broker.archives.sources import Sources
    from rochelobe.broker.compiling import announce_compiling
    from rochelobe.broker.display.explain import explain_files

    announce_compiling(options.say)
    refusals = options.Refusals()
    if files:
        reading = Options(
            morphology_model, cv_model, rubin_schemas, period_range_days=period_range, outburst_model=outburst_model
        )
        explanation = explain_files(Sources(files), identity, survey, reading, refusals, cross_match)
    elif identity is None or os.path.isfile(identity):  # noqa: PTH113 (an id may be too long for a path)
        raise typer.BadParameter("give the id of a stored object, or a file with --file")
    elif morphology_model or cv_model or outburst_model:
        raise typer.BadParameter(
            "a stored object is judged by the model in the config file; a model option needs --file"
        )
    else:
        from rochelobe.broker.config import load_config
        from rochelobe.broker.display.explain_stored import explain_stored

        explanation = explain_stored(load_config(config_file), identity, survey, period_range, cross_match)
    print(*map(printable, explanation.lines(datetime.now(UTC))), sep="\n", flush=True)
    path = output or Path(explanation.file_name)
    if plot:
        from rochelobe.broker.display.explain_plot import write_plot

        options.say(f"Wrote {path}" if write_plot(explanation, path) else "There is nothing to plot")
    if export:
        _export(export, explanation, path.parent)
    refusals.exit_if_any()


def _export(code: Code, explanation: "Explanation", folder: Path) -> None:
    from rochelobe.models.binary.export import export
    from rochelobe.schemas.light_curve import LightCurve

    if not isinstance(explanation.observed, LightCurve):
        raise RochelobeError(f"{explanation.identity} has no light curve to export")
    try:
        paths = export(code.value, explanation.observed, explanation.verdict, folder)
    except OSError as error:
        raise RochelobeError(f"cannot write into {folder}: {error.strerror}") from error
    options.say(f"Wrote {', '.join(map(str, paths))}")
