"""Tables of labelled real spectra. The columns are described in docs/retraining-cv.md."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from rochelobe.models.cv.spectra.classify import BATCH, Regime, judgeable, prepare_spectra
from rochelobe.models.simulation.spectral_parts import level_at
from rochelobe.schemas.arrays import Floats32
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.spectrum import Spectrum

SURVEY_INSTRUMENTS = ("LAMOST", "SDSS", "BOSS", "DESI")
COLUMNS = [
    *("spectrum_id", "object_id", "instrument", "label", "state", "subclass", "split"),
    *("loglam0", "dloglam", "flux", "bad"),
]
MIN_OBJECTS = 10
BLUE_STAR_RATIO = 2.8
UNSCORED_LABEL = "nova"  # a CV, but in eruption it looks like none, so it is neither a positive nor a negative
CREDITS = [
    "LAMOST (Guoshoujing Telescope, NAOC; Cui et al. 2012); SDSS and BOSS",
    "ZTF and the SED Machine (Blagorodnova et al. 2018); WISeREP, TNS, PESSTO and the Open Astronomy Catalogs",
    "MILES, STELIB and Indo-US; the ESO archive (Manara et al.); Calamida, Narayan et al.; Oke 1990",
    "Bochanski et al. 2007; Kesseli et al. 2017; L. A. Gutierrez-Soto and S-PLUS",
    "Labels: SIMBAD, and the CV lists of Ritter & Kolb, Downes, Abril, Drake, Szkody, Green and co-authors",
]


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """One real spectrum, on LAMOST's pixels."""

    object_id: str
    label: str
    instrument: str
    state: str
    subclass: str
    regime: Regime
    signal_to_noise: float
    flux: Floats32

    @property
    def kind(self) -> str:
        """Surveys leave subdwarfs and B stars among their stars, and those few are what looks like an outburst."""
        is_blue = self.label == "star" and level_at(self.flux, 4200) > BLUE_STAR_RATIO * level_at(self.flux, 6800)
        return "blue_star" if is_blue else self.label

    @property
    def from_survey(self) -> bool:
        return self.instrument in SURVEY_INSTRUMENTS


def read_split(tables: Iterable[Path], split: str) -> pd.DataFrame:
    """The rows of one split, with each decoded into the column `spectrum`."""
    parts = []
    for path in tables:
        try:
            parts.append(pd.read_parquet(path, columns=COLUMNS, filters=[("split", "==", split)]))
        except (OSError, pyarrow.ArrowException) as error:
            raise RochelobeError(f"{path} is not a table of labelled spectra: {error}") from error
    rows = pd.concat(parts, ignore_index=True).fillna({"state": "unknown", "subclass": ""})
    rows = rows[rows.label != UNSCORED_LABEL]
    if blank := [column for column in COLUMNS if rows[column].isna().any()]:
        raise RochelobeError(f"some spectra of the {split} split have no {blank[0]}")
    if (rows.label == "cv").nunique() < 2:
        raise RochelobeError(f"the {split} split must hold both CVs (label cv) and other spectra")
    return rows.assign(spectrum=np.array([_decode(row) for row in rows.itertuples()])).drop(columns=["flux", "bad"])


def _decode(row: Any) -> Spectrum:
    try:
        flux = np.frombuffer(row.flux, "<f2").astype(np.float32)
        flux[np.unpackbits(np.frombuffer(row.bad, "u1"), count=flux.size).astype(bool)] = np.nan
    except (TypeError, ValueError) as error:
        raise RochelobeError(f"{row.spectrum_id}: flux and bad are not packed float16 and bits: {error}") from error
    return Spectrum(row.spectrum_id, 10 ** (row.loglam0 + row.dloglam * np.arange(flux.size)), flux)


def read_examples(tables: Sequence[Path]) -> list[Example]:
    """The training spectra that can be judged."""
    rows: list[Any] = list(read_split(tables, "train").itertuples())
    examples = []
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        fluxes, regimes, prepared = prepare_spectra([row.spectrum for row in batch])
        examples += [
            Example(
                *(row.object_id, row.label, row.instrument, row.state, row.subclass),
                regimes[number],
                float(prepared.signal_to_noise[number]),
                fluxes[number].astype(np.float32),
            )
            for number, (row, enough) in enumerate(zip(batch, judgeable(prepared), strict=True))
            if enough
        ]
    for name, is_cv in (("CVs", True), ("other objects", False)):
        count = len({e.object_id for e in examples if e.regime == "resolved" and (e.label == "cv") == is_cv})
        if count < MIN_OBJECTS:
            raise RochelobeError(
                f"the train split has usable spectra of {count} {name}; at least {MIN_OBJECTS} are needed"
            )
    return examples


def describe(examples: Sequence[Example]) -> list[str]:
    counts = Counter(example.label for example in examples)
    return [f"{count} real spectra labelled {label}" for label, count in counts.most_common()]
