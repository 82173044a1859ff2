"""Deterministic stand-ins for the models, which understand coloured squares on grey."""

import json
import re
import zlib
from itertools import groupby, pairwise

import cv2
import numpy as np
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult

from backglance.memory.words import terms
from backglance.models.bundle import Models
from backglance.models.chat import Chat
from backglance.models.detector import Detection
from backglance.settings import load_settings
from backglance.video.source import Cue
from support.server import Request, ToolCall

COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 200, 30),
    "blue": (30, 30, 220),
    "yellow": (220, 220, 30),
}


def scene(*colours, size=(96, 160), slide=0.0):
    """Grey, with a square of each colour in a place of its own."""
    image = np.full((*size, 3), 110, np.uint8)
    side = size[1] // 5
    for name in colours:
        left, top = list(COLOURS).index(name) * side + 4, 8 + int(slide * (size[0] - side - 8))
        image[top : top + side - 4, left : left + side - 4] = COLOURS[name]
    return image


def _mask(image, name):
    colour = np.array(COLOURS[name])
    return cv2.inRange(np.ascontiguousarray(image), colour - 44, colour + 44) > 0


def colours_in(image):
    return [name for name in COLOURS if _mask(image, name).sum() > 20]


def _unit(rows, width):
    rows = np.array(rows, np.float32).reshape(-1, width)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class Pictures:
    def images(self, images):
        return self._vectors([colours_in(image) for image in images], nothing=[1, 0])

    def texts(self, texts):
        return self._vectors([[c for c in COLOURS if c in text] for text in texts], nothing=[0, 1])

    def logits(self, cosines):
        return np.asarray(cosines, np.float32) * 20 - 12

    def words(self):
        return [*COLOURS, "square"]

    def _vectors(self, named, nothing):
        rows = [[c in own for c in COLOURS] + ([0, 0] if own else nothing) for own in named]
        return _unit(rows, len(COLOURS) + 2)


class Meanings:
    def texts(self, texts):
        rows = np.full((len(texts), 96), 1e-3)
        for row, text in zip(rows, texts, strict=True):
            for term in terms(text):
                row[zlib.crc32(term.encode()) % 96] += 1
        return _unit(rows, 96)


class Reader:
    def skim(self, image, before=None, moved=None):
        return []

    def read(self, image):
        return []


class Listener:
    """Hears any loud half second as a word that names its pitch."""

    def prepare(self):
        pass

    def voiced(self, sound):
        loud = [np.abs(sound[i : i + 8000]).max() > 0.1 for i in range(0, len(sound), 8000)]
        edges = np.flatnonzero(np.diff([0, *loud, 0])) / 2
        return [(float(a), min(float(b), len(sound) / 16000)) for a, b in edges.reshape(-1, 2)]

    def transcribe(self, sounds):
        return [
            [Cue(a, b, self._words(sound, a, b)) for a, b in self.voiced(sound)] for sound in sounds
        ]

    def _words(self, sound, start, end):
        pieces = [sound[int(t * 16000) :][:8000] for t in np.arange(start, end, 0.5)]
        pitches = [np.abs(np.fft.rfft(piece, 16000)).argmax() for piece in pieces]
        return " ".join(f"tone{round(pitch / 100)}" for pitch in pitches)


class Reranker:
    """Sure of a passage that holds all of the question's words."""

    def scores(self, question, passages):
        asked = set(terms(question))
        return [16 * len(asked & set(terms(one))) / max(len(asked), 1) - 11 for one in passages]


class Judge:
    """Sure of a passage that holds all of the question's words."""

    def odds(self, prompt):
        passage, asked = re.search(
            r'"(.*?)" (?:provide .*? question|mention) (.*)', prompt
        ).groups()
        return 8.0 if set(terms(asked)) <= set(terms(passage)) else -8.0


class Detector:
    def likeliest(self, image, name):
        found = self.detect(image, [name])
        return (found[0].box, 3.0) if found else ((0.0, 0.0, 1.0, 1.0), -3.0)

    def detect_where(self, image, names, where):
        return []  # A square is no kind of thing that is tracked.

    def detect(self, image, names):
        found = []
        for name in names:
            meant = [c for c in COLOURS if c in name] or ("square" in name) * list(COLOURS)
            for colour in (c for c in colours_in(image) if c in meant):
                ys, xs = np.nonzero(_mask(image, colour))
                height, width = image.shape[:2]
                box = (xs.min() / width, ys.min() / height, xs.max() / width, ys.max() / height)
                found.append(Detection(name, tuple(map(float, box)), 0.9))
        return found


def frames_of(request):
    """The colours in each labelled frame of a request."""
    return {
        re.findall(r"\w+@[\d.#]+", heading)[-1]: colours_in(image)
        for heading, image in pairwise(request.parts)
        if not isinstance(image, str)
    }


def question_in(request):
    return re.search(r"Question: (.*)", request.text)[1]


def plan(target, kind="look", medium="picture", **more):
    return {"parts": [{"target": target, "kind": kind, "medium": medium}], **more}


