"""A run's folder: what was run, and every result so far, written so as to survive a kill."""

import os
import platform
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from backglance.errors import InputError
from backglance.evals.files import blaming, read_json, write_json
from backglance.evals.sample import EvalRecord, EvalSample, WatchCost

FILES = {EvalRecord: "records.jsonl", WatchCost: "watch.jsonl"}
# Where files lie may change between sittings without changing a question.
PLACES = {"video", "subtitles"}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writing = threading.Lock()

    def manifest(self) -> dict[str, Any]:
        if not (self.path / "run.json").is_file():
            raise InputError(f"{self.path} is not the folder of a run: it has no run.json.")
        manifest: dict[str, Any] = read_json(self.path / "run.json")
        return manifest

    @contextmanager
    def claim(self, setup: dict[str, Any]) -> Iterator[None]:
        """Start or resume a run. Results of different setups are never mixed."""
        with blaming(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(self.path / "run.lock").acquire(blocking=False)
            except Timeout:
                raise InputError(f"Another run is writing to {self.path}.") from None
        with lock:
            if not self.methods():
                write_json(self.path / "run.json", {"setup": setup, "sittings": []})
            elif changed := _changes(self.manifest()["setup"], setup):
                raise InputError(
                    f"{self.path} holds a run that differs in {', '.join(changed[:5])}. "
                    "Give another --out, or delete it."
                )
            for name in FILES.values():
                for file in self.path.glob(f"*/{name}"):
                    os.truncate(file, file.read_bytes().rfind(b"\n") + 1)  # Cut short by a kill.
            yield

    def note_sitting(self, jobs: int) -> None:
        manifest = self.manifest()
        sitting = {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "commit": _commit(),
            "jobs": jobs,
            "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs",
        }
        write_json(
            self.path / "run.json", manifest | {"sittings": [*manifest["sittings"], sitting]}
        )

    def methods(self) -> list[str]:
        return sorted(file.parent.name for file in self.path.glob(f"*/{FILES[EvalRecord]}"))

    def add(self, method: str, result: EvalRecord | WatchCost) -> None:
        file = self.path / method / FILES[type(result)]
        with self._writing:
            file.parent.mkdir(exist_ok=True)
            with file.open("a", encoding="utf-8") as lines:
                lines.write(result.model_dump_json() + "\n")

    def records(self, method: str) -> dict[str, EvalRecord]:
        """By question id; a retry replaces the attempt before it."""
        return {record.sample.id: record for record in self._read(method, EvalRecord)}

    def watches(self, method: str) -> list[WatchCost]:
        return list(self._read(method, WatchCost))

    def unanswered(self, method: str, samples: Sequence[EvalSample]) -> list[EvalSample]:
        """Questions that were not asked or that failed, with the rest of their conversations."""
        records = self.records(method)
        done = set()
        for sample in samples:
            if (record := records.get(sample.id)) and not record.error:
                if _essence(record.sample) != _essence(sample):
                    raise InputError(
                        f"{self.path} holds a different question with the id {sample.id!r}. "
                        "Give another --out, or delete it."
                    )
                done.add(sample.id)
        broken = {s.video for s in samples if s.conversation and s.id not in done}
        return [s for s in samples if s.id not in done or (s.conversation and s.video in broken)]

    def _read[Result: (EvalRecord, WatchCost)](
        self, method: str, kind: type[Result]
    ) -> Iterator[Result]:
        file = self.path / method / FILES[kind]
        if file.exists():
            with blaming(file), file.open("rb") as lines:
                yield from (kind.model_validate_json(ln) for ln in lines if ln.endswith(b"\n"))


def _essence(sample: EvalSample) -> tuple[object, ...]:
    return sample.model_dump(exclude=PLACES), sample.video.name, sample.subtitles is None


def _changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changed = []
    for name in old | new:
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            changed += [f"{name}.{inner}" for inner in _changes(before, after)]
        elif before != after:
            changed.append(name)
    return changed


def _commit() -> str | None:
    """Of Backglance's own checkout, marked if it has changes; None for an installed copy."""
    checkout = Path(__file__).resolve().parents[1]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.check_output(command, cwd=checkout, text=True).strip()
    except OSError, subprocess.CalledProcessError:
        return None
