"""One question's working context: all that the nodes need and that cannot go in state."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from backglance.graph.presets import method_named
from backglance.graph.results import Step
from backglance.graph.state import Request
from backglance.models.chat import Chat
from backglance.models.chat.fitting import PIXELS_PER_TOKEN
from backglance.models.usage import metered
from backglance.tools.lens import Lens
from backglance.watch.source import WatchedSource
from backglance.watch.watcher import view_at

SMALL_FRAMES, MOST_FRAMES = 3, 48


class Case:
    def __init__(self, watched: WatchedSource, request: Request) -> None:
        self.watched, self.request = watched, request
        self.method = method_named(
            watched.setup.settings.method, watched.setup.profile, watched.setup.settings.ablate
        )
        self.models = watched.setup.models
        self.capable = watched.setup.profile == "capable"
        self.steps: list[Step] = []

    @property
    def chat(self) -> Chat:
        return self.models.chat

    @cached_property
    def lens(self) -> Lens:
        method, request = self.method, self.request
        view = view_at(self.watched.run(), request.at, request.since)
        return Lens(self.watched.source, view, self.models, method.layers, method.frame_size)

    @cached_property
    def frame_budget(self) -> int:
        """How many frames one prompt may hold: half of the context's worth."""
        if not self.capable:
            return SMALL_FRAMES
        size = self.method.frame_size
        seen = self.lens.pictures([self.request.at], size).values()
        tokens = max((image.size / 3 for image in seen), default=size**2) / PIXELS_PER_TOKEN
        return max(4, min(int(self.chat.context / 2 / tokens), MOST_FRAMES))

    @contextmanager
    def step(self, node: str, tool: str | None = None, **arguments: Any) -> Iterator[Step]:
        """Record what the block shows to the model, and what that costs."""
        step, first = Step(node=node, tool=tool, arguments=arguments), len(self.lens.shown)
        with metered() as usage:
            yield step
        step.shown, step.usage = self.lens.shown[first:], usage
        self.steps.append(step)