def _observation(seen):
    now = seen[-1]
    return {
        "scene": f"A {' and a '.join(now)} square." if now else "An empty room.",
        "objects": [f"{colour} square" for colour in now],
        "delta": "no change" if seen[0] == now else f"now {' '.join(now) or 'empty'}",
    }


def _window(request):
    seen = [colours_in(image) for image in request.images]
    row = seen if "Before:" in request.text else [[], *seen]
    events = [
        {"frame": number, "action": f"A {colour} square comes."}
        for number, (before, now) in enumerate(pairwise(row), 1)
        for colour in now
        if colour not in before
    ]
    return _observation(seen) | {"events": events[:8], "actors": _observation(seen)["objects"]}


def _sightings(request):
    """Each run of frames that shows a colour which the question names."""
    wanted = {colour for colour in COLOURS if colour in question_in(request)}
    frames = [
        (int(re.findall(r"(\d+) \([\d.]+ s\):", heading)[-1]), wanted & set(colours_in(image)))
        for heading, image in pairwise(request.parts)
        if not isinstance(image, str)
    ]
    runs = [(seen, list(run)) for seen, run in groupby(frames, key=lambda pair: pair[1]) if seen]
    return [{"first": run[0][0], "last": run[-1][0], "what": " ".join(seen)} for seen, run in runs]


def verdict(request):
    """It names the colours in its frames, and cites one that shows what the question names."""
    frames = frames_of(request)
    named = [
        label for label, seen in frames.items() if any(c in question_in(request) for c in seen)
    ]
    labels = named or list(frames)[::-1] or re.findall(r"^\w+@[\d.]+", request.text, re.MULTILINE)
    every = list(dict.fromkeys(colour for colours in frames.values() for colour in colours))
    text = f"A {' and a '.join(every)} square." if every else "An empty room."
    return {"evidence": labels[:1], "status": "answered", "text": text, "choice": "A"}


def describe(request):
    """A model that sees the squares: a valid reply to every request that the product makes."""
    seen = [colours_in(image) for image in request.images]
    seen = seen[1:] if request.text.startswith("Before the event:") else seen
    every = list(dict.fromkeys(colour for colours in seen for colour in colours))
    sentence = f"A {' and a '.join(every)} square." if every else "An empty room."
    match request.schema:
        case "Observation":
            return _observation(seen)
        case "WindowObservation":
            return _window(request)
        case "EpisodeSummary":
            return {"summary": sentence}
        case "Plan":
            asked = question_in(request)
            waiting = asked.lower().startswith("tell me when")
            return plan(asked, scope="future" if waiting else "now" if " now" in asked else "past")
        case "ScanReport":
            return {"sightings": _sightings(request)}
        case "Verdict":
            return verdict(request)
        case "Inspection":
            return {"nodes": [], "instruction": "Look."}
        case "Update":
            return {"rewrites": []}
        case "Decision":
            return {"descend": []}
        case "Ruling":
            return {"wrong": []}
    if request.body.get("logprobs"):
        asked = [colour for colour in COLOURS if colour in request.text]
        if "Yes or No" in request.text:
            return "Yes" if asked and set(asked) <= set(every) else "No"
        options = [line for line in request.text.splitlines() if line[1:3] == ". "]
        return next((line[0] for line in options if any(c in line.lower() for c in every)), "A")
    return ToolCall("answer", verdict(request)) if "answer" in request.tools else sentence


def choose_by_sight(request):
    reply = describe(request)
    verdict = reply.args if request.tools else reply if request.schema == "Verdict" else None
    if verdict and "blue" in verdict["text"]:
        verdict["choice"] = "C"
    return reply


class Scripted(BaseChatModel):
    """Hands each request to `reply`, as the fake server would, without the HTTP."""

    reply: object = describe
    requests: object = None  # Not typed as a list, which pydantic would copy.

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        body = options | options.get("extra_body", {})
        request = Request(body | {"messages": convert_to_openai_messages(messages)}, {})
        if self.requests is not None:
            self.requests.append(request)
        reply = self.reply(request)
        if isinstance(reply, ToolCall | list):
            calls = reply if isinstance(reply, list) else [reply]
            message = AIMessage(
                "", tool_calls=[{"id": "c", "name": c.name, "args": c.args} for c in calls]
            )
        else:
            message = AIMessage(reply if isinstance(reply, str) else json.dumps(reply))
        return ChatResult(generations=[ChatGeneration(message=message)])


def fake_models(reply=describe, name="fake-27b", settings=None, keep=True, **real):
    """`models.chat.model.requests` lists what was asked. A name such as "fake-500m" is small.

    With `settings` that name a server, the chat model is that server's.
    """
    ready = {"image_embedder": Pictures(), "text_embedder": Meanings(), "ocr": Reader()}
    ready |= {"speech": Listener(), "detector": Detector(), "reranker": Reranker()}
    ready["judge"] = Judge()
    if settings is None or not settings.base_url:
        ready["chat"] = Chat(Scripted(reply=reply, requests=[] if keep else None), name)
    return Models(settings or load_settings(), **ready | real)
