"""Repetitions of one movement, too quick for the glance's one frame a second."""

from itertools import pairwise

import cv2
import numpy as np

from backglance.memory.reader import MemoryReader
from backglance.memory.records import Span

RATE = 10
SHORTEST, LONGEST = 2.0, 120.0
SIDE = 32
RHYTHM = 0.45  # The autocorrelation at which a movement counts as repeating.


def cycles(reader: MemoryReader, span: Span) -> list[Span]:
    """One span for each cycle of the picture's main movement; none if it has no rhythm."""
    from scipy.signal import detrend, find_peaks  # Slow to import.

    times = np.arange(span.start, span.end, 1 / RATE).round(3).tolist()
    frames = reader.source.frames_at(times, 96)
    if not frames:
        return []
    small = np.array(
        [cv2.resize(f.image, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for f in frames]
    )
    pixels = detrend(small.mean(axis=3).reshape(len(frames), -1), axis=0)
    left, strength, _ = np.linalg.svd(pixels, full_matrices=False)
    signal = left[:, 0] * np.sign(-left[0, 0] or 1)  # The movement starts from rest.
    if strength[0] < np.sqrt(pixels.size):  # Under one grey level: only noise moves.
        return []

    echo = np.correlate(signal, signal, "full")[len(signal) - 1 :]
    lags, _ = find_peaks(echo[: len(signal) * 2 // 3], height=RHYTHM)
    if not len(lags):
        return []
    period = int(lags[0])
    peaks, _ = find_peaks(signal, prominence=np.ptp(signal) * 0.4, distance=max(period * 0.6, 1))
    tops = [times[peak] for peak in peaks]
    if len(tops) < 2:
        return []
    half = period / RATE / 2
    edges = [tops[0] - half, *((a + b) / 2 for a, b in pairwise(tops)), tops[-1] + half]
    return [Span(*pair) for pair in pairwise(np.clip(edges, span.start, span.end).tolist())]
