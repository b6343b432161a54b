"""`rochelobe demo`."""

import logging
import signal
from pathlib import Path
from typing import Annotated

import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.options import Format, in_words, say


def demo(
    paths: Annotated[list[Path] | None, typer.Argument(help="Alert and spectrum files to play instead.")] = None,
    output_format: options.FormatOption = Format.table,
    rubin_schemas: options.RubinSchemasOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Another number gives another simulated sky.")] = 0,
) -> None:
    """Run the whole system on this machine, on a simulated sky or your files."""
    for stopping in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stopping, signal.default_int_handler)  # clean up as after Ctrl-C
    say("Starting Redis, Kafka and a worker on this machine. The first run also compiles the period search.")
    from rochelobe.broker.demo import Show, local_installation, play
    from rochelobe.broker.logs import start_logging
    from rochelobe.broker.printing import TAG_COLUMNS, printer

    start_logging(logging.ERROR)
    refusals = options.Refusals()
    with local_installation(rubin_schemas) as config:
        show = Show(config, paths or [], seed, refusals)
        say(f"Reading the tags from {config.topics.morphology} and {config.topics.cv}")
        outcomes, states = play(config, show, printer(output_format, [*TAG_COLUMNS, "simulated"], flush=True), refusals)
    say(f"Alerts: {in_words(outcomes)}")
    say(f"Objects: {in_words(states)}")
    refusals.exit_if_any()
