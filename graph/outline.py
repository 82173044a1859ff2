"""VideoTapestry's three levels, as a temporary copy of memory that one question may rewrite."""

from dataclasses import dataclass, field

import numpy as np

from backglance.graph.briefing import times_of
from backglance.memory.evidence import Evidence
from backglance.memory.records import Record, Span
from backglance.memory.scenes import chapters
from backglance.memory.words import shorten
from backglance.tools.lens import Lens

MOST_SUPER, MOST_MACRO = 24, 8
TOLD, TEXT = 3, 400  # A super event is told by its nearest episodes, in so many characters.
UNTOLD = "Not described."


@dataclass
class Branch:
    name: str  # S2, S2.M1 or S2.M1.G
    span: Span
    text: str
    children: list["Branch"] = field(default_factory=list)
    opened: bool = False  # An agent worked on its children.
    seen: list[Evidence] = field(default_factory=list)  # What was looked at to refine it.

    def line(self) -> str:
        text = shorten(self.text, 3 * TEXT).replace('"', "'")
        return f'{self.name} ({times_of(self.span.start, self.span.end)}): "{text}"'


def outline_of(lens: Lens, target: str, asked: Span) -> Branch:
    """Bounded for any length: neighbours share a super event, which keeps its nearest episodes."""
    cue, every = lens.query(target).meaning, chapters(lens.view)
    found = [c for c in every if c.span.end > asked.start and c.span.start <= asked.end] or every
    episodes = lens.view["episodes"]
    nearness = dict(zip(episodes.start.tolist(), episodes.similarity(cue).tolist(), strict=True))
    root = Branch("", lens.view.span, "")
    described = float(episodes.end.max(initial=lens.view.since))
    groups = np.array_split(range(len(found)), min(len(found), MOST_SUPER))
    for number, group in enumerate(groups, 1):
        inside = [episode for index in group for episode in found[index].episodes]
        kept = sorted(inside, key=lambda episode: -nearness[episode.start])[:MOST_MACRO]
        told = sorted(kept[:TOLD], key=lambda episode: episode.start)
        kept.sort(key=lambda episode: episode.start)
        span = Span(found[group[0]].span.start, found[group[-1]].span.end)
        text = " ".join(shorten(episode.text, TEXT // len(told)) for episode in told)
        macros = [_macro(f"S{number}.M{n}", episode) for n, episode in enumerate(kept, 1)]
        # Agents can still look at what no episode covers yet.
        if span.end > described and not _idle_since(lens, described):
            rest, name = Span(max(span.start, described), span.end), f"S{number}.M{len(kept) + 1}"
            macros.append(Branch(name, rest, UNTOLD, [Branch(f"{name}.G", rest, UNTOLD)]))
        root.children.append(Branch(f"S{number}", span, text or UNTOLD, macros))
    return root


def assemble(branch: Branch, depth: int = 0) -> list[str]:
    """Every super event, with the refined levels under their own parents."""
    return [
        line
        for child in (branch.children if branch.opened else [])
        for line in ["  " * depth + child.line(), *assemble(child, depth + 1)]
    ]


def refined(branch: Branch) -> list[Branch]:
    """The branches that were looked at, the finest first."""
    below = [found for child in branch.children for found in refined(child)]
    return sorted([*below, branch] if branch.seen else below, key=lambda one: -len(one.name))


def _idle_since(lens: Lens, time: float) -> bool:
    return bool(len(lens.view["episodes"])) and not len(lens.view["frames"].starting(time))


def _macro(name: str, episode: Record) -> Branch:
    span, data = Span(episode.start, episode.end), episode.data
    edges = [f"{e['subject']} {e['relation']} {e['object']}" for e in data.get("edges", [])]
    nodes = [*data["entities"], *data["actions"], *data["written"]]
    graph = shorten("; ".join(edges + nodes) or episode.text, TEXT)
    return Branch(name, span, shorten(episode.text, TEXT), [Branch(f"{name}.G", span, graph)])
