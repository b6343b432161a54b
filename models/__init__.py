"""Features, batched inference and the shipped weights. Every verdict is reached through these two functions."""

from collections.abc import Sequence
from pathlib import Path

from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict

# Each imports its own science on first use, so that a user of one does not wait for the other's libraries.


def classify_light_curves(curves: Sequence[LightCurve], model: Path | None = None) -> list[MorphologyVerdict]:
    """A verdict for each curve, in order. `model` is a model folder; by default the shipped one."""
    from rochelobe.models import morphology

    return morphology.classify_light_curves(curves, model)


def classify_spectra(spectra: Sequence[Spectrum], model: Path | None = None) -> list[CvVerdict]:
    """A verdict for each spectrum, in order. `model` is a model folder; by default the shipped one."""
    from rochelobe.models import cv

    return cv.classify_spectra(spectra, model)
