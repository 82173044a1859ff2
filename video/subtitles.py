"""One file's subtitles as plain text: from a file beside it, or else from a track inside it."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import av
import pysubs2
from av.stream import Disposition
from av.subtitles.subtitle import AssSubtitle

from backglance.errors import InputError
from backglance.video.container import open_container, read_packets, seconds
from backglance.video.media import Media

MAX_SUBTITLE_BYTES = 20_000_000
_LABELS_AND_SUFFIX = r"((?:\.[a-z]{2,}(?:[-_]\w+)?)*)\.(?:srt|vtt|ass|ssa)"
_VTT_CUE = re.compile(r"^.*-->.*(?:\n.+)*", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s([^>\n]+)>")
_NAMED = re.compile(r"([^\W\d][\w.'’-]*(?: [\w.'’()-]+){0,3}): (.+)")
_KARAOKE_TIME = re.compile(r"<[\d:.]+>")


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str
    speaker: str | None = field(default=None, repr=False)  # Stored speech is keyed by the repr.


def read_subtitles(media: Media, offset: float = 0.0) -> list[Cue]:
    sidecar = _find_sidecar(media.path)
    events = _from_file(sidecar) if sidecar else _from_track(media)
    cues = sorted(_cues(events, offset), key=lambda cue: cue.start)
    # One "Note: ..." is no speaker, but meeting tools begin every line with a name.
    named = [None if cue.speaker else _NAMED.fullmatch(cue.text) for cue in cues]
    if sum(map(bool, named)) <= max(len(cues) / 2, 1):
        return cues
    return [
        replace(c, speaker=n[1], text=n[2]) if n else c for c, n in zip(cues, named, strict=True)
    ]


def _cues(events: Iterable[pysubs2.SSAEvent], offset: float) -> Iterator[Cue]:
    for event in events:
        text = " ".join(html.unescape(_KARAOKE_TIME.sub("", event.plaintext)).split())
        if text and event.is_text and event.end > 0:
            start, end = offset + max(event.start, 0) / 1000, offset + event.end / 1000
            yield Cue(start, end, text, " ".join(html.unescape(event.name).split()) or None)


def _find_sidecar(video: Path) -> Path | None:
    """`name.srt` before `name.en.srt`, but never the subtitles of a video `name.extra.mp4`."""
    pattern = re.compile(re.escape(video.stem) + _LABELS_AND_SUFFIX, re.IGNORECASE)
    siblings = list(video.parent.glob("*"))
    taken = {path.stem for path in siblings if path.suffix == video.suffix and path != video}
    found = [
        (len(match[1]), path)
        for path in siblings
        if (match := pattern.fullmatch(path.name)) and path.stem not in taken and path.is_file()
    ]
    return min(found)[1] if found else None


def _from_file(path: Path) -> Iterable[pysubs2.SSAEvent]:
    try:
        _check_size(path, path.stat().st_size)
        text = path.read_text(encoding="utf-8-sig")
        if text.startswith("WEBVTT"):
            # pysubs2 would take notes and cue names for part of the line before them.
            return [event for cue in _VTT_CUE.findall(text) for event in _from_vtt(cue)]
        return pysubs2.SSAFile.from_string(text) if text.strip() else []
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"{path.name} is not valid SRT, VTT or ASS subtitles.") from error


def _from_vtt(cue: str) -> Iterator[pysubs2.SSAEvent]:
    for event in pysubs2.SSAFile.from_string(cue, "vtt"):
        event.name = " and ".join(dict.fromkeys(_VOICE.findall(cue)))
        yield event


def _from_track(media: Media) -> Iterator[pysubs2.SSAEvent]:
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
