"""The changes to stored state that a batch calls for: merged histories, and verdicts with their tags."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rochelobe.broker import metrics
from rochelobe.broker.config import Config
from rochelobe.broker.state.decisions import after_search, after_spectrum, has_grown
from rochelobe.broker.state.entries import DECISION, HISTORY, Change, Entry, Key
from rochelobe.broker.state.sky_index import SkyIndex
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.tagging import Tagger
from rochelobe.filters.gate import MIN_DETECTIONS, MIN_EPOCHS, why_not_searchable
from rochelobe.models import classify_light_curves, classify_spectra
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.history import History, merge
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tags import Cause


class Judge:
    """Each method can be repeated without harm, and returns the entries as they stand on disk."""

    def __init__(self, config: Config, store: Store) -> None:
        self.tagger = Tagger(config)
        self._config = config
        self._store = store
        self._sky = SkyIndex(store)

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

    def is_due(self, star: Entry) -> bool:
        history = star.history
        return history is not None and has_grown(history, star.decision, self._config.worker.search_growth)

    def decide_stars(
        self, stars: Sequence[Entry], causes: Mapping[Key, Cause], is_due: Callable[[Entry], bool]
    ) -> list[Entry]:
        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            due = []
            for star in entries:
                history = star.history
                if history and is_due(star) and (curve := _searchable_curve(history)):
                    due.append((star, history, curve))
            if not due:
                return {}
            self._sky.add({star.key: towards for star, *_ in due if (towards := star.direction) is not None})
            is_cv = self.has_cv_spectrum([star for star, *_ in due])
            curves = [replace(curve, is_cv=is_cv[star.key]) for star, _, curve in due]
            verdicts = classify_light_curves(curves, self._config.models.morphology)
            metrics.SEARCHES.inc(len(due))
            changes = {}
            for (star, history, _), verdict in zip(due, verdicts, strict=True):
                decision = replace(after_search(star.decision, history, verdict), as_cv=is_cv[star.key])
                changes[star.key] = self.tagger.change(star, decision, verdict, causes[star.key])
            return changes

        return self._store.update(stars, DECISION, propose)

    def has_cv_spectrum(self, stars: Sequence[Entry]) -> dict[Key, bool]:
        directions = {star.key: towards for star in stars if (towards := star.direction) is not None}
        around = self._sky.near("spectrum", directions, self._config.worker.match_radius_arcsec)
        spectra = self._store.load([key for keys in around.values() for key in keys])
        cvs = {entry.key for entry in spectra if entry.decision.label == "cv_candidate"}
        return {star.key: not cvs.isdisjoint(around.get(star.key, ())) for star in stars}

    def decide_spectra(self, spectra: Mapping[Key, Spectrum], causes: Mapping[Key, Cause]) -> list[Entry]:
        if not spectra:
            return []
        verdicts = dict(zip(spectra, classify_spectra(list(spectra.values()), self._config.models.cv), strict=True))
        self._sky.add(
            {
                key: direction(verdict.ra_deg, verdict.dec_deg)
                for key, verdict in verdicts.items()
                if verdict.label == "cv_candidate" and verdict.ra_deg is not None and verdict.dec_deg is not None
            }
        )

        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            changes = {}
            for entry in entries:
                verdict = verdicts[entry.key]
                if (decision := after_spectrum(entry.decision, verdict)).revision:
                    changes[entry.key] = self.tagger.change(entry, decision, verdict, causes[entry.key])
            return changes

        return self._store.update(self._store.load(list(spectra)), DECISION, propose)


def _searchable_curve(history: History) -> LightCurve | None:
    # Most of a night's stars are a few detections among many limits, and counting is cheaper than the gate.
    if len(history.epochs) < MIN_EPOCHS or history.n_measurements < MIN_DETECTIONS:
        return None
    return None if why_not_searchable(curve := light_curve(history)) else curve
