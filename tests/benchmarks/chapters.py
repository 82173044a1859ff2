"""How many of the joins between the reel's clips have a chapter boundary within three seconds.

    python tests/benchmarks/chapters.py CLIP_QUESTIONS REEL_FOLDER

A clip starts where its questions' evidence has been moved to on the reel.
"""

import json
import sys
from pathlib import Path

from backglance import Backglance

NEAR = 3.0


def by_id(path):
    return {row["id"]: row for row in map(json.loads, path.read_text().splitlines())}


def main(clip_questions, reel_folder):
    own, moved = by_id(clip_questions), by_id(reel_folder / "questions.jsonl")
    starts = {
        row["clip"]: moved[name]["evidence"][0][0] - row["evidence"][0][0]
        for name, row in own.items()
        if row["evidence"]
    }
    joins = sorted(starts.values())[1:]
    with Backglance() as library:
        cuts = [chapter.start for chapter in library.watch(reel_folder / "reel.mp4").recap()][1:]
    found = sum(any(abs(cut - join) <= NEAR for cut in cuts) for join in joins)
    print(f"{found} of {len(joins)} joins have a chapter boundary; there are {len(cuts)} in all.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
