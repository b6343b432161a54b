"""Turn a few thousand real spectra into a training set: as observed, observed again, and with lines painted on."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.random import Generator

from rochelobe.models.cv.spectra.classify import BATCH, Regime, judgeable
from rochelobe.models.cv.spectra.features import feature_table
from rochelobe.models.cv.spectra.windows import prepare
from rochelobe.models.retraining.cv.library import Example
from rochelobe.models.simulation.spectral_cvs import face_on_outburst, in_another_state
from rochelobe.models.simulation.spectral_impostors import blue_star_in_faint_nebula, in_motion
from rochelobe.models.simulation.spectral_parts import Photosphere, Source, Stars, sketched_star
from rochelobe.models.simulation.spectral_sources import CVS, IMPOSTORS
from rochelobe.models.simulation.spectrographs import Spectrograph, fibre_survey, long_slit, prism, reobserved_prism
from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Floats, Floats32

N_FOLDS = 5
MIN_HOST_SIGNAL_TO_NOISE = 12
MIN_HOST_COVERAGE = 0.6
SKETCHED_SHARE = {
    "ordinary": 0.1,
    "k_star": 0.1,
    "cool": 0.1,
    "hot": 0.3,
    "white_dwarf": 0.5,
}  # more where real ones are few
SIGNAL_TO_NOISE_RANGES: dict[Spectrograph, tuple[float, float]] = {
    fibre_survey: (2.5, 80),
    long_slit: (6, 120),
    prism: (6, 100),
    reobserved_prism: (10, 200),
}
VARIED_COPIES = 30
HARD_COPIES = (5, 15)  # of an ordinary star, and of a blue one
FAINT_SIGNAL_TO_NOISE = (2.5, 8)
RARE_KINDS = ("white_dwarf", "hot_star", "emission_star", "active_m", "nebula")
SYNTHETIC_COUNTS = {
    **{
        "quiescent_cv": 2000,
        "faded_cv": 2000,
        "long_period_cv": 1500,
        "polar": 1500,
        "low_state_polar": 1000,
        "am_cvn": 400,
        "nova_like": 1200,
        "outburst": 5000,
        "donor_dominated_cv": 2000,
        "cyclotron_polar": 2000,
    },
    **{"star": 500, "hot_star": 2000, "white_dwarf": 3000, "star_in_nebula": 3000, "be_star": 3500, "t_tauri": 2500},
    **{
        "active_m_dwarf": 1500,
        "white_dwarf_pair": 2500,
        "magnetic_white_dwarf": 600,
        "symbiotic_star": 500,
        "quasar": 2000,
    },
    **{"star_forming_galaxy": 1200, "young_supernova": 1000, "oversubtracted_sky": 1200},
    **{"active_k_star": 1500, "hot_subdwarf": 4000, "veiled_star": 3000, "carbon_star": 700, "absorbed_quasar": 800},
}
SYNTHETIC_SHARES: dict[Spectrograph, float] = {fibre_survey: 1.0, long_slit: 0.3, prism: 0.1}  # of those counts
BORDERLINE: list[tuple[str, Source, int]] = [  # nearest to a survey's threshold, where more examples help most
    ("outburst", face_on_outburst, 3000),
    ("star_in_nebula", blue_star_in_faint_nebula, 5000),
    *((kind, IMPOSTORS[kind], 2000) for kind in ("active_m_dwarf", "oversubtracted_sky", "star_forming_galaxy")),
]


class About(NamedTuple):
    is_cv: bool
    kind: str
    origin: str  # real, degraded or synthetic
    view: str  # the simulated spectrograph, if any
    regime: Regime
    fold: int
    object_id: str = ""
    instrument: str = ""
    from_survey: bool = False
    state: str = ""
    share: float = 0  # of a mock survey, that its kind makes up


Sample = tuple[About, Floats]


@dataclass(frozen=True, slots=True)
class Samples:
    names: list[str]
    features: Floats32
    about: pd.DataFrame  # the fields of About, and signal_to_noise

    def where(self, chosen: "pd.Series[bool]") -> "Samples":
        return Samples(self.names, self.features[chosen.to_numpy()], self.about[chosen].reset_index(drop=True))


def fold_of(object_id: str) -> int:
    return zlib.crc32(object_id.encode()) % N_FOLDS


def measure(samples: Iterable[Sample], recipe: str) -> Samples:
    """The features of every sample that the classifier would judge."""
    names: list[str] = []
    remaining, tables, about = iter(samples), [], []
    while batch := list(islice(remaining, BATCH)):
        prepared = prepare(np.stack([flux for _, flux in batch]), np.array([a.regime == "coarse" for a, _ in batch]))
        names, table = feature_table(prepared, recipe)
        enough = judgeable(prepared)
        tables.append(table[enough])
        about += [(*batch[row][0], float(prepared.signal_to_noise[row])) for row in np.flatnonzero(enough)]
    return Samples(names, np.concatenate(tables), pd.DataFrame(about, columns=[*About._fields, "signal_to_noise"]))


def about_example(example: Example) -> About:
    return About(
        *(example.label == "cv", example.kind, "real", "", example.regime, fold_of(example.object_id)),
        *(example.object_id, example.instrument, example.from_survey, example.state),
    )


def as_observed(examples: Sequence[Example]) -> Iterator[Sample]:
    return ((about_example(example), example.flux.astype(float)) for example in examples)


def observe(about: About, flux: Floats, spectrograph: Spectrograph, rng: Generator) -> Sample:
    regime: Regime = "coarse" if spectrograph in (prism, reobserved_prism) else "resolved"
    observed = spectrograph(flux, log_uniform(rng, *SIGNAL_TO_NOISE_RANGES[spectrograph]), rng)
    return about._replace(view=spectrograph.__name__, regime=regime), observed


def _copies(example: Example) -> dict[Spectrograph, float]:
    """How often each spectrograph sees a real spectrum again, on average. Rare kinds are seen more."""
    if example.regime == "coarse":
        return {reobserved_prism: 20 if example.label == "cv" else 12}
    if example.label == "cv":
        if example.state == "unknown" and not example.from_survey:
            return {prism: 4}  # its lines are too weak to say what marks a CV
        return {fibre_survey: 50, long_slit: 20, prism: 4 if example.from_survey else 15}
    if example.kind in RARE_KINDS:
        return {fibre_survey: 20, long_slit: 8, prism: 1}
    if example.from_survey:
        return {fibre_survey: 3 if example.kind == "star" else 8, long_slit: 0.5, prism: 0.3}
    return {fibre_survey: 3, long_slit: 5, prism: 5}


def degraded(examples: Sequence[Example], scale: float, rng: Generator) -> Iterator[Sample]:
    for example in examples:
        about, flux = about_example(example)._replace(origin="degraded"), example.flux.astype(float)
        for spectrograph, copies in _copies(example).items():
            for _ in range(int(copies * scale + rng.random())):
                yield observe(about, flux, spectrograph, rng)


def hard_stars(examples: Sequence[Example], scale: float, rng: Generator) -> Iterator[Sample]:
    """Stars are so common that their rare views make most false tags: in deep noise, or blue and moving fast."""
    for example in examples:
        if example.regime == "resolved" and example.label in ("star", "hot_star"):
            about, flux = about_example(example)._replace(origin="synthetic"), example.flux.astype(float)
            is_blue = about.kind != "star"
            for _ in range(int(HARD_COPIES[is_blue] * scale + rng.random())):
                if is_blue:
                    yield observe(about, in_motion(flux, rng), fibre_survey, rng)
                else:
                    faint = fibre_survey(flux, log_uniform(rng, *FAINT_SIGNAL_TO_NOISE), rng)
                    yield about._replace(view=fibre_survey.__name__), faint


def varied_cvs(examples: Sequence[Example], scale: float, rng: Generator) -> Iterator[Sample]:
    """Real line profiles on other continua, since real CVs are so few."""
    stars = [real_stars(examples, fold) for fold in range(N_FOLDS)]
    for example in examples:
        if (example.label, example.state, example.regime) == ("cv", "emission", "resolved"):
            about, flux = about_example(example)._replace(origin="synthetic"), example.flux.astype(float)
            for _ in range(int(VARIED_COPIES * scale + rng.random())):
                yield observe(about, in_another_state(flux, stars[about.fold], rng), fibre_survey, rng)


def _photosphere_of(example: Example) -> Photosphere | None:
    clean = example.signal_to_noise >= MIN_HOST_SIGNAL_TO_NOISE and np.isfinite(example.flux).mean() > MIN_HOST_COVERAGE
    if example.regime == "coarse" or not clean:
        return None
    if example.label in ("star", "active_m"):
        if example.subclass.startswith(("M", "dM", "K7")):
            return "cool"
        return "k_star" if example.subclass.startswith(("K", "G8", "G9")) else "ordinary"
    return "hot" if example.label == "hot_star" else "white_dwarf" if example.label == "white_dwarf" else None


def real_stars(examples: Sequence[Example], fold: int) -> Stars:
    """Photospheres from one fold alone, so that no star is on both sides of a validation."""
    examples = [example for example in examples if fold_of(example.object_id) == fold]
    kinds = [_photosphere_of(example) for example in examples]
    hosts = {
        kind: [e.flux for e, k in zip(examples, kinds, strict=True) if k == kind] for kind in get_args(Photosphere)
    }

    def draw(kind: Photosphere, rng: Generator) -> Floats:
        if not hosts[kind] or rng.random() < SKETCHED_SHARE[kind]:
            return sketched_star(kind, rng)
        return hosts[kind][rng.integers(len(hosts[kind]))].astype(float)

    return draw


def synthetic(examples: Sequence[Example], scale: float, rng: Generator) -> Iterator[Sample]:
    for fold in range(N_FOLDS):
        stars = real_stars(examples, fold)
        for kind, source in (CVS | IMPOSTORS).items():
            about = About(kind in CVS, kind, "synthetic", "", "resolved", fold)
            for spectrograph, share in SYNTHETIC_SHARES.items():
                for _ in range(int(SYNTHETIC_COUNTS[kind] * share * scale / N_FOLDS + rng.random())):
                    yield observe(about, source(stars, rng), spectrograph, rng)


def borderline(examples: Sequence[Example], scale: float, rng: Generator) -> Iterator[Sample]:
    for fold in range(N_FOLDS):
        stars = real_stars(examples, fold)
        for kind, source, count in BORDERLINE:
            about = About(kind in CVS, kind, "synthetic", "", "resolved", fold)
            for _ in range(int(count * scale / N_FOLDS + rng.random())):
                yield observe(about, source(stars, rng), fibre_survey, rng)
