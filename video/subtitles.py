"""One file's subtitles as plain text: from a file beside it, or else from a track inside it."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import av
import pysubs2
from av.stream import Disposition
from av.subtitles.subtitle import AssSubtitle

from backglance.errors import InputError
from backglance.video.captions import Cue, spoken
from backglance.video.container import open_container, read_packets, seconds
from backglance.video.identity import stamp_of
from backglance.video.languages import language_code
from backglance.video.media import Media
from backglance.video.names import without_size

MAX_SUBTITLE_BYTES = 20_000_000
SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_LABEL = re.compile(r"[a-z]{2,}(?:[-_]\w+)?")
_VTT_CUE = re.compile(r"^.*-->.*(?:\n.+)*", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s([^>\n]+)>")
_KARAOKE_TIME = re.compile(r"<[\d:.]+>")


def read_subtitles(media: Media, offset: float = 0.0, language: str | None = None) -> list[Cue]:
    """The fullest that there are, in the language if there is a choice."""

    def rank(path: Path) -> tuple[bool, bool]:
        labels = path.name.lower().split(".")[1:-1]
        return "forced" in labels, language_code(language) not in map(language_code, labels)

    files = sorted(sidecars(media.path), key=rank if language else lambda path: rank(path)[0])
    whole = [_from_file(path) for path in files if not rank(path)[0]]
    forced = [_from_file(path) for path in files if rank(path)[0]]
    for events in (*whole, _from_track(media, language_code(language)), *forced):
        if cues := spoken(sorted(_cues(events, offset), key=lambda cue: cue.start)):
            return cues
    return []


def sidecars(video: Path) -> list[Path]:
    """`name.srt` before `name.en.srt`. `name_640x360.mp4` takes those of `name` too."""
    beside = _sidecars_in(video.parent, stamp_of(video.parent))
    stems = dict.fromkeys([video.stem.lower(), without_size(video.stem.lower())])
    return [video.with_name(name) for stem in stems for name in beside.get(stem, ())]


@lru_cache(maxsize=64)
def _sidecars_in(folder: Path, stamp: str) -> dict[str, list[str]]:
    """By the stem of the video. Those of `name.extra.mp4` are never those of `name.mp4`."""
    names = sorted((path.name for path in folder.glob("*")), key=lambda name: (len(name), name))
    stems = {n.lower().rpartition(".")[0] for n in names if not n.lower().endswith(SUFFIXES)}
    found = defaultdict(list)
    for name in names:
        if name.lower().endswith(SUFFIXES) and (folder / name).is_file():
            stem = name.lower().rpartition(".")[0]
            found[stem].append(name)
            while stem not in stems and _LABEL.fullmatch(stem.rpartition(".")[2]):
                stem = stem.rpartition(".")[0]
                found[stem].append(name)
    return found


def _cues(events: Iterable[pysubs2.SSAEvent], offset: float) -> Iterator[Cue]:
    for event in events:
        lines = html.unescape(_KARAOKE_TIME.sub("", event.plaintext)).splitlines()
        text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
        if text and event.is_text and event.end > 0:
            start, end = offset + max(event.start, 0) / 1000, offset + event.end / 1000
            yield Cue(start, end, text, " ".join(html.unescape(event.name).split()) or None)


def _from_file(path: Path) -> Iterator[pysubs2.SSAEvent]:
    try:
        _check_size(path, path.stat().st_size)
        text = "\n".join(_decoded(path.read_bytes()).splitlines()).lstrip()
        if text.startswith("WEBVTT"):
            # pysubs2 would take notes and cue names for part of the line before them.
            yield from (event for cue in _VTT_CUE.findall(text) for event in _from_vtt(cue))
        elif text:
            yield from pysubs2.SSAFile.from_string(text)
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"{path.name} is not valid SRT, VTT or ASS subtitles.") from error


def _decoded(data: bytes) -> str:
    import chardet  # Slow to import, and most files are UTF-8.

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(
        data, encoding_era=era, max_bytes=MAX_SUBTITLE_BYTES, prefer_superset=True
    )
    return data.decode(found["encoding"] or "utf-8", "replace")


def _from_vtt(cue: str) -> Iterator[pysubs2.SSAEvent]:
    for event in pysubs2.SSAFile.from_string(cue, "vtt"):
        event.name = " and ".join(dict.fromkeys(_VOICE.findall(cue)))
        yield event


def _from_track(media: Media, language: str) -> Iterator[pysubs2.SSAEvent]:
    with open_container(media.path) as container:
        tracks = [
            track
            for track in container.streams.subtitles
            if track.codec_context and track.codec_context.codec.text_sub
        ]
        if not tracks:
            return
        # A forced track holds only the lines in a foreign language.
        track = max(
            tracks,
            key=lambda t: (
                not t.disposition & Disposition.forced,
                bool(language) and language_code(t.language) == language,
                Disposition.default in t.disposition,
            ),
        )
        size = 0
        for packet in read_packets(container, [track]):
            _check_size(media.path, size := size + packet.size)
            start = media.time(track, packet.pts)
            end = start + seconds(track, packet.duration)
            try:
                lines = packet.decode()
            except av.FFmpegError:
                continue  # One damaged line should not cost the rest.
            for line in lines:
                if isinstance(line, AssSubtitle):
                    fields = line.ass.decode(errors="replace").split(",", 8)
                    times, name = (round(start * 1000), round(end * 1000)), "".join(fields[3:4])
                    yield pysubs2.SSAEvent(*times, fields[-1], name=name)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_SUBTITLE_BYTES:
        limit = MAX_SUBTITLE_BYTES // 10**6
        raise InputError(f"{path.name} holds more than the limit of {limit} MB of subtitles.")
