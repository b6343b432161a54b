"""The whole system on local services: alerts into Kafka, a real worker, and tags read back as a subscriber would."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import tomli_w
from confluent_kafka import Consumer, Message, Producer
from more_itertools import constrained_batches, interleave_evenly

from rochelobe.broker.archives.feed import encode_files, spectrum_message
from rochelobe.broker.archives.offline import Refuse
from rochelobe.broker.config import Config
from rochelobe.broker.display.printing import Row
from rochelobe.broker.kafka.clients import TIMEOUT_S, connect, observer
from rochelobe.broker.kafka.dead_letters import notes
from rochelobe.broker.kafka.publisher import Outgoing, Publisher
from rochelobe.broker.kafka.subscriber import read_topics
from rochelobe.broker.local_services import embedded_kafka, local_redis
from rochelobe.broker.progress import progress_bar
from rochelobe.broker.state.census import SAMPLE_SIZE, take_census
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.worker import Worker
from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.models.simulation.sky import simulate_sky
from rochelobe.models.simulation.spectra import simulate_spectra
from rochelobe.schemas.archives import walk, walk_folders
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tags import decode_tag

SIMULATED_STARS = 40
SIMULATED_SPECTRA = 60
FILTERS = ("short_period_contact", "eccentric_detached", "confident_cv")

_ALERTS_TOPIC = "alerts"
_ROUND_BYTES = 3 << 20  # the embedded cluster forgets what is over 5 MB, so a round is consumed before the next is sent
_ROUND_MESSAGES = 400
_ROUND_TIMEOUT_S = 300


class Playlist:
    """What the demo plays. Each message comes with its weight in the progress bar."""

    def __init__(self, config: Config, paths: Sequence[Path], seed: int, refuse: Refuse) -> None:
        self.truth: dict[str, str] = {}
        if paths:
            self.total = sum(member.size_bytes for member in walk_folders(paths))
            self.messages = _from_files(config, paths, refuse)
        else:
            simulated = self._simulate(config, seed)
            self.total = len(simulated)
            self.messages = ((message, 1.0) for message in simulated)

    def _simulate(self, config: Config, seed: int) -> list[Outgoing]:
        sky, spectra = simulate_sky(SIMULATED_STARS, seed), simulate_spectra(SIMULATED_SPECTRA, seed)
        for star, curve in sky:
            self.truth[curve.object_id] = star.kind + (f" at {star.period_days:.6f} d" if star.period_days else "")
        self.truth |= {spectrum.spectrum_id: kind for kind, spectrum in spectra}
        alerts = sorted((alert for _, curve in sky for alert in ztf_alerts(curve)), key=lambda a: a["candidate"]["jd"])
        photometric = [Outgoing(_ALERTS_TOPIC, encode_ztf_alert(alert)) for alert in alerts]
        spectroscopic = [spectrum_message(config.topics.spectra, spectrum) for _, spectrum in spectra]
        return list(interleave_evenly([photometric, spectroscopic]))


def _from_files(config: Config, paths: Sequence[Path], refuse: Refuse) -> Iterator[tuple[Outgoing, float]]:
    for member in walk(paths):
        (file,) = encode_files(_ALERTS_TOPIC, config.topics.spectra, [member])
        for reason in file.refusals:
            refuse(file.name, reason)
        yield from ((message, file.size_bytes / len(file.messages)) for message in file.messages)


@contextmanager
def local_installation(rubin_schemas: str | None) -> Iterator[tuple[Config, Path]]:
    """Yields the config, and a file of it for other commands. Only its owner can read that, as it holds a password."""
    with local_redis() as redis, embedded_kafka() as kafka:
        settings = {
            "kafka": kafka,
            "redis": {"url": redis.url},
            "streams": [{"name": "sky", "topics": [_ALERTS_TOPIC]}],
            "filters": [{"name": name, "function": name} for name in FILTERS],
            "output": {"create_topics": False},
            "worker": {"batch_wait_s": 0.05},
        }
        (config_file := redis.folder / "rochelobe.toml").write_text(tomli_w.dumps(settings), encoding="utf-8")
        config = Config.model_validate(settings | {"rubin_schemas": rubin_schemas})
        with connect(Producer, kafka) as producer:  # this cluster makes a topic when a producer first asks for it
            for topic in (_ALERTS_TOPIC, *config.topics.values(), *config.filter_topics.values()):
                producer.list_topics(topic, timeout=TIMEOUT_S)
        yield config, config_file


def play(
    config: Config, playlist: Playlist, print_tag: Callable[[Row], None], refuse: Refuse
) -> tuple[Counter[str], Counter[str]]:
    """Returns what became of the alerts, and the state in which the objects were left."""
    publisher = Publisher(config)
    rounds = constrained_batches(
        playlist.messages, _ROUND_BYTES, _ROUND_MESSAGES, lambda item: len(item[0].value or b""), strict=False
    )
    with Worker(config) as worker, observer(config.kafka) as subscriber:
        with progress_bar("Playing alerts", lambda: playlist.total) as advance:
            for messages in rounds:
                publisher.add(message for message, _ in messages)
                publisher.deliver()
                _work_through(worker, len(messages))
                for message in _news(subscriber, config):
                    if message.topic() == config.topics.dead_letter:
                        refuse(notes(message).get("file", "a message"), f"dead letter: {notes(message)['reason']}")
                    else:
                        tag = decode_tag(message.value() or b"")
                        print_tag(tag | {"simulated": playlist.truth.get(tag.get("object_id") or tag["spectrum_id"])})
                advance(sum(weight for _, weight in messages))
        states: Counter[str] = Counter()
        for (state, _), count in take_census(worker.store).items():
            states[state] += count
        return worker.outcomes, states


def untagged_star(config: Config) -> str | None:
    """The id of one, for the user to ask about."""
    with closing(Store(config)) as store:
        stars = sorted(key for key in islice(store.scan(), SAMPLE_SIZE) if key and key.kind == "star")
        return next((entry.key.identity for entry in store.load(stars) if not entry.decision.revision), None)


def _work_through(worker: Worker, n_messages: int) -> None:
    deadline_s = time.monotonic() + _ROUND_TIMEOUT_S
    while (n_messages := n_messages - worker.step()) > 0:
        if time.monotonic() > deadline_s:
            raise RochelobeError(f"the embedded Kafka cluster did not pass on {n_messages} messages")


def _news(subscriber: Consumer, config: Config) -> Iterator[Message]:
    topics = [*config.topics.tags, config.topics.dead_letter]
    for message in read_topics(subscriber, topics, start="committed", follow=False):
        yield message
        subscriber.commit(message=message, asynchronous=False)
