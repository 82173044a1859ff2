"""The report as plain data: of a run, or of results made elsewhere."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from backglance.errors import InputError
from backglance.evals import metrics
from backglance.evals.datasets.dataset import Dataset
from backglance.evals.folder import RunFolder
from backglance.evals.run import BASELINES
from backglance.evals.sample import EvalRecord, EvalSample
from backglance.evals.scoring import POOLED, Mark, difference, scores

Report = dict[str, Any]


def run_report(
    dataset: Dataset,
    folder: RunFolder,
    results: Mapping[str, Sequence[EvalRecord]],
    available: int,
    against: RunFolder | None = None,
) -> Report:
    """`results` has the same questions for each method, out of `available` in the files."""
    samples = [record.sample for record in next(iter(results.values()))]
    videos = {sample.video for sample in samples}
    marks = {method: _marks(records) for method, records in results.items()}
    methods = {}
    for method, records in results.items():
        watches = [watch for watch in folder.watches(method) if watch.video in videos]
        methods[method] = {
            **scores(marks[method], dataset.averages),
            "failures": {record.sample.id: record.error for record in records if record.error},
            "unanswered": sum(not r.error and r.response is None for r in records),
            "gaps": sum({watch.video: watch.gaps for watch in watches}.values()),
            "trust": metrics.trust(records),
            "evidence": metrics.evidence(records),
            "cost": metrics.cost(records, watches),
            **metrics.habits(records),
        }
    if uniform := methods.get("uniform"):
        for row in methods.values():
            seconds = row["cost"]["median_seconds"], uniform["cost"]["median_seconds"]
            row["ratio_to_uniform"] = {
                "accuracy": _ratio(row["overall"], uniform["overall"]),
                "median_seconds": _ratio(*seconds),
            }

    first, *others = results
    pairs = [(_parent(other, results) or first, other, marks[other]) for other in others]
    tool_use = {method: metrics.tool_use(records) for method, records in results.items()}
    if against:
        ids = {sample.id for sample in samples}
        for ours, theirs in counterparts(list(results), against):
            name, earlier = f"{theirs} in {against.path}", against.records(theirs).values()
            pairs.append((ours, name, _marks(earlier)))
            tool_use[name] = metrics.tool_use(r for r in earlier if r.sample.id in ids)
    overall = dataset.averages.get("overall", POOLED)
    report = {
        "dataset": dataset.title,
        "questions": len(samples),
        "videos": len(videos),
        "videos_with_subtitles": len({sample.video for sample in samples if sample.subtitles}),
        **folder.manifest(),
        "methods": methods,
        "tool_use": tool_use,
        "paired": [
            {"method": ours, "minus": theirs, **paired}
            for ours, theirs, their_marks in pairs
            if (paired := difference(marks[ours], their_marks, overall))
        ],
    }
    return report | {"notes": _notes(report, samples, available, folder)}


def counterparts(methods: Sequence[str], other: RunFolder) -> list[tuple[str, str]]:
    """The same method in both runs; failing that, our first against each of theirs."""
    if not (theirs := other.methods()):
        raise InputError(f"{other.path} holds no results to compare with.")
    same = [(method, method) for method in methods if method in theirs]
    return same or [(methods[0], method) for method in theirs]


def score_report(dataset: Dataset, samples: list[EvalSample], results: Path) -> Report:
    marks = dataset.mark(results, samples)
    if not marks["official"]:
        raise InputError(f"{results} holds no results.")
    scored = Counter(mark.id for mark in marks["official"])
    missing = sum(sample.key is not None and sample.id not in scored for sample in samples)
    notes = []
    if missing:
        notes.append(f"The official score leaves out {missing} questions that have no result.")
    if repeated := scored.total() - len(scored):
        notes.append(f"{repeated} results repeat an id. Each counts, as in the official scorer.")
    rules = {rule: scores(ruled, dataset.averages) for rule, ruled in marks.items()}
    return {"dataset": dataset.title, **rules, "notes": notes}


def _marks(records: Iterable[EvalRecord]) -> list[Mark]:
    return [Mark.of(r.sample, r.correct) for r in records if r.sample.key is not None]


def _parent(name: str, methods: Iterable[str]) -> str | None:
    """The method that an ablation was cut from."""
    return next((method for method in methods if name.startswith(f"{method}-")), None)


def _ratio(ours: float | None, theirs: float | None) -> float | None:
    return round(ours / theirs, 2) if ours is not None and theirs else None


def _notes(report: Report, samples: list[EvalSample], total: int, folder: RunFolder) -> list[str]:
    """Whatever a reader must know before quoting a figure."""
    notes = []
    if len(samples) < total:
        notes.append(f"Only {len(samples)} of the {total} questions were asked.")
    if secret := sum(sample.key is None for sample in samples):
        notes.append(f"{secret} questions have no public key: they are only in the submission.")
    for method, row in report["methods"].items():
        if failures := row["failures"]:
            [(reason, _)] = Counter(failures.values()).most_common(1)
            notes.append(
                f"{method}: {len(failures)} failed and count as wrong; run again to retry them. "
                f"Most often: {reason}"
            )
        if method not in BASELINES and row["cost"]["watch_calls_per_minute"] == 0:
            notes.append(f"{method}: watching called no model; memory made earlier is not costed.")
        if row["gaps"]:
            notes.append(f"{method}: watching left {row['gaps']} gaps.")
    lengths = {w.video: w.duration for name in report["methods"] for w in folder.watches(name)}
    # A time that was rounded up may pass the end by a second.
    if late := [s.id for s in samples if s.at and s.at > lengths.get(s.video, s.at) + 1]:
        notes.append(f"Asked at the video's end, since their time is past it: {', '.join(late)}.")
    if any(sample.conversation for sample in samples):
        own = report["setup"]["protocol"]["history"] == "own"
        recalls = "the method's own answers, which is harder than" if own else "the keys, as in"
        notes.append(f"Sequential questions recall {recalls} the official protocol.")
    if any(sample.form == "alert" for sample in samples):
        notes.append("Proactive output is scored on timing alone.")
    if (jobs := max((sitting["jobs"] for sitting in report["sittings"]), default=1)) > 1:
        notes.append(f"Up to {jobs} questions ran at once, so seconds include waiting.")
    return notes
