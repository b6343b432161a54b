"""A real worker in its own process, which can be told to come to harm at a chosen step."""

import itertools
import multiprocessing
import os
import random
import re
import signal
import threading
from pathlib import Path

from rochelobe.broker.cli.operate import run
from rochelobe.broker.kafka.consumers import Consumers
from rochelobe.broker.kafka.publisher import Publisher
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream import worker
from rochelobe.broker.stream.judge import Judge
from rochelobe.broker.stream.pairing import Pairing
from tests.support.installation import wait_for
from tests.support.web import client

# Everything between poll and commit. The last two strike inside a step: between writes, and with tags in flight.
STEPS = {
    "decode": (worker, "take_in"),
    "merge": (Judge, "merge"),
    "search": (Judge, "decide_stars"),
    "spectra": (Judge, "decide_spectra"),
    "pairs": (Pairing, "follow_up"),
    "publish": (Publisher, "deliver"),
    "clear": (Store, "finish"),
    "commit": (Consumers, "commit"),
    "redis round trip": (Store, "_round_trip"),
    "produce": (Publisher, "_produce"),
}
STARS_READ = "stars read"  # in the merge, with nothing written yet
POLL_INTERVAL_S = 6

_CALLS = STEPS | {"update": (Store, "update")}
_batch = threading.local()  # neither an idle loop nor the health checks come to harm

# A new worker is forked from a process that has done the slow imports.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.faults.victim", "rochelobe.models.morphology.classify"])


class Victim:
    def __init__(self, config_path, port, log_path, commits_early):
        self._web = client(f"http://127.0.0.1:{port}")
        self._orders, inbox = _CONTEXT.Pipe()
        self.process = _CONTEXT.Process(target=_main, args=(config_path, inbox, log_path, commits_early), daemon=True)
        self.process.start()

    def arm(self, harm, *arguments):
        """Returns once the worker is running, between batches, with the harm in place."""
        self._orders.send((harm, arguments))
        self.wait_for("armed")

    def wait_for(self, word):
        assert self._orders.poll(180), f"the worker never said {word}"
        assert self._orders.recv() == word

    def release(self):
        self._orders.send("go on")

    def outage(self):
        reply = self._web.get("health")
        return reply.text if reply.status_code == 503 else ""

    def conflicts(self):
        return self._count("conflicts")

    def recoveries(self):
        return self._count("recoveries")

    def _count(self, name):
        metrics = self._web.get("metrics").text
        return float(re.search(rf"(?m)^rochelobe_{name}_total (.*)", metrics)[1])

    def end(self, how=signal.SIGKILL):
        if self.process.is_alive():
            os.kill(self.process.pid, how)
        self.process.join(120)
        return self.process.exitcode


def _main(config_path, inbox, log_path, commits_early):
    os.dup2(os.open(log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    step, process = worker.Worker.step, worker.Worker._process

    def step_after_orders(self):
        if inbox.poll():
            harm, arguments = inbox.recv()
            harm(inbox, *arguments)
            inbox.send("armed")
        return step(self)

    def process_in_harms_way(self, batch):
        if commits_early and batch.unread:
            self._mark(batch)
            self._consumers.commit(batch)
            wait_for(lambda: _is_committed(batch))
        _batch.is_in_hand = bool(batch.unread)
        try:
            process(self, batch)
        finally:
            _batch.is_in_hand = False

    worker.Worker.step, worker.Worker._process = step_after_orders, process_in_harms_way
    run(config_path)


def _is_committed(batch):
    return all(
        (commit := reader.cluster.committed([place]).get(place)) and commit.offset >= end.offset
        for (reader, place), end in batch.ends.items()
    )


def _once(step, act, skip=0):
    """Replace the call of `step` after the next `skip` with `act`, which is handed the real call."""
    owner, name = _CALLS[step]
    real, calls = getattr(owner, name), itertools.count()

    def replacement(*arguments):
        # Also afterwards: a step that is retried in an outage still holds this function.
        if not getattr(_batch, "is_in_hand", False) or next(calls) != skip:
            return real(*arguments)
        setattr(owner, name, real)
        return act(lambda: real(*arguments))

    setattr(owner, name, replacement)


def _once_within(step, inner_step, act):
    def begin(call):
        _once(inner_step, act)
        return call()

    _once(step, begin)


def nothing(inbox):
    pass


def signal_at(inbox, step, after, skip, how):
    def act(call):
        result = call() if after else None
        os.kill(os.getpid(), how)
        return result if after else call()

    _once(step, act, skip)


def hold_at(inbox, step):
    """Until it is released."""

    def act(call):
        inbox.send("held")
        inbox.recv()
        return call()

    if step == STARS_READ:
        _once_within("merge", "update", act)
    else:
        _once(step, act)


def cut_power_at(inbox, step, redis_pid, redis_folder, seed):
    """Redis dies with part of the next write on disk, having answered none of it."""

    def cut(call):
        log = max([*Path(redis_folder).glob("appendonlydir/*.incr.aof"), *Path(redis_folder).glob("db/*.log")])
        synced_bytes = log.stat().st_size
        result = call()
        if log.stat().st_size == synced_bytes:  # that was a read
            _once("redis round trip", cut)
            return result
        os.kill(redis_pid, signal.SIGKILL)
        os.truncate(log, random.Random(seed).randrange(synced_bytes, log.stat().st_size))
        inbox.send("cut")
        raise OutageError("Redis: power cut")

    _once_within(step, "redis round trip", cut)
