"""Opening a camera or a stream, with its certificate verified."""

import io
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import av
from av.container import InputContainer

from backglance.errors import InputError
from backglance.video.live.address import Address
from backglance.video.live.certificates import tls_options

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


def connect(address: Address, trusted: Path | None) -> InputContainer:
    """`trusted` is a file of certificates that replace the system's."""
    if address.device:
        return _webcam(address)
    network = _PROTOCOLS | tls_options(address, trusted, CONNECT_SECONDS)
    options, timeout = _OPTIONS | network, (CONNECT_SECONDS, STALL_SECONDS[address.target[:4]])
    if not (address.target.startswith("https") and address.has_secret):
        return av.open(address.target, container_options=options, timeout=timeout)
    try:
        return av.open(address.target, container_options=options | _NO_PLAYLISTS, timeout=timeout)
    except av.ArgumentError:  # A playlist.
        pass
    # FFmpeg hands no TLS option on to what a playlist lists, nor to its reloads, though it hands
    # on the password. So each of those requests is made here.
    return av.open(
        address.target,
        format="hls",
        container_options=options | {"http_persistent": "0", "http_multiple": "0"},
        timeout=timeout,
        io_open=lambda url, _, asked: _Download(url, asked | network, timeout),
    )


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
