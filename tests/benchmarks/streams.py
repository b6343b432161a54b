"""The ZTF and Rubin streams, topic to topic on Apache Kafka and a durable Redis, each beside its baseline.

python -m tests.benchmarks.streams [ztf] [rubin] [years]

Histories span one year, or with `years` several, which makes the plain pipeline's periodograms dearer.
"""

import gc
import io
import itertools
import os
import sys
import threading
import time
from contextlib import closing
from unittest.mock import patch

import fastavro
import numpy as np
from prometheus_client import REGISTRY

from rochelobe.broker import metrics
from tests.benchmarks import loads, plain
from tests.benchmarks.services import (
    DATA,
    RUBIN_SCHEMAS,
    catch_up,
    compare,
    measured,
    peak_memory_mb,
    running_worker,
    servers,
)
from tests.support.installation import work_through

# Enough stars that a night is more than a batch: as in a real stream, a batch seldom holds a star twice.
SURVEYS = {"ztf": (loads.ztf_load, 310), "rubin": (loads.rubin_load, 200)}
SENT_AT_ONCE = 50
SETTINGS = {"rubin_schemas": RUBIN_SCHEMAS, "catalogues": {"files": [str(DATA / "catalogues/fink_gcvs.parquet")]}}
STAGES = ("decode", "merge", "search")


def _take(start, n_messages, server):
    """A new consumer's cost for messages that are already in Kafka, joining its group and fetching included."""
    with start() as consumer, measured(server.process) as cost:
        work_through(consumer, n_messages, timeout_s=3600)
    return cost


def _counts(site):
    return np.array([REGISTRY.get_sample_value("rochelobe_searches_total"), len(site.tags())])


def _stages_s():
    return np.array([REGISTRY.get_sample_value("rochelobe_stage_seconds_sum", {"stage": stage}) for stage in STAGES])


def _fill(site, starts, load, server):
    for values in load.past:
        site.send(values)
        for start in starts:
            _take(start, len(values), server)


def _decoder(site):
    return closing(plain.PlainConsumer(site, lambda value: next(fastavro.reader(io.BytesIO(value))), "decoder"))


def only_variables(load, install, server):
    alerts = [alert for alert in itertools.chain(*load.nights) if loads.ZTF_VARIABLE.encode() in alert]
    (site := install()).send(alerts)
    os.sync()
    ours, theirs = (_take(start, len(alerts), server) for start in (site.worker, lambda: _decoder(site)))
    compare("  every alert on a variable star, from an empty Redis, against fastavro.reader", ours, theirs, len(alerts))


def throughput(survey, load, install, server):
    site = install()
    read = plain.read_ztf if survey == "ztf" else plain.rubin_reader()
    baselines = {"the plain pipeline": lambda: closing(plain.PlainPipeline(site, read))}
    if survey == "ztf":
        baselines["only fastavro.reader"] = lambda: _decoder(site)
    _fill(site, [site.worker, *baselines.values()], load, server)
    alerts = list(itertools.chain(*load.nights))
    site.send(alerts)
    os.sync()  # or Redis would wait for the disk to take the gigabytes that were just sent

    before = _counts(site)
    stages_before_s = _stages_s()
    ours = _take(site.worker, len(alerts), server)
    shares = (_stages_s() - stages_before_s) / ours.wall_s
    searches, tags = _counts(site) - before
    for name, start in baselines.items():
        compare(f"  against {name}", ours, _take(start, len(alerts), server), len(alerts))
    size_kb = np.mean([len(alert) for alert in alerts]) / 1000
    print(
        f"  {len(alerts):,} alerts of {size_kb:.0f} kB, {searches / len(alerts):.3f} searches an alert, {tags:.0f} tags"
    )

    print("  wall time in", ", ".join(f"{stage} {share:.0%}" for stage, share in zip(STAGES, shares, strict=True)))

    (empty := install()).send(alerts)
    os.sync()
    cold = _take(empty.worker, len(alerts), server)
    each_us, per_s = 1e6 * cold.cpu_s / len(alerts), len(alerts) / cold.wall_s
    print(f"  from an empty Redis: {each_us:.0f} us of CPU an alert, {per_s:,.0f} a second")

    (behind := install()).send(alerts)
    with running_worker(behind) as worker:
        catch_up(behind)
        peak_mb = peak_memory_mb(worker)
    print(f"  a worker of its own, with all these alerts waiting, holds up to {peak_mb:.0f} MB")
    return len(alerts) / ours.wall_s


def latency(load, install, server, alerts_per_s):
    """From each alert's Kafka timestamp until its batch is done, when any tag that it causes has been delivered."""
    site = install()
    _fill(site, [site.worker], load, server)
    alerts, delays_s, tag_delays_s = list(itertools.chain(*load.nights)), [], []

    def send():
        started_s = time.monotonic()
        for first in range(0, len(alerts), SENT_AT_ONCE):
            time.sleep(max(started_s + first / alerts_per_s - time.monotonic(), 0))
            site.send(alerts[first : first + SENT_AT_ONCE])

    with site.worker() as worker:
        site.feed(worker, alerts[:1])
        gc.freeze()  # as `Worker.run` does
        os.sync()
        process, messages, sent_at_s = worker._process, worker._consumers.messages, []

        def noted(batch):
            for received in messages(batch):
                sent_at_s.append(received.message.timestamp()[1] / 1000)
                yield received

        def timed(batch):
            process(batch)
            delays_s.extend(time.time() - np.array(sent_at_s))
            sent_at_s.clear()

        worker._process, worker._consumers.messages = timed, noted
        with patch.object(metrics.TAG_DELAY_SECONDS, "observe", tag_delays_s.append), measured() as cost:
            (sender := threading.Thread(target=send)).start()
            work_through(worker, len(alerts), timeout_s=3600)
            sender.join()
    median, worst = np.percentile(delays_s, [50, 99])
    slowest = f"the slowest of {len(tag_delays_s)} tags {max(tag_delays_s):.2f} s"
    sent_per_s = len(alerts) / cost.wall_s
    print(f"    {sent_per_s:,.0f} a second: median {median:.2f} s, 99th percentile {worst:.2f} s; {slowest}")


def main(words):
    for survey in [name for name in SURVEYS if name in words] or SURVEYS:
        make, n_stars = SURVEYS[survey]
        load = make(n_stars, None if "years" in words else 365)
        print(f"{survey}, with histories of {'several years' if 'years' in words else 'one year'}")
        with servers(**SETTINGS) as (install, server, _):
            alerts_per_s = throughput(survey, load, install, server) / 2
            if survey == "ztf":
                only_variables(load, install, server)
        print(f"  alert to tag at half load ({alerts_per_s:,.0f} a second), with Kafka's log off Redis's disk:")
        with servers("/dev/shm", **SETTINGS) as (install, server, _):
            latency(load, install, server, alerts_per_s)


if __name__ == "__main__":
    main(sys.argv[1:])
