"""Rubin's peak on Kvrocks, with ten years of history for each star and ten times as much on disk as in memory.

    python -m tests.benchmarks.kvrocks [STARS [ROUNDS]]

Each round is a backlog of real Rubin packets, 70% of them on stored stars, drawn at random. The files of Kvrocks are
dropped from the system's cache twice a second, so that a history has to come from the disk.
"""

import os
import struct
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace

import numpy as np
import psutil
from more_itertools import chunked

from rochelobe.broker.kafka.cluster import Cluster
from rochelobe.broker.rubin_schemas import schema_source
from rochelobe.broker.state.decisions import Decision
from rochelobe.broker.state.entries import DECISION, HISTORY, INDEXED_UNTIL, STAR, Entry, Key
from rochelobe.broker.state.roll import roll_call
from rochelobe.broker.state.store import Store
from rochelobe.schemas.alerts.messages import decode
from rochelobe.schemas.history import merge
from rochelobe.schemas.light_curve import mag_to_njy
from tests.benchmarks import loads
from tests.benchmarks.services import RUBIN_SCHEMAS, cpu_s, peak_memory_mb, running_worker, servers
from tests.support.alerts import schemaless
from tests.support.installation import PARTITIONS, wait_for
from tests.support.light_curves import ALGOL, CONTACT, DETACHED, rr_lyrae
from tests.support.stores import LocalKvrocks, shipped_kvrocks_settings

PEAK_PER_S = 1333
EPOCHS, SPAN_DAYS = 800, 3650
ALERTS_A_ROUND = 5000
VARIABLE_SHARE = 0.7
FIRST_ID = 2**58  # every id has the same length in Avro
LEAN = ("rocksdb.block_cache_size 32", "rocksdb.write_buffer_size 32", "rocksdb.max_write_buffer_number 2", "workers 1")


class Sky:
    """Many stars from a few light curves, each with an id and a place of its own."""

    def __init__(self, rng, n_curves=40):
        self._packets = packets = loads.RubinPackets()
        self._curves = []
        for number in range(n_curves):
            mjd = np.sort(57000 + rng.integers(0, SPAN_DAYS, EPOCHS + 2) + rng.uniform(0.1, 0.4, EPOCHS + 2))
            shape = (ALGOL, CONTACT, DETACHED, rr_lyrae)[number % 4]
            flux_njy = mag_to_njy(16.0) * (shape(mjd / rng.uniform(0.3, 3) % 1) + rng.normal(0, 0.01, len(mjd)))
            epochs = packets.epochs_of(mjd, flux_njy, 0.01 * flux_njy)
            (past,) = decode(packets.alert(FIRST_ID, epochs[:EPOCHS], whole=True), None, schema_source(RUBIN_SCHEMAS))
            self._curves.append((merge([past.history()]), packets.alert(FIRST_ID, epochs, whole=False)))
        self._new_source = packets.write(FIRST_ID, packets.model["diaSource"])

    def stored(self, number, rng):
        """As last searched at some time within the last fifth of its growth. One in twenty must renew its place."""
        history = self._curves[number % len(self._curves)][0]
        history = replace(history, position=history.position._replace(ra_deg=_ra_deg(number)))
        searched = int(len(history.epochs) / rng.uniform(1, 1.2))
        until_s = int(history.epochs["time_s"][searched - 1])
        decision = Decision(searched_epochs=searched, searched_until_s=until_s, model_version="stored")
        indexed_until = b"1" if number % 20 == 0 else b"9999999999"
        return {HISTORY: history.to_bytes(), DECISION: decision.to_bytes(), INDEXED_UNTIL: indexed_until}

    def alert(self, number, is_stored):
        value = self._curves[number % len(self._curves)][1] if is_stored else self._new_source
        old_ra, new_ra = (struct.pack("<d", ra) for ra in (self._packets.model["diaSource"]["ra"], _ra_deg(number)))
        return value.replace(*(schemaless("long", FIRST_ID + n) for n in (0, number))).replace(old_ra, new_ra)


def _ra_deg(number):
    return number * 137.50776 % 360


def fill(store, sky, n_stars, rng):
    """Returns the bytes of history."""
    size_bytes = 0
    for numbers in chunked(range(n_stars), 500):
        changes = {Key(STAR, "Rubin", str(FIRST_ID + number)): sky.stored(number, rng) for number in numbers}
        store.update([Entry(key, {}) for key in changes], HISTORY, lambda _, changes=changes: changes)
        size_bytes += sum(len(change[HISTORY]) for change in changes.values())
    return size_bytes


