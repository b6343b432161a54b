"""The worker's small HTTP server: /metrics, /health and /alive."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from rochelobe.broker import metrics
from rochelobe.schemas.errors import RochelobeError

STUCK_AFTER_S = 300


class Health:
    def __init__(self) -> None:
        self._metrics = make_wsgi_app()
        self._faults: dict[str, str | None] = {}
        self.beat()

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self._stuck, *self._faults.copy().values()])))

    @property
    def _stuck(self) -> str | None:
        return "the worker's loop is stuck" if time.monotonic() - self._beat_at_s > STUCK_AFTER_S else None

    def beat(self, outage: str | None = None) -> None:
        """The loop has come round, or tried a service again."""
        self._beat_at_s = time.monotonic()
        self.note("loop", outage)

    def note(self, check: str, fault: str | None) -> None:
        self._faults[check] = fault
        metrics.OUTAGE.set(bool(self.faults))

    def __call__(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] not in ("/health", "/alive"):
            return self._metrics(request, start_response)  # type: ignore[no-any-return]
        # A restart cures no outage, so /alive ignores them.
        fault = "\n".join(self.faults) if request["PATH_INFO"] == "/health" else self._stuck
        headers = [("Content-Type", "text/plain; charset=utf-8"), ("X-Content-Type-Options", "nosniff")]
        start_response("503 Service Unavailable" if fault else "200 OK", headers)
        return [f"{fault or 'ok'}\n".encode()]


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        """A line for every scrape would bury the worker's log."""


@contextmanager
def serving(health: Health, host: str, port: int) -> Iterator[None]:
    try:
        server = make_server(host, port, health, ThreadingWSGIServer, _QuietHandler)
    except OSError as error:
        raise RochelobeError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
