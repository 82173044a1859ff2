"""How boxes lie against each other."""

from backglance.video.images import Box


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def share_inside(box: Box, other: Box) -> float:
    """How much of `box` lies inside `other`, from 0 to 1."""
    left, top = max(box[0], other[0]), max(box[1], other[1])
    right, bottom = min(box[2], other[2]), min(box[3], other[3])
    return area((left, top, right, bottom)) / area(box)
