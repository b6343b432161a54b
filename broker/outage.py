"""A service that is down is waited for. Nothing is skipped, dead-lettered or committed meanwhile."""

import threading
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import tenacity

from rochelobe.broker.logs import log
from rochelobe.schemas.errors import RochelobeError

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.1, 10

_Result = TypeVar("_Result")


class OutageError(RochelobeError):
    """Redis, Kafka or a schema registry cannot do its part for now."""


class Patiently(Protocol):
    def __call__(self, work: Callable[..., _Result], /, *arguments: Any) -> _Result: ...


def at_once(work: Callable[..., _Result], /, *arguments: Any) -> _Result:
    """With no patience."""
    return work(*arguments)


def patience(stop: threading.Event | None = None, notify: Callable[[str], None] = lambda _: None) -> tenacity.Retrying:
    """Calls a function until it raises no OutageError, or until `stop` is set, when the last one is raised."""
    stop = stop or threading.Event()

    def report(state: tenacity.RetryCallState) -> None:
        cause = str(state.outcome and state.outcome.exception())
        log.error("waiting for a service", cause=cause, attempt=state.attempt_number)
        notify(cause)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(OutageError),
        wait=tenacity.wait_exponential(multiplier=_FIRST_WAIT_S, max=_LONGEST_WAIT_S),
        stop=tenacity.stop_when_event_set(stop),
        sleep=tenacity.sleep_using_event(stop),
        before_sleep=report,
        reraise=True,
    )
