"""A word to the user while numba compiles, which would otherwise look like a hang."""

from collections.abc import Callable
from functools import cache

from numba.core import event


class _Notice(event.Listener):  # type: ignore[misc]
    def __init__(self, say: Callable[[str], object]) -> None:
        self._say_once = cache(say)

    def on_start(self, _: object) -> None:
        self._say_once("Compiling numerical loops. This takes up to a minute, once after installing.")

    def on_end(self, _: object) -> None:
        """Loops compile one by one, so there is no last to announce."""


def announce_compiling(say: Callable[[str], object]) -> None:
    """Loops that come from the cache cause no notice."""
    event.register("numba:compile", _Notice(say))
