"""A generated talk: slides that build, a presenter who never keeps still, and subtitles."""

import math

import cv2
import numpy as np

from backglance.video.clock import stamp
from support.videos import write_video

# Two slides share a title, and all of them a footer.
DECK = [
    ("Keeping bees", ["Why a garden needs them", "What a year of work looks like"]),
    ("Requirements", ["A sunny corner out of the wind", "Two hives and a smoker", "A veil"]),
    ("The colony", ["One queen lays every egg", "Workers live for six weeks"]),
    ("The colony", ["Drones leave in autumn", "Swarms form in May", "Winter is for resting"]),
    ("Harvest", ["Take only capped frames", "Spin them the same day"]),
]
SHOWN = [0, 1, 2, 3, 1, 4]  # The speaker goes back once.
SECONDS_A_SLIDE, SECONDS_A_POINT = 12, 3


def write(image, text, left, top, scale=0.9):
    cv2.putText(
        image, text, (left, top), cv2.FONT_HERSHEY_SIMPLEX, scale, (20,) * 3, 2, cv2.LINE_AA
    )


def draw(time):
    turn, since = divmod(time, SECONDS_A_SLIDE)
    number = SHOWN[int(turn)]
    title, points = DECK[number]
    image = np.full((540, 960, 3), 245, np.uint8)
    write(image, title, 50, 70, 1.5)
    built = len(points) if number in SHOWN[: int(turn)] else int(since // SECONDS_A_POINT)
    for row, point in enumerate(points[:built]):
        write(image, point, 70, 170 + 55 * row)
    write(image, "Valley Beekeepers, spring course", 50, 520, 0.6)
    middle = round(800 + 25 * math.sin(1.3 * time))
    cv2.ellipse(image, (middle, 540), (80, 130), 0, 0, 360, (60, 90, 170), -1)
    cv2.circle(image, (middle, 380), 42, (215, 165, 135), -1)
    return image


def write_talk(path):
    return write_video(path, draw, len(SHOWN) * SECONDS_A_SLIDE, fps=5)


def write_subtitles(video, lines, each=5):
    """Lines of WebVTT markup, one after the other, beside the video."""
    cues = (f"{stamp(n * each)} --> {stamp(n * each + each - 1)}\n{x}" for n, x in enumerate(lines))
    video.with_suffix(".vtt").write_text("\n\n".join(["WEBVTT", *cues]), encoding="utf-8")
