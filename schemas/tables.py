"""Tables of light curves, ZTF histories and spectra."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from rochelobe.schemas import ztf
from rochelobe.schemas.alert import checked_id
from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.avro_projection import text_code
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.frames import NoHeaderError, numbers, read_frame, texts
from rochelobe.schemas.history import History, Position, light_curve, merge
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD, LightCurve, TimeSystem, mag_to_njy
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.times import barycentric_mjd
from rochelobe.schemas.verdicts import Unusable

NEEDED_COLUMNS = (
    "a light curve needs mjd (or jd, hjd, hmjd, bjd) and mag; a ZTF history jd, fid, magpsf, isdiffpos and magnr; "
    "spectra need spectrum_id, wavelength and flux"
)

# Best first, should a table have several.
_TIME_SYSTEMS: dict[str, TimeSystem] = {
    "bjd": "BJD_TDB",
    "bmjd": "BJD_TDB",
    "hjd": "HJD",
    "hmjd": "HJD",
    "jd": "JD_UTC",
    "mjd": "JD_UTC",
}
_SPELLINGS = {
    "object_id": ("objectid", "oid", "diaobjectid", "object", "name", "star", "sourceid"),
    "band": ("band", "filter", "filtercode", "passband", "fid"),
    "mag": ("mag", "magnitude"),
    "mag_err": ("magerr", "magerror", "magnitudeerror", "emag", "dmag", "err", "error", "uncertainty"),
    "period_days": ("perioddays", "period"),
    "ra": ("ra", "radeg"),
    "dec": ("dec", "decdeg"),
    "spectrum_id": ("spectrumid",),
    "bjd": ("bjd", "bjdtdb"),
}
_ZTF_NEEDED = ("magpsf", "isdiffpos", "magnr")
_ZTF_NUMBERS = ("magpsf", "sigmapsf", "magnr", "distnr", "diffmaglim", "field", "exptime", "ssdistnr")
_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings} | {
    name: name for name in (*_TIME_SYSTEMS, *_ZTF_NEEDED, *_ZTF_NUMBERS, "wavelength", "flux", "ivar")
}
_FID = {"1": 1, "2": 2, "3": 3, "g": 1, "r": 2, "i": 3, "zg": 1, "zr": 2, "zi": 3}
_SIGN = dict.fromkeys(("t", "true", "1", "+1"), text_code("t")) | dict.fromkeys(
    ("f", "false", "0", "-1"), text_code("f")
)
_MAG_RANGE = (-30, 50)  # beyond it lie the sentinels, such as 99.999
_MAX_MJD = 100_000


def read_table(name: str, data: bytes) -> list[LightCurve | Spectrum | Unusable]:
    """One entry for each object, in order of first appearance. A table with no ids is one star, named for the file."""
    try:
        frame = read_frame(data, _NAMES, _is_complete)
    except NoHeaderError as error:
        raise NoHeaderError(f"{error}; {NEEDED_COLUMNS}") from None
    if frame.empty:
        raise UnreadableError("the table has a header but no rows")
    is_spectra = _holds_spectra(frame.columns)
    id_column = "spectrum_id" if is_spectra else "object_id"
    if id_column not in frame:
        frame[id_column] = PurePath(name).stem
    table = _Table(frame)
    read = table.spectrum if is_spectra else table.ztf_history if _holds_ztf(frame.columns) else table.light_curve
    entries: list[LightCurve | Spectrum | Unusable] = []
    for identity, rows in _objects(frame[id_column]):
        try:
            entries.append(read(checked_id(identity, f"{table.place(rows[0])}: {id_column}"), rows))
        except UnreadableError as error:
            entries.append(Unusable(identity, str(error), is_spectra))
    return entries


def _holds_spectra(columns: Collection[str]) -> bool:
    return all(name in columns for name in ("spectrum_id", "wavelength", "flux"))


def _holds_ztf(columns: Collection[str]) -> bool:
    return all(name in columns for name in (*_ZTF_NEEDED, "band")) and ("jd" in columns or "mjd" in columns)


def _is_complete(columns: Collection[str]) -> bool:
    has_time = any(name in columns for name in _TIME_SYSTEMS)
    return _holds_spectra(columns) or _holds_ztf(columns) or (has_time and "mag" in columns)


def _objects(ids: "pd.Series[Any]") -> Iterator[tuple[str, Ints]]:
    is_float = pd.api.types.is_float_dtype(ids)
    codes, names = pd.factorize(texts(ids))
    for name in names:
        if re.fullmatch(r"\d[.,]\d+E\+\d\d", name) or (is_float and abs(float(name or 0)) > 2**53):
            raise UnreadableError(f"the id {name} was rounded as a number, which can merge stars: save ids as text")
    by_object = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return zip(names.str.removesuffix(".0") if is_float else names, by_object, strict=True)


class _Table:
    """Each column is parsed once for all objects; a cell that is not valid spoils only its own object."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._parsed: dict[str, tuple[Floats, Bools]] = {}
        self._bands = texts(frame["band"]).to_numpy(str) if "band" in frame else np.full(len(frame), "")
        if _holds_ztf(frame.columns):
            self._parsed["band"] = _coded(frame["band"], _FID)
            self._parsed["isdiffpos"] = _coded(frame["isdiffpos"], _SIGN)

    def place(self, row: int) -> str:
        return f"{self._frame.index.name} {self._frame.index[row]}"

    def light_curve(self, object_id: str, rows: Ints) -> LightCurve:
        time_column = next(name for name in _TIME_SYSTEMS if name in self._frame)
        mjd, mag = self._mjd(time_column, rows), self._numbers("mag", rows)
        usable = np.isfinite(mjd) & (mag > _MAG_RANGE[0]) & (mag < _MAG_RANGE[1])
        mjd, flux_njy, mag_err = mjd[usable], mag_to_njy(mag[usable]), self._numbers("mag_err", rows)[usable]
        time_system, position = _TIME_SYSTEMS[time_column], self._position(rows)
        if position and time_system == "JD_UTC":
            mjd, time_system = barycentric_mjd(mjd, *position), "BJD_TDB"
        periods_days = self._numbers("period_days", rows)
        return LightCurve(
            object_id=object_id,
            mjd=mjd,
            band=self._bands[rows][usable],
            flux_njy=flux_njy,
            flux_err_njy=np.where(mag_err > 0, flux_njy * mag_err / MAG_PER_RELATIVE_FLUX, np.nan),
            is_limit=np.zeros(len(mjd), bool),
            time_system=time_system,
            ra_deg=position[0] if position else None,
            dec_deg=position[1] if position else None,
            period_days=next(map(float, periods_days[(periods_days > 0) & np.isfinite(periods_days)]), None),
        )

    def ztf_history(self, object_id: str, rows: Ints) -> LightCurve | Unusable:
        mjd = self._mjd("jd" if "jd" in self._frame else "mjd", rows)
        columns = {name: np.full(len(rows), np.nan) for name in ztf.WANTED.columns}
        columns |= {name: self._numbers(name, rows) for name in (*_ZTF_NUMBERS, "isdiffpos")}
        epochs = ztf.read_epochs(columns | {"jd": mjd + MJD_ZERO_JD, "fid": self._numbers("band", rows)})
        position = self._position(rows)
        history = History("ZTF", object_id, Position(0, *position) if position else None, epochs)
        curve = light_curve(merge([history], max_epochs=len(rows)))
        if not len(curve):
            reason = "no detection has a reference star (magnr, within 1.4 of distnr), a sign and a date from 1995 on"
            return Unusable(object_id, reason, is_fault=False)
        return curve

    def spectrum(self, spectrum_id: str, rows: Ints) -> Spectrum:
        wavelength, flux, ivar = (self._pixels(name, rows) for name in ("wavelength", "flux", "ivar"))
        if len(wavelength) != len(flux) or len(ivar) not in (0, len(flux)):
            counts = f"{len(wavelength)} wavelengths, {len(flux)} fluxes and {len(ivar)} values of ivar"
            raise UnreadableError(f"{self.place(rows[0])} has {counts}")
        if not np.isnan(ivar).all():
            flux = np.where(ivar > 0, flux, np.nan)
        ra_deg, dec_deg = self._position(rows) or (None, None)
        with np.errstate(over="ignore"):
            return Spectrum(spectrum_id, wavelength, flux.astype(np.float32), ra_deg=ra_deg, dec_deg=dec_deg)

    def _pixels(self, name: str, rows: Ints) -> Floats:
        """From a list in one row or, as CSV would have it, from a row for each pixel."""
        if name not in self._frame:
            return np.empty(0)
        cell = self._frame[name].iloc[rows[0]]
        is_list = isinstance(cell, np.ndarray) or (isinstance(cell, str) and cell.startswith("["))
        if not is_list:
            return self._numbers(name, rows)
        if len(rows) > 1:
            raise UnreadableError(f"{self.place(rows[0])} and {self.place(rows[1])} have the same spectrum_id")
        try:
            return np.array(re.findall(r"[^][\s,;]+", cell) if isinstance(cell, str) else cell, float).ravel()
        except (ValueError, TypeError) as error:
            raise UnreadableError(f"{self.place(rows[0])}: {name} is not a list of numbers ({error})") from error

    def _numbers(self, name: str, rows: Ints) -> Floats:
        if name not in self._frame:
            return np.full(len(rows), np.nan)
        if name not in self._parsed:
            self._parsed[name] = numbers(self._frame[name])
        values, is_invalid = self._parsed[name]
        self._refuse(name, rows, is_invalid[rows], "is not a value that this column can hold")
        return values[rows]

    def _refuse(self, name: str, rows: Ints, is_wrong: Bools, complaint: str) -> None:
        if is_wrong.any():
            row = rows[is_wrong][0]
            raise UnreadableError(
                f"{self.place(row)}: {name} {ascii(str(self._frame[name].iloc[row]))[:40]} {complaint}"
            )

    def _mjd(self, name: str, rows: Ints) -> Floats:
        times = self._numbers(name, rows)
        is_full_jd = times > MJD_ZERO_JD
        if "m" not in name:
            self._refuse(name, rows, times <= MJD_ZERO_JD, "is a shortened Julian date: add its offset, or name it mjd")
        mjd = np.where(is_full_jd, times - MJD_ZERO_JD, times)
        self._refuse(name, rows, np.abs(mjd) > _MAX_MJD, "is neither a Julian date nor an MJD")
        return mjd

    def _position(self, rows: Ints) -> tuple[float, float] | None:
        ra_deg, dec_deg = self._numbers("ra", rows), self._numbers("dec", rows)
        self._refuse("ra", rows, np.abs(ra_deg) > 360, "is not in degrees")
        self._refuse("dec", rows, np.abs(dec_deg) > 90, "is not in degrees")
        known = np.flatnonzero(np.isfinite(ra_deg + dec_deg))
        return (float(ra_deg[known[-1]]) % 360, float(dec_deg[known[-1]])) if known.size else None


def _coded(column: "pd.Series[Any]", codes: dict[str, int]) -> tuple[Floats, Bools]:
    spelt = texts(column).str.lower().str.replace(r"[.,]0+$", "", regex=True)
    values = np.asarray(spelt.map(codes), np.float64)
    number, is_not_number = numbers(column)
    return values, np.isnan(values) & (is_not_number | ~np.isnan(number))
