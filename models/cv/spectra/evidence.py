"""A CV candidate's evidence: its state and kind, the lines that raised its score, and a small copy of the spectrum."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from rochelobe.models.cv.spectra.features import STACKS
from rochelobe.models.cv.spectra.kinds import helium_ii_over_h_beta, kind_hint
from rochelobe.models.cv.spectra.lines import CV_LINES, HALF_WIDTHS, MIN_SIGMAS, Line, measure_lines, shape_km_s
from rochelobe.models.cv.spectra.windows import BALMER, Prepared, centre_of
from rochelobe.schemas.arrays import Floats32
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM
from rochelobe.schemas.verdicts import LineEvidence

N_BINS = 448
MAX_LINES_SHOWN = 5
ALWAYS_SHOWN = ("H-alpha", "H-beta", "He II 4686")  # if significant
MIN_CONTRIBUTION = 0.05


def evidence(
    spectra: Prepared, row: int, is_resolved: bool, features: Mapping[str, float], shap: Mapping[str, float]
) -> dict[str, Any]:
    """The fields of a candidate's verdict. `features` are those of the recipe `lines`, and `shap` the model's own."""
    lines = measure_lines(spectra, row)
    balmer_angstrom = sum(lines[name].equivalent_width_angstrom for name in BALMER if name in lines)
    shares = _shares_of_lines(shap)
    driving = sorted((name for name in lines if shares[name] >= MIN_CONTRIBUTION), key=lambda name: -shares[name])
    significant = [name for name in ALWAYS_SHOWN if name in lines and abs(lines[name].sigmas) > MIN_SIGMAS]
    shown = dict.fromkeys(driving[:MAX_LINES_SHOWN] + significant)
    return {
        "state": "emission" if balmer_angstrom < 0 else "absorption",
        "lines": [_described(name, lines[name], shares[name], is_resolved) for name in shown],
        "binned_flux": _binned_flux(spectra.flux[row]),
        "helium_ii_over_h_beta": helium_ii_over_h_beta(lines) if is_resolved else None,
        "kind_hint": kind_hint(lines, features, is_resolved),
    }


def _binned_flux(relative_flux: Floats32) -> list[float | None]:
    """The measured pixels, which span BINNED_FLUX_RANGE_ANGSTROM, few enough to draw from the tag."""
    means = np.ma.masked_invalid(relative_flux.reshape(N_BINS, -1).astype(float)).mean(axis=1)
    binned: list[float | None] = means.round(3).tolist()
    return binned


def _described(name: str, line: Line, contribution: float, is_resolved: bool) -> LineEvidence:
    width_km_s, peak_separation_km_s = shape_km_s(line) if is_resolved else (None, None)
    return LineEvidence(
        name=name,
        wavelength_angstrom=LINES_ANGSTROM[name],
        equivalent_width_angstrom=round(line.equivalent_width_angstrom, 2),
        contribution=round(contribution, 3),
        equivalent_width_err_angstrom=line.err_angstrom and max(round(line.err_angstrom, 2), 0.01),
        width_km_s=width_km_s,
        peak_separation_km_s=peak_separation_km_s,
    )


def _shares_of_lines(shap: Mapping[str, float]) -> dict[str, float]:
    """Each feature's SHAP value is shared among the lines that it measures."""
    totals = dict.fromkeys(CV_LINES, 0.0)
    for feature, contribution in shap.items():
        lines = _lines_measured_by(feature)
        for line in lines:
            totals[line] += contribution / len(lines)
    return totals


@cache
def _lines_measured_by(feature: str) -> Sequence[str]:
    subject, _, measure = feature.partition(": ")
    if subject == "flux":
        pixel = centre_of(float(measure))
        return [line for line in CV_LINES if abs(centre_of(LINES_ANGSTROM[line]) - pixel) <= HALF_WIDTHS[line]]
    return [line for line in (STACKS[subject][0] if subject in STACKS else [subject]) if line in CV_LINES]
