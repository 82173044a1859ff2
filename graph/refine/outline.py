"""VideoTapestry's three levels, as a temporary copy of memory that one question may rewrite."""

import numpy as np
from pydantic import BaseModel

from backglance.memory.reader import MemoryReader
from backglance.memory.records import Record, Span
from backglance.memory.scenes import chapters
from backglance.memory.words import shorten
from backglance.video.clock import times_of

MOST_SUPER, MOST_MACRO = 24, 8
TOLD, TEXT = 3, 400  # A super event is told by its nearest episodes, in so many characters.
UNTOLD = "Not described."


class Branch(BaseModel):
    name: str  # S2, S2.M1 or S2.M1.G
    span: Span
    text: str
    children: list[Branch] = []
    opened: bool = False  # An agent worked on its children.
    seen: bool = False  # Its frames were looked at.

    def named(self, names: list[str]) -> list[Branch]:
        """Among this branch and all below it, in time order."""
        below = [found for child in self.children for found in child.named(names)]
        return [self, *below] if self.name in names else below

    def line(self) -> str:
        text = shorten(self.text, 3 * TEXT).replace('"', "'")
        return f'{self.name} ({times_of(self.span.start, self.span.end)}): "{text}"'


def outline_of(reader: MemoryReader, target: str, asked: Span) -> Branch:
    """Bounded for any length: neighbours share a super event, which keeps its nearest episodes."""
    cue, every = reader.query(target).meaning, chapters(reader.view)
    found = [c for c in every if c.span.end > asked.start and c.span.start <= asked.end] or every
    episodes = reader.view["episodes"]
    nearness = dict(zip(episodes.start.tolist(), episodes.similarity(cue).tolist(), strict=True))
    root = Branch(name="", span=reader.view.span, text="")
    described = float(episodes.end.max(initial=reader.view.since))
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
        if span.end > described and not _idle_since(reader, described):
            rest, name = Span(max(span.start, described), span.end), f"S{number}.M{len(kept) + 1}"
            macros.append(_with_graph(name, rest, UNTOLD, UNTOLD))
        root.children.append(
            Branch(name=f"S{number}", span=span, text=text or UNTOLD, children=macros)
        )
    return root


def lines_of(branch: Branch, depth: int = 0) -> list[str]:
    """Every super event, with the refined levels under their own parents."""
    return [
        line
        for child in (branch.children if branch.opened else [])
        for line in ["  " * depth + child.line(), *lines_of(child, depth + 1)]
    ]


def refined(branch: Branch) -> list[Branch]:
    """The branches that were looked at, the finest first."""
    below = [found for child in branch.children for found in refined(child)]
    return sorted([*below, branch] if branch.seen else below, key=lambda one: -len(one.name))


def _idle_since(reader: MemoryReader, time: float) -> bool:
    return bool(len(reader.view["episodes"])) and not len(reader.view["frames"].starting(time))


def _macro(name: str, episode: Record) -> Branch:
    span, data = Span(episode.start, episode.end), episode.data
    edges = [f"{e['subject']} {e['relation']} {e['object']}" for e in data.get("edges", [])]
    nodes = [*data["entities"], *data["actions"], *data["written"]]
    graph = shorten("; ".join(edges + nodes) or episode.text, TEXT)
    return _with_graph(name, span, shorten(episode.text, TEXT), graph)


def _with_graph(name: str, span: Span, text: str, graph: str) -> Branch:
    below = Branch(name=f"{name}.G", span=span, text=graph)
    return Branch(name=name, span=span, text=text, children=[below])
