"""How boxes lie against each other."""

from collections.abc import Iterable

from backglance.video.images import Box


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def share_inside(box: Box, other: Box) -> float:
    """How much of `box` lies inside `other`, from 0 to 1."""
    left, top = max(box[0], other[0]), max(box[1], other[1])
    right, bottom = min(box[2], other[2]), min(box[3], other[3])
    return area((left, top, right, bottom)) / (area(box) or 1)


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    shared = share_inside(one, other) * area(one)
    return shared / (area(one) + area(other) - shared)


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def grown(box: Box, margin: float) -> Box:
    """By this share of its size on each side."""
    across, down = (box[2] - box[0]) * margin, (box[3] - box[1]) * margin
    return box[0] - across, box[1] - down, box[2] + across, box[3] + down


def union(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def clear_of_edges(box: Box, margin: float = 0.01) -> bool:
    return min(box) > margin and max(box) < 1 - margin
