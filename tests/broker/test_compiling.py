import subprocess
import sys

SCRIPT = """
import numba
from rochelobe.broker.compiling import announce_compiling

announce_compiling(print)
print("nothing yet")
numba.njit(lambda: 1)(), numba.njit(lambda: 2)()
"""


def test_compiling_is_announced_once_and_only_when_it_happens():
    before, notice = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    assert (before, notice.split()[0]) == ("nothing yet", "Compiling")
