import json
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import httpx
import pytest
import redis

from rochelobe.broker.kafka.dead_letters import notes
from rochelobe.broker.local_services import embedded_kafka, free_port, local_redis
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.store import Store
from rochelobe.models.simulation.alerts import encode_ztf_alert
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.spectrum_alert import encode_spectrum
from tests.support.alerts import RUBIN_ID, rubin_message, simulated_alerts, simulated_spectrum, ztf_message, ztf_row
from tests.support.apache_kafka import SCRAM_PASSWORD, SCRAM_USER
from tests.support.installation import Installation, wait_for, work_through
from tests.support.stores import STORES
from tests.support.web import Registry, web_server


def test_a_simulated_sky_gets_its_tags(site):
    stars, alerts = simulated_alerts(15, seed=1)
    with site.worker() as worker:
        site.feed(worker, [encode_ztf_alert(alert) for alert in alerts])
    tags = site.latest_tags()
    binaries = {name for name, star in stars.items() if star.label != "not_eclipsing"}
    assert len(tags) >= len(binaries) / 2
    assert {name for name, tag in tags.items() if tag["label"] != "not_eclipsing"} <= binaries
    for name, tag in tags.items():
        assert tag["tag_id"] == f"morphology/ZTF/{name}/{tag['revision']}"
        assert tag["alert_id"] in {str(alert["candid"]) for alert in alerts if alert["objectId"] == name}
        assert (tag["survey"], tag["time_system"], tag["backfill"]) == ("ZTF", "BJD_TDB", False)
        assert tag["model_version"].startswith("morphology-")
    assert site.lag() == 0


def test_a_bad_message_is_kept_whole_and_its_batch_goes_on(site):
    site.send([ztf_message(object_id="before")])
    site.send([ztf_message()[:-40]], key=b"the key", headers=[("theirs", b"\xff\x00")], partition=1)
    site.send([None, ztf_message(ztf_row(ssdistnr=1.0)), ztf_message(object_id="after")], partition=1)
    with site.worker() as worker:
        work_through(worker, 5)
    assert worker.outcomes == {"stored": 2, "dead_letter": 2, "skipped_asteroid": 1}
    assert site.histories().keys() == {"before", "after"}
    cut, empty = sorted(site.dead_letters(), key=lambda letter: notes(letter)["offset"])
    assert (cut.value(), cut.key(), cut.headers()[0]) == (ztf_message()[:-40], b"the key", ("theirs", b"\xff\x00"))
    assert notes(cut).items() >= {"stream": "ztf", "topic": site.alerts_topic, "partition": "1", "offset": "0"}.items()
    assert "truncated" in notes(cut)["reason"]
    assert (empty.value(), notes(empty)["reason"]) == (None, "the message is empty")


def test_a_large_dead_letter_is_listed_and_redriven_after_the_fix(apache_kafka, site):
    site.limit_message_size(site.config.topics.dead_letter, 1_000_000)  # as if an operator had made the topic
    large = rubin_message(source=None, history=[{"band": "r" * 3_000_000}])
    with site.worker() as worker:
        site.feed(worker, [large])
    (listed,) = map(json.loads, site.run("dead-letters", "list").stdout.splitlines())
    assert (listed["size_bytes"], listed["topic"]) == (len(large), site.alerts_topic)
    assert "rubin_schemas" in listed["reason"]

    with web_server(Registry()) as url:
        site.configure(rubin_schemas=url)
        assert "Handed 1 " in site.run("dead-letters", "redrive").stderr
        with site.worker() as worker:
            work_through(worker, 1)
    assert site.histories().keys() == {str(RUBIN_ID)}
    assert site.run("dead-letters", "list").stdout == ""


def test_a_spectrum_is_tagged_once_and_can_be_withdrawn(install):
    site = install(output={"format": "json"})
    cv, star = simulated_spectrum("cv"), simulated_spectrum("star")
    with site.worker() as worker:
        for spectrum in (cv, star, cv, replace(star, spectrum_id=cv.spectrum_id)):
            site.feed(worker, [encode_spectrum(spectrum)], site.config.topics.spectra)
    tags = [json.loads(message.value()) for message in site.messages(site.config.topics.cv)]
    assert [(tag["spectrum_id"], tag["revision"], tag["label"]) for tag in tags] == [
        (cv.spectrum_id, 1, "cv_candidate"),
        (cv.spectrum_id, 2, "not_cv"),
    ]
    assert site.entries().keys() == {cv.spectrum_id}


