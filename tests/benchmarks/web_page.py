"""The web page and `tail` on many tags in Apache Kafka: `python -m tests.benchmarks.web_page [N_TAGS]`."""

import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import psutil

from rochelobe.broker.local_services import local_redis
from rochelobe.schemas.avro.writing import own_writer
from rochelobe.schemas.rows import kind_of
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from tests.support.apache_kafka import ApacheKafka
from tests.support.exhibits import measured_star
from tests.support.installation import Installation
from tests.support.tags import spectrum, tag

PATHS = (
    "",
    "?label=detached&min_probability=0.9&max_period=2&sort=period",
    "?label=cv_candidate",
    "?max_mag=15&max_mass_ratio=0.3&new=true",
    "?page=2000",
    "search?q=150+20&radius=3600",
    "search?q=ZTF0001",
    "object?id=ZTF0000001",
    "health",
)
DOWNLOADS = ("tags.csv?label=cv_candidate", "tags.vot?label=cv_candidate", "tags.csv")
CV_SHARE = 0.05
BATCH = 5000
REPEATS = 9


def publish(site, n_tags):
    rng = np.random.default_rng(0)

    def value(template, identity, label, **fields):
        """From a template, since a verdict takes longer to make and copy than its tag does to read."""
        kind = kind_of(template)
        fields |= {
            "object_id": identity,
            "spectrum_id": identity,
            "tag_id": f"{kind}/{template['survey']}/{identity}/1",
        }
        fields |= {"ra_deg": rng.uniform(0, 360), "dec_deg": math.degrees(math.asin(rng.uniform(-1, 1)))}
        fields |= {"label": label, "probabilities": {label: rng.uniform(0.5, 1)}}
        return own_writer(f"{kind}_tag")(template | fields)

    n_spectra, a_spectrum, a_star = round(CV_SHARE * n_tags), tag(spectrum()), tag(measured_star())
    site.send((value(a_spectrum, f"lamost:dr7:{n}", "cv_candidate") for n in range(n_spectra)), site.config.topics.cv)
    for numbers in np.array_split(range(n_tags - n_spectra), n_tags // BATCH + 1):
        stars = (value(a_star, f"ZTF{n:07}", MORPHOLOGIES[n % 3], period_days=rng.lognormal()) for n in numbers)
        site.send(stars, site.config.topics.morphology)


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def measure_page(site, n_tags):
    started_s = time.monotonic()
    with site.start("serve", "--port", 0, stderr=subprocess.PIPE) as child:
        try:
            server, address = psutil.Process(child.pid), re.search(r"http://\S+", child.stderr.readline())[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as web:
                web.get("").raise_for_status()
                print(f"first page: {time.monotonic() - started_s:.1f} s, {cpu_s(server):.1f} s of CPU")
                while f"all <b>{n_tags:,}</b>" not in web.get("").text:
                    time.sleep(2)
                print(f"all {n_tags:,} tags read: {time.monotonic() - started_s:.1f} s, {cpu_s(server):.1f} s of CPU")
                for path in PATHS:
                    web.get(path)
                    before_s = cpu_s(server)
                    waits = [web.get(path).raise_for_status().elapsed.total_seconds() for _ in range(REPEATS)]
                    cpu_ms = 1000 * (cpu_s(server) - before_s) / REPEATS
                    print(f"{1000 * statistics.median(waits):6.0f} ms, {cpu_ms:4.0f} ms of CPU  /{path}")
                print(f"memory: {server.memory_info().rss / 1e6:.0f} MB")
                for path in DOWNLOADS:
                    before_s = cpu_s(server)
                    size_bytes = len(web.get(path, timeout=None).raise_for_status().content)
                    print(f"{cpu_s(server) - before_s:.1f} s of CPU, {size_bytes / 1e6:.0f} MB  /{path}")
        finally:
            child.terminate()


def resources(child):
    """Sampled, since the kernel's own peak includes that of this process, from which the child was forked."""
    process, peak_bytes = psutil.Process(child.pid), 0
    while process.status() != psutil.STATUS_ZOMBIE:
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(0.05)
    return f"{cpu_s(process):.1f} s of CPU, at most {peak_bytes / 1e6:.0f} MB"


def measure_tail(site, folder):
    printed = folder / "printed"
    for option, choice in (
        *(("--format", name) for name in ("table", "jsonl", "csv")),
        *(("--output", f"tags.{ending}") for ending in ("parquet", "vot", "ecsv")),
    ):
        with printed.open("w") as file:
            child = site.start(
                "tail", "--no-follow", option, choice, cwd=folder, stdout=file, stderr=subprocess.DEVNULL
            )
            cost = resources(child)
        assert child.wait() == 0
        size_bytes = (folder / choice if option == "--output" else printed).stat().st_size
        print(f"tail {option} {choice}: {cost}, {size_bytes / 1e6:.0f} MB written", flush=True)


def main(n_tags=100_000):
    with tempfile.TemporaryDirectory() as name, closing(ApacheKafka(Path(name))) as kafka, local_redis() as redis:
        site = Installation(Path(name), kafka.settings, redis.url)
        publish(site, n_tags)
        measure_page(site, n_tags)
        measure_tail(site, Path(name))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
