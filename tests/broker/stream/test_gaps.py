"""What Kafka can do to a stream: drop it, make it again, abort it, inflate it, deny it, or hang."""

import signal
from contextlib import closing

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType
from prometheus_client import REGISTRY

from rochelobe.broker import status
from rochelobe.broker.kafka import clients, consumers
from rochelobe.broker.kafka.dead_letters import notes, redrive
from rochelobe.broker.local_services import local_redis
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream import monitor, recovery
from rochelobe.schemas.errors import RochelobeError
from tests.support.alerts import ztf_message
from tests.support.apache_kafka import SCRAM_PASSWORD, SCRAM_USER
from tests.support.installation import wait_for, work_through

pytestmark = pytest.mark.usefixtures("apache_kafka", "quick_checks")


def alerts(name, count):
    return [ztf_message(object_id=f"{name}{number}") for number in range(count)]


def faults(worker):
    worker.step()
    return " ".join(worker.health.faults)


def test_alerts_that_leave_kafka_unread_are_counted(site):
    lost = lambda: REGISTRY.get_sample_value("rochelobe_lost_messages_total", {"stream": "ztf"}) or 0  # noqa: E731
    with site.worker() as worker:
        site.feed(worker, alerts("first", 3))
    site.send(alerts("second", 30))
    site.drop_messages(site.alerts_topic, before_offset=10)
    with closing(Store(site.config)) as store:
        problems = status.read_status(site.config, store)["problems"]
    assert problems == ["No worker is running.", "27 messages of the stream ztf left Kafka unread."]
    before = lost()
    with site.worker() as worker:
        work_through(worker, 3)
        assert lost() - before == worker.store.counts()["lost"] == 27


@pytest.mark.parametrize("count", [6, 60])
def test_a_topic_that_is_made_again_is_read_from_its_start(site, count):
    with site.worker() as worker:
        site.feed(worker, alerts("old", 30))
        site.delete_topic(site.alerts_topic)
        site.create_topic(site.alerts_topic)
        site.send(alerts("new", count))
        wait_for(lambda: not worker.step() and len(site.histories()) == 30 + count and site.lag() == 0)


def test_the_lag_passes_over_an_aborted_transaction(apache_kafka, site):
    producer = Producer(apache_kafka.settings | {"transactional.id": site.namespace})
    producer.init_transactions(60)
    for name, end in (("good", producer.commit_transaction), ("aborted", producer.abort_transaction)):
        producer.begin_transaction()
        for value in alerts(name, 9):
            producer.produce(site.alerts_topic, value)
        producer.flush()
        end()
    with site.worker() as worker:
        work_through(worker, 9)
        wait_for(lambda: not worker.step() and site.lag() == 0)
        assert worker.store.counts() == {"stored": 9}


def test_a_message_that_fitted_only_when_compressed_is_cut_and_stalls_nothing(apache_kafka, site):
    site.limit_message_size(site.alerts_topic, 1 << 20)
    producer = Producer(apache_kafka.settings | {"compression.type": "gzip", "message.max.bytes": 200 << 20})
    producer.produce(site.alerts_topic, bytes(110 << 20), partition=0)
    producer.flush()
    site.send(alerts("after", 1), partition=0)
    with site.worker() as worker:
        work_through(worker, 2)
    (letter,) = site.dead_letters()
    assert notes(letter).items() >= {"offset": "0", "topic": site.alerts_topic}.items()
    assert int(notes(letter)["cut_from_bytes"]) > 110 << 20
    assert (site.histories().keys(), site.lag(), redrive(site.config)) == ({"after0"}, 0, 0)


def test_a_size_of_message_that_the_cluster_refuses_gives_way_to_a_smaller(install, monkeypatch):
    monkeypatch.setattr(clients, "TOPIC_MESSAGE_BYTES", (-5, 2 << 20, 1 << 20))
    site = install()
    site.send([bytes(1_500_000)], site.config.topics.dead_letter)
    with pytest.raises(AssertionError, match="TOO_LARGE"):
        site.send([bytes(3 << 20)], site.config.topics.dead_letter)


def test_a_stream_that_matches_no_topic_is_not_healthy(install):
    site = install(streams=[{"name": "typo", "topics": ["^ztf_typo_"]}])
    with site.worker() as worker:
        wait_for(lambda: "the stream typo: no topic matches ^ztf_typo_" in faults(worker))
        wait_for(lambda: "typo" in "".join(status.read_status(site.config, worker.store)["problems"]))
        site.create_topic(f"ztf_typo_{site.namespace}")
        wait_for(lambda: not faults(worker))


