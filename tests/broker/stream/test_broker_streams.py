"""Each broker's stream, and the messages that once did harm, through Kafka and Redis."""

import io
import json
import time
from dataclasses import replace

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rochelobe.broker.kafka.dead_letters import list_dead_letters, redrive
from rochelobe.broker.stream import intake
from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.schemas.avro.container import split_blocks
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.spectrum_alert import encode_spectrum
from tests.support.alerts import (
    RUBIN_ID,
    RUBIN_SCHEMA,
    rubin_message,
    schemaless,
    simulated_spectrum,
    ztf_limit,
    ztf_message,
    ztf_row,
)
from tests.support.brokers import babamul_rubin, babamul_ztf, lasair_rubin, rubin_alerts
from tests.support.installation import take_in_full_batches, work_through
from tests.support.light_curves import CONTACT, as_alerts, observed

PERIOD_DAYS = 0.37
STAR = observed(CONTACT, PERIOD_DAYS, epochs=120, span_days=250)
RUBIN_KEY = json.dumps(RUBIN_SCHEMA).encode()


def ztf_star(name):
    return ztf_alerts(replace(as_alerts(STAR), object_id=name, ra_deg=150.0, dec_deg=20.0))


def fink_rubin(*alert):
    return rubin_message(*alert)[5:]


def job_of(site):
    job = f"ftransfer_lsst_{site.namespace}"
    site.create_topic(job)
    site.configure(streams=[*site.settings["streams"], {"name": "fink", "topics": [f"^{job}.*"]}])
    return job


def announce(site, job, schema):
    site.create_topic(f"{job}_schema")
    site.send([b"new_schema"], f"{job}_schema", key=schema)


def test_a_star_gets_one_verdict_and_one_history_whichever_way_it_comes(site):
    announce(site, job := job_of(site), RUBIN_KEY)
    through = {
        "ZTF": map(encode_ztf_alert, ztf_star("ZTF")),
        "babamul": map(babamul_ztf, ztf_star("babamul")),
        "both": (write(alert) for alert in ztf_star("both") for write in (babamul_ztf, encode_ztf_alert)),
        "1": (babamul_rubin(*alert) for alert in rubin_alerts(STAR, 1)),
        "2": (lasair_rubin(*alert) for alert in rubin_alerts(STAR, 2)),
        "4": (write(*alert) for alert in rubin_alerts(STAR, 4) for write in (babamul_rubin, lasair_rubin)),
    }
    site.send(values := [value for values in through.values() for value in values])
    site.send(transferred := [fink_rubin(*a) for star in (3, 4) for a in rubin_alerts(STAR, star)], job, key=job)
    with site.worker() as worker:
        take_in_full_batches(worker, len(values) + len(transferred) + 1)

    assert worker.outcomes == {"stored": len(values) + len(transferred), "schema": 1}
    entries, tags = site.entries(), site.latest_tags()
    assert entries.keys() == tags.keys() == {*through, "3"}
    for names in (("ZTF", "babamul", "both"), "1234"):
        assert len({len(entries[name].history.epochs) for name in names}) == 1
    for tag in tags.values():
        assert (tag["label"], tag["period_days"]) == ("over_contact", pytest.approx(PERIOD_DAYS, rel=1e-3))


def test_a_transfer_without_its_schema_is_a_dead_letter_until_that_comes(site, monkeypatch):
    monkeypatch.setattr("rochelobe.broker.fink_schemas._ASK_AGAIN_S", 1e-3)
    site.create_topic(job := f"ftransfer_lsst_{site.namespace}")
    site.configure(streams=[{"name": "fink", "topics": [job]}])
    with site.worker() as worker:
        site.feed(worker, [fink_rubin()], job, key=job)
        assert [f"{job}_schema" in letter["reason"] for letter in list_dead_letters(site.config)] == [True]
        announce(site, job, RUBIN_KEY)
        work_through(worker, redrive(site.config))
    assert site.histories().keys() == {str(RUBIN_ID)}


def test_finks_real_transfers_store_what_their_files_do(install, data):
    files = [(data.parent / f"cases/stream/fink_transfer_{name}.avro").read_bytes() for name in ("ztf", "rubin")]
    site, jobs = install(), []
    for number, file in enumerate(files):
        reader = fastavro.reader(io.BytesIO(file))
        jobs.append(job := f"fxmatch_{number}_{site.namespace}")
        site.create_topic(job)
        announce(site, job, reader.metadata["avro.schema"])
        site.send([schemaless(reader.writer_schema, record) for record in reader], job, key=job)
    site.configure(streams=[{"name": "fink", "topics": jobs}])
    with site.worker() as worker:
        work_through(worker, 38)
    with (other := install()).worker() as other_worker:
        other.feed(other_worker, [part for file in files for part in split_blocks(file)])
    assert worker.outcomes == other_worker.outcomes
    assert worker.outcomes["stored"] > 30
    assert site.histories() == other.histories()


