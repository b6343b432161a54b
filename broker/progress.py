"""Progress on standard error, which leaves standard output to the results."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

_LINE_EVERY_S = 30


@contextmanager
def progress_bar(description: str, total: Callable[[], float]) -> Iterator[Callable[[float], None]]:
    """Yields a function that moves the bar on. `total` runs aside, since sizing up an archive can take minutes."""
    console = Console(stderr=True, soft_wrap=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    progress = Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=not console.is_terminal
    )
    task = progress.add_task(description, total=None)
    finished = threading.Event()

    def watch() -> None:
        progress.update(task, total=total())
        while progress.disable and not finished.wait(_LINE_EVERY_S):
            state = progress.tasks[0]
            left = timedelta(seconds=state.time_remaining) if state.time_remaining else "unknown time"
            print(f"{description}: {state.percentage:.0f}%, {left} left", file=sys.stderr)

    threading.Thread(target=watch, daemon=True).start()
    try:
        with progress:
            yield partial(progress.advance, task)
    finally:
        finished.set()
