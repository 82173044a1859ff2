"""How often a question's kind is read rightly, and whether searches tell present from absent.

Usage: trust.py CASES FOOTAGE
"""

import json
import sys
from collections import Counter
from pathlib import Path

from backglance import Backglance
from backglance.graph.small.planner import kind_of

# The cases do not tell these from their nearest kind.
AS_LABELLED = {"fact": "look", "unusual": "exists"}


def rows(path):
    return map(json.loads, path.read_text(encoding="utf-8").splitlines())


def read_rightly(models, cases):
    """For each language, and in all: how many were right, and how many there were."""
    right, asked = Counter(), Counter()
    for case in rows(cases / "phrasings.jsonl"):
        kind = kind_of(models, case["question"])
        for group in (case["language"], "all"):
            right[group] += AS_LABELLED.get(kind, kind) == case["kind"]
            asked[group] += 1
    return {group: (right[group], asked[group]) for group in asked}


def outcome(found, spans):
    if not spans:
        return "absent, but a hit" if found else "absent, and no hit"
    if not found:
        return "present, but no hit"
    inside = any(start - 1 <= found[0].moment <= end + 1 for start, end in spans)
    return "present, first hit right" if inside else "present, first hit elsewhere"


def main(cases, footage):
    with Backglance() as library:
        print("Kinds read rightly:", read_rightly(library.models, cases), flush=True)
        outcomes = Counter(
            outcome(library.open(footage / case["video"]).search(case["text"]), case["spans"])
            for case in rows(cases / "searches.jsonl")
        )
    print("Searches:", dict(sorted(outcomes.items())))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
