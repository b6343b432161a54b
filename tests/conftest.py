import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from rochelobe.broker.local_services import embedded_kafka, local_redis
from rochelobe.broker.stream import monitor
from tests.support.apache_kafka import ApacheKafka, KafkaUnavailableError, java_command
from tests.support.installation import Installation

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real survey data."""
    folder = Path(os.environ.get("ROCHELOBE_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set ROCHELOBE_DATA")
    return folder


@pytest.fixture(scope="session")
def apache_kafka(tmp_path_factory):
    """Tests that need the real server are skipped without it, unless ROCHELOBE_REQUIRE_KAFKA is set."""
    if fault := _why_no_apache_kafka():
        pytest.skip(fault)
    with closing(ApacheKafka(tmp_path_factory.mktemp("kafka"))) as server:
        yield server


def _why_no_apache_kafka():
    try:
        java_command()
    except KafkaUnavailableError as error:
        if os.environ.get("ROCHELOBE_REQUIRE_KAFKA"):
            raise
        return str(error)
    return None


@pytest.fixture(scope="session")
def redis_server():
    with local_redis() as server:
        yield server


@pytest.fixture(scope="session")
def install(request, tmp_path_factory, redis_server):
    """Makes installations: on Apache Kafka if it can be had, or else on the embedded cluster."""
    with ExitStack() as stack:
        is_embedded = bool(_why_no_apache_kafka())
        kafka = (
            stack.enter_context(embedded_kafka()) if is_embedded else request.getfixturevalue("apache_kafka").settings
        )
        yield lambda **settings: Installation(
            tmp_path_factory.mktemp("site"), kafka, redis_server.url, is_embedded, **settings
        )


@pytest.fixture
def quick_checks(monkeypatch):
    """Of a worker's health."""
    monkeypatch.setattr(monitor, "CHECK_EVERY_S", 0.2)


@pytest.fixture
def site(install):
    return install()
