"""Work through a stream of files, or a list of stars, on every core, in order and in flat memory."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from more_itertools import constrained_batches, peekable

from rochelobe.schemas.archives import Member
from rochelobe.schemas.errors import RochelobeError

_CHUNK_FILES = 128
_CHUNK_BYTES = 16 << 20
_ALONE_S = 3  # each other process takes most of a second to start, which a shorter job would not repay
_TASKS_AHEAD_PER_JOB = 3
_BATCH_SIZES = (16, 256)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_inherited: Callable[[slice], Any]  # in a forked process, its work


def map_chunks(
    work: Callable[[tuple[Member, ...]], _Result], members: Iterable[Member], jobs: int
) -> Iterator[_Result]:
    chunks = peekable(constrained_batches(members, _CHUNK_BYTES, _CHUNK_FILES, _size_bytes, strict=False))
    alone_until = time.process_time() + _ALONE_S
    while chunks and (jobs == 1 or time.process_time() < alone_until):
        yield work(next(chunks))
    if not chunks:
        return
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent) as pool:
        yield from _in_order(pool, work, chunks, jobs)


def map_batches_forked(
    work: Callable[[Sequence[_Item]], _Result], items: Sequence[_Item], jobs: int
) -> Iterator[_Result]:
    """The other processes are copies of this one, so they start at once, with the items and whatever it has loaded."""
    jobs = min(jobs, -(-len(items) // _BATCH_SIZES[0]))
    inheritance: tuple[Callable[[slice], _Result]] = (lambda batch: work(items[batch]),)
    gc.freeze()  # or their collectors would write to every page, and so copy it
    try:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _inherit, inheritance) as pool:
            yield from _in_order(pool, _work_on, _shrinking_batches(len(items), jobs), jobs)
    finally:
        gc.unfreeze()


def _shrinking_batches(count: int, jobs: int) -> Iterator[slice]:
    """Large ones cost less, and small ones let all finish together."""
    start = 0
    while start < count:
        size = min(max((count - start) // (4 * jobs), _BATCH_SIZES[0]), _BATCH_SIZES[1])
        yield slice(start, start := start + size)


def _in_order(pool: Executor, work: Callable[[_Item], _Result], tasks: Iterable[_Item], jobs: int) -> Iterator[_Result]:
    running: deque[Future[_Result]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > _TASKS_AHEAD_PER_JOB * jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool as error:
        raise RochelobeError("a process was killed, perhaps for lack of memory: try fewer --jobs") from error
    finally:
        for future in running:
            future.cancel()


def _inherit(work: Callable[[slice], Any]) -> None:
    global _inherited
    _inherited = work
    gc.enable()  # the command pauses it while it starts
    _follow_parent()


def _work_on(batch: slice) -> Any:
    return _inherited(batch)


def _size_bytes(member: Member) -> int:
    return len(member.content) if isinstance(member.content, bytes) else member.size_bytes


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def wait_and_exit() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_and_exit, daemon=True).start()
