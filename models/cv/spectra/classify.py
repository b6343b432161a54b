"""Find cataclysmic variables among spectra."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rochelobe.models.card import SHIPPED_MODELS, ModelCard, read_card
from rochelobe.models.cv.boosters import Booster
from rochelobe.models.cv.spectra.evidence import evidence
from rochelobe.models.cv.spectra.features import RECIPES, feature_table
from rochelobe.models.cv.spectra.windows import BALMER, N_USED, Prepared, centre_of, prepare
from rochelobe.schemas.arrays import Bools, Floats, Floats32
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM, N_PIXELS, resample
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.verdicts import CvVerdict

Regime = Literal["resolved", "coarse"]
REGIMES: tuple[Regime, ...] = ("resolved", "coarse")

BATCH = 128
BATCH_SCRATCH_BYTES = 24 << 20
COARSE_STEP_PIXELS = 6  # samples 9 Angstrom apart at H-alpha cannot tell a disc's lines from a star's
MIN_COVERAGE = 0.25
MIN_SIGNAL_TO_NOISE = 2.0
LINE_CORE_PIXELS = 12


@dataclass(frozen=True, slots=True)
class CvModel:
    card: ModelCard
    boosters: dict[Regime, Booster]


def booster_path(folder: Path, regime: Regime) -> Path:
    return folder / f"{regime}.txt"


def load_model(model: Path | None = None) -> CvModel:
    """The model in a folder, or the shipped one. It is read again only when its card changes."""
    folder = (model or SHIPPED_MODELS / "cv").resolve()
    return _load(folder, read_card(folder, "cv").model_dump_json())


@cache
def _load(folder: Path, card_json: str) -> CvModel:
    card = ModelCard.model_validate_json(card_json)
    if card.recipe not in RECIPES:
        raise RochelobeError(f"{folder} was made by recipe {card.recipe!r}; this version knows {', '.join(RECIPES)}")
    names, blank = feature_table(prepare(np.ones((1, N_PIXELS)), np.array([False])), card.recipe)
    # Once glibc has freed a block this big, it keeps each batch's memory for the next. That saves a tenth of the time.
    np.empty(BATCH_SCRATCH_BYTES, np.uint8)
    boosters = {}
    for regime in REGIMES:
        if missing := {f"{regime}_{name}" for name in ("threshold", "slope", "intercept")} - card.settings.keys():
            raise RochelobeError(f"the card in {folder} lacks the settings {', '.join(sorted(missing))}")
        path = booster_path(folder, regime)
        boosters[regime] = Booster(path)
        if boosters[regime].feature_names != booster_names(names):
            raise RochelobeError(
                f"{path} was trained on other features than this version measures. "
                "Train it again, into a new folder: rochelobe retrain cv TABLES --out NEW_FOLDER"
            )
    # So that the first real spectrum does not wait for the compiler.
    boosters["coarse"].scores(blank)
    boosters["coarse"].contributions(blank[0])
    return CvModel(card, boosters)


def booster_names(names: list[str]) -> list[str]:
    """Feature names without the characters that LightGBM's files cannot hold."""
    return [name.translate(str.maketrans(" ", "_", ":[]")) for name in names]


def classify_spectra(spectra: Sequence[Spectrum], model: Path | None = None) -> list[CvVerdict]:
    """One verdict a spectrum, in order. A spectrum too poor to judge is `undecided`, with the reason."""
    loaded = load_model(model)
    batches = (spectra[start : start + BATCH] for start in range(0, len(spectra), BATCH))
    return [verdict for batch in batches for verdict in _classify_batch(batch, loaded)]


def judgeable(prepared: Prepared) -> Bools:
    """Whether enough of each spectrum is there, whatever its noise."""
    centres = np.array([centre_of(LINES_ANGSTROM[line]) for line in BALMER[:2]])
    cores = prepared.mean(centres - LINE_CORE_PIXELS, centres + LINE_CORE_PIXELS)
    varies = np.fmax.reduce(prepared.flux, axis=1) > np.fmin.reduce(prepared.flux, axis=1)
    covered = prepared.counts[:, -1] >= MIN_COVERAGE * N_USED
    enough: Bools = covered & varies & np.isfinite(cores).any(axis=1) & np.isfinite(prepared.signal_to_noise)
    return enough


