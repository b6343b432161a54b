"""ZTF alerts of schemas 1.7 to 4.02: differences from a reference image, turned into total flux."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rochelobe.schemas.alerts.alert import Alert, checked_id, checked_position
from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.avro.projection import Record, Wanted, text_code
from rochelobe.schemas.history import BANDS, EpochKind, Epochs, Measurements, pack_epochs
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD, mag_to_njy

MAX_REFERENCE_DISTANCE = 1.4  # pixels, or arcsec in forced photometry; a pixel is 1.01 arcsec
MAX_ASTEROID_DISTANCE_ARCSEC = 5
USUAL_EXPOSURE_S = 30

_BAND_OF_FID = {1: "g", 2: "r", 3: "i"}
_MISSING_FORCED_FLUX = -99999

# Schema 3.5 keeps forced photometry in prv_candidates, so a row's kind follows from its columns, not its table.
WANTED = Wanted(
    values=("objectId", "candid"),
    tables=("candidate", "prv_candidates", "fp_hists"),
    columns=(
        *("jd", "fid", "exptime", "field", "ra", "dec", "ssdistnr", "magnr", "distnr"),
        *("magpsf", "sigmapsf", "isdiffpos", "diffmaglim"),
        *("forcediffimflux", "forcediffimfluxunc", "magzpsci", "procstatus"),
    ),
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
        has_reference_source=bool(_on_reference_source(own)),
        record=record,
        read_epochs=_epochs_of,
    )


def _epochs_of(record: Record) -> Epochs:
    return read_epochs(record.columns)


@np.errstate(all="ignore")
def read_epochs(rows: Mapping[str, Floats]) -> Epochs:
    """Detections, limits and forced photometry from the WANTED columns."""
    is_detection = ~np.isnan(rows["magpsf"])
    has_forced_flux = _is_text(rows["procstatus"], "0", "56") & (rows["forcediffimflux"] != _MISSING_FORCED_FLUX)
    is_limit = ~is_detection & np.isnan(rows["procstatus"])

    sign = _is_text(rows["isdiffpos"], "t", "1").astype(float) - _is_text(rows["isdiffpos"], "f", "0")
    detected_njy = np.where(sign, _njy(rows["magpsf"]), np.nan)
    count_njy = _njy(rows["magzpsci"])
    difference_njy = np.where(is_detection, sign * detected_njy, rows["forcediffimflux"] * count_njy)
    # The reference's own error is left out: it moves every epoch alike, and so does not blur a fold.
    error_njy = np.where(
        is_detection, detected_njy * rows["sigmapsf"] / MAG_PER_RELATIVE_FLUX, rows["forcediffimfluxunc"] * count_njy
    )
    reference_njy = np.where(is_limit, np.nan, _njy(rows["magnr"]))
    bound_njy = _njy(rows["diffmaglim"])
    is_measured = (is_detection | has_forced_flux) & _on_reference_source(rows) & ~_on_asteroid(rows)

    band = np.full(len(sign), np.nan)
    for fid, name in _BAND_OF_FID.items():
        band[rows["fid"] == fid] = BANDS.index(name)
    return pack_epochs(
        keep=is_measured | (is_limit & (bound_njy > 0)),
        mjd=rows["jd"] - MJD_ZERO_JD,
        band=band,
        kind=np.where(
            is_detection, int(EpochKind.DETECTION), np.where(is_limit, int(EpochKind.LIMIT), int(EpochKind.FORCED))
        ),
        flux_njy=reference_njy + difference_njy,
        error_njy=np.where(is_limit, bound_njy, error_njy),
        reference_njy=reference_njy,
        exposure_s=rows["exptime"],
        field=rows["field"],
    )


def times_and_fluxes(measured: Measurements) -> tuple[Floats, Floats]:
    """ZTF dates the start of an exposure, and a limit stands for the flux of the reference."""
    mjd = measured.mjd + np.where(measured.exposure_s, measured.exposure_s, USUAL_EXPOSURE_S) / 2 / DAY_S
    references_njy = _borrowed_references(mjd, measured.band, measured.field, measured.reference_njy, measured.is_limit)
    return mjd, np.where(measured.is_limit, references_njy, measured.flux_njy)


def _borrowed_references(mjd: Floats, band: Ints, field: Ints, reference_njy: Floats, is_limit: Bools) -> Floats:
    """For each epoch, the reference flux nearest in time in its band, from its own field if that has one.

    Each field has its own reference image, and they are rebuilt now and then.
    """
    borrowed = np.full(len(mjd), np.nan)
    lends = ~is_limit & np.isfinite(reference_njy)
    for group in (band, band + len(BANDS) * field.astype(int)):
        for value in np.unique(group[lends]):
            members = group == value
            lenders = np.flatnonzero(members & lends)
            halfway_mjd = (mjd[lenders[1:]] + mjd[lenders[:-1]]) / 2
            borrowed[members] = reference_njy[lenders[np.searchsorted(halfway_mjd, mjd[members])]]
    return borrowed


def _njy(mag: Floats) -> Floats:
    """NaN for the sentinels: -999, zero and 99."""
    return np.where((mag > 0) & (mag < 50), mag_to_njy(mag), np.nan)


def _is_text(column: Floats, one: str, other: str) -> Bools:
    matches: Bools = (column == text_code(one)) | (column == text_code(other))
    return matches


def _on_reference_source(rows: Mapping[str, Any]) -> Any:
    """`magnr` belongs to the nearest source, which may be another star. An unknown distance is accepted."""
    return (rows["magnr"] > 0) & np.logical_not((rows["distnr"] < 0) | (rows["distnr"] > MAX_REFERENCE_DISTANCE))


def _on_asteroid(rows: Mapping[str, Any]) -> Any:
    return (rows["ssdistnr"] >= 0) & (rows["ssdistnr"] <= MAX_ASTEROID_DISTANCE_ARCSEC)
