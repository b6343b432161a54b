"""How a model does on held-out stars, through the same code as in service."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from rich.progress import Progress

from rochelobe.filters.gate import why_not_searchable
from rochelobe.models.morphology.classify import classify_light_curves
from rochelobe.models.retraining.morphology import views
from rochelobe.models.retraining.morphology.examples import is_exact
from rochelobe.models.retraining.morphology.simulated import REFERENCE_YEARS, reference_sky
from rochelobe.models.retraining.morphology.stars import LOOK_ALIKES, LabelledStar
from rochelobe.models.simulation.cadences import RUBIN
from rochelobe.schemas.arrays import Texts
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

Viewer = Callable[[Generator, LightCurve], LightCurve]

VIEWERS: dict[str, Viewer] = {
    "sparse": views.sparse_view,
    "alerts": lambda rng, curve: views.messy_alerts(rng, views.sparse_view(rng, curve)),
}
REFERENCE_STARS = 600
SURE_PERIOD = 0.9
FALSE_TAG_COST = 3  # against one binary tagged with its exact period


def validation_stars(stars: Sequence[LabelledStar]) -> list[LabelledStar]:
    for held_out in (True, False):
        if len({star.is_binary for star in stars if star.held_out == held_out and star.label not in LOOK_ALIKES}) < 2:
            raise RochelobeError(
                f"{len(stars)} stars are too few or too alike: about one in eight is held out, "
                "and both parts need binaries and other stars"
            )
    return [star for star in stars if star.held_out]


def outcomes(stars: Sequence[LabelledStar], viewer: Viewer, model: Path | None) -> pd.DataFrame:
    """A row for each star with the verdict on one view of it, the same view for every model."""
    rng = np.random.default_rng(0)
    curves = [viewer(rng, star.curve) for star in stars]
    verdicts = classify_light_curves(curves, model)
    orbit_days = np.array(
        [star.period_days if star.is_binary and star.period_trusted else None for star in stars], float
    )
    found_days = np.array([verdict.period_days for verdict in verdicts], float)
    span_days = np.array([np.ptp(curve.mjd) if len(curve) else 0 for curve in curves])
    return pd.DataFrame(
        {
            "survey": [star.survey for star in stars],
            "binary": [star.is_binary for star in stars],
            "impostor": [not star.is_binary and star.label not in LOOK_ALIKES for star in stars],
            "morphology": [star.morphology or "" for star in stars],
            "searchable": [why_not_searchable(curve) is None for curve in curves],
            "said": [verdict.label for verdict in verdicts],
            "tagged": [verdict.label in MORPHOLOGIES for verdict in verdicts],
            "has_orbit": np.isfinite(orbit_days),
            "exact": is_exact(found_days, orbit_days, span_days),
            "sure": [(verdict.period_probability or 0) >= SURE_PERIOD for verdict in verdicts],
            "curve": pd.Series(curves, dtype=object),
            "verdict": pd.Series(verdicts, dtype=object),
        }
    )


def discovery_figures(table: pd.DataFrame) -> dict[str, float]:
    """Figures with no stars behind them are left out."""
    shares = {
        "period exact": table.exact[table.has_orbit],
        f"period exact, of tags with a period probability of {SURE_PERIOD}": table.exact[
            table.has_orbit & table.tagged & table.sure
        ],
        "recall": table.tagged[table.binary],
        "precision": table.binary[table.tagged & (table.binary | table.impostor)] if table.binary.any() else None,
        "tags on impostors": table.tagged[table.impostor],
    }
    figures = {name: round(float(hits.mean()), 3) for name, hits in shares.items() if hits is not None and len(hits)}
    return {"stars": len(table), **figures}


def morphology_figures(said: Texts, truth: Texts) -> dict[str, float]:
    """In two classes, as in the paper, semi-detached counts as detached. An untagged binary is wrong in both."""
    two_classes = np.isin(said, MORPHOLOGIES) & ((said == "over_contact") == (truth == "over_contact"))
    return {
        "stars": len(truth),
        "two classes": round(float(two_classes.mean()), 3),
        "three classes": round(float((said == truth).mean()), 3),
    }


def scores_by_survey(stars: Sequence[LabelledStar], model: Path, progress: Progress) -> dict[str, dict[str, float]]:
    scores = {}
    for name, viewer in progress.track(VIEWERS.items(), description="Scoring"):
        table = outcomes(stars, viewer, model).query("searchable")
        scores[f"all, {name}"] = discovery_figures(table)
        scores |= {f"{survey}, {name}": discovery_figures(rows) for survey, rows in table.groupby("survey")}
    table = outcomes(reference_sky(min(2 * len(stars), REFERENCE_STARS), RUBIN), _whole, model)
    tags = table[table.binary & table.tagged]
    shapes = morphology_figures(tags.said.to_numpy(), tags.morphology.to_numpy()) if len(tags) else {}
    return scores | {f"simulated, {REFERENCE_YEARS} years in six bands as Rubin": shapes | discovery_figures(table)}


def promotion_score(stars: Sequence[LabelledStar], model: Path) -> float:
    """The mean merit on the held-out stars and on the reference sky, which counts for at least half.

    A user's held-out stars may be few, and may lack trusted morphologies or whole kinds of impostor.
    """
    held_out = validation_stars(stars)
    own = _merit(pd.concat(outcomes(held_out, viewer, model) for viewer in VIEWERS.values()))
    share = min(0.5, len(held_out) / (len(held_out) + REFERENCE_STARS))
    return share * own + (1 - share) * _merit(outcomes(reference_sky(REFERENCE_STARS), _whole, model))


def _merit(table: pd.DataFrame) -> float:
    """The share of binaries tagged rightly, less `FALSE_TAG_COST` times the share of impostors tagged.

    A right tag has the exact period and the trusted morphology, where those are known.
    """
    right = (
        table.tagged & (table.exact | ~table.has_orbit) & ((table.said == table.morphology) | (table.morphology == ""))
    )
    return float(right[table.binary].mean() - FALSE_TAG_COST * table.tagged[table.impostor].mean())


def _whole(_: Generator, curve: LightCurve) -> LightCurve:
    return curve
