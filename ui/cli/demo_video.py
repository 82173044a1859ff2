"""The demo's video, drawn here so that it needs no download and what it shows is known."""

import math
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import pysubs2
from PIL import Image, ImageColor, ImageDraw, ImageFont

WIDTH, HEIGHT, FPS, SCENE_SECONDS = 960, 540, 10, 6
SMOOTH = 2  # Drawn larger and then shrunk, since Pillow does not smooth edges.
INK, WHITE, SUN = "#22304a", "#ffffff", "#ffd75e"
NARRATION = [
    "We set off early, with a flask of coffee.",
    "The ferry was cancelled, so we borrowed a boat.",
    "After lunch the wind carried us north.",
    "And at midnight, the main event.",
]


class Canvas:
    """Shapes in the video's own pixels, placed relative to `origin`."""

    def __init__(self, top: str, bottom: str) -> None:
        sky = np.linspace(ImageColor.getrgb(top), ImageColor.getrgb(bottom), HEIGHT)
        column = Image.fromarray(sky.astype(np.uint8)[:, None])
        self.image = column.resize((WIDTH * SMOOTH, HEIGHT * SMOOTH))
        self.origin = (0.0, 0.0)
        self._draw = ImageDraw.Draw(self.image)

    def box(self, colour: str, *corners: float, radius: int = 0) -> None:
        self._draw.rounded_rectangle(self._place(*corners), radius * SMOOTH, colour)

    def oval(self, colour: str, x: float, y: float, wide: float, high: float = 0) -> None:
        high = high or wide
        self._draw.ellipse(self._place(x - wide, y - high, x + wide, y + high), colour)

    def shape(self, colour: str, *points: float) -> None:
        self._draw.polygon(self._place(*points), colour)

    def line(self, colour: str, width: int, *points: float) -> None:
        self._draw.line(self._place(*points), colour, width * SMOOTH, joint="curve")

    def text(self, colour: str, x: float, y: float, size: int, words: str) -> None:
        left, top = self._place(x, y)
        font = ImageFont.load_default(size * SMOOTH)
        self._draw.text((left, top), words, colour, font, anchor="mm", stroke_width=1)

    def cloud(self, x: float, y: float) -> None:
        self.box(WHITE, x - 70, y, x + 70, y + 36, radius=18)
        self.oval(WHITE, x - 22, y + 4, 27)
        self.oval(WHITE, x + 18, y - 2, 34)

    def _place(self, *values: float) -> list[float]:
        return [(value + self.origin[place % 2]) * SMOOTH for place, value in enumerate(values)]


def road(done: float) -> Canvas:
    c = Canvas("#7cc6f2", "#eaf8ff")
    c.oval(SUN, 110, 95, 48)
    c.cloud(380, 90)
    c.oval("#9bd48a", 220, 430, 420, 170)
    c.oval("#7cc274", 800, 440, 420, 150)
    c.box("#4b5468", 0, 400, WIDTH, HEIGHT)
    for x in range(20, WIDTH, 130):
        c.box(WHITE, x, 492, x + 70, 500)
    c.box("#7a5a3c", 752, 200, 768, 400)
    c.box(WHITE, 604, 104, 916, 206, radius=14)
    c.box("#1d6b4f", 610, 110, 910, 200, radius=10)
    c.text(WHITE, 760, 155, 42, "Harbour 3 km")
    c.origin = (210 + 280 * done, 430)
    c.shape("#e23b3b", -115, -75, -70, -145, 55, -145, 110, -75)
    c.box("#e23b3b", -170, -82, 175, -5, radius=26)
    c.shape("#d8f0ff", -92, -84, -62, -133, -12, -133, -12, -84)
    c.shape("#d8f0ff", 0, -84, 0, -133, 48, -133, 86, -84)
    c.oval(SUN, 160, -55, 11)
    for x in (-98, 100):
        c.oval(INK, x, -4, 36)
        c.oval("#cfd6e2", x, -4, 16)
    return c


