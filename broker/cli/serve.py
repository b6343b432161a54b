"""`rochelobe serve`."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from rochelobe.broker.cli import options

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8642

PortOption = Annotated[int, typer.Option(min=0, max=65535, help="The page's port; 0 takes any free one.")]

signals_received: list[int] = []


def serve(
    config_file: options.ConfigOption = options.DEFAULT_CONFIG,
    host: Annotated[str, typer.Option(help="The page has no login: 0.0.0.0 shows it to the whole network.")] = LOOPBACK,
    port: PortOption = DEFAULT_PORT,
    allowed_hosts: Annotated[
        list[str] | None, typer.Option("--allow-host", help="A name by which a proxy asks for the page. Repeatable.")
    ] = None,
) -> None:
    """Serve a read-only web page of the tags and the pipeline's health."""
    from rochelobe.broker.config import load_config
    from rochelobe.broker.logs import start_logging
    from rochelobe.broker.web.server import serving

    stop_on_signals()
    start_logging(logging.WARNING)
    with serving(load_config(config_file), host or LOOPBACK, port, allowed_hosts or ()) as address:
        wait_for_ctrl_c(address)


def stop_on_signals() -> None:
    """Clean up as after Ctrl-C. A shell starts a background job with SIGINT ignored; only nohup's wish is kept."""
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for stopping in (signal.SIGINT, signal.SIGTERM, *([] if is_under_nohup else [signal.SIGHUP])):
        signal.signal(stopping, _interrupt)


def _interrupt(number: int, _: object) -> None:
    signals_received.append(number)
    raise KeyboardInterrupt


def wait_for_ctrl_c(address: str, every_second: Callable[[], object] = lambda: None) -> None:
    with suppress(KeyboardInterrupt):
        options.say(f"Serving the page at {address} until Ctrl-C")
        while True:
            every_second()
            time.sleep(1)
