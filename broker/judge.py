"""The changes to stored state that a batch calls for: merged histories, and verdicts with their tags."""

from collections.abc import Callable, Mapping, Sequence

from rochelobe.broker import metrics
from rochelobe.broker.config import Config
from rochelobe.broker.decisions import Decision, after_search, after_spectrum, has_grown
from rochelobe.broker.store import DECISION, HISTORY, Change, Entry, Key, Store, pending_field
from rochelobe.filters.gate import why_not_searchable
from rochelobe.models import classify_light_curves, classify_spectra
from rochelobe.schemas.history import History, light_curve, merge
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tags import Cause, encode_tag
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict

IsDue = Callable[[History, Decision], bool]


class Judge:
    """Each method can be repeated without harm, and returns the entries as they stand on disk."""

    def __init__(self, config: Config, store: Store) -> None:
        self._config = config
        self._store = store

    def merge(self, histories: Mapping[Key, Sequence[History]]) -> list[Entry]:
        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            changes = {}
            for entry in entries:
                stored = [history] if (history := entry.history) else []
                merged = merge([*stored, *histories[entry.key]], self._config.worker.max_epochs).to_bytes()
                if merged != entry.fields.get(HISTORY):
                    changes[entry.key] = {HISTORY: merged}
            return changes

        return self._store.update(self._store.load(list(histories)), HISTORY, propose)

    def is_due(self, history: History, decision: Decision) -> bool:
        return has_grown(history, decision, self._config.worker.search_growth)

    def decide_stars(self, stars: Sequence[Entry], causes: Mapping[Key, Cause], is_due: IsDue) -> list[Entry]:
        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            due = []
            for entry in entries:
                history = entry.history
                if (
                    history
                    and is_due(history, entry.decision)
                    and not why_not_searchable(curve := light_curve(history))
                ):
                    due.append((entry, history, curve))
            verdicts = (
                classify_light_curves([curve for *_, curve in due], self._config.models.morphology) if due else []
            )
            metrics.SEARCHES.inc(len(due))
            return {
                entry.key: self._change(entry, after_search(entry.decision, history, verdict), verdict, causes)
                for (entry, history, _), verdict in zip(due, verdicts, strict=True)
            }

        return self._store.update(stars, DECISION, propose)

    def decide_spectra(self, spectra: Mapping[Key, Spectrum], causes: Mapping[Key, Cause]) -> list[Entry]:
        verdicts = dict(zip(spectra, classify_spectra(list(spectra.values()), self._config.models.cv), strict=True))

        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            return {
                entry.key: self._change(entry, decision, verdicts[entry.key], causes)
                for entry in entries
                if (decision := after_spectrum(entry.decision, verdicts[entry.key])).revision > entry.decision.revision
            }

        return self._store.update(self._store.load(list(spectra)), DECISION, propose)

    def _change(
        self, entry: Entry, decision: Decision, verdict: MorphologyVerdict | CvVerdict, causes: Mapping[Key, Cause]
    ) -> Change:
        change = {DECISION: decision.to_bytes()}
        if decision.revision > entry.decision.revision:
            tag = encode_tag(verdict, decision.revision, causes[entry.key], self._config.output.format)
            change[pending_field(decision.revision)] = tag
        return change
