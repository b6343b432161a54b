"""From a verdict to a stored revision: its tag, and the users' topics that it goes to."""

import copy
from dataclasses import replace
from importlib.metadata import entry_points

from rochelobe.broker import metrics
from rochelobe.broker.config import Config, Filter
from rochelobe.broker.logs import log
from rochelobe.broker.state.decisions import Decision, revised
from rochelobe.broker.state.entries import DECISION, LAST_TAG, Change, Entry, pending_fields
from rochelobe.filters.tag_filters import Tag, TagFilter
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tag_kinds import WITHDRAWALS
from rochelobe.schemas.tags import Cause, Verdict, encode_tag, tag_fields

ENTRY_POINT_GROUP = "rochelobe.filters"


class Tagger:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._filters = {settings.name: _load_filter(settings) for settings in config.filters}
        for name in self._filters:
            metrics.FILTER_FAILURES.labels(name)  # from zero, or Prometheus would miss the first failure

    def change(self, entry: Entry, decision: Decision, verdict: Verdict, cause: Cause) -> Change:
        """`decision` as it follows from the verdict, with a higher revision than the entry's if that is news."""
        old = entry.decision
        chosen_by = old.filters
        if verdict.label == decision.label and self._filters:
            chosen_by = self._chosen_by(tag_fields(verdict, old.revision + 1, cause), old.filters)
        # A star that grows into a filter, or out of it, is news to that filter's subscribers.
        if chosen_by != old.filters:
            decision = replace(revised(decision, verdict), revision=old.revision + 1, filters=chosen_by)
        change = {DECISION: decision.to_bytes()}
        if decision.revision > old.revision:
            tag = encode_tag(verdict, decision.revision, cause, self._config.output.format)
            is_withdrawn_by_topic = {
                topic: name not in chosen_by
                for name, topic in self._config.filter_topics.items()
                if name in chosen_by or name in old.filters
            }
            change |= pending_fields(decision.revision, tag, is_withdrawn_by_topic)
            if entry.key.kind == "spectrum":  # the spectrum itself is not kept
                change[LAST_TAG] = tag
        return change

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
