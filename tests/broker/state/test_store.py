from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import redis
from prometheus_client import REGISTRY

from rochelobe.broker.config import Config
from rochelobe.broker.local_services import local_redis
from rochelobe.broker.outage import OutageError
from rochelobe.broker.state.census import take_census
from rochelobe.broker.state.decisions import Decision
from rochelobe.broker.state.durability import durability_fault, share_used
from rochelobe.broker.state.entries import DECISION, HISTORY, Key
from rochelobe.broker.state.sky_index import SkyIndex
from rochelobe.broker.state.store import StateLostError, Store
from rochelobe.broker.stream.judge import Judge
from rochelobe.broker.stream.rescore import rescore
from rochelobe.models.simulation.alerts import encode_ztf_alert
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.tags import Cause
from tests.support.alerts import read_one, simulated_alerts, simulated_spectrum, ztf_limit, ztf_message, ztf_row
from tests.support.installation import wait_for
from tests.support.light_curves import CONTACT, rr_lyrae
from tests.support.redis_cluster import redis_cluster
from tests.support.stores import STORES, flush
from tests.support.streams import random_mjd, star_alert


def history(days, object_id="ZTF18abcdefg"):
    rows = [ztf_row(day * 1.37, isdiffpos="tf"[day % 2]) for day in days]
    return read_one(ztf_message(rows[-1], rows, object_id)).history()


@pytest.fixture
def config(redis_server, request):
    return Config(
        namespace=request.node.name[:40], kafka={"bootstrap.servers": "unused"}, redis={"url": redis_server.url}
    )


def test_a_write_between_our_read_and_ours_is_not_lost(config):
    key = Key("star", "ZTF", "ZTF18abcdefg")
    with closing(Store(config)) as ours, closing(Store(config)) as theirs:
        stale = ours.load([key])
        Judge(config, theirs).merge({key: [history(range(5))]})
        load, answers = ours.load, [stale]
        ours.load = lambda keys: answers.pop() if answers else load(keys)
        (returned,) = Judge(config, ours).merge({key: [history(range(5, 8))]})
        assert len(returned.history.epochs) == 8
        assert theirs.load([key]) == [returned]


def test_an_epoch_costs_at_most_20_bytes(config, redis_server):
    key = Key("star", "ZTF", "ZTF18abcdefg")
    with closing(Store(config)) as store, redis.Redis.from_url(redis_server.url) as client:
        judge = Judge(config, store)
        stars = judge.merge({key: [history(range(300))]})
        stars = judge.decide_stars(stars, {key: Cause("1", False)}, judge.is_due)
        store.finish(stars, {})
        assert (len(stars[0].history.epochs), stars[0].decision.searched_epochs) == (300, 300)
        names = client.keys(f"{config.namespace}:*")  # the star, and its place in the sky index
        assert (len(names), sum(client.memory_usage(name, samples=0) for name in names) <= 20 * 300) == (2, True)


def test_odd_ids_stay_apart_and_are_found_again(config):
    keys = [Key("star", "ZTF", name) for name in ("a", "A", "a:b", "{a}", "a*", "%61", "étoile 1")]
    with closing(Store(config)) as store:
        Judge(config, store).merge({key: [history(range(1), key.identity)] for key in keys})
        assert sorted(filter(None, store.scan())) == sorted(keys)


def test_the_census_finds_our_few_objects_among_other_keys(config, redis_server):
    key = Key("star", "ZTF", "ZTF18abcdefg")
    with closing(Store(config)) as store, redis.Redis.from_url(redis_server.url) as client:
        client.mset(others := {f"other:{number}": "" for number in range(20_000)})
        Judge(config, store).merge({key: [history(range(1))]})
        census = take_census(store)
        client.delete(*others)
    assert list(census.values()) == [1]


