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


def read(path):
    data = path.read_bytes()
    start_s = time.process_time()
    curves = read_table(path.name, data)
    cpu_s, peak_mb = time.process_time() - start_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    table = f"{sum(map(len, curves)):,} rows of {len(curves):,} stars, {len(data) >> 20} MB of {path.suffix}"
    del curves
    start_s = time.process_time()
    (pd.read_csv if path.suffix == ".csv" else pd.read_parquet)(path)
    print(f"{table}: {cpu_s:.1f} s of CPU, peak {peak_mb} MB; pandas alone {time.process_time() - start_s:.1f} s")


def main(rows=4_000_000):
    with tempfile.TemporaryDirectory() as folder:
        for rows_per_star, suffix in itertools.product(ROWS_PER_STAR, ("csv", "parquet")):
            path = Path(folder, f"table.{suffix}")
            for step in (partial(write, path, rows, rows_per_star), partial(read, path)):
                process = multiprocessing.Process(target=step)  # so that each has its own peak of memory
                process.start()
                process.join()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
