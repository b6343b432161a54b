"""A CV candidate's evidence: its state, the lines that raised its score, and a small copy of the spectrum."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import lightgbm
import numpy as np

from rochelobe.models.cv.spectra.features import STACKS
from rochelobe.models.cv.spectra.windows import BALMER, HELIUM, Prepared, centre_of
from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM, LOG_STEP
from rochelobe.schemas.verdicts import LineEvidence

CV_LINES = (*BALMER, *HELIUM, "He I 4922", "He I 7065")
CENTRES = np.array([centre_of(LINES_ANGSTROM[line]) for line in CV_LINES])
HALF_WIDTHS = np.array([36 if line in BALMER else 15 for line in CV_LINES])  # 2,500 and 1,000 km/s
WINDOWS_ANGSTROM = (2 * HALF_WIDTHS + 1) * np.log(10) * LOG_STEP * [LINES_ANGSTROM[line] for line in CV_LINES]
N_BINS = 448
MAX_LINES_SHOWN = 5
MIN_CONTRIBUTION = 0.05


def equivalent_widths_angstrom(spectra: Prepared) -> Floats:
    """One column for each of CV_LINES. Negative in emission."""
    excess, _ = spectra.excess(CENTRES, HALF_WIDTHS)
    widths: Floats = -excess * WINDOWS_ANGSTROM
    return widths


def state_of(widths_angstrom: Floats) -> Literal["emission", "absorption"]:
    return "emission" if np.nansum(widths_angstrom[: len(BALMER)]) < 0 else "absorption"


def binned_flux(relative_flux: Floats32) -> list[float | None]:
    """The measured pixels, which span BINNED_FLUX_RANGE_ANGSTROM, few enough to draw from the tag."""
    means = np.ma.masked_invalid(relative_flux.reshape(N_BINS, -1).astype(float)).mean(axis=1)
    binned: list[float | None] = means.round(3).tolist()
    return binned


def driving_lines(
    booster: lightgbm.Booster, names: Sequence[str], features: Floats32, widths_angstrom: Floats
) -> list[LineEvidence]:
    """Each feature's SHAP value is shared among the lines that it measures."""
    *contributions, _ = np.asarray(booster.predict(features[None], pred_contrib=True, num_threads=1))[0].tolist()
    totals = dict.fromkeys(CV_LINES, 0.0)
    for name, contribution in zip(names, contributions, strict=True):
        lines = _lines_measured_by(name)
        for line in lines:
            totals[line] += contribution / len(lines)
    evidence = [
        LineEvidence(
            name=line,
            wavelength_angstrom=LINES_ANGSTROM[line],
            equivalent_width_angstrom=round(width, 2),
            contribution=round(totals[line], 3),
        )
        for line, width in zip(CV_LINES, widths_angstrom.tolist(), strict=True)
        if totals[line] >= MIN_CONTRIBUTION and np.isfinite(width)
    ]
    return sorted(evidence, key=lambda line: -line.contribution)[:MAX_LINES_SHOWN]


@cache
def _lines_measured_by(feature: str) -> Sequence[str]:
    subject, _, measure = feature.partition(": ")
    if subject == "flux":
        near = np.abs(CENTRES - centre_of(float(measure))) <= HALF_WIDTHS
        return [CV_LINES[column] for column in np.flatnonzero(near)]
    return [line for line in (STACKS[subject][0] if subject in STACKS else [subject]) if line in CV_LINES]
