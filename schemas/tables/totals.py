"""Light curves from a table that gives each star's whole brightness."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rochelobe.schemas.arrays import Bools, Floats, Ints, Texts
from rochelobe.schemas.astro.times import DAY_S, barycentric_mjd
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, LightCurve, mag_to_njy
from rochelobe.schemas.tables.clocks import MAX_MJD, best_times
from rochelobe.schemas.tables.columns import FLAGS, NO, Columns, Parsed
from rochelobe.schemas.tables.frames import BLANKS, factorized, numbers, texts
from rochelobe.schemas.tables.headings import note, spelling
from rochelobe.schemas.tables.layouts import REJECTED, Layout
from rochelobe.schemas.tables.names import DETECTIONS, LIMITS, ORIGINS, STATUSES, ZTF_BANDS
from rochelobe.schemas.tables.objects import Objects

MAX_BAND_LENGTH = 40
MAG_RANGE = (-30, 50)  # beyond it lie the sentinels, such as 99.999

_ROWS_AT_ONCE = 1 << 16
_MAX_MAG_ERR = 9  # and so here, where they mark limits
_MAX_SENTINELS = 5  # more different values beyond the range are measurements, and so no magnitudes
_FAR_FROM_ZERO_MAG = 5  # if most magnitudes are fainter, they are not differential, and a zero stands for a blank
_MAX_NEGATIVE_SHARES = {0: 0.1, 5: 0.02}  # of total fluxes, by the sigmas that they lie below zero


def totals_reader(
    table: Columns, stars: Objects, brightnesses: Sequence[str], layout: Layout
) -> Callable[[int], LightCurve]:
    band_index, band_names = _bands(table)
    flux_njy, err_njy, source = _brightness(table, brightnesses)
    is_trusted = np.isfinite(flux_njy) & ~_is_flagged(table)
    is_measured = is_trusted & (flux_njy > 0)
    if (is_marked := err_njy < 0).any():  # as a limit, if other rows of its star and band have errors
        series = stars.index * len(band_names) + band_index
        is_measured &= ~(is_marked & np.isin(series, series[err_njy > 0]))
    for sigmas, share in _MAX_NEGATIVE_SHARES.items() if layout.may_hold_differences else ():
        is_negative = is_trusted & (flux_njy <= -sigmas * np.nan_to_num(err_njy))
        is_negative &= (stars.count(is_negative) > np.maximum(1, share * stars.count(is_trusted)))[stars.index]
        table.mark("total_flux", is_negative, f"and others are negative differences: {layout.name} must give totals")
    mjd, systems = best_times(table, stars, is_measured)
    mjd += layout.half_exposure_s / DAY_S
    is_usable = is_measured & np.isfinite(mjd)
    n_left_out = stars.count(~is_usable)
    bounds, left_out = [0, *np.cumsum(stars.sizes - n_left_out).tolist()], n_left_out.tolist()
    is_as_given = is_usable.all() and stars.is_in_order
    kept = slice(None) if is_as_given else stars.order[is_usable[stars.order]]
    err_njy[err_njy <= 0] = np.nan
    times, band, fluxes, errors = mjd[kept], band_names[band_index[kept]], flux_njy[kept], err_njy[kept]
    is_limit = np.zeros(len(times), bool)
    groups = None if (origins := _zero_point_groups(table, source)) is None else origins[kept]
    periods_days = given_periods(table, stars)
    ras_deg, decs_deg = _latest_positions(table, stars, mjd)
    if (is_moved := ~np.isnan(ras_deg) & (systems == "JD_UTC")).any():
        owners = stars.index[kept]
        is_dated = is_moved[owners] & (np.abs(times) <= MAX_MJD)  # the rest are faults
        for rows in np.array_split(np.flatnonzero(is_dated), 1 + len(owners) // _ROWS_AT_ONCE):
            times[rows] = barycentric_mjd(times[rows], ras_deg[owners[rows]], decs_deg[owners[rows]])
        systems[is_moved] = "BJD_TDB"
    ra_deg, dec_deg = (np.ma.masked_invalid(angles).tolist() for angles in (ras_deg, decs_deg))

    def read(star: int) -> LightCurve:
        if table.has_faults:
            table.check(stars.rows(star))
        at, group = slice(bounds[star], bounds[star + 1]), None
        if groups is not None and (groups[at] != groups[at][:1]).any():
            group = np.unique(groups[at], return_inverse=True)[1]
        return LightCurve(
            stars.names[star],
            times[at],
            band[at],
            fluxes[at],
            errors[at],
            is_limit[at],
            systems[star],
            ra_deg=ra_deg[star],
            dec_deg=dec_deg[star],
            period_days=periods_days[star],
            zero_point_group=group,
            n_rows_left_out=left_out[star],
        )

    return read


def _latest_positions(table: Columns, stars: Objects, mjd: Floats) -> tuple[Floats, Floats]:
    ra_deg, dec_deg = table.positions
    latest = stars.last(np.flatnonzero(~np.isnan(ra_deg)), mjd)
    return np.where(latest < 0, np.nan, ra_deg[latest]), np.where(latest < 0, np.nan, dec_deg[latest])


def given_periods(table: Columns, stars: Objects) -> list[float | None]:
    if "period_days" not in table:
        return [None] * len(stars.names)
    periods_days = table.numbers("period_days")
    firsts = pd.Series(periods_days).where((periods_days > 0) & (periods_days < np.inf)).groupby(stars.index).first()
    return [period if period > 0 else None for period in firsts.tolist()]


def _brightness(table: Columns, names: Sequence[str]) -> tuple[Floats, Floats, Ints]:
    """Flux and error in nJy, from the first of these columns that a row fills, and which that is."""
    flux_njy, err_njy = _fluxes(table) if names[0] == "total_flux" else _mags(table, names[0])
    if len(names) == 1 or not (is_blank := texts(table.frame[names[0]]).str.lower().isin(BLANKS).to_numpy()).any():
        return flux_njy, err_njy, np.zeros(len(flux_njy), np.int8)
    other_njy, other_err_njy, source = _brightness(table, names[1:])
    return np.where(is_blank, other_njy, flux_njy), np.where(is_blank, other_err_njy, err_njy), is_blank * (source + 1)


def _fluxes(table: Columns) -> tuple[Floats, Floats]:
    flux_njy, name = table.numbers("total_flux"), "total_flux_err"
    if name not in table and "mag_err" in table:
        if "mag" in table or "m" in spelling(heading := table.heading("mag_err")) or "mag" in note(heading):
            return flux_njy, flux_njy * table.numbers("mag_err") / MAG_PER_RELATIVE_FLUX
        # A plain "error" belongs to the only brightness.
        table = Columns(table.frame.rename(columns={"mag_err": name}))
        table.frame.attrs[name] = heading
    return flux_njy, table.numbers(name) * (1 if note(table.heading(name)) else table.scale("total_flux"))


def _mags(table: Columns, name: str) -> tuple[Floats, Floats]:
    """As fluxes, NaN for a sentinel or a limit. Unlike ZTF's, such a limit says only that the star was not seen."""
    mag = table.numbers(name, _magnitudes)
    mag_err = table.numbers("mag_err" if name == "mag" else "corrected_err")
    is_limit = mag_err > _MAX_MAG_ERR
    for limit in table.names.intersection(LIMITS):
        is_limit |= numbers(table.frame[limit])[0] == mag
    if name == "mag" and len(np.unique(mag[is_flux := mag >= MAG_RANGE[1]])) > _MAX_SENTINELS:
        is_flux &= ~np.isin(np.floor(mag), (99, 100, 999, 9999))
        table.mark(name, is_flux, "is no magnitude: put fluxes in a column named total_flux")
    is_given = (mag > (MAG_RANGE[0] if name == "mag" else 0)) & (mag < MAG_RANGE[1])  # zero is ALeRCE's sentinel
    if 2 * (is_given & (mag > _FAR_FROM_ZERO_MAG)).sum() > (is_given & (mag != 0)).sum():
        is_given &= mag != 0
    flux_njy = mag_to_njy(mag)
    flux_njy[~is_given | is_limit] = np.nan
    if name == "mag" and "mag_err" not in table and {"total_flux", "total_flux_err"} <= table.names:
        other_njy, other_err_njy = _fluxes(table)
        return flux_njy, flux_njy * np.abs(other_err_njy / other_njy)
    return flux_njy, flux_njy * mag_err / MAG_PER_RELATIVE_FLUX


