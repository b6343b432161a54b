"""The worker's verdicts on files, with no services."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from more_itertools import chunked, peekable

from rochelobe.broker.archives.parallel import map_batches_forked, map_chunks
from rochelobe.broker.archives.sources import Sources
from rochelobe.broker.progress import progress_bar
from rochelobe.filters.cores import CORES
from rochelobe.models import classify_light_curves, classify_spectra
from rochelobe.schemas.alerts.alert import Alert
from rochelobe.schemas.alerts.surveys import light_curves
from rochelobe.schemas.archives import Member
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.files import Message, read_file
from rochelobe.schemas.history import History, merge
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tables.joining import joined_curves
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict, Unusable

_CURVES_PER_BATCH = 1024
_MIN_STARS_TO_FORK = 64
_ALERTS_PER_BATCH = 256

Refuse = Callable[[str, str], None]
_Star = tuple[str, str]  # survey and id


@dataclass(frozen=True, slots=True)
class Options:
    morphology_model: Path | None = None
    cv_model: Path | None = None
    rubin_schemas: str | None = None
    jobs: int = CORES
    period_range_days: tuple[float, float] | None = None
    outburst_model: Path | None = None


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
    parts: list[tuple[str, LightCurve]] = field(default_factory=list)
    skipped: dict[_Star, str] = field(default_factory=dict)

    def add(self, found: _Findings) -> None:
        for history in found.histories:
            star = (history.survey, history.object_id)
            self.histories[star] = merge([self.histories.get(star, history), history])
        self.parts += found.curves
        self.skipped |= found.skipped

    def whole(self) -> list[LightCurve | History]:
        return [*joined_curves(self.parts), *self.histories.values()]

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
    whole = stars.whole()
    batches = peekable(_classify_stars(options, whole))
    batches.peek(None)  # it forks before the bar starts a thread
    with progress_bar("Searching for periods", lambda: len(whole)) as advance:
        for verdicts in batches:
            yield from verdicts
            advance(len(verdicts))
    yield from stars.dropped()


def read_objects(
    sources: Sources, options: Options, refuse: Refuse
) -> Iterator[LightCurve | Spectrum | MorphologyVerdict | CvVerdict]:
    """Every object as a classifier would be given it, or its verdict if none can be."""
    stars = _Stars()
    for found in _read(sources, partial(_read_chunk, options), options.jobs, refuse):
        stars.add(found)
        yield from (*found.spectra, *found.verdicts)
    for batch in chunked(stars.whole(), _CURVES_PER_BATCH):
        yield from _curves_of(batch)
    yield from stars.dropped()


def _classify_stars(options: Options, stars: Sequence[LightCurve | History]) -> Iterator[list[MorphologyVerdict]]:
    """Threads share only the searches, as the rest of a verdict holds the interpreter's lock. Processes share all."""
    if options.jobs > 1 and len(stars) >= _MIN_STARS_TO_FORK and _ready_to_fork(options):
        return map_batches_forked(partial(_classify_batch, replace(options, jobs=1)), stars, options.jobs)
    return map(partial(_classify_batch, options), chunked(stars, _CURVES_PER_BATCH))


def _ready_to_fork(options: Options) -> bool:
    """Loads the models, once for all. TensorFlow, which runs it on a GPU, does not survive a fork; nor does macOS."""
    from rochelobe.models.cv.outbursts import classify as outbursts
    from rochelobe.models.morphology import classify as morphology

    morphology.load_model(options.morphology_model)
    outbursts.load_model(options.outburst_model)
    return sys.platform == "linux" and "keras" not in sys.modules


def _classify_batch(options: Options, stars: Sequence[LightCurve | History]) -> list[MorphologyVerdict]:
    return classify_light_curves(
        _curves_of(stars), options.morphology_model, options.jobs, options.period_range_days, options.outburst_model
    )


def _curves_of(stars: Sequence[LightCurve | History]) -> list[LightCurve]:
    made = iter(light_curves([star for star in stars if isinstance(star, History)]))
    return [next(made) if isinstance(star, History) else star for star in stars]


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
    for alerts in chunked(_alerts_in(members, options, found), _ALERTS_PER_BATCH):
        from rochelobe.filters.triage import Skip, triage  # a run on spectra or tables does not wait for it

        for alert, history in zip(alerts, triage(alerts), strict=True):
            if isinstance(history, Skip):
                found.skipped[alert.survey, alert.object_id] = history.value
            else:
                found.histories.append(history)
    return found


def _classify_chunk(options: Options, members: Sequence[Member]) -> _Findings:
    found = _read_chunk(options, members)
    if found.spectra:
        found.verdicts += classify_spectra(found.spectra, options.cv_model)
    return replace(found, spectra=[])


def _alerts_in(members: Sequence[Member], options: Options, found: _Findings) -> Iterator[Alert]:
    """Whatever else the files hold goes into `found`."""
    for member in members:
        try:
            for item in read_file(member):
                if isinstance(item, Spectrum):
                    found.spectra.append(item)
                elif isinstance(item, LightCurve):
                    found.curves.append((member.name, item))
                elif isinstance(item, Unusable):
                    found.verdicts.append(item.verdict)
                    found.refusals += [(member.name, item.reason)] if item.is_fault else []
                else:
                    yield from _decoded(item, member.name, options, found)
        except UnreadableError as error:
            found.refusals.append((member.name, str(error)))


def _decoded(message: Message, name: str, options: Options, found: _Findings) -> Iterator[Alert]:
    from rochelobe.broker.rubin_schemas import schema_source
    from rochelobe.schemas.alerts.messages import decode

    try:
        for item in decode(message.value, message.key, schema_source(options.rubin_schemas)):
            if isinstance(item, Spectrum):
                found.spectra.append(item)
            else:
                yield item
    except UnreadableError as error:
        if (refusal := (name, str(error))) not in found.refusals[-1:]:
            found.refusals.append(refusal)
