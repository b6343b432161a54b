"""How many objects are tagged, cleared or waiting, and for what, from a sample of Redis."""

import re
from collections import Counter
from itertools import islice

from rochelobe.broker.state.entries import Entry
from rochelobe.broker.state.store import Store
from rochelobe.filters.gate import why_not_searchable

SAMPLE_SIZE = 1000


def take_census(store: Store) -> dict[tuple[str, str], int]:
    """Counts by state and reason: exact up to SAMPLE_SIZE keys, and scaled from that many beyond."""
    sample = list(islice(store.scan(), SAMPLE_SIZE))
    scale = store.size() / SAMPLE_SIZE if len(sample) == SAMPLE_SIZE else 1
    states = Counter(map(_state, store.load([key for key in sample if key])))
    return {state: round(count * scale) for state, count in states.most_common()}


def _state(entry: Entry) -> tuple[str, str]:
    decision = entry.decision
    if decision.label:
        return decision.label, ""
    if decision.searched_epochs and not decision.undecided_reason:
        return "not_eclipsing", ""
    curve = None if decision.undecided_reason else entry.curve
    reason = (decision.undecided_reason if curve is None else why_not_searchable(curve)) or "its search is due"
    return "waiting", re.sub(r"\d[\d.,]*\d|\d", "N", reason)  # without their figures, reasons are few
