from pathlib import Path

import numpy as np
import pytest

from backglance.evals import metrics
from backglance.evals.sample import EvalRecord, EvalSample, WatchCost
from backglance.evals.scoring import Mark, accuracy, difference


def marks(values, per_video=10_000, tag="tasks:a"):
    return [Mark(f"{tag}{n}", str(n // per_video), (tag,), value) for n, value in enumerate(values)]


@pytest.mark.parametrize(
    ("right", "total", "interval"), [(81, 263, [25.53, 36.62]), (0, 20, [0, 16.11])]
)
def test_one_video_gets_the_textbook_wilson_interval(right, total, interval):
    assert accuracy(marks([1] * right + [0] * (total - right)))["interval"] == interval


def test_copies_of_a_question_on_one_video_add_no_certainty():
    once = accuracy(marks([1, 0] * 20, per_video=1))
    copied = accuracy(marks(np.repeat([1, 0] * 20, 10), per_video=10))
    assert copied["interval"] == pytest.approx(once["interval"], abs=0.3)


def test_intervals_cover_the_truth_when_videos_differ():
    random = np.random.default_rng(1)
    covered = 0
    for _ in range(400):
        ease = np.repeat(random.beta(1.2, 0.8, 60), 5)
        low, high = accuracy(marks(random.random(300) < ease, per_video=5))["interval"]
        covered += low <= 60 <= high
    assert 0.92 <= covered / 400 <= 0.98


def test_an_average_weighs_groups_equally_and_skips_empty_tasks():
    mixed = marks([1] * 90) + marks([0] * 5, tag="tasks:b") + marks([0] * 5, tag="tasks:c")
    assert accuracy(mixed)["accuracy"] == 90
    assert accuracy(mixed, (("tasks:a", "tasks:b", "tasks:none"), ("tasks:c",)))["accuracy"] == 25


def test_the_paired_test_agrees_with_mcnemar():
    paired = difference(marks([1] * 9 + [0] + [1] * 90), marks([0] * 9 + [1] + [1] * 90))
    assert (paired["difference"], paired["wins"], paired["losses"]) == (8, 9, 1)
    assert paired["p"] == pytest.approx(22 / 1024, abs=0.005)
    assert 0 < paired["interval"][0] < 8 < paired["interval"][1] < 16


def test_a_few_ties_are_not_certainty():
    paired = difference(marks([1] * 5), marks([1] * 5))
    assert paired["p"] == 1
    assert paired["interval"][1] > 30


def record(shown=(), cites=(), status="answered", evidence=((100, 104),), options=("x", "y")):
    def items(spans):
        return [dict(zip(("kind", "start", "end"), span, strict=True)) for span in spans]

    sample = EvalSample(
        id="q", video="v", question="?", options=options, key="A", evidence=evidence
    )
    answer = {"status": status, "citations": items(cites), "trace": [{"shown": items(shown)}]}
    return EvalRecord(sample=sample, answer=answer)


def frames(*times):
    return [("frame", time, time) for time in times]


@pytest.mark.parametrize(
    ("shown", "early", "ever"),
    [
        (frames(*range(7), 104), True, True),
        (frames(*range(8), 104), False, True),
        (frames(*[1] * 20, 100), True, True),
        ([*frames(*range(9)), ("speech", 99, 103)], True, True),
        ([("episode", 0, 1000)], False, False),
        (frames(99.9, 104.1), False, False),
    ],
)
def test_recall_counts_the_first_distinct_frames_and_lines(shown, early, ever):
    assert (metrics.recalled(record(shown)), metrics.recalled(record(shown), None)) == (early, ever)


def test_a_frame_counts_by_its_own_time_not_the_span_it_stands_for():
    asked = record([("frame", 0, 204)])
    [shown] = asked.answer["trace"][0]["shown"]
    shown["time"] = 0
    assert not metrics.recalled(asked)
    shown["time"] = 101
    assert metrics.recalled(asked)


def test_only_the_midpoint_of_the_first_citation_counts():
    assert metrics.cited(record(cites=[("speech", 104, 108)]))
    assert not metrics.cited(record(cites=frames(106.1, 102)))
    assert not metrics.cited(record())


def test_saying_no_is_counted_apart_for_absent_and_present_things():
    figures = metrics.evidence(
        [
            record(status="not_found", evidence=(), options=("Nothing", "x")),
            record(status="unsure", evidence=(), options=("Nothing", "x")),
            record(status="not_found", options=("x", "Nothing")),
            record(),
            record(),
            record(status="not_found", evidence=None),
        ]
    )
    counts = {name: (f["correct"], f["total"]) for name, f in figures.items() if "no_" in name}
    assert counts == {
        "no_when_absent": (1, 2),
        "no_when_present": (1, 3),
        "no_when_present_and_offered": (1, 1),
    }


def test_a_resumed_watch_adds_its_cost_but_not_its_footage_again():
    watch = {"video": Path("v"), "duration": 600, "seconds": 30, "gaps": 0, "model_calls": 5}
    cost = metrics.cost([], [WatchCost(watched=120, **watch), WatchCost(watched=60, **watch)])
    assert (cost["watch_calls_per_minute"], cost["watch_seconds_per_minute"]) == (5, 30)
