"""Running one call: off the event loop, with steady progress, until it is cancelled."""

import asyncio
import threading
from collections.abc import Callable
from itertools import count
from typing import Annotated

from anyio import to_thread
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from backglance.api import Backglance, Progress, Report, Video
from backglance.ui import STAGES
from backglance.ui.problems import explain
from backglance.video.clock import clock

PROGRESS_SECONDS = 1.0
READS = ToolAnnotations(read_only_hint=True)

Source = Annotated[str, Field(description="Absolute path of a file or folder, or a source's id.")]
Time = Annotated[float | str, Field(description="Seconds, M:SS or H:MM:SS.")]


class Call:
    """Cancelling it sets `stop`, which ends a watch or a wait. What was watched stays."""

    def __init__(self, library: Backglance) -> None:
        self.stop, self.doing, self._library = threading.Event(), "Working", library

    def watch(self, video: Video, until: Time | None, quick: bool) -> Report:
        report = video.watch(until, quick=quick, on_progress=self._advanced, stop=self.stop)
        self.doing = "Working"
        return report

    def watched(self, source: str, until: Time | None, quick: bool = True) -> Video:
        if not (video := self._library.open(source)).source.live:
            self.watch(video, until, quick)
        return video

    def _advanced(self, progress: Progress) -> None:
        self.doing = f"{STAGES[progress.stage]} {clock(progress.done)} of {clock(progress.total)}"


async def run[Result](library: Backglance, ctx: Context, work: Callable[[Call], Result]) -> Result:
    call = Call(library)

    async def report() -> None:
        """Also while a model loads or thinks, since clients give up on a silent call."""
        for beat in count():
            await ctx.report_progress(beat, None, call.doing)
            await asyncio.sleep(PROGRESS_SECONDS)

    reporting = asyncio.create_task(report())
    try:
        return await to_thread.run_sync(work, call, abandon_on_cancel=True)
    except Exception as error:
        raise ToolError(explain(error)) from None
    finally:
        call.stop.set()
        reporting.cancel()
