"""How well `geometry` agrees with the truth: on simulated streams, and against published solutions.

    python -m tests.benchmarks.geometry streams
    python -m tests.benchmarks.geometry published CURVES SOLUTIONS --plot geometry.png

CURVES is a table of light curves with their periods. SOLUTIONS is a Parquet table with `object_id`, `roche_label`,
and a column for each quantity.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from rochelobe.models import classify_light_curves
from rochelobe.models.retraining.geometry.examples import nearly_circular, observe_at, true_geometry
from rochelobe.models.simulation.binaries import binary_star
from rochelobe.models.simulation.cadences import RUBIN, YEAR_DAYS, ZTF, draw_cadence
from rochelobe.models.simulation.observing import censor
from rochelobe.models.simulation.populations import draw_system
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

PANELS = [
    *(("over_contact", name) for name in ("mass_ratio", "inclination_deg", "fillout")),
    *(("detached", name) for name in ("radius_sum", "temperature_ratio")),
]
app = typer.Typer(help=__doc__)


def compared(verdict, truth, **group):
    estimates = (verdict.geometry or {}).items()
    return [{**group, "name": name, "truth": truth[name], **estimate} for name, estimate in estimates]


def summary(table, by):
    table = table.dropna(subset="truth")
    table = table.assign(held=table.truth.between(table.low, table.high), error=(table.value - table.truth).abs())
    return table.groupby([by, "name"]).agg(
        stars=("held", "size"), held=("held", "mean"), median_error=("error", "median")
    )


@app.command()
def streams(stars: int = 3000, seed: int = 78):
    """Two to six years of censored ZTF or forced Rubin photometry, with the period searched for."""
    rng, rows = np.random.default_rng(seed), []
    for survey in (ZTF, RUBIN):
        drawn = []
        for number in range(stars):
            _, system, period_days = draw_system(rng, MORPHOLOGIES[number % 3])
            star = binary_star(rng, nearly_circular(rng, system), period_days, r_mag=16)
            curve = observe_at(rng, star, draw_cadence(rng, survey, rng.uniform(2, 6) * YEAR_DAYS))
            drawn.append((star, replace(censor(rng, curve) if survey is ZTF else curve, object_id=str(number))))
        tagged = exact = 0
        for (star, curve), verdict in zip(drawn, classify_light_curves([curve for _, curve in drawn]), strict=True):
            tagged += bool(verdict.geometry)
            if verdict.geometry and abs(1 / verdict.period_days - 1 / star.period_days) * np.ptp(curve.mjd) < 0.25:
                exact += 1
                turns = (verdict.primary_minimum_jd - MJD_ZERO_JD - star.primary_minimum_mjd) / star.period_days
                system = star.system if abs(turns - round(turns)) < 0.1 else star.system.swapped()
                rows += compared(verdict, true_geometry(system), survey=survey.name)
        print(f"{survey.name}: {tagged} of {stars} have geometry; the {exact} with the right period are scored")
    print(summary(pd.DataFrame(rows), "survey").round(3))


@app.command()
def published(curves: Path, solutions: Path, plot: Path | None = None):
    known = pd.read_parquet(solutions).set_index("object_id").assign(e_cos_omega=np.nan)
    verdicts = [verdict for verdict in classify_light_curves(curves) if verdict.object_id in known.index]
    truths = [known.loc[verdict.object_id] for verdict in verdicts]
    rows = [compared(one, truth, label=truth.roche_label) for one, truth in zip(verdicts, truths, strict=True)]
    table = pd.DataFrame([row for star in rows for row in star])
    print(pd.Series([truth.roche_label for truth in truths]).value_counts(), summary(table, "label").round(3), sep="\n")
    if plot:
        draw(table).savefig(plot, dpi=90)


def draw(table):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(14, 3.3), layout="constrained")
    for axes, (label, name) in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        part = table[(table.label == label) & (table["name"] == name)].dropna(subset="truth")
        axes.errorbar(part.truth, part.value, [part.value - part.low, part.high - part.value], fmt="o", ms=3, lw=0.6)
        axes.axline((part.truth.median(),) * 2, slope=1, color="grey", lw=0.8)
        axes.set(title=f"{name}\n{len(part)} {label.replace('_', '-')}", xlabel="published")
    figure.axes[0].set_ylabel("Rochelobe")
    return figure


if __name__ == "__main__":
    app()
