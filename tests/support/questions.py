"""The range that the small profile's rules find in a question."""

from pathlib import Path

from backglance.graph.small.planner import named_range
from backglance.graph.state import Request
from backglance.video.source import Part, Source


def named_in(question, source=None, now=0.0):
    """Asked at the source's end. By default that is an undated quarter of an hour."""
    source = source or Source("a", "a", "a", [Part("a", Path("a"), 0.0, 900.0)])
    request = Request.model_construct(
        question=question, at=source.duration, since=0.0, now=now, live=source.live
    )
    return named_range(question, request, source)
