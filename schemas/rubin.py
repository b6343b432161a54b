"""Rubin alerts. From schema 8.0 on, `scienceFlux` is the total flux; 7.x has none."""

from collections.abc import Mapping

import numpy as np

from rochelobe.schemas.alert import Alert, checked_id, checked_position
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.avro_projection import Record, Wanted, text_code
from rochelobe.schemas.history import BANDS, Epochs, Kind, pack_epochs

MIN_TEMPLATE_SIGMAS = 3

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
    kind = np.where(table == WANTED.tables.index("prvDiaForcedSources"), int(Kind.FORCED), int(Kind.DETECTION))
    for name in (*_FLAGS, "timeWithdrawnMjdTai"):
        kind[rows[name] > 0] = Kind.VOID
    return pack_epochs(
        keep=np.ones(len(table), bool),
        mjd=rows["midpointMjdTai"],
        band=band,
        kind=kind,
        flux_njy=rows["scienceFlux"],
        error_njy=rows["scienceFluxErr"],
        reference_njy=rows["scienceFlux"] - rows["psfFlux"],
    )