def test_offsets_wait_for_the_tag_to_be_delivered(apache_kafka, site):
    site.limit_message_size(site.config.topics.cv, 100)
    with site.worker() as worker, pytest.raises(OutageError, match="did not take"):
        worker.stop.set()  # or it would wait for ever
        site.feed(worker, [encode_spectrum(simulated_spectrum("cv"))], site.config.topics.spectra)
    assert site.lag() == 1
    (entry,) = site.entries().values()

    site.limit_message_size(site.config.topics.cv, 1_000_000)
    with site.worker() as worker:
        work_through(worker, 1)
    assert [message.value() for message in site.messages(site.config.topics.cv)] == [entry.pending_tags[1]]
    assert site.lag() == 0
    assert not site.entries()[entry.key.identity].pending_tags


def test_live_alerts_go_before_backfill(install):
    site = install(worker={"batch_size": 5})
    with site.worker() as worker:
        site.feed(worker, [ztf_message(object_id="joined")])
        site.send([ztf_message(object_id=f"old{n}") for n in range(1500)], site.config.topics.alerts_backfill)
        work_through(worker, 1)
        site.send([ztf_message(object_id="live")])
        while "live" not in site.histories():
            worker.step()
    assert len(site.histories()) < 750


def test_two_clusters_one_behind_scram_and_a_new_nightly_topic(apache_kafka, site, monkeypatch):
    monkeypatch.setenv("SURVEY_PASSWORD", SCRAM_PASSWORD)
    secured = {
        "bootstrap.servers": f"127.0.0.1:{apache_kafka.sasl_port}",
        "group.id": f"{site.namespace}-secured",
        "security.protocol": "SASL_PLAINTEXT",
        "sasl": {"mechanism": "SCRAM-SHA-512", "username": SCRAM_USER, "password": "${SURVEY_PASSWORD}"},
        "topic.metadata.refresh.interval.ms": 500,
    }
    with embedded_kafka() as other_cluster:
        other = Installation(site.path.parent, other_cluster, "redis://unused", is_embedded=True)
        streams = [
            {"name": "secured", "topics": [f"^ztf_{site.namespace}_"], "kafka": secured},
            {"name": "other", "topics": [other.alerts_topic], "kafka": other_cluster | {"group.id": "other"}},
        ]
        site.configure(streams=streams)
        with site.worker() as worker:
            site.feed(worker, [ztf_message(object_id="first night")])
            other.feed(worker, [ztf_message(object_id="other cluster")])
            site.create_topic(next_night := site.alerts_topic.replace("0101", "0102"))
            site.feed(worker, [ztf_message(object_id="second night")], next_night)
    assert site.histories().keys() == {"first night", "other cluster", "second night"}


def test_a_stream_that_cannot_log_in_fails_the_health_check(apache_kafka, install):
    refused = {"bootstrap.servers": f"127.0.0.1:{apache_kafka.sasl_port}", "security.protocol": "SASL_PLAINTEXT"}
    login = {"sasl": {"mechanism": "SCRAM-SHA-512", "username": SCRAM_USER, "password": "wrong"}, "group.id": "us"}
    port = free_port()
    streams = [{"name": "survey", "topics": ["alerts"], "kafka": refused | login}]
    with install(streams=streams, monitoring={"port": port}).worker() as worker:
        wait_for(
            lambda: (
                worker.step()
                or httpx.get(f"http://127.0.0.1:{port}/health").text.startswith("the stream survey: Kafka")
            )
        )
        assert httpx.get(f"http://127.0.0.1:{port}/health").status_code == 503
        assert httpx.get(f"http://127.0.0.1:{port}/alive").status_code == 200


def test_a_header_name_that_is_not_text_does_not_stop_the_worker(site):
    with site.worker() as worker:
        site.feed(worker, [b"?"], headers=[(b"\xff", b"")])
    assert [letter.value() for letter in site.dead_letters()] == [b"?"]


