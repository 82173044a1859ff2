"""`backglance doctor`: try everything that a run depends on, and say how to mend what fails."""

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from backglance.errors import BackglanceError, ModelError, ModelUnavailableError
from backglance.ui.cli.arguments import add_json
from backglance.ui.cli.terminal import model_line, open_library, show, show_json, status

if TYPE_CHECKING:
    from backglance.models.bundle import Models
    from backglance.models.chat import Chat
    from backglance.settings import Settings
    from backglance.video.images import Image

MODULES = (
    *("av", "cv2", "chromadb", "langgraph.graph", "langchain_openai", "onnxruntime", "rapidocr"),
    *("faster_whisper", "onnx", "torch", "torchvision", "transformers", "llguidance"),
)
ADVICE = {
    "packages": "Install Backglance again in a new virtual environment.",
    "device": "Set BACKGLANCE_DEVICE=cpu, or leave it unset.",
    "senses": "Check the perception models in the settings. Each is downloaded once.",
    "memory": "Point BACKGLANCE_HOME at a folder that you can write to, or check "
    "BACKGLANCE_CHROMA_URL.",
    "model": "Check BACKGLANCE_BASE_URL, BACKGLANCE_MODEL and BACKGLANCE_API_KEY. With no server "
    "set, the embedded model is downloaded once.",
    "image": "Use a vision-language model. vLLM must allow images (--limit-mm-per-prompt "
    "'{\"image\":64}'), and llama.cpp needs --mmproj.",
    "odds": "Alerts need a plain yes or no. Use a model that follows instructions.",
    "frames": "Give the model a context of 32,768 tokens (OLLAMA_CONTEXT_LENGTH, LM Studio's "
    "context length, llama.cpp's -c, vLLM's --max-model-len), and allow 64 images in a prompt.",
    "schema": "The server must honour a response_format of type json_schema. Upgrade it, and give "
    "vLLM no --reasoning-parser for an Instruct model.",
    "tools": "Start vLLM with --enable-auto-tool-choice and --tool-call-parser: hermes for "
    "Qwen3-VL, qwen3_coder for Qwen3.5 and 3.6. Or set BACKGLANCE_PROFILE=small.",
}
COLOURS = {"red": (220, 30, 30), "blue": (30, 30, 220)}
LEAST_CONTEXT = 8000  # A capable model's instructions and tools, with a few frames and a reply.


class ShortfallError(Exception):
    """It works, but less well than it could."""

    def __init__(self, detail: str, advice: str | None = None) -> None:
        super().__init__(detail)
        self.advice = advice


class Check(NamedTuple):
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    advice: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    done = []
    for check in _checks(overrides):
        done.append(check)
        if not args.json:
            show(f"{check.status:<8} {check.name:<9} {check.detail}")
            show(*([f"{'':<18} {check.advice}"] if check.advice else []))
    if args.json:
        show_json([check._asdict() for check in done])
    return int(any(check.status == "failed" for check in done))


def _checks(overrides: dict[str, Any]) -> Iterator[Check]:
    from backglance.settings import load_settings

    settings = load_settings(**overrides)
    yield (packages := _try("packages", _packages))
    yield _try("memory", lambda: _memory(settings))
    if packages.status == "failed":
        return
    yield _scripts()
    with open_library(overrides, announce=False) as library:

        def meet() -> str:
            library.models.chat.dialect.forget()  # The server may have been mended since.
            return model_line(library).removeprefix("Model: ")

        yield (device := _try("device", _device))
        if device.status == "failed":
            return
        yield _try("senses", lambda: _senses(library.models, settings))
        yield (model := _try("model", meet))
        if model.status == "failed":
            return
        chat, capable = library.models.chat, library.profile == "capable"
        yield (image := _try("image", lambda: _image(chat)))
        if image.status == "failed":
            return
        calls = {"odds": _odds}
        if capable:
            calls |= {"frames": _frames, "schema": _schemas, "tools": _tools}
        elif library.settings.method != "backglance":  # The papers' methods observe in JSON.
            calls |= {"schema": _notes}
        for name, call in calls.items():
            yield _try(name, partial(call, chat))


def _try(name: str, attempt: Callable[[], str]) -> Check:
    status(f"Checking {name}")
    try:
        return Check(name, "ok", attempt())
    except ShortfallError as less:
        return Check(
            name, "warning", str(less), ADVICE[name] if less.advice is None else less.advice
        )
    except (BackglanceError, OSError) as error:
        # A server that is down or out of credit is no fault of the check that met it.
        down = isinstance(error, ModelUnavailableError) and not re.search(
            "image|vision|modal", str(error)
        )
        return Check(
            name, "failed", str(error), ADVICE["model" if down and name != "senses" else name]
        )


def _packages() -> str:
    for name in MODULES:
        try:
            import_module(name)
        except Exception as error:  # A mismatched binary can raise anything.
            raise BackglanceError(f"{name} cannot be imported: {error}") from error
    return "All can be imported"


def _device() -> str:
    from backglance.models.runtime import device, on_cpu

    return f"A kernel runs on: {'cpu' if on_cpu() else device()}"


