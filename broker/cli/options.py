"""Options and habits that the commands share."""

import os
import sys
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rochelobe.schemas.text import printable

if TYPE_CHECKING:
    from rochelobe.broker.archives.sources import Sources
    from rochelobe.models.card import ModelCard

DEFAULT_CONFIG = Path("rochelobe.toml")
DEFAULT_PAUSE_S = 1.0


class Format(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", envvar="ROCHELOBE_CONFIG", help="The installation's TOML file.")
]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the results.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write a .vot, .parquet, .ecsv or .csv table instead.")
]
ServersOption = Annotated[str | None, typer.Option(help="host:port of an open cluster, instead of a config file.")]
TopicOption = Annotated[str | None, typer.Option(metavar="NAME", help="Read this filter, or this topic, alone.")]
RubinSchemasOption = Annotated[
    str | None,
    typer.Option(envvar="ROCHELOBE_RUBIN_SCHEMAS", help="Rubin's schema registry URL, or a folder of .avsc files."),
]
SourcesArgument = Annotated[
    list[str], typer.Argument(metavar="PATH_OR_URL...", help="Files, folders, tarballs, URLs, or lists of URLs.")
]
JobsOption = Annotated[int, typer.Option(min=1, max=256, help="How many cores to use.")]
PeriodRangeOption = Annotated[
    tuple[float, float] | None, typer.Option(metavar="SHORTEST LONGEST", help="Search only these orbits, in days.")
]
PauseOption = Annotated[float, typer.Option(min=0, help="Seconds between downloads.")]
OnlyOption = Annotated[
    Path | None, typer.Option(metavar="CATALOGUE", help="Take only the spectra listed in this LAMOST catalogue.")
]
ClassOption = Annotated[list[str] | None, typer.Option("--class", help="With --only: a class to keep, such as STAR.")]
MinSnrOption = Annotated[float | None, typer.Option(help="With --only: the least S/N, in g or r.")]


def choose_sources(
    arguments: list[str], pause_s: float, only: Path | None, classes: list[str] | None, min_snr: float | None
) -> "Sources":
    from rochelobe.broker.archives.sources import Sources

    if only is None:
        if classes or min_snr is not None:
            raise typer.BadParameter("--class and --min-snr choose rows of a catalogue, so they need --only")
        return Sources(arguments, pause_s)
    from rochelobe.schemas.tables.lamost_catalogue import read_selection

    return Sources(arguments, pause_s, read_selection(only, classes or (), min_snr))


def choose_topics(config_file: Path, servers: str | None, topic: str | None) -> tuple[dict[str, Any], list[str]]:
    """The settings of the cluster that has the tags, and the topics to read there."""
    from rochelobe.broker.config import Config, load_config

    config = Config(kafka={"bootstrap.servers": servers}) if servers else load_config(config_file)
    return config.kafka, [config.filter_topics.get(topic, topic)] if topic else config.topics.tags


def check_one_destination(output: Path | None, output_format: Format, inputs: Iterable[str] = ()) -> None:
    if output and os.path.realpath(output) in map(os.path.realpath, inputs):
        raise typer.BadParameter(f"{output} is also an input, and would be lost", param_hint="--output")
    if output and output_format != Format.table:
        raise typer.BadParameter("the ending of --output chooses the file's format, so leave out --format")


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count) or "none"


def print_card(card: "ModelCard", folder: Path) -> None:
    """The scores of a model that has just been trained."""
    width = max(map(len, card.scores), default=0)
    for group, figures in card.scores.items():
        typer.echo(f"{group:{width}} " + ", ".join(f"{name} {value:g}" for name, value in figures.items()))
    typer.echo(f"Wrote {card.version} to {folder}")


class Refusals:
    """Names each input that cannot be read, and fails the command only after the rest is done."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, name: str, reason: str) -> None:
        self.count += 1
        say(f"{name}: {reason}")

    def exit_if_any(self) -> None:
        if self.count:
            say(f"{self.count:,} of the inputs could not be read; the rest were")
            raise typer.Exit(1)
