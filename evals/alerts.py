"""Scoring alerts against labelled conditions: `python -m backglance.evals.alerts VIDEO FILE`.

A line of the file is `{"condition": "a dog appears", "occurrences": [[start, end], ...]}`; one
with no occurrences never happens. An alert belongs to an occurrence if it fires from `TOLERANCE`
before its start to `TOLERANCE` after its end, and is on time within `TOLERANCE` of the start.
Any further alert of that occurrence is a repeat, and an alert of no occurrence is false.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from backglance.api import Alert, Backglance
from backglance.models.usage import metered

TOLERANCE = 2.0


class Labelled(BaseModel):
    condition: str
    occurrences: list[tuple[float, float]]


class Score(BaseModel):
    conditions: int = 0  # Those that occur.
    first_on_time: int = 0  # Conditions whose first occurrence fired on time.
    occurrences: int = 0
    on_time: int = 0
    late: int = 0
    repeats: int = 0
    false_alerts: int = 0  # Of conditions that occur, at other times.
    never: int = 0  # Conditions that never occur.
    never_alerts: int = 0
    model_calls: int = 0


def score(labels: Sequence[Labelled], alerts: Sequence[Alert]) -> Score:
    counts: Counter[str] = Counter()
    for label in labels:
        times = sorted(alert.end for alert in alerts if alert.condition == label.condition)
        spans = sorted(label.occurrences)
        if not spans:
            counts.update(never=1, never_alerts=len(times))
            continue
        counts.update(conditions=1, occurrences=len(spans))
        fired = set()
        for time in times:
            outside = [max(start - time, time - end, 0.0) for start, end in spans]
            nearest = outside.index(min(outside))
            if outside[nearest] > TOLERANCE:
                counts.update(false_alerts=1)
            elif nearest in fired:
                counts.update(repeats=1)
            else:
                fired.add(nearest)
                prompt = abs(time - spans[nearest][0]) <= TOLERANCE
                counts["on_time" if prompt else "late"] += 1
                counts["first_on_time"] += prompt and nearest == 0
    return Score(**counts)


def main() -> None:
    parser = argparse.ArgumentParser(description="Score alerts against labelled conditions.")
    parser.add_argument("video")
    parser.add_argument("conditions", type=Path)
    parser.add_argument("--method", help="`recent` asks the model about a frame every second")
    args = parser.parse_args()
    lines = args.conditions.read_bytes().splitlines()
    labels = [Labelled.model_validate_json(line) for line in lines if line.strip()]
    with Backglance(method=args.method) as library, metered() as usage:
        alerts = list(library.open(args.video).alerts([label.condition for label in labels]))
    result = score(labels, alerts).model_copy(update={"model_calls": usage.model_calls})
    print(result.model_dump_json(indent=1))


if __name__ == "__main__":
    main()
