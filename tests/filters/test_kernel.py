import shutil
import subprocess
import sys
from pathlib import Path

from rochelobe.filters.search import kernel


def test_a_cached_loop_follows_a_change_to_one_that_it_calls_in_another_file(tmp_path):
    shutil.copy(Path(kernel.__file__), tmp_path)
    loop = "from kernel import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
    (tmp_path / "outer.py").write_text(loop.format("from inner import inner", "outer", "inner()"))
    for answer in ("1", "22"):
        (tmp_path / "inner.py").write_text(loop.format("", "inner", answer))
        command = [sys.executable, "-c", "from outer import outer; print(outer())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == answer
