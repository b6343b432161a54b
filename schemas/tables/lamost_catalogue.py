"""LAMOST's catalogue of spectra, or an excerpt of it, as a choice of observations."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rochelobe.schemas.archives import Inflating
from rochelobe.schemas.arrays import Ints
from rochelobe.schemas.errors import RochelobeError, UnreadableError
from rochelobe.schemas.tables.frames import frames_in, numbers, texts
from rochelobe.schemas.tables.headings import Vocabulary

_PART_BYTES = 16 << 20
_SNR_COLUMNS = ("snrg", "snrr")


@dataclass(frozen=True, slots=True)
class Selection:
    obsids: Ints  # sorted

    def digest(self) -> str:
        return hashlib.blake2b(self.obsids.astype("<i8").tobytes()).hexdigest()

    def holds(self, spectrum_id: str) -> bool:
        return spectrum_id.startswith("lamost:") and self._lists(spectrum_id.rpartition(":")[2])

    def may_hold(self, url: str) -> bool:
        """The URL of one spectrum ends in its obsid, which spares the download."""
        last = url.rpartition("/")[2]
        return not last.isdecimal() or self._lists(last)

    def _lists(self, obsid: str) -> bool:
        is_number = obsid.isdecimal() and len(obsid) <= 18
        return is_number and int(obsid) in self.obsids[np.searchsorted(self.obsids, int(obsid)) :][:1]


def read_selection(path: Path, classes: Collection[str] = (), min_snr: float | None = None) -> Selection:
    """The rows of any of `classes` whose S/N in g or r reaches `min_snr`. DR7's ten million are read in parts."""
    needed = ["obsid", *(["class"] if classes else []), *(_SNR_COLUMNS if min_snr is not None else [])]
    vocabulary = Vocabulary({name: name for name in needed}, lambda found: len(found) == len(needed))
    try:
        with path.open("rb") as raw:
            frames = frames_in(Inflating(raw).whole_lines(_PART_BYTES), vocabulary)
            chosen = [_chosen_obsids(frame, classes, min_snr) for frame in frames]
    except (UnreadableError, OSError) as error:
        raise RochelobeError(f"{path} is no LAMOST catalogue with the columns {', '.join(needed)}: {error}") from error
    if not (obsids := np.unique(np.concatenate(chosen))).size:
        raise RochelobeError(f"no row of {path} is chosen")
    return Selection(obsids)


def _chosen_obsids(frame: pd.DataFrame, classes: Collection[str], min_snr: float | None) -> Ints:
    obsids, _ = numbers(frame["obsid"])
    if (wrong := frame.index[~(obsids % 1 == 0)]).size:
        raise UnreadableError(f"{frame.index.name} {wrong[0]} has no whole number for obsid")
    keep = np.ones(len(frame), bool)
    if classes:
        keep &= texts(frame["class"]).str.lower().isin([name.lower() for name in classes]).to_numpy()
    if min_snr is not None:
        keep &= np.fmax(*(numbers(frame[name])[0] for name in _SNR_COLUMNS)) >= min_snr
    return obsids[keep].astype(np.int64)
