"""`rochelobe classify`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.options import Format
from rochelobe.filters.cores import CORES


def classify(
    paths: options.SourcesArgument,
    output_format: options.FormatOption = Format.table,
    candidates: Annotated[bool, typer.Option("--candidates", help="Only what would be tagged, best first.")] = False,
    catalogue: Annotated[Path | None, typer.Option(help="A table of known objects, to mark by position.")] = None,
    rubin_schemas: options.RubinSchemasOption = None,
    morphology_model: Annotated[Path | None, typer.Option(help="A model folder to use for light curves.")] = None,
    cv_model: Annotated[Path | None, typer.Option(help="A model folder to use for spectra.")] = None,
    period_range: options.PeriodRangeOption = None,
    only: options.OnlyOption = None,
    classes: options.ClassOption = None,
    min_snr: options.MinSnrOption = None,
    pause: options.PauseOption = options.DEFAULT_PAUSE_S,
    jobs: options.JobsOption = CORES,
) -> None:
    """Classify alert files, spectrum files and tables, with no services."""
    from rochelobe.broker.archives.offline import Options, classify_files
    from rochelobe.broker.display.printing import as_row, printer
    from rochelobe.schemas.tag_kinds import TAG_LABELS

    known = None
    if catalogue:
        from rochelobe.schemas.tables.catalogues import read_catalogue

        known = read_catalogue(catalogue)
    sources = options.choose_sources(paths, pause, only, classes, min_snr)
    refusals = options.Refusals()
    verdicts = classify_files(sources, Options(morphology_model, cv_model, rubin_schemas, jobs, period_range), refusals)
    if candidates:
        tagged = (verdict for verdict in verdicts if verdict.label in TAG_LABELS)
        verdicts = iter(sorted(tagged, key=lambda v: -sum(v.probabilities.get(label, 0) for label in TAG_LABELS)))
    rows: Iterable[dict[str, Any]] = map(as_row, verdicts)
    if known:
        rows = (row | {"known_as": known.match(row["ra_deg"], row["dec_deg"])} for row in rows)
    print_row = printer(output_format, ["known_as"] if catalogue else [])
    for row in rows:
        print_row(row)
    refusals.exit_if_any()
