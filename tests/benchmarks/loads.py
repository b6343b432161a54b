"""Nights of alerts made of real packets, cutouts and all, that carry real light curves."""

import io
import itertools
import json
from dataclasses import dataclass

import fastavro
import numpy as np
import pandas as pd

from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD, mag_to_njy, njy_to_mag
from tests.benchmarks.services import DATA
from tests.support.alerts import schemaless

NIGHTS = 30
EPOCHS_A_NIGHT = 2
STORED_EPOCHS = (80, 200)
MIN_STORED_NIGHTS = 25  # or our gate would spare us searches that the plain pipeline makes
ZTF_ROWS = 20  # of history and again of forced photometry, as in the real packets
ZTF_VARIABLE = "ZTF18v"  # begins the id of each
RUBIN_VISITS = 80
RUBIN_SCHEMA_ID = 1000
RUBIN_SCHEMA_FILE = DATA / "alerts/files/schemas/joined/lsst-10.0.avsc"


@dataclass
class Load:
    past: list[list[bytes]]  # histories up to the first night, in two steps so that searches fall due at random
    nights: list[list[bytes]]


def real_curves(count, rng, span_days):
    """Variable stars from the training split: (mjd, flux in nJy, its error) at 16th magnitude.

    They are Catalina's, over several years; or, with `span_days`, that much of ASAS's where it is best observed.
    """
    played = NIGHTS * EPOCHS_A_NIGHT
    stars = pd.read_parquet(DATA / "lightcurves/objects.parquet").query("split == 'train' and label != 'constant'")
    wanted = [("object_id", "in", list(stars.object_id[stars.survey == ("ASAS-3" if span_days else "Catalina")]))]
    table = pd.read_parquet(DATA / "lightcurves/photometry.parquet", filters=wanted).sort_values("mjd")
    curves = [_best_observed(rows, span_days or np.inf) for _, rows in table.groupby("object_id", observed=True)]
    curves = [rows for rows in curves if len(rows) >= STORED_EPOCHS[0 if span_days else 1] + played]
    stored = (rows.mjd.iloc[-STORED_EPOCHS[0] - played : -played] for rows in curves)  # at the least
    curves = [rows for rows, mjd in zip(curves, stored, strict=True) if mjd.round().nunique() >= MIN_STORED_NIGHTS]
    assert len(curves) >= count
    for index in rng.permutation(len(curves))[:count]:
        rows = curves[index].iloc[-rng.integers(*STORED_EPOCHS) - played :]
        flux_njy = mag_to_njy(rows.mag.to_numpy(float) - rows.mag.median() + 16)
        yield rows.mjd.to_numpy() + 4000, flux_njy, flux_njy * rows.mag_err.to_numpy(float) / MAG_PER_RELATIVE_FLUX


def _best_observed(rows, span_days):
    ends = rows.mjd.searchsorted(rows.mjd + span_days)
    start = np.argmax(ends - np.arange(len(rows)))
    return rows.iloc[start : ends[start]]


def _load(n_stars, span_days, epochs_of, alert, others, others_per_star):
    rng = np.random.default_rng(0)
    load = Load([[], []], [[] for _ in range(NIGHTS)])
    for number, curve in enumerate(real_curves(n_stars, rng, span_days), 1):
        epochs = epochs_of(*curve)
        stored = len(epochs) - NIGHTS * EPOCHS_A_NIGHT
        for step, end in zip(load.past, (int(stored / rng.uniform(1, 1.2)), stored), strict=True):
            step.append(alert(number, epochs[:end], whole=True))
        for night, alerts in enumerate(load.nights, 1):
            alerts.append(alert(number, epochs[: stored + night * EPOCHS_A_NIGHT], whole=False))
    for alerts in load.nights:
        alerts += itertools.islice(others, round(others_per_star * n_stars))
        rng.shuffle(alerts)
    return load


