"""Serving the pages, on a thread of their own."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from rochelobe.broker.config import Config
from rochelobe.broker.web.pages import Site, create_app
from rochelobe.schemas.errors import RochelobeError

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_THREADS = 8  # a download or a silent Redis can hold a few
_MAX_REQUEST_BYTES = 16 << 10

logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every request that waits its turn


@contextmanager
def serving(config: Config, host: str, port: int, allowed_hosts: Sequence[str] = ()) -> Iterator[str]:
    """Yields the page's address. Port 0 takes any free one."""
    with _listen(host, port) as listener, closing(Site(config)) as site:
        address, port, *_ = listener.getsockname()
        is_guarded = ipaddress.ip_address(address).is_loopback or allowed_hosts
        hosts = {name.lower() for name in (*_LOOPBACK_NAMES, host, *allowed_hosts)} if is_guarded else None
        channels: dict[int, Any] = {}
        server: Any = create_server(
            create_app(site, hosts),
            channels,
            sockets=[listener],
            ident="rochelobe",
            threads=_THREADS,
            max_request_body_size=_MAX_REQUEST_BYTES,
            max_request_header_size=_MAX_REQUEST_BYTES,
        )
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        finally:
            server.task_dispatcher.shutdown()
            # The loop ends with its last channel. It may not close them, since we may still be writing to its trigger.
            left: dict[int, Any] = {}
            server.trigger.pull_trigger(partial(_move, channels, left))
            thread.join()
            wasyncore.close_all(left)


def _move(channels: dict[int, Any], into: dict[int, Any]) -> None:
    into.update(channels)
    channels.clear()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RochelobeError(f"cannot serve the page on {host}, port {port}: {error.strerror}; see --port") from error
