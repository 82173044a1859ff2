"""Opening a media file safely, and reading its packets past damage."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from backglance.errors import InputError

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE**2

# Only formats that hold their own media: a playlist would make FFmpeg open what it lists.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,dhav,wtv,rm,nut,ivf,gif,apng,yuv4mpegpipe,"
    "h264,hevc,obu,m4v,mpegvideo,mjpeg,mp3,aac,ac3,wav,w64,flac,aiff,caf,amr"
)
_MAX_FAILED_READS = 100


def open_container(path: Path) -> InputContainer:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        return av.open(str(path.absolute()), container_options=options)
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    except av.FFmpegError as error:
        raise InputError(f"{path.name} cannot be opened: {_diagnose(path)}.") from error


def _diagnose(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(8)
    if not head:
        return "the file is empty"
    if head[4:] == b"ftyp":
        return "its index (moov atom) is missing or damaged, as when a recording is cut short"
    return "it is not a video or sound file (playlists and still images are not read)"


def picture_stream(container: InputContainer) -> av.VideoStream | None:
    stream = container.streams.best("video")
    if isinstance(stream, av.VideoStream) and not stream.disposition & Disposition.attached_pic:
        return stream
    return None


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    streams = (container.streams.best("audio"), *container.streams.audio)
    return next((s for s in streams if isinstance(s, av.AudioStream) and s.codec_context), None)


def main_streams(container: InputContainer) -> list[Stream]:
    """The picture and the sound, whichever exist, in that order."""
    return [stream for stream in (picture_stream(container), sound_stream(container)) if stream]


def read_packets(container: InputContainer, streams: Sequence[Stream]) -> Iterator[av.Packet[Any]]:
    """Every packet that can be read from the present position on."""
    failures = 0
    while failures < _MAX_FAILED_READS:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except av.FFmpegError:
            failures += 1


def seconds(stream: Stream | None, stamp: int | None) -> float:
    """A timestamp of the stream in seconds; 0 for a missing one."""
    base = stream.time_base if stream else None
    return stamp * base.numerator / base.denominator if stamp and base else 0.0