@pytest.mark.parametrize("denied", [ResourceType.TOPIC, ResourceType.GROUP])
def test_a_worker_that_may_not_read_is_not_healthy(apache_kafka, site, denied):
    login = {
        "bootstrap.servers": f"127.0.0.1:{apache_kafka.sasl_port}",
        "group.id": site.namespace,
        "security.protocol": "SASL_PLAINTEXT",
        "sasl": {"mechanism": "SCRAM-SHA-512", "username": SCRAM_USER, "password": SCRAM_PASSWORD},
    }
    site.configure(streams=[{"name": "survey", "topics": [site.alerts_topic], "kafka": login}])
    name = site.alerts_topic if denied == ResourceType.TOPIC else site.namespace
    who = (ResourcePatternType.LITERAL, f"User:{SCRAM_USER}", "*")
    may_only_look = AclBinding(denied, name, *who, AclOperation.DESCRIBE, AclPermissionType.ALLOW)
    apache_kafka.admin.create_acls([may_only_look])[may_only_look].result()
    with site.worker() as worker:
        wait_for(lambda: "authorization failed" in faults(worker).lower(), timeout_s=30)


def test_a_hung_server_fails_the_health_check_and_the_status(apache_kafka, site, monkeypatch):
    for module, name in ((consumers, "_CHECK_TIMEOUT_S"), (monitor, "QUICK_TIMEOUT_S"), (status, "_KAFKA_TIMEOUT_S")):
        monkeypatch.setattr(module, name, 1)
    with local_redis() as server:
        site.configure(redis={"url": server.url})
        with site.worker() as worker, closing(Store(site.config, timeout_s=1)) as store:
            site.feed(worker, alerts("one", 1))
            server.process.send_signal(signal.SIGSTOP)
            with apache_kafka.frozen():
                report = status.read_status(site.config, store)
                wait_for(lambda: {"state", "the stream ztf"} <= {f.split(":")[0] for f in worker.health.faults}, 20)
            server.process.send_signal(signal.SIGCONT)
            assert (len(report["faults"]), report["workers"], report["lag"]) == (4, None, {})
            wait_for(lambda: not faults(worker))


def test_messages_that_the_client_cannot_unpack_are_counted_and_stall_nothing(apache_kafka, site):
    site.configure(
        kafka={"receive.message.max.bytes": 3 << 20, "fetch.max.bytes": 1 << 20, "fetch.error.backoff.ms": 10}
    )
    site.send(alerts("before", 1), partition=0)
    roomy = {"compression.type": "zstd", "message.max.bytes": 50 << 20, "batch.size": 50 << 20, "linger.ms": 500}
    producer = Producer(apache_kafka.settings | roomy)
    for _ in range(2):
        producer.produce(site.alerts_topic, bytes(8 << 20), partition=0)
    producer.flush()
    site.send(alerts("after", 1), partition=0)
    with site.worker() as worker:
        work_through(worker, 2, timeout_s=30)
        assert worker.store.counts() == {"stored": 2, "lost": 2}


def test_a_worker_that_kafka_has_fenced_out_stops(install):
    site = install(kafka={"group.instance.id": "twin", "heartbeat.interval.ms": 100})
    with site.worker() as first:
        site.feed(first, alerts("one", 1))
        with site.worker(), pytest.raises(RochelobeError, match=r"cannot go on.*fenced"):
            wait_for(lambda: first.step() < 0, timeout_s=30)


def test_the_ledger_forgets_a_topic_some_time_after_it_is_deleted(site, monkeypatch):
    site.create_topic(old_topic := site.alerts_topic.replace("20260101", "20251231"))
    monkeypatch.setattr("rochelobe.broker.stream.worker._READ_TAGS_EVERY_S", 0)
    with site.worker() as worker:
        marked = lambda topic: worker.step() or sum(topic in name for name in worker.store.marks())  # noqa: E731
        site.feed(worker, alerts("old", 3), old_topic)
        site.feed(worker, alerts("new", 3))
        worker.store.mark({f"{site.namespace}.ztf another_streams_topic id 0": 5})
        site.delete_topic(old_topic)
        wait_for(lambda: marked(old_topic) == 6)  # each partition's offset, and since when it is missing
        monkeypatch.setattr(recovery, "FORGET_TOPICS_AFTER_S", 0)
        assert (marked(old_topic), marked(site.alerts_topic), marked("another_streams")) == (0, 3, 1)
