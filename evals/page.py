"""The report as one HTML page that needs no script and no network."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from backglance.evals.report import Report
from backglance.evals.tables import COST, EVIDENCE, columns, heading, overall, tables

PLOTTED_SECTIONS = ("groups", "durations", "kinds", "tasks")
PLOTTED_COSTS = ("median_seconds", "watch_seconds_per_minute")


@dataclass(frozen=True)
class Plot:
    title: str
    top: float
    groups: dict[str, list[dict[str, Any] | None]]  # A score for each column of the report.


def render_page(report: Report) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = files("backglance.evals").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        heading=heading(report),
        names=list(columns(report)),
        plots=_plots(report),
        tables=tables(report),
        report=report,
    )


def _plots(report: Report) -> list[Plot]:
    data = columns(report).values()
    evidence = {label: [c["evidence"][name] for c in data] for name, label in EVIDENCE.items()}
    plots = [Plot("Accuracy, %", 100, {"Overall": [overall(column) for column in data]})]
    for name in PLOTTED_COSTS:
        values = [column["cost"][name] or 0 for column in data]
        bars: list[dict[str, Any] | None] = [{"accuracy": v, "interval": None} for v in values]
        plots.append(Plot(COST[name], max(values), {"": bars}))
    plots.append(Plot("Evidence, %", 100, {k: row for k, row in evidence.items() if any(row)}))
    for section in PLOTTED_SECTIONS:
        labels = dict.fromkeys(label for column in data for label in column.get(section, ()))
        groups = {label: [column[section].get(label) for column in data] for label in labels}
        plots.append(Plot(f"{section.capitalize()}, % right", 100, groups))
    return [plot for plot in plots if plot.top and any(map(any, plot.groups.values()))]
