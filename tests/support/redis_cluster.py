"""A real Redis Cluster of three primaries on loopback."""

from contextlib import ExitStack, contextmanager

import redis

from rochelobe.broker.local_services import free_port, local_redis
from tests.support.installation import wait_for

PASSWORD = "shared-by-the-nodes"


@contextmanager
def redis_cluster():
    with ExitStack() as stack:
        bus_ports = [free_port() for _ in range(3)]
        servers = [stack.enter_context(local_redis("cluster-enabled yes", f"cluster-port {p}")) for p in bus_ports]
        clients = [stack.enter_context(redis.Redis.from_url(server.url)) for server in servers]
        for number, (server, client) in enumerate(zip(servers, clients, strict=True)):
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", number * 16384 // 3, (number + 1) * 16384 // 3 - 1)
            client.execute_command("CLUSTER", "MEET", "127.0.0.1", servers[0].port, bus_ports[0])
            client.config_set("requirepass", PASSWORD)
            server.url = server.url.replace(server.password, PASSWORD)
        wait_for(lambda: all(client.cluster("INFO")["cluster_state"] == "ok" for client in clients))
        yield servers
