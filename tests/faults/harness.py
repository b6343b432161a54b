"""Workers, servers and a stream of rounds, and the comparison with a run that nothing disturbed."""

import copy
from collections import defaultdict
from contextlib import ExitStack

import tomli_w

from rochelobe.broker.kafka.clients import lag, observer
from rochelobe.broker.kafka.dead_letters import notes
from rochelobe.broker.local_services import free_port, local_redis
from rochelobe.broker.outage import patience
from rochelobe.broker.state.decisions import has_grown
from rochelobe.broker.stream.rescore import rescore
from rochelobe.filters.gate import why_not_searchable
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES, WITHDRAWALS
from rochelobe.schemas.tags import decode_tag
from tests.faults import victim, workload
from tests.support.installation import Installation, wait_for, work_through
from tests.support.web import Registry, web_server


class Harness(ExitStack):
    def __init__(self, kafka, folder, n_rounds, seed, commits_early=False):
        super().__init__()
        self.kafka, self.folder, self.commits_early = kafka, folder, commits_early
        self.redis = self.enter_context(local_redis("auto-aof-rewrite-percentage 0"))
        self.registry = Registry()
        impatient = {
            "session.timeout.ms": 3000,
            "heartbeat.interval.ms": 300,
            "max.poll.interval.ms": victim.POLL_INTERVAL_S * 1000,
            "delivery.timeout.ms": 4000,
            "reconnect.backoff.max.ms": 500,
        }
        self.site = Installation(
            folder,
            kafka.settings,
            self.redis.url,
            rubin_schemas=self.enter_context(web_server(self.registry)),
            kafka=impatient,
            worker={"batch_size": 40, "batch_wait_s": 0.2},
            filters=[{"name": "all"}],
        )
        self.topic = self.site.alerts_topic
        self.workers = {}
        self.n_sent = 0
        self._rounds = workload.rounds(n_rounds, seed)
        self.callback(lambda: [worker.end() for worker in self.workers.values()])

    def worker(self, name="a"):
        """The worker of that name, started if it is not running."""
        if name not in self.workers or not self.workers[name].process.is_alive():
            settings, port = copy.deepcopy(self.site.settings), free_port()
            settings["monitoring"] = {"port": port}
            if name == "a":  # a static member takes its partitions back at once, which keeps the suite quick
                settings["kafka"]["group.instance.id"] = name
            (path := self.folder / f"{name}.toml").write_text(tomli_w.dumps(settings))
            self.workers[name] = victim.Victim(path, port, self.folder / f"{name}.log", self.commits_early)
            self.workers[name].arm(victim.nothing)
        return self.workers[name]

    def members(self):
        """How many workers hold partitions of the alert stream, once their group has settled."""
        name = self.site.config.sources[0].kafka["group.id"]
        group = self.kafka.admin.describe_consumer_groups([name])[name].result()
        return sum(bool(member.assignment.topic_partitions) for member in group.members) * (
            group.state.name == "STABLE"
        )

    def send_round(self):
        values = next(self._rounds)
        self.site.send(values, self.topic)
        self.n_sent += len(values)

    def drain(self):
        worker = self.worker()
        source = self.site.config.sources[0]
        with observer(source.kafka) as consumer:
            wait_for(lambda: patience()(lag, consumer, source) == 0 or not worker.process.is_alive(), timeout_s=240)
        assert worker.process.is_alive(), (self.folder / "a.log").read_text()[-3000:]

    def check_nothing_is_owed(self):
        """After each fault, since later alerts on the same stars would make up for it."""
        site = self.site
        for name, entry in site.entries().items():
            assert not entry.pending_tags, f"a tag of {name} is still pending"
            if entry.history and has_grown(entry.history, entry.decision, site.config.worker.search_growth):
                assert why_not_searchable(light_curve(entry.history)), f"the search of {name} never ran"

    def compare_with_undisturbed_run(self):
        self.drain()
        for worker in self.workers.values():
            worker.end()
        site = self.site
        calm = Installation(
            self.folder,
            self.kafka.settings,
            self.redis.url,
            **{n: site.settings[n] for n in ("streams", "rubin_schemas")},
        )
        with calm.worker() as worker:
            work_through(worker, self.n_sent, timeout_s=600)

        assert site.histories() == calm.histories(), "epochs were lost"
        assert _origins(site) == _origins(calm), "dead letters were lost"
        _check_revisions(site)
        _check_pairs(site)
        for installation in (site, calm):
            rescore(installation.config)
        _check_revisions(site)
        assert _verdicts(site) == _verdicts(calm), "the verdicts differ"


def _origins(site):
    return {(*(notes(m)[name] for name in ("topic", "partition", "offset")), m.value()) for m in site.dead_letters()}


def _check_revisions(site):
    payloads = defaultdict(set)
    topics = site.config.topics
    for topic in (topics.morphology, topics.cv, topics.eclipsing_cv):
        for message in site.messages(topic):
            payloads[message.key().decode(), decode_tag(message.value())["revision"]].add(message.value())
    due = {(name, n + 1) for name, entry in site.entries().items() for n in range(entry.decision.revision)}
    assert payloads.keys() == due, "tags were lost"
    assert all(len(values) == 1 for values in payloads.values()), "a revision has two payloads"
    filtered = {message.value() for message in site.messages(site.config.filter_topics["all"])}
    assert filtered == set().union(*payloads.values()), "a filter's tags were lost"


def _check_pairs(site):
    entries = site.entries()
    stars = {name: name.partition(" on ")[2] for name, entry in entries.items() if entry.key.kind == "spectrum"}
    due = {name for name, star in stars.items() if entries[star].decision.label in MORPHOLOGIES}
    pairs = {tag["spectrum_id"]: tag["label"] for tag in site.tags("eclipsing_cv")}
    assert {name for name, label in pairs.items() if label == "eclipsing_cv"} == due, "eclipsing CVs were lost"


def _verdicts(site):
    """What a subscriber believes. A star now in doubt keeps any earlier tag, so for it the doubt is compared."""
    labels = {name: tag["label"] for kind in ("morphology", "cv") for name, tag in site.latest_tags(kind).items()}
    doubts = {
        name: entry.decision.undecided_reason for name, entry in site.entries().items() if entry.key.kind != "pair"
    }
    return {
        name: doubt or (None if labels.get(name) in WITHDRAWALS else labels.get(name)) for name, doubt in doubts.items()
    }
