"""A million alerts through one worker, in ten equal parts that each bring new objects.

    python -m tests.benchmarks.soak [ALERTS]

Fails if the worker's memory grows, or if an alert costs more with ten times the objects in Redis.
"""

import sys

import psutil
import redis
from more_itertools import chunked

from rochelobe.models.simulation.alerts import encode_ztf_alert
from tests.benchmarks.services import catch_up, cpu_s, memory_mb, running_worker, servers
from tests.support.alerts import simulated_alerts, ztf_limit, ztf_message, ztf_row

PARTS = 10
MAX_MEMORY_GROWTH = 1.05
MAX_COST_GROWTH = 1.15  # CPU time itself varies by about a tenth


def night_mix(variables, n_alerts, part):
    """A third on variable stars, which are searched as they grow; the rest seen once, and most of those dropped."""
    rows = [ztf_row(), ztf_row(), ztf_row(ssdistnr=1.0), ztf_row(ssdistnr=1.0), ztf_row(distnr=9.0)]
    once = [ztf_message(row, [ztf_limit(-day) for day in range(1, 10)], "#" * 12) for row in rows]
    copies = max(n_alerts // 3 // len(variables), 1)
    stars = (value.replace(b"SIM3", b"%02d%02d" % (part, copy)) for value in variables for copy in range(copies))
    for number in range(n_alerts):
        star = next(stars, None) if number % 3 == 0 else None
        yield star or once[number % len(once)].replace(b"#" * 12, b"%02d%010d" % (part, number))


def main(n_alerts=1_000_000):
    variables = [encode_ztf_alert(alert) for alert in simulated_alerts(40, seed=3)[1]]
    per_part = n_alerts // PARTS
    memories_mb, costs_us = [], []
    with servers() as (install, server, _), running_worker(site := install()) as worker:
        store, client = psutil.Process(server.process.pid), redis.Redis.from_url(server.url)
        site.send(night_mix(variables, 12_000, PARTS))
        catch_up(site)  # start-up and compilation are no part of an alert's cost
        print("   alerts   objects  worker MB  worker us/alert  Redis us/alert  Redis MB")
        for part in range(PARTS):
            worker_s, store_s = cpu_s(worker), cpu_s(store)
            for values in chunked(night_mix(variables, per_part, part), 20_000):
                site.send(values)
            catch_up(site)
            worker_us, store_us = 1e6 * (cpu_s(worker) - worker_s) / per_part, 1e6 * (cpu_s(store) - store_s) / per_part
            memories_mb.append(memory_mb(worker))
            costs_us.append(worker_us + store_us)
            sizes = f"{(part + 1) * per_part:9,} {client.dbsize():9,} {memories_mb[-1]:10.0f}"
            print(f"{sizes} {worker_us:16.0f} {store_us:15.0f} {client.info()['used_memory'] / 1e6:9.0f}", flush=True)
    assert max(memories_mb) <= MAX_MEMORY_GROWTH * memories_mb[0], "the worker's memory grew"
    assert costs_us[-1] <= MAX_COST_GROWTH * costs_us[0], "an alert costs more with ten times the objects"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
