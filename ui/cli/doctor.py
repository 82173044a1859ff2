"""`backglance doctor`: try everything that a run depends on, and say how to mend what fails."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from backglance.errors import BackglanceError, ModelError
from backglance.ui.cli.arguments import add_json
from backglance.ui.cli.terminal import model_line, open_library, show, show_json, status

if TYPE_CHECKING:
    from backglance.models.chat import Chat
    from backglance.settings import Settings

MODULES = (
    *("av", "cv2", "chromadb", "langgraph.graph", "langchain_openai", "onnxruntime", "rapidocr"),
    *("faster_whisper", "torch", "torchvision", "transformers", "llguidance"),
)
ADVICE = {
    "packages": "Install Backglance again in a new virtual environment.",
    "memory": "Point BACKGLANCE_HOME at a folder that you can write to, or check "
    "BACKGLANCE_CHROMA_URL.",
    "model": "Check BACKGLANCE_BASE_URL, BACKGLANCE_MODEL and BACKGLANCE_API_KEY. With no server "
    "set, the embedded model is downloaded once.",
    "image": "Use a vision-language model. vLLM must allow images (--limit-mm-per-prompt "
    "'{\"image\":64}'), and llama.cpp needs --mmproj.",
    "schema": "The server must honour a response_format of type json_schema. Upgrade it, and give "
    "vLLM no --reasoning-parser for an Instruct model.",
    "tools": "Start vLLM with --enable-auto-tool-choice and --tool-call-parser: hermes for "
    "Qwen3-VL, qwen3_coder for Qwen3.5 and 3.6. Or set BACKGLANCE_PROFILE=small.",
}
NO_TOOLS_NEEDED = "The small profile lets the model call no tools, so nothing is lost."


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
        yield (model := _try("model", lambda: model_line(library).removeprefix("Model: ")))
        if model.status == "failed":
            return
        chat = library.models.chat
        yield _try("image", lambda: _image(chat))
        yield _try("schema", lambda: _schema(chat))
        tools = _try("tools", lambda: _tools(chat))
        spared = tools.status == "failed" and library.profile == "small"
        yield tools._replace(status="warning", advice=NO_TOOLS_NEEDED) if spared else tools


def _try(name: str, attempt: Callable[[], str]) -> Check:
    status(f"Checking {name}")
    try:
        return Check(name, "ok", attempt())
    except (BackglanceError, OSError) as error:
        return Check(name, "failed", str(error), ADVICE[name])


def _packages() -> str:
    for name in MODULES:
        try:
            import_module(name)
        except Exception as error:  # A mismatched binary can raise anything.
            raise BackglanceError(f"{name} cannot be imported: {error}") from error
    from backglance.models.runtime import device

    return f"All can be imported; embedded models run on: {device().type}"


def _scripts() -> Check:
    from backglance.models.ocr.scripts import INSTALL, lacking

    if sentence := lacking():
        return Check("scripts", "warning", sentence, INSTALL)
    return Check("scripts", "ok", "Tesseract has the scripts that the built-in text reader lacks")


def _memory(settings: "Settings") -> str:
    import shutil

    from backglance.memory.catalog import cards

    settings.home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=settings.home):
        free = shutil.disk_usage(settings.home).free
    return f"{settings.home} is writable, {free / 1e9:.1f} GB free; sources: {len(cards(settings))}"


def _image(chat: "Chat") -> str:
    """Two colours, so that a model which never gets the picture cannot pass by guessing."""
    import numpy as np

    from backglance.models.chat import user

    for name, colour in {"red": (220, 30, 30), "blue": (30, 30, 220)}.items():
        picture = np.full((224, 224, 3), colour, np.uint8)
        reply = chat.text([user(picture, "What colour is this picture?")], max_tokens=40)
        if name not in reply.lower():
            raise ModelError(f"Asked the colour of a {name} picture, the model said {reply!r:.80}.")
    return "The model tells a red picture from a blue one"


def _schema(chat: "Chat") -> str:
    from pydantic import BaseModel

    from backglance.models.chat import user

    class Sky(BaseModel):
        colour: Literal["blue", "grey", "black"]

    # The prompt does not ask for JSON, so only a server that enforces the schema passes.
    chat.parse([user("What colour is the sky?")], Sky, max_tokens=60)
    return "Replies follow a JSON schema"


def _tools(chat: "Chat") -> str:
    from langchain_core.tools import tool

    from backglance.models.chat import user

    @tool
    def search_memory(query: str) -> str:
        """Search the video for something."""
        return query

    ask = user("Call the search_memory tool to look for a red van.")
    reply = chat.call_tools([ask], [search_memory], max_tokens=100)
    if not any(call["name"] == search_memory.name for call in reply.tool_calls):
        raise ModelError(f"Asked to call a tool, the model said {reply.text!r:.80}.")
    return "The model calls a tool"
