"""Lasair's full Rubin alerts: JSON, in which `alert` holds Rubin's rows, the alert's own among the detections."""

from typing import Any

from rochelobe.schemas.alerts import rubin
from rochelobe.schemas.alerts.alert import Layout
from rochelobe.schemas.errors import UnreadableError

_REMEDY = "choose the full alert in the filter's settings, and select diaObjectId"


def _as_rubin_alert(message: dict[str, Any]) -> dict[str, Any]:
    alert = message.get("alert")
    if not isinstance(alert, dict):
        if "objectId" in message:
            raise UnreadableError("Lasair's ZTF stream has no photometry: take ZTF's alerts from Babamul or Fink")
        raise UnreadableError(f"Lasair's message has only the columns that its filter selects: {_REMEDY}")
    listed = alert.get("diaSourcesList")
    sources = [row for row in listed if isinstance(row, dict)] if isinstance(listed, list) else []
    dated = [row for row in sources if isinstance(mjd := row.get("midpointMjdTai"), int | float) and mjd > 0]
    if not dated:
        raise UnreadableError("Lasair's alert has no row with a time in its diaSourcesList")
    own = max(dated, key=lambda row: row["midpointMjdTai"])
    if not any("scienceFlux" in row for row in sources):
        raise UnreadableError(f"Lasair's lite light curve has differences only, and no total flux: {_REMEDY}")
    return {
        "diaSource": {"scienceFlux": None, "dec": own.get("decl")} | own,  # `dec` is a reserved word in its database
        "diaObject": message if message.get("diaObjectId") else alert.get("diaObject"),
        "prvDiaSources": sources,
        "prvDiaForcedSources": alert.get("diaForcedSourcesList"),
    }


# Lasair stamps every message with UTC, so those without photometry can be told what they lack.
LAYOUTS = tuple(
    Layout("Lasair's alert", (telltale,), rubin.WANTED, rubin.read_alert, unwrap_json=_as_rubin_alert)
    for telltale in ("alert.diaSourcesList", "UTC")
)
