"""The tools as LangChain tools. They take times, boxes and words, and never a path or address."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib import import_module
from typing import cast

from langchain_core.tools import BaseTool, StructuredTool, create_schema_from_function
from pydantic import BaseModel

from backglance.memory.reader import MemoryReader
from backglance.tools import NAMES
from backglance.tools.base import Result

FUNCTIONS: dict[str, Callable[..., Result]] = {
    name: getattr(import_module(f"backglance.tools.{name}"), name) for name in NAMES
}


def toolkit(reader: MemoryReader, names: Iterable[str] = NAMES) -> list[BaseTool]:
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
