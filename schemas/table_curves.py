"""One star's rows of a table as a light curve of total flux."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rochelobe.schemas import rubin, ztf
from rochelobe.schemas.arrays import Bools, Floats, Ints, Texts
from rochelobe.schemas.avro_projection import text_code
from rochelobe.schemas.columns import Columns, Parsed, coded
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.frames import numbers, texts
from rochelobe.schemas.headings import note, spelling
from rochelobe.schemas.history import BANDS, Epochs, History, Position, Survey, light_curve, merge
from rochelobe.schemas.light_curve import (
    MAG_PER_RELATIVE_FLUX,
    MJD_ZERO_JD,
    LightCurve,
    TimeSystem,
    mag_to_njy,
    njy_to_mag,
)
from rochelobe.schemas.table_names import CORRECTED_MAGS, LIMITS, SIGNS_OF_DIFFERENCES, TIMES
from rochelobe.schemas.times import DAY_S, barycentric_mjd, tai_minus_utc_s
from rochelobe.schemas.verdicts import Unusable

MAX_BAND_LENGTH = 40

_MAG_RANGE = (-30, 50)  # beyond it lie the sentinels, such as 99.999
_MAX_MAG_ERR = 9  # and so here, where they mark limits
_MAX_MJD = 100_000
_ZTF_TIMES = ("jd", "mjd")
_RUBIN_TIMES = ("midpointMjdTai", "mjd")  # ALeRCE renames it
_NO_EPOCHS = {
    "ZTF": "no detection has a reference star (magnr, within 1.4 of distnr), a sign and a date from 1995 on",
    "Rubin": "no unflagged epoch has a positive scienceFlux and a date from 1995 on, or the star is saturated",
}

_YES, _NO = ("t", "true", "1", "+1", "y", "yes"), ("f", "false", "0", "-1", "n", "no")
_ZTF_BANDS = {"1": "g", "2": "r", "3": "i", "zg": "g", "zr": "r", "zi": "i"}
_FIDS = coded({spelt: fid for fid, band in enumerate("gri", 1) for spelt in (str(fid), band, f"z{band}", f"ztf{band}")})
# ALeRCE numbers Rubin's bands, and has given u both 0 and 6.
_RUBIN_BANDS = coded({spelt: text_code(band) for n, band in enumerate(BANDS + "u") for spelt in (band, str(n))})
_SIGNS = coded(dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, -1))
_FLAGS = coded(dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0))
_PROCESSING = coded({status: text_code(status) for status in ("0", "56")}, otherwise=text_code("bad"))
_IS_GIVEN = coded({}, otherwise=1)


def curve_reader(table: Columns) -> Callable[[str, Ints], LightCurve | Unusable]:
    """Raises UnreadableError if the columns can give no total flux."""
    if not table.names & set(TIMES):
        heading = ascii(table.heading("time"))
        raise UnreadableError(f"{heading} does not say what times it holds: a light curve needs mjd, jd, hjd or bjd")
    curves, is_ztf = _Curves(table), _holds_ztf(table.names)
    if {"scienceFlux", "band"} <= table.names and table.names & set(_RUBIN_TIMES):
        return curves.of_either_survey if is_ztf else curves.of_rubin
    if is_ztf:
        return curves.of_ztf
    if not curves.brightness:
        raise UnreadableError(_why_no_total_flux(table))
    return curves.of_totals


def _holds_ztf(names: Collection[str]) -> bool:
    is_corrected = any(name in names for name in CORRECTED_MAGS)
    has_fluxes = ("magpsf" in names and ("magnr" in names or is_corrected)) or ("mag" in names and "mag_corr" in names)
    return has_fluxes and "isdiffpos" in names and "band" in names and any(name in names for name in _ZTF_TIMES)


def _why_no_total_flux(table: Columns) -> str:
    if "scienceFlux" in table:
        return "a table of Rubin sources needs midpointMjdTai and band beside scienceFlux"
    if "psfFlux" in table:
        return "psfFlux is a difference from the template, not the star's flux: export scienceFlux too"
    if "unforced_mag" in table:
        return "Lasair's unforced_mag is a difference from the reference: use the JSON from its API, which has magnr"
    if not table.names & {"mag", "magpsf", "forcediffimflux"}:
        return "it holds only limits: put them in one table with the detections, or give ALeRCE's zip file as it came"
    missing = ", ".join(name for name in ("magpsf", "isdiffpos", "magnr") if name not in table) or "fid and jd"
    advice = "; if mag is the star's total magnitude, keep only that" if "mag" in table else ""
    return f"it holds differences from a ZTF reference image, and a total flux also needs {missing}{advice}"


class _Curves:
    def __init__(self, table: Columns) -> None:
        self._table = table
        has_differences = table.names & set(SIGNS_OF_DIFFERENCES)
        totals = ("total_flux", *CORRECTED_MAGS) if has_differences else ("mag", "total_flux", *CORRECTED_MAGS)
        self.brightness = next((name for name in totals if name in table), "")

    def of_totals(self, object_id: str, rows: Ints) -> LightCurve:
        time_column, time_system = self._time
        mjd = self._mjd(time_column, rows)
        flux_njy, flux_err_njy = self._total_flux(rows)
        usable = np.isfinite(mjd + flux_njy) & ~self._is_flagged(rows)
        position = self._table.position(rows[np.argsort(mjd, kind="stable")])
        mjd = mjd[usable]
        if "tai" in self._table.heading(time_column).lower():
            mjd -= tai_minus_utc_s(mjd) / DAY_S
        if position and time_system == "JD_UTC":
            mjd, time_system = barycentric_mjd(mjd, *position), "BJD_TDB"
        return LightCurve(
            object_id=object_id,
            mjd=mjd,
            band=self._bands(rows)[usable],
            flux_njy=flux_njy[usable],
            flux_err_njy=flux_err_njy[usable],
            is_limit=np.zeros(len(mjd), bool),
            time_system=time_system,
            ra_deg=position[0] if position else None,
            dec_deg=position[1] if position else None,
            period_days=self._period_days(rows),
        )

    def of_either_survey(self, object_id: str, rows: Ints) -> LightCurve | Unusable:
        is_rubin = np.isfinite(self._table.numbers("scienceFlux", rows)).any()
        return self.of_rubin(object_id, rows) if is_rubin else self.of_ztf(object_id, rows)

    def of_ztf(self, object_id: str, rows: Ints) -> LightCurve | Unusable:
        table = self._table
        mjd = self._mjd(next(name for name in _ZTF_TIMES if name in table), rows)
        special = ("jd", "fid", "ra", "dec", "isdiffpos", "procstatus")
        columns = {name: table.numbers(name, rows) for name in ztf.WANTED.columns if name not in special}
        sign, status = table.numbers("isdiffpos", rows, _SIGNS), table.numbers("procstatus", rows, _PROCESSING)
        if "mag_corr" in table:  # ALeRCE's newer tables, forced photometry among them
            mag = np.where(status == text_code("bad"), np.nan, table.numbers("mag", rows))
            columns["magpsf"] = _or_else(columns["magpsf"], mag)
            columns["sigmapsf"] = _or_else(columns["sigmapsf"], table.numbers("mag_err", rows))
        # Lasair repeats a limit in magpsf.
        columns["magpsf"][np.isnan(sign) & (columns["magpsf"] == columns["diffmaglim"])] = np.nan
        # A measurement that has lost its value or its status is no limit.
        columns["diffmaglim"][np.isfinite(columns["forcediffimflux"])] = np.nan
        columns["magnr"] = _or_else(columns["magnr"], self._implied_magnr(rows, columns["magpsf"], sign))
        columns |= {
            "jd": mjd + MJD_ZERO_JD,
            "fid": table.numbers("band", rows, _FIDS),
            "isdiffpos": np.select([sign > 0, sign < 0], [text_code("t"), text_code("f")], np.nan),
            "procstatus": status,
        }
        return self._of_epochs("ZTF", object_id, rows[np.argsort(mjd, kind="stable")], ztf.read_epochs(columns))

    def of_rubin(self, object_id: str, rows: Ints) -> LightCurve | Unusable:
        table = self._table
        mjd = self._mjd(next(name for name in _RUBIN_TIMES if name in table), rows)
        columns = {
            name: table.numbers(name, rows, _FLAGS if "flag" in name.lower() else numbers)
            for name in rubin.WANTED.columns
            if name not in ("midpointMjdTai", "band", "ra", "dec")
        }
        columns |= {"midpointMjdTai": mjd, "band": table.numbers("band", rows, _RUBIN_BANDS)}
        is_forced = table.numbers("diaForcedSourceId", rows, _IS_GIVEN) == 1
        epochs = rubin.read_epochs(np.where(is_forced, rubin.WANTED.tables.index("prvDiaForcedSources"), 0.0), columns)
        return self._of_epochs("Rubin", object_id, rows[np.argsort(mjd, kind="stable")], epochs)

    def _of_epochs(self, survey: Survey, object_id: str, rows_by_time: Ints, epochs: Epochs) -> LightCurve | Unusable:
        position = self._table.position(rows_by_time)
        history = History(survey, object_id, Position(0, *position) if position else None, epochs)
        curve = light_curve(merge([history], max_epochs=len(rows_by_time)))
        if not len(curve):
            return Unusable(object_id, _NO_EPOCHS[survey], is_fault=False)
        return replace(curve, period_days=self._period_days(rows_by_time))

    def _implied_magnr(self, rows: Ints, magpsf: Floats, sign: Floats) -> Floats:
        """ALeRCE gives the total in place of the reference, but limits need the reference."""
        total_mag = _or_else(*(self._table.numbers(name, rows) for name in CORRECTED_MAGS))
        is_given = (total_mag > 0) & (total_mag < _MAG_RANGE[1])
        return np.where(is_given, njy_to_mag(mag_to_njy(total_mag) - sign * mag_to_njy(magpsf)), np.nan)

    def _total_flux(self, rows: Ints) -> tuple[Floats, Floats]:
        """NaN for a sentinel or a limit. Unlike ZTF's, a limit on the total says only that the star was not seen."""
        table = self._table
        if self.brightness == "total_flux":
            flux_njy, err_njy = table.numbers("total_flux", rows), table.numbers("total_flux_err", rows)
            err_njy *= 1 if note(table.heading("total_flux_err")) else table.scale("total_flux")
            return np.where(flux_njy > 0, flux_njy, np.nan), np.where(err_njy > 0, err_njy, np.nan)
        mag = table.numbers(self.brightness, rows, _magnitudes)
        mag_err = table.numbers("mag_err" if self.brightness == "mag" else "corrected_err", rows)
        is_limit = (mag_err > _MAX_MAG_ERR) | self._lacks_an_error(rows, mag_err)
        for name in table.names.intersection(LIMITS):
            is_limit |= table.numbers(name, rows, _any_numbers) == mag
        lowest_mag = _MAG_RANGE[0] if self.brightness == "mag" else 0  # ALeRCE's sentinel
        flux_njy = np.where((mag > lowest_mag) & (mag < _MAG_RANGE[1]) & ~is_limit, mag_to_njy(mag), np.nan)
        return flux_njy, np.where(mag_err > 0, flux_njy * mag_err / MAG_PER_RELATIVE_FLUX, np.nan)

    def _lacks_an_error(self, rows: Ints, mag_err: Floats) -> Bools:
        """Where the band's other rows have one: the commonest mark of a limit."""
        lacks: Bools = ~(mag_err >= 0)
        if lacks.any():
            band = self._band_names[0][rows]
            lacks &= np.isin(band, band[(mag_err > 0) & (mag_err <= _MAX_MAG_ERR)])
        return lacks

    def _is_flagged(self, rows: Ints) -> Bools:
        table = self._table
        is_flagged: Bools = np.abs(table.numbers("catflags", rows)) > 0
        is_flagged |= table.numbers("detected", rows, _FLAGS) == 0
        is_flagged |= table.numbers("status", rows, _says_limit) == 1
        for name in table.names.intersection(LIMITS):
            is_flagged |= table.numbers(name, rows, _marks_limit) == 1
        return is_flagged

    @cached_property
    def _time(self) -> tuple[str, TimeSystem]:
        name = next(name for name in TIMES if name in self._table)
        said = f"{name} {note(self._table.heading(name))}".lower()
        return name, "BJD_TDB" if re.search("bm?jd|bary", said) else "HJD" if re.search("hm?jd|hel", said) else "JD_UTC"

    def _mjd(self, name: str, rows: Ints) -> Floats:
        table = self._table
        times = table.numbers(name, rows, _times)
        if "m" not in name:
            table.refuse(name, rows, times <= MJD_ZERO_JD, "is a shortened Julian date: add its offset, or name it mjd")
        mjd = np.where(times > MJD_ZERO_JD, times - MJD_ZERO_JD, times)
        table.refuse(name, rows, np.abs(mjd) > _MAX_MJD, "is neither a Julian date nor an MJD")
        return mjd

    @cached_property
    def _band_names(self) -> tuple[Ints, Any]:
        if "band" not in self._table:
            return np.zeros(len(self._table.frame), int), np.array([""], object)
        index, names = pd.factorize(texts(self._table.frame["band"]))
        known = _ZTF_BANDS if spelling(self._table.heading("band")) in ("fid", "filtercode", "filterid") else {}
        return index, np.array(
            [known.get(name.removesuffix(".0"), name)[: MAX_BAND_LENGTH + 1] for name in names], object
        )

    def _bands(self, rows: Ints) -> Texts:
        index, names = self._band_names
        used, position = np.unique(index[rows], return_inverse=True)
        bands: Texts = names[used].astype(str)
        self._table.refuse("band", rows, (np.char.str_len(bands) > MAX_BAND_LENGTH)[position], "is too long for a band")
        return bands[position]

    def _period_days(self, rows: Ints) -> float | None:
        periods_days = self._table.numbers("period_days", rows)
        return next(map(float, periods_days[(periods_days > 0) & np.isfinite(periods_days)]), None)


