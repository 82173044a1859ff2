"""The kinds of thing that are tracked. What is not among them is still found by its motion."""

# A detector confuses the labels of one group, so a track may change among them.
GROUPS = {
    "person": ("person",),
    "vehicle": ("car", "truck", "bus", "motorcycle", "bicycle", "boat"),
    "animal": ("dog", "cat", "bird", "horse"),
    "object": ("bag", "suitcase", "cardboard box"),
}
GROUP_OF = {label: group for group, labels in GROUPS.items() for label in labels}
LABELS = tuple(GROUP_OF)
