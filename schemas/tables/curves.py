"""The rows of a table as light curves of total flux."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from more_itertools import map_reduce

from rochelobe.schemas.alerts import rubin, ztf
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.arrays import Bools, Floats, Ints, Texts
from rochelobe.schemas.astro.times import DAY_S, barycentric_mjd, tai_minus_utc_s
from rochelobe.schemas.avro.projection import text_code
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.history import BANDS, Epochs, History, Position, merge
from rochelobe.schemas.light_curve import (
    MAG_PER_RELATIVE_FLUX,
    MJD_ZERO_JD,
    LightCurve,
    TimeSystem,
    mag_to_njy,
    njy_to_mag,
)
from rochelobe.schemas.tables.columns import Columns, Parsed, coded
from rochelobe.schemas.tables.frames import numbers, texts
from rochelobe.schemas.tables.headings import note, spelling
from rochelobe.schemas.tables.names import CORRECTED_MAGS, LIMITS, SIGNS_OF_DIFFERENCES, TIMES
from rochelobe.schemas.verdicts import Unusable

MAX_BAND_LENGTH = 40

_MAG_RANGE = (-30, 50)  # beyond it lie the sentinels, such as 99.999
_MAX_MAG_ERR = 9  # and so here, where they mark limits
_FAR_FROM_ZERO_MAG = 5  # if most magnitudes are fainter, they are not differential, and a zero stands for a blank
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


Reader = Callable[[str, Ints], LightCurve | Unusable]  # from a star's id and rows


def curve_reader(table: Columns) -> Reader:
    """Does for all rows at once whatever needs no knowledge of their star, since a table may hold millions of stars.

    Raises UnreadableError if the columns can give no total flux.
    """
    if not table.names & set(TIMES):
        heading = ascii(table.heading("time"))
        raise UnreadableError(f"{heading} does not say what times it holds: a light curve needs mjd, jd, hjd or bjd")
    is_ztf = _holds_ztf(table.names)
    if {"scienceFlux", "band"} <= table.names and table.names & set(_RUBIN_TIMES):
        return _either_survey(table) if is_ztf else _rubin_reader(table)
    if is_ztf:
        return _ztf_reader(table)
    has_differences = table.names & set(SIGNS_OF_DIFFERENCES)
    totals = ("total_flux", *CORRECTED_MAGS) if has_differences else ("mag", "total_flux", *CORRECTED_MAGS)
    if brightness := next((name for name in totals if name in table), None):
        return _Totals(table, brightness).read
    raise UnreadableError(_why_no_total_flux(table))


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


def _either_survey(table: Columns) -> Reader:
    """Each survey has its own view of the cells, since a band that is valid in one is a fault in the other."""
    science_flux = table.numbers("scienceFlux")
    of_rubin, of_ztf = _rubin_reader(Columns(table.frame)), _ztf_reader(Columns(table.frame))

    def read(object_id: str, rows: Ints) -> LightCurve | Unusable:
        table.check(rows)
        return (of_rubin if np.isfinite(science_flux[rows]).any() else of_ztf)(object_id, rows)

    return read


def _ztf_reader(table: Columns) -> Reader:
    mjd = _mjd(table, _ZTF_TIMES)
    special = ("jd", "fid", "ra", "dec", "isdiffpos", "procstatus")
    columns = {name: table.numbers(name) for name in ztf.WANTED.columns if name not in special}
    sign, status = table.numbers("isdiffpos", _SIGNS), table.numbers("procstatus", _PROCESSING)
    magpsf = columns["magpsf"]
    if "mag_corr" in table:  # ALeRCE's newer tables, forced photometry among them
        magpsf = _or_else(magpsf, np.where(status == text_code("bad"), np.nan, table.numbers("mag")))
        columns["sigmapsf"] = _or_else(columns["sigmapsf"], table.numbers("mag_err"))
    magpsf = np.where(np.isnan(sign) & (magpsf == columns["diffmaglim"]), np.nan, magpsf)  # Lasair repeats a limit
    columns |= {
        "jd": mjd + MJD_ZERO_JD,
        "fid": table.numbers("band", _FIDS),
        "magpsf": magpsf,
        "magnr": _or_else(columns["magnr"], _implied_magnr(table, magpsf, sign)),
        # A measurement that has lost its value or its status is no limit.
        "diffmaglim": np.where(np.isfinite(columns["forcediffimflux"]), np.nan, columns["diffmaglim"]),
        "isdiffpos": np.select([sign > 0, sign < 0], [text_code("t"), text_code("f")], np.nan),
        "procstatus": status,
    }
    return _history_reader(table, "ZTF", mjd, ztf.read_epochs(columns))


def _implied_magnr(table: Columns, magpsf: Floats, sign: Floats) -> Floats:
    """ALeRCE gives the total in place of the reference, but limits need the reference."""
    total_mag = _or_else(*map(table.numbers, CORRECTED_MAGS))
    is_given = (total_mag > 0) & (total_mag < _MAG_RANGE[1])
    return np.where(is_given, njy_to_mag(mag_to_njy(total_mag) - sign * mag_to_njy(magpsf)), np.nan)


def _rubin_reader(table: Columns) -> Reader:
    mjd = _mjd(table, _RUBIN_TIMES)
    columns = {
        name: table.numbers(name, _FLAGS if "flag" in name.lower() else numbers)
        for name in rubin.WANTED.columns
        if name not in ("midpointMjdTai", "band", "ra", "dec")
    }
    columns |= {"midpointMjdTai": mjd, "band": table.numbers("band", _RUBIN_BANDS)}
    is_forced = table.numbers("diaForcedSourceId", _IS_GIVEN) == 1
    epochs = rubin.read_epochs(np.where(is_forced, rubin.WANTED.tables.index("prvDiaForcedSources"), 0.0), columns)
    return _history_reader(table, "Rubin", mjd, epochs)


def _history_reader(table: Columns, survey: str, mjd: Floats, epochs: Epochs) -> Reader:
    periods_days = table.numbers("period_days")

    def read(object_id: str, rows: Ints) -> LightCurve | Unusable:
        table.check(rows)
        rows_by_time = rows[np.argsort(mjd[rows], kind="stable")]
        position = table.position(rows_by_time)
        history = History(survey, object_id, Position(0, *position) if position else None, epochs[rows])
        curve = light_curve(merge([history], max_epochs=len(rows)))
        if not len(curve):
            return Unusable(object_id, _NO_EPOCHS[survey], is_fault=False)
        return replace(curve, period_days=_first_period(periods_days[rows_by_time]))

    return read


@dataclass(frozen=True, slots=True)
class _Clock:
    table: Columns  # a view of its own, since a fault in these times spoils only a star that uses them
    mjd: Floats
    time_system: TimeSystem
    misses: Bools  # measurements that have a time, but none of this kind


class _Totals:
    """A table that gives each star's whole brightness."""

    def __init__(self, table: Columns, brightness: str) -> None:
        self._table = table
        self._lacks_error = self._has_error = np.zeros(len(table.frame), bool)
        self._flux_njy, self._flux_err_njy = self._fluxes() if brightness == "total_flux" else self._mags(brightness)
        self._is_measured = np.isfinite(self._flux_njy) & ~_is_flagged(table)
        self._clocks = list(_clocks(table, self._is_measured))
        self._band_index, self._band_names = _bands(table)
        self._periods_days = table.numbers("period_days")

    def read(self, object_id: str, rows: Ints) -> LightCurve:
        self._table.check(rows)
        clock = self._clock_of(rows)
        mjd = clock.mjd[rows]
        position = self._table.position(rows[mjd.argsort(kind="stable")])
        usable = rows[self._is_measured[rows] & np.isfinite(mjd)]
        if (lacking := self._lacks_error[usable]).any():  # the commonest mark of a limit, if the band has errors
            bands_with_errors = self._band_index[rows[self._has_error[rows]]]
            usable = usable[~(lacking & np.isin(self._band_index[usable], bands_with_errors))]
        mjd, time_system = clock.mjd[usable], clock.time_system
        if position and time_system == "JD_UTC":
            mjd, time_system = barycentric_mjd(mjd, *position), "BJD_TDB"
        return LightCurve(
            object_id=object_id,
            mjd=mjd,
            band=self._band_names[self._band_index[usable]],
            flux_njy=self._flux_njy[usable],
            flux_err_njy=self._flux_err_njy[usable],
            is_limit=np.zeros(len(mjd), bool),
            time_system=time_system,
            ra_deg=position[0] if position else None,
            dec_deg=position[1] if position else None,
            period_days=_first_period(self._periods_days[rows]),
        )

    def _clock_of(self, rows: Ints) -> _Clock:
        for clock in self._clocks:
            clock.table.check(rows)
            if not clock.misses[rows].any():
                return clock
        place = self._table.place(rows[self._clocks[0].misses[rows]][0])
        raise UnreadableError(f"{place} has another kind of time than other rows of its star: give them all one kind")

    def _fluxes(self) -> tuple[Floats, Floats]:
        table = self._table
        flux_njy, err_njy = table.numbers("total_flux"), table.numbers("total_flux_err")
        err_njy = err_njy if note(table.heading("total_flux_err")) else err_njy * table.scale("total_flux")
        return np.where(flux_njy > 0, flux_njy, np.nan), np.where(err_njy > 0, err_njy, np.nan)

    def _mags(self, name: str) -> tuple[Floats, Floats]:
        """As fluxes, NaN for a sentinel or a limit. Unlike ZTF's, such a limit says only that the star was not seen."""
        table = self._table
        mag = table.numbers(name, _magnitudes)
        mag_err = table.numbers("mag_err" if name == "mag" else "corrected_err")
        self._lacks_error, self._has_error = ~(mag_err >= 0), (mag_err > 0) & (mag_err <= _MAX_MAG_ERR)
        is_limit = mag_err > _MAX_MAG_ERR
        for limit in table.names.intersection(LIMITS):
            is_limit |= table.numbers(limit, _any_numbers) == mag
        lowest_mag = _MAG_RANGE[0] if name == "mag" else 0  # ALeRCE's sentinel
        is_given = (mag > lowest_mag) & (mag < _MAG_RANGE[1])
        if 2 * (is_given & (mag > _FAR_FROM_ZERO_MAG)).sum() > (is_given & (mag != 0)).sum():
            is_given &= mag != 0
        flux_njy = np.where(is_given & ~is_limit, mag_to_njy(mag), np.nan)
        return flux_njy, np.where(mag_err > 0, flux_njy * mag_err / MAG_PER_RELATIVE_FLUX, np.nan)


