"""Opening a camera or a stream, with its certificate verified."""

import io
import logging
import threading
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import httpx
from av.container import InputContainer
from av.error import UnusedOptionWarning

from backglance.errors import InputError
from backglance.video.live.address import Address
from backglance.video.live.certificates import tls_options, verifying

CONNECT_SECONDS = 15.0
STALL_SECONDS = {"rtsp": 5.0, "http": 30.0}  # HLS is silent between its own segments.
# No "file": a playlist from the network must not be able to name a local one.
_PROTOCOLS = {"protocol_whitelist": "http,https,tcp,tls,crypto,rtp,udp"}
_OPTIONS = {
    "rtsp_transport": "tcp",
    "analyzeduration": "2000000",
    "fpsprobesize": "3",
    "live_start_index": "-1",
}
_NO_PLAYLISTS = {"format_whitelist": ",".join(av.formats_available - {"hls", "dash", "imf"})}

# One set of options serves every protocol. PyAV would print those left over, cookies among them.
warnings.filterwarnings("ignore", category=UnusedOptionWarning, module=__name__)


def connect(address: Address, trusted: Path | None) -> InputContainer:
    """`trusted` is a file of certificates that replace the system's."""
    if address.device:
        return _webcam(address)
    network = _PROTOCOLS | tls_options(address, trusted, CONNECT_SECONDS)
    options, timeout = _OPTIONS | network, (CONNECT_SECONDS, STALL_SECONDS[address.target[:4]])
    if not address.target.startswith("https"):
        return av.open(address.target, container_options=options, timeout=timeout)
    try:
        return av.open(address.target, container_options=options | _NO_PLAYLISTS, timeout=timeout)
    except av.ArgumentError:  # A playlist.
        pass
    # FFmpeg hands no TLS option on to what a playlist lists, nor to its reloads, though it hands
    # on the password. So each of those requests is made here.
    playlist, cookies = _followed(address, trusted)

    def download(url: str, _flags: int, asked: dict[str, str]) -> _Download:
        sent = httpx.Request("GET", url.removeprefix("crypto+"), cookies=cookies).headers
        own = {"headers": f"Cookie: {sent['cookie']}\r\n"} if "cookie" in sent else {}
        return _Download(url, asked | network | own, timeout)

    options |= {"http_persistent": "0", "http_multiple": "0"}
    return av.open(
        playlist, format="hls", container_options=options, timeout=timeout, io_open=download
    )


def _followed(address: Address, trusted: Path | None) -> tuple[str, httpx.Cookies]:
    """Where a playlist really is, and its cookies. FFmpeg learns neither from a download."""
    url, context = httpx.URL(address.target), verifying(address, trusted, CONNECT_SECONDS)
    found = url
    with (
        _unlogged(),
        httpx.Client(verify=context, trust_env=False, timeout=CONNECT_SECONDS) as client,
        suppress(httpx.HTTPError),
        client.stream("GET", url, follow_redirects=True) as reply,
    ):
        found = reply.url if reply.url.scheme == "https" else url
    if found.netloc == url.netloc and url.userinfo:
        found = found.copy_with(userinfo=url.userinfo)
    return str(found), client.cookies


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs whole addresses."""
    log, thread = logging.getLogger("httpx"), threading.get_ident()
    log.addFilter(of_others := lambda record: record.thread != thread)
    try:
        yield
    finally:
        log.removeFilter(of_others)


def _webcam(address: Address) -> InputContainer:
    options = {"framerate": "30"} if address.device == "avfoundation" else {}
    try:
        return av.open(address.target, format=address.device, container_options=options)
    except FileNotFoundError:
        problem = f"there is no camera at {address.target}"
    except PermissionError:
        problem = f"you may not read {address.target} (on Linux, join the group `video`)"
    except av.FFmpegError:
        raise
    except ValueError:
        raise InputError(f"This build of PyAV has no {address.device} for webcams.") from None
    raise Unreachable(problem)


class Unreachable(Exception):
    """Why a source cannot be opened just now, in words that are safe to show."""


class _Download(io.RawIOBase):
    """The bytes at an address, through FFmpeg, which knows logins, ranges and encrypted segments.

    A failure reads as the end of the file: PyAV would print an exception, password and all.
    """

    def __init__(self, url: str, options: dict[str, str], timeout: tuple[float, float]) -> None:
        self._chunks, self._rest = _chunks(url, options, timeout), b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        held = self._rest or next(self._chunks, b"")
        self._rest = held[size:]
        return held[:size]

    def close(self) -> None:
        self._chunks.close()


def _chunks(url: str, options: dict[str, str], timeout: tuple[float, float]) -> Generator[bytes]:
    with (
        suppress(av.FFmpegError),
        av.open(url, format="data", container_options=options, timeout=timeout) as raw,
    ):
        yield from map(bytes, raw.demux())
