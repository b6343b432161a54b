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
from rochelobe.broker.demo_sky import DemoSky
from rochelobe.broker.display.wording import label_in_words
from rochelobe.broker.kafka.clients import TIMEOUT_S, connect, observer
from rochelobe.broker.kafka.dead_letters import notes
from rochelobe.broker.kafka.publisher import Outgoing, Publisher
from rochelobe.broker.kafka.subscriber import read_topics
from rochelobe.broker.local_services import embedded_kafka, local_redis
from rochelobe.broker.progress import progress_bar
from rochelobe.broker.state.census import SAMPLE_SIZE
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.worker import Worker
from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.schemas.archives import walk, walk_folders
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.rows import Row, is_new, is_withdrawn, kind_of, subject_of
from rochelobe.schemas.tag_kinds import ECLIPSING_CV, MORPHOLOGY, OUTBURST, TAG_LABELS
from rochelobe.schemas.tags import decode_tag

FILTERS = ("short_period_contact", "eccentric_detached", "confident_cv")

_ALERTS_TOPIC = "alerts"
_ROUND_BYTES = 3 << 20  # the embedded cluster forgets what is over 5 MB, so a round is consumed before the next is sent
_ROUND_MESSAGES = 400
_ROUND_TIMEOUT_S = 300


class Playlist:
    """What the demo plays. Each message comes with its weight in the progress bar."""

    def __init__(self, config: Config, sky: DemoSky | None, paths: Sequence[Path], refuse: Refuse) -> None:
        self.truth = sky.truth if sky else {}
        if sky:
            simulated = _from_sky(config, sky)
            self.total = len(simulated)
            self.messages: Iterator[tuple[Outgoing, float]] = ((message, 1.0) for message in simulated)
        else:
            self.total = sum(member.size_bytes for member in walk_folders(paths))
            self.messages = _from_files(config, paths, refuse)


def _from_sky(config: Config, sky: DemoSky) -> list[Outgoing]:
    alerts = sorted(
        (alert for _, curve in sky.stars for alert in ztf_alerts(curve)), key=lambda a: a["candidate"]["jd"]
    )
    photometric = [Outgoing(_ALERTS_TOPIC, encode_ztf_alert(alert)) for alert in alerts]
    spectroscopic = [spectrum_message(config.topics.spectra, spectrum) for _, spectrum in sky.spectra]
    return list(interleave_evenly([photometric, spectroscopic]))


def _from_files(config: Config, paths: Sequence[Path], refuse: Refuse) -> Iterator[tuple[Outgoing, float]]:
    for member in walk(paths):
        (file,) = encode_files(_ALERTS_TOPIC, config.topics.spectra, [member])
        for reason in file.refusals:
            refuse(file.name, reason)
        yield from ((message, file.size_bytes / len(file.messages)) for message in file.messages)


@contextmanager
def local_installation(rubin_schemas: str | None, sky: DemoSky | None) -> Iterator[tuple[Config, Path]]:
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
        if sky:
            sky.write_catalogue(catalogue := redis.folder / "demo_catalogue.csv")
            settings["catalogues"] = {"files": [str(catalogue)]}
        (config_file := redis.folder / "rochelobe.toml").write_text(tomli_w.dumps(settings), encoding="utf-8")
        config = Config.model_validate(settings | {"rubin_schemas": rubin_schemas})
        with connect(Producer, kafka) as producer:  # this cluster makes a topic when a producer first asks for it
            for topic in (_ALERTS_TOPIC, *config.topics.values(), *config.filter_topics.values()):
                producer.list_topics(topic, timeout=TIMEOUT_S)
        yield config, config_file


def play(
    config: Config, worker: Worker, playlist: Playlist, print_tag: Callable[[Row], None], refuse: Refuse
) -> list[Row]:
    """Returns the highest revision of each tag."""
    publisher = Publisher(config)
    rounds = constrained_batches(
        playlist.messages, _ROUND_BYTES, _ROUND_MESSAGES, lambda item: len(item[0].value or b""), strict=False
    )
    latest: dict[str, Row] = {}
    with observer(config.kafka) as subscriber, progress_bar("Playing alerts", lambda: playlist.total) as advance:
        for messages in rounds:
            publisher.add(message for message, _ in messages)
            publisher.deliver()
            _work_through(worker, len(messages))
            for message in _news(subscriber, config):
                if message.topic() == config.topics.dead_letter:
                    refuse(notes(message).get("file", "a message"), f"dead letter: {notes(message)['reason']}")
                else:
                    tag = decode_tag(message.value() or b"")
                    latest[subject_of(tag)] = tag  # one worker publishes a tag's revisions in order
                    print_tag(tag | {"simulated": playlist.truth.get(name_of(tag))})
            advance(sum(weight for _, weight in messages))
    return list(latest.values())


def summary(tags: Sequence[Row]) -> Iterator[str]:
    """Counted from the tags that were read, as the gallery's are, with an example of each kind that there is."""
    standing = [tag for tag in tags if not is_withdrawn(tag)]
    counts = Counter(tag["label"] for tag in standing)
    by_label = ", ".join(f"{counts[label]:,} {label_in_words(label)}" for label in TAG_LABELS if counts[label])
    yield f"Tags: {len(standing):,} standing ({by_label or 'none'}), and {len(tags) - len(standing):,} withdrawn"
    pairs = [tag for tag in standing if kind_of(tag) == ECLIPSING_CV.name]
    binaries = [
        tag for tag in standing if kind_of(tag) == MORPHOLOGY.name and tag["object_id"] not in map(name_of, pairs)
    ]
    for title, examples in {
        "A known binary": [tag for tag in binaries if is_new(tag) is False],
        "A new binary": list(filter(is_new, binaries)),
        "An eclipsing CV": pairs,
        "A CV by its outbursts": [tag for tag in standing if kind_of(tag) == OUTBURST.name],
        "A withdrawal": list(filter(is_withdrawn, tags)),
    }.items():
        if examples:
            yield f"  {title}: {min(map(name_of, examples))}"


def name_of(tag: Row) -> str:
    return str(tag.get("object_id") or tag["spectrum_id"])


def untagged_star(config: Config) -> str | None:
    """The id of one, for the user to ask about."""
    with closing(Store(config)) as store:
        stars = sorted(key for key in islice(store.scan(), SAMPLE_SIZE) if key and key.kind == "star")
        return next(
            (
                entry.key.identity
                for entry in store.load(stars)
                if not (entry.decision.revision or entry.decision.has_outbursts)
            ),
            None,
        )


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
