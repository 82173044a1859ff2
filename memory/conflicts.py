"""DeltaStreamer's rule verifier and replay scheduler: where memory disagrees with itself."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from pydantic import BaseModel

from backglance.memory.records import Record
from backglance.memory.words import terms

TRUST = {"observations": 1.0, "episodes": 0.8, "pins": 0.6}
AGREEMENT = 0.6
SAME_MOMENT = 2.0
WORTH_A_REPLAY = 0.15
MOST_REPLAYS = 3
HALF_PRIORITY = 120.0  # Seconds from the moment asked about at which priority has halved.


class Testimony(BaseModel):
    record: str
    time: float
    value: str
    trust: float


class Conflict(BaseModel):
    subject: str
    property: str
    testimony: list[Testimony]
    agreement: float

    def priority(self, asked_about: float) -> float:
        distance = min(abs(one.time - asked_about) for one in self.testimony)
        return (1 - self.agreement) / (1 + distance / HALF_PRIORITY)


def _key(text: str) -> str:
    return " ".join(terms(text)) or text.casefold()


def _reports_change(observation: Record, subject: str) -> bool:
    """A door that was noted to open is no conflict for being shut before."""
    return bool(set(subject.split()) & set(terms(observation.data.get("delta", ""))))


def find_conflicts(records: Sequence[Record], settled: Collection[str] = ()) -> list[Conflict]:
    """Claims on one subject and property whose values do not agree. `settled` ids are left out."""
    groups: dict[tuple[str, str], list[Testimony]] = defaultdict(list)
    names: dict[tuple[str, str], tuple[str, str]] = {}
    for record in records:
        for claim in record.data.get("claims", []) if record.id not in settled else []:
            key = _key(claim["subject"]), _key(claim["property"])
            names.setdefault(key, (claim["subject"], claim["property"]))
            # An observation's claims are of its last frame.
            time = record.end if record.layer == "observations" else (record.start + record.end) / 2
            trust = TRUST[record.layer]
            groups[key].append(
                Testimony(record=record.id, time=time, value=claim["value"], trust=trust)
            )

    conflicts = []
    for key, testimony in groups.items():
        votes: dict[str, float] = defaultdict(float)
        for one in testimony:
            votes[_key(one.value)] += one.trust
        agreement = max(votes.values()) / sum(votes.values())
        times = [one.time for one in testimony]
        between = (
            r for r in records if r.layer == "observations" and min(times) < r.end <= max(times)
        )
        reported = any(_reports_change(record, key[0]) for record in between)
        if agreement < AGREEMENT and max(times) - min(times) > SAME_MOMENT and not reported:
            subject, property_ = names[key]
            conflicts.append(
                Conflict(
                    subject=subject, property=property_, testimony=testimony, agreement=agreement
                )
            )
    return conflicts


def schedule_replays(conflicts: Sequence[Conflict], asked_about: float) -> list[Conflict]:
    ranked = sorted(conflicts, key=lambda conflict: -conflict.priority(asked_about))
    return [one for one in ranked if one.priority(asked_about) > WORTH_A_REPLAY][:MOST_REPLAYS]
