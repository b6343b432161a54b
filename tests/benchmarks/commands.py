"""`classify` on a table, the networks, DR7 through `replay` and a worker, and how long commands take to start.

python -m tests.benchmarks.commands
"""

import itertools
import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil

from rochelobe.broker.archives.offline import Options, classify_files
from rochelobe.broker.archives.sources import Sources
from rochelobe.broker.state.store import Store
from rochelobe.models.card import SHIPPED_MODELS
from rochelobe.models.morphology.classify import load_model
from rochelobe.models.morphology.model import CLASSIFIER_FILE, RANKER_FILE
from rochelobe.models.networks import load_keras, load_network, predict
from rochelobe.models.simulation.alerts import encode_ztf_alert
from tests.benchmarks import plain, spectrum_archive
from tests.benchmarks.cores import TABLE_STARS, real_table
from tests.benchmarks.services import DATA, Cost, catch_up, compare, measured, memory_mb, running_worker, servers
from tests.support.alerts import simulated_alerts
from tests.support.installation import rochelobe, wait_for

TIMED_FOLDS = 4096
DR7_FILES = 20_000
LAST_RELEASE = "bf9e548"


def classify_table(folder):
    table = real_table()
    table.to_parquet(folder / "curves.parquet")
    curves = [rows.sort_values("mjd") for _, rows in table.groupby("object_id", observed=True) if len(rows) > 2]
    arrays = [[rows[name].to_numpy(float) for name in ("mjd", "mag", "mag_err")] for rows in curves]
    with measured() as baseline:
        for curve in arrays:
            plain.periodogram(*curve)
    load_model()
    with measured() as ours:
        verdicts = list(classify_files(Sources([str(folder / "curves.parquet")]), Options(jobs=1), print))
    compare("classify --jobs 1 on a table against the periodograms alone", ours, baseline, len(verdicts))


def networks():
    """Ours as a worker runs them, and the paper's in batches."""
    folder = SHIPPED_MODELS / "morphology"
    ranker, classifier = (
        _cost(load_keras(path), load_network(path)) for path in (folder / RANKER_FILE, folder / CLASSIFIER_FILE)
    )
    model6 = plain.PAPER_NETWORKS["model6"](2)
    paper, both = _cost(model6, model6), Cost(*np.add(astuple(ranker), astuple(classifier)))
    compare("the classifier against the paper's Model 6", classifier, paper, TIMED_FOLDS)
    compare("  with the network that ranks periods, which the paper is given", both, paper, TIMED_FOLDS)


def _cost(keras_model, network):
    inputs = [np.random.default_rng(0).random((TIMED_FOLDS, *tensor.shape[1:]), "f4") for tensor in keras_model.inputs]
    predict(network, [array[:1] for array in inputs])
    with measured() as cost:
        predict(network, inputs)
    return cost


def dr7(install, folder):
    """The plain script gets loose files, which suit it best, and both get the same ones."""
    spectrum_archive.build_archive(DATA / "spectra/files/lamost_dr7", folder / "dr7", DR7_FILES)
    spectrum_archive.write_plain_model(folder / "plain.txt")
    with measured() as baseline:
        script = [sys.executable, "-c", spectrum_archive.PLAIN_SCRIPT, folder / "dr7", folder / "plain.txt"]
        subprocess.run(script, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"OMP_NUM_THREADS": "1"})
    site = install(streams=[])
    with measured(*psutil.Process().children()) as ours, running_worker(site):  # Kafka's and Redis's time counts too
        site.run("replay", folder / "dr7", check=True)
        catch_up(site)
    assert not site.dead_letters()
    with closing(Store(site.config)) as store:
        assert store.counts()["spectrum"] == DR7_FILES
    compare("DR7 through replay and a worker against the plain script", ours, baseline, DR7_FILES)


def new_worker(name, site):
    site.send(encode_ztf_alert(alert) for alert in simulated_alerts(5, seed=1)[1])
    launched_s = time.perf_counter()
    with running_worker(site, subprocess.PIPE) as worker:
        next(line for line in worker.stderr if "started" in line)
        ready_s = time.perf_counter() - launched_s
        wait_for(site.tags)
        first_s = time.perf_counter() - launched_s - ready_s
        print(f"{name}: ready in {ready_s:.1f} s, first tag {first_s:.1f} s later, {memory_mb(worker):.0f} MB")
        catch_up(site)


def start_up(install, folder):
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "compiled")):
        new_worker("a worker that has to compile", install())
        new_worker("a new worker", site := install())
    pd.read_parquet(folder / "curves.parquet").head(150).to_csv(folder / "star.csv")
    for name, arguments in {
        "--help": ["--help"],
        "classify, one spectrum": ["classify", next((DATA / "spectra/files/sdss_cv").iterdir())],
        "classify, one star": ["classify", folder / "star.csv"],
        f"classify, {TABLE_STARS} stars": ["classify", folder / "curves.parquet"],
        "explain": ["explain", site.tags()[0]["object_id"]],
        "tail": ["tail", "--no-follow"],
        "status": ["status"],
    }.items():
        with measured() as cost:
            site.run(*arguments, check=True, cwd=folder)
        print(f"{name}: {cost.wall_s:.1f} s")


def against_last_release(folder):
    """Whole commands, the best of three, with the release's source in the same environment."""
    root, source = Path(__file__).parents[2], folder / "release"
    source.mkdir()
    subprocess.run(
        ["tar", "x", "-C", source], input=subprocess.check_output(["git", "archive", LAST_RELEASE], cwd=root)
    )
    environments = {"ours": os.environ, "release": os.environ | {"PYTHONPATH": str(source / ".ci/typing")}}
    for name, arguments, repeats in (
        ("classify on one star", ["classify", folder / "star.csv"], 3),
        ("explain on one star", ["explain", "--file", folder / "star.csv"], 3),
        (f"classify on {TABLE_STARS} stars", ["classify", folder / "curves.parquet"], 2),
    ):
        costs = {side: [] for side in environments}
        for _, side in itertools.product(range(repeats), environments):
            with measured() as cost:
                rochelobe(*arguments, env=environments[side], cwd=folder, check=True)
            costs[side].append(cost)
        ours, release = (min(found, key=lambda cost: cost.cpu_s) for found in costs.values())
        compare(f"{name} against the last release", ours, release, 1)


def main():
    with servers() as (install, _, folder):
        classify_table(folder)
        networks()
        dr7(install, folder)
        start_up(install, folder)
        against_last_release(folder)


if __name__ == "__main__":
    main()
