"""A catalogue of VSX's size: `python -m tests.benchmarks.catalogues [ROWS]`."""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from rochelobe.filters.cross_match import CrossMatch
from tests.support.tags import star

N_VERDICTS = 2000


def positions(count):
    """Half of them crowd into a hundred square degrees, as variables do in the bulge. Fewer are the first of more."""
    across, up, is_crowded = np.random.default_rng(0).uniform(size=(count, 3)).T
    anywhere = 360 * across, np.degrees(np.arcsin(2 * up - 1))
    return np.where(is_crowded < 0.5, (265 + 10 * across, -35 + 10 * up), anywhere).round(5)


def write(path, rows):
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.csv

    rng, (ra_deg, dec_deg) = np.random.default_rng(1), positions(rows)
    names = pyarrow.compute.binary_join_element_wise("Gaia DR3", pa.array(np.arange(rows) + 10**18).cast("str"), " ")
    types = pa.array(["EA", "EW", "RRAB", "UG"]).take(rng.integers(0, 4, rows))
    columns = {"Name": names, "RAJ2000": ra_deg, "DEJ2000": dec_deg, "Type": types}
    pyarrow.csv.write_csv(pa.table(columns | {"Period": rng.lognormal(size=rows).round(6)}), path)


def build(path, rows):
    start_s = time.process_time()
    CrossMatch([path])
    cpu_s, peak_mb = time.process_time() - start_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    index_mb = sum(index.stat().st_size for index in path.parent.rglob("*.arrow")) >> 20
    print(f"{rows:,} rows, {path.stat().st_size >> 20} MB: indexed in {cpu_s:.1f} s of CPU, peak {peak_mb} MB")
    print(f"the index takes {index_mb} MB")


def match(path, _):
    memory, start_s = psutil.Process().memory_info(), time.process_time()
    cross_match = CrossMatch([path])
    print(f"start-up, with imports: {time.process_time() - start_s:.2f} s of CPU")
    verdicts = [star(ra_deg=ra, dec_deg=dec) for ra, dec in positions(N_VERDICTS).T.tolist()]
    for batch in (N_VERDICTS, 1):
        start_s = time.process_time()
        marked = [one for at in range(0, N_VERDICTS, batch) for one in cross_match.marked(verdicts[at : at + batch])]
        each_us = 1e6 * (time.process_time() - start_s) / N_VERDICTS
        print(f"{sum(bool(one.known) for one in marked):,} known, {batch} at a time: {each_us:.0f} us each")
    after = psutil.Process().memory_info()
    print(f"memory that is not shared grew by {(after.rss - after.shared - memory.rss + memory.shared) >> 20} MB")


def main(rows=10_000_000):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        for step in (write, build, match):  # each with its own imports and peak of memory
            process = multiprocessing.Process(target=step, args=(Path(folder, "vsx.csv"), rows))
            process.start()
            process.join()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
