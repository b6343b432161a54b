"""The faults. Each sends a round while it strikes, and checks that it did strike."""

import signal
from functools import partial

import redis

from tests.faults import victim, workload
from tests.support.alerts import ztf_message, ztf_row
from tests.support.installation import PARTITIONS, wait_for
from tests.support.stores import back_up, flush

WRITING_STEPS = ("merge", "search", "spectra", "clear")


def _die(how, exit_code, step, after, harness, random):
    worker = harness.worker()
    skip = random.randrange({"redis round trip": 8, "produce": 2}.get(step, 1))
    worker.arm(victim.signal_at, step, after, skip, how)
    harness.send_round()
    worker.process.join(120)
    assert worker.process.exitcode == exit_code


def _hold_a_round(harness, worker, step):
    worker.arm(victim.hold_at, step)
    harness.send_round()
    worker.wait_for("held")


def sigterm(harness, random):
    _die(signal.SIGTERM, 0, random.choice(list(victim.STEPS)), False, harness, random)


def worker_added_mid_batch(harness, random):
    worker = harness.worker()
    _hold_a_round(harness, worker, random.choice(WRITING_STEPS))
    harness.worker("b")
    wait_for(lambda: any(member.group_instance_id != "a" for member in harness.group().members))
    worker.release()
    harness.drain()
    assert harness.workers["b"].end(signal.SIGTERM) == 0


def worker_removed_mid_batch(harness, random):
    _, second = harness.pair_of_workers()
    _hold_a_round(harness, second, random.choice(WRITING_STEPS))
    second.end()


def two_workers_on_one_star(harness, random):
    """Each partition has only that star, and both have read it before either writes: one must find its copy stale."""
    workers = harness.pair_of_workers()
    before = sum(worker.conflicts() for worker in workers)
    for worker in workers:
        worker.arm(victim.hold_at, victim.STARS_READ)
    harness.send(workload.star_in_parts(f"shared{harness.n_sent}", PARTITIONS))
    for worker in workers:
        worker.wait_for("held")
    harness.send_round()
    for worker in random.sample(workers, 2):
        worker.release()
    wait_for(lambda: sum(worker.conflicts() for worker in workers) > before)
    harness.drain()
    assert workers[1].end(signal.SIGTERM) == 0


def batch_slower_than_the_poll_interval(harness, random):
    worker, log = harness.worker(), harness.folder / "a.log"
    evictions = log.read_text().count("MAXPOLL")
    _hold_a_round(harness, worker, random.choice(["search", "publish", "commit"]))
    wait_for(lambda: not harness.group().members)
    worker.release()
    wait_for(lambda: log.read_text().count("MAXPOLL") > evictions)


def kafka_killed(harness, random):
    worker = harness.worker()
    _hold_a_round(harness, worker, random.choice(["merge", "publish", "commit"]))
    harness.kafka.close()
    worker.release()
    harness.kafka.start()


def redis_killed(harness, random):
    worker = harness.worker()
    _hold_a_round(harness, worker, random.choice(WRITING_STEPS))
    (node := random.choice(harness.nodes)).close()
    worker.release()
    wait_for(lambda: "Redis" in worker.outage())
    node.start()


def _lose(take_backup, harness, random):
    """One node goes back a round or to nothing: under a batch, under an idle worker, or with no worker running."""
    worker, node, when = harness.worker(), random.choice(harness.nodes), random.choice(["busy", "busy", "idle", "down"])
    lose = back_up(node) if take_backup else partial(flush, node)
    harness.send_round()
    harness.drain()
    before = worker.recoveries()
    if when == "busy":
        _hold_a_round(harness, worker, random.choice([*WRITING_STEPS, "publish", "commit"]))
    elif when == "down":
        worker.end()
    lose()
    if when == "busy":
        worker.release()
    wait_for(lambda: when == "down" or worker.recoveries() > before)


def redis_restored(harness, random):
    _lose(True, harness, random)


def redis_emptied(harness, random):
    _lose(False, harness, random)


def redis_loses_power(harness, random):
    worker, server = harness.worker(), harness.nodes[0]
    worker.arm(victim.cut_power_at, random.choice(WRITING_STEPS), server.process.pid, server.folder, random.random())
    harness.send_round()
    worker.wait_for("cut")
    server.close()
    server.start()


def redis_out_of_memory(harness, random):
    worker = harness.worker()
    with redis.Redis.from_url(harness.nodes[0].url) as client:
        client.config_set("maxmemory", 1)
        harness.send_round()
        wait_for(lambda: "maxmemory" in worker.outage())
        client.config_set("maxmemory", 0)


def registry_down(harness, random):
    worker = harness.worker()
    harness.registry.is_down = True
    harness.send_round()
    wait_for(lambda: "schema registry" in worker.outage())
    harness.registry.is_down = False


def output_refuses_writes(harness, random):
    worker, topics = harness.worker(), harness.site.config.topics
    topic = random.choice([topics.cv, topics.dead_letter])
    harness.site.limit_message_size(topic, 64)
    harness.send_round()
    wait_for(lambda: topic in worker.outage())
    if random.random() < 0.5:
        worker.end()
    harness.site.limit_message_size(topic, 1 << 20)


def new_nightly_topic(harness, random):
    harness.worker()
    harness.topic = harness.site.alerts_topic.replace("20260101", f"{random.randrange(10**8):08}")
    harness.site.create_topic(harness.topic)
    harness.send_round()


def topic_made_again(harness, random):
    """The first of that name holds only asteroids, which no run needs."""
    worker, site = harness.worker(), harness.site
    harness.topic = site.alerts_topic.replace("20260101", f"{random.randrange(10**8):08}")
    site.create_topic(harness.topic)
    site.send([ztf_message(ztf_row(ssdistnr=1.0))] * random.choice([6, 600]), harness.topic)
    harness.drain()
    if random.random() < 0.3:
        worker.end()
    site.delete_topic(harness.topic)
    site.create_topic(harness.topic)
    harness.send_round()


KILLS = {
    f"kill -9 {'after' if after else 'before'} {step}": partial(_die, signal.SIGKILL, -signal.SIGKILL, step, after)
    for step in victim.STEPS
    for after in (False, True)
}
OTHERS = {
    fault.__name__.replace("_", " "): fault
    for fault in (
        sigterm,
        worker_added_mid_batch,
        worker_removed_mid_batch,
        two_workers_on_one_star,
        batch_slower_than_the_poll_interval,
        kafka_killed,
        redis_killed,
        redis_restored,
        redis_emptied,
        redis_loses_power,
        redis_out_of_memory,
        registry_down,
        output_refuses_writes,
        new_nightly_topic,
        topic_made_again,
    )
}
