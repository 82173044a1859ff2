"""One condition's state: when the model is worth asking, and when a yes is a new occurrence."""

import math
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from backglance.memory.tracks.matching import read_sought
from backglance.memory.zones import Zone
from backglance.watch.alerts.screening import Candidate

FAINT = -12.0  # A fit below this has nothing of the condition in it.
SAME_EVENT = 4.0  # Seconds within which a track's event and a picture's alert are one.
NEXT_CROP = 2.0
REMEMBERED_EVENTS = 200
_NEVER = Candidate(-math.inf, -math.inf)
_TELL_ME = r"(?:tell|let|alert|notify|warn) me (?:know )?"
_WHEN = r"whenever|when|if|as soon as|once"
WAITING = re.compile(rf"^(?:please )?{_TELL_ME}(?:{_WHEN})\b ?", re.IGNORECASE)
_ASKING = re.compile(
    rf"^(?:please )?(?:{_TELL_ME})?(?:{_WHEN}) |,? (?:please )?output\b.*$|[.?!]+$", re.IGNORECASE
)


@dataclass(frozen=True)
class Rules:
    """Fits are the image embedder's log-odds, beliefs the model's probability of yes."""

    floor: float  # A frame that fits worse does not show the condition.
    shift: float  # A fit that moved this far against the last verdict is worth a new one.
    recheck: float  # Seconds after which any change above the floor is worth one.
    sweep: float  # The same below the floor, for what the embedder is blind to.
    fire: float
    clear: float  # An occurrence lasts until belief has stayed under this...
    rearm: float  # ...for this many seconds.
    cutaway: float  # Or for this many, if the video cut to another shot meanwhile.
    earlier: tuple[int, ...] = ()  # Seconds back of the frames that are shown as well.
    trusts_tracks: bool = False  # Where there are tracks, only they say that a thing came or went.


CAPABLE = Rules(
    FAINT, 0.0, 0.0, 3.0, fire=0.6, clear=0.3, rearm=2.0, cutaway=5.0, earlier=(4, 2, 1)
)
SMALL = Rules(
    -4.5, 2.0, 10.0, math.inf, fire=0.7, clear=0.5, rearm=3.0, cutaway=15.0, trusts_tracks=True
)


class Trigger:
    def __init__(
        self, condition: str, rules: Rules, holding: bool = False, zones: Sequence[Zone] = ()
    ) -> None:
        self.condition, self.rules = condition, rules
        self.target = _ASKING.sub("", condition).strip() or condition
        self.sought = sought = read_sought(self.target, zones)
        # Tracks know of coming and going. Anything else, a place without a zone too, takes a look.
        plain = not sought.action and not sought.negated
        self.tracked = bool(sought.labels and plain and (sought.event or not sought.place))
        if (
            self.tracked
            and rules.trusts_tracks
            and not sought.place
            and sought.event in (None, "came")
        ):
            self.target = sought.thing  # So that every wording of it is asked alike.
        self._events: deque[tuple[int, float]] = deque(maxlen=REMEMBERED_EVENTS)
        self._begun, self._belief = False, 0.0
        self._fired_at = -math.inf  # By the picture, and not yet matched with a track's event.
        self.reset(holding)

    @property
    def note(self) -> str:
        if not self.sought.place:
            return ""
        return f"No zone is named “{self.sought.place}”, so the model judges the place by eye."

    def reset(self, holding: bool = False) -> None:
        self.holding = holding  # An occurrence has fired and is not over.
        self._absent_since: float | None = None
        self._asked = _NEVER
        self._last_cut = -math.inf

    def wants(self, cue: Candidate) -> bool:
        """Whether to ask the model about this moment. Call it for every cue, in order."""
        if cue.event:
            return self._is_new(cue.event)
        rules, asked = self.rules, self._asked
        if (since := self._absent_since) is not None:
            needed = rules.cutaway if self._last_cut >= since else rules.rearm
            if cue.time - since >= needed:
                self.holding, self._absent_since = False, None
        self._last_cut = cue.time if cue.cut else self._last_cut
        if cue.fit is None or cue.said or (cue.written and cue.written != asked.written):
            return True
        # One that is there at the start may never move, so a mere presence gets a first look.
        first_look, self._begun = not self._begun and not self.sought.event, True
        if self.tracked and cue.steady and rules.trusts_tracks and not first_look:
            self._absent(cue)
            return False
        waited, present = cue.time - asked.time, self.holding and self._absent_since is None
        if cue.still and asked.fit is not None:  # This ends an action, though not a state.
            # It is also the last chance to learn that what held has gone.
            return (self.holding and bool(rules.earlier)) or (present and cue.fit != asked.fit)
        # The embedder's score swings within one scene, so the model says when an occurrence ends.
        if cue.fit < (FAINT if self.holding else rules.floor) and not cue.written:
            if math.isfinite(rules.sweep):
                return self.holding or cue.cut or waited >= rules.sweep
            self._absent(cue)
            self._asked = _NEVER
            return False
        if cue.box and not self.holding:  # Each crop is a new view of an action.
            return True
        if asked.fit is None or waited >= rules.recheck or (self.holding and not present):
            return True
        return (asked.fit - cue.fit if present else cue.fit - asked.fit) >= rules.shift

    def fires(self, cue: Candidate, belief: float) -> bool:
        if cue.event:  # The track is one witness already.
            self.holding |= belief >= self.rules.clear
            return belief >= self.rules.clear
        # An action spans several crops, so two fair ones in a row count as one that is clear.
        in_a_row = cue.box and self._asked.box and cue.time - self._asked.time <= NEXT_CROP
        borne_out = bool(in_a_row) and min(belief, self._belief) >= self.rules.clear
        self._asked, self._belief = cue, belief
        new = not self.holding and (belief >= self.rules.fire or borne_out)
        self._fired_at = cue.time if new else self._fired_at
        self.holding |= new
        if belief >= self.rules.clear:
            self._absent_since = None
        # Words pass, so what only they confirmed is over unless the picture goes on to show it.
        if belief < self.rules.clear or cue.said:
            self._absent(cue)
        return new

    def _is_new(self, event: tuple[int, float]) -> bool:
        if event in self._events:
            return False
        self._events.append(event)
        told = abs(event[1] - self._fired_at) <= SAME_EVENT
        self._fired_at = -math.inf if told else self._fired_at
        return not told

    def _absent(self, cue: Candidate) -> None:
        if self.holding and self._absent_since is None:
            self._absent_since = cue.time
