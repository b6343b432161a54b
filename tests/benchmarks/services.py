"""An installation on Apache Kafka and a durable Redis, for a benchmark to load."""

import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from rochelobe.broker.config import WorkerSettings
from rochelobe.broker.local_services import LocalRedis, local_redis
from tests.support.apache_kafka import ApacheKafka
from tests.support.installation import Installation

DATA = Path(os.environ.get("ROCHELOBE_DATA", Path(__file__).parents[3] / "shared/data")).resolve()
RUBIN_SCHEMAS = str(DATA / "alerts/files/schemas/joined")


@dataclass
class Cost:
    cpu_s: float = 0
    wall_s: float = 0


@contextmanager
def measured(*others):
    """The CPU time of this process, its finished children and the `others`, and the wall time."""
    processes = [psutil.Process(), *(psutil.Process(other.pid) for other in others)]
    cost = Cost(-sum(map(cpu_s, processes)), -time.perf_counter())
    yield cost
    cost.cpu_s += sum(map(cpu_s, processes))
    cost.wall_s += time.perf_counter()


def compare(work, ours, baseline, count):
    each = f"{1e6 * ours.cpu_s / count:,.0f} us of CPU each against {1e6 * baseline.cpu_s / count:,.0f}"
    ratios = f"{baseline.cpu_s / ours.cpu_s:.1f}x in CPU time, {baseline.wall_s / ours.wall_s:.1f}x in wall time"
    print(f"{work}: {ratios} ({each}; {count / ours.wall_s:,.0f} a second)", flush=True)


@contextmanager
def servers(kafka_under=None, store_settings=(), store=LocalRedis, **shared):
    """Yields a function that makes installations, the Redis server and a scratch folder, which holds Kafka's log."""
    with (
        tempfile.TemporaryDirectory(dir=kafka_under) as name,
        local_redis(*store_settings, kind=store) as redis,
        closing(ApacheKafka(Path(name))) as kafka,
    ):
        default_batches = WorkerSettings().model_dump()
        yield (
            lambda **settings: Installation(
                Path(name), kafka.settings, redis.url, worker=default_batches, **shared, **settings
            ),
            redis,
            Path(name),
        )


@contextmanager
def running_worker(site, stderr=subprocess.DEVNULL):
    worker = site.start("run", stderr=stderr)
    process = psutil.Process(worker.pid)
    process.stderr = worker.stderr
    try:
        yield process
    finally:
        worker.send_signal(signal.SIGTERM)
        worker.wait()


def cpu_s(process):
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def memory_mb(process):
    return sum(part.memory_info().rss for part in [process, *process.children()]) / 1e6


def peak_memory_mb(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def catch_up(site):
    while site.lag():
        time.sleep(1)
