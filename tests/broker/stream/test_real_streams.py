"""Real alerts and spectra through Kafka and Redis."""

import io
import random
import tarfile
from collections import Counter

import fastavro
import numpy as np
import pandas as pd
import pytest
from more_itertools import chunked

from rochelobe.broker.archives.feed import encode_files
from rochelobe.models import classify_light_curves
from rochelobe.models.simulation.alerts import encode_ztf_alert
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.archives import walk
from rochelobe.schemas.history import History
from rochelobe.schemas.rows import as_row
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from tests.support.alerts import real_alerts
from tests.support.installation import take_in_full_batches


def one_alert_a_message(path):
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        for record in reader:
            message = io.BytesIO()
            fastavro.writer(message, reader.writer_schema, [record])
            yield message.getvalue()


def test_every_real_message_is_stored_or_skipped_by_name(apache_kafka, install, data):
    files = data / "alerts/files"
    site = install(rubin_schemas=str(files / "schemas/lsst"))
    values = [path.read_bytes() for path in [*files.glob("ztf/*/*.avro"), *files.glob("rubin/*/*.bin")]]
    with tarfile.open(next(files.glob("ztf/*.tar.gz"))) as tar:
        values += [tar.extractfile(member).read() for member in tar]
    values += [value for path in data.glob("alerts/streams/*/*.avro") for value in one_alert_a_message(path)]
    site.send(values)
    for survey in ("ztf", "lsst"):
        site.send(
            [(files / f"fink/{survey}.value.bin").read_bytes()], key=(files / f"fink/{survey}.key.json").read_bytes()
        )
    with site.worker() as worker:
        take_in_full_batches(worker, len(values) + 2)

    assert site.dead_letters() == []
    assert worker.outcomes.total() == len(values) + 2
    assert worker.outcomes["skipped_no_total_flux"] == len(list(files.glob("rubin/*/v7.*.bin")))
    assert worker.outcomes["stored"] > 0.7 * len(values)
    entries = site.entries()
    assert Counter(entry.key.survey for entry in entries.values()).keys() == {"ZTF", "Rubin"}
    assert entries["ZTF18aazxcwf"].decision.searched_epochs > 100  # the RR Lyrae star
    saturated_binaries = {"170028512402473130", "314011741898932229", "313875415044194310"}
    assert saturated_binaries <= entries.keys()
    assert not {"ZTF18aazxcwf", *saturated_binaries} & site.latest_tags().keys()


@pytest.fixture(scope="module")
def binaries(data):
    """Contact binaries with a catalogue period and a long history, and their alerts in order of time."""
    stars = pd.read_parquet(data / "alerts/history_objects.parquet").set_index("object_id")
    stars = stars.query("label == 'EW' and period_days < 1 and n_detections >= 60 and span_days > 300")
    alerts = sorted((a for name in stars.index for a in real_alerts(data, name)), key=lambda a: a["candidate"]["jd"])
    return stars, alerts


def test_real_binaries_wait_and_are_then_tagged_with_their_period(site, binaries):
    stars, alerts = binaries
    first_month = [a for a in alerts if a["candid"] < 10]
    with site.worker() as worker:
        site.feed(worker, [encode_ztf_alert(alert) for alert in first_month])
        assert site.histories().keys() == set(stars.index)
        assert site.tags() == []
        for batch in chunked(alerts, 50):
            site.feed(worker, [encode_ztf_alert(alert) for alert in batch])
    tags, entries = site.latest_tags(), site.entries()
    right = [name for name in tags if tags[name]["period_days"] == pytest.approx(stars.period_days[name], rel=2e-4)]
    assert len(stars) >= 5
    assert sum(tags[name]["label"] == "over_contact" for name in right) >= 0.7 * len(stars)
    assert all(tag["label"] in MORPHOLOGIES for tag in tags.values())

    # A tag is what the pure function says of the epochs that it rests on. Late rows of history may have come since.
    repeated = 0
    for name, tag in tags.items():
        history = entries[name].history
        for n_epochs in np.arange(len(history.epochs), 0, -1):
            curve = light_curve(History("ZTF", name, history.position, history.epochs[:n_epochs]))
            if curve.mjd.max() + 2400000.5 <= tag["last_epoch_jd"] + 1e-6:
                break
        verdict = as_row(classify_light_curves([curve])[0])
        if (verdict["n_detections"], verdict["n_limits"]) == (tag["n_detections"], tag["n_limits"]):
            assert (verdict["label"], verdict["period_days"]) == (tag["label"], pytest.approx(tag["period_days"]))
            repeated += 1
    assert repeated >= len(tags) / 2


def test_repeats_and_order_leave_the_same_histories(install, binaries):
    stars, alerts = binaries
    values = [encode_ztf_alert(alert) for alert in alerts if alert["objectId"] in stars.index[:3]]
    stored = []
    for sent in (values, values * 2, random.Random(0).sample(values, len(values))):
        site = install(worker={"batch_size": 100})
        with site.worker() as worker:
            site.feed(worker, sent)
        stored.append(site.histories())
    assert len(stored[0]) == 3
    assert stored[0] == stored[1] == stored[2]


def test_the_real_cvs_reach_their_topic_and_the_dr7_stars_do_not(site, data):
    topic = site.config.topics.spectra
    cvs, stars = (
        [
            message
            for file in encode_files("", topic, list(walk([data / "spectra/files" / name])))
            for message in file.messages
        ]
        for name in ("sdss_cv", "lamost_dr7")
    )
    with site.worker() as worker:
        site.feed(worker, [message.value for message in cvs + stars], topic)
    assert (len(cvs), len(stars), worker.outcomes["spectrum"]) == (2, 41, 43)
    assert {name: tag["label"] for name, tag in site.latest_tags("cv").items()} == {
        message.key.decode(): "cv_candidate" for message in cvs
    }
