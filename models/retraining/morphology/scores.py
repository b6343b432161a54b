"""How a model does on held-out stars, through the same code as in service."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from rich.progress import Progress

from rochelobe.filters.gate import why_not_searchable
from rochelobe.models.morphology.classify import classify_light_curves
from rochelobe.models.retraining.morphology import views
from rochelobe.models.retraining.morphology.examples import MAX_PERIOD_DAYS, is_exact, observe_by, simulated_rows
from rochelobe.models.retraining.morphology.stars import LOOK_ALIKES, LabelledStar
from rochelobe.models.simulation.binaries import library_binary
from rochelobe.models.simulation.cadences import RUBIN, YEAR_DAYS
from rochelobe.models.simulation.impostors import IMPOSTOR_KINDS, draw_impostor
from rochelobe.schemas.arrays import Texts
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

Viewer = Callable[[Generator, LightCurve], LightCurve]

VIEWERS: dict[str, Viewer] = {
    "sparse": views.sparse_view,
    "alerts": lambda rng, curve: views.messy_alerts(rng, views.sparse_view(rng, curve)),
}
RUBIN_YEARS = 2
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
            "has_orbit": orbit_days < MAX_PERIOD_DAYS,
            "exact": is_exact(found_days, orbit_days, span_days),
            "curve": pd.Series(curves, dtype=object),
            "verdict": pd.Series(verdicts, dtype=object),
        }
    )


def discovery_figures(table: pd.DataFrame) -> dict[str, float]:
    """Figures with no stars behind them are left out."""
    shares = {
        "period exact": table.exact[table.has_orbit],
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
    table = outcomes(simulated_rubin_stars(len(stars)), lambda _, curve: curve, model)
    tags = table[table.binary & table.tagged]
    shapes = morphology_figures(tags.said.to_numpy(), tags.morphology.to_numpy()) if len(tags) else {}
    return scores | {f"simulated, {RUBIN_YEARS} years in six bands as Rubin": shapes | discovery_figures(table)}


def simulated_rubin_stars(most_binaries: int) -> list[LabelledStar]:
    """The library's held-out systems, and as many impostors."""
    rng = np.random.default_rng(0)
    stars = [library_binary(rng, row, r_mag=19) for row in simulated_rows(held_out=True)[:most_binaries]]
    stars += [draw_impostor(rng, kind, 19) for kind in rng.choice(IMPOSTOR_KINDS, len(stars))]
    return [
        LabelledStar(
            curve=replace(observe_by(rng, star, RUBIN, RUBIN_YEARS * YEAR_DAYS), object_id=str(number)),
            label=star.label,
            morphology=star.label if star.label in MORPHOLOGIES else None,
            period_days=star.period_days,
            period_trusted=True,
            survey="simulated",
            held_out=True,
        )
        for number, star in enumerate(stars)
    ]


def promotion_score(stars: Sequence[LabelledStar], model: Path) -> float:
    """The share of binaries tagged rightly, less `FALSE_TAG_COST` times the share of impostors tagged.

    A right tag has the exact period and the trusted morphology, where those are known.
    """
    table = pd.concat(outcomes(validation_stars(stars), viewer, model) for viewer in VIEWERS.values())
    right = (
        table.tagged & (table.exact | ~table.has_orbit) & ((table.said == table.morphology) | (table.morphology == ""))
    )
    return float(right[table.binary].mean() - FALSE_TAG_COST * table.tagged[table.impostor].mean())
