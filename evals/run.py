"""A whole run: choose the questions, put them to each method, and write everything down."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backglance.errors import InputError
from backglance.evals.datasets.dataset import Dataset
from backglance.evals.files import write_json
from backglance.evals.folder import RunFolder
from backglance.evals.runner import Protocol, evaluate_video, spread
from backglance.evals.sample import EvalRecord, EvalSample, WatchCost

if TYPE_CHECKING:
    from backglance.api import Backglance
    from backglance.watch.cluster import Cluster

BASELINES = ("uniform", "recent", "blind")
# Settings that cannot change an answer, that hold secrets, or that are recorded by another name.
UNRECORDED = {
    *("home", "chroma_url", "base_url", "api_key", "timeout", "concurrency", "device"),
    *("notify", "webhook", "quiet_hours", "cooldown", "upload_limit"),
    *("model", "profile", "method", "ablate", "hearing"),
}


def select(
    samples: list[EvalSample],
    only: Sequence[str] = (),
    limit: int | None = None,
    unkeyed: bool = False,
) -> list[EvalSample]:
    if not unkeyed:
        samples = [sample for sample in samples if sample.key is not None] or samples
    if only:
        known = {name for sample in samples for name in _tag_names(sample)}
        wanted = {name.lower() for name in only}
        if unknown := wanted - known:
            names = ", ".join(sorted(known)) or "nothing"
            raise InputError(f"No question is tagged {min(unknown)!r}. There is: {names}.")
        samples = [sample for sample in samples if wanted & _tag_names(sample)]
    if limit is None:
        return samples
    return [sample for video in shuffled_videos(samples) for sample in video][:limit]


def shuffled_videos(samples: Sequence[EvalSample]) -> list[list[EvalSample]]:
    """Files are sorted by task. Whole videos in a fixed shuffle are a fairer sample."""
    return sorted(by_video(samples), key=lambda of: hashlib.sha256(of[0].id.encode()).digest())


def _tag_names(sample: EvalSample) -> set[str]:
    return {tag.partition(":")[2].lower() for tag in sample.tags}


def by_video(samples: Sequence[EvalSample]) -> list[list[EvalSample]]:
    videos: dict[Path, list[EvalSample]] = {}
    for sample in samples:
        videos.setdefault(sample.video, []).append(sample)
    return list(videos.values())


def variants(methods: Sequence[str], ablations: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The settings of each row of the report, by the row's name."""
    rows = {}
    for method in methods:
        rows[method] = {"method": method, "ablate": ""}
        if method not in BASELINES:
            for name in ablations:
                rows[f"{method}-{name}"] = {"method": method, "ablate": name.replace("+", ",")}
    if ablations and len(rows) == len(set(methods)):
        raise InputError("A baseline has nothing to ablate. Add another --method.")
    return rows


def describe(dataset: str, library: Backglance, protocol: Protocol) -> dict[str, Any]:
    """Everything that must stay the same for a run to be resumed."""
    from backglance import prompts

    return {
        "dataset": dataset,
        "model": library.models.chat.name,
        "profile": library.profile,
        "protocol": asdict(protocol),
        "settings": library.settings.model_dump(mode="json", exclude=UNRECORDED),
        "prompts": prompts.hashes(),
        "code": _code(),
    }


def _code() -> str:
    """A digest of all the source that an answer or its mark can depend on."""
    root = Path(__file__).parents[1]
    packages = (init.parent for init in root.glob("*/__init__.py") if init.parent.name != "ui")
    files = [*root.glob("*.py"), *(file for folder in packages for file in folder.rglob("*"))]
    texts = (file.read_bytes() for file in sorted(files) if file.suffix in (".py", ".txt"))
    return hashlib.sha256(b"".join(texts)).hexdigest()[:12]


def run_method(
    library: Backglance,
    samples: Sequence[EvalSample],
    protocol: Protocol,
    jobs: int,
    keep: Callable[[EvalRecord | WatchCost], None],
    cluster: Cluster | None = None,
) -> None:
    """Share the jobs among the videos, and among one video's questions when videos are few."""
    videos = by_video(samples)
    if cluster:
        work, places = partial(_gathered, protocol, jobs), [str(of[0].video) for of in videos]
        for result in chain.from_iterable(cluster.spread(library, work, videos, places, _lost)):
            keep(result)
        return
    each = max(1, jobs // max(len(videos), 1))
    over = threading.Event()

    def keep_unless_over(result: EvalRecord | WatchCost) -> None:
        if over.is_set():  # Stops the other threads after an interrupt or a fatal error.
            raise CancelledError
        keep(result)

    try:
        spread(
            lambda of: evaluate_video(library, of, protocol, each, keep_unless_over), videos, jobs
        )
    finally:
        over.set()


def _gathered(
    protocol: Protocol, jobs: int, library: Backglance, samples: list[EvalSample]
) -> list[EvalRecord | WatchCost]:
    results: list[EvalRecord | WatchCost] = []  # Sent together, so that a retry repeats none.
    evaluate_video(library, samples, protocol, jobs, results.append)
    return results


def _lost(samples: list[EvalSample], why: str) -> list[EvalRecord | WatchCost]:
    return [EvalRecord(sample=sample, error=why) for sample in samples]


def write_submission(
    dataset: Dataset, path: Path, folder: RunFolder, method: str, records: Mapping[str, EvalRecord]
) -> None:
    files = dataset.files(path)
    for file in files:
        name = f"{file.stem}.json" if len(files) > 1 else "results.json"
        write_json(folder.path / method / "submission" / name, dataset.submission(file, records))
