"""The rows of a table as light curves: of total fluxes as they stand, or from the histories that alerts give."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rochelobe.schemas.alerts import rubin, ztf
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.avro.projection import text_code
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.history import BANDS, Epochs, History, Position, merge
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve, mag_to_njy, njy_to_mag
from rochelobe.schemas.tables.clocks import NEEDED_TIMES, read_mjd
from rochelobe.schemas.tables.columns import FLAGS, NO, YES, Columns, coded, or_else
from rochelobe.schemas.tables.frames import numbers
from rochelobe.schemas.tables.layouts import REJECTED, Layout
from rochelobe.schemas.tables.names import CORRECTED_MAGS, SIGNS_OF_DIFFERENCES, TIMES, ZTF_BANDS
from rochelobe.schemas.tables.objects import Objects
from rochelobe.schemas.tables.totals import MAG_RANGE, given_periods, totals_reader
from rochelobe.schemas.verdicts import Unusable

_ZTF_TIMES = ("jd", "mjd")
_RUBIN_TIMES = ("midpointMjdTai", "mjd")  # ALeRCE renames it
_ZTF_FLUXES = (  # any of these gives the total
    *({"isdiffpos", "magpsf", reference} for reference in ("magnr", *CORRECTED_MAGS)),
    {"isdiffpos", "mag", "mag_corr"},
    {"forcediffimflux", "magzpsci", "magnr"},
)
_NO_EPOCHS = {
    "ZTF": "no detection has a reference star (magnr, within 1.4 of distnr), a sign and a date from 1995 on",
    "Rubin": "no unflagged epoch has a positive scienceFlux and a date from 1995 on, or the star is saturated",
}

_ZTF_SPELLINGS = ZTF_BANDS | {prefix + band: band for prefix in ("", "ztf", "ztf_") for band in "gri"}
_FIDS = coded({spelt: 1 + "gri".index(band) for spelt, band in _ZTF_SPELLINGS.items()})
# ALeRCE numbers Rubin's bands, and has given u both 0 and 6.
_RUBIN_BANDS = coded({spelt: text_code(band) for n, band in enumerate(BANDS + "u") for spelt in (band, str(n))})
_SIGNS = coded(dict.fromkeys(YES, 1) | dict.fromkeys(NO, -1))
_PROCESSING = coded({"0": text_code("0")}, otherwise=text_code("bad"))
_IS_GIVEN = coded({}, otherwise=1)

Reader = Callable[[int], LightCurve | Unusable]  # from a star's number


def curve_reader(table: Columns, stars: Objects, layout: Layout) -> Reader:
    """Does for all rows at once whatever needs no knowledge of their star, since a table may hold millions of stars.

    Raises UnreadableError if the columns can give no total flux.
    """
    if not table.names & set(TIMES):
        heading = ascii(table.heading("time"))
        raise UnreadableError(f"{heading} does not say what times it holds: a light curve needs {NEEDED_TIMES}")
    is_ztf = "band" in table and table.names & set(_ZTF_TIMES) and any(map(table.names.issuperset, _ZTF_FLUXES))
    if {"scienceFlux", "band"} <= table.names and table.names & set(_RUBIN_TIMES):
        return _either_survey(table, stars) if is_ztf else _rubin_reader(table, stars)
    if is_ztf:
        return _ztf_reader(table, stars)
    has_differences = table.names & set(SIGNS_OF_DIFFERENCES)
    totals = ("total_flux", *CORRECTED_MAGS) if has_differences else ("mag", "total_flux", *CORRECTED_MAGS)
    if brightnesses := [name for name in totals if name in table]:
        return totals_reader(table, stars, brightnesses, layout)
    raise UnreadableError(_why_no_total_flux(table))


def _why_no_total_flux(table: Columns) -> str:
    if "scienceFlux" in table:
        return "a table of Rubin sources needs midpointMjdTai and band beside scienceFlux"
    if "psfFlux" in table:
        return (
            "psfFlux is a difference from the template, not the star's flux: export scienceFlux too "
            "or, from the forced sources of a data release, psfDiffFlux"
        )
    if "unforced_mag" in table:
        return "Lasair's unforced_mag is a difference from the reference: use the JSON from its API, which has magnr"
    if not table.names & {"mag", "magpsf", "forcediffimflux"}:
        return "it holds only limits: put them in one table with the detections, or give ALeRCE's zip file as it came"
    missing = ", ".join(name for name in ("magpsf", "isdiffpos", "magnr") if name not in table) or "fid and jd"
    advice = "; if mag is the star's total magnitude, keep only that" if "mag" in table else ""
    return f"it holds differences from a ZTF reference image, and a total flux also needs {missing}{advice}"


def _either_survey(table: Columns, stars: Objects) -> Reader:
    """Each survey has its own view of the cells, since a band that is valid in one is a fault in the other."""
    science_flux = table.numbers("scienceFlux")
    of_rubin, of_ztf = _rubin_reader(Columns(table.frame), stars), _ztf_reader(Columns(table.frame), stars)

    def read(star: int) -> LightCurve | Unusable:
        table.check(rows := stars.rows(star))
        return (of_rubin if np.isfinite(science_flux[rows]).any() else of_ztf)(star)

    return read


def _ztf_reader(table: Columns, stars: Objects) -> Reader:
    mjd = read_mjd(table, _ZTF_TIMES)
    special = ("jd", "fid", "ra", "dec", "isdiffpos", "procstatus")
    columns = {name: table.numbers(name) for name in ztf.WANTED.columns if name not in special}
    sign, status = table.numbers("isdiffpos", _SIGNS), table.numbers("procstatus", _PROCESSING)
    if "procstatus" not in table:  # Lasair hands out only the forced photometry that succeeded
        status = np.where(np.isfinite(columns["forcediffimflux"]), text_code("0"), np.nan)
    magpsf = columns["magpsf"]
    if "mag_corr" in table:  # ALeRCE's newer tables, forced photometry among them
        magpsf = or_else(magpsf, np.where(status == text_code("bad"), np.nan, table.numbers("mag")))
        columns["sigmapsf"] = or_else(columns["sigmapsf"], table.numbers("mag_err"))
    magpsf = np.where(np.isnan(sign) & (magpsf == columns["diffmaglim"]), np.nan, magpsf)  # Lasair repeats a limit
    columns |= {
        "jd": mjd + MJD_ZERO_JD,
        "fid": table.numbers("band", _FIDS),
        "magpsf": magpsf,
        "magnr": or_else(columns["magnr"], _implied_magnr(table, magpsf, sign)),
        # A measurement that has lost its value or its status is no limit.
        "diffmaglim": np.where(np.isfinite(columns["forcediffimflux"]), np.nan, columns["diffmaglim"]),
        "isdiffpos": np.select([sign > 0, sign < 0], [text_code("t"), text_code("f")], np.nan),
        "procstatus": status,
    }
    return _history_reader(table, stars, "ZTF", mjd, ztf.read_epochs(columns))


def _implied_magnr(table: Columns, magpsf: Floats, sign: Floats) -> Floats:
    """ALeRCE gives the total in place of the reference, but limits need the reference."""
    total_mag = or_else(*map(table.numbers, CORRECTED_MAGS))
    is_given = (total_mag > 0) & (total_mag < MAG_RANGE[1])
    return np.where(is_given, njy_to_mag(mag_to_njy(total_mag) - sign * mag_to_njy(magpsf)), np.nan)


def _rubin_reader(table: Columns, stars: Objects) -> Reader:
    mjd = read_mjd(table, _RUBIN_TIMES, "tai")
    columns = {
        name: table.numbers(name, FLAGS if "flag" in name.lower() else numbers)
        for name in rubin.WANTED.columns
        if name not in ("midpointMjdTai", "band", "ra", "dec")
    }
    columns |= {"midpointMjdTai": mjd, "band": table.numbers("band", _RUBIN_BANDS)}
    is_forced = table.numbers("diaForcedSourceId", _IS_GIVEN) == 1
    epochs = rubin.read_epochs(np.where(is_forced, rubin.WANTED.tables.index("prvDiaForcedSources"), 0.0), columns)
    return _history_reader(table, stars, "Rubin", mjd, epochs)


def _history_reader(table: Columns, stars: Objects, survey: str, mjd: Floats, epochs: Epochs) -> Reader:
    periods_days, is_rejected = given_periods(table, stars), table.numbers(REJECTED) == 1

    def read(star: int) -> LightCurve | Unusable:
        table.check(rows := stars.rows(star))
        position = table.position(rows[np.argsort(mjd[rows], kind="stable")])
        kept = epochs[rows[~is_rejected[rows]]]
        history = History(survey, stars.names[star], Position(0, *position) if position else None, kept)
        curve = light_curve(merge([history], max_epochs=len(rows)))
        if not len(curve):
            return Unusable(curve.object_id, _NO_EPOCHS[survey], is_fault=False)
        return replace(curve, period_days=periods_days[star], n_rows_left_out=len(rows) - len(curve))

    return read
