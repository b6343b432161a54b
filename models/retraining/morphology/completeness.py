"""The selection function: the share of simulated binaries that is tagged, by epochs, depth and period."""

from itertools import pairwise, product
from pathlib import Path

import numpy as np
from rich.progress import Progress

from rochelobe.models.morphology.classify import classify_light_curves
from rochelobe.models.retraining.morphology import views
from rochelobe.models.retraining.morphology.examples import is_exact
from rochelobe.models.retraining.morphology.simulated import BINARY_KINDS, REFERENCE_SEED, observe_by
from rochelobe.models.simulation.binaries import Orbit, draw_binary
from rochelobe.models.simulation.cadences import YEAR_DAYS, ZTF
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

EPOCHS = (40, 100, 300)
DEPTHS_MAG = (0.04, 0.2, 0.5, np.inf)
PERIODS_DAYS = (0.04, 0.2, 1, 5, 30, 1000)
YEARS = 8
MIN_IN_CELL = 20


def completeness(count: int, model: Path | None, progress: Progress) -> dict[str, dict[str, float]]:
    """Of `count` binaries in ZTF's forced photometry: those tagged at their orbit, its half or its double."""
    rng, rows, curves = np.random.default_rng(REFERENCE_SEED), [], []
    for kind in progress.track(rng.choice(BINARY_KINDS, count), description="Simulating binaries"):
        star = draw_binary(rng, kind, 16)
        assert isinstance(star.variation, Orbit)
        curve = observe_by(rng, star, ZTF, YEARS * YEAR_DAYS)
        for epochs in EPOCHS:
            curves.append(view := views.thin(rng, curve, np.inf, epochs))
            rows.append((epochs, -2.5 * np.log10(star.variation.flux[1].min()), star.period_days, np.ptp(view.mjd)))
    counts, depths_mag, periods_days, spans_days = np.array(rows, float).reshape(-1, 4).T
    verdicts = classify_light_curves(curves, model)
    tags_days = np.array([v.period_days if v.label in MORPHOLOGIES else None for v in verdicts], float)
    found = np.asarray(is_exact(tags_days, np.outer([0.5, 1, 2], periods_days), spans_days).any(axis=0))
    scores: dict[str, dict[str, float]] = {}
    for epochs, (least, most), (shortest, longest) in product(EPOCHS, pairwise(DEPTHS_MAG), pairwise(PERIODS_DAYS)):
        cell = (counts == epochs) & (least < depths_mag) & (depths_mag <= most)
        cell &= (shortest < periods_days) & (periods_days <= longest)
        if cell.sum() >= MIN_IN_CELL:
            depths = f"{least:g} to {most:g}" if np.isfinite(most) else f"over {least:g}"
            row = scores.setdefault(f"completeness, {epochs} epochs, {depths} mag deep", {})
            row[f"{shortest:g} to {longest:g} days"] = round(float(found[cell].mean()), 2)
    return scores
