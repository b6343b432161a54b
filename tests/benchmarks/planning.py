"""Saving many tags, and a night's plan from each file: `python -m tests.benchmarks.planning [N_TAGS] [ENDING...]`."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from rochelobe.broker.display.tag_table import table_file
from tests.support.installation import ROCHELOBE
from tests.support.tags import star, tag

PLAN = ("plan", "--site=-29.26,-70.73", "--night", "2027-03-14")


def tags(count):
    rng, template = np.random.default_rng(0), tag(star(secondary_phase=0.5, primary_duration_days=0.04))
    for number, (across, up, period) in enumerate(rng.uniform(size=(count, 3)).tolist()):
        name = f"ZTF{number:07}"
        own = {"ra_deg": 360 * across, "dec_deg": np.degrees(np.arcsin(2 * up - 1)), "period_days": 0.2 * 20**period}
        yield template | own | {"object_id": name, "tag_id": f"morphology/ZTF/{name}/1"}


def save(path, count):
    if path.suffix == ".jsonl":
        with path.open("w") as file:
            file.writelines(json.dumps(one) + "\n" for one in tags(count))
    else:
        with table_file(path) as table:
            for one in tags(count):
                table.add(one)


def main(count=100_000, *endings):
    with tempfile.TemporaryDirectory() as folder:
        for ending in endings or ("jsonl", "parquet", "csv", "ecsv", "vot"):
            start_s = time.process_time()
            save(path := Path(folder, f"tags.{ending}"), int(count))
            saved_s, before = time.process_time() - start_s, resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run([ROCHELOBE, *PLAN, "--file", path], capture_output=True, text=True, check=True)
            planned_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
            print(f"{ending}: {path.stat().st_size >> 20} MB saved in {saved_s:.1f} s of CPU;", end=" ")
            print(f"{done.stderr.splitlines()[-1]} planned in {planned_s:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
