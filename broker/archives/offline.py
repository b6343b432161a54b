"""The worker's verdicts on files, with no services."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from more_itertools import chunked

from rochelobe.broker.archives.parallel import map_chunks
from rochelobe.broker.archives.sources import Sources
from rochelobe.broker.progress import progress_bar
from rochelobe.filters.cores import CORES
from rochelobe.models import classify_light_curves, classify_spectra
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.archives import Member
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.files import Message, read_file
from rochelobe.schemas.history import History, merge
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict, Unusable

_CURVES_PER_BATCH = 1024

Refuse = Callable[[str, str], None]
_Star = tuple[str, str]  # survey and id


@dataclass(frozen=True, slots=True)
class Options:
    morphology_model: Path | None = None
    cv_model: Path | None = None
    rubin_schemas: str | None = None
    jobs: int = CORES
    period_range_days: tuple[float, float] | None = None


@dataclass(slots=True)
class _Findings:
    size_bytes: int = 0
    verdicts: list[MorphologyVerdict | CvVerdict] = field(default_factory=list)
    spectra: list[Spectrum] = field(default_factory=list)
    curves: list[tuple[str, LightCurve]] = field(default_factory=list)  # each with its file's name
    histories: list[History] = field(default_factory=list)
    skipped: dict[_Star, str] = field(default_factory=dict)
    refusals: list[tuple[str, str]] = field(default_factory=list)


@dataclass(slots=True)
class _Stars:
    """Any file may add to a star's light curve, so none is whole until all are read."""

    histories: dict[_Star, History] = field(default_factory=dict)
    parts: dict[tuple[str, str], list[tuple[str, LightCurve]]] = field(default_factory=dict)
    skipped: dict[_Star, str] = field(default_factory=dict)

    def add(self, found: _Findings) -> None:
        for history in found.histories:
            star = (history.survey, history.object_id)
            self.histories[star] = merge([self.histories.get(star, history), history])
        for name, curve in found.curves:
            self.parts.setdefault((curve.object_id, curve.time_system), []).append((name, curve))
        self.skipped |= found.skipped

    def curves(self) -> Iterator[LightCurve]:
        for parts in self.parts.values():
            yield from map(_joined, _by_star(parts))
        yield from map(light_curve, self.histories.values())

    def dropped(self) -> Iterator[MorphologyVerdict]:
        for (survey, object_id), reason in self.skipped.items():
            if (survey, object_id) not in self.histories:
                yield MorphologyVerdict(object_id=object_id, survey=survey, label="undecided", reason=reason)


def classify_files(sources: Sources, options: Options, refuse: Refuse) -> Iterator[MorphologyVerdict | CvVerdict]:
    """A verdict for every object, stars last."""
    stars = _Stars()
    for found in _read(sources, partial(_classify_chunk, options), options.jobs, refuse):
        stars.add(found)
        yield from (v for v in found.verdicts if not isinstance(v, CvVerdict) or sources.wants(v.spectrum_id))
    with progress_bar("Searching for periods", lambda: len(stars.parts) + len(stars.histories)) as advance:
        for batch in chunked(stars.curves(), _CURVES_PER_BATCH):
            yield from classify_light_curves(batch, options.morphology_model, options.jobs, options.period_range_days)
            advance(len(batch))
    yield from stars.dropped()


def read_objects(
    sources: Sources, options: Options, refuse: Refuse
) -> Iterator[LightCurve | Spectrum | MorphologyVerdict | CvVerdict]:
    """Every object as a classifier would be given it, or its verdict if none can be."""
    stars = _Stars()
    for found in _read(sources, partial(_read_chunk, options), options.jobs, refuse):
        stars.add(found)
        yield from (*found.spectra, *found.verdicts)
    yield from stars.curves()
    yield from stars.dropped()


def _read(
    sources: Sources, read_chunk: Callable[[Sequence[Member]], _Findings], jobs: int, refuse: Refuse
) -> Iterator[_Findings]:
    with progress_bar("Reading", sources.total_bytes) as advance:
        for found in map_chunks(read_chunk, sources.all_members(), jobs):
            for refusal in found.refusals:
                refuse(*refusal)
            yield found
            advance(found.size_bytes)


def _read_chunk(options: Options, members: Sequence[Member]) -> _Findings:
    found = _Findings(size_bytes=sum(member.size_bytes for member in members))
    for member in members:
        try:
            for item in read_file(member):
                _add(found, item, member.name, options)
        except UnreadableError as error:
            found.refusals.append((member.name, str(error)))
    return found


def _classify_chunk(options: Options, members: Sequence[Member]) -> _Findings:
    found = _read_chunk(options, members)
    if found.spectra:
        found.verdicts += classify_spectra(found.spectra, options.cv_model)
    return replace(found, spectra=[])


def _add(found: _Findings, item: Message | Spectrum | LightCurve | Unusable, name: str, options: Options) -> None:
    if isinstance(item, Spectrum):
        found.spectra.append(item)
    elif isinstance(item, LightCurve):
        found.curves.append((name, item))
    elif isinstance(item, Unusable):
        found.verdicts.append(item.verdict)
        if item.is_fault:
            found.refusals.append((name, item.reason))
    else:
        try:
            _add_alerts(found, item, options)
        except UnreadableError as error:
            if (refusal := (name, str(error))) not in found.refusals[-1:]:
                found.refusals.append(refusal)


def _add_alerts(found: _Findings, message: Message, options: Options) -> None:
    # Imported here so that a run on spectra or tables does not wait for them.
    from rochelobe.broker.rubin_schemas import schema_source
    from rochelobe.filters.triage import Skip, triage
    from rochelobe.schemas.alerts.messages import decode

    for item in decode(message.value, message.key, schema_source(options.rubin_schemas)):
        if isinstance(item, Spectrum):
            found.spectra.append(item)
        elif isinstance(history := triage([item])[0], Skip):
            found.skipped[item.survey, item.object_id] = history.value
        else:
            found.histories.append(history)


def _by_star(parts: Sequence[tuple[str, LightCurve]]) -> list[list[LightCurve]]:
    """A table with no id is named for its file, so a/lc.csv and b/lc.csv are two stars: those take their paths."""
    namesakes = {name for name, curve in parts if curve.object_id == PurePath(name.removesuffix(".gz")).stem}
    stars: dict[str, list[LightCurve]] = {}
    for name, curve in parts:
        object_id = name if name in namesakes and len(namesakes) > 1 else curve.object_id
        stars.setdefault(object_id, []).append(replace(curve, object_id=object_id))
    return list(stars.values())


def _joined(parts: Sequence[LightCurve]) -> LightCurve:
    """One star's rows from several tables, each time and band once."""
    if len(parts) == 1:
        return parts[0]
    names = ("mjd", "band", "flux_njy", "flux_err_njy", "is_limit")
    columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    _, first = np.unique(np.rec.fromarrays([columns["mjd"], columns["band"]]), return_index=True)
    described = max(parts, key=lambda part: part.period_days is not None)
    kept: dict[str, Any] = {name: column[first] for name, column in columns.items()}
    return replace(described, **kept)
