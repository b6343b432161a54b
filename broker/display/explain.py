"""One object's verdict with its evidence, and how that is found in files."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
from more_itertools import side_effect

from rochelobe.broker.archives.offline import Options, Refuse, read_objects
from rochelobe.broker.archives.sources import Sources
from rochelobe.broker.display.ephemeris import next_eclipses
from rochelobe.broker.display.wording import eclipse_error, facts, geometry_facts, label_in_words, line_in_words
from rochelobe.filters.cross_match import CrossMatch
from rochelobe.models import classify_light_curves, classify_spectra
from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.rows import Row, as_row
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tag_kinds import MORPHOLOGIES, OUTBURST
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict

MAX_SPECTRA_KEPT = 2000  # of those in the files, among which a star's other spectra are looked for

_IDS_LISTED = 5
_MAX_NAME_LENGTH = 80

_Found = LightCurve | Spectrum | MorphologyVerdict | CvVerdict


@dataclass(frozen=True, slots=True)
class Explanation:
    verdict: Row
    observed: LightCurve | Spectrum | None = None
    standing: list[str] = field(default_factory=list)
    spectra: list["Explanation"] = field(default_factory=list)  # the others of the same star

    @property
    def identity(self) -> str:
        return str(self.verdict.get("object_id") or self.verdict["spectrum_id"])

    @property
    def headline(self) -> str:
        by_outbursts = "; CV candidate by its outbursts" if self.verdict.get("cv_label") in OUTBURST.labels else ""
        return f"{self.identity}: {label_in_words(self.verdict['label'])}{by_outbursts}"

    @property
    def summary(self) -> str:
        """Of a spectrum."""
        known = facts(self.verdict)
        parts = (known.get("Observed"), label_in_words(self.verdict["label"]), known.get("State"))
        return ", ".join(filter(None, parts))

    @property
    def file_name(self) -> str:
        """Safe on any system, and different for different ids."""
        stem = re.sub(r"[^A-Za-z0-9]+", "-", self.identity).strip("-")[:_MAX_NAME_LENGTH]
        if stem == self.identity:
            return f"{stem}.png"
        return f"{stem or 'object'}-{hashlib.blake2b(ascii(self.identity).encode(), digest_size=3).hexdigest()}.png"

    def lines(self, now: datetime) -> Iterator[str]:
        yield self.headline
        rows = [("Why", self.verdict["reason"])] if self.verdict["reason"] else []
        rows += (facts(self.verdict) | geometry_facts(self.verdict)).items()
        rows += [(line["name"], line_in_words(line)) for line in self.verdict.get("lines", [])]
        rows += [("Spectrum here", f"{other.identity}: {other.summary}") for other in self.spectra]
        for eclipse in next_eclipses(self.verdict, now, 2) if self.verdict["label"] in MORPHOLOGIES else ():
            rows.append((f"Next {eclipse.kind}", f"{eclipse.utc:%Y-%m-%d %H:%M} UTC {eclipse_error(eclipse)}"))
        yield from (f"  {heading:<18} {text}" for heading, text in rows)
        yield from self.standing


def explain_files(
    sources: Sources, identity: str | None, survey: str | None, options: Options, refuse: Refuse, known: CrossMatch
) -> Explanation:
    """`identity` may be left out if the files hold only one object, or only spectra of one star."""
    spectra: list[Spectrum] = []

    def keep(found: _Found) -> None:
        if isinstance(found, Spectrum) and len(spectra) < MAX_SPECTRA_KEPT:
            spectra.append(found)

    def judged(found: _Found) -> Explanation:
        if isinstance(found, LightCurve):
            (verdict,) = classify_light_curves(
                [found], options.morphology_model, 1, options.period_range_days, options.outburst_model
            )
            return Explanation(known.marked_rows([as_row(verdict)])[0], found)
        if isinstance(found, Spectrum):
            return Explanation(known.marked_rows([as_row(classify_spectra([found], options.cv_model)[0])])[0], found)
        return Explanation(as_row(found))

    objects: Iterator[_Found] = side_effect(keep, read_objects(sources, options, refuse))
    if identity is None:
        objects = (one for one in objects if not (spectra and _is_other_spectrum(one, spectra[0])))
    found = _only_match(objects, identity, survey)
    return replace(judged(found), spectra=[judged(one) for one in spectra if _is_other_spectrum(one, found)])


def _is_other_spectrum(one: _Found, of: _Found) -> bool:
    if one is of or not isinstance(one, Spectrum):
        return False
    from rochelobe.broker.archives.repeat_spectra import SAME_STAR_ARCSEC  # it brings scipy, which a star does without

    here, there = (direction(*np.array([found.ra_deg, found.dec_deg], float)) for found in (one, of))
    return bool(3600 * separation_deg(here, there) <= SAME_STAR_ARCSEC)


def _only_match(objects: Iterator[_Found], identity: str | None, survey: str | None) -> _Found:
    names: dict[str, None] = {}
    matches: dict[tuple[str | None, ...], _Found] = {}
    for found in objects:
        name = found.spectrum_id if isinstance(found, Spectrum | CvVerdict) else found.object_id
        if len(names) <= _IDS_LISTED:
            names[name] = None
        elif identity is None and survey is None:
            break
        if identity in (None, name) and survey in (None, found.survey):
            matches[name, found.survey, getattr(found, "time_system", None)] = found
    if len(matches) == 1:
        return matches.popitem()[1]
    if len({key[0] for key in matches}) == 1:
        raise RochelobeError("that id is in several surveys or time systems: choose with --survey, or give fewer files")
    if not names:
        raise RochelobeError("no object could be read from the files")
    held = ", ".join(list(names)[:_IDS_LISTED]) + (" and more" if len(names) > _IDS_LISTED else "")
    wanted = f"there is no {identity}" if identity else "name one object"
    raise RochelobeError(f"{wanted}{f' from {survey}' if survey else ''}: the files hold {held}")
