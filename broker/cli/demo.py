"""`rochelobe demo`."""

import logging
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.options import Format, in_words, say
from rochelobe.broker.cli.serve import DEFAULT_PORT, LOOPBACK, PortOption, stop_on_signals, wait_for_ctrl_c


def demo(
    paths: Annotated[list[Path] | None, typer.Argument(help="Alert and spectrum files to play instead.")] = None,
    output_format: options.FormatOption = Format.table,
    rubin_schemas: options.RubinSchemasOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Another number gives another simulated sky.")] = 0,
    serve: Annotated[bool, typer.Option("--serve", help="Open the web page too, and keep it until Ctrl-C.")] = False,
    port: PortOption = DEFAULT_PORT,
) -> None:
    """Run the whole system on this machine, on a simulated sky or your files."""
    stop_on_signals()
    say("Starting Redis, Kafka and a worker on this machine. The first run also compiles the period search.")
    from rochelobe.broker.demo import Playlist, local_installation, play, summary, untagged_star
    from rochelobe.broker.demo_sky import demo_sky
    from rochelobe.broker.display.printing import TAG_COLUMNS, printer
    from rochelobe.broker.logs import start_logging
    from rochelobe.broker.stream.worker import Worker

    start_logging(logging.ERROR)
    refusals = options.Refusals()
    with ExitStack() as stack:
        sky = None if paths else demo_sky(seed)
        config, config_file = stack.enter_context(local_installation(rubin_schemas, sky))
        worker = stack.enter_context(Worker(config))
        if serve:
            from rochelobe.broker.web.server import serving

            address = stack.enter_context(serving(config, LOOPBACK, port))
            say(f"Watch the tags arrive at {address}")
            if sys.stderr.isatty():
                typer.launch(address)
        playlist = Playlist(config, sky, paths or [], refusals)
        say(f"Reading the tags from {', '.join(config.topics.tags)}")
        tags = play(config, worker, playlist, printer(output_format, [*TAG_COLUMNS, "simulated"], flush=True), refusals)
        for line in (f"Alerts: {in_words(worker.outcomes)}", *summary(tags)):
            say(line)
        if serve:
            _suggest(config_file, untagged_star(config))
            wait_for_ctrl_c(address, worker.step)
    refusals.exit_if_any()


def _suggest(config_file: Path, star: str | None) -> None:
    commands = [["tail", "--no-follow", "--topic", "confident_cv"], ["tail", "--no-follow", "--output", "tags.vot"]]
    say("In another terminal, try:")
    for command in [["explain", star], *commands] if star else commands:
        say("  " + shlex.join([sys.argv[0], *command, "--config", str(config_file)]))
