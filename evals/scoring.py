"""Named averages, their 95% intervals, and paired differences.

Questions about one video are not independent, so errors are clustered by video wherever there
are enough videos to estimate that.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backglance.evals.sample import EvalSample

Z = 1.959964
MIN_CLUSTERS = 20
SIGN_FLIPS = 9999

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Mark:
    id: str
    video: str
    tags: tuple[str, ...]
    value: float  # 1 for right, 0 for wrong; -1, 0 or 1 in a difference.

    @classmethod
    def of(cls, sample: EvalSample, correct: bool) -> Mark:
        return cls(sample.id, str(sample.video), sample.tags, correct)


# The mean over groups of the mean over each group's tags. No groups: pooled over everything.
Average = tuple[tuple[str, ...], ...]
POOLED: Average = ()


def scores(marks: Sequence[Mark], averages: dict[str, Average]) -> dict[str, Any]:
    """The "overall" average, then by section the other averages and each tag's pooled accuracy."""
    overall = accuracy(marks, averages.get("overall", POOLED))
    if overall is None:
        return {"overall": None, "interval": None, "correct": 0, "total": 0}
    result: dict[str, Any] = {"overall": overall.pop("accuracy"), **overall}
    tags = sorted({tag for mark in marks for tag in mark.tags} - averages.keys())
    for name, average in (averages | {tag: ((tag,),) for tag in tags}).items():
        if name != "overall" and (score := accuracy(marks, average)):
            section, _, label = name.partition(":")
            result.setdefault(section, {})[label] = score
    return result


def accuracy(marks: Sequence[Mark], average: Average = POOLED) -> dict[str, Any] | None:
    """With a Wilson interval on the effective number of questions."""
    if not (strata := _strata(marks, average)):
        return None
    estimate = _Estimate(strata)
    p, n = min(estimate.mean, 1), estimate.size
    if estimate.clustered and estimate.variance > 1e-12:
        n = min(n, p * (1 - p) / estimate.variance)
    centre = (p + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * np.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return {
        "accuracy": _percent(p),
        "interval": [_percent(centre - margin), _percent(centre + margin)],
        "correct": int(estimate.values.sum()),
        "total": len(estimate.values),
    }


def share(hits: Iterable[tuple[EvalSample, bool]]) -> dict[str, Any] | None:
    return accuracy([Mark.of(sample, hit) for sample, hit in hits])


def difference(
    ours: Sequence[Mark], theirs: Sequence[Mark], average: Average = POOLED
) -> dict[str, Any] | None:
    """Ours minus theirs, on the questions that both were asked."""
    other = {mark.id: mark.value for mark in theirs}
    pairs = [replace(m, value=m.value - other[m.id]) for m in ours if m.id in other]
    if not (strata := _strata(pairs, average)):
        return None
    estimate = _Estimate(strata)
    # Half a win and half a loss are added, so that a few ties do not pass for certainty.
    margin = Z * np.sqrt(estimate.variance + 1 / estimate.size**2)
    low, high = np.clip([estimate.mean - margin, estimate.mean + margin], -1, 1)
    return {
        "difference": _percent(estimate.mean),
        "interval": [_percent(low), _percent(high)],
        "p": _sign_flip_test(estimate.totals),
        "wins": int((estimate.values > 0).sum()),
        "losses": int((estimate.values < 0).sum()),
        "total": len(estimate.values),
    }


def _strata(marks: Sequence[Mark], average: Average) -> list[tuple[float, Sequence[Mark]]]:
    """Sets of marks with their weights. As in the official scorers, an empty one is left out."""
    if average == POOLED:
        return [(1, marks)] if marks else []
    groups = [
        [tagged for tag in group if (tagged := [mark for mark in marks if tag in mark.tags])]
        for group in average
    ]
    groups = [group for group in groups if group]
    return [(1 / len(groups) / len(group), tagged) for group in groups for tagged in group]


class _Estimate:
    """A weighted mean and its cluster-robust variance."""

    def __init__(self, strata: list[tuple[float, Sequence[Mark]]]) -> None:
        sizes = [len(marks) for _, marks in strata]
        stratum = np.repeat(np.arange(len(strata)), sizes)
        weights = np.repeat([weight / len(marks) for weight, marks in strata], sizes)
        self.values = np.array([float(mark.value) for _, marks in strata for mark in marks])
        self.mean = float(weights @ self.values)
        self.size = float(1 / (weights @ weights))

        videos, cluster = np.unique(
            [mark.video for _, marks in strata for mark in marks], return_inverse=True
        )
        self.clustered = MIN_CLUSTERS <= len(videos) < len(self.values)
        if not self.clustered:
            cluster = np.arange(len(self.values))
        residuals = self.values - (np.bincount(stratum, self.values) / sizes)[stratum]
        errors = np.bincount(cluster, weights * residuals)
        self.variance = float(errors @ errors) * len(errors) / max(len(errors) - 1, 1)
        self.totals = np.bincount(cluster, weights * self.values).astype(np.float64)


def _sign_flip_test(totals: Vector) -> float:
    """Two-sided p by permutation; for one video it approximates McNemar's exact test."""
    totals = totals[totals != 0]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (SIGN_FLIPS, len(totals)))
    as_extreme = np.abs(signs @ totals) >= abs(totals.sum()) - 1e-12
    return round((int(as_extreme.sum()) + 1) / (SIGN_FLIPS + 1), 4)


def _percent(fraction: float) -> float:
    return round(100 * float(fraction), 2) + 0.0  # The addition turns -0.0 into 0.0.
