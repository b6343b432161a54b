"""A web server on loopback that answers as a test tells it, and a client for our own."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.alerts import RUBIN_SCHEMA


def client(address):
    return httpx.Client(base_url=address, follow_redirects=True, trust_env=False, timeout=60)


def served_address(process):
    """Where a command serves the page, and what it said before."""
    lines = []
    for line in process.stderr:
        if found := re.match(r"Serving the page at (\S+)", line):
            return found[1], "".join(lines)
        lines.append(line)
    pytest.fail("".join(lines))


@contextmanager
def web_server(answer):
    """`answer` takes the request handler and gives the status, body and headers. Yields the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, headers = answer(self)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Registry:
    """Answers as Confluent's schema registry does. It knows every id from 1100 up."""

    is_down = False

    def __call__(self, request):
        if self.is_down:
            return 503, b"down", {}
        if not request.path.startswith("/schemas/ids/"):
            return 404, b"<html>no such page</html>", {}
        if int(request.path.rpartition("/")[2]) < 1100:
            return 404, json.dumps({"error_code": 40403, "message": "Schema not found"}).encode(), {}
        return 200, json.dumps({"schema": json.dumps(RUBIN_SCHEMA)}).encode(), {}
