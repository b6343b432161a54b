"""The search's loops, which use one another across files and may reorder their sums. Arguments must be finite."""

from pathlib import Path

from rochelobe.schemas.loops import Compiler

_COMPILER = Compiler(Path(__file__).parent.glob("*.py"), fastmath=True)

kernel, part = _COMPILER.loop, _COMPILER.inner
