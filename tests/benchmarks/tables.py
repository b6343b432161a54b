"""Time and peak memory to read a table of light curves: `python tests/benchmarks/tables.py [ROWS]`."""

import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from rochelobe.schemas.tables.reading import read_table

ROWS_PER_STAR = (20, 500, 20_000)
REPEATS = 3


def write(path, rows, rows_per_star):
    rng = np.random.default_rng(0)
    table = pa.table(
        {
            "object_id": pa.array(np.arange(rows) // rows_per_star + 10**9).cast(pa.string()),
            "mjd": rng.uniform(58000, 60000, rows).round(6),
            "band": rng.choice(["g", "r"], rows),
            "mag": rng.normal(16, 0.2, rows).round(3),
            "mag_err": rng.uniform(0.01, 0.05, rows).round(3),
        }
    )
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table)(table, path)


def cpu_s(step):
    start_s = time.process_time()
    step()
    return time.process_time() - start_s


def read(path, is_ours):
    """A process's first reading also pays the kernel for fresh memory."""
    plain = partial(pd.read_csv if path.suffix == ".csv" else pd.read_parquet, path)
    times_s = [cpu_s(partial(read_table, path.name, path.read_bytes()) if is_ours else plain) for _ in range(REPEATS)]
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    reader = "ours" if is_ours else "pandas alone"
    print(f"{path.name}, {reader}: first {times_s[0]:.2f} s of CPU, best {min(times_s):.2f} s, peak {peak_mb} MB")


def main(rows=4_000_000):
    with tempfile.TemporaryDirectory() as folder:
        for rows_per_star, suffix in itertools.product(ROWS_PER_STAR, ("csv", "parquet")):
            path = Path(folder, f"stars_of_{rows_per_star}_rows.{suffix}")
            for step in (
                partial(write, path, rows, rows_per_star),
                partial(read, path, True),
                partial(read, path, False),
            ):
                process = multiprocessing.Process(target=step)  # so that each has its own peak of memory
                process.start()
                process.join()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
