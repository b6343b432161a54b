"""ZTF alerts of schemas 1.7 to 4.02: differences from a reference image, turned into total flux."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rochelobe.schemas.alerts.alert import Alert, Layout, Totals, checked_id, checked_position, nearest_lenders
from rochelobe.schemas.arrays import Floats, Ints
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.avro.projection import Record, Wanted, text_code
from rochelobe.schemas.history import BANDS, EpochKind, Epochs, Measurements, measured_kind, pack_epochs
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD, mag_to_njy

MAX_REFERENCE_DISTANCE = 1.4  # pixels, or arcsec in forced photometry; a pixel is 1.01 arcsec
MAX_ASTEROID_DISTANCE_ARCSEC = 5
USUAL_EXPOSURE_S = 30

_BAND_OF_FID = {1: "g", 2: "r", 3: "i"}
_BRIGHTER, _FAINTER = (text_code("t"), text_code("1")), (text_code("f"), text_code("0"))
_FIELDS = 1 << 16  # that an epoch can hold
_MISSING_FORCED_FLUX = -99999
_SAME_REFERENCE_SHARE = 0.01  # one reference repeats its magnitude, but exports round it

# Schema 3.5 keeps forced photometry in prv_candidates, so a row's kind follows from its columns, not its table.
WANTED = Wanted(
    values=("objectId", "candid"),
    tables=("candidate", "prv_candidates", "fp_hists"),
    columns=(
        *("jd", "fid", "exptime", "field", "ra", "dec", "ssdistnr", "magnr", "distnr"),
        *("magpsf", "sigmapsf", "isdiffpos", "diffmaglim"),
        *("forcediffimflux", "forcediffimfluxunc", "magzpsci", "procstatus"),
    ),
    texts=("isdiffpos", "procstatus"),
)


def read_alert(record: Record) -> Alert:
    own = record.own_row("candidate")
    return Alert(
        survey="ZTF",
        object_id=checked_id(record.values.get("objectId"), "objectId"),
        alert_id=checked_id(record.values.get("candid"), "candid"),
        position=checked_position(own["jd"] - MJD_ZERO_JD, own["ra"], own["dec"]),
        is_asteroid=bool(_on_asteroid(own)),
        has_total_flux=True,
        has_reference_source=bool(own["magnr"] > 0 and not _lacks_source(own)),
        is_brighter=bool(_is_any(own["isdiffpos"], _BRIGHTER)),
        record=record,
        read_epochs=_epochs_of,
    )


NEEDS = (*WANTED.values, *(f"candidate.{name}" for name in ("jd", "fid", "ra", "dec", "magpsf", "isdiffpos", "magnr")))
LAYOUT = Layout("a ZTF alert", NEEDS, WANTED, read_alert)


def _epochs_of(record: Record) -> Epochs:
    return read_epochs(record.columns)


@np.errstate(all="ignore")
def read_epochs(rows: Mapping[str, Floats]) -> Epochs:
    """Detections, limits and forced photometry from the WANTED columns."""
    is_detection = ~np.isnan(rows["magpsf"])
    has_forced_flux = (rows["procstatus"] == text_code("0")) & (rows["forcediffimflux"] != _MISSING_FORCED_FLUX)
    is_limit = ~is_detection & np.isnan(rows["procstatus"])

    sign = _is_any(rows["isdiffpos"], _BRIGHTER).astype(float) - _is_any(rows["isdiffpos"], _FAINTER)
    detected_njy = np.where(sign, _njy(rows["magpsf"]), np.nan)
    count_njy = _njy(rows["magzpsci"])
    difference_njy = np.where(is_detection, sign * detected_njy, rows["forcediffimflux"] * count_njy)
    # The reference's own error is left out: it moves every epoch alike, and so does not blur a fold.
    error_njy = np.where(
        is_detection, detected_njy * rows["sigmapsf"] / MAG_PER_RELATIVE_FLUX, rows["forcediffimfluxunc"] * count_njy
    )
    reference_njy = np.where(is_limit, np.nan, np.where(_lacks_source(rows), 0, _njy(rows["magnr"])))
    has_total = reference_njy > 0
    bound_njy = _njy(rows["diffmaglim"])

    band = np.full(len(sign), np.nan)
    for fid, name in _BAND_OF_FID.items():
        band[rows["fid"] == fid] = BANDS.index(name)
    return pack_epochs(
        keep=((is_detection | has_forced_flux) & ~_on_asteroid(rows)) | (is_limit & (bound_njy > 0)),
        mjd=rows["jd"] - MJD_ZERO_JD,
        band=band,
        kind=np.where(is_limit, int(EpochKind.LIMIT), measured_kind(is_detection, has_total)),
        flux_njy=np.where(has_total, reference_njy + difference_njy, difference_njy),
        error_njy=np.where(is_limit, bound_njy, error_njy),
        reference_njy=reference_njy,
        exposure_s=rows["exptime"],
        field=rows["field"],
    )


def totals(measured: Measurements, star: Ints) -> Totals:
    """ZTF dates the start of an exposure. A limit, or a difference alone, borrows the reference of a neighbour.

    That is the nearest in its band that knows the reference, from its own field if that has one. Each field has its own
    reference image, and they are rebuilt now and then.
    """
    mjd = measured.mjd + np.where(measured.exposure_s, measured.exposure_s, USUAL_EXPOSURE_S) / 2 / DAY_S
    lends = measured.reference_njy > 0
    in_band = nearest_lenders(measured.mjd, lends, star * len(BANDS) + measured.band)
    in_field = nearest_lenders(measured.mjd, lends, _image(star, measured.field, measured.band))
    lender = np.where((measured.field > 0) & (in_field >= 0), in_field, in_band)
    is_known = (lender >= 0) & (measured.reference_njy != 0)
    reference_njy = np.where(is_known, measured.reference_njy[lender], np.nan)
    flux_njy = np.where(measured.total_njy > 0, measured.total_njy, reference_njy + measured.difference_njy)
    image = _image(
        star, np.where(measured.field, measured.field, measured.field[lender] * (lender >= 0)), measured.band
    )
    order = np.lexsort((reference_njy, image))
    is_another = (np.diff(image[order]) != 0) | (np.diff(np.log(reference_njy[order])) > _SAME_REFERENCE_SHARE)
    group = np.zeros(len(mjd), int)
    group[order[1:]] = is_another.cumsum()
    return Totals(mjd, flux_njy, group)


def _image(star: Ints, field: Ints, band: Ints) -> Ints:
    return (star * _FIELDS + field) * len(BANDS) + band


def _njy(mag: Floats) -> Floats:
    """NaN for the sentinels: -999, zero and 99."""
    flux_njy, (known,) = np.full(len(mag), np.nan), ((mag > 0) & (mag < 50)).nonzero()
    flux_njy[known] = mag_to_njy(mag[known])  # a power that overflows, or is NaN, takes far longer
    return flux_njy


def _is_any(column: Any, codes: tuple[int, int]) -> Any:
    return (column == codes[0]) | (column == codes[1])


def _lacks_source(rows: Mapping[str, Any]) -> Any:
    """`magnr` belongs to the nearest source, which may be another star. An unknown distance is accepted."""
    return (rows["magnr"] <= 0) | (rows["distnr"] < 0) | (rows["distnr"] > MAX_REFERENCE_DISTANCE)


def _on_asteroid(rows: Mapping[str, Any]) -> Any:
    return (rows["ssdistnr"] >= 0) & (rows["ssdistnr"] <= MAX_ASTEROID_DISTANCE_ARCSEC)
