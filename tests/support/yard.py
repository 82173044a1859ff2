"""A fixed camera on a yard. A red square is a person, a green one a car, and a blue one a bag."""

from dataclasses import replace

import cv2
import numpy as np

from support.fakes import COLOURS, Detector, colours_in, describe
from support.stories import library
from support.videos import write_video

HEIGHT, WIDTH, SIDE = 144, 256, 28
LABELS = {"red": "person", "green": "car", "blue": "bag"}
GROUND = cv2.blur(np.random.default_rng(0).integers(70, 150, (HEIGHT, 4 * WIDTH, 1), "u1"), (3, 3))

# Each is a colour, a height in the picture, and where it is across it at some times.
PLOT = [
    ("red", 0.1, [(3, -0.1), (8.6, 1.0)]),  # Passes.
    ("green", 0.4, [(12, 1.0), (15, 0.6), (60, 0.6)]),  # Parks.
    ("red", 0.7, [(20, 1.0), (24, 0.3), (30, 0.3), (32.6, -0.1)]),  # Waits, and leaves its bag.
    ("blue", 0.48, [(26, 0.26), (60, 0.26)]),
    ("red", 0.1, [(40, 1.0), (45.6, -0.1)]),
]


def draw(time, plot=PLOT, pan=0):
    image = np.repeat(GROUND[:, round(pan * time) :][:, :WIDTH, None], 3, axis=2)
    for colour, height, places in plot:
        times, xs = zip(*places, strict=True)
        if times[0] <= time <= times[-1]:
            left, top = round(np.interp(time, times, xs) * WIDTH), round(height * HEIGHT)
            image[top : top + SIDE, max(left, 0) : max(left + SIDE, 0)] = COLOURS[colour]
    return image


def write_yard(path, seconds=50, **more):
    return write_video(path, lambda time: draw(time, **more), seconds, fps=6)


class Naming(Detector):
    looks = 0

    def detect(self, image, names):
        return [
            replace(one, name=label)
            for colour, label in LABELS.items()
            if label in names
            for one in Detector().detect(image, [colour])
        ]

    def detect_where(self, image, names, where):
        self.looks += 1
        return self.detect(image, names)


def agreeing(request):
    """It says yes to any picture with a square in it."""
    if "Yes or No" in request.text and "Someone asked" not in request.text:
        return "Yes" if any(map(colours_in, request.images)) else "No"
    return describe(request)


def yard_library(reply=agreeing, profile="small", **settings):
    opened = library(reply, profile, **settings)
    opened.models._made["detector"] = Naming()
    return opened
