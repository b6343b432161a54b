"""The pipeline that a competent astronomer would write, to measure ours against."""

import io
import json

import fastavro
import nifty_ls
import numpy as np
import redis
from confluent_kafka import Consumer, Producer

from rochelobe.models.retraining.papers.networks import PAPER_NETWORKS
from tests.benchmarks.loads import RUBIN_SCHEMA_FILE

ENOUGH_EPOCHS = 40


def periodogram(time_days, flux, error):
    """Frequencies and powers to 12 cycles a day, at five samples a peak, on one thread."""
    count = int(5 * 12 * np.ptp(time_days)) + 2
    result = nifty_ls.lombscargle(time_days, flux, error, fmin=0.01, fmax=12, Nf=count, nthreads=1)
    return result.freq(), result.power


def read_ztf(value):
    alert = next(fastavro.reader(io.BytesIO(value)))
    own = alert["candidate"]
    if 0 <= own["ssdistnr"] <= 5 or not 0 <= own["distnr"] < 1.4:
        return None, {}
    epochs = {}
    for row in [own, *(alert["prv_candidates"] or [])]:
        if row["magpsf"] and (row["magnr"] or 0) > 0:
            difference = 10 ** (-0.4 * row["magpsf"]) * (1 if row["isdiffpos"] in "t1" else -1)
            epochs[row["jd"]] = (10 ** (-0.4 * row["magnr"]) + difference, abs(difference) * row["sigmapsf"])
    for row in alert["fp_hists"] or []:
        if row["procstatus"] == "0" and row["magnr"] > 0:
            count = 10 ** (-0.4 * row["magzpsci"])
            flux = 10 ** (-0.4 * row["magnr"]) + row["forcediffimflux"] * count
            epochs.setdefault(row["jd"], (flux, row["forcediffimfluxunc"] * count))
    return alert["objectId"], epochs


def rubin_reader():
    schema = fastavro.parse_schema(json.loads(RUBIN_SCHEMA_FILE.read_bytes()))

    def read(value):
        alert = fastavro.schemaless_reader(io.BytesIO(value[5:]), schema)
        rows = [alert["diaSource"], *(alert["prvDiaForcedSources"] or [])]
        return rows[0]["diaObjectId"], {r["midpointMjdTai"]: (r["scienceFlux"], r["scienceFluxErr"]) for r in rows}

    return read


class PlainConsumer:
    """Calls `read` on each message, and does nothing with the result."""

    def __init__(self, site, read, group):
        self._read = read
        settings = {
            "group.id": f"{site.namespace}.{group}",
            "auto.offset.reset": "earliest",
            "fetch.queue.backoff.ms": 10,
        }
        self._consumer = Consumer(site.config.kafka | settings)
        self._consumer.subscribe([site.alerts_topic])

    def step(self):
        messages = self._consumer.consume(100, timeout=0.02)
        for message in messages:
            self.handle(self._read(message.value()))
        return len(messages)

    def handle(self, _):
        pass

    def close(self):
        self._consumer.close()


class PlainPipeline(PlainConsumer):
    """One Redis round trip for each alert, then nifty-ls and a compiled Keras call if the history is long enough."""

    def __init__(self, site, read):
        import tensorflow as tf

        super().__init__(site, read, "plain")
        self._prefix, self._topic = f"plain:{site.namespace}", site.config.topics.dead_letter
        self._redis = redis.Redis.from_url(site.config.redis.url.get_secret_value())
        self._producer = Producer(site.config.kafka)
        self._network = tf.function(PAPER_NETWORKS["model4"](2))
        self._network(np.zeros((1, 100, 1), np.float32))

    def handle(self, alert):
        name, epochs = alert
        if not epochs:
            return
        with self._redis.pipeline(transaction=False) as trip:
            trip.hset(
                f"{self._prefix}:{name}",
                mapping={t: np.array([t, *rest], float).tobytes() for t, rest in epochs.items()},
            )
            stored = trip.hvals(f"{self._prefix}:{name}").execute()[1]
        if len(stored) < ENOUGH_EPOCHS:
            return
        time_days, flux, error = np.frombuffer(b"".join(sorted(stored))).reshape(-1, 3).T
        order = time_days.argsort()
        frequencies, power = periodogram(time_days[order], flux[order], error[order])
        period_days = 2 / frequencies[power.argmax()]
        fold = np.interp(np.linspace(0, 1, 100), time_days / period_days, flux / flux.max(), period=1)
        chance = float(self._network(fold.astype(np.float32)[None, :, None])[0, 0])
        self._producer.produce(self._topic, json.dumps([name, period_days, chance]))
        self._producer.poll(0)

    def close(self):
        self._producer.flush()
        super().close()
