"""`rochelobe classify`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.options import Format
from rochelobe.broker.cli.selection import marked, matching, selecting
from rochelobe.filters.cores import CORES
from rochelobe.schemas.tag_kinds import TAG_LABELS

if TYPE_CHECKING:
    from rochelobe.filters.cross_match import CrossMatch
    from rochelobe.filters.tag_filters import Rule
    from rochelobe.schemas.rows import Row


@selecting
@matching
def classify(
    rule: "Rule",
    cross_match: "CrossMatch",
    paths: options.SourcesArgument,
    output_format: options.FormatOption = Format.table,
    output: options.OutputOption = None,
    candidates: Annotated[bool, typer.Option("--candidates", help="Only what would be tagged, best first.")] = False,
    one_per_star: Annotated[bool, typer.Option("--one-per-star", help="Of a star's spectra, only the best.")] = False,
    rubin_schemas: options.RubinSchemasOption = None,
    morphology_model: Annotated[Path | None, typer.Option(help="A model folder to use for light curves.")] = None,
    cv_model: Annotated[Path | None, typer.Option(help="A model folder to use for spectra.")] = None,
    outburst_model: Annotated[Path | None, typer.Option(help="A model folder to use for outbursts.")] = None,
    period_range: options.PeriodRangeOption = None,
    only: options.OnlyOption = None,
    classes: options.ClassOption = None,
    min_snr: options.MinSnrOption = None,
    pause: options.PauseOption = options.DEFAULT_PAUSE_S,
    jobs: options.JobsOption = CORES,
) -> None:
    """Classify alert files, spectrum files and tables, with no services."""
    options.check_one_destination(output, output_format, paths)
    if rule.new is not None and not cross_match:
        raise typer.BadParameter("--new and --known need --catalogue")
    from rochelobe.broker.archives.offline import Options, classify_files
    from rochelobe.broker.compiling import announce_compiling
    from rochelobe.broker.display.printing import known_as, printer
    from rochelobe.schemas.rows import as_row

    def wants(row: "Row") -> bool:
        return rule(row) and not (candidates and _chance_of_a_tag(row) is None)

    announce_compiling(options.say)
    sources = options.choose_sources(paths, pause, only, classes, min_snr)
    refusals = options.Refusals()
    settings = Options(morphology_model, cv_model, rubin_schemas, jobs, period_range, outburst_model)
    rows = marked(map(as_row, classify_files(sources, settings, refusals)), cross_match, rule)
    extra_columns = []
    if cross_match:
        rows = ({**row, "known_as": known_as(row)} for row in rows)
    if one_per_star:
        from rochelobe.broker.archives import repeat_spectra

        rows = repeat_spectra.one_per_star(rows, wants)
        extra_columns += ["n_spectra", "n_cv_spectra", "other_spectrum_ids"]
    else:
        rows = filter(wants, rows)
    with ExitStack() as stack:
        if output:
            from rochelobe.broker.display.tag_table import table_file

            table = stack.enter_context(table_file(output))
        take = table.add if output else printer(output_format, extra_columns)
        for row in sorted(rows, key=lambda row: -(_chance_of_a_tag(row) or 0)) if candidates else rows:
            take(row)
        if output and not len(table):
            refusals.exit_if_any()  # a mistyped name must not empty yesterday's file
    if output:
        options.say(f"Wrote {len(table):,} verdicts to {output}")
    refusals.exit_if_any()


def _chance_of_a_tag(row: "Row") -> float | None:
    """That the star is a binary of any morphology, or a CV. None if it would not be tagged."""
    from rochelobe.schemas.rows import claims

    tagged = [claim["probabilities"] for claim in claims(row) if claim["label"] in TAG_LABELS]
    return max((sum(chances.get(label) or 0 for label in TAG_LABELS) for chances in tagged), default=None)
