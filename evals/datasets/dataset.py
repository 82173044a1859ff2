"""What a dataset provides, and the parts that several of them share."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from backglance.errors import InputError
from backglance.evals.files import read_json
from backglance.evals.sample import EvalRecord, EvalSample
from backglance.evals.scoring import Average, Mark

Marks = dict[str, list[Mark]]  # By rule: "official" and "strict".
Rule = Callable[[EvalSample, Any], bool]

NO_ANSWER = "-"  # Some official scorers skip an empty reply, or crash on it.


@dataclass(frozen=True)
class Dataset:
    title: str
    file_names: tuple[str, ...]  # Patterns to look for in a folder; the first that matches wins.
    read: Callable[[Path, Path], list[EvalSample]]  # From an annotation file and the video folder.
    submission: Callable[[Path, Mapping[str, EvalRecord]], Any]  # For one annotation file.
    mark: Callable[[Path, list[EvalSample]], Marks]  # Results made elsewhere.
    averages: dict[str, Average] = field(default_factory=dict)

    def files(self, path: Path) -> list[Path]:
        if not path.is_dir():
            return [path]
        for patterns in self.file_names:
            if found := [file for part in patterns.split("|") for file in sorted(path.glob(part))]:
                return found
        wanted = self.file_names[0].replace("|", ", ")
        raise InputError(f"{path} holds no {wanted}. Give the annotation file itself.")

    def load(self, path: Path, videos: Path | None = None) -> list[EvalSample]:
        root = (videos or (path if path.is_dir() else path.parent)).absolute()
        samples = [sample for file in self.files(path) for sample in self.read(file, root)]
        if not samples:
            raise InputError(f"{path} holds no questions.")
        [(commonest, times)] = Counter(sample.id for sample in samples).most_common(1)
        if times > 1:
            raise InputError(f"{path}: the id {commonest!r} is used {times} times.")
        return samples


def unlettered(options: Iterable[str]) -> tuple[str, ...]:
    return tuple(re.sub(r"^[A-E]\.\s*(?=\S)", "", option) for option in options)


def strict_letter(reply: str) -> str | None:
    """The letter that a reply opens with, if it stands alone: "C is cooking" is not C."""
    match = re.match(r"(?i:the answer(?::| is))?\s*\(?([A-E])(?:$|[\n.):])", reply.strip())
    return match[1] if match else None


def first_letter(reply: str, last: str) -> str | None:
    """The loose reading of Video-MME and LongVideoBench: any capital, even inside a word."""
    reply = re.sub(r"Best (answer|option):|Answer:", "", reply)
    match = re.search(f"[A-{last}]", reply)
    return match[0] if match else None


def read_replies(path: Path) -> dict[str, str]:
    replies = read_json(path)
    if not isinstance(replies, dict):
        raise InputError(f"{path} should be one JSON object from question ids to answers.")
    return {name: str(reply) for name, reply in replies.items() if reply is not None}


def exactly_right(sample: EvalSample, reply: Any) -> bool:
    return sample.is_right(reply)


def strictly_right(sample: EvalSample, reply: Any) -> bool:
    return sample.is_right(strict_letter(str(reply)))


def mark_replies(
    samples: list[EvalSample],
    replies: Mapping[str, Any],
    official: Rule = exactly_right,
    strict: Rule = strictly_right,
    drops_missing: bool = False,
) -> Marks:
    """Under "strict" every question counts; some official scorers drop the unanswered."""
    keyed = [sample for sample in samples if sample.key is not None]

    def marks(rule: Rule, counted: list[EvalSample]) -> list[Mark]:
        return [Mark.of(s, s.id in replies and rule(s, replies[s.id])) for s in counted]

    if not (answered := [sample for sample in keyed if sample.id in replies]):
        raise InputError("The results answer none of the questions that have a key.")
    return {
        "official": marks(official, answered if drops_missing else keyed),
        "strict": marks(strict, keyed),
    }


def mark_exact(results: Path, samples: list[EvalSample], drops_missing: bool = False) -> Marks:
    return mark_replies(samples, read_replies(results), drops_missing=drops_missing)


def letters_by_id(_: Path, records: Mapping[str, EvalRecord]) -> dict[str, str]:
    return {name: record.response or NO_ANSWER for name, record in records.items()}
