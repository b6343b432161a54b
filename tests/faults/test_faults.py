"""Nothing is lost under faults. `make faults` runs the long test; FAULT_SEED chooses another order."""

import os
import signal
from random import Random

import pytest

from tests.faults import victim, workload
from tests.faults.faults import KILLS, OTHERS
from tests.faults.harness import Harness

SEED = int(os.environ.get("FAULT_SEED", "1"))
STORES = ["redis", "kvrocks", "redis cluster", "kvrocks cluster"]
KILLS_ON_A_CLUSTER = 5
TWICE = ["redis killed", "redis restored", "redis emptied", "topic made again", "sigterm"]


def survive(names, kafka, folder, seed, store="redis", commits_early=False):
    random = Random(seed)
    with Harness(kafka, folder, 2 * len(names), seed, store, commits_early) as harness:
        for name in names:
            print(name, flush=True)
            (KILLS | OTHERS)[name](harness, random)
            harness.drain()
            harness.check_nothing_is_owed()
        harness.compare_with_undisturbed_run()
        return harness.site.tags()


def test_a_few_faults_lose_nothing(apache_kafka, tmp_path):
    kills = ["kill -9 after merge", "kill -9 after spectra", "kill -9 before clear"]
    assert survive(
        [*kills, "redis loses power", "redis restored", "two workers on one star"], apache_kafka, tmp_path, 1
    )


def test_committing_before_writing_is_caught(apache_kafka, tmp_path):
    """With one alert only: such a worker seems to be done with any later batch while it is still at work."""
    with Harness(apache_kafka, tmp_path, 1, 1, "redis", commits_early=True) as harness:
        (worker := harness.worker()).arm(victim.signal_at, "merge", False, 0, signal.SIGKILL)
        harness.send(workload.star_in_parts("lost", 1))
        worker.process.join(120)
        assert worker.process.exitcode == -signal.SIGKILL
        with pytest.raises(AssertionError, match="epochs were lost"):
            harness.compare_with_undisturbed_run()


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("store", STORES)
def test_every_fault_loses_nothing(apache_kafka, tmp_path, store):
    seed = SEED * len(STORES) + STORES.index(store)
    kills = Random(seed).sample(list(KILLS), KILLS_ON_A_CLUSTER) if "cluster" in store else KILLS
    names = [*kills, *OTHERS, *TWICE]
    if store.startswith("kvrocks"):
        names.remove("redis out of memory")
    Random(seed).shuffle(names)
    assert survive(names, apache_kafka, tmp_path, seed, store, commits_early="FAULT_COMMIT_EARLY" in os.environ)
    print(f"{store}: {len(names)} faults, nothing lost")
