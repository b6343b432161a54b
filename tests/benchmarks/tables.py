"""Time and peak memory to read a table of light curves: `python tests/benchmarks/tables.py ROWS csv|parquet`."""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from rochelobe.schemas.tables import read_table

ROWS_PER_STAR = 500


def write(path, rows):
    rng = np.random.default_rng(0)
    table = pa.table(
        {
            "object_id": pa.array(np.arange(rows) // ROWS_PER_STAR + 10**9).cast(pa.string()),
            "mjd": rng.uniform(58000, 60000, rows).round(6),
            "band": rng.choice(["g", "r"], rows),
            "mag": rng.normal(16, 0.2, rows).round(3),
            "mag_err": rng.uniform(0.01, 0.05, rows).round(3),
        }
    )
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table)(table, path)


def main(rows, suffix):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"table.{suffix}")
        writer = multiprocessing.Process(target=write, args=(path, rows))  # so that its memory is not counted
        writer.start()
        writer.join()
        data = path.read_bytes()
    start_s = time.process_time()
    curves = read_table(path.name, data)
    cpu_s, peak_mb = time.process_time() - start_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{sum(map(len, curves))} rows, {len(data) >> 20} MB of {suffix}: {cpu_s:.1f} s of CPU, peak {peak_mb} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
