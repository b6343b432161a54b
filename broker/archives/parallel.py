"""Work through a stream of files on every core, in order and in flat memory."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import TypeVar

from more_itertools import constrained_batches, peekable

from rochelobe.schemas.archives import Member

_CHUNK_FILES = 128
_CHUNK_BYTES = 16 << 20
_ALONE_S = 5  # each other process takes a second or two to start, which a shorter job would not repay
_CHUNKS_AHEAD_PER_JOB = 2

_Result = TypeVar("_Result")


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
        running: deque[Future[_Result]] = deque()
        for chunk in chunks:
            running.append(pool.submit(work, chunk))
            if len(running) > _CHUNKS_AHEAD_PER_JOB * jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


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
