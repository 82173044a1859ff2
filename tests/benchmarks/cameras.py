"""Tracks, search and alerts on fixed cameras, with the real models: `cameras.py FOOTAGE`.

The sentences, the falls and the pedestrians' paths come with the footage, and keep its credit.
The counts and the conditions below are model-labelled from its frames.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from backglance import Backglance
from backglance.models.boxes import overlap
from backglance.watch.process import tune_process

TABLE, CAR_PARK = "clips/round-table-visitors.mp4", "clips/overhead-car-park.mp4"
CAMPUS, FREEWAY = "clips/campus-path-pedestrians.avi", "clips/freeway-from-overpass.avi"
DRIVE = "uncut/clips/driveway.mp4"
COUNTS = [
    (CAR_PARK, "cars", 4),
    (TABLE, "people", 6),
    (DRIVE, "cars", 1),
    (CAMPUS, "people", 19),
    (FREEWAY, "vehicles", 45),
]
COMES = [
    "{} arrives",
    "{} comes into view",
    "tell me when {} shows up",
    "{} appears",
    "{} enters the picture",
]
GOES = [
    "{} leaves",
    "{} goes away",
    "let me know when {} has gone",
    "{} disappears from view",
    "{} exits",
]
STOPS = ["{} stops", "{} parks", "{} comes to a halt", "tell me when {} pulls up", "{} has stopped"]
FALLS = ["{} falls", "{} falls down", "{} has a fall", "{} falls over", "{} falls to the floor"]
CONDITIONS = [  # The clip, the thing, its wordings, and when it happens.
    (TABLE, "a person", COMES, [6.7, 23, 51, 75, 92.7, 124]),
    (TABLE, "someone", GOES, [19.7, 44.3, 69.3, 86.7, 119.3, 135.7]),
    (TABLE, "a dog", COMES, []),
    (CAR_PARK, "a vehicle", COMES, [4.7, 15, 15.3, 26]),
    (CAR_PARK, "a red car", COMES, [15.3]),
    (CAR_PARK, "a red car", GOES, [18.7]),
    (CAR_PARK, "a person", COMES, []),
    (DRIVE, "a car", COMES, [14.5]),
    (DRIVE, "a car", STOPS, [23]),
    (DRIVE, "a car", GOES, []),
    (DRIVE, "a motorcycle", COMES, [27]),
    ("uncut/clips/room-s3-fall-19.mp4", "a person", FALLS, [2.0]),
]
VARIANTS = {
    "as it is": None,
    "mirrored": "hflip",
    "smaller": "scale=400:-2",
    "larger": "scale=1280:-2",
}
EARLY, LATE = 1.0, 4.0


def on_time(times, starts):
    """How many of the starts have an alert of their own, and how many alerts are left over."""
    left = sorted(times)
    for start in starts:
        hit = next((time for time in left if -EARLY <= time - start <= LATE), None)
        left = left if hit is None else left[: left.index(hit)] + left[left.index(hit) + 1 :]
    return len(times) - len(left), len(left)


def search():
    cases = [case for case in CASES if "find" in case]
    right = 0
    for case in cases:
        best = library.open(UNCUT / case["video"]).search(case["find"], limit=1)
        inside = any(a - 1 <= one.moment <= b + 1 for one in best for a, b in case["when"])
        right += inside if case["when"] else not best
    print(f"search: {right} of {len(cases)}")


def counts():
    for clip, things, truth in COUNTS:
        answer = library.open(FOOTAGE / clip).ask(f"How many {things} passed?", quick=True)
        print(f"count: {answer.count} for {truth} in {clip}")


def identities():
    rows = np.loadtxt(UNCUT / "campus-path-tracks.txt", delimiter=",")
    tracks, people = library.open(FOOTAGE / CAMPUS).tracks(label="person"), np.unique(rows[:, 1])
    shared, boxes = np.zeros((len(people), len(tracks))), 0
    for number, track in enumerate(tracks):
        times, path = (np.array(column) for column in zip(*track.path, strict=True))
        for frame in range(round(track.start * 10), round(track.end * 10) + 1):
            box, boxes = [np.interp(frame / 10, times, edge) for edge in path.T], boxes + 1
            for _, person, x, y, wide, high, *_ in rows[rows[:, 0] == frame + 1]:
                true = np.divide([x, y, x + wide, y + high], [768, 576] * 2)
                shared[people.searchsorted(person), number] += overlap(box, true) >= 0.5
    idf1 = 200 * shared[linear_sum_assignment(-shared)].sum() / (boxes + len(rows))
    arrivals = np.array([(rows[rows[:, 1] == person][0, 0] - 1) / 10 for person in people])
    # A track must be of that person, and begin within a second of them.
    prompt = (abs(arrivals[:, None] - [track.start for track in tracks]) <= 1) & (shared > 0)
    found = prompt[linear_sum_assignment(-prompt.astype(int))].sum()
    print(f"pedestrians: IDF1 {idf1:.1f}; {found} of {len(people)} arrivals within 1 s")


def falls():
    for name, change in VARIANTS.items():
        hits = wanted = false = 0
        for case in (case for case in CASES if "alert" in case):
            path = UNCUT / case["video"]
            if change:
                source, path = path, library.settings.home / f"{name}-{path.name}"
                if not path.exists():
                    subprocess.run(
                        ["ffmpeg", "-v", "error", "-i", source, "-an", "-vf", change, path],
                        check=True,
                    )
            times = [alert.time for alert in library.open(path).alerts([case["alert"]])]
            good, extra = on_time(times, case["starts"])
            hits, wanted, false = hits + good, wanted + len(case["starts"]), false + extra
            if extra or good < len(case["starts"]):
                print(f"  {path.name}: {times} for {case['starts']}")
        print(f"falls, {name}: {hits} of {wanted} on time, {false} other alerts")


def wordings():
    alike = hits = wanted = false = 0
    for clip, thing, forms, starts in CONDITIONS:
        texts = [form.format(thing) for form in forms]
        alerts = list(library.open(FOOTAGE / clip).alerts(texts))
        times = [[alert.end for alert in alerts if alert.condition == text] for text in texts]
        good, extra = on_time(times[0], starts)
        alike += all(one == times[0] for one in times)
        hits, wanted, false = hits + good, wanted + len(starts), false + extra
        print(f"  {texts[0]}: {times[0]} for {starts}", *(t for t in times if t != times[0]))
    print(
        f"wordings: {alike} of {len(CONDITIONS)} alike; {hits} of {wanted} on time, {false} others"
    )


FOOTAGE = Path(sys.argv[1])
UNCUT = FOOTAGE / "uncut"
CASES = [json.loads(line) for line in (UNCUT / "cases.jsonl").read_text().splitlines()]

tune_process()
with Backglance() as library:
    for measure in (search, counts, identities, wordings, falls):
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            measure()
