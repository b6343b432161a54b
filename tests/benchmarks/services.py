"""An installation on Apache Kafka and a durable Redis, for a benchmark to load."""

import signal
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from rochelobe.broker.local_services import local_redis
from tests.support.apache_kafka import ApacheKafka
from tests.support.installation import Installation


@contextmanager
def servers():
    """Yields a function that makes installations, the Redis server and a scratch folder."""
    with tempfile.TemporaryDirectory() as name, local_redis() as redis, closing(ApacheKafka(Path(name))) as kafka:
        default_batches = {"batch_wait_s": 0.2}
        yield (
            lambda **settings: Installation(Path(name), kafka.settings, redis.url, worker=default_batches, **settings),
            redis,
            Path(name),
        )


@contextmanager
def running_worker(site):
    worker = site.start("run", stderr=subprocess.DEVNULL)
    try:
        yield psutil.Process(worker.pid)
    finally:
        worker.send_signal(signal.SIGTERM)
        worker.wait()


def cpu_s(process):
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def memory_mb(process):
    return sum(part.memory_info().rss for part in [process, *process.children()]) / 1e6


def catch_up(site):
    while site.lag():
        time.sleep(1)
