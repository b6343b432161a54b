"""Checks that run beside the worker's loop, which learns of a hung server only after a long wait, or never."""

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial

from rochelobe.broker import metrics
from rochelobe.broker.config import Config
from rochelobe.broker.kafka.consumers import Reader
from rochelobe.broker.logs import log
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.roll import sign_in, sign_out
from rochelobe.broker.state.store import QUICK_TIMEOUT_S, Store
from rochelobe.broker.stream.health import Health
from rochelobe.broker.stream.recovery import Recovery

CHECK_EVERY_S = 3.0


@contextmanager
def monitoring(config: Config, health: Health, readers: Sequence[Reader], recovery: Recovery) -> Iterator[None]:
    stop, worker_name = threading.Event(), uuid.uuid4().hex

    def check_redis() -> None:
        metrics.REDIS_MEMORY.set(store.memory_share())
        sign_in(store, worker_name, health.faults)

    def check_tag_topics() -> str | None:
        lost = recovery.lost_topics(store)
        return f"the tags on {', '.join(lost)} were deleted: run `rochelobe recover`" if lost else None

    def watch(name: str, check: Callable[[], str | None]) -> None:
        fault = None
        while not stop.is_set():
            before = fault
            try:
                fault = check()
            except OutageError as error:
                fault = str(error)
            except Exception as error:  # or this check would end, and pass for good
                fault = repr(error)
            health.note(name, fault and name + fault)
            if fault and fault != before:
                log.warning("a health check fails", cause=name + fault)
            stop.wait(CHECK_EVERY_S)

    checks = {f"the stream {reader.source.name}: ": reader.check for reader in readers}
    checks |= {"state: ": check_redis, "output: ": check_tag_topics}
    threads = [threading.Thread(target=partial(watch, *check), daemon=True) for check in checks.items()]
    with closing(Store(config, QUICK_TIMEOUT_S)) as store:
        check_redis()
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
            with suppress(OutageError):
                sign_out(store, worker_name)
