"""A real cluster of three primaries, of Redis or of Kvrocks, on loopback."""

from contextlib import ExitStack, contextmanager

import redis

from rochelobe.broker.local_services import LocalRedis, free_port, local_redis
from tests.support.installation import wait_for
from tests.support.stores import LocalKvrocks

PASSWORD = "shared-by-the-nodes"


@contextmanager
def redis_cluster(*settings, kind=LocalRedis):
    slots = [(number * 16384 // 3, (number + 1) * 16384 // 3 - 1) for number in range(3)]
    with ExitStack() as stack:
        bus_ports = [free_port() for _ in slots]
        own = [[] if kind is LocalKvrocks else [f"cluster-port {port}"] for port in bus_ports]
        servers = [stack.enter_context(local_redis("cluster-enabled yes", *settings, *more, kind=kind)) for more in own]
        for server in servers:
            server.close()
            conf = server.folder / "server.conf"
            conf.write_text(conf.read_text().replace(server.password, PASSWORD))
            server.url = server.url.replace(server.password, PASSWORD)
            server.start()
        clients = [stack.enter_context(redis.Redis.from_url(server.url)) for server in servers]
        nodes = [
            f"{n:040} 127.0.0.1 {servers[n].port} master - {first}-{last}" for n, (first, last) in enumerate(slots)
        ]
        for number, client in enumerate(clients):
            if kind is LocalKvrocks:
                client.execute_command("CLUSTERX", "SETNODEID", f"{number:040}")
                client.execute_command("CLUSTERX", "SETNODES", "\n".join(nodes), 1)
            else:
                client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots[number])
                client.execute_command("CLUSTER", "MEET", "127.0.0.1", servers[0].port, bus_ports[0])
        wait_for(lambda: all(map(is_serving, servers)))
        yield servers


def is_serving(node):
    with redis.Redis.from_url(node.url) as client:
        return client.cluster("INFO")["cluster_state"] == "ok"
