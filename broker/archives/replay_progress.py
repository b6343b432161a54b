"""Which files a replay has delivered, on disk, so that it resumes after a kill."""

import hashlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from rochelobe.schemas.errors import RochelobeError

FORMAT_VERSION = 1


class ReplayProgress:
    def __init__(self, path: Path, destination: str) -> None:
        """What went to one `destination` says nothing about another."""
        self._destination = destination
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=60)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise RochelobeError(f"{path} has format {version}, from a newer release: upgrade")
            # A power cut may undo the last commits, which only repeats some files.
            self._database.executescript(
                f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = {FORMAT_VERSION};
                CREATE TABLE IF NOT EXISTS delivered (digest BLOB PRIMARY KEY) WITHOUT ROWID;"""
            )
        except (OSError, sqlite3.Error) as error:
            raise RochelobeError(f"cannot keep progress in {path} ({error}): give another --progress-file") from error

    def close(self) -> None:
        self._database.close()

    def __contains__(self, key: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM delivered WHERE digest = ?", self._digest(key)).fetchone())

    def add(self, keys: Iterable[str]) -> None:
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO delivered VALUES (?)", map(self._digest, keys))

    def _digest(self, key: str) -> tuple[bytes]:
        """Small, and keeps a URL's token off the disk."""
        return (hashlib.blake2b(f"{self._destination}\0{key}".encode(errors="surrogatepass"), digest_size=16).digest(),)
