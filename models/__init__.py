"""Features, batched inference and the shipped weights. Every verdict is reached through these two functions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from rochelobe.filters.cores import CORES
from rochelobe.schemas.inputs import objects_in
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict, Unusable

_Verdict = TypeVar("_Verdict", MorphologyVerdict, CvVerdict)

# Each imports its own science on first use, so that a user of one does not wait for the other's libraries.


def classify_light_curves(
    curves: object,
    model: str | Path | None = None,
    jobs: int = CORES,
    period_range_days: tuple[float, float] | None = None,
    outburst_model: str | Path | None = None,
    *,
    measure_undecided: bool = True,
) -> list[MorphologyVerdict]:
    """A verdict for each star, in order of first appearance.

    `curves` is a LightCurve, an astropy table, a pandas frame, a structured array, a dict of columns, a list of rows
    or the path of a table; or a list of any of these. `model` is a model folder; by default the shipped one.
    `jobs` is the number of searches that run at once; by default one for each core. `period_range_days` narrows the
    orbits that are searched, and `outburst_model` is the folder of the model that gives `cv_label`. Without
    `measure_undecided`, an `undecided` star gets no ephemeris, depths or fold, which saves time.
    """
    from rochelobe.models.cv.outbursts.classify import classify_outbursts
    from rochelobe.models.morphology import classify as morphology

    found = objects_in(curves, LightCurve)
    usable = [curve for curve in found if isinstance(curve, LightCurve)]
    by_outbursts = classify_outbursts(usable, Path(outburst_model) if outburst_model else None)
    searched = [
        replace(curve, is_cv=True) if fields["cv_label"] == "cv_candidate" else curve
        for curve, fields in zip(usable, by_outbursts, strict=True)
    ]
    if period_range_days:
        searched = [replace(curve, period_range_days=period_range_days) for curve in searched]
    verdicts = morphology.classify_light_curves(searched, Path(model) if model else None, jobs, measure_undecided)
    return _in_order(found, (replace(v, **fields) for v, fields in zip(verdicts, by_outbursts, strict=True)))


def classify_spectra(spectra: object, model: str | Path | None = None) -> list[CvVerdict]:
    """A verdict for each spectrum, in order of first appearance.

    `spectra` is a Spectrum, an astropy table, a pandas frame, a structured array, a dict of columns or the path of a
    file; or a list of any of these. `model` is a model folder; by default the shipped one.
    """
    from rochelobe.models.cv.spectra import classify as cv

    found = objects_in(spectra, Spectrum)
    usable = [spectrum for spectrum in found if isinstance(spectrum, Spectrum)]
    return _in_order(found, cv.classify_spectra(usable, Path(model) if model else None))


def _in_order(found: Sequence[object], verdicts: Iterable[_Verdict]) -> list[_Verdict]:
    """With `undecided`, and the reason, for each object that could not be read."""
    judged = iter(verdicts)
    return [cast(_Verdict, entry.verdict) if isinstance(entry, Unusable) else next(judged) for entry in found]
