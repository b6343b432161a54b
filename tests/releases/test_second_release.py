"""What release 0.2.0 left in Redis, from made-up stars, with a tag of each kind unsent. The samples never change."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from rochelobe.broker.stream.rescore import rescore
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.tag_kinds import TAG_KINDS
from tests.support.alerts import simulated_spectrum
from tests.support.releases import meaning_of, restore

SAMPLES = Path(__file__).with_name("0.2.0")


@pytest.fixture
def restored(install):
    restore(site := install(filters=[{"name": "all", "kinds": list(TAG_KINDS)}]), SAMPLES)
    return site


def test_its_redis_state_opens_whole(restored):
    meant = json.loads((SAMPLES / "redis_meaning.json").read_text())
    assert {name: meaning_of(entry) for name, entry in restored.entries().items()} == meant


def test_its_pending_tags_are_delivered_as_they_were_written(restored):
    pending = {tag for entry in restored.entries().values() for tag in entry.pending_tags.values()}
    with restored.worker() as worker:
        restored.feed(worker, [encode_spectrum(replace(simulated_spectrum("cv"), spectrum_id="on"))])
    rescore(restored.config, every_star=True)
    assert len(pending) == len(TAG_KINDS)
    for topics in (restored.config.topics.tags, restored.config.filter_topics.values()):
        assert pending <= {message.value() for topic in topics for message in restored.messages(topic)}
