"""`backglance eval`: run a benchmark, or score results that were made elsewhere."""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backglance.errors import InputError
from backglance.ui.cli.terminal import ProgressDisplay, plain, status, tell
from backglance.ui.cli.watch import add_ray, sources_done

if TYPE_CHECKING:
    from backglance.api import Backglance
    from backglance.evals.datasets.dataset import Dataset
    from backglance.evals.folder import RunFolder
    from backglance.evals.report import Report
    from backglance.evals.runner import Protocol
    from backglance.evals.sample import EvalSample
    from backglance.watch.cluster import Cluster

DATASET_NAMES = (
    *("ovo", "streamingbench", "videomme", "lvbench"),
    *("longvideobench", "egoschema", "custom"),
)
SERVER_JOBS = 16


def add_dataset(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATASET", type=str.lower, choices=DATASET_NAMES, help="%(choices)s")
    add("path", metavar="PATH", type=Path, help="the annotation file, or its folder")
    add("--videos", metavar="DIR", type=Path, help="the videos (default: beside the annotations)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names: dict[str, Any] = {"action": "extend", "type": _names, "metavar": "NAME,..."}
    add_dataset(parser)
    add("--out", metavar="DIR", type=Path, help="the run to start or resume (default: out/DATASET)")
    add("--method", **names, help="methods to compare; the first is paired with each other")
    add("--ablate", **names, help="add a column for each ablation; A+B combines two")
    add("--open", action="store_true", help="hide the options, and match answers to them after")
    add(
        "--subtitles",
        action=argparse.BooleanOptionalAction,
        help="use subtitles and speech (default), or the picture alone",
    )
    add("--window", metavar="SECONDS", type=_count, help="show only this much before a question")
    add(
        "--history",
        choices=("own", "official"),
        default="own",
        help="sequential questions recall the method's own answers (default) or the right ones",
    )
    add("--only", **names, help="only these tasks, groups, durations or kinds")
    add("--limit", metavar="N", type=_count, help="only N questions, from a fixed draw of videos")
    add("--unkeyed", action="store_true", help="also ask questions whose answers are not public")
    add(
        "--jobs",
        metavar="N",
        type=_count,
        help=f"questions at once (default: {SERVER_JOBS} on a server, 1 on the embedded model)",
    )
    add_ray(parser)
    add("--against", metavar="DIR", type=Path, help="pair the results with those of another run")
    add("--score", metavar="RESULTS", type=Path, help="score official result files; run nothing")
    add("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.evals.datasets import DATASETS
    from backglance.evals.report import score_report

    dataset = DATASETS[args.dataset]
    samples = dataset.load(args.path, args.videos)
    if args.score:
        if unused := [f for f in ("only", "limit", "against", "out", "ray") if getattr(args, f)]:
            raise InputError(f"--{unused[0]} belongs to a run, and does not go with --score.")
        report = score_report(dataset, samples, args.score)
    else:
        report = _evaluate(args, overrides, dataset, samples)
    if args.json:
        print(json.dumps(report, indent=1))
    else:
        _print(report)
    # A few failures are part of the result. Nothing but failures is no result.
    rows = report.get("methods", {}).values()
    return int(any(len(row["failures"]) == report["questions"] for row in rows))


def _evaluate(
    args: argparse.Namespace,
    overrides: dict[str, Any],
    dataset: Dataset,
    loaded: list[EvalSample],
) -> Report:
    from backglance.api import Backglance
    from backglance.evals.files import write_json
    from backglance.evals.folder import RunFolder
    from backglance.evals.page import render_page
    from backglance.evals.report import counterparts, run_report
    from backglance.evals.run import describe, select, variants, write_submission
    from backglance.evals.runner import Protocol
    from backglance.settings import load_settings
    from backglance.watch.cluster import connect

    if args.subtitles is not None:
        overrides = overrides | {"hearing": args.subtitles}
    settings = load_settings(**overrides)
    rows = variants(args.method or [settings.method], args.ablate or _names(settings.ablate))
    protocol = Protocol(args.open, settings.hearing, args.window, args.history)
    jobs = args.jobs or (SERVER_JOBS if settings.base_url else 1)
    samples = select(loaded, args.only or (), args.limit, args.unkeyed)
    folder = RunFolder(args.out or Path("out", args.dataset + "-open" * args.open))
    against = RunFolder(args.against) if args.against else None
    if against:  # Whatever can be refused is refused before the hours are spent.
        counterparts(list(rows), against)
        if against.manifest()["setup"]["dataset"] != args.dataset:
            raise InputError(f"{against.path} is a run of another dataset.")

    with ExitStack() as stack:
        stack.callback(status, "")
        cluster = stack.enter_context(connect(args.ray, sources_done)) if args.ray else None
        libraries: dict[str, Backglance] = {}
        shared: dict[str, Any] = {"on_progress": ProgressDisplay()}
        for name, variant in rows.items():
            library = stack.enter_context(Backglance(**overrides | variant | shared))
            libraries[name], shared = library, shared | {"models": library.models}
        _check_videos([s for name in rows for s in folder.unanswered(name, samples)], samples)
        stack.enter_context(folder.claim(describe(args.dataset, library, protocol)))
        _ask_all(libraries, samples, protocol, jobs, folder, cluster)

        results = {}
        for name in rows:
            records = folder.records(name)
            write_submission(dataset, args.path, folder, name, records)
            results[name] = [records[s.id].model_copy(update={"sample": s}) for s in samples]
        available = len(select(loaded, unkeyed=args.unkeyed))
        report = run_report(dataset, folder, results, available, against)
        write_json(folder.path / "report.json", report)
        (folder.path / "report.html").write_text(render_page(report), "utf-8")
    tell(f"Report: {folder.path / 'report.html'}")
    return report


def _check_videos(to_ask: list[EvalSample], samples: list[EvalSample]) -> None:
    videos = {sample.video for sample in samples}
    missing = sorted(video for video in {sample.video for sample in to_ask} if not video.exists())
    if len(missing) == len(videos):
        raise InputError(f"No video was found, such as {missing[0]}. Name their folder: --videos.")
    if missing:
        tell(f"{len(missing)} of {len(videos)} videos are missing, such as {missing[0]}.")


def _ask_all(
    libraries: dict[str, Backglance],
    samples: list[EvalSample],
    protocol: Protocol,
    jobs: int,
    folder: RunFolder,
    cluster: Cluster | None,
) -> None:
    from functools import partial
    from itertools import count

    from backglance.evals.run import run_method
    from backglance.evals.sample import EvalRecord, WatchCost

    def keep(name: str, asked: count[int], result: EvalRecord | WatchCost) -> None:
        folder.add(name, result)
        if isinstance(result, WatchCost):
            tell(f"{name}: {result.video.name} is ready after {result.seconds:.0f} s")
        else:
            mark = "right" if result.correct else "wrong" if result.sample.key else "answered"
            outcome = f"failed: {result.error}" if result.error else mark
            tell(f"{name} {next(asked)}/{len(samples)}: {result.sample.id} {outcome}")

    work = {name: todo for name in libraries if (todo := folder.unanswered(name, samples))}
    if work:
        folder.note_sitting(jobs)
    for name in libraries:
        todo = work.get(name, [])
        done = len(samples) - len(todo)
        tell(f"{name}: {len(todo)} to ask" + f", {done} kept from {folder.path}" * bool(done))
        keep_next = partial(keep, name, count(done + 1))
        run_method(libraries[name], todo, protocol, jobs, keep_next, cluster)


def _print(report: Report) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from backglance.evals.tables import heading, tables

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # A file or a pipe has no edge to wrap at.
    for line in heading(report):
        console.print(plain(line), soft_wrap=True)
    for table in tables(report):
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, name in enumerate([table.title, *table.header[1:]]):
            grid.add_column(plain(name), justify="right" if index else "left", overflow="fold")
        for row in table.rows:
            grid.add_row(*map(plain, row))
        console.print("", grid)
    for note in report["notes"]:
        console.print(f"\n{plain(note)}", soft_wrap=True)


def _names(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",") if name.strip()]


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
