"""Tables of light curves, alert histories and spectra, from files or from Python."""

import gc
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from rochelobe.schemas.alerts.alert import MAX_ID_LENGTH, checked_id
from rochelobe.schemas.arrays import Floats, Ints
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectra.pixels import calibrated
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tables.clocks import NEEDED_TIMES
from rochelobe.schemas.tables.columns import Columns
from rochelobe.schemas.tables.curves import curve_reader
from rochelobe.schemas.tables.delimited import PADDING
from rochelobe.schemas.tables.frames import frame_in
from rochelobe.schemas.tables.headings import HIDDEN_IDS, Vocabulary, note
from rochelobe.schemas.tables.joining import star_named_for
from rochelobe.schemas.tables.layouts import BARE_COLUMNS, bare_columns_dated, dialect, in_our_terms
from rochelobe.schemas.tables.names import CORRECTED_MAGS, LOOSE_IDS, NAMES, SIGNS_OF_DIFFERENCES, TIMES
from rochelobe.schemas.tables.objects import Objects, spectra_in, stars_in
from rochelobe.schemas.tables.python_tables import frame_of, is_list
from rochelobe.schemas.text import printable
from rochelobe.schemas.verdicts import Unusable

_NEEDS = (
    f"; a light curve needs {NEEDED_TIMES}, and mag or total_flux; a ZTF history jd, fid, magpsf, "
    "isdiffpos and magnr; a Rubin one midpointMjdTai, band and scienceFlux; "
    "spectra need spectrum_id, wavelength and flux"
)
_WHY_HIDDEN = "its rows start with #, and were taken for comments: if that is part of its id, put the id in quotes"

Entry = LightCurve | Spectrum | Unusable

# More than can be used, so that a table of differences is told what it lacks.
_BRIGHTNESSES = ("mag", "total_flux", "scienceFlux", *CORRECTED_MAGS, *SIGNS_OF_DIFFERENCES)
_NUMBERS = (*TIMES, "mag", "mag_err", "total_flux", "total_flux_err", "ra", "dec")
_PIXELS = {"wavelength", "flux"}


def read_table(name: str, data: bytes) -> list[Entry]:
    """One entry for each object, in order of first appearance. A table with no ids is one star, named for the file."""
    # A file of one spectrum has a reader of its own, which also takes its position from the header.
    holds_spectra = {"spectrum_id", *_PIXELS}.issubset
    vocabulary = Vocabulary(
        NAMES, lambda found: _holds_curves(found) or holds_spectra(found), (), dialect, _NEEDS, _NUMBERS
    )
    frame = frame_in(data, vocabulary)
    is_spectra, hidden = holds_spectra(frame.columns), frame.attrs.pop(HIDDEN_IDS, "").splitlines()
    doubtful = [Unusable(printable(one[:MAX_ID_LENGTH]), _WHY_HIDDEN, is_spectra, is_fault=False) for one in hidden]
    return _entries(frame, star_named_for(name), is_spectra) + doubtful


def read_bare_columns(name: str, data: bytes) -> list[Entry]:
    """A light curve with no header, as OGLE gives it. Raises NoHeaderError if the numbers do not look like one."""
    frame = frame_in(data, Vocabulary({}, lambda _: False, BARE_COLUMNS))
    return _entries(bare_columns_dated(frame), star_named_for(name), is_spectra=False)


def read_python_table(name: str, table: object, is_spectra: bool) -> list[Entry]:
    """As `read_table`, from an astropy table, a pandas frame, a structured array, a dict of columns or rows."""
    vocabulary = Vocabulary(NAMES, _PIXELS.issubset) if is_spectra else Vocabulary(NAMES, _holds_curves, (), dialect)
    return _entries(frame_of(table, replace(vocabulary, advice=_NEEDS)), name, is_spectra)


def _holds_curves(names: Collection[str]) -> bool:
    return any(name in names for name in (*TIMES, "time")) and any(name in names for name in _BRIGHTNESSES)


