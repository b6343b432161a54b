"""One object's verdict with its evidence, from Redis or from files."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rochelobe.broker.archives.offline import Options, Refuse, read_objects
from rochelobe.broker.archives.sources import Sources
from rochelobe.broker.config import Config
from rochelobe.broker.display.ephemeris import next_eclipses
from rochelobe.broker.display.printing import as_row
from rochelobe.broker.display.standing import find_entries, standing, why_never_stored
from rochelobe.broker.display.wording import eclipse_error, facts, label_in_words
from rochelobe.broker.state.entries import Entry
from rochelobe.broker.state.store import Store
from rochelobe.models import classify_light_curves, classify_spectra
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.tags import decode_tag
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict

_IDS_LISTED = 5
_MAX_NAME_LENGTH = 80

_Found = LightCurve | Spectrum | MorphologyVerdict | CvVerdict


@dataclass(frozen=True, slots=True)
class Explanation:
    verdict: Mapping[str, Any]
    observed: LightCurve | Spectrum | None = None
    standing: list[str] = field(default_factory=list)

    @property
    def identity(self) -> str:
        return str(self.verdict.get("object_id") or self.verdict["spectrum_id"])

    @property
    def headline(self) -> str:
        return f"{self.identity}: {label_in_words(self.verdict['label'])}"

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
        rows += facts(self.verdict).items()
        for line in self.verdict.get("lines", []):
            width, contribution = line["equivalent_width_angstrom"], line["contribution"]
            rows.append(
                (line["name"], f"adds {contribution:.2f} to the log-odds; equivalent width {width:.1f} Angstrom")
            )
        for eclipse in next_eclipses(self.verdict, now, 2) if self.verdict["label"] in MORPHOLOGIES else ():
            rows.append((f"Next {eclipse.kind}", f"{eclipse.utc:%Y-%m-%d %H:%M} UTC {eclipse_error(eclipse)}"))
        yield from (f"  {heading:<18} {text}" for heading, text in rows)
        yield from self.standing


def explain_stored(config: Config, identity: str, survey: str | None) -> Explanation:
    """A star is judged afresh, on all the epochs that it has now. A spectrum is not kept, so its tag speaks."""
    with closing(Store(config)) as store:
        entries = find_entries(store, identity, survey)
    if not entries:
        causes = [*why_never_stored(config), "It is a spectrum from another survey: name that with --survey."]
        raise RochelobeError(
            "\n- ".join(
                [f"{identity} was never stored under the namespace {config.namespace}. Likely causes:", *causes]
            )
            + "\nIf you have its alerts, table or spectrum, `rochelobe explain --file` says which."
        )
    if len(entries) > 1:
        surveys = " and ".join(entry.key.survey or "no survey" for entry in entries)
        raise RochelobeError(f"{identity} is stored under {surveys}: choose with --survey")
    return _explain_entry(entries[0], config)


def _explain_entry(entry: Entry, config: Config) -> Explanation:
    if (curve := entry.curve) is None:
        return Explanation(decode_tag(entry.last_tag or b""), None, standing(entry, config))
    (verdict,) = classify_light_curves([curve], config.models.morphology)
    sentences = standing(entry, config)
    if verdict.label != "undecided" and verdict.label != (entry.decision.label or "not_eclipsing"):
        sentences.append("The verdict above is that on all its epochs as of now, which the workers have yet to reach.")
    return Explanation(as_row(verdict), curve, sentences)


def explain_files(
    sources: Sources, identity: str | None, survey: str | None, options: Options, refuse: Refuse
) -> Explanation:
    """`identity` may be left out if the files hold only one object."""
    found = _only_match(read_objects(sources, options, refuse), identity, survey)
    if isinstance(found, LightCurve):
        return Explanation(as_row(classify_light_curves([found], options.morphology_model)[0]), found)
    if isinstance(found, Spectrum):
        return Explanation(as_row(classify_spectra([found], options.cv_model)[0]), found)
    return Explanation(as_row(found))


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
