"""Workers, servers and a stream of rounds, and the comparison with a run that nothing disturbed."""

import copy
import time
from collections import defaultdict
from contextlib import ExitStack, closing

import tomli_w

from rochelobe.broker.kafka.cluster import Cluster
from rochelobe.broker.kafka.dead_letters import notes
from rochelobe.broker.kafka.positions import group_of, mark_name
from rochelobe.broker.local_services import free_port, local_redis
from rochelobe.broker.outage import patience
from rochelobe.broker.state.decisions import has_grown, standing_label
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.rescore import rescore
from rochelobe.filters.gate import why_not_searchable
from rochelobe.models import classify_light_curves
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES, TAG_KINDS, WITHDRAWALS
from rochelobe.schemas.tags import decode_tag
from tests.faults import victim, workload
from tests.support.installation import Installation, wait_for, work_through
from tests.support.redis_cluster import redis_cluster
from tests.support.stores import STORES
from tests.support.web import Registry, web_server


class Harness(ExitStack):
    def __init__(self, kafka, folder, n_rounds, seed, store, commits_early=False):
        super().__init__()
        self.kafka, self.folder, self.commits_early = kafka, folder, commits_early
        name, _, is_cluster = store.partition(" ")
        settings = ["auto-aof-rewrite-percentage 0"] if name == "redis" else []
        started = self.enter_context((redis_cluster if is_cluster else local_redis)(*settings, kind=STORES[name]))
        self.nodes = started if is_cluster else [started]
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
            self.nodes[0].url,
            redis={"cluster": bool(is_cluster)},
            rubin_schemas=self.enter_context(web_server(self.registry)),
            kafka=impatient,
            worker={"batch_size": 40, "batch_wait_s": 0.2},
            filters=[{"name": "all", "kinds": list(TAG_KINDS)}],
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

    def group(self):
        """That of the alert stream."""
        name = group_of(self.site.config.sources[0])
        return self.kafka.admin.describe_consumer_groups([name])[name].result()

    def pair_of_workers(self):
        """Once each holds partitions of tonight's topic."""

        def is_shared():
            group = self.group()
            topics = [{place.topic for place in member.assignment.topic_partitions} for member in group.members]
            return group.state.name == "STABLE" and [self.topic in held for held in topics] == [True, True]

        workers = [self.worker(name) for name in "ab"]
        wait_for(is_shared)
        return workers

    def send_round(self):
        self.send(next(self._rounds))

    def send(self, values):
        self.site.send(values, self.topic)
        self.n_sent += len(values)

    def drain(self):
        worker = self.worker()
        source = self.site.config.sources[0]
        cluster = Cluster(source.kafka)

        def is_done(store):
            """Both Kafka and Redis say that everything has been read."""
            marks, spans = store.marks(), cluster.spans(source.matches)
            names = {place: mark_name(group_of(source), place, span.topic_id) for place, span in spans.items()}
            return all(marks.get(names[p], 0) == spans[p].end for p in spans) and cluster.backlog(spans)[0] == 0

        with closing(patience()(Store, self.site.config)) as store:
            wait_for(lambda: time.sleep(0.2) or patience()(is_done, store) or not worker.process.is_alive(), 240)
        assert worker.process.is_alive(), (self.folder / "a.log").read_text()[-3000:]

    def check_nothing_is_owed(self):
        """After each fault, since later alerts on the same stars would make up for it."""
        site = self.site
        entries = site.entries()
        for name, entry in entries.items():
            assert not entry.pending_tags, f"a tag of {name} is still pending"
            if entry.history and has_grown(entry.history, entry.decision, site.config.worker.search_growth):
                assert why_not_searchable(light_curve(entry.history)), f"the search of {name} never ran"
            if name.startswith("nova") and entry.history:
                told = entries.get(f"{name} outbursts")
                assert told and told.decision.label == "cv_candidate", f"the outbursts of {name} have no tag"
                assert told.decision.has_cv_spectrum == (f"late on {name}" in entries), f"{name} lacks its spectrum"

    def compare_with_undisturbed_run(self):
        self.drain()
        for worker in self.workers.values():
            worker.end()
        site = self.site
        calm = Installation(
            self.folder,
            self.kafka.settings,
            self.nodes[0].url,
            **{n: site.settings[n] for n in ("streams", "rubin_schemas", "redis")},
        )
        with calm.worker() as worker:
            work_through(worker, self.n_sent, timeout_s=600)

        assert site.histories() == calm.histories(), "epochs were lost"
        assert _origins(site) == _origins(calm), "dead letters were lost"
        _check_revisions(site)
        _check_pairs(site)
        assert _believed(site, "cv") == _believed(calm, "cv"), "the verdicts on spectra differ"
        rescore(site.config)
        _check_revisions(site)
        _check_verdicts(site)


def _origins(site):
    return {(*(notes(m)[name] for name in ("topic", "partition", "offset")), m.value()) for m in site.dead_letters()}


def _check_revisions(site):
    payloads = defaultdict(set)
    for kind in TAG_KINDS:
        for message in site.messages(site.config.topics[kind]):
            payloads[
                message.key().decode() + " outbursts" * (kind == "outburst"), decode_tag(message.value())["revision"]
            ].add(message.value())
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


def _believed(site, kind):
    """By a subscriber."""
    return {name: tag["label"] for name, tag in site.latest_tags(kind).items() if tag["label"] not in WITHDRAWALS}


def _check_verdicts(site):
    """A star now in doubt keeps any earlier tag, and which of two close labels stands depends on the batches."""
    believed, stars = _believed(site, "morphology"), [entry for entry in site.entries().values() if entry.history]
    for star, verdict in zip(stars, classify_light_curves([star.curve for star in stars]), strict=True):
        if (label := standing_label(star.decision, verdict)) != "undecided":
            assert believed.get(star.key.identity, "not_eclipsing") == label, "the verdicts differ"
