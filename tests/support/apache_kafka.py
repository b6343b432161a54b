"""Apache Kafka itself: one node in KRaft mode on loopback, with a plain and a SASL/SCRAM listener."""

import base64
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager
from functools import cache

import jgo
from confluent_kafka.admin import AdminClient, NewTopic

from rochelobe.broker.local_services import free_port
from tests.support.installation import wait_for

ARTIFACTS = "org.apache.kafka:kafka_2.13:4.4.0+org.slf4j:slf4j-simple:1.7.36"
SCRAM_USER, SCRAM_PASSWORD = "operator", "not-to-be-logged"


class KafkaUnavailableError(Exception):
    pass


@cache
def java_command():
    java = shutil.which("java")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < 17:
        raise KafkaUnavailableError("Apache Kafka needs Java 17 or later on PATH")
    try:
        jars = jgo.build(ARTIFACTS).all_jars
    except Exception as error:
        raise KafkaUnavailableError(f"Apache Kafka cannot be fetched from Maven Central: {error}") from error
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return [java, "-Xmx1g", *quick_start, quiet, "-cp", os.pathsep.join(map(str, jars))]


class ApacheKafka:
    def __init__(self, folder):
        self.folder = folder
        self.port, self.sasl_port, controller_port = free_port(), free_port(), free_port()
        self.settings = {"bootstrap.servers": f"127.0.0.1:{self.port}"}
        listeners = f"PLAINTEXT://127.0.0.1:{self.port},SCRAM://127.0.0.1:{self.sasl_port}"
        scram_module = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller_port}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SCRAM:SASL_PLAINTEXT",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.scram.scram-sha-512.sasl.jaas.config": scram_module,
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.session.timeout.ms": 6000,  # how long a restart waits for its killed self to be written off
            "broker.heartbeat.interval.ms": 500,
        }
        self._properties = folder / "server.properties"
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        user = f"SCRAM-SHA-512=[name={SCRAM_USER},password={SCRAM_PASSWORD}]"
        arguments = ["format", f"--cluster-id={cluster_id}", "--config", self._properties, "--add-scram", user]
        subprocess.run([*java_command(), "kafka.tools.StorageTool", *arguments], check=True, capture_output=True)
        self.start()

    def start(self):
        with (self.folder / "kafka.log").open("ab") as log:
            self.process = subprocess.Popen([*java_command(), "kafka.Kafka", self._properties], stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while not self._is_listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.close()
                raise RuntimeError(f"Kafka did not start:\n{(self.folder / 'kafka.log').read_text()[-3000:]}")
            time.sleep(0.1)
        self.admin = AdminClient(self.settings | {"log_level": 0})
        wait_for(self._is_in_service)

    @contextmanager
    def frozen(self):
        """Harder to notice than a crash, which closes connections."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
            wait_for(self._is_in_service)

    def _is_in_service(self):
        """A broker that has missed its heartbeats is fenced off for a moment, and no topic can be made."""
        return not self.admin.create_topics([NewTopic("probe", 1)], validate_only=True)["probe"].exception()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def close(self):
        self.process.kill()
        self.process.wait()