@contextmanager
def _no_collecting() -> Iterator[None]:
    """Python would search the growing list of stars for garbage again and again, and find none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_collecting()
@np.errstate(all="ignore")  # sentinels overflow, and are then left out
def _entries(frame: pd.DataFrame, default_name: str, is_spectra: bool) -> list[Entry]:
    if frame.empty:
        raise UnreadableError("the table has a header but no rows")
    read: Callable[[int], Entry]
    if is_spectra:
        objects = spectra_in(table := Columns(frame), default_name)
        read = partial(_spectrum, table, objects)
    else:
        frame, layout = in_our_terms(_row_for_each_epoch(frame))
        objects = stars_in(table := Columns(frame), default_name)
        read = curve_reader(table, objects, layout)
    entries: list[Entry] = []
    for number, identity in enumerate(objects.names):
        try:
            checked_id(identity, "spectrum_id" if is_spectra else "object_id")
        except UnreadableError as error:
            reason = f"{table.place(objects.rows(number)[0])}: {error}"
            entries.append(Unusable(identity[:MAX_ID_LENGTH], reason, is_spectra))
            continue
        try:
            entries.append(read(number))
        except UnreadableError as error:
            entries.append(Unusable(identity, str(error), is_spectra))
    return entries


def _row_for_each_epoch(frame: pd.DataFrame) -> pd.DataFrame:
    """ZTF's bulk files have a row for each light curve, with lists in its cells."""
    if not (lists := [name for name in frame.columns if is_list(frame[name].iloc[0])]):
        return frame
    if len(frame) > 1 and not frame.columns.isin(("object_id", *LOOSE_IDS)).any():
        raise UnreadableError("each row holds a whole light curve, so it needs an object_id")
    try:
        epochs = frame.explode(lists).infer_objects()
    except ValueError as error:
        raise UnreadableError(f"the lists in {', '.join(lists)} differ in length within a row") from error
    epochs.attrs = frame.attrs
    return epochs


def _spectrum(table: Columns, spectra: Objects, number: int) -> Spectrum:
    rows = spectra.rows(number)
    wavelength, flux, ivar = (_pixels(table, name, rows) for name in ("wavelength", "flux", "ivar"))
    if len(wavelength) != len(flux) or len(ivar) not in (0, len(flux)):
        counts = f"{len(wavelength)} wavelengths, {len(flux)} fluxes and {len(ivar)} values of ivar"
        raise UnreadableError(f"{table.place(rows[0])} has {counts}")
    wavelength_unit, flux_unit = (note(table.heading(name)) for name in ("wavelength", "flux"))
    pixels = calibrated(wavelength, wavelength_unit, flux, flux_unit, ivar if len(ivar) else None)
    ra_deg, dec_deg = table.position(rows) or (None, None)
    return Spectrum(spectra.names[number], *pixels, ra_deg=ra_deg, dec_deg=dec_deg)


def _pixels(table: Columns, name: str, rows: Ints) -> Floats:
    """From a list in one row or, as CSV would have it, from a row for each pixel."""
    if name not in table:
        return np.empty(0)
    cell = table.frame[name].iloc[rows[0]]
    if not (is_list(cell) or (isinstance(cell, str) and cell.lstrip(PADDING).startswith("["))):
        column = table.numbers(name)
        table.check(rows, [name])
        return column[rows]
    if len(rows) > 1:
        raise UnreadableError(f"{table.place(rows[0])} and {table.place(rows[1])} have the same spectrum_id")
    try:
        values = re.findall(r'[^][\s,;"]+', cell) if isinstance(cell, str) else cell
        pixels: Floats = np.ma.asarray(values, float).filled(np.nan)
    except (ValueError, TypeError) as error:
        fault = str(error)[:100]
        raise UnreadableError(f"{table.place(rows[0])}: {name} is not a list of numbers ({fault})") from error
    return pixels.ravel()