def _is_flagged(table: Columns) -> Bools:
    is_flagged: Bools = np.abs(table.numbers("catflags")) > 0
    is_flagged |= table.numbers("detected", _FLAGS) == 0
    is_flagged |= table.numbers("status", _says_limit) == 1
    for name in table.names.intersection(LIMITS):
        is_flagged |= table.numbers(name, _marks_limit) == 1
    return is_flagged


def _clocks(table: Columns, is_measured: Bools) -> Iterator[_Clock]:
    """Each kind of time in the table, best first, until one serves every row."""
    given = [name for name in TIMES if name in table]
    for (time_system, is_tai), names in map_reduce(given, partial(_kind_of_time, table)).items():
        view = Columns(table.frame)
        mjd = _mjd(view, names)
        if (misses := is_measured & np.isnan(mjd)).any():
            misses &= np.isfinite([table.numbers(name, _any_numbers) for name in given]).any(axis=0)
        yield _Clock(view, mjd - tai_minus_utc_s(mjd) / DAY_S if is_tai else mjd, time_system, misses)
        if not misses.any():
            return


def _kind_of_time(table: Columns, name: str) -> tuple[TimeSystem, bool]:
    """And whether it is TAI."""
    said, is_tai = f"{name} {note(table.heading(name))}".lower(), "tai" in table.heading(name).lower()
    return "BJD_TDB" if re.search("bm?jd|bary", said) else "HJD" if re.search("hm?jd|hel", said) else "JD_UTC", is_tai