def test_what_is_not_known_is_a_dead_letter_and_a_flood_wipes_nothing(site):
    tomorrow = 40588 + time.time() / 86400 + MJD_ZERO_JD
    flood = [ztf_limit(0, jd=tomorrow + second / 86400) for second in range(4000)]
    nothing = {"type": "array", "items": {"type": "fixed", "name": "z", "size": 0}}
    endless = RUBIN_SCHEMA | {"fields": [{"name": "first", "type": nothing}, *RUBIN_SCHEMA["fields"]]}
    with site.worker() as worker:
        site.feed(worker, [ztf_message(history=[ztf_row(-3.7 * night) for night in range(800)])])
        site.feed(worker, [ztf_message(ztf_row(jd=tomorrow - 1), flood), b'{"diaObjectId": 5, "UTC": "now"}'])
        site.feed(worker, [schemaless("long", 2**62)], key=json.dumps(endless))
    assert site.entries()["ZTF00test"].history.n_measurements == 801
    lasair, truncated = sorted(letter["reason"] for letter in list_dead_letters(site.config))
    assert "full alert" in lasair
    assert "truncated" in truncated


def test_a_batch_too_large_once_decoded_is_taken_in_parts(site, monkeypatch):
    spectrum, sizes = simulated_spectrum("cv"), []

    def take_in(*arguments):
        sizes.append(len((taken := intake.take_in(*arguments)).spectra))
        return taken

    monkeypatch.setattr(intake, "MAX_INTAKE_BYTES", 2 * (spectrum.flux.nbytes + spectrum.wavelength_angstrom.nbytes))
    monkeypatch.setattr("rochelobe.broker.stream.worker.take_in", take_in)
    values = [encode_spectrum(replace(spectrum, spectrum_id=str(number))) for number in range(9)]
    with site.worker() as worker:
        site.feed(worker, values, site.config.topics.spectra)
    assert (max(sizes), len(site.latest_tags("cv"))) == (2, 9)


@pytest.fixture
def saved(tmp_path):
    """One star as each broker's client saves it."""
    (folder := tmp_path / "saved").mkdir()
    pq.write_table(pa.Table.from_pylist(ztf_star("fink")), folder / "part-0.parquet")
    (folder / "lasair.json").write_bytes(b"\n".join(lasair_rubin(*alert) for alert in rubin_alerts(STAR, 2)))
    for number, alert in enumerate(ztf_star("babamul")):
        (folder / f"{number}.avro").write_bytes(babamul_ztf(alert))
    return folder


def test_saved_alerts_go_through_classify_and_replay(site, saved):
    printed = site.run("classify", saved, "--format", "jsonl", "--jobs", 1, check=True).stdout
    verdicts = {verdict["object_id"]: verdict for verdict in map(json.loads, printed.splitlines())}
    assert {name: verdict["label"] for name, verdict in verdicts.items()} == dict.fromkeys(
        ("fink", "babamul", "2"), "over_contact"
    )
    site.run("replay", saved, "--jobs", 1, check=True)
    with site.worker() as worker:
        work_through(worker, len(site.messages(site.config.topics.alerts_backfill)))
    for name, entry in site.entries().items():
        assert np.count_nonzero(~entry.curve.is_limit) == verdicts.pop(name)["n_detections"]
    assert not verdicts


def test_a_dwarf_nova_that_the_reference_lacks_is_tagged_and_a_supernova_is_not(site):
    def alerts(name, mag_of_day):
        days = np.arange(0, 600, 2.0) + np.random.default_rng(0).uniform(0, 0.2, 300)
        rows = [
            ztf_row(day, magpsf=mag, distnr=6.0, fid=1 + n % 2) if mag < 20.5 else ztf_limit(day, fid=1 + n % 2)
            for n, (day, mag) in enumerate(zip(days, mag_of_day(days), strict=True))
        ]
        return [ztf_message(row, rows[max(n - 15, 0) : n], name) for n, row in enumerate(rows) if "magpsf" in row]

    def dwarf_nova(days):
        starts = np.array([-50, 41, 118, 171, 262, 330, 421, 487, 566])
        since = days - starts[starts.searchsorted(days) - 1]
        return 17.3 + 0.1 * since + 0.8 * np.maximum(since - 7, 0)

    def supernova(days):
        return 18 + np.where(days < 100, (100 - days) ** 2 / 100, (days - 100) / 25)

    with site.worker() as worker:
        site.feed(worker, alerts("nova", dwarf_nova) + alerts("supernova", supernova))
    assert site.histories().keys() == {"nova", "supernova"}
    assert {name: tag["label"] for name, tag in site.latest_tags("outburst").items()} == {"nova": "cv_candidate"}
    assert site.tags() == []
