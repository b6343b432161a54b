"""Which workers are running, and what each complains of."""

import json
import time
from collections.abc import Sequence

from rochelobe.broker.state.store import Lease, Store

_NAME = "workers"
_LIFE_S = 12


def sign_in(store: Store, worker: str, faults: Sequence[str]) -> None:
    store.lease([Lease(_NAME, worker, int(time.time()) + _LIFE_S, json.dumps(faults))])


def sign_out(store: Store, worker: str) -> None:
    store.delete(_NAME, [worker])


def roll_call(store: Store) -> list[list[str]]:
    """The faults of each worker that has signed in of late."""
    return [json.loads(text) for text in store.leased([_NAME])[0].values()]
