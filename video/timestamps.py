"""Display times for formats that store none, such as AVI and bare H.264."""

from collections import deque
from typing import Any

import av

_MOST_REORDERED = 16
_REMEMBERED = 256  # Packets; far more than a decoder holds back.


class Turns:
    """Gives frames the packets' times in the order in which the frames come out.

    A decoder silently drops frames that lean on what came before a seek, which would shift all
    later ones. So the count is set right at each keyframe, and after a seek in a stream that
    reorders its frames, it is trusted only from the second.
    """

    def __init__(self, doubtful: bool) -> None:
        self._keyframes_to_await = 2 if doubtful else 0
        self._stamps: dict[int, int | None] = {}
        self._recent: deque[int] = deque(maxlen=_MOST_REORDERED)
        self._packets = self._turn = 0

    def number(self, packet: av.Packet[Any]) -> None:
        """Mark a packet before decoding, so that its frame can be recognised."""
        self._stamps[self._packets] = packet.dts
        self._stamps.pop(self._packets - _REMEMBERED, None)
        packet.pts = self._packets
        self._packets += 1

    def stamp(self, frame: av.VideoFrame) -> bool:
        """Set a frame's time, and tell whether it can be trusted."""
        if (number := frame.pts) is not None:
            if frame.key_frame:
                self._turn = number + sum(other > number for other in self._recent)
                self._keyframes_to_await -= 1
            self._recent.append(number)
        frame.pts = self._stamps.get(self._turn)
        self._turn += 1
        return self._keyframes_to_await <= 0
