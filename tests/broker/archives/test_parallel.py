import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.broker.archives import parallel
from rochelobe.schemas.archives import Member
from tests.support.light_curves import CONTACT, observed


def names_and_process(chunk):
    return [member.name for member in chunk], os.getpid()


@pytest.mark.parametrize(("alone_s", "is_shared"), [(0, True), (60, False)])
def test_only_a_long_job_is_shared_and_its_order_is_kept(monkeypatch, alone_s, is_shared):
    monkeypatch.setattr(parallel, "_ALONE_S", alone_s)
    names = list(map(str, range(1000)))
    done = list(parallel.map_chunks(names_and_process, (Member(name, b"") for name in names), jobs=2))
    assert [name for chunk, _ in done for name in chunk] == names
    assert {process != os.getpid() for _, process in done} == {is_shared}


forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def run_alone(script):
    """A process that has loaded TensorFlow, as this one may have, cannot fork."""
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=Path(__file__).parents[3])


@given(st.integers(0, 5000), st.integers(1, 64))
def test_batches_hold_each_item_once(count, jobs):
    assert [item for batch in parallel._shrinking_batches(count, jobs) for item in range(count)[batch]] == [
        *range(count)
    ]


@forks
def test_a_table_gets_the_same_verdicts_from_other_processes(tmp_path):
    curves = [observed(CONTACT, 0.3 + star / 500, 60, 40, seed=star) for star in range(70)]
    rows = (pd.DataFrame({"mjd": c.mjd, "band": c.band, "total_flux": c.flux_njy}) for c in curves)
    pd.concat(rows, keys=range(70), names=["object_id"]).to_csv(tmp_path / "stars.csv")
    result = run_alone(f"""
import os
from rochelobe.broker.archives.offline import Options, classify_files
from rochelobe.broker.archives.sources import Sources
forked = []
os.register_at_fork(before=lambda: forked.append(1))
alone, shared = (list(classify_files(Sources([{str(tmp_path)!r}]), Options(jobs=jobs), print)) for jobs in (1, 3))
print(alone == shared, len(forked), len(shared), any(verdict.period_days for verdict in shared))
""")
    assert result.stdout == "True 3 70 True\n", result.stderr


@forks
def test_a_killed_process_is_named_and_not_waited_for():
    result = run_alone("""
import os
from rochelobe.broker.archives.parallel import map_batches_forked
list(map_batches_forked(lambda batch: 50 in batch and os.kill(os.getpid(), 9), range(99), 2))
""")
    assert "RochelobeError: a process was killed" in result.stderr
