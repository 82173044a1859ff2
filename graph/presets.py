"""The methods: each a choice among the shared parts, never a second copy of them."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

from backglance.errors import InputError
from backglance.memory.records import Layer
from backglance.models.bundle import Models
from backglance.settings import Profile, Settings
from backglance.tools import NAMES as TOOLS
from backglance.watch.config import WatchConfig
from backglance.watch.registry import SourceRegistry
from backglance.watch.setup import WatchSetup

Opening = Literal["nothing", "even", "last", "current", "window", "events", "located"]

GLANCE_LAYERS: tuple[Layer, ...] = ("frames", "crops", "screen_text", "speech")
NOTE_LAYERS: tuple[Layer, ...] = ("observations", "episodes", "pins", "entities")
CALLS_A_TURN = 3
TURN_SIZE = 1280  # A turn's frames together have about the pixels of one of this size.
NO_WATCHING = WatchConfig(glance=False, observe="never", cut="never", forest=False)


@dataclass(frozen=True)
class Method:
    config: WatchConfig = NO_WATCHING
    opening: Opening = "nothing"  # The frames that a question starts from.
    layers: tuple[Layer, ...] = ()  # What retrieval searches.
    snapshot: bool = False  # DeltaStreamer's picture of memory is in the prompts.
    planner: bool = False
    persistent: bool = False  # The contract is shown in every prompt after planning.
    refine: Literal["never", "when_broad", "always"] = "never"
    tools: tuple[str, ...] = ()
    tool_calls: int = 24
    dialogue: bool = False
    frame_size: int = 768
    least_frame_size: int | None = None  # If set, frames shrink to this as a turn has more.
    most_frames: int = 64  # In one conversation.

    def size_for(self, frames: int) -> int:
        fair = int(TURN_SIZE / math.sqrt(max(frames, 1))) // 32 * 32
        return min(max(fair, self.least_frame_size or self.frame_size), self.frame_size)

    @property
    def scans(self) -> bool:
        """Whether a search covers every frame, which "none" and an exact count both need."""
        return "frames" in self.layers


@cache
def _methods(profile: Profile) -> dict[str, Method]:
    capable = profile == "capable"
    small_recipe = WatchConfig(
        spacing=10.0, structured=False, summary_frames=0, forest=False, frame_size=512, tracks=True
    )
    summaries_only = WatchConfig(
        glance=False, observe="never", structured=capable, summary_frames=32, entities=False
    )
    return {
        "backglance": Method(
            WatchConfig(windows=True, tracks=True) if capable else small_recipe,
            opening="located",
            layers=GLANCE_LAYERS + NOTE_LAYERS,
            planner=True,
            persistent=True,
            refine="when_broad" if capable else "never",
            tools=TOOLS,
            dialogue=True,
            frame_size=1024 if capable else 512,
            least_frame_size=448,
        ),
        "deltastreamer": Method(
            WatchConfig(
                glance=False,
                observe="every_second",
                cut="observations",
                summary_frames=0,
                forest=False,
                snapshot=capable,  # A small model copies the notes in place of looking.
            ),
            opening="current",
            layers=NOTE_LAYERS,
            snapshot=True,
            planner=True,
            persistent=True,
            tools=("search_memory", "replay", "zoom", "track"),
        ),
        "oasis": Method(
            replace(summaries_only, cut="fixed", summary_words=300, frame_size=672),
            opening="window",
            layers=("episodes", "pins"),
            tools=("search_memory",),
            tool_calls=1,
            dialogue=True,
            frame_size=672,
            most_frames=72,
        ),
        "eventmem": Method(
            replace(summaries_only, cut="histogram", forest=False),
            opening="events",
            layers=("episodes",),
            tools=("search_memory", "read_text", "detect"),
        ),
        "tapestry": Method(
            replace(summaries_only, glance=True, summary_frames=8, forest=False), refine="always"
        ),
        "uniform": Method(opening="even"),
        "recent": Method(opening="last"),
        "blind": Method(),
    }


# The papers' ablations, as changes to the recipe and to the method; a tool's name removes it.
ABLATIONS: dict[str, tuple[dict[str, Any], dict[str, Any], str]] = {
    "no-delta": ({"delta": False}, {}, ""),
    "flat-memory": ({"cut": "never", "entities": False, "forest": False}, {}, ""),
    "fixed-segments": ({"cut": "fixed"}, {}, ""),
    "no-entity-index": ({"entities": False}, {}, ""),
    "no-planner": ({}, {"planner": False, "persistent": False}, ""),
    "no-persistence": ({}, {"persistent": False}, ""),
    "no-replay": ({}, {}, "replay"),
    "no-zoom": ({}, {}, "zoom"),
    "no-tracking": ({}, {}, "track"),
}
METHOD_NAMES = tuple(_methods("capable"))


def check_names(name: str, ablate: str) -> list[str]:
    """The ablations in a comma-separated list, once all the names are known to exist."""
    if name not in METHOD_NAMES:
        raise InputError(f"Unknown method {name!r}. Choose from {', '.join(METHOD_NAMES)}.")
    ablations = ablate.replace(",", " ").split()
    if unknown := set(ablations) - ABLATIONS.keys():
        raise InputError(f"Unknown ablation {min(unknown)!r}. Choose from {', '.join(ABLATIONS)}.")
    return ablations


def method_named(name: str, profile: Profile, ablate: str = "") -> Method:
    ablations = check_names(name, ablate)
    method = _methods(profile)[name]
    for ablation in ablations:
        watching, asking, dropped = ABLATIONS[ablation]
        config = replace(method.config, **watching) if method.config.takes_notes else method.config
        tools = tuple(tool for tool in method.tools if tool != dropped)
        method = replace(method, config=config, tools=tools, **asking)
    return method


def open_registry(settings: Settings, models: Models) -> SourceRegistry:
    """Sources that are watched as the method in the settings says."""
    check_names(settings.method, settings.ablate)

    def config_for(profile: Profile) -> WatchConfig:
        return method_named(settings.method, profile, settings.ablate).config

    return SourceRegistry(WatchSetup(settings, models, config_for))
