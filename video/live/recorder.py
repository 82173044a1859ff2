"""From a camera to disk: connecting, reconnecting, and cutting the stream into segments."""

import errno
import logging
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from backglance.errors import InputError, StoreError
from backglance.video.container import main_streams, picture_stream, seconds, sound_stream
from backglance.video.live.address import Address
from backglance.video.live.certificates import distrust
from backglance.video.live.connection import CONNECT_SECONDS, Unreachable, connect
from backglance.video.live.segment_file import SegmentFile
from backglance.video.live.segment_store import PUBLISH_SECONDS, SHARES, Segment, SegmentStore

log = logging.getLogger("backglance")

SEGMENT_SECONDS = 30.0
LONGEST_RETRY = 5.0
LONGEST_HOLE = 3600.0  # On the timeline. Wall-clock times stay exact, as each segment has its own.
_JUMP = 5.0  # Seconds between timestamps beyond which pictures were lost, or the clock restarted.
_DRIFT = 30.0
_UNTIMED = {"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"}


def record(
    address: Address, store: SegmentStore, stop: threading.Event, until: float, trusted: Path | None
) -> None:
    """Record to `stop` or `until`. A source with no picture is an error; a lost one is retried."""
    if not address.target:
        name = address.shown.partition("camera:")[2].upper() or "NAME"
        raise InputError(
            f"The address of {address.shown} is not stored, since it may hold a secret. Give it "
            f"whole, or set BACKGLANCE_CAMERA_{name} to it and watch camera:{name.lower()}."
        )
    try:
        store.resume()
        _keep_recording(address, _Recorder(store, until), stop, trusted)
    except OSError as error:
        raise StoreError(f"Cannot keep footage in {store.folder}: {error.strerror}.") from None


def _keep_recording(
    address: Address, recorder: _Recorder, stop: threading.Event, trusted: Path | None
) -> None:
    pause, told = 0.0, ""
    while not stop.wait(pause):
        before, problem = recorder.pictures, "the stream ended"
        try:
            with connect(address, trusted) as container:
                recorder.run(container, stop)
                if container.duration and recorder.pictures:
                    return  # A video of a known length, and it is over.
        except av.FFmpegError as error:
            if error.filename and str(recorder.store.folder) in str(error.filename):
                raise
            problem = _explain(error, address, trusted)
        except Unreachable as error:
            problem = str(error)
        if stop.is_set() or recorder.arrived:
            return
        if not recorder.pictures:
            raise InputError(f"{address.shown} cannot be watched: {problem}.")
        if recorder.pictures > before:
            log.warning(f"Lost {address.shown}: {problem}. Reconnecting.")
            pause = 0.0
        elif problem != told:
            log.warning(f"Still without {address.shown}: {problem}.")
        pause, told = min(pause + 0.5, LONGEST_RETRY), problem


def _explain(error: av.FFmpegError, address: Address, trusted: Path | None) -> str:
    """The error's own text holds the address, password and all."""
    if isinstance(error, av.ExitError):
        return "it stopped answering"
    doubt = distrust(address, trusted, CONNECT_SECONDS) if error.errno == errno.EIO else None
    return doubt or str(error.strerror)


class _Recorder:
    def __init__(self, store: SegmentStore, until: float) -> None:
        self.store, self._until = store, until
        self.pictures, self.arrived = 0, False
        self._file: SegmentFile | None = None
        self._due = 0.0

    def run(self, container: InputContainer, stop: threading.Event) -> None:
        """One connection."""
        video = picture_stream(container)
        if video is None or not video.codec_context:
            raise InputError("The stream has no picture that can be decoded.")
        untimed, began = container.format.name in _UNTIMED, time.monotonic()
        try:
            for packet in container.demux(*main_streams(container)):
                if untimed:
                    packet.pts = packet.dts = round((time.monotonic() - began) / seconds(video, 1))
                if packet.size and packet.pts is not None:
                    if container.duration:  # It would arrive as fast as the network allows.
                        first = packet.stream.start_time if packet.stream else None
                        played = seconds(packet.stream, packet.pts - (first or 0))
                        stop.wait(began + played - time.monotonic())
                    if packet.stream is video:
                        self._picture(container, packet)
                    elif self._file:
                        self._file.write_sound(packet)
                if stop.is_set() or self.arrived:
                    return
        finally:
            self._close()

    def _picture(self, container: InputContainer, packet: av.Packet[Any]) -> None:
        file, follows = self._file, False
        if file and abs(file.time_of(packet) - file.end) > _JUMP:
            self._close()
        elif file and self._is_full(file, packet):
            self._close(file.time_of(packet))
            follows = True
        if self._file is None:
            if not (packet.is_keyframe or follows):
                return
            segment = self._next_segment(follows)
            self._file = SegmentFile(segment, packet, sound_stream(container))
            self._due = PUBLISH_SECONDS
        self._file.write_picture(packet)
        self.pictures += 1
        self.arrived = self._file.segment.start + self._file.readable >= self._until
        # By the stream's clock, or the end of a burst would wait for the next one.
        if self._file.readable >= self._due:
            self.store.publish(replace(self._file.segment, duration=self._file.readable))
            self._due = self._file.readable + PUBLISH_SECONDS

    def _is_full(self, file: SegmentFile, packet: av.Packet[Any]) -> bool:
        """Segments begin on a keyframe, unless waiting for one would break the cap."""
        share = file.size() / (self.store.cap / SHARES)
        due = share >= 1 or file.time_of(packet) >= SEGMENT_SECONDS
        return file.time_of(packet) > file.readable and (share >= 2 or (due and packet.is_keyframe))

    def _next_segment(self, follows: bool) -> Segment:
        start, recorded = 0.0, time.time()
        if self.store.closed:
            last = self.store.closed[-1]
            ended = (last.recorded or 0.0) + last.duration
            if follows and recorded - ended < _DRIFT:
                recorded = ended
            hole = 0.0 if follows else min(max(recorded - ended, 0.0), LONGEST_HOLE)
            start = round(last.end + hole, 6)
        path = self.store.path_for(start)
        return Segment(path.stem, path, start, 0.0, recorded=recorded)

    def _close(self, duration: float | None = None) -> None:
        file, self._file = self._file, None
        if file:
            file.close()
            self.store.close(replace(file.segment, duration=round(duration or file.end, 6)))
