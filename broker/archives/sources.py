"""What `classify` and `replay` are pointed at: files, folders, tarballs, URLs and lists of URLs."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rochelobe.schemas.archives import MAX_FILE_BYTES, Member, is_tarball, too_big, unpack, unpack_file, walk_folders
from rochelobe.schemas.errors import UnreadableError

if TYPE_CHECKING:
    from rochelobe.broker.archives.downloads import Downloader
    from rochelobe.schemas.tables.lamost_catalogue import Selection

_URL = re.compile(r"(https?://)(?:[^?]*@)?([^?#]*)", re.IGNORECASE)
_URL_LIST_SUFFIXES = (".txt", ".list", ".lst", ".urls")
_NOMINAL_URL_BYTES = 1 << 30  # progress counts every URL alike, since sizes are not known beforehand


@dataclass(frozen=True, slots=True)
class Url:
    text: str
    size_bytes: int = _NOMINAL_URL_BYTES

    @property
    def name(self) -> str:
        """Without the password or token that it may hold."""
        found = _URL.match(self.text)
        return found[1] + found[2] if found else self.text


Source = Member | Url


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


@dataclass(frozen=True)
class Sources:
    arguments: Sequence[str]
    pause_s: float = 1.0
    selection: "Selection | None" = None

    def __iter__(self) -> Iterator[Source]:
        for argument in self.arguments:
            listed = [Url(argument)] if is_url(argument) else _download_list(Path(argument))
            for source in listed or walk_folders([Path(argument)]):
                if isinstance(source, Member) or not self.selection or self.selection.may_hold(source.name):
                    yield source

    def total_bytes(self) -> int:
        return sum(source.size_bytes for source in self)

    def all_members(self) -> Iterator[Member]:
        return (member for source in self for member in self.members(source))

    def members(self, source: Source) -> Iterator[Member]:
        return unpack(source) if isinstance(source, Member) else self._downloaded(source)

    def wants(self, spectrum_id: str) -> bool:
        return not self.selection or self.selection.holds(spectrum_id)

    @cached_property
    def _downloader(self) -> "Downloader":
        from rochelobe.broker.archives.downloads import Downloader

        return Downloader(self.pause_s)

    def _downloaded(self, url: Url) -> Iterator[Member]:
        try:
            with self._downloader.fetch(url.text) as file:
                size_bytes = os.fstat(file.fileno()).st_size
                if is_tarball(url.name):
                    for member in unpack_file(url.name, file):
                        yield replace(member, size_bytes=member.size_bytes * url.size_bytes // max(size_bytes, 1))
                else:
                    yield Member(url.name, too_big(size_bytes, MAX_FILE_BYTES) or file.read(), url.size_bytes)
        except UnreadableError as error:
            yield Member(url.name, error, url.size_bytes)


def fingerprint(source: Source) -> str:
    """Changes if the content may have."""
    if isinstance(source, Url):
        return source.text
    try:
        status = os.stat(source.name)  # noqa: PTH116
    except OSError:
        return source.name
    return f"{os.path.abspath(source.name)}\0{status.st_size}\0{status.st_mtime_ns}"  # noqa: PTH100


def _download_list(path: Path) -> list[Source]:
    """The URLs in a download list such as LAMOST's site gives; none if `path` is something else."""
    if not path.name.lower().endswith(_URL_LIST_SUFFIXES):
        return []
    from rochelobe.schemas.text import decode_text

    try:
        lines = [line.strip(" \t\"',;") for line in decode_text(Member(str(path), path).read()).splitlines()]
    except UnreadableError:
        return []
    no_url = UnreadableError("not an http(s) URL")
    listed: list[Source] = [
        Url(line) if is_url(line) else Member(f"{path}, line {number}", no_url)
        for number, line in enumerate(lines, 1)
        if line and not line.startswith("#")
    ]
    return listed if 2 * sum(isinstance(source, Url) for source in listed) >= len(listed) else []