def test_redis_cluster_gives_what_one_server_gives(install):
    values = [encode_ztf_alert(alert) for alert in simulated_alerts(8, seed=2)[1]]
    with redis_cluster() as servers:
        sites = [install(), install(redis={"url": servers[0].url, "cluster": True})]
        for site in sites:
            with site.worker() as worker:
                site.feed(worker, values)
                census = take_census(worker.store)
        assert sum(census.values()) == 8
        assert sites[0].histories() == sites[1].histories()
        assert sites[1].tags()
        assert not any(entry.pending_tags for entry in sites[1].entries().values())
        assert sum(redis.Redis.from_url(server.url).dbsize() > 0 for server in servers) > 1
        with closing(Store(sites[1].config)) as store:
            for server in servers:
                store.enrol()
                flush(server)
                assert not store.marks()
                with pytest.raises(StateLostError):
                    store.mark({})


def test_rescore_publishes_what_changed_and_only_once(install):
    site = install(worker={"search_growth": 10})
    values = [encode_ztf_alert(alert) for alert in simulated_alerts(10, seed=1)[1]]
    with site.worker() as worker:
        site.feed(worker, values[: len(values) // 4])
        site.feed(worker, values[len(values) // 4 :])
    before = site.tags()
    published = rescore(site.config)["tags"]
    new = [tag for tag in site.tags() if tag not in before]
    assert len(new) == published > 0
    assert all(tag["alert_id"] is None for tag in new)
    assert rescore(site.config) == {"stars": 10, "tags": 0}


def test_a_full_redis_takes_the_writes_that_shrink_it_and_says_that_it_is_full(install, quick_checks):
    with local_redis() as server, redis.Redis.from_url(server.url) as client:
        site = install(redis={"url": server.url})
        with site.worker() as worker:
            rows = [ztf_limit(-n / 5000) for n in range(1, 3000)]
            site.feed(worker, [ztf_message(ztf_row(), rows, f"S{n}") for n in range(30)])
        site.configure(worker={"max_epochs": 100})
        client.config_set("maxmemory", client.info()["used_memory"] - 500_000)
        with site.worker() as worker:
            wait_for(lambda: REGISTRY.get_sample_value("rochelobe_redis_memory_share") > 1)
            with pytest.raises(OutageError, match="maxmemory"):
                Judge(site.config, worker.store).merge({Key("star", "ZTF", "new"): [history(range(1))]})
            site.feed(worker, [ztf_message(ztf_row(5), None, f"S{n}") for n in range(30)])
        assert {len(entry.history.epochs) for entry in site.entries().values()} == {100}


@pytest.mark.parametrize("revision", [0, 1])
def test_a_full_redis_takes_no_new_object_even_beside_one_that_gets_its_first_tag(revision):
    old, new = (Key("spectrum", "LAMOST", name) for name in ("old", "new"))

    def decide(store, revisions):
        changes = {key: {DECISION: Decision(revision).to_bytes()} for key, revision in revisions.items()}
        store.update(store.load(list(changes)), DECISION, lambda _: changes)

    with local_redis() as server, redis.Redis.from_url(server.url) as client:
        config = Config(kafka={"bootstrap.servers": "unused"}, redis={"url": server.url})
        with closing(Store(config)) as store:
            decide(store, {old: 0})
            client.config_set("maxmemory", 1)
            with pytest.raises(OutageError, match="maxmemory"):
                decide(store, {old: 1, new: revision})
            assert [client.ttl(name) for name in client.keys("*")] == [-1]


@pytest.mark.parametrize("kind", STORES)
def test_a_place_in_the_sky_index_lasts_as_long_as_its_star(install, kind):
    with local_redis(kind=STORES[kind]) as server, redis.Redis.from_url(server.url) as client:
        site = install(redis={"url": server.url}, worker={"expiry_days": 1000 / 86400})
        lives_s = lambda: sorted(client.ttl(name) for name in client.keys(f"{site.namespace}:sky*"))  # noqa: E731
        with site.worker() as worker:
            pulsator = star_alert("RR", rr_lyrae, 0.55, random_mjd(150), ra_deg=10)
            site.feed(worker, [star_alert("EB", CONTACT, 0.37, random_mjd(150)), pulsator])
        assert lives_s() == [-1, pytest.approx(1100, abs=90)]
        site.configure(worker={"expiry_days": 5000 / 86400})
        with site.worker() as worker:
            site.feed(worker, [star_alert("RR", rr_lyrae, 0.55, random_mjd(1, 59700), ra_deg=10)])
        assert lives_s() == [-1, pytest.approx(5500, abs=400)]


def test_an_expired_star_leaves_a_cube_that_it_shares(config):
    places = {Key("star", "ZTF", name): direction(10.0, 20.0) for name in ("brief", "lasting", "later")}
    brief, lasting, later = ({key: towards} for key, towards in places.items())
    with closing(Store(config)) as store:
        index = SkyIndex(store, expiry_days=1)
        index.add(lasting)
        index.add(brief | lasting, until_s=dict.fromkeys(places, 1))
        assert index.near("star", later, 3) == {
            key: {other: pytest.approx(0, abs=0.01) for other in lasting} for key in later
        }
        index.add(later)
        assert [len(cube) for cube in store.read_raw(list(filter(None, store.names())))] == [2]


def test_a_spectrum_in_a_dense_field_fetches_only_its_neighbours(install):
    rng, cv = np.random.default_rng(0), simulated_spectrum("cv")
    ra_deg, dec_deg = 270.9 + rng.uniform(0, 0.2, 3000), -30 + rng.uniform(0, 0.17, 3000)  # 100,000 a square degree
    with local_redis() as server, redis.Redis.from_url(server.url) as client:
        site = install(redis={"url": server.url})
        with site.worker() as worker:
            stars = {Key("star", "Rubin", str(n)): towards for n, towards in enumerate(direction(ra_deg, dec_deg))}
            SkyIndex(worker.store, expiry_days=1).add(stars)
            before = client.info()["total_net_output_bytes"]
            spectra = [replace(cv, spectrum_id=str(n), ra_deg=ra_deg[n], dec_deg=dec_deg[n]) for n in range(100)]
            site.feed(worker, list(map(encode_spectrum, spectra)))
            assert client.info()["total_net_output_bytes"] - before < 100 * 40_000
    assert len(site.tags("cv")) == 100


@pytest.mark.parametrize("kind", STORES)
def test_rescore_misses_no_star_if_the_server_restarts(install, kind, monkeypatch):
    with local_redis(kind=STORES[kind]) as server:
        site = install(redis={"url": server.url})
        keys = {Key("star", "ZTF", f"S{n}") for n in range(3000)}
        with closing(Store(site.config)) as store:
            store.update(store.load(list(keys)), DECISION, lambda _: {key: {HISTORY: b""} for key in keys})
        seen = []

        def decide(self, stars, *_):
            if len(seen) < 1000 <= len(seen) + len(stars):
                server.close()
                server.start()
            seen.extend(star.key for star in stars)
            return []

        monkeypatch.setattr(Judge, "decide_stars", decide)
        rescore(site.config)
    assert set(seen) == keys


def test_a_full_history_is_searched_again_after_its_cap_is_lowered(site):
    with site.worker() as worker:
        site.feed(worker, [star_alert("A", CONTACT, 0.37, random_mjd(600, 55000, 300))])
    site.configure(worker={"max_epochs": 150, "search_growth": 1})
    with site.worker() as worker:
        for start in range(55300, 58000, 900):
            site.feed(worker, [star_alert("A", rr_lyrae, 0.55, random_mjd(600, start, 900))])
    assert [tag["label"] for tag in site.tags()] == ["over_contact", "not_eclipsing"]


def test_a_service_that_hides_its_limit_is_still_asked_whether_it_evicts():
    info = {"used_memory": 5, "aof_enabled": 1, "maxmemory_policy": "noeviction"}
    assert (durability_fault(info, lambda _: None, is_managed=False), share_used(info)) == (None, 0)
    assert "evicts" in durability_fault(info | {"maxmemory_policy": "volatile-lru"}, lambda _: None, is_managed=True)
