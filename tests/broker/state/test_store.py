from contextlib import closing

import pytest
import redis

from rochelobe.broker.config import Config
from rochelobe.broker.state.census import take_census
from rochelobe.broker.state.entries import Key
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.judge import Judge
from rochelobe.broker.stream.rescore import rescore
from rochelobe.models.simulation.alerts import encode_ztf_alert
from rochelobe.schemas.tags import Cause
from tests.support.alerts import read_one, simulated_alerts, ztf_message, ztf_row
from tests.support.redis_cluster import redis_cluster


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
