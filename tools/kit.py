"""The tools as LangChain tools. They take times, boxes and words, and never a path or address."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import cast

from langchain_core.tools import BaseTool, StructuredTool, create_schema_from_function
from pydantic import BaseModel

from backglance.tools.lens import Lens
from backglance.tools.looking import Result, detect, read_text, replay, track, zoom
from backglance.tools.recalling import list_occurrences, search_memory, transcript

_FUNCTIONS: list[Callable[..., Result]] = [
    search_memory,
    replay,
    zoom,
    read_text,
    detect,
    track,
    transcript,
    list_occurrences,
]
FUNCTIONS = {function.__name__: function for function in _FUNCTIONS}


def toolkit(lens: Lens, names: Iterable[str] = tuple(FUNCTIONS)) -> list[BaseTool]:
    """Each gives a text for the model, and its evidence as the message's artifact."""
    return [
        StructuredTool(
            name=name,
            description=" ".join((FUNCTIONS[name].__doc__ or "").split()),
            args_schema=_arguments(name),
            func=partial(FUNCTIONS[name], lens),
            response_format="content_and_artifact",
        )
        for name in names
    ]


@cache
def _arguments(name: str) -> type[BaseModel]:
    schema = create_schema_from_function(name, FUNCTIONS[name], filter_args=["lens"])
    return cast(type[BaseModel], schema)  # Pydantic 1 only for functions annotated with it.
