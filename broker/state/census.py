"""How many objects are tagged, cleared or waiting, and for what, from a sample of Redis."""

import re
from collections import Counter

from rochelobe.broker.state.entries import Entry, Key
from rochelobe.broker.state.store import Store
from rochelobe.filters.gate import why_not_searchable

SAMPLE_SIZE = 1000

_MAX_SCANNED = 100_000  # most keys may be another installation's


class Census(dict[tuple[str, str], int]):
    """Counts by state and reason."""

    is_estimate = False


def take_census(store: Store) -> Census:
    """Exact up to SAMPLE_SIZE objects, and scaled from that many beyond."""
    census, scale = Census(), 1.0
    sample: set[Key] = set()
    for n_scanned, key in enumerate(store.scan(), 1):
        sample |= {key} if key else set()
        if len(sample) == SAMPLE_SIZE or n_scanned == _MAX_SCANNED:
            census.is_estimate, scale = True, store.size() / n_scanned
            break
    if census.is_estimate and store.is_kvrocks:  # it lists keys in order, so the first are no sample
        census["stored", "keys of every kind"] = store.size()
    else:
        states = Counter(map(_state, store.load(list(sample))))
        census.update({state: round(count * scale) for state, count in states.most_common()})
    return census


def _state(entry: Entry) -> tuple[str, str]:
    decision = entry.decision
    if decision.label:
        return decision.label, ""
    if decision.searched_epochs and not decision.undecided_reason:
        return "not_eclipsing", ""
    curve = None if decision.undecided_reason else entry.curve
    reason = (decision.undecided_reason if curve is None else why_not_searchable(curve)) or "its search is due"
    return "waiting", re.sub(r"\d[\d.,]*\d|\d", "N", reason)  # without their figures, reasons are few
