"""Redis is restored or emptied, or a tag topic is deleted, while the rest of Kafka survives."""

from contextlib import closing
from dataclasses import replace

import pytest
from confluent_kafka import TopicPartition

from rochelobe.broker.kafka.clients import observer
from rochelobe.broker.kafka.publisher import Publisher
from rochelobe.broker.local_services import local_redis
from rochelobe.broker.state.entries import DECISION, Key, pending_fields
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream import worker as worker_module
from rochelobe.broker.stream.rescore import recover, rescore
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.tag_kinds import TAG_KINDS
from rochelobe.schemas.tags import decode_tag
from tests.support.alerts import simulated_spectrum, ztf_message
from tests.support.installation import wait_for, work_through
from tests.support.light_curves import CONTACT, DETACHED, rr_lyrae
from tests.support.stores import STORES, back_up, flush
from tests.support.streams import dwarf_nova_alert, random_mjd, star_alert

EARLY = star_alert("A", CONTACT, 0.37, random_mjd(60, 58000, 200))
MIDDLE = star_alert("A", rr_lyrae, 0.55, random_mjd(400, 58200, 500))
LATE = star_alert("A", DETACHED, 2.3, random_mjd(3000, 58700, 900))


@pytest.fixture(autouse=True)
def _quick_to_notice(monkeypatch):
    monkeypatch.setattr(worker_module, "_IDLE_CHECK_EVERY_S", 0)


@pytest.fixture
def server(apache_kafka, request):
    with local_redis(kind=STORES[getattr(request, "param", "redis")]) as started:
        yield started


@pytest.fixture
def site(install, server):
    return install(redis={"url": server.url}, filters=[{"name": "all", "kinds": list(TAG_KINDS)}])


def said(site):
    return [(tag["revision"], tag["revised_because"]) for tag in site.tags()]


@pytest.mark.parametrize("server", STORES, indirect=True)
@pytest.mark.parametrize("how", ["restored while no worker runs", "emptied under a worker"])
def test_no_revision_is_used_twice_and_the_epochs_come_back(site, server, how, caplog):
    with site.worker() as worker:
        site.feed(worker, [EARLY])
        restore = back_up(server)
        site.feed(worker, [MIDDLE])
        before = site.entries()["A"]
        assert said(site) == [(1, "first_tag"), (2, "withdrawal")]
        if how.startswith("emptied"):
            flush(server)
            work_through(worker, 2)
    if how.startswith("restored"):
        restore()
    with site.worker() as worker:
        if how.startswith("restored"):
            work_through(worker, 1)
        assert site.histories() == {"A": before.fields[b"history"]}
        assert "Redis had forgotten published tags" in caplog.text
        site.feed(worker, [LATE])
    assert said(site) == [(1, "first_tag"), (2, "withdrawal"), (3, "label")]
    assert site.tags()[-1]["label"] == site.entries()["A"].decision.label


def test_a_tag_that_redis_loses_before_it_is_sent_is_not_sent(site, server, monkeypatch):
    add = Publisher.add
    with site.worker() as worker:
        site.feed(worker, [EARLY])
        site.send([MIDDLE])
        monkeypatch.setattr(Publisher, "add", lambda *given: (add(*given), flush(server), monkeypatch.undo()))
        work_through(worker, 2)
    assert said(site) == [(1, "first_tag"), (2, "withdrawal")]


def test_recover_says_what_is_gone_and_drops_a_rival_revision(site, server):
    with site.worker() as worker:
        site.feed(worker, [EARLY, ztf_message(object_id="gone"), ztf_message(object_id="kept")], partition=0)
    (tag,) = site.messages(site.config.topics.morphology)
    decision = site.entries()["A"].decision
    site.drop_messages(site.alerts_topic, before_offset=2, partitions=[0])
    flush(server)
    with closing(Store(site.config)) as store:
        rival = {DECISION: replace(decision, label="rival").to_bytes()} | pending_fields(1, b"rival", {})
        store.update(store.load([key := Key("star", "ZTF", "A")]), DECISION, lambda _: {key: rival})

    assert recover(site.config) == {"again": 1, "lost": 2}
    assert site.lag() == 1
    with site.worker() as worker:
        work_through(worker, 1)
        assert worker.store.counts()["lost"] == 2
    star = site.entries()["A"]
    assert (star.decision.label, star.decision.filters, star.pending_tags) == (
        decision.label,
        ["all"],
        {1: tag.value()},
    )
    assert site.histories().keys() == {"kept"}


def test_every_kind_of_tag_outlives_the_loss_of_its_topic_and_then_of_redis(site, server, quick_checks):
    cv = replace(simulated_spectrum("cv"), ra_deg=150.0, dec_deg=20.0)
    values = [star_alert("A", DETACHED, 0.3, random_mjd(300)), dwarf_nova_alert("B", random_mjd(200), ra_deg=10)]
    topics = site.config.output_topics

    def standing():
        tags = [[decode_tag(message.value()) for message in site.messages(topic)] for topic in topics]
        return [{(tag["tag_id"].rpartition("/")[0], tag["label"], tag.get("period_days")) for tag in on} for on in tags]

    with site.worker() as worker:
        site.feed(worker, [encode_spectrum(cv)])
        site.feed(worker, values)
        before = standing()
        assert all(before)
        for topic in topics:
            site.delete_topic(topic)
        wait_for(lambda: "rochelobe recover" in " ".join(worker.health.faults))
        assert recover(site.config)["tags"] == 8
        wait_for(lambda: not worker.health.faults)
    assert standing() == before
    assert {tag["revised_because"] for tag in site.tags()} == {"refill"}

    def published():
        return {n: (e.decision.revision, e.decision.filters, e.last_tag) for n, e in site.entries().items()}

    stored = published()
    flush(server)
    assert recover(site.config) == {"recovered": 4, "again": 3}
    assert published() == stored


@pytest.mark.parametrize("is_emptied", [False, True])
def test_offsets_from_before_the_ledger_are_trusted_unless_tags_are_missing(site, server, is_emptied):
    with site.worker() as worker:
        site.feed(worker, [EARLY], partition=0)
    with observer(site.config.sources[0].kafka) as consumer:  # as the first release, or an operator, commits
        consumer.commit(offsets=[TopicPartition(site.alerts_topic, 0, 1)], asynchronous=False)
    with closing(Store(site.config)) as store:
        store.unmark(store.marks())
    if is_emptied:
        flush(server)
    site.send([ztf_message()], partition=0)
    with site.worker() as worker:
        wait_for(lambda: not worker.step() and "ZTF00test" in site.histories())
    assert (worker.outcomes["stored"], len(site.histories()), len(site.tags())) == (1 + is_emptied, 2, 1)


def test_tags_whose_epochs_are_gone_stand_and_are_refilled(site, server):
    with site.worker() as worker:
        site.feed(worker, [star_alert("A", CONTACT, 0.37, random_mjd(600)), dwarf_nova_alert("B", random_mjd(300), 10)])
        site.drop_messages(site.alerts_topic, before_offset=-1)
        flush(server)
        wait_for(lambda: not worker.step() and worker.store.counts()["lost"] == 2)
        site.feed(worker, [star_alert(name, rr_lyrae, 0.55, random_mjd(40, 59700)) for name in "AB"])
    assert rescore(site.config, every_star=True)["tags"] == 0
    recover(site.config, refill_all=True)
    for kind, label in (("morphology", "over_contact"), ("outburst", "cv_candidate")):
        assert [(tag["revised_because"], tag["label"]) for tag in site.tags(kind)] == [
            ("first_tag", label),
            ("refill", label),
        ]
