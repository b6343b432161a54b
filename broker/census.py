"""How many objects are tagged, cleared or waiting, and for what, from a sample of Redis."""

import re
from collections import Counter
from itertools import islice

from rochelobe.broker.store import Entry, Store
from rochelobe.filters.gate import why_not_searchable
from rochelobe.schemas.history import light_curve

SAMPLE_SIZE = 1000


def take_census(store: Store) -> dict[tuple[str, str], int]:
    """Counts by state and reason: exact up to SAMPLE_SIZE keys, and scaled from that many beyond."""
    sample = list(islice(store.scan(), SAMPLE_SIZE))
    scale = store.size() / SAMPLE_SIZE if len(sample) == SAMPLE_SIZE else 1
    states = Counter(map(_state, store.load([key for key in sample if key])))
    return {state: round(count * scale) for state, count in states.most_common()}


def _state(entry: Entry) -> tuple[str, str]:
    decision, history = entry.decision, entry.history
    if decision.label:
        return decision.label, ""
    if decision.searched_epochs and not decision.undecided_reason:
        return "not_eclipsing", ""
    reason = decision.undecided_reason or (history and why_not_searchable(light_curve(history))) or "its search is due"
    return "waiting", re.sub(r"\d[\d.,]*\d|\d", "N", reason)  # without their figures, reasons are few
