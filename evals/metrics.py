"""What a method's records say beyond accuracy: evidence, abstention, cost and routes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import mean, median
from typing import Any

from backglance.evals.sample import FIRM, EvalRecord, WatchCost
from backglance.evals.scoring import share
from backglance.memory.evidence import Evidence

FIRST = 8
CITATION_TOLERANCE = 2
USAGE = ("model_calls", "images", "prompt_tokens", "output_tokens")
SLOW_KINDS = {
    "count": {"kinds:count", "tasks:REC", "tasks:CT"},
    "order": {"kinds:order", "tasks:ASI"},
}


def recalled(record: EvalRecord, first: int | None = FIRST) -> bool:
    """Whether one of the first frames, or of the first lines, shown to the model is evidence."""
    shown = [item for step in record.answer.get("trace", ()) for item in step["shown"]]
    items = [Evidence.model_validate(item) for item in shown]
    # A frame may stand for a long span, and so may a summary: neither can win by its length.
    frames = list(dict.fromkeys(item.moment for item in items if item.kind == "frame"))
    distinct = dict.fromkeys((i.kind, i.span, i.text) for i in items if i.kind != "frame")
    lines = [span.middle for _, span, _ in distinct]
    return any(_in_evidence(record, time) for time in frames[:first] + lines[:first])


def cited(record: EvalRecord) -> bool:
    return any(
        _in_evidence(record, (citation["start"] + citation["end"]) / 2, CITATION_TOLERANCE)
        for citation in record.answer.get("citations", [])[:1]
    )


def _in_evidence(record: EvalRecord, time: float, slack: float = 0) -> bool:
    return any(start - slack <= time <= end + slack for start, end in record.sample.evidence or ())


def evidence(records: Sequence[EvalRecord]) -> dict[str, Any]:
    """Each figure is None where no question can measure it."""
    present = [record for record in records if record.sample.evidence]
    absent = [record for record in records if record.sample.evidence == ()]
    abstentions = {
        record.sample.option(record.sample.key) for record in absent if record.sample.options
    }
    offered = [record for record in present if abstentions & set(record.sample.options)]

    def says_no(among: list[EvalRecord]) -> dict[str, Any] | None:
        return share((r.sample, r.answer.get("status") == "not_found") for r in among)

    return {
        "recall": share((record.sample, recalled(record)) for record in present),
        "recall_all_shown": share((record.sample, recalled(record, None)) for record in present),
        "citation_accuracy": share((record.sample, cited(record)) for record in present),
        "no_when_absent": says_no(absent),
        "no_when_present": says_no(present),
        "no_when_present_and_offered": says_no(offered),
    }


def trust(records: Sequence[EvalRecord]) -> dict[str, Any]:
    """A firm answer is one that a person will act on."""
    keyed = [record for record in records if record.sample.key is not None]
    firm = [record for record in keyed if record.answer.get("status") in FIRM]
    absent = [record for record in keyed if record.sample.evidence == ()]
    return {
        "firm": share((r.sample, r.answer.get("status") in FIRM) for r in keyed),
        "firm_right": share((record.sample, record.correct) for record in firm),
        "absent_described": share(
            (r.sample, r.answer.get("status") == "answered" and not r.correct) for r in absent
        ),
    }


def cost(records: Sequence[EvalRecord], watches: Sequence[WatchCost]) -> dict[str, float | None]:
    """A resumed video has several watches: their costs add up, and their footage overlaps."""
    furthest = {w.video: w.watched for w in sorted(watches, key=lambda watch: watch.watched)}
    minutes = sum(furthest.values()) / 60
    answered = [record for record in records if not record.error]
    usages = [record.answer["usage"] for record in answered if "usage" in record.answer]

    def per_minute(amounts: Iterable[float]) -> float | None:
        return sum(amounts) / minutes if minutes else None

    def median_seconds(among: list[EvalRecord]) -> float | None:
        return median(record.seconds for record in among) if among else None

    figures = {
        "video_minutes": minutes,
        "watch_calls_per_minute": per_minute(watch.model_calls for watch in watches),
        "watch_seconds_per_minute": per_minute(watch.seconds for watch in watches),
        "median_seconds": median_seconds(answered),
        **{
            f"median_seconds_{kind}": median_seconds(
                [r for r in answered if tags & {*r.sample.tags}]
            )
            for kind, tags in SLOW_KINDS.items()
        },
        **{name: mean(usage[name] for usage in usages) if usages else None for name in USAGE},
    }
    return {name: None if value is None else round(value, 3) for name, value in figures.items()}


def tool_use(records: Iterable[EvalRecord]) -> dict[str, dict[str, float]]:
    """Calls a question, of any tool and of each, by kind of question or by task."""
    asked: Counter[str] = Counter()
    calls: dict[str, Counter[str]] = {}
    for record in records:
        used = _tools_called(record)
        for section, _, kind in (tag.partition(":") for tag in record.sample.tags):
            if section in ("kinds", "tasks") and not record.error:
                asked[kind] += 1
                calls.setdefault(kind, Counter()).update({"any tool": len(used), **Counter(used)})
    return {
        kind: {tool: round(count / asked[kind], 3) for tool, count in counts.items()}
        for kind, counts in calls.items()
    }


def _tools_called(record: EvalRecord) -> list[str]:
    """The refining agents' steps have names too, but they are fixed stages and not calls."""
    trace = record.answer.get("trace", ())
    return [step["tool"] for step in trace if step["tool"] and step["node"] != "refine"]


def habits(records: Sequence[EvalRecord]) -> dict[str, dict[str, int]]:
    """How many questions took each route through the graph, used each tool, and ended each way."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in ("routes", "tools", "statuses")}
    for record in records:
        counts["statuses"][record.answer.get("status", "failed")] += 1
        if trace := record.answer.get("trace"):
            nodes = [node for node, _ in groupby(step["node"] for step in trace)]
            counts["routes"][" > ".join(nodes)] += 1
            counts["tools"].update(set(_tools_called(record)))
    return {name: dict(counter.most_common()) for name, counter in counts.items()}
