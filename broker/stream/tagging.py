"""From a verdict to a stored revision: its tag, and the users' topics that it goes to."""

import copy
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import entry_points

from rochelobe.broker import metrics
from rochelobe.broker.config import Config, Filter
from rochelobe.broker.logs import log
from rochelobe.broker.state.decisions import Decision, as_published, news, published, standing_label
from rochelobe.broker.state.entries import DECISION, LAST_TAG, SPECTRUM, Change, Entry, pending_fields
from rochelobe.filters.cross_match import CrossMatch
from rochelobe.filters.tag_filters import Tag, TagFilter
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.rows import as_row
from rochelobe.schemas.tag_kinds import TAG_LABELS, WITHDRAWALS
from rochelobe.schemas.tags import Cause, Verdict, encode_tag, tag_fields
from rochelobe.schemas.verdicts import MorphologyVerdict, OutburstVerdict

ENTRY_POINT_GROUP = "rochelobe.filters"


class Tagger:
    def __init__(self, config: Config, refilled_kinds: Collection[str] = ()) -> None:
        """Every standing or withdrawn tag of `refilled_kinds`, as the store names them, is news."""
        self._config = config
        self._refilled_kinds = refilled_kinds
        self._cross_match = CrossMatch(config.catalogues.files, config.catalogues.radius_arcsec)
        self._filters = {settings.name: _load_filter(settings) for settings in config.filters}
        for name in self._filters:
            metrics.FILTER_FAILURES.labels(name)  # from zero, or Prometheus would miss the first failure

    def change(self, entry: Entry, decision: Decision, verdict: Verdict, cause: Cause) -> Change:
        """`decision`, which says what was searched, with the next revision if the verdict is news."""
        old = entry.decision
        is_refilled = entry.key.kind in self._refilled_kinds
        is_judged = verdict.label != "undecided"
        if not (verdict.label in TAG_LABELS or (old.revision and (is_judged or is_refilled))):
            return {DECISION: decision.to_bytes()}
        if not is_judged and isinstance(verdict, MorphologyVerdict | OutburstVerdict):
            verdict = as_published(old, verdict)
        if isinstance(verdict, MorphologyVerdict) and (label := standing_label(old, verdict)) != verdict.label:
            verdict = replace(verdict, label=label)  # type: ignore[arg-type]
        (verdict,) = self._cross_match.marked([verdict])
        row = as_row(verdict)  # type: ignore[arg-type]
        because, revision, chosen_by = news(old, row), old.revision + 1, old.filters
        if is_judged and self._filters:
            chosen_by = self._chosen_by(
                tag_fields(verdict, revision, replace(cause, revised_because=because)), chosen_by
            )
        # A star that grows into a filter, or out of it, is news to that filter's subscribers.
        because = because or ("filter" if chosen_by != old.filters else "refill" if is_refilled else None)
        if not because:
            return {DECISION: decision.to_bytes()}
        tag = encode_tag(verdict, revision, replace(cause, revised_because=because), self._config.output.format)
        change = {DECISION: replace(published(decision, row, revision), filters=chosen_by).to_bytes()}
        if entry.key.kind == SPECTRUM:  # the spectrum itself is not kept
            change[LAST_TAG] = tag
        return change | self._pending(revision, tag, chosen_by, old.filters)

    def repeat(self, spectrum: Entry) -> Change:
        """Its last tag, to be sent again as it was."""
        decision = spectrum.decision
        return self._pending(decision.revision, spectrum.last_tag or b"", decision.filters, ())

    def _pending(self, revision: int, tag: bytes, chosen_by: Collection[str], before: Collection[str]) -> Change:
        is_withdrawn_by_topic = {
            topic: name not in chosen_by
            for name, topic in self._config.filter_topics.items()
            if name in chosen_by or name in before
        }
        return pending_fields(revision, tag, is_withdrawn_by_topic)

    def _chosen_by(self, tag: Tag, before: list[str]) -> list[str]:
        """A filter that fails, or that this worker lacks, keeps its earlier answer."""
        chosen = set(before)
        for name, wants in self._filters.items():
            try:
                is_wanted = tag["label"] not in WITHDRAWALS and bool(wants(copy.deepcopy(tag)))
            except (Exception, SystemExit) as error:
                log.error("a filter failed", filter=name, tag_id=tag["tag_id"], cause=repr(error)[:300])
                metrics.FILTER_FAILURES.labels(name).inc()
            else:
                chosen = chosen | {name} if is_wanted else chosen - {name}
        return sorted(chosen)


def _load_filter(settings: Filter) -> TagFilter:
    if settings.function is None:
        return settings
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if settings.function not in installed.names:
        known = ", ".join(sorted(installed.names))
        raise RochelobeError(f"the filter {settings.name} needs a function {settings.function}; installed are {known}")
    try:
        function = installed[settings.function].load()
    except Exception as error:
        raise RochelobeError(f"the function of the filter {settings.name} cannot be loaded: {error!r}") from error
    return lambda tag: settings(tag) and function(tag)
