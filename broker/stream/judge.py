"""The changes to stored state that a batch calls for: merged histories, and verdicts with their tags."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from more_itertools import chunked, partition

from rochelobe.broker import metrics
from rochelobe.broker.config import Config
from rochelobe.broker.state.decisions import after_search, has_caught_up, has_grown
from rochelobe.broker.state.entries import DECISION, HISTORY, OUTBURSTS, SPECTRUM, STAR, Change, Entry, Key
from rochelobe.broker.state.sky_index import SkyIndex, directions_of
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.screening import has_enough, may_have_period, may_show_anything
from rochelobe.broker.stream.tagging import Tagger
from rochelobe.filters.cores import CORES
from rochelobe.models import classify_light_curves, classify_spectra
from rochelobe.models.cv.outbursts.classify import classify_outbursts
from rochelobe.schemas.alerts.surveys import light_curves
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.history import History, merge
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tags import Cause
from rochelobe.schemas.verdicts import MorphologyVerdict, OutburstVerdict

_EPOCHS_AT_ONCE = 1_000_000  # were every history full; a search holds some 100 bytes for each
_EPOCHS_A_THREAD = 30_000  # on less, threads spend more in waiting for the interpreter than they save

_Seen = tuple[Key, bytes, bool]  # a star, its history, and whether it has a CV's spectrum


class Judge:
    """Each method can be repeated without harm, and returns the entries as they stand on disk."""

    def __init__(self, config: Config, store: Store, refilled_kinds: Collection[str] = ()) -> None:
        self.tagger = Tagger(config, refilled_kinds)
        self.sky = SkyIndex(store, config.worker.expiry_days)
        self._config = config
        self._store = store
        self._just_judged: dict[_Seen, MorphologyVerdict] = {}  # spares a star's outbursts a second search
        self._stars_at_once = _EPOCHS_AT_ONCE // config.worker.max_epochs

    def merge(self, histories: Mapping[Key, Sequence[History]]) -> list[Entry]:
        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            changes = {}
            for entry in entries:
                stored = [history] if (history := entry.history) else []
                merged = merge([*stored, *histories[entry.key]], self._config.worker.max_epochs).to_bytes()
                if merged != entry.fields.get(HISTORY):
                    changes[entry.key] = {HISTORY: merged}
            renewed = self.sky.renew((entry, changes[entry.key]) for entry in entries if entry.key in changes)
            return changes | {key: changes[key] | place for key, place in renewed.items()}

        parts = chunked(histories, self._stars_at_once)
        return [star for keys in parts for star in self._store.update(self._store.load(keys), HISTORY, propose)]

    def is_due(self, star: Entry) -> bool:
        history = star.history
        return history is not None and has_grown(history, star.decision, self._config.worker.search_growth)

    def decide_stars(
        self, stars: Sequence[Entry], causes: Mapping[Key, Cause], is_due: Callable[[Entry], bool]
    ) -> list[Entry]:
        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            changes: dict[Key, Change] = {}
            for part in chunked((star for star in entries if self._is_worth_a_look(star, is_due)), self._stars_at_once):
                if due := self._worth_judging(part):
                    changes |= self._search(due, causes)
            return changes

        return self._store.update(stars, DECISION, propose)

    def _is_worth_a_look(self, star: Entry, is_due: Callable[[Entry], bool]) -> bool:
        history = star.history
        if not (history and is_due(star) and has_enough(history)):
            return False
        return not star.is_permanent or self._may_overrule(history, star)

    def _may_overrule(self, history: History, entry: Entry) -> bool:
        """What is left of a history that was lost must not overrule the tag that rested on all of it."""
        decision = entry.decision
        return has_caught_up(history, decision) or has_grown(history, decision, self._config.worker.search_growth)

    def restate(self, decided: Sequence[Entry]) -> list[Entry]:
        """For a refill: the tags of stars and of outbursts that could not be judged again, as they were published."""

        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            changes = {}
            for entry in entries:
                key, decision = entry.key, entry.decision
                if key.kind in (STAR, OUTBURSTS) and decision.revision and not entry.pending_tags:
                    verdict = MorphologyVerdict(object_id=key.identity, survey=key.survey, label="undecided")
                    if entry.history and (position := entry.history.position):
                        verdict = replace(verdict, ra_deg=position.ra_deg, dec_deg=position.dec_deg)
                    said = verdict if key.kind == STAR else OutburstVerdict.of(verdict, bool(decision.has_cv_spectrum))
                    changes[key] = self.tagger.change(entry, decision, said, Cause(alert_id=None, backfill=False))
            return changes

        return self._store.update(decided, DECISION, propose)

    def _worth_judging(self, stars: Sequence[Entry]) -> list[tuple[Entry, LightCurve]]:
        """A star that is too short for a period leaves no decision, unless its outbursts make it a candidate."""
        may_show = may_show_anything(_histories(stars))
        stars = [star for star, is_shown in zip(stars, may_show, strict=True) if is_shown or star.is_permanent]
        curves = [(star, curve) for star, curve in zip(stars, light_curves(_histories(stars)), strict=True) if curve]
        short, others = map(list, partition(lambda pair: pair[0].is_permanent or may_have_period(pair[1]), curves))
        found = classify_outbursts([curve for _, curve in short], self._config.models.outbursts) if short else []
        return others + [
            pair for pair, fields in zip(short, found, strict=True) if fields["cv_label"] == "cv_candidate"
        ]

    def _search(self, due: Sequence[tuple[Entry, LightCurve]], causes: Mapping[Key, Cause]) -> dict[Key, Change]:
        stars = [star for star, _ in due]
        placed = self.sky.place(stars)
        is_cv = self.has_cv_spectrum(stars)
        verdicts = self._classify([_as_cv(curve, is_cv[star.key]) for star, curve in due])
        changes = {}
        for star, verdict in zip(stars, verdicts, strict=True):
            assert star.history
            decision = after_search(star.decision, star.history, verdict, is_cv[star.key])
            changes[star.key] = self.tagger.change(star, decision, verdict, causes[star.key])
            if decision.has_outbursts:
                self._just_judged[star.key, star.fields[HISTORY], decision.as_cv] = verdict
        changed = (star.changed(changes[star.key]) for star in stars if not star.is_permanent)
        placed |= self.sky.place([star for star in changed if star.is_permanent])
        return {key: change | placed.get(key, {}) for key, change in changes.items()}

    def decide_outbursts(self, decided: Iterable[Entry], causes: Mapping[Key, Cause], everything: bool) -> list[Entry]:
        """For the few stars whose outbursts have looked like a CV's. A candidate is judged at every new epoch."""
        watched = {e.key._replace(kind=OUTBURSTS): e.key for e in decided if e.decision.has_outbursts}
        verdicts, self._just_judged = self._just_judged, {}

        def is_due(entry: Entry, history: History, as_cv: bool) -> bool:
            growth = 0 if entry.decision.label == "cv_candidate" else self._config.worker.search_growth
            is_wanted = everything or as_cv != entry.decision.as_cv or has_grown(history, entry.decision, growth)
            return is_wanted and self._may_overrule(history, entry)

        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            # Read after the entries, so that nothing older than their last revisions can be seen.
            stars = self._store.load([watched[entry.key] for entry in entries])
            is_cv = self.has_cv_spectrum(stars)
            due = {
                (star.key, star.fields[HISTORY], is_cv[star.key]): (entry, history)
                for entry, star in zip(entries, stars, strict=True)
                if (history := star.history) and is_due(entry, history, is_cv[star.key])
            }
            unjudged = [seen for seen in due if seen not in verdicts]
            curves = light_curves([due[seen][1] for seen in unjudged])
            curves = [_as_cv(curve, as_cv) for curve, (*_, as_cv) in zip(curves, unjudged, strict=True)]
            verdicts.update(zip(unjudged, self._classify(curves), strict=True))
            changes = {}
            for seen, (entry, history) in due.items():
                key, _, as_cv = seen
                decision = after_search(entry.decision, history, verdicts[seen], as_cv)
                decision = replace(decision, undecided_reason=None, is_waiting=False, has_outbursts=False)
                outbursts = OutburstVerdict.of(verdicts.pop(seen), has_cv_spectrum=as_cv)
                changes[entry.key] = self.tagger.change(entry, decision, outbursts, causes[key])
            return changes

        parts = chunked(watched, self._stars_at_once)
        return [entry for keys in parts for entry in self._store.update(self._store.load(keys), DECISION, propose)]

    def _classify(self, curves: Sequence[LightCurve]) -> list[MorphologyVerdict]:
        if not curves:
            return []
        models, jobs = self._config.models, min(CORES, 1 + sum(map(len, curves)) // _EPOCHS_A_THREAD)
        # No tag tells the measurements of a star in doubt.
        verdicts = classify_light_curves(
            curves, models.morphology, jobs, outburst_model=models.outbursts, measure_undecided=False
        )
        metrics.SEARCHES.inc(sum(bool(verdict.probabilities) for verdict in verdicts))
        return verdicts

    def has_cv_spectrum(self, stars: Sequence[Entry]) -> dict[Key, bool]:
        around = self.sky.near(SPECTRUM, directions_of(stars), self._config.worker.match_radius_arcsec)
        spectra = self._store.load([key for keys in around.values() for key in keys])
        cvs = {entry.key for entry in spectra if entry.decision.label == "cv_candidate"}
        return {star.key: not cvs.isdisjoint(around.get(star.key, ())) for star in stars}

    def decide_spectra(self, spectra: Mapping[Key, Spectrum], causes: Mapping[Key, Cause]) -> list[Entry]:
        if not spectra:
            return []
        verdicts = dict(zip(spectra, classify_spectra(list(spectra.values()), self._config.models.cv), strict=True))
        candidates = {
            key: direction(verdict.ra_deg, verdict.dec_deg)
            for key, verdict in verdicts.items()
            if verdict.label == "cv_candidate" and verdict.ra_deg is not None and verdict.dec_deg is not None
        }
        self.sky.add(candidates)

        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            return {
                entry.key: self.tagger.change(entry, entry.decision, verdicts[entry.key], causes[entry.key])
                for entry in entries
                if entry.decision.revision or verdicts[entry.key].label == "cv_candidate"
            }

        return self._store.update(self._store.load(list(spectra)), DECISION, propose)


def _histories(stars: Iterable[Entry]) -> list[History]:
    return [star.history for star in stars if star.history]


def _as_cv(curve: LightCurve, is_cv: bool) -> LightCurve:
    return replace(curve, is_cv=True) if is_cv else curve
