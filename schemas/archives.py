"""Files, folders and tarballs as one stream of named contents, with nothing unpacked to disk."""

import io
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR
from typing import IO

from isal import igzip, isal_zlib

from rochelobe.schemas.errors import UnreadableError

MAX_FILE_BYTES = 4 << 30
MAX_TAR_MEMBER_BYTES = 1 << 30
MAX_COMPRESSION_RATIO = 100  # survey files shrink by 2 to 10 times
ALWAYS_ALLOWED_BYTES = 32 << 20  # whatever the ratio

_GZIP_MAGIC = b"\x1f\x8b"
_AT_ONE_GO_BYTES = 1 << 20
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")


@dataclass(frozen=True, slots=True)
class Member:
    """One file. It is cheap to send to another process, which does the reading and inflating."""

    name: str
    content: str | Path | bytes | UnreadableError  # its path, or what it holds
    size_bytes: int = 0  # of the input on disk that it stands for

    def read(self) -> bytes:
        if isinstance(self.content, UnreadableError):
            raise self.content
        try:
            if not isinstance(data := self.content, bytes):
                with io.FileIO(data) as file:
                    data = file.readall()
            return _gunzip(data) if data.startswith(_GZIP_MAGIC) else data
        except OSError as error:
            raise UnreadableError(str(error.strerror)) from error


def walk(paths: Iterable[Path]) -> Iterator[Member]:
    """Every file under `paths`, and in their tarballs. A fault comes as a member whose `read` raises it."""
    for member in walk_folders(paths):
        yield from unpack(member)


def walk_folders(paths: Iterable[Path]) -> Iterator[Member]:
    """Every file under `paths` in order of name, but for hidden ones."""
    for path in paths:
        yield from _walk_folder(str(path), frozenset())


def _walk_folder(path: str, ancestors: frozenset[tuple[int, int]]) -> Iterator[Member]:
    """In plain strings, since a Path takes as long to make as a file to read."""
    try:
        status = os.stat(path)  # noqa: PTH116
        names = sorted(os.listdir(path)) if S_ISDIR(status.st_mode) else None  # noqa: PTH208
    except OSError as error:
        yield Member(path, UnreadableError(str(error.strerror)))
        return
    if names is None:
        refusal = None if is_tarball(path) else too_big(status.st_size, MAX_FILE_BYTES)
        yield Member(path, refusal or path, status.st_size)
    elif (inode := (status.st_dev, status.st_ino)) not in ancestors:  # a link may lead back up
        prefix, ancestors = str(Path(path, "_"))[:-1], ancestors | {inode}
        for name in names:
            if not name.startswith("."):
                yield from _walk_folder(prefix + name, ancestors)


def is_tarball(name: str) -> bool:
    return name.lower().endswith(_TAR_SUFFIXES)


def unpack(member: Member) -> Iterator[Member]:
    """The files in `member` if it is a tarball, or else itself."""
    if not is_tarball(member.name) or isinstance(member.content, UnreadableError):
        yield member
        return
    try:
        with (
            io.BytesIO(member.content) if isinstance(member.content, bytes) else Path(member.content).open("rb") as raw
        ):
            yield from unpack_file(member.name, raw)
    except OSError as error:
        yield Member(member.name, UnreadableError(str(error.strerror)))


def unpack_file(name: str, tarball: IO[bytes]) -> Iterator[Member]:
    try:
        yield from _tar_members(name, tarball)
    except UnreadableError as error:
        yield Member(name, error)
    except (OSError, EOFError, tarfile.TarError, ValueError, RecursionError) as error:
        yield Member(name, UnreadableError(f"the tarball is truncated or damaged: {error}"))


def _tar_members(name: str, raw: IO[bytes]) -> Iterator[Member]:
    stream = Inflating(raw)
    position = 0
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as tar:
        for entry in _entries(tar):
            file = tar.extractfile(entry) if entry.isfile() and not entry.issparse() else None
            if file is None or entry.name.rpartition("/")[2].startswith("."):
                continue
            content = too_big(entry.size, MAX_TAR_MEMBER_BYTES) or file.read()
            yield Member(f"{name}/{entry.name.removeprefix('./')}", content, raw.tell() - position)
            position = raw.tell()
        # tarfile takes a damaged or cut header for the end. ZTF's tarballs may lack the zeros that should mark it.
        if any(tar.fileobj.read(tarfile.BLOCKSIZE)) or tar.fileobj.tell() % tarfile.BLOCKSIZE:
            raise EOFError("a member's header cannot be read")
    while stream.read(1 << 20):  # gzip's checksum comes last
        pass


def _entries(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while entry := tar.next():
        tar.members.clear()  # type: ignore[attr-defined]  # or it remembers every entry
        yield entry
        # tarfile would go on skipping a member's claimed size long after the file has ended.
        while (unread_bytes := tar.offset - tar.fileobj.tell()) > 0:
            if not tar.fileobj.read(min(unread_bytes, 1 << 20)):
                raise EOFError("it ends inside a member")


class Inflating(io.RawIOBase):
    """A file's content, gzipped or not, that stops at a compression bomb."""

    def __init__(self, raw: IO[bytes]) -> None:
        gzipped = raw.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
        raw.seek(0)
        self._raw = raw
        self._content: IO[bytes] = igzip.open(raw) if gzipped else raw  # type: ignore[no-untyped-call]
        self._given_bytes = 0

    def read(self, size: int = -1, /) -> bytes:
        return self._checked(self._content.read, size)

    def _checked(self, read: Callable[[int], bytes], size: int) -> bytes:
        try:
            data = read(size)
        except (igzip.BadGzipFile, EOFError, isal_zlib.error) as error:  # type: ignore[misc]
            raise UnreadableError(f"the gzip data is truncated or damaged: {error}") from error
        self._given_bytes += len(data)
        _check_ratio(self._given_bytes, self._raw.tell())
        return data

    def whole_lines(self, size_bytes: int) -> Iterator[bytes]:
        """The content in parts of about `size_bytes`, each ending with a line."""
        while part := self.read(size_bytes):
            yield part + (self._checked(self._content.readline, size_bytes) if len(part) == size_bytes else b"")


def _gunzip(data: bytes) -> bytes:
    with suppress(isal_zlib.error):  # type: ignore[arg-type]  # the stream below names the fault
        inflater = isal_zlib.decompressobj(16 + isal_zlib.MAX_WBITS)
        whole = inflater.decompress(data, _AT_ONE_GO_BYTES)
        if inflater.eof and not inflater.unused_data:
            return whole
    stream = Inflating(io.BytesIO(data))
    parts: list[bytes] = []
    size_bytes = 0
    while part := stream.read(1 << 17):
        parts.append(part)
        size_bytes += len(part)
        if refusal := too_big(size_bytes, MAX_FILE_BYTES):
            raise refusal
    return b"".join(parts)


def _check_ratio(inflated_bytes: int, packed_bytes: int) -> None:
    if inflated_bytes > max(ALWAYS_ALLOWED_BYTES, MAX_COMPRESSION_RATIO * packed_bytes):
        raise UnreadableError(f"inflates to over {MAX_COMPRESSION_RATIO} times its size, which no survey file does")


def too_big(size_bytes: int, limit_bytes: int) -> UnreadableError | None:
    return UnreadableError(f"is over the limit of {limit_bytes >> 30} GiB a file") if size_bytes > limit_bytes else None
