"""The tools as LangChain tools. They take times, boxes and words, and never a path or address."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import cast

from langchain_core.tools import BaseTool, StructuredTool, create_schema_from_function
from pydantic import BaseModel

from backglance.memory.reader import MemoryReader
from backglance.tools.base import Result
from backglance.tools.detect import detect
from backglance.tools.list_occurrences import list_occurrences
from backglance.tools.read_text import read_text
from backglance.tools.repetitions import repetitions
from backglance.tools.replay import replay
from backglance.tools.scan import scan
from backglance.tools.search_memory import search_memory
from backglance.tools.track import track
from backglance.tools.transcript import transcript
from backglance.tools.zoom import zoom

_FUNCTIONS: list[Callable[..., Result]] = [
    search_memory,
    replay,
    zoom,
    read_text,
    detect,
    track,
    transcript,
    list_occurrences,
    repetitions,
    scan,
]
FUNCTIONS = {function.__name__: function for function in _FUNCTIONS}


def toolkit(reader: MemoryReader, names: Iterable[str] = tuple(FUNCTIONS)) -> list[BaseTool]:
    """Each gives a text for the model, and what it found as the message's artifact."""
    return [
        StructuredTool(
            name=name,
            description=" ".join((FUNCTIONS[name].__doc__ or "").split()),
            args_schema=_arguments(name),
            func=partial(FUNCTIONS[name], reader),
            response_format="content_and_artifact",
        )
        for name in names
    ]


@cache
def _arguments(name: str) -> type[BaseModel]:
    schema = create_schema_from_function(name, FUNCTIONS[name], filter_args=["reader"])
    return cast(type[BaseModel], schema)  # Pydantic 1 only for functions annotated with it.
