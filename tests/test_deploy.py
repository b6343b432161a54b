"""The deployment files, checked statically: no container engine is needed, or used."""

import json
import re
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from rochelobe.broker import metrics
from rochelobe.broker.config import load_config
from rochelobe.broker.local_services import local_redis
from rochelobe.broker.stream.tagging import Tagger
from tests.support.alerts import ztf_message
from tests.support.stores import LocalKvrocks, shipped_kvrocks_settings

DEPLOY = Path(__file__).parents[1] / "deploy"
BABAMUL = "babamul.ztf.no-lsst-match.stellar"
ALARMS = yaml.safe_load((DEPLOY / "monitoring/alarms.yaml").read_text())["groups"][0]["rules"]


@pytest.mark.parametrize("path", sorted(DEPLOY.rglob("*.toml")), ids=lambda path: str(path.relative_to(DEPLOY)))
def test_a_config_loads_and_its_stream_finds_its_topic(path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", path.read_text()):
        monkeypatch.setenv(name, "given")
    config = load_config(path)
    Tagger(config)
    assert sum(map(config.streams[0].matches, ["ztf_20260101_programid1", "lsst-alerts-v11", BABAMUL, "given"])) == 1
    assert not config.streams[0].matches("ztf_20260101_programid2")
    assert config.monitoring.host == "127.0.0.1" or path.parent.name in ("compose", "kubernetes")


def test_librdkafka_reads_the_shipped_patterns_as_we_do(site):
    streams = [stream for path in DEPLOY.rglob("*.toml") for stream in tomllib.loads(path.read_text())["streams"]]
    patterns = {topic for stream in streams for topic in stream["topics"] if topic.startswith("^")}
    site.configure(streams=[{"name": "shipped", "topics": sorted(patterns)}])
    with site.worker() as worker:
        for topic in ("ztf_20270101_programid1", "lsst-alerts-v11", BABAMUL):
            site.create_topic(topic)
            site.feed(worker, [ztf_message(object_id=topic)], topic)
    assert len(site.histories()) == len(patterns) == 3


def test_compose_publishes_only_on_loopback_and_mounts_files_that_exist():
    services = yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"].values()
    assert {port.split(":")[0] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    mounted = [volume.split(":")[0] for service in services for volume in service["volumes"] if volume[0] == "."]
    assert mounted
    assert all((DEPLOY / "compose" / path).is_file() for path in mounted)


def test_the_manifests_fit_the_kubernetes_schema_and_run_as_no_root():
    names = yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["resources"]
    resources = [found for name in names for found in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text())]
    for resource in resources:
        kubernetes_validate.validate(resource, "1.32", strict=True)
    pods = [resource["spec"]["template"]["spec"] for resource in resources if "template" in resource["spec"]]
    assert [pod["securityContext"]["runAsNonRoot"] for pod in pods] == [True, True]


def test_what_a_command_writes_goes_to_a_volume_in_both_set_ups():
    folders = re.findall(r"XDG_(?:STATE|CACHE)_HOME=(\S+)/\w+", (DEPLOY / "Containerfile").read_text())
    (folder,) = set(folders)
    assert (
        f"worker:{folder}"
        in yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"]["worker"]["volumes"]
    )
    (container,) = yaml.safe_load((DEPLOY / "kubernetes/worker.yaml").read_text())["spec"]["template"]["spec"][
        "containers"
    ]
    assert folder in [mount["mountPath"] for mount in container["volumeMounts"]]


def test_a_worker_runs_on_kvrocks_as_it_is_shipped(install):
    with local_redis(*shipped_kvrocks_settings(), kind=LocalKvrocks) as server:
        site = install(redis={"url": server.url})
        with site.worker() as worker:
            site.feed(worker, [ztf_message()])
            assert 0 < worker.store.memory_share() < 1
        assert len(site.histories()) == 1


def test_no_alarm_needs_the_name_of_a_job():
    assert not [alarm for alarm in ALARMS if "job=" in alarm["expr"]]


def test_both_images_end_as_no_root():
    _, _, *images = (DEPLOY / "Containerfile").read_text().split("\nFROM ")
    assert [re.findall(r"(?m)^USER (.*)", image) for image in images] == [["10001"], ["10001"]]


def test_the_dashboard_and_the_alarms_ask_only_for_metrics_that_exist():
    panels = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]] + [alarm["expr"] for alarm in ALARMS]
    asked = {
        re.sub("_(total|sum|bucket)$", "", name) for query in queries for name in re.findall(r"rochelobe_\w+", query)
    }
    assert asked == {
        metric.describe()[0].name for metric in vars(metrics).values() if isinstance(metric, MetricWrapperBase)
    }


def test_the_operators_page_covers_every_alarm():
    page = (DEPLOY.parent / "docs/operating.md").read_text()
    assert set(re.findall(r"`(Rochelobe\w+)`", page)) == {alarm["alert"] for alarm in ALARMS}