def sea(done: float) -> Canvas:
    c = Canvas("#58b4ee", "#fff4d6")
    c.cloud(150, 100)
    c.cloud(810, 150)
    c.box("#2a86c9", 0, 350, WIDTH, HEIGHT)
    c.origin = (380 + 200 * done, 400 + 5 * math.sin(done * 12))
    c.line("#6b4a2f", 8, 0, -320, 0, -20)
    c.shape(WHITE, -10, -305, -10, -50, -165, -50)
    c.shape("#ffb347", 10, -275, 10, -50, 140, -50)
    c.shape("#8a5430", -185, -32, 185, -32, 130, 40, -140, 40)
    c.origin = (0, 0)
    for row, colour in enumerate(("#2277ba", "#1b66a6", "#155590")):
        crest = [
            value
            for x in range(0, WIDTH + 1, 8)
            for value in (x, 425 + 42 * row + 8 * math.sin(x / 32 + 2 * row + done * 6))
        ]
        c.shape(colour, *crest, WIDTH, HEIGHT, 0, HEIGHT)
    return c


def mountains(done: float) -> Canvas:
    c = Canvas("#8a7fd6", "#ffcf9e")
    c.cloud(790, 110)
    for x, top in ((150, 260), (820, 280), (480, 370)):
        c.shape("#5c5a94", x - 330, top + 300, x, top, x + 330, top + 300)
        c.shape(WHITE, x - 66, top + 60, x, top, x + 66, top + 60, x + 20, top + 46, x, top + 70)
    c.origin = (420 + 100 * done, 210 - 55 * done)
    c.line(INK, 3, -36, 150, -24, 200)
    c.line(INK, 3, 36, 150, 24, 200)
    c.shape("#f2683c", -98, 70, 98, 70, 38, 155, -38, 155)
    c.oval("#f2683c", 0, 0, 120, 125)
    for wide, colour in ((80, SUN), (36, "#f2683c")):
        c.oval(colour, 0, 14, wide, 139)
    c.box("#8a5430", -30, 195, 30, 240, radius=7)
    return c


def night(done: float) -> Canvas:
    c = Canvas("#0b1233", "#35407f")
    for x, y, size in np.random.default_rng(1).random((70, 3)):
        c.oval(WHITE, x * WIDTH, y * 440, 1 + 1.5 * size)
    c.oval("#fdf3c8", 800, 110, 52)
    c.oval("#1a2148", 480, 620, 700, 140)
    c.origin = (480, 290 - 110 * done**2)
    c.shape("#ff8a2a", -34, 110, 34, 110, 0, 200 + 40 * done)
    c.shape(SUN, -17, 110, 17, 110, 0, 170 + 20 * done)
    c.shape("#e23b3b", -45, 25, -98, 130, 0, 90, 98, 130, 45, 25)
    c.box("#eef2f8", -50, -90, 50, 112, radius=16)
    c.shape("#e23b3b", -50, -76, -32, -128, 0, -170, 32, -128, 50, -76)
    c.oval(INK, 0, -20, 28)
    c.oval("#7cc6f2", 0, -20, 21)
    return c


SCENES: list[Callable[[float], Canvas]] = [road, sea, mountains, night]


def draw_video(path: Path) -> Path:
    """Write the video, and its narration as subtitles beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    subtitles = pysubs2.SSAFile()
    for number, line in enumerate(NARRATION):
        start = (number * SCENE_SECONDS + 1) * 1000
        subtitles.append(pysubs2.SSAEvent(start, start + 4000, text=line))
    subtitles.save(str(path.with_suffix(".srt")))
    draft, frames = path.with_suffix(".part"), SCENE_SECONDS * FPS
    with av.open(str(draft.absolute()), "w", format="mp4") as container:
        stream = container.add_stream("libx264", FPS, {"crf": "18", "preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for scene in SCENES:
            for number in range(frames):
                picture = np.asarray(scene(number / frames).image.reduce(SMOOTH))
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    return draft.replace(path)