def _senses(models: Models, settings: Settings) -> str:
    from backglance.prompts import render

    picture = _picture("red")
    models.image_embedder.images([picture])
    models.image_embedder.texts(["red"])
    models.text_embedder.texts(["red"])
    models.reranker.scores("Which colour?", ["red"])
    models.judge.odds(render("mentions", passage="It is red.", topic="a colour"))
    models.detector.detect(picture, ["van"])
    models.ocr.read(picture)
    if settings.hearing:
        models.speech.prepare()
    return "The embedders, the passage models, the detector and the text reader run"


def _scripts() -> Check:
    from backglance.models.ocr.scripts import INSTALL, lacking

    if sentence := lacking():
        return Check("scripts", "warning", sentence, INSTALL)
    return Check("scripts", "ok", "Tesseract has the scripts that the built-in text reader lacks")


def _memory(settings: Settings) -> str:
    import shutil

    from backglance.memory.catalog import cards

    settings.home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=settings.home):
        free = shutil.disk_usage(settings.home).free
    return f"{settings.home} is writable, {free / 1e9:.1f} GB free; sources: {len(cards(settings))}"


def _picture(colour: str, side: int = 512) -> Image:
    import numpy as np

    return np.full((side * 9 // 16, side, 3), COLOURS[colour], np.uint8)


def _image(chat: Chat) -> str:
    """Two colours, so that a model which never gets the picture cannot pass by guessing."""
    from backglance.models.chat import user

    for name in COLOURS:
        reply = chat.text([user(_picture(name), "What colour is this picture?")], max_tokens=40)
        if name not in reply.lower():
            raise ModelError(f"Asked the colour of a {name} picture, the model said {reply!r:.80}.")
    if chat.dialect.lacks("not thinking"):
        advice = "An Instruct model watches much faster, and for less."
        raise ShortfallError("The model sees, but thinks before every reply.", advice)
    return "The model tells a red picture from a blue one"


def _odds(chat: Chat) -> str:
    from backglance.models.chat import user
    from backglance.prompts import render

    question = render("yes_or_no", question="Is this picture red?")
    red, blue = (chat.odds([user(_picture(name), question)], ["Yes", "No"]) for name in COLOURS)
    if not red[0] > 0.5 > blue[0]:
        raise ModelError(f"Asked if red is red, it gave {red[0]:.0%}; if blue is, {blue[0]:.0%}.")
    if not red.measured:
        raise ShortfallError("Yes and no come with no probability, so alerts give none.", "")
    return "Yes and no come with probabilities"


def _frames(chat: Chat) -> str:
    from backglance.models.chat import user
    from backglance.models.chat.fitting import losses
    from backglance.tools.scan import FRAME_SIZE, WINDOW_FRAMES

    frames = [_picture("blue", FRAME_SIZE)] * WINDOW_FRAMES
    with losses() as lost:
        chat.text([user(*frames, "What colour are these pictures?")], max_tokens=40)
    most = chat.max_images or WINDOW_FRAMES
    limits = f"{chat.context:,} tokens of context, and {min(most, WINDOW_FRAMES)} images at a time"
    if chat.context < LEAST_CONTEXT or most < 2:
        raise ModelError(f"The model has {limits}: too little to answer questions.")
    if lost:
        raise ShortfallError(f"The model has {limits}, so it is shown fewer frames.")
    return f"{WINDOW_FRAMES} frames fit in one request"


def _notes(chat: Chat) -> str:
    from backglance.models.chat import user
    from backglance.prompts.notes import WindowObservation
    from backglance.watch.notes.observer import OBSERVATION_TOKENS

    ask = user(_picture("red"), "Describe this frame briefly, as JSON.")
    chat.parse([ask], WindowObservation, max_tokens=OBSERVATION_TOKENS, background=True)
    if chat.dialect.lacks("schemas") or chat.dialect.lacks("enforced schemas"):
        raise ShortfallError("The server enforces no schema, so each is put in the prompt.")
    return "Replies follow a JSON schema"


def _schemas(chat: Chat) -> str:
    """The product's own, since a server may refuse a keyword that a simple one lacks."""
    from backglance.models.chat import user
    from backglance.prompts.questions import Plan

    ask = user("As JSON, plan how to answer this of a video, with no range: Is there a red van?")
    chat.parse([ask], Plan, think=True)
    return _notes(chat)


def _tools(chat: Chat) -> str:
    """A call and its result, since some servers refuse only the second request."""
    from langchain_core.messages import BaseMessage, ToolMessage

    from backglance.graph.capable.conversation import ANSWER
    from backglance.models.chat import TOOL_TRIALS, user
    from backglance.tools.kit import toolkit

    tools = [*toolkit(cast(Any, None)), ANSWER]  # Offered, and never run.
    talk: list[BaseMessage] = [user(TOOL_TRIALS[0])]
    talk.append(reply := chat.call_tools(talk, tools, think=True))
    if not any(call["name"] == "search_memory" for call in reply.tool_calls):
        raise ModelError(f"Asked to call a tool, the model said {reply.text!r:.80}.")
    talk += [ToolMessage("One frame.", tool_call_id=call["id"]) for call in reply.tool_calls]
    chat.call_tools([*talk, user(_picture("red"), "What colour is it?")], tools, think=True)
    if chat.dialect.lacks("tools"):
        raise ShortfallError("The server refuses tools, so they are described in the prompt.")
    return "The model calls a tool, and takes its result"
