"""What a watch will ask of the model, roughly, if the picture never stops changing."""

from typing import NamedTuple

from backglance.models.messages import PIXELS_PER_TOKEN
from backglance.watch.config import WatchConfig
from backglance.watch.notes.schedule import FRAME_PIXELS, WINDOW, WINDOW_FRAMES
from backglance.watch.notes.summaries import WINDOW_KEYFRAMES

EPISODE_SECONDS = 20.0
TEXT_TOKENS, SNAPSHOT_TOKENS = 400, 2000


class Cost(NamedTuple):
    calls: int
    prompt_tokens: int


def expected_cost(config: WatchConfig, seconds: float) -> Cost:
    pixels = FRAME_PIXELS if config.windows else config.frame_size**2 * 9 / 16
    frame, episodes = pixels / PIXELS_PER_TOKEN, seconds / EPISODE_SECONDS
    work = []  # Each kind of call: how many, and the tokens of one.
    if config.windows:
        work.append((seconds / WINDOW, (WINDOW_FRAMES + 1) * frame + TEXT_TOKENS))
    elif config.observe == "every_second":
        pair = 2 * frame + TEXT_TOKENS + SNAPSHOT_TOKENS * config.snapshot
        work.append((seconds, pair if config.structured else frame))
    if config.cut != "never" and config.summary_frames:
        frames = WINDOW_KEYFRAMES if config.windows else config.summary_frames
        work.append((episodes, (frames + 1) * frame + TEXT_TOKENS))
    elif config.observe == "changes" and not config.windows:
        work.append((episodes, frame))
    if config.forest:
        work.append((episodes, TEXT_TOKENS))
    calls, tokens = sum(count for count, _ in work), sum(count * each for count, each in work)
    return Cost(int(round(calls, -1)), int(round(tokens, -3)))
