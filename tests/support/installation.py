"""One Rochelobe installation on the tests' servers, under a namespace of its own."""

import itertools
import os
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import tomli_w
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic, ResourceType
from more_itertools import constrained_batches

from rochelobe.broker.config import load_config
from rochelobe.broker.kafka.clients import MAX_KAFKA_MESSAGE_BYTES, create_topics, observer
from rochelobe.broker.kafka.cluster import Cluster
from rochelobe.broker.kafka.subscriber import read_topics
from rochelobe.broker.state.entries import HISTORY, OUTBURSTS
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.worker import Worker
from rochelobe.schemas.tags import decode_tag

ROCHELOBE = str(Path(sys.executable).with_name("rochelobe"))
PARTITIONS = 3
QUEUED_BYTES = 256 << 20  # a quarter of what the producer's queue holds


def rochelobe(*arguments, **options):
    return subprocess.run([ROCHELOBE, *map(str, arguments)], capture_output=True, text=True, **options)


def wait_for(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout_s} s"
        time.sleep(0.05)
    return result


class Installation:
    def __init__(self, folder, kafka_settings, redis_url, is_embedded=False, **settings):
        self.namespace = f"t{uuid.uuid4().hex[:8]}"
        self.alerts_topic = f"ztf_{self.namespace}_20260101_programid1"
        self.path = folder / f"{self.namespace}.toml"
        self._is_embedded = is_embedded
        self._producer_settings = kafka_settings | {"message.max.bytes": MAX_KAFKA_MESSAGE_BYTES, "log_level": 0}
        self._producer = Producer(self._producer_settings)
        self._admin = AdminClient(kafka_settings | {"log_level": 0})
        self._next_partition = itertools.cycle(range(PARTITIONS))
        self.settings = {
            "namespace": self.namespace,
            "kafka": kafka_settings | {"topic.metadata.refresh.interval.ms": 1000},
            "redis": {"url": redis_url},
            "streams": [{"name": "ztf", "topics": [f"^ztf_{self.namespace}_.*_programid1$"]}],
            "output": {"create_topics": not is_embedded, "partitions": PARTITIONS},
            "worker": {"batch_wait_s": 0.02},
        }
        self.configure(**settings)
        create_topics(self.config)
        self.create_topic(self.alerts_topic)
        for topic in [*self.config.topics.values(), *self.config.filter_topics.values()] if is_embedded else ():
            self.create_topic(topic)

    def configure(self, **settings):
        for name, value in settings.items():
            self.settings[name] = self.settings.get(name, {}) | value if isinstance(value, dict) else value
        self.path.write_text(tomli_w.dumps(self.settings))
        self.config = load_config(self.path)

    def create_topic(self, topic):
        if self._is_embedded:
            self._producer.list_topics(topic, timeout=30)
        else:
            roomy = {"max.message.bytes": str(MAX_KAFKA_MESSAGE_BYTES)}
            self._admin.create_topics([NewTopic(topic, PARTITIONS, config=roomy)])[topic].result()
            wait_for(lambda: topic in self._admin.list_topics(timeout=30).topics)

    def delete_topic(self, topic):
        self._admin.delete_topics([topic])[topic].result()
        wait_for(lambda: topic not in self._admin.list_topics(timeout=30).topics)
        self._producer = Producer(self._producer_settings)  # the old one would remember the topic

    def drop_messages(self, topic, before_offset, partitions=range(PARTITIONS)):
        """As the topic's retention would."""
        for future in self._admin.delete_records(
            [TopicPartition(topic, n, before_offset) for n in partitions]
        ).values():
            future.result()

    def limit_message_size(self, topic, size_bytes):
        limit = ConfigEntry("max.message.bytes", str(size_bytes), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[limit])
        self._admin.incremental_alter_configs([resource])[resource].result()
        # The controller answers before the broker has heard of the change.
        wait_for(lambda: self._admin.describe_configs([resource])[resource].result()[limit.name].value == limit.value)

    def send(self, values, topic=None, **options):
        """Dealt over the partitions with no regard to the object, as ZTF does."""
        errors = []
        for part in constrained_batches(values, QUEUED_BYTES, get_len=lambda value: len(value or b""), strict=False):
            for value in part:
                place = {"partition": next(self._next_partition)} | options
                self._producer.produce(
                    topic or self.alerts_topic, value, on_delivery=lambda e, _: errors.append(e), **place
                )
            self._producer.flush()
        assert not any(errors), errors

    def worker(self):
        return Worker(self.config)

    def feed(self, worker, values, topic=None, **options):
        """Send the messages, and step the worker until it has taken as many."""
        self.send(values, topic, **options)
        take_in_full_batches(worker, len(values))

    def lag(self):
        return sum(Cluster(source.kafka).lag(source) for source in self.config.sources)

    def messages(self, topic):
        with observer(self.config.kafka) as consumer:
            return list(read_topics(consumer, [topic], "earliest", follow=False))

    def tags(self, kind="morphology"):
        tags = [decode_tag(message.value()) for message in self.messages(getattr(self.config.topics, kind))]
        return sorted(tags, key=lambda tag: tag["revision"])

    def latest_tags(self, kind="morphology"):
        return {tag.get("object_id") or tag["spectrum_id"]: tag for tag in self.tags(kind)}

    def dead_letters(self):
        return self.messages(self.config.topics.dead_letter)

    def entries(self):
        with closing(Store(self.config)) as store:
            found = store.load(list(filter(None, store.scan())))
        return {entry.key.identity + " outbursts" * (entry.key.kind == OUTBURSTS): entry for entry in found}

    def histories(self):
        return {name: entry.fields[HISTORY] for name, entry in self.entries().items() if HISTORY in entry.fields}

    def run(self, *arguments, **options):
        return rochelobe(*arguments, env=self._environment(), **options)

    def start(self, *arguments, **options):
        return subprocess.Popen([ROCHELOBE, *map(str, arguments)], env=self._environment(), text=True, **options)

    def _environment(self):
        return os.environ | {"ROCHELOBE_CONFIG": str(self.path), "XDG_STATE_HOME": str(self.path.parent)}


def take_in_full_batches(worker, n_messages):
    """What a search sees depends on where batches end, which would otherwise be wherever Kafka paused."""
    settings = worker._consumers._settings
    while n_messages > 0:
        full = {"batch_size": min(settings.batch_size, n_messages), "batch_wait_s": 60}
        with patch.object(worker._consumers, "_settings", settings.model_copy(update=full)):
            n_messages -= wait_for(worker.step, 200)


def work_through(worker, n_messages, timeout_s=200):
    deadline = time.monotonic() + timeout_s
    while (n_messages := n_messages - worker.step()) > 0:
        assert time.monotonic() < deadline, f"{n_messages} messages never came"
