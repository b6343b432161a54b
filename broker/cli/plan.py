"""`rochelobe plan`."""

import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.options import Format
from rochelobe.broker.cli.selection import marked, matching, selecting
from rochelobe.schemas.errors import UnreadableError

if TYPE_CHECKING:
    from rochelobe.filters.cross_match import CrossMatch
    from rochelobe.filters.tag_filters import Rule
    from rochelobe.schemas.rows import Row

_YEARS = range(1900, 2200)

_limit = partial(typer.Option, metavar="", rich_help_panel="What can be watched")


def parse_date(text: str) -> date:
    if found := re.fullmatch(r"(\d{4})[-/. ]?(\d\d?)[-/. ](\d\d?)|(\d{4})(\d\d)(\d\d)", text.strip()):
        with suppress(ValueError):
            if (evening := date(*map(int, filter(None, found.groups())))).year in _YEARS:
                return evening
    raise typer.BadParameter(f"give a date from {_YEARS[0]} to {_YEARS[-1]} with its year first, like 2027-03-14")


@selecting
@matching
def plan(
    rule: "Rule",
    cross_match: "CrossMatch",
    site: Annotated[str, typer.Option(metavar="LAT,LON", help="Degrees north and east, or an observatory's name.")],
    evening: Annotated[
        date | None,
        typer.Option("--night", parser=parse_date, metavar="DATE", show_default="tonight", help="When it begins."),
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--file", "-f", metavar="PATH", help="Light curves, or saved tags or verdicts. Repeatable."),
    ] = None,
    config_file: options.ConfigOption = options.DEFAULT_CONFIG,
    servers: options.ServersOption = None,
    topic: options.TopicOption = None,
    timezone: Annotated[str | None, typer.Option(show_default="the site's", help="Europe/Prague or +02:00.")] = None,
    min_altitude: Annotated[float, _limit(min=-90, max=90, help="Of the star, in degrees.")] = 30,
    max_sun_altitude: Annotated[float, _limit(min=-90, max=90, help="What counts as dark, in degrees.")] = -12,
    min_moon_distance: Annotated[float, _limit(min=0, max=180, help="In degrees, while it is up.")] = 0,
    max_error: Annotated[
        float | None, _limit(min=0, show_default="a quarter of the period", help="Of the time, in minutes.")
    ] = None,
    whole: Annotated[bool, _limit("--whole", help="Only eclipses that are seen from ingress to egress.")] = False,
    secondary: Annotated[bool, _limit(help="List secondary eclipses too.")] = True,
    output_format: options.FormatOption = Format.table,
    output: options.OutputOption = None,
    plot: Annotated[Path | None, typer.Option(help="Also draw the night, as .png, .pdf or .svg.")] = None,
) -> None:
    """List the eclipses that can be watched from a site in one night."""
    options.check_one_destination(output, output_format, files or ())
    if files and (servers or topic):
        raise typer.BadParameter("--file is read instead of a cluster, so leave out --servers and --topic")
    from rochelobe.broker.display import plan_table
    from rochelobe.broker.display.night import Night, parse_site
    from rochelobe.broker.display.plan import Limits, plan_night, targets
    from rochelobe.broker.display.printing import counted
    from rochelobe.broker.display.table_writers import WRITERS, whole_file, write_csv

    place = parse_site(site, timezone)
    night = Night(place, evening) if evening else Night.coming(place, datetime.now(UTC))
    limits = Limits(min_altitude, max_sun_altitude, min_moon_distance, max_error, whole, secondary)
    refusals, left_out = options.Refusals(), Counter[str]()
    with ExitStack() as stack:
        save_table = output and stack.enter_context(whole_file(output, WRITERS))
        if plot:
            from rochelobe.broker.display.plan_plot import PICTURE_WRITERS, draw_night

            save_picture = stack.enter_context(whole_file(plot, PICTURE_WRITERS))
        rows = _from_files(files, refusals) if files else _from_topics(config_file, servers, topic)
        stars = targets(marked(rows, cross_match, rule), rule, left_out)
        eclipses = plan_night(stars, night, limits, left_out)
        table = plan_table.with_clock_times(eclipses, night)
        options.say(heading := plan_table.night_in_words(night, max_sun_altitude))
        if save_table:
            if len(table) or not refusals.count:  # a mistyped name must not empty yesterday's file
                save_table(plan_table.as_astropy(table))
        elif output_format == Format.csv:
            write_csv(plan_table.as_astropy(table), sys.stdout)
        else:
            is_json = output_format == Format.jsonl
            for line in map(json.dumps, plan_table.as_records(table)) if is_json else plan_table.lines(table):
                print(line)
        if plot:
            save_picture(draw_night(eclipses, night, heading))
    seen = f"{counted(len(table), 'eclipse')}, from {eclipses['star'].nunique():,} of {counted(len(stars), 'star')}"
    options.say(seen + (f"; left out: {options.in_words(left_out)}" if left_out.total() else ""))
    refusals.exit_if_any()


def _from_topics(config_file: Path, servers: str | None, topic: str | None) -> Iterator["Row"]:
    from rochelobe.broker.kafka.clients import observer
    from rochelobe.broker.kafka.subscriber import LEAN_READING, read_topics
    from rochelobe.broker.kafka.subscription import read_tags
    from rochelobe.broker.logs import start_logging

    start_logging(logging.WARNING)
    kafka, topics = options.choose_topics(config_file, servers, topic)
    with observer(LEAN_READING | kafka) as consumer:
        yield from (tag for tag, _ in read_tags(read_topics(consumer, topics, "earliest", False), options.Refusals()))


def _from_files(paths: list[str], refuse: options.Refusals) -> Iterator["Row"]:
    """What was saved as it stands, and the verdicts on everything else."""
    from rochelobe.broker.archives.offline import Options, classify_files
    from rochelobe.broker.archives.saved import is_saved, read_saved
    from rochelobe.broker.archives.sources import Sources, is_url
    from rochelobe.broker.display.plan import USED_FIELDS
    from rochelobe.schemas.archives import is_tarball, walk_folders
    from rochelobe.schemas.rows import as_row

    to_classify = list(filter(is_url, paths))
    for member in walk_folders(Path(path) for path in paths if not is_url(path)):
        try:
            if is_tarball(member.name) or not is_saved(data := member.read()):
                to_classify.append(member.name)
            else:
                yield from read_saved(member.name, data, USED_FIELDS, refuse)
        except UnreadableError as error:
            refuse(member.name, str(error))
    if to_classify:
        yield from map(as_row, classify_files(Sources(to_classify), Options(), refuse))
