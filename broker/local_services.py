"""A real Redis and an embedded Kafka cluster on loopback, for the demo and the tests. Neither needs root."""

import asyncio
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import redis
from confluent_kafka import Producer
from redis.backoff import NoBackoff
from redis.retry import Retry

from rochelobe.broker.kafka.clients import TIMEOUT_S
from rochelobe.schemas.errors import RochelobeError

_START_TIMEOUT_S = 60


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def conda_program(package: str, program: str) -> Path:
    """`program` from conda-forge's `package`, installed into the user's cache on first use."""
    prefix = platformdirs.user_cache_path("rochelobe") / program
    if not (done := prefix / ".installed").exists():
        asyncio.run(_install(package, prefix))
        done.touch()
    return prefix / "bin" / program


async def _install(package: str, prefix: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no narrower base
        raise RochelobeError(f"cannot install {package} from conda-forge; put it on PATH: {error}") from error


class LocalRedis:
    """A durable redis-server with its files in `folder`, which a later start picks up again."""

    PROGRAM, PACKAGE = "redis-server", "redis-server>=7"
    ARGUMENTS: tuple[str, ...] = ("server.conf",)
    SETTINGS: tuple[str, ...] = ('save ""', "appendonly yes", "appendfsync always")

    def __init__(self, folder: Path, *settings: str) -> None:
        self.folder = folder
        self.port = free_port()
        self.password = secrets.token_hex(16)  # other users of this machine can reach loopback too
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}"
        own = [f"port {self.port}", "bind 127.0.0.1", f"requirepass {self.password}", "dir ."]
        (folder / "server.conf").write_text("\n".join([*own, *self.SETTINGS, *settings, ""]))
        self.start()

    def start(self) -> None:
        command = [shutil.which(self.PROGRAM) or conda_program(self.PACKAGE, self.PROGRAM), *self.ARGUMENTS]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            self._wait_until_ready()
        except BaseException:
            self.close()
            raise

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        with redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0)) as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                try:
                    client.ping()
                    return
                except redis.ConnectionError:
                    time.sleep(0.02)
        raise RochelobeError(f"{self.PROGRAM} did not start: {(self.folder / 'server.log').read_text()[-500:]}")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def local_redis(*settings: str, kind: type[LocalRedis] = LocalRedis) -> Iterator[LocalRedis]:
    with tempfile.TemporaryDirectory(prefix="rochelobe-redis-") as folder:
        server = kind(Path(folder), *settings)
        try:
            yield server
        finally:
            server.close()


@contextmanager
def embedded_kafka() -> Iterator[dict[str, str | int]]:
    """Client settings for librdkafka's own cluster. It keeps 5 MB a partition and drops the rest without a word."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    try:
        (broker,) = host.list_topics(timeout=TIMEOUT_S).brokers.values()
        yield {
            "bootstrap.servers": f"{broker.host}:{broker.port}",
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
            "fetch.wait.max.ms": 10,  # every other request queues behind a fetch that is waiting
        }
    finally:
        host.close()
