"""Rubin alerts. From schema 8.0 on, `scienceFlux` is the total flux; 7.x has none."""

from collections.abc import Mapping

import numpy as np

from rochelobe.schemas.alerts.alert import Alert, checked_id, checked_position
from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.times import DAY_S, tai_minus_utc_s
from rochelobe.schemas.avro.projection import Record, Wanted, text_code
from rochelobe.schemas.history import BANDS, EpochKind, Epochs, Measurements, pack_epochs

MIN_TEMPLATE_SIGMAS = 3

# A Rubin band is saturated if its implied template flux jumps by this much from one visit to the next.
_MAX_TEMPLATE_JUMP_SHARE = 0.03  # it is steady to 1 or 2% on fainter stars
_MAX_TEMPLATE_JUMP_SIGMAS = 3
_MIN_TEMPLATE_EPOCHS = 5
_FLAGS = (
    "forced_PsfFlux_flag",
    "pixelFlags_saturatedCenter",
    "pixelFlags_crCenter",
    "pixelFlags_nodataCenter",
    "pixelFlags_streakCenter",
)
WANTED = Wanted(
    values=(
        *("diaSource.diaSourceId", "diaSource.diaObjectId", "diaObject.diaObjectId", "diaSource.ssObjectId"),
        "diaSource.scienceFlux",
    ),
    tables=("diaSource", "prvDiaSources", "prvDiaForcedSources"),
    columns=(
        *("midpointMjdTai", "band", "ra", "dec", "timeWithdrawnMjdTai"),
        *("scienceFlux", "scienceFluxErr", "psfFlux", "templateFlux", "templateFluxErr"),
        *_FLAGS,
    ),
)


def read_alert(record: Record) -> Alert:
    own = record.own_row("diaSource")
    alert_id = checked_id(record.values.get("diaSource.diaSourceId"), "diaSourceId")
    # An absent id is null in the schema but 0 in real alerts.
    star_id = record.values.get("diaSource.diaObjectId") or record.values.get("diaObject.diaObjectId")
    asteroid_id = record.values.get("diaSource.ssObjectId")
    has_total_flux = "diaSource.scienceFlux" in record.values
    return Alert(
        survey="Rubin",
        object_id=checked_id(star_id or asteroid_id or None, "diaObjectId"),
        alert_id=alert_id,
        position=checked_position(own["midpointMjdTai"], own["ra"], own["dec"]) if has_total_flux else None,
        is_asteroid=not star_id,
        has_total_flux=has_total_flux,
        has_reference_source=not own["templateFlux"] < MIN_TEMPLATE_SIGMAS * own["templateFluxErr"],
        record=record,
        read_epochs=_epochs_of,
    )


def _epochs_of(record: Record) -> Epochs:
    return read_epochs(record.table, record.columns)


@np.errstate(all="ignore")
def read_epochs(table: Floats, rows: Mapping[str, Floats]) -> Epochs:
    band = np.full(len(table), np.nan)
    for index, name in enumerate(BANDS):
        band[rows["band"] == text_code(name)] = index
    kind = np.where(
        table == WANTED.tables.index("prvDiaForcedSources"), int(EpochKind.FORCED), int(EpochKind.DETECTION)
    )
    for name in (*_FLAGS, "timeWithdrawnMjdTai"):
        kind[rows[name] > 0] = EpochKind.VOID
    return pack_epochs(
        keep=np.ones(len(table), bool),
        mjd=rows["midpointMjdTai"],
        band=band,
        kind=kind,
        flux_njy=rows["scienceFlux"],
        error_njy=rows["scienceFluxErr"],
        reference_njy=rows["scienceFlux"] - rows["psfFlux"],
    )


def times_and_fluxes(measured: Measurements) -> tuple[Floats, Floats]:
    is_saturated = _saturated(measured.band, measured.flux_njy, measured.error_njy, measured.reference_njy)
    return measured.mjd - tai_minus_utc_s(measured.mjd) / DAY_S, np.where(is_saturated, np.nan, measured.flux_njy)


def _saturated(band: Ints, flux_njy: Floats, error_njy: Floats, template_njy: Floats) -> Bools:
    """Rubin's forced sources carry no flags, but total minus difference flux stays put unless the star saturates."""
    saturated = np.zeros(len(band), bool)
    for value in np.unique(band):
        known = (band == value) & (flux_njy > 0) & np.isfinite(template_njy + error_njy)
        if known.sum() >= _MIN_TEMPLATE_EPOCHS:
            allowed_njy = np.maximum(_MAX_TEMPLATE_JUMP_SHARE * flux_njy, _MAX_TEMPLATE_JUMP_SIGMAS * error_njy)
            saturated[band == value] = np.median(np.abs(np.diff(template_njy[known]))) > np.median(allowed_njy[known])
    return saturated
