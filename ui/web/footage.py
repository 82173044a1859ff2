"""A source's pixels in forms that a browser takes: the file itself, short pieces, and stills."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from cachetools import LRUCache, cached

from backglance.api import Video
from backglance.errors import InputError
from backglance.memory.evidence import Evidence
from backglance.video.container import open_container, picture_stream, sound_stream
from backglance.video.images import Box, to_jpeg
from backglance.video.source import Source

PIECE_SECONDS = 8.0
LONGEST_CLIP = 600.0  # It is held in memory.
PIECE_BYTES, STILL_BYTES = 128 * 2**20, 32 * 2**20

_MEDIA_TYPES = {"mov": "video/mp4", "matroska": "video/webm", "mp3": "audio/mpeg"}
_PICTURE_CODECS = {"h264", "vp8", "vp9", "av1"}
_SOUND_CODECS = {"aac", "mp3", "opus", "vorbis", "flac"}
_SAME_CLOCK = 0.05

_encoders = threading.Semaphore(2)
_decoders = threading.Semaphore(4)


def media_type(source: Source) -> str | None:
    """The type of a source that browsers play as it is and on our clock, or else None."""
    if source.live or source.growing:
        return None
    try:
        media = source.parts[0].media()
    except InputError:
        return None
    with open_container(media.path) as container:
        picture, sound = picture_stream(container), sound_stream(container)
        shown = picture is None or (
            picture.codec_context.codec.canonical_name in _PICTURE_CODECS
            and picture.codec_context.pix_fmt in ("yuv420p", "yuvj420p")
        )
        heard = sound is None or sound.codec_context.codec.canonical_name in _SOUND_CODECS
        heard = heard and len(media.tracks) < 2  # A browser plays only one.
        # Without a stated length a file has no index either, and a browser cannot seek in it.
        timed = abs(media.origin) < _SAME_CLOCK and container.duration
        kind = container.format.name.split(",")[0]
    return _MEDIA_TYPES.get(kind) if shown and heard and timed else None


def piece(video: Video, index: int) -> bytes:
    start = index * PIECE_SECONDS
    if start >= video.source.duration:
        raise InputError(f"{video.source.name} ends before that piece.")
    return _piece(video, start, min(start + PIECE_SECONDS, video.source.duration))


def still(video: Video, time: float | None, longest: int, zoom: Box | None) -> bytes:
    """Without a time, the newest picture."""
    end = video.source.duration
    return _still(video, end if time is None else min(time, end), longest, zoom)


def _key(video: Video, *details: object) -> tuple[object, ...]:
    """By the open video, so that nothing outlives a source that is forgotten and added again."""
    return (video.source, *details)


def clip(video: Video, start: float, end: float) -> bytes:
    if end - start > LONGEST_CLIP:
        raise InputError("A download lasts 10 minutes at most. Use `backglance clip` for more.")
    with _encoders, TemporaryDirectory(prefix="backglance-") as folder:
        return video.clip(start, end, Path(folder, "piece.mp4")).read_bytes()


_piece = cached(LRUCache(PIECE_BYTES, len), _key, condition=threading.Condition())(clip)


@cached(LRUCache(STILL_BYTES, len), _key, condition=threading.Condition())
def _still(video: Video, time: float, longest: int, zoom: Box | None) -> bytes:
    with _decoders:
        where = Evidence(kind="frame", start=time, end=time, zoom=zoom)
        return to_jpeg(video.frame(where, longest), quality=85)
