"""One line for each event on standard error: JSON for a collector, plain at a terminal."""

import logging
import sys

import structlog

log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    logging.getLogger("rochelobe"),
    processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
    wrapper_class=structlog.stdlib.BoundLogger,
)
kafka_log = logging.getLogger("rochelobe.librdkafka")


def start_logging(level: int = logging.INFO) -> None:
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                renderer,
            ]
        )
    )
    # Only our own logger: httpx, for one, logs whole URLs with their passwords.
    ours = logging.getLogger("rochelobe")
    ours.handlers, ours.propagate = [handler], False
    ours.setLevel(level)