def test_the_command_serves_metrics_logs_no_secret_and_stops_on_sigterm(install, redis_server):
    port = free_port()
    site = install(streams=[], monitoring={"port": port})
    site.send([encode_spectrum(simulated_spectrum("cv")), ztf_message(), b"?"], site.config.topics.spectra)
    worker = site.start("run", stderr=subprocess.PIPE)
    try:
        wait_for(lambda: site.lag() == 0)
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics").text
        assert httpx.get(f"http://127.0.0.1:{port}/health").text == "ok\n"
    finally:
        worker.send_signal(signal.SIGTERM)
        log = worker.communicate(timeout=60)[1]
    assert worker.returncode == 0
    assert 'rochelobe_alerts_total{outcome="dead_letter"} 1.0' in metrics
    assert "rochelobe_tag_delay_seconds_count 1.0" in metrics
    assert json.loads(log.splitlines()[-1]).items() >= {"event": "stopped", "spectrum": 1, "stored": 1}.items()
    assert redis_server.password not in log

    status = json.loads(site.run("status", "--json").stdout)
    assert status["lag"] == {"spectra": 0, "backfill": 0}
    assert status["alerts"] == {"spectrum": 1, "stored": 1, "dead_letter": 1}
    (tag,) = map(json.loads, site.run("tail", "--no-follow", "--format", "jsonl").stdout.splitlines())
    assert tag == site.tags("cv")[0]


def test_a_worker_for_spectra_never_imports_tensorflow(install):
    site = install(streams=[])
    site.send([encode_spectrum(simulated_spectrum("cv"))], site.config.topics.spectra)
    script = f"""
import sys, threading
from pathlib import Path
from rochelobe.broker.config import load_config
from rochelobe.broker.stream.worker import Worker
with Worker(load_config(Path({str(site.path)!r}))) as worker:
    step = worker.step
    worker.step = lambda: step() and worker.stop.set()
    worker.run()
print(sorted({{"tensorflow", "keras"}} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
    assert len(site.tags("cv")) == 1


@pytest.mark.parametrize(
    ("store", "settings", "complaint", "waiver"),
    [
        ("redis", ["appendonly no"], "no log of writes", "managed"),
        ("redis", ["appendfsync everysec"], "appendfsync everysec", "allow_data_loss"),
        ("redis", ["maxmemory 1gb", "maxmemory-policy volatile-lru"], "evicts keys", "allow_data_loss"),
        ("kvrocks", ["rocksdb.write_options.sync no"], "set rocksdb.write_options.sync yes", "allow_data_loss"),
    ],
)
def test_a_forgetful_redis_is_refused_at_start_up(site, store, settings, complaint, waiver):
    with local_redis(*settings, kind=STORES[store]) as server:
        site.configure(redis={"url": server.url})
        with pytest.raises(RochelobeError, match=complaint):
            site.worker()
        site.configure(redis={waiver: True})
        with site.worker() as worker:
            site.feed(worker, [ztf_message()])
        assert len(site.histories()) == 1


def test_only_objects_without_a_tag_expire(site, redis_server):
    cv, transient = simulated_spectrum("cv"), ztf_message(ztf_row(distnr=9.0), object_id="transient")
    with site.worker() as worker:
        site.feed(worker, [ztf_message(), encode_spectrum(cv), transient])
    with redis.Redis.from_url(redis_server.url) as client:
        assert client.ttl(f"{site.namespace}:star:ZTF:ZTF00test") == pytest.approx(730 * 86400, abs=600)
        assert client.ttl(f"{site.namespace}:star:ZTF:transient") == pytest.approx(60 * 86400, abs=600)
        assert client.ttl(f"{site.namespace}:spectrum:simulated:{cv.spectrum_id}") == -1


def test_status_says_what_objects_wait_for(site):
    with local_redis() as server:
        site.configure(redis={"url": server.url})
        with site.worker() as worker:
            site.feed(worker, [ztf_message(object_id=f"star{n}") for n in range(3)])
        site.send([ztf_message()])
        shown = " ".join(site.run("status").stdout.split())
        with closing(Store(site.config)) as store:
            assert store.counts() == {"stored": 3}
    assert "1 ztf" in shown
    assert "3 waiting: only N usable detections" in shown
    failed = site.run("status")
    assert (failed.returncode, "Cannot reach Redis" in failed.stdout, "1  ztf" in failed.stdout) == (1, True, True)
