"""Spreads sources over a Ray cluster: one task a source, retried if its worker is lost."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from backglance.api import Backglance
from backglance.errors import BackglanceError, InputError
from backglance.evals.archive import Watched, watch_one
from backglance.evals.extras import require
from backglance.evals.run import by_video
from backglance.evals.runner import Protocol, evaluate_video
from backglance.evals.sample import Record, Sample, Watch
from backglance.models.bundle import Models
from backglance.settings import Settings

Item = TypeVar("Item")
Result = TypeVar("Result")

RETRIES = 3
OWN_SETTINGS = {"home", "api_key"}  # Each machine has its own, and no key crosses the network.

_models: dict[str, Models] = {}  # Ray reuses a worker's process, and so these load once.


@contextmanager
def connect(address: str, on_progress: Callable[[int, int], None]) -> Iterator["Cluster"]:
    """Join a running cluster. `on_progress` gets the sources done, and their number.

    Print results afterwards: meanwhile stdout goes to stderr.
    """
    require("ray")
    _check_address(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    with redirect_stdout(sys.stderr):  # Ray prints its news, such as a lost node, among results.
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise BackglanceError(f"Cannot join Ray at {address}: {_first_line(error)}") from error
        try:
            yield Cluster(on_progress)
        finally:
            ray.shutdown()  # Ends our tasks, and leaves the cluster running.


def _check_address(address: str) -> None:
    """Ray would start a cluster of its own for some words, and wait minutes for a dead one."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port or parts.netloc != address:
        raise InputError("--ray takes the HOST:PORT of a running cluster's head.")
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise BackglanceError(f"Cannot reach Ray at {address}: {error}") from error


class Cluster:
    def __init__(self, on_progress: Callable[[int, int], None]) -> None:
        self._on_progress = on_progress

    def watch(
        self, settings: Settings, sources: Sequence[str], until: float | None, quick: bool
    ) -> Iterator[Watched]:
        """In the order in which they finish."""
        # Workers have working directories of their own. What is no path here may be an id.
        places = [str(Path(s).absolute()) if os.path.lexists(s) else s for s in sources]
        work = partial(watch_one, until=until, quick=quick)
        return self._spread(settings, work, places, places, lambda s, why: Watched(s, error=why))

    def evaluate(
        self, settings: Settings, samples: Sequence[Sample], protocol: Protocol, jobs: int
    ) -> Iterator[Record | Watch]:
        """A video's results come together, so that a task which is run again repeats none."""

        def failed(of: list[Sample], why: str) -> list[Record | Watch]:
            return [Record(sample=sample, error=why) for sample in of]

        videos = by_video(samples)
        work = partial(_evaluate, protocol=protocol, jobs=jobs)
        for results in self._spread(
            settings, work, videos, [str(of[0].video) for of in videos], failed
        ):
            yield from results

    def _spread(
        self,
        settings: Settings,
        work: Callable[[Backglance, Item], Result],
        items: Sequence[Item],
        places: Sequence[str],
        failed: Callable[[Item, str], Result],
    ) -> Iterator[Result]:
        self._on_progress(0, len(items))
        # Copies of a file share a memory, and a lock holds on one machine only: so one task.
        alone = [[place] for place in places]
        ids = dict(_tasks(settings, _identify, alone, lambda place, _: place))
        groups: dict[str, list[Item]] = {}
        for index, item in enumerate(items):
            groups.setdefault(ids[index][0], []).append(item)
        done = 0
        for _, results in _tasks(settings, work, list(groups.values()), failed):
            yield from results
            done += len(results)
            self._on_progress(done, len(items))


def _tasks(
    settings: Settings,
    work: Callable[[Backglance, Item], Result],
    groups: Sequence[list[Item]],
    failed: Callable[[Item, str], Result],
) -> Iterator[tuple[int, list[Result]]]:
    """Each group's index and results, as it finishes."""
    import ray

    task = ray.remote(max_retries=RETRIES)(on_worker)
    shared = settings.model_dump(exclude=OWN_SETTINGS)
    pending = {task.remote(shared, work, group): index for index, group in enumerate(groups)}
    while pending:
        [ready], _ = ray.wait(list(pending))
        index = pending.pop(ready)
        try:
            results: Any = ray.get(ready)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, BackglanceError):
                raise error.cause from None
            raise BackglanceError(f"A worker failed: {_first_line(error.cause)}") from error
        except ray.exceptions.RayError as error:
            why = f"Its worker was lost: {_first_line(error)}"
            results = [failed(item, why) for item in groups[index]]
        yield index, results


def on_worker(
    settings: dict[str, Any], work: Callable[[Backglance, Any], Any], items: list[Any]
) -> list[Any]:
    key = repr(settings | {"method": None, "ablate": None})
    if key not in _models:  # From a library that stays open, since closing one closes its models.
        _models[key] = Backglance(**settings).models
    with Backglance(models=_models[key], **settings) as library:
        return [work(library, item) for item in items]


def _identify(library: Backglance, place: str) -> str:
    try:
        return library.open(place).source.id
    except Exception:  # The task that does the work meets the same error, and reports it.
        return place


def _evaluate(
    library: Backglance, samples: list[Sample], protocol: Protocol, jobs: int
) -> list[Record | Watch]:
    results: list[Record | Watch] = []
    evaluate_video(library, samples, protocol, jobs, results.append)
    return results


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
