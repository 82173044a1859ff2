"""The live objects that a node works with, and its record of what it did."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from string import ascii_uppercase
from typing import Any, TypedDict

from cachetools import LRUCache
from pydantic import InstanceOf
from pydantic.json_schema import SkipJsonSchema

from backglance.graph.contract import Contract
from backglance.graph.presets import method_named
from backglance.graph.results import Step
from backglance.graph.state import Request, State
from backglance.memory.evidence import Evidence
from backglance.memory.reader import MemoryReader
from backglance.memory.records import Span
from backglance.models.usage import metered
from backglance.prompts import render
from backglance.tools.base import Found
from backglance.video.images import Image
from backglance.watch.registry import SourceRegistry
from backglance.watch.run import WatchRun
from backglance.watch.source import WatchedSource
from backglance.watch.watcher import view_at

IDLE_QUESTIONS = 64


class RunContext(TypedDict, total=False):
    """What the Python API has open already. Studio gives none of it."""

    watched: SkipJsonSchema[InstanceOf[WatchedSource]]
    run: SkipJsonSchema[InstanceOf[WatchRun]]
    stored_thread: SkipJsonSchema[str | None]  # A conversation that no checkpoint holds.


class NodeContext:
    """Made anew for each node, from the state alone."""

    def __init__(
        self, watched: WatchedSource, run: WatchRun, reader: MemoryReader, state: State
    ) -> None:
        settings = watched.setup.settings
        self.method = method_named(settings.method, watched.setup.profile, settings.ablate)
        self.watched, self.run, self.request = watched, run, state["request"]
        self.models, self.chat = run.models, run.models.chat
        self.reader = replace(
            reader,
            layers=self.method.layers,
            frame_size=self.method.frame_size,
            missing=list(state["missing"]),
        )
        self.trace, self.shown = list(state["trace"]), list(state["shown"])
        self.scanned = list(state["scanned"])

    def recorded(self) -> State:
        return {
            "trace": self.trace,
            "shown": self.shown,
            "scanned": self.scanned,
            "missing": self.reader.missing,
        }

    @contextmanager
    def step(self, node: str, tool: str | None = None, /, **arguments: Any) -> Iterator[Step]:
        """Record what the block shows to the model, and what that costs."""
        step, first = Step(node=node, tool=tool, arguments=arguments), len(self.shown)
        with metered() as usage:
            yield step
        step.shown, step.usage = self.shown[first:], usage
        self.trace.append(step)

    def show(
        self, evidence: Sequence[Evidence], size: int | None = None
    ) -> list[tuple[Evidence, Image | None]]:
        """Each piece with its pixels, for a prompt. Only what passed through here can be cited."""
        found = self.reader.with_pixels(evidence, size)
        self.shown += [piece for piece, _ in found]
        return found

    def invoke(self, name: str, arguments: dict[str, Any]) -> tuple[str, Found]:
        from backglance.tools.kit import toolkit  # With LangChain, which a search does without.

        (tool,) = toolkit(self.reader, [name])
        message = tool.invoke({"type": "tool_call", "id": "", "name": name, "args": arguments})
        self.scanned += message.artifact.scanned
        return message.content, message.artifact

    def call(self, node: str, tool: str, /, **arguments: Any) -> Found:
        """A tool call that code makes, as a step of its own."""
        with self.step(node, tool, **arguments) as step:
            step.result, found = self.invoke(tool, arguments)
        return found

    def asked_span(self, contract: Contract) -> Span:
        return self.reader.span(contract.start, contract.end)

    def contract_text(self, contract: Contract) -> str:
        if not self.method.persistent:
            return ""
        return render("contract", contract=contract, span=self.asked_span(contract))

    def question_text(self) -> str:
        request = self.request
        options = list(zip(ascii_uppercase, request.options, strict=False))
        return render("question", question=request.question, options=options, at=request.at)


class Contexts:
    """Opens a node's context. What it keeps between nodes only saves reading it again."""

    def __init__(self, registry: SourceRegistry) -> None:
        self._registry = registry
        self._idle: LRUCache[str, tuple[WatchedSource, MemoryReader]] = LRUCache(IDLE_QUESTIONS)
        self._lock = threading.Lock()

    def source(self, location: str, given: RunContext) -> WatchedSource:
        return given.get("watched") or self._registry.open(location)

    @contextmanager
    def open(self, state: State, given: RunContext, keep: bool) -> Iterator[NodeContext]:
        key = state["request"].model_dump_json()
        with self._lock:  # Taken out, since two forks of one run may be going at once.
            kept = self._idle.pop(key, None)
        watched, reader = kept or self._read(state["request"], given)
        yield NodeContext(watched, given.get("run") or watched.run(), reader, state)
        if keep:
            with self._lock:
                self._idle[key] = watched, reader

    def _read(self, request: Request, given: RunContext) -> tuple[WatchedSource, MemoryReader]:
        watched = self.source(request.source, given)
        watched.refresh()
        view = view_at(watched.run(), request.at, request.since, request.written)
        view.zones = request.zones
        return watched, MemoryReader(watched.source, view, watched.setup.models)