def _is_flagged(table: Columns) -> Bools:
    is_flagged = np.zeros(len(table.frame), bool)
    for name in table.names:
        if name == REJECTED:
            is_flagged |= table.numbers(name, FLAGS) == 1
        elif name == "catflags":
            is_flagged |= np.abs(table.numbers(name)) > 0
        elif name in DETECTIONS:
            is_flagged |= table.numbers(name, FLAGS) == 0
        elif name in STATUSES.values():
            index, words = factorized(table.frame[name])
            is_flagged |= words.str.contains(r"(?:^|[ _]|up)lim|upper|non.?det|^(?:ul|[<>])$", case=False)[index]
        elif name in LIMITS:  # a word that is neither yes nor no may well mean a limit
            values, is_word = numbers(table.frame[name])
            is_flagged |= (values == 1) | (is_word & ~texts(table.frame[name]).str.lower().isin(NO).to_numpy())
    return is_flagged


def _bands(table: Columns) -> tuple[Ints, Texts]:
    """For each row an index into the names."""
    if "band" not in table:
        return np.zeros(len(table.frame), int), np.array([""])
    index, spelt = factorized(table.frame["band"])
    table.mark("band", (spelt.str.len() > MAX_BAND_LENGTH)[index], "is too long for a band")
    known = ZTF_BANDS if spelling(table.heading("band")) in ("fid", "filtercode", "filterid") else {}
    names = [known.get(name.removesuffix(".0"), name) if len(name) <= MAX_BAND_LENGTH else "" for name in spelt]
    return index.astype(np.min_scalar_type(len(names))), np.array(names, str)


def _zero_point_groups(table: Columns, source: Ints) -> Ints | None:
    """Fluxes may be on another scale than the magnitudes beside them."""
    origins = {name: factorized(table.frame[name])[0] for name in (*ORIGINS, "oid") if name in table.frame}
    if not origins:
        return source if source.any() else None
    return np.asarray(pd.DataFrame(origins | {"": source}).groupby([*origins, ""]).ngroup(), int)


def _magnitudes(column: "pd.Series[Any]") -> Parsed:
    """A limit such as <17.5 is blank, and a colon after a value marks it as doubtful."""
    values, is_invalid = numbers(column)
    if is_invalid.any():
        values, is_invalid = numbers(texts(column).str.replace("^[<>≤≥].*|:$", "", regex=True))
    return values, is_invalid
