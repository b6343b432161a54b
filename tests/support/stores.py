"""Kvrocks beside Redis, and the backups that the operator's page describes."""

import shutil
from pathlib import Path

import redis

from rochelobe.broker.local_services import LocalRedis
from tests.support.installation import wait_for


class LocalKvrocks(LocalRedis):
    PROGRAM, PACKAGE = "kvrocks", "kvrocks>=2.14"
    ARGUMENTS = ("-c", "server.conf")
    SETTINGS = ("log-dir stdout", "workers 2", "rocksdb.write_options.sync yes")


STORES = {"redis": LocalRedis, "kvrocks": LocalKvrocks}


def shipped_kvrocks_settings():
    return (Path(__file__).parents[2] / "deploy/kvrocks/kvrocks.conf").read_text().splitlines()


def back_up(server):
    """While it runs. Returns a function that stops it, puts the copy back and starts it."""
    live = source = server.folder / "appendonlydir"
    if isinstance(server, LocalKvrocks):
        live, source = server.folder / "db", server.folder / "backup"
        shutil.rmtree(source, ignore_errors=True)
        with redis.Redis.from_url(server.url) as client:
            client.execute_command("BGSAVE")
            wait_for(lambda: source.exists() and not client.info()["bgsave_in_progress"])
    copy = shutil.copytree(source, server.folder / "copy")

    def restore():
        server.close()
        shutil.rmtree(live)
        copy.rename(live)
        server.start()

    return restore


def flush(server):
    with redis.Redis.from_url(server.url) as client:
        client.flushall()
