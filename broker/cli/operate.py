"""The operator's commands, each on the installation that a config file describes."""

import json
import signal
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import platformdirs
import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.options import DEFAULT_CONFIG, ConfigOption, in_words, say
from rochelobe.filters.cores import CORES

if TYPE_CHECKING:
    from rochelobe.broker.config import Config

dead_letters = typer.Typer(no_args_is_help=True, help="List messages that could not be read, or try them again.")


def _installation(config_file: Path) -> "Config":
    from rochelobe.broker.config import load_config
    from rochelobe.broker.logs import start_logging

    start_logging()
    return load_config(config_file)


def run(config_file: ConfigOption = DEFAULT_CONFIG) -> None:
    """Run a worker until it is stopped. For more load, run more."""
    config = _installation(config_file)
    from rochelobe.broker.compiling import announce_compiling
    from rochelobe.broker.logs import log
    from rochelobe.broker.stream.worker import Worker

    announce_compiling(log.info)
    with Worker(config) as worker:
        for stopping in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stopping, lambda *_: worker.stop.set())
        worker.run()


def replay(
    paths: options.SourcesArgument,
    config_file: ConfigOption = DEFAULT_CONFIG,
    progress_file: Annotated[Path | None, typer.Option(help="By default, in the user's state folder.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Also send what an earlier run sent.")] = False,
    max_lag: Annotated[int, typer.Option(min=1, help="Wait while the workers are this many messages behind.")] = 20_000,
    only: options.OnlyOption = None,
    classes: options.ClassOption = None,
    min_snr: options.MinSnrOption = None,
    pause: options.PauseOption = options.DEFAULT_PAUSE_S,
    jobs: options.JobsOption = CORES,
) -> None:
    """Feed LAMOST or ZTF archives to the workers. Run it again to resume."""
    config = _installation(config_file)
    from rochelobe.broker.archives import replay

    sources = options.choose_sources(paths, pause, only, classes, min_snr)
    progress_file = progress_file or platformdirs.user_state_path("rochelobe") / "replay.sqlite"
    refusals = options.Refusals()
    counts = replay.replay(config, sources, replay.ReplayOptions(progress_file, again, max_lag, jobs), refusals)
    say(f"Replayed: {in_words(counts)}")
    refusals.exit_if_any()


def status(
    config_file: ConfigOption = DEFAULT_CONFIG,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show each stream's lag, what became of the alerts, and what the objects wait for."""
    config = _installation(config_file)
    from rochelobe.broker.state.store import QUICK_TIMEOUT_S, Store
    from rochelobe.broker.status import as_text, read_status

    with closing(Store(config, QUICK_TIMEOUT_S)) as store:
        report = read_status(config, store)
    print(json.dumps(report) if as_json else as_text(report))
    if report["faults"]:
        raise typer.Exit(1)


def rescore(
    config_file: ConfigOption = DEFAULT_CONFIG,
    every_star: Annotated[bool, typer.Option("--all", help="Every star, as after adding a filter.")] = False,
) -> None:
    """Judge stored stars with the configured model and all their epochs, and publish what changed."""
    config = _installation(config_file)
    from rochelobe.broker.stream import rescore

    counts = rescore.rescore(config, every_star)
    say(f"Looked at {counts['stars']:,} stars and published {counts['tags']:,} tags")


def recover(
    config_file: ConfigOption = DEFAULT_CONFIG,
    refill: Annotated[bool, typer.Option("--refill", help="Publish every tag again, lost or not.")] = False,
) -> None:
    """Bring a restored or emptied Redis back in step with Kafka, and refill any tag topic that was lost."""
    config = _installation(config_file)
    from rochelobe.broker.stream import rescore

    counts = rescore.recover(config, refill)
    say(f"Took back {counts['recovered']:,} tags from Kafka, and published {counts['tags']:,}")
    say(
        f"The workers will read {counts['again']:,} messages again; {counts['lost']:,} that Redis lacks have left Kafka"
    )


@dead_letters.command("list")
def list_dead_letters(config_file: ConfigOption = DEFAULT_CONFIG) -> None:
    """Print the reason and origin of each dead letter not yet re-driven, as JSON lines."""
    config = _installation(config_file)
    from rochelobe.broker.kafka.dead_letters import list_dead_letters

    for letter in list_dead_letters(config):
        print(json.dumps(letter))


@dead_letters.command()
def redrive(config_file: ConfigOption = DEFAULT_CONFIG) -> None:
    """Hand the dead letters back to the workers, once their cause is fixed."""
    config = _installation(config_file)
    from rochelobe.broker.kafka.dead_letters import redrive

    say(f"Handed {redrive(config):,} dead letters back to the workers")
