"""A mock of DR7's non-CVs, to estimate the false tags in a million spectra.

Rare impostors are drawn far more often than they occur and weighted down again.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import gamma

from rochelobe.models.retraining.cv.library import Example
from rochelobe.models.retraining.cv.samples import N_FOLDS, About, Sample, about_example, observe, real_stars
from rochelobe.models.simulation.spectral_sources import IMPOSTORS
from rochelobe.models.simulation.spectrographs import fibre_survey
from rochelobe.schemas.arrays import Bools, Floats

MILLION = 1e6
CONFIDENCE = 0.95
DRAWS = 100_000
MIN_DRAWS_OF_A_KIND = 1500
OVERSAMPLING = {"blue_star": 3, "star_in_nebula": 3, "active_m_dwarf": 3}

# Stars, galaxies, quasars and unknowns follow DR7 v2.0's own counts. The other shares are assumptions.
STAR_SHARE = 0.91
SURVEY_SHARES = {
    ("degraded", "galaxy"): 0.018,
    ("degraded", "qso"): 0.0055,
    ("degraded", "unknown"): 0.02,
    ("degraded", "sky"): 0.008,
    ("degraded", "hot_star"): 0.001,
    ("degraded", "white_dwarf"): 0.0004,
    ("degraded", "emission_star"): 0.0001,
    ("degraded", "nebula"): 0.0001,
    ("synthetic", "star_in_nebula"): 0.02,
    ("synthetic", "active_m_dwarf"): 0.008,
    ("synthetic", "oversubtracted_sky"): 0.0005,
    ("synthetic", "star_forming_galaxy"): 0.001,
    ("synthetic", "quasar"): 0.001,
    ("synthetic", "hot_star"): 0.001,
    ("synthetic", "active_k_star"): 0.002,
    ("synthetic", "hot_subdwarf"): 0.0003,
    ("synthetic", "carbon_star"): 0.0004,
    ("synthetic", "absorbed_quasar"): 0.0003,
    ("synthetic", "be_star"): 0.001,
    ("synthetic", "t_tauri"): 0.0006,
    ("synthetic", "white_dwarf"): 0.0004,
    ("synthetic", "white_dwarf_pair"): 0.0002,
    ("synthetic", "magnetic_white_dwarf"): 0.00002,
    ("synthetic", "symbiotic_star"): 0.00001,
}


def mock_survey(examples: Sequence[Example], scale: float, rng: Generator) -> Iterator[Sample]:
    by_kind = defaultdict(list)
    for example in examples:
        if example.regime == "resolved":
            by_kind[example.kind].append(example)
    blue = STAR_SHARE * len(by_kind["blue_star"]) / max(len(by_kind["blue_star"]) + len(by_kind["star"]), 1)
    shares = SURVEY_SHARES | {("degraded", "star"): STAR_SHARE - blue, ("degraded", "blue_star"): blue}
    stars = [real_stars(examples, fold) for fold in range(N_FOLDS)]
    seen_by_lamost = partial(observe, spectrograph=fibre_survey, rng=rng)
    for (origin, kind), share in shares.items():
        for draw in range(round(max(share * DRAWS * OVERSAMPLING.get(kind, 1), MIN_DRAWS_OF_A_KIND) * scale)):
            if origin == "synthetic":
                about = About(False, kind, origin, "", "resolved", draw % N_FOLDS, share=share)
                yield seen_by_lamost(about, IMPOSTORS[kind](stars[about.fold], rng))
            elif by_kind[kind]:
                example = by_kind[kind][rng.integers(len(by_kind[kind]))]
                about = about_example(example)._replace(origin=origin, share=share)
                yield seen_by_lamost(about, example.flux.astype(float))


def survey_weights(mock: pd.DataFrame) -> Floats:
    """The share of the survey that each mock spectrum stands for."""
    weights: Floats = (mock.share / mock.groupby(["origin", "kind"]).kind.transform("size")).to_numpy()
    return weights / float(weights.sum())


def threshold_for_rate(scores: Floats, weights: Floats, rate: float) -> float:
    """The lowest threshold that lets through no more than `rate` of the total weight."""
    order = np.argsort(-scores, kind="stable")
    first_refused = np.searchsorted(np.cumsum(weights[order]), rate * weights.sum(), side="right")
    return float(np.nextafter(scores[order[first_refused]], np.inf))


def false_tags(tagged: Bools, weights: Floats) -> dict[str, float]:
    """The rate and its one-sided upper bound, by the gamma method for a weighted sum of Poisson counts."""
    weights = weights / weights.sum()
    rate, heaviest = weights[tagged].sum(), weights.max()
    mean, variance = rate + heaviest, (weights[tagged] ** 2).sum() + heaviest**2
    bound = min(gamma.ppf(CONFIDENCE, mean**2 / variance, scale=variance / mean), 1)
    return {
        "spectra": len(tagged),
        "tagged": int(tagged.sum()),
        "per_million": round(rate * MILLION, 1),
        "per_million_at_most": round(bound * MILLION, 1),
    }