def prepare_spectra(spectra: Sequence[Spectrum]) -> tuple[Floats, list[Regime], Prepared]:
    resampled, steps = np.empty((len(spectra), N_PIXELS)), np.empty(len(spectra))
    for row, spectrum in enumerate(spectra):
        resampled[row], steps[row] = resample(spectrum)
    coarse = steps > COARSE_STEP_PIXELS
    return resampled, ["coarse" if flag else "resolved" for flag in coarse], prepare(resampled, coarse)


def _classify_batch(spectra: Sequence[Spectrum], model: CvModel) -> list[CvVerdict]:
    fluxes, regimes, prepared = prepare_spectra(spectra)
    names, table = feature_table(prepared, model.card.recipe)
    scores = np.zeros(len(spectra))
    for regime in set(regimes):
        rows = np.array(regimes) == regime
        scores[rows] = model.boosters[regime].scores(table[rows])
    verdicts = []
    measured: tuple[list[str], Floats32] | None = None
    each = zip(spectra, regimes, judgeable(prepared), scores.tolist(), prepared.signal_to_noise.tolist(), strict=True)
    for row, (spectrum, regime, enough, score, signal_to_noise) in enumerate(each):
        if enough:
            fields = _judge(score, signal_to_noise, regime, model.card.settings)
        else:
            fields = {"label": "undecided", "reason": _what_is_missing(spectrum, fluxes[row])}
        if fields["label"] == "cv_candidate":
            shap = model.boosters[regime].contributions(table[row])
            measured = measured or (
                (names, table) if model.card.recipe == "lines" else feature_table(prepared, "lines")
            )
            features = dict(zip(measured[0], measured[1][row].tolist(), strict=True))
            shares = dict(zip(names, shap.tolist(), strict=True))
            fields |= evidence(prepared, row, regime == "resolved", features, shares)
        verdicts.append(
            CvVerdict(
                spectrum_id=spectrum.spectrum_id,
                model_version=model.card.version,
                survey=spectrum.survey,
                ra_deg=_plain(spectrum.ra_deg),
                dec_deg=_plain(spectrum.dec_deg),
                mjd=_plain(spectrum.mjd),
                **fields,
            )
        )
    return verdicts


def _plain(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _judge(score: float, signal_to_noise: float, regime: Regime, settings: dict[str, float]) -> dict[str, Any]:
    """Strong lines can make a candidate of a spectrum whose continuum is lost in noise; nothing can clear one."""
    fields: dict[str, Any] = {"signal_to_noise": round(signal_to_noise, 2)}
    candidate = score >= settings[f"{regime}_threshold"]
    if not candidate and signal_to_noise < MIN_SIGNAL_TO_NOISE:
        reason = (
            f"S/N is {signal_to_noise:.1f} a pixel and no strong line shows; at least {MIN_SIGNAL_TO_NOISE:g} is needed"
        )
        return fields | {"label": "undecided", "reason": reason}
    probability = 0.5 + 0.5 * math.tanh((settings[f"{regime}_slope"] * score + settings[f"{regime}_intercept"]) / 2)
    probabilities = {"cv_candidate": probability, "not_cv": 1 - probability}
    return fields | {"label": "cv_candidate" if candidate else "not_cv", "probabilities": probabilities}


def _what_is_missing(spectrum: Spectrum, resampled: Floats) -> str:
    wavelength = spectrum.wavelength_angstrom
    good = np.isfinite(spectrum.flux) & np.isfinite(wavelength) & (spectrum.flux != 0)
    if not good.any():
        return "no good pixels: the spectrum is empty, or every flux is masked, zero or not a number"
    span = f"{wavelength[good].min():.6g} to {wavelength[good].max():.6g}"
    if np.isnan(resampled).all():
        return (
            "no run of good pixels under 1.4% apart between 3900 and 8900 Angstrom: "
            f"wavelengths, which must be in Angstrom, are {span}"
        )
    if spectrum.flux[good].min() == spectrum.flux[good].max():
        return "the flux is the same in every pixel"
    return (
        f"too little coverage: the good pixels (within {span} Angstrom) must include H-alpha or H-beta "
        f"and {MIN_COVERAGE:.0%} of 3900 to 8900 Angstrom"
    )