def ztf_load(n_stars, span_days):
    """A third of the alerts on variable stars, 27% on other reference sources, and 40% on asteroids or nothing."""
    packets = [path.read_bytes() for path in sorted(DATA.glob("alerts/files/ztf/4.02/*.avro"))]
    records = [next(fastavro.reader(io.BytesIO(packet))) for packet in packets]
    schema = fastavro.parse_schema(fastavro.reader(io.BytesIO(packets[0])).writer_schema)
    model = max(records, key=lambda record: len(record["fp_hists"] or []))
    row = next(row for record in records for row in record["prv_candidates"] or [] if row["magpsf"])
    limit = next(row for record in records for row in record["prv_candidates"] or [] if not row["magpsf"])

    def write(record):
        fastavro.writer(stream := io.BytesIO(), schema, [record])
        return stream.getvalue()

    def epochs_of(mjd, flux_njy, error_njy):
        epochs = []
        for day, difference, error in zip(mjd, flux_njy - mag_to_njy(16.0) + 1e-3, error_njy, strict=True):
            when = {"jd": day + MJD_ZERO_JD, "fid": 1 + len(epochs) % 2, "field": 500}
            where = when | {"magnr": 16.0, "distnr": 0.2}
            seen = {"magpsf": njy_to_mag(abs(difference)), "isdiffpos": "ft"[int(difference > 0)], "ssdistnr": -999.0}
            detection = where | seen | {"sigmapsf": MAG_PER_RELATIVE_FLUX * error / abs(difference)}
            counts = {"forcediffimflux": difference, "forcediffimfluxunc": error, "magzpsci": 31.4, "procstatus": "0"}
            told = row | detection if abs(difference) > 5 * error else limit | when
            epochs.append((detection, told, model["fp_hists"][0] | where | counts))
        return epochs

    def alert(number, epochs, whole):
        _, history, forced = map(list, zip(*epochs[0 if whole else -ZTF_ROWS - 1 : -1], strict=True))
        parts = {"candidate": model["candidate"] | epochs[-1][0], "prv_candidates": history, "fp_hists": forced}
        return write(model | parts | {"objectId": f"{ZTF_VARIABLE}{number:06}"})

    kinds = [{"distnr": 0.3, "magnr": 15.0, "ssdistnr": -999.0}] * 2 + [{"ssdistnr": 1.0}] * 2 + [{"distnr": 6.0}]
    once = [write(_as_kind(record, kind) | {"objectId": "#" * 12}) for record in records for kind in kinds]
    others = (value.replace(b"#" * 12, b"ZTF26%07d" % number) for number, value in enumerate(itertools.cycle(once)))
    return _load(n_stars, span_days, epochs_of, alert, others, others_per_star=2)


def _as_kind(record, kind):
    """Its history takes the same reference magnitude, or the change would look like an outburst."""
    level = {"magnr": kind["magnr"]} if "magnr" in kind else {}
    tables = {
        name: record[name] and [row | level if (row["magnr"] or 0) > 0 else row for row in record[name]]
        for name in ("prv_candidates", "fp_hists")
    }
    return record | tables | {"candidate": record["candidate"] | kind}


class RubinPackets:
    """The largest real packet, filled with other visits."""

    def __init__(self):
        self._schema = fastavro.parse_schema(json.loads(RUBIN_SCHEMA_FILE.read_bytes()))
        packets = [path.read_bytes() for path in sorted(DATA.glob("alerts/files/rubin/real/v10.0_*.bin"))]
        self.model = fastavro.schemaless_reader(io.BytesIO(max(packets, key=len)[5:]), self._schema)

    def write(self, object_id, source, history=None, forced=None):
        named = {"diaObjectId": object_id}
        parts = {"diaSource": source | named, "diaObject": self.model["diaObject"] | named}
        parts |= {"prvDiaSources": history, "prvDiaForcedSources": forced}
        return b"\0" + RUBIN_SCHEMA_ID.to_bytes(4) + schemaless(self._schema, self.model | parts)

    def epochs_of(self, mjd, flux_njy, error_njy):
        epochs = []
        for day, flux, error in zip(mjd, flux_njy, error_njy, strict=True):
            fluxes = {
                "scienceFlux": flux,
                "scienceFluxErr": error,
                "psfFlux": flux - mag_to_njy(16.0),
                "psfFluxErr": error,
            }
            visit = fluxes | {"midpointMjdTai": day, "band": "griz"[len(epochs) % 4]}
            template = {"templateFlux": mag_to_njy(16.0)}
            epochs.append((self.model["diaSource"] | visit | template, self.model["prvDiaForcedSources"][0] | visit))
        return epochs

    def alert(self, object_id, epochs, whole):
        history, forced = map(list, zip(*epochs[0 if whole else -RUBIN_VISITS - 1 : -1], strict=True))
        return self.write(object_id, epochs[-1][0], history, forced)


def rubin_load(n_stars, span_days):
    """70% of the alerts on variable stars with 80 visits of history, and the rest on new sources."""
    packets = RubinPackets()
    others = (packets.write(number, packets.model["diaSource"]) for number in itertools.count(10**6))
    return _load(n_stars, span_days, packets.epochs_of, packets.alert, others, others_per_star=3 / 7)
