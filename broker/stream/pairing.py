"""Join the two streams: a star that eclipses, under the spectrum of a CV.

Each side enters the sky index before its verdict is stored and looks for the other afterwards, so of two workers at
least one sees both. The join is driven by pending tags, which outlive a crash.
"""

from collections.abc import Mapping, Sequence

from rochelobe.broker.config import Config
from rochelobe.broker.state.entries import DECISION, PAIR, SPECTRUM, STAR, Change, Entry, Key
from rochelobe.broker.state.sky_index import directions_of
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.judge import Judge
from rochelobe.schemas.history import Position
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.tags import Cause, EclipsingCv

_Pair = tuple[Key, Key]  # star and spectrum

_SIDES = ((STAR, SPECTRUM), (SPECTRUM, STAR))

# Positions wander from alert to alert, and a pair once tagged must still be found to be withdrawn.
_REACH = 2


class Pairing:
    def __init__(self, config: Config, store: Store, judge: Judge) -> None:
        self._radius_arcsec = config.worker.match_radius_arcsec
        self._store = store
        self._judge = judge

    def follow_up(self, decided: Sequence[Entry], causes: Mapping[Key, Cause], everything: bool = False) -> list[Entry]:
        """`decided`, with what follows from its new tags or from `everything`: searches, pairs and outbursts."""
        entries = {entry.key: entry for entry in decided}
        pairs = self._pairs([e for e in decided if everything or e.pending_tags or e.decision.is_unsearched], causes)

        star_causes = {star: cause for (star, _), (_, cause) in pairs.items()}
        stars = self._store.load(list(star_causes))
        is_cv = self._judge.has_cv_spectrum(stars)
        stars = self._judge.decide_stars(stars, star_causes, lambda star: star.decision.as_cv != is_cv[star.key])
        entries |= {entry.key: entry for entry in stars}

        # A star searched again may have other spectra, whose pairs change too.
        pairs = self._pairs([star for star in stars if star.pending_tags], star_causes) | pairs
        outbursts = self._judge.decide_outbursts(entries.values(), {**star_causes, **causes}, everything)
        return [*entries.values(), *self._revise(pairs), *outbursts]

    def _pairs(self, news: Sequence[Entry], causes: Mapping[Key, Cause]) -> dict[_Pair, tuple[float, Cause]]:
        pairs = {}
        for kind, other in _SIDES:
            directions = directions_of(entry for entry in news if entry.key.kind == kind)
            for key, around in self._judge.sky.near(other, directions, _REACH * self._radius_arcsec).items():
                for found, arcsec in around.items():
                    pairs[(key, found) if kind == STAR else (found, key)] = (arcsec, causes[key])
        return pairs

    def _revise(self, pairs: Mapping[_Pair, tuple[float, Cause]]) -> list[Entry]:
        by_key = {
            Key(PAIR, star.survey, f"{star.identity}/{cv.survey}/{cv.identity}"): (star, cv) for star, cv in pairs
        }

        def propose(entries: Sequence[Entry]) -> dict[Key, Change]:
            changes = {}
            for entry in entries:
                # Read after the pair itself, so that nothing older than its last revision can be seen.
                star, spectrum = self._store.load(by_key[entry.key])
                arcsec, cause = pairs[by_key[entry.key]]
                history = star.history
                if history and history.position and (entry.decision.revision or arcsec <= self._radius_arcsec):
                    verdict = _verdict(star, history.position, spectrum, arcsec)
                    if entry.decision.revision or verdict.label == "eclipsing_cv":
                        changes[entry.key] = self._judge.tagger.change(entry, entry.decision, verdict, cause)
            return changes

        return self._store.update(self._store.load(list(by_key)), DECISION, propose)


def _verdict(star: Entry, position: Position, spectrum: Entry, separation_arcsec: float) -> EclipsingCv:
    shown = star.decision
    is_both = shown.label in MORPHOLOGIES and spectrum.decision.label == "cv_candidate"
    return EclipsingCv(
        object_id=star.key.identity,
        survey=star.key.survey,
        spectrum_id=spectrum.key.identity,
        spectrum_survey=spectrum.key.survey or None,
        ra_deg=position.ra_deg,
        dec_deg=position.dec_deg,
        separation_arcsec=round(separation_arcsec, 2),
        label="eclipsing_cv" if is_both else "not_eclipsing_cv",
        morphology=shown.label,
        period_days=shown.period_days,
        primary_minimum_jd=shown.primary_minimum_jd,
    )
