"""Polite downloads: one at a time, with a pause between them, resumed after a break."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import IO

import httpx
import tenacity

from rochelobe.schemas.errors import UnreadableError

ATTEMPTS = 6
MAX_DOWNLOAD_BYTES = 256 << 30  # a night of ZTF can reach 80 GB

_TIMEOUT_S = 60
_LONGEST_WAIT_S = 600
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class _TryAgainError(Exception):
    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.asked_wait_s = int(retry_after) if retry_after.isdecimal() else 0


class Downloader:
    def __init__(self, pause_s: float) -> None:
        self._pause_s = pause_s
        self._not_before_s = 0.0
        headers = {"User-Agent": f"rochelobe/{version('rochelobe')}", "Accept-Encoding": "identity"}
        self._client = httpx.Client(headers=headers, timeout=_TIMEOUT_S, follow_redirects=True)

    @contextmanager
    def fetch(self, url: str) -> Iterator[IO[bytes]]:
        """A temporary file with no name, so that not even a kill leaves it behind."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TryAgainError),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=self._wait_s,
            reraise=True,
        )
        with tempfile.TemporaryFile() as file:
            time.sleep(max(self._not_before_s - time.monotonic(), 0))
            try:
                retrying(self._download, url, file)
            except _TryAgainError as error:
                raise UnreadableError(f"the download failed {ATTEMPTS} times: {error}") from None
            finally:
                self._not_before_s = time.monotonic() + self._pause_s
            file.seek(0)
            yield file

    def _wait_s(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        asked_s = error.asked_wait_s if isinstance(error, _TryAgainError) else 0
        return min(max(asked_s, self._pause_s * 2.0**state.attempt_number), _LONGEST_WAIT_S)

    def _download(self, url: str, file: IO[bytes]) -> None:
        # httpx's own messages quote the URL, which may hold a token.
        try:
            with self._client.stream(
                "GET", url, headers={"Range": f"bytes={file.tell()}-"} if file.tell() else {}
            ) as reply:
                if reply.status_code in _PASSING_STATUSES:
                    raise _TryAgainError(f"HTTP {reply.status_code}", reply.headers.get("Retry-After", ""))
                if not reply.is_success:
                    raise UnreadableError(f"the server answers HTTP {reply.status_code} {reply.reason_phrase}")
                if reply.status_code != httpx.codes.PARTIAL_CONTENT:
                    file.seek(0)
                    file.truncate()
                for part in reply.iter_raw():
                    file.write(part)
                    if file.tell() > MAX_DOWNLOAD_BYTES:
                        raise UnreadableError(f"the download is over the limit of {MAX_DOWNLOAD_BYTES >> 30} GiB")
        except httpx.TransportError as error:
            raise _TryAgainError(type(error).__name__) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnreadableError(f"cannot be downloaded ({type(error).__name__})") from None
