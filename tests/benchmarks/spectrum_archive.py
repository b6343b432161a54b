"""CPU time of `rochelobe classify` on gzipped DR7 files, against a plain script.

    python tests/benchmarks/spectrum_archive.py $ROCHELOBE_DATA/spectra/files/lamost_dr7 [--files 20000]

Both run as whole processes on one core. The plain script opens each file with astropy, resamples
and standardises it, and predicts in batches with a LightGBM model of the paper's size.
"""

import argparse
import gzip
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np

DR7_SPECTRA = 10_431_197
FILES_PER_FOLDER = 4000
SMALL_ARCHIVE = 3000
ONE_JOB = ["--jobs", "1"]
FIRST_OBSID = 900_000_000
OBSID = re.compile(rb"OBSID   = [ \d]{20}")

PLAIN_SCRIPT = """
import sys
from pathlib import Path

import lightgbm
import numpy as np
from astropy.io import fits

booster, grid = lightgbm.Booster(model_file=sys.argv[2]), np.geomspace(4000, 8900, 3473)
paths = sorted(Path(sys.argv[1]).rglob("*.fits.gz"))
for start in range(0, len(paths), 256):
    rows = []
    for path in paths[start : start + 256]:
        with fits.open(path) as hdus:
            flux = np.interp(grid, hdus[0].data[2], hdus[0].data[0])
        rows.append((flux - flux.mean()) / flux.std())
    print(*booster.predict(np.array(rows)), sep="\\n")
"""


def build_archive(originals, folder, count):
    """Each copy gets an id of its own, since a worker classifies a batch's repeats once."""
    files = [path.read_bytes() for path in sorted(originals.glob("*.fits"))]
    for number in range(count):
        path = folder / f"plate{number // FILES_PER_FOLDER}/spec-{number}.fits.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        content, found = OBSID.subn(b"OBSID   = %20d" % (FIRST_OBSID + number), files[number % len(files)], 1)
        assert found
        path.write_bytes(gzip.compress(content, 6))


def write_plain_model(path):
    """Only its size matters, so it is fitted to noise."""
    rng = np.random.default_rng(0)
    fluxes = np.zeros((1000, 3473))
    fluxes[:, ::100] = rng.normal(size=(1000, 35))
    settings = {"objective": "binary", "learning_rate": 0.05, "max_depth": 8, "num_leaves": 40, "verbose": -1}
    training = lightgbm.Dataset(fluxes, rng.random(1000) < 0.03)
    lightgbm.train(settings | {"num_threads": 1}, training, 372).save_model(path)


def cpu_seconds(command, n_lines):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.run(command, env=one_core, check=True, stdout=subprocess.PIPE).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert output.count(b"\n") == n_lines
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_both(originals, archive, count, plain_model, jobs):
    build_archive(originals, archive, count)
    plain = [sys.executable, "-c", PLAIN_SCRIPT, archive, plain_model]
    ours = [Path(sys.executable).with_name("rochelobe"), "classify", archive, "--format", "jsonl", *jobs]
    return np.array([cpu_seconds(command, count) for command in (plain, ours)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("originals", type=Path, help="a folder of DR7 .fits files, which are repeated")
    parser.add_argument("--files", type=int, default=20_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "plain.txt")
        write_plain_model(model)
        runs = ((1, ONE_JOB), (options.files, ONE_JOB), (SMALL_ARCHIVE, []))
        start_up, whole, small = (
            time_both(options.originals, Path(scratch, f"{n}-{len(jobs)}"), n, model, jobs) for n, jobs in runs
        )
    each = (whole - start_up) / (options.files - 1)
    for name, first, seconds in zip(("plain script", "rochelobe classify"), start_up, each, strict=True):
        hours = seconds * DR7_SPECTRA / 3600
        print(f"{name:20} {first:.1f} s to start, then {seconds * 1e3:.2f} ms a file: {hours:.1f} core-hours for DR7")
    print(f"speed-up {each[0] / each[1]:.1f}x a file, {whole[0] / whole[1]:.1f}x with start-up")
    print(f"speed-up {small[0] / small[1]:.1f}x on {SMALL_ARCHIVE} files with the default --jobs, start-up included")


if __name__ == "__main__":
    main()
