import os

import pytest

from rochelobe.broker.archives import parallel
from rochelobe.schemas.archives import Member


def names_and_process(chunk):
    return [member.name for member in chunk], os.getpid()


@pytest.mark.parametrize(("alone_s", "is_shared"), [(0, True), (60, False)])
def test_only_a_long_job_is_shared_and_its_order_is_kept(monkeypatch, alone_s, is_shared):
    monkeypatch.setattr(parallel, "_ALONE_S", alone_s)
    names = list(map(str, range(1000)))
    done = list(parallel.map_chunks(names_and_process, (Member(name, b"") for name in names), jobs=2))
    assert [name for chunk, _ in done for name in chunk] == names
    assert {process != os.getpid() for _, process in done} == {is_shared}
