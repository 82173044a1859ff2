"""A report laid out as tables of text, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from backglance.evals.report import Report

SECTIONS = ("groups", "variants", "durations", "levels", "kinds", "tasks", "domains", "categories")
TRUST = {
    "firm": "Answers that are firm",
    "firm_right": "Firm answers that are right",
    "absent_described": "Absent, but described as if there",
}
EVIDENCE = {
    "recall": "Evidence recall, first 8",
    "recall_all_shown": "Evidence recall, all shown",
    "citation_accuracy": "Citation accuracy",
    "no_when_absent": "Says no, absent",
    "no_when_present": "Says no, present",
    "no_when_present_and_offered": "Says no, present and offered",
}
COST = {
    "video_minutes": "Video minutes",
    "watch_calls_per_minute": "Watch calls a video minute",
    "watch_seconds_per_minute": "Watch seconds a video minute",
    "median_seconds": "Median seconds an answer",
    "median_seconds_count": "Median seconds, counts",
    "median_seconds_order": "Median seconds, order",
    "model_calls": "Model calls an answer",
    "images": "Images an answer",
    "prompt_tokens": "Prompt tokens an answer",
    "output_tokens": "Output tokens an answer",
}
RATIOS = {"accuracy": "Accuracy / uniform", "median_seconds": "Seconds / uniform"}
MOST_ROUTES = 12
BLANK = "-"

Columns = Mapping[str, dict[str, Any]]


@dataclass(frozen=True)
class EvalTable:
    title: str
    header: list[str]
    rows: list[list[str]]


def columns(report: Report) -> Columns:
    """A run has a column for each method; scored results have one for each rule."""
    return report.get("methods") or {rule: report[rule] for rule in ("official", "strict")}


def overall(column: dict[str, Any]) -> dict[str, Any] | None:
    return column | {"accuracy": column["overall"]} if column["total"] else None


def heading(report: Report) -> list[str]:
    if "setup" not in report:
        return [report["dataset"]]
    setup = report["setup"]
    protocol = setup["protocol"]
    subtitled = report["videos_with_subtitles"]
    heard = f"subtitle files for {subtitled} videos, else speech" if subtitled else "with speech"
    videos = f"{report['videos']} videos" if report["videos"] > 1 else "one video"
    terms = [
        "options hidden" if protocol["open"] else "options shown",
        heard if protocol["hearing"] else "without subtitles or speech",
        f"the last {protocol['window']:g} s" if protocol["window"] else "all footage so far",
    ]
    return [
        f"{report['dataset']}: {report['questions']} questions on {videos}",
        f"Model: {setup['model']} ({setup['profile']} profile)",
        f"Protocol: {'; '.join(terms)}",
    ]


def tables(report: Report) -> list[EvalTable]:
    data = columns(report)

    def line(label: str, cell: Callable[[dict[str, Any]], str]) -> list[str]:
        return [label, *map(cell, data.values())]

    def part(
        section: str, labels: Mapping[str, str], show: Callable[[Any], str]
    ) -> list[list[str]]:
        return [
            [label, *(show(column.get(section, {}).get(name)) for column in data.values())]
            for name, label in labels.items()
        ]

    def table(title: str, rows: list[list[str]]) -> EvalTable:
        return EvalTable(title, ["", *data], [row for row in rows if set(row[1:]) != {BLANK}])

    def scored(section: str, labels: Mapping[str, str]) -> list[list[str]]:
        sizes = {n: s["total"] for c in data.values() for n, s in c.get(section, {}).items() if s}
        named = {name: f"{labels.get(name, name)} ({size})" for name, size in sizes.items()}
        return part(section, named, _score)

    def counted(section: str) -> list[list[str]]:
        totals = sum((Counter(column[section]) for column in data.values()), Counter[str]())
        return part(section, {name: name for name, _ in totals.most_common(MOST_ROUTES)}, _number)

    top = [
        line("Overall", lambda column: _score(overall(column))),
        line("Right", lambda column: f"{column['correct']} of {column['total']}"),
    ]
    sections = [table(f"{name.capitalize()}, % right", scored(name, {})) for name in SECTIONS]
    if "methods" not in report:
        found = [table("Accuracy, % (95% interval)", top), *sections]
    else:
        top += [
            line("Failed", lambda column: str(len(column["failures"]))),
            line("Gave no answer", lambda column: str(column["unanswered"])),
            *part("ratio_to_uniform", RATIOS, _number),
        ]
        found = [
            table("Accuracy, % (95% interval)", top),
            _paired(report["paired"]),
            table("Trust, %", scored("trust", TRUST)),
            table("Evidence, %", scored("evidence", EVIDENCE)),
            table("Cost", part("cost", COST, _number)),
            *sections,
            *(
                table(f"{n.capitalize()}, questions", counted(n))
                for n in ("statuses", "tools", "routes")
            ),
            _tool_use(report["tool_use"]),
        ]
    return [table for table in found if table.rows]


def _tool_use(columns: dict[str, dict[str, dict[str, float]]]) -> EvalTable:
    used = {
        (kind, tool)
        for kinds in columns.values()
        for kind, tools in kinds.items()
        for tool, calls in tools.items()
        if calls
    }
    rows = [
        [
            f"{kind}: {tool}",
            *(_number(of[kind].get(tool, 0.0) if kind in of else None) for of in columns.values()),
        ]
        for kind, tool in sorted(used)
    ]
    return EvalTable("Tool calls a question", ["", *columns], rows)


def _paired(pairs: list[dict[str, Any]]) -> EvalTable:
    rows = [
        [
            f"{pair['method']} minus {pair['minus']}",
            "{:+.1f} ({:+.1f} to {:+.1f})".format(pair["difference"], *pair["interval"]),
            *(f"{pair[name]:g}" for name in ("p", "wins", "losses", "total")),
        ]
        for pair in pairs
    ]
    return EvalTable("Paired differences", ["", "points", "p", "wins", "losses", "questions"], rows)


def _score(score: dict[str, Any] | None) -> str:
    if score is None:
        return BLANK
    low, high = score["interval"]
    return f"{score['accuracy']:.2f} ({low:.0f}–{high:.0f})"


def _number(value: float | None) -> str:
    if value is None:
        return BLANK
    return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.2f}"
