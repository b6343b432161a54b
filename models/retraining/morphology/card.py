"""How a morphology model is made, and what its card says of that and of its limits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rochelobe.models.card import ModelCard
from rochelobe.models.morphology.model import read_morphology_card
from rochelobe.models.retraining.morphology.examples import draw_chances, mix_weight
from rochelobe.models.retraining.morphology.networks import OWN_NETWORK
from rochelobe.models.retraining.morphology.stars import LabelledStar

SURVEY_CREDITS = {
    "ASAS-3": "ASAS-3: Pojmanski 2002; Paczynski et al. 2006. Morphologies from DEBCat (Southworth 2015), "
    "WUMaCat (Latkovic et al. 2021) and the GCVS",
    "ASAS-SN": "ASAS-SN: Kochanek et al. 2017",
    "ATLAS": "ATLAS: Tonry et al. 2018",
    "Catalina": "Catalina: Drake et al. 2009, 2014, 2017; MANTRA (Neira et al. 2020)",
    "EROS-2": "EROS-2: Tisserand et al. 2007. Classes from OGLE-III (Graczyk et al. 2011; Soszynski et al. 2008, 2009)",
    "Gaia": "ESA Gaia, DPAC and Gaia Science Alerts",
    "Hipparcos": "Hipparcos: Debosscher et al. 2007",
    "OGLE": "OGLE: Debosscher et al. 2007",
    "PTF": "PTF: Law et al. 2009",
    "SDSS-S82": "SDSS Stripe 82: Sesar et al. 2010",
    "ZTF": "ZTF: Bellm et al. 2019; AAVSO VSX; Ward et al. 2024; Bright Transient Survey; ALeRCE",
}
LIMITS = [
    "Orbits of 0.04 to 1,000 days are searched. Under 0.2 and over 30 days, most examples were simulated or re-timed.",
    "Equal eclipses, and one eclipse at half the period, can fit equally well; the other is then a rival period.",
    "Morphologies of catalogued binaries were model-labelled from the trusted ones and from simulation.",
    "Probabilities are calibrated for the mix listed with the data. Where binaries are rarer, they overstate.",
    "Spotted and ellipsoidal stars can be tagged as over-contact, and a transiting planet as detached.",
    "Three or more bad epochs that happen to line up can be tagged as eclipses.",
    "Scores are on the held-out stars that pass the gate's first part. These also set the calibration.",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    network: str = OWN_NETWORK
    examples: int
    passes: int
    seed: int = 0
    start_from: Path | None = None  # a model folder to fine-tune
    credits: Sequence[str] = ()


def draft_card(stars: Sequence[LabelledStar], recipe: Recipe, settings: dict[str, float]) -> ModelCard:
    """The card without its version and scores."""
    counts = Counter((star.survey, star.is_binary) for star in stars)
    surveys = sorted({star.survey for star in stars})
    data = [f"{survey}: {counts[survey, True]} binaries, {counts[survey, False]} other stars" for survey in surveys]
    data += [
        f"{sum(star.morphology is not None for star in stars)} trusted morphologies",
        "simulated binaries and impostors, in about one view of eight",
        f"{recipe.passes} passes over {recipe.examples} thinned and censored views",
        f"mix of the real stars in training and calibration: {_mix(stars)}",
        f"{sum(star.held_out for star in stars)} stars held out",
    ]
    credits = [
        *recipe.credits,
        *(SURVEY_CREDITS[name] for name in surveys if name in SURVEY_CREDITS),
    ]
    if recipe.start_from:
        parent = read_morphology_card(recipe.start_from)
        data.append(f"fine-tuned from {parent.version}")
        credits = list(dict.fromkeys([*credits, *parent.credits]))
    return ModelCard(
        kind="morphology",
        version="",
        recipe=recipe.network,
        seed=recipe.seed,
        settings=settings,
        data=data,
        credits=credits,
        scores={},
        limits=LIMITS,
    )


def _mix(stars: Sequence[LabelledStar]) -> str:
    weights: Counter[str] = Counter()
    for star, chance in zip(stars, draw_chances(stars), strict=True):
        weights[star.label] += chance * mix_weight(star.label, star.period_days)
    return ", ".join(f"{label} {weight / weights.total():.1%}" for label, weight in weights.most_common())
