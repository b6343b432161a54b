"""How many cores `classify` keeps busy on a table of real curves, and how many it could.

python -m tests.benchmarks.cores

Its processes share no lock, so only the first one's work can hold the others up. The figure for five cores takes all of
that work to be serial, though the printing runs beside the searches. It is Amdahl's law, and no measurement.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

from rochelobe.broker.archives.offline import Options, classify_files
from rochelobe.broker.archives.sources import Sources
from rochelobe.filters.cores import CORES
from rochelobe.models.morphology.classify import load_model
from tests.benchmarks.services import DATA

TABLE_STARS = 2000
LARGE_TABLE_COPIES = 10


def real_table():
    """Whole real curves of every survey in the training split."""
    stars = pd.read_parquet(DATA / "lightcurves/objects.parquet").query("split == 'train'")
    wanted = [("object_id", "in", list(stars.object_id.sample(TABLE_STARS, random_state=0)))]
    return pd.read_parquet(DATA / "lightcurves/photometry.parquet", filters=wanted).fillna({"mag_err": 0.03})


def report(name, first_s, others_s, wall_s):
    cpu_s = first_s + others_s
    print(
        f"{name}: {cpu_s:.1f} s of CPU, {cpu_s / wall_s:.2f} of {CORES} cores busy; "
        f"{first_s / cpu_s:.1%} in the first process, which allows {cpu_s / (first_s + others_s / 5):.1f} of five",
        flush=True,
    )


def cpu_s(process):
    """Its own, and that of its finished children."""
    times = process.cpu_times()
    return times.user + times.system, times.children_user + times.children_system


def once_loaded(path):
    load_model()
    before, start_s = cpu_s(psutil.Process()), time.perf_counter()
    count = sum(1 for _ in classify_files(Sources([str(path)]), Options(), print))
    spent = (now - then for now, then in zip(cpu_s(psutil.Process()), before, strict=True))
    report(f"classify on {count:,} stars, without start-up", *spent, time.perf_counter() - start_s)


def whole_command(path, count):
    start_s = time.perf_counter()
    command = [Path(sys.executable).with_name("rochelobe"), "classify", path, "--format", "jsonl"]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # its times can be read until it is reaped
    report(f"the whole command on {count:,} stars", *cpu_s(process), time.perf_counter() - start_s)
    assert process.wait() == 0


def main():
    with tempfile.TemporaryDirectory() as folder:
        table, path = real_table(), Path(folder, "curves.parquet")
        table.to_parquet(path)
        once_loaded(path)
        whole_command(path, TABLE_STARS)
        copies = (table.assign(object_id=table.object_id + f"-{copy}") for copy in range(LARGE_TABLE_COPIES))
        pd.concat(copies).to_parquet(path)
        whole_command(path, TABLE_STARS * LARGE_TABLE_COPIES)


if __name__ == "__main__":
    main()
