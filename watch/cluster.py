"""Spreads sources over a Ray cluster: one task a source, retried if its worker is lost."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from backglance.errors import BackglanceError, InputError, first_line, require
from backglance.models.bundle import Models
from backglance.settings import Settings, load_settings
from backglance.watch.process import tune_process


class Library(Protocol):
    """What is needed here of `api.Backglance`, which lies above."""

    settings: Settings

    def open(self, source: str) -> Any: ...


RETRIES = 3
# Each machine has its own, and no key crosses the network.
OWN_SETTINGS = {"home", "api_key", "device"}

_models: dict[str, Models] = {}  # Ray reuses a worker's process, and so these load once.


@contextmanager
def connect(address: str, on_progress: Callable[[int, int], None]) -> Iterator[Cluster]:
    """Join a running cluster. Print results afterwards: meanwhile stdout goes to stderr."""
    require("ray", "ray")
    _check_address(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    with redirect_stdout(sys.stderr):  # Ray prints its news, such as a lost node, among results.
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise BackglanceError(f"Cannot join Ray at {address}: {first_line(error)}") from error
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


class Cluster(NamedTuple):
    on_progress: Callable[[int, int], None]  # Gets the sources done, and their number.

    def spread[AnyLibrary: Library, Item, Result](
        self,
        library: AnyLibrary,
        work: Callable[[AnyLibrary, Item], Result],
        items: Sequence[Item],
        places: Sequence[str],
        failed: Callable[[Item, str], Result],
    ) -> Iterator[Result]:
        """Each item's result as it finishes, on a worker's library with the same settings."""
        self.on_progress(0, len(items))
        # Copies of a file share a memory, and a lock holds on one machine only: so one task.
        alone = [[place] for place in places]
        ids = dict(_tasks(library, _identify, alone, lambda place, _: place))
        groups: dict[str, list[Item]] = {}
        for index, item in enumerate(items):
            groups.setdefault(ids[index][0], []).append(item)
        done = 0
        for _, results in _tasks(library, work, list(groups.values()), failed):
            yield from results
            done += len(results)
            self.on_progress(done, len(items))


def _tasks[AnyLibrary: Library, Item, Result](
    library: AnyLibrary,
    work: Callable[[AnyLibrary, Item], Result],
    groups: Sequence[list[Item]],
    failed: Callable[[Item, str], Result],
) -> Iterator[tuple[int, list[Result]]]:
    """Each group's index and results, as it finishes."""
    import ray

    task = ray.remote(max_retries=RETRIES)(on_worker).remote
    kind, shared = type(library), library.settings.model_dump(exclude=OWN_SETTINGS)
    pending = {task(kind, shared, work, group): index for index, group in enumerate(groups)}
    while pending:
        [ready], _ = ray.wait(list(pending))
        index = pending.pop(ready)
        try:
            results: Any = ray.get(ready)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, BackglanceError):
                raise error.cause from None
            raise BackglanceError(f"A worker failed: {first_line(error.cause)}") from error
        except ray.exceptions.RayError as error:
            why = f"Its worker was lost: {first_line(error)}"
            results = [failed(item, why) for item in groups[index]]
        yield index, results


def on_worker(
    kind: Callable[..., Any], settings: dict[str, Any], work: Callable[..., Any], items: list[Any]
) -> list[Any]:
    tune_process()
    key = repr(settings | {"method": None, "ablate": None})
    if key not in _models:
        _models[key] = Models(load_settings(**settings))
    with kind(models=_models[key], **settings) as library:
        return [work(library, item) for item in items]


def _identify(library: Library, place: str) -> str:
    try:
        return str(library.open(place).source.id)
    except Exception:  # The task that does the work meets the same error, and reports it.
        return place
