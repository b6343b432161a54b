"""`rochelobe tail`."""

import logging
import re
import signal
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.options import Format
from rochelobe.broker.cli.selection import marked, matching, selecting
from rochelobe.schemas.errors import RochelobeError

if TYPE_CHECKING:
    from rochelobe.filters.cross_match import CrossMatch
    from rochelobe.filters.tag_filters import Rule

_AGO = re.compile(r"(\d+(?:\.\d+)?) ?([smhd])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_time(text: str) -> datetime:
    try:
        if ago := _AGO.fullmatch(text):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        time = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise typer.BadParameter("give a time like 2026-03-01T20:00, or an age like 30m, 12h or 7d") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


@selecting
@matching
def tail(
    rule: "Rule",
    cross_match: "CrossMatch",
    config_file: options.ConfigOption = options.DEFAULT_CONFIG,
    servers: options.ServersOption = None,
    topic: options.TopicOption = None,
    since: Annotated[
        datetime | None,
        typer.Option(parser=parse_time, metavar="TIME", help="Begin at 2026-03-01T20:00 (UTC), or 12h or 7d ago."),
    ] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with the oldest tag that is kept.")] = False,
    follow: Annotated[bool, typer.Option(help="--no-follow prints the tags so far, from the start, and ends.")] = True,
    output_format: options.FormatOption = Format.table,
    output: options.OutputOption = None,
) -> None:
    """Print tags as they are published, or save them as a table."""
    if since and from_start:
        raise typer.BadParameter("--since and --from-start each say where to begin: give one")
    options.check_one_destination(output, output_format)
    from rochelobe.broker.display.printing import TAG_COLUMNS, printer
    from rochelobe.broker.kafka.clients import observer
    from rochelobe.broker.kafka.subscriber import LEAN_READING, Start, read_topics
    from rochelobe.broker.kafka.subscription import chosen, read_tags
    from rochelobe.broker.logs import start_logging

    start_logging(logging.WARNING)
    kafka, topics = options.choose_topics(config_file, servers, topic)
    start: Start = since or ("latest" if follow and not from_start else "earliest")
    stop = threading.Event()
    with ExitStack() as stack:
        if output:
            from rochelobe.broker.display.tag_table import table_file

            for stopping in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # end between rows, and write the file
                stack.callback(signal.signal, stopping, signal.signal(stopping, lambda *_: stop.set()))
            table = stack.enter_context(table_file(output))
            options.say(f"Collecting tags for {output}" + (", until Ctrl-C" if follow else ""))
        take = table.add if output else printer(output_format, TAG_COLUMNS, flush=follow)
        consumer = stack.enter_context(observer(LEAN_READING | kafka))
        tags = read_tags(read_topics(consumer, topics, start, follow, stop), options.Refusals())
        for tag in chosen(marked((tag for tag, _ in tags), cross_match, rule, is_live=follow), rule):
            take(tag)
        was_cut_short = stop.is_set() and not follow
    if output:
        options.say(f"Wrote {len(table):,} tags to {output}")
        if was_cut_short:
            raise RochelobeError(f"stopped before the newest tag, so {output} is not complete")