def _or_else(values: Floats, others: Floats) -> Floats:
    return np.where(np.isnan(values), others, values)


def _times(column: "pd.Series[Any]") -> Parsed:
    if column.dtype == np.float32 and (column > MJD_ZERO_JD).any():
        raise UnreadableError("its Julian dates are 32-bit floats, which round them to six hours: export 64-bit ones")
    return numbers(column)


def _magnitudes(column: "pd.Series[Any]") -> Parsed:
    """A limit such as <17.5 is blank."""
    values, is_invalid = numbers(column)
    if is_invalid.any():
        is_invalid = is_invalid & ~texts(column).str.match("[<>≤≥]").to_numpy(bool)
    return values, is_invalid


def _any_numbers(column: "pd.Series[Any]") -> Parsed:
    return numbers(column)[0], np.zeros(len(column), bool)


def _says_limit(column: "pd.Series[Any]") -> Parsed:
    says = texts(column).str.contains(r"(?:^|[ _]|up)lim|upper|non.?det|^(?:ul|[<>])$", case=False)
    return np.asarray(says, float), np.zeros(len(column), bool)


def _marks_limit(column: "pd.Series[Any]") -> Parsed:
    """A word that is neither yes nor no may well mean a limit."""
    words, (values, is_word) = texts(column).str.lower(), numbers(column)
    return ((values == 1) | (is_word & ~words.isin(_NO).to_numpy())).astype(float), np.zeros(len(column), bool)