@contextmanager
def uncached(folder):
    def drop():
        while not stop.wait(0.5):
            for path in [*folder.glob("*.sst"), *folder.glob("*.blob")]:
                with suppress(FileNotFoundError), path.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    stop = threading.Event()
    (thread := threading.Thread(target=drop)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def drain(site, workers, alerts):
    """The wall time that the workers take for these alerts, which are sent while they are held."""
    source = site.config.sources[0]
    cluster = Cluster(source.kafka)
    for worker in workers:
        worker.suspend()
    try:
        site.send(alerts)
    finally:
        for worker in workers:
            worker.resume()
    started_s = time.perf_counter()
    wait_for(lambda: cluster.lag(source) == 0, timeout_s=3600)
    wall_s = time.perf_counter() - started_s
    site.drop_messages(site.alerts_topic, before_offset=-1)
    return wall_s


def main(n_stars=180_000, n_rounds=8):
    rng = np.random.default_rng(0)
    sky, settings = Sky(rng), (*shipped_kvrocks_settings(), *LEAN)
    numbers, n_alerts = chunked(rng.permutation(n_stars).tolist(), ALERTS_A_ROUND), n_rounds * ALERTS_A_ROUND

    def alerts(count):
        is_stored = (rng.random(count) < VARIABLE_SHARE).tolist()
        return (
            sky.alert(number + n_stars * (not old), old) for old, number in zip(is_stored, next(numbers), strict=False)
        )

    with ExitStack() as stack:
        install, server, _ = stack.enter_context(
            servers("/dev/shm", settings, LocalKvrocks, rubin_schemas=RUBIN_SCHEMAS)
        )
        site, kvrocks, folder = install(), psutil.Process(server.process.pid), server.folder / "db"
        site.configure(kafka={"heartbeat.interval.ms": 500})
        with site.worker() as worker:  # so that the workers have no keys to look through when they start
            stored_mb = fill(worker.store, sky, n_stars, rng) / 1e6
        workers = [stack.enter_context(running_worker(site)) for _ in range(PARTITIONS)]
        with closing(Store(site.config)) as store:
            wait_for(lambda: len(roll_call(store)) == len(workers), timeout_s=600)
            time.sleep(3)  # for their group to settle
            drain(site, workers, alerts(1000))  # loads the models
            before = np.array([sum(map(cpu_s, workers)), cpu_s(kvrocks), *kvrocks.io_counters()[2:4]])
            with uncached(folder):
                walls_s = [drain(site, workers, alerts(ALERTS_A_ROUND)) for _ in range(n_rounds)]
            after = np.array([sum(map(cpu_s, workers)), cpu_s(kvrocks), *kvrocks.io_counters()[2:4]])
            assert store.counts().keys() == {"stored"}
        memory_mb, worker_mb = peak_memory_mb(kvrocks), max(map(peak_memory_mb, workers))
        disk_mb = sum(path.stat().st_size for path in folder.iterdir() if path.suffix in (".sst", ".blob")) / 1e6
    worker_s, server_s, read, written = (after - before) / n_alerts
    per_s, slowest_per_s = n_alerts / sum(walls_s), ALERTS_A_ROUND / max(walls_s)
    print(f"{n_stars:,} stars: {stored_mb:,.0f} MB of history, {disk_mb:,.0f} MB on disk, {memory_mb:.0f} MB of memory")
    print(f"{n_alerts:,} alerts: {per_s:,.0f} a second, {slowest_per_s:,.0f} in the slowest round")
    print(f"each: {1e6 * worker_s:.0f} us of the workers' CPU, {1e6 * server_s:.0f} us of Kvrocks's")
    print(f"each: {read / 1000:.1f} kB read from the disk, {written / 1000:.1f} kB written")
    print(
        f"{len(workers)} workers of up to {worker_mb:.0f} MB; load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    )
    assert written > VARIABLE_SHARE * 16 * EPOCHS / 2, "the alerts missed the stored stars"
    assert stored_mb >= 10 * memory_mb, "too little is stored"
    assert per_s >= PEAK_PER_S, "the workers do not hold Rubin's peak"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
