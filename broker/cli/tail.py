"""`rochelobe tail`."""

import logging
from typing import Annotated

import typer

from rochelobe.broker.cli import options
from rochelobe.broker.cli.options import Format
from rochelobe.schemas.errors import UnreadableError


def tail(
    config_file: options.ConfigOption = options.DEFAULT_CONFIG,
    servers: Annotated[str | None, typer.Option(help="host:port of an open cluster, instead of a config file.")] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with the oldest tag that is kept.")] = False,
    follow: Annotated[bool, typer.Option(help="--no-follow prints the tags so far, from the start, and ends.")] = True,
    output_format: options.FormatOption = Format.table,
) -> None:
    """Print tags as they are published."""
    from rochelobe.broker.config import Config, load_config
    from rochelobe.broker.kafka_clients import observer
    from rochelobe.broker.logs import start_logging
    from rochelobe.broker.printing import TAG_COLUMNS, printer
    from rochelobe.broker.subscriber import read_topics
    from rochelobe.schemas.tags import decode_tag

    start_logging(logging.WARNING)
    config = Config(kafka={"bootstrap.servers": servers}) if servers else load_config(config_file)
    topics = [config.topics.morphology, config.topics.cv]
    with observer(config.kafka) as consumer:
        print_tag = printer(output_format, TAG_COLUMNS, flush=follow)
        for message in read_topics(consumer, topics, "latest" if follow and not from_start else "earliest", follow):
            try:
                print_tag(decode_tag(message.value() or b""))
            except UnreadableError as error:
                options.say(f"{message.topic()}, partition {message.partition()}, offset {message.offset()}: {error}")
