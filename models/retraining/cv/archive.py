"""Label a user's own survey archive by position, as the paper did, and write it as a table for training."""

import logging
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rochelobe.filters.cross_match import CrossMatch
from rochelobe.models.cv.spectra.windows import median
from rochelobe.schemas.archives import walk
from rochelobe.schemas.astro.spectral_grid import FIRST_LOG_WAVELENGTH, LOG_STEP, resample
from rochelobe.schemas.errors import RochelobeError, UnreadableError
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.spectrum_files import read_spectra

log = logging.getLogger(__name__)

TEST_SHARE = 0.3
FLOAT16_MAX = float(np.finfo(np.float16).max)


def label_archive(paths: Iterable[Path], catalogue: CrossMatch, out: Path, n_others: int, seed: int) -> pd.DataFrame:
    """Every spectrum at a catalogued CV's position, and a uniform sample of the rest, in one pass and flat memory."""
    rng = np.random.default_rng(seed)
    cvs: dict[str, dict[str, Any]] = {}
    others: list[dict[str, Any]] = []
    seen = 0
    out.parent.mkdir(parents=True, exist_ok=True)
    for spectrum in _spectra_with_positions(paths):
        if known := catalogue.near([(spectrum.ra_deg, spectrum.dec_deg)])[0]:
            cvs[spectrum.spectrum_id] = _row(spectrum, known[0]["name"] or spectrum.spectrum_id, "cv")
            continue
        seen += 1
        slot = len(others) if len(others) < n_others else int(rng.integers(seen))
        if slot < n_others:
            others[slot : slot + 1] = [_row(spectrum, f"{spectrum.ra_deg:.3f}{spectrum.dec_deg:+.3f}", "star")]
    if not cvs:
        raise RochelobeError(f"none of the {seen} spectra with a position is at a catalogued CV")
    table = pd.DataFrame([*cvs.values(), *others])
    table.to_parquet(out, index=False)
    return table


def _spectra_with_positions(paths: Iterable[Path]) -> Iterator[Spectrum]:
    for member in walk(paths):
        try:
            spectra = read_spectra(member.name, member.read())
        except UnreadableError as error:
            log.warning("%s: %s", member.name, error)
        else:
            yield from (spectrum for spectrum in spectra if spectrum.ra_deg is not None and spectrum.survey)


def _row(spectrum: Spectrum, object_id: str, label: str) -> dict[str, Any]:
    flux, _ = resample(spectrum)
    with np.errstate(all="ignore"):
        scaled = (flux / median(np.abs(flux))).clip(-FLOAT16_MAX, FLOAT16_MAX)
    return {
        "spectrum_id": spectrum.spectrum_id,
        "object_id": object_id,
        "instrument": spectrum.survey,
        "label": label,
        "state": "unknown",
        "subclass": "",
        "split": "test" if zlib.crc32(object_id.encode()) < TEST_SHARE * 2**32 else "train",
        "loglam0": FIRST_LOG_WAVELENGTH,
        "dloglam": LOG_STEP,
        "flux": np.nan_to_num(scaled).astype("<f2").tobytes(),
        "bad": np.packbits(np.isnan(scaled)).tobytes(),
    }