def _mjd(table: Columns, names: Iterable[str]) -> Floats:
    """For each row, from the first of these columns in which it has a time."""
    mjd = np.full(len(table.frame), np.nan)
    for name in names:
        if name in table and (is_blank := np.isnan(mjd)).any():
            times = np.where(is_blank, table.numbers(name, _times), np.nan)
            if "m" not in name:
                table.mark(name, times <= MJD_ZERO_JD, "is a shortened Julian date: add its offset, or name it mjd")
            times[times > MJD_ZERO_JD] -= MJD_ZERO_JD
            table.mark(name, np.abs(times) > _MAX_MJD, "is neither a Julian date nor an MJD")
            mjd = _or_else(mjd, times)
    return mjd


def _bands(table: Columns) -> tuple[Ints, Texts]:
    """For each row an index into the names."""
    if "band" not in table:
        return np.zeros(len(table.frame), int), np.array([""])
    index, spelt = pd.factorize(texts(table.frame["band"]))
    table.mark("band", (spelt.str.len() > MAX_BAND_LENGTH)[index], "is too long for a band")
    known = _ZTF_BANDS if spelling(table.heading("band")) in ("fid", "filtercode", "filterid") else {}
    names = [known.get(name.removesuffix(".0"), name) if len(name) <= MAX_BAND_LENGTH else "" for name in spelt]
    return index, np.array(names, str)


def _first_period(periods_days: Floats) -> float | None:
    given = periods_days[(periods_days > 0) & (periods_days < np.inf)]
    return float(given[0]) if given.size else None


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
