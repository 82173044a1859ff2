"""The HTTP API. Docstrings here are its OpenAPI descriptions."""

import asyncio
import json
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request
from fastapi.responses import FileResponse, Response, StreamingResponse
from fastapi.security import HTTPBearer

from backglance.api import Answer, Chapter, Match, Step, Stopped, Track, Utterance, Video, Zone
from backglance.errors import InputError
from backglance.memory.store import Store
from backglance.memory.tracks.reading import read_tracks
from backglance.memory.transcript import transcript
from backglance.ui.problems import explain
from backglance.ui.web import conversations, footage
from backglance.ui.web.conversations import Conversation, Turn
from backglance.ui.web.open_sources import OpenSources
from backglance.ui.web.schemas import (
    Conditions,
    Listing,
    NewQuestion,
    NewSource,
    NewZone,
    PlaybackInfo,
    Problem,
    Timeline,
)
from backglance.video.clock import parse_time
from backglance.video.images import to_jpeg


async def _open_sources(request: Request) -> OpenSources:
    sources: OpenSources = request.app.state.sources
    return sources


TheSources = Annotated[OpenSources, Depends(_open_sources)]


def _video(id: str, sources: TheSources) -> Video:
    return sources.video(id)


async def _unheard(request: Request) -> AsyncIterator[threading.Event]:
    """Set once the client hangs up, or "tell me when" would watch a camera for nobody."""
    unheard = threading.Event()
    hanging_up = asyncio.ensure_future(request.receive())  # The body has been read by now.
    hanging_up.add_done_callback(lambda _: unheard.set())
    try:
        yield unheard
    except Stopped:
        raise InputError("The client hung up.") from None
    finally:
        hanging_up.cancel()


def _store(id: str, sources: TheSources) -> Store:
    return sources.store(id)


TheStore = Annotated[Store, Depends(_store)]
TheVideo = Annotated[Video, Depends(_video)]
Unheard = Annotated[threading.Event, Depends(_unheard)]
Share = Annotated[float, Query(ge=0, le=1)]


def _gives(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


COMMON: dict[str, Any] = {
    "dependencies": [Depends(HTTPBearer(auto_error=False))],  # For the schema; the guard checks it.
    "responses": {"4XX": {"model": Problem}, "5XX": {"model": Problem}},
}
router = APIRouter(prefix="/api/sources", **COMMON)


@router.get("")
def list_sources(sources: TheSources) -> list[Listing]:
    """The library, with the progress of each watch."""
    return sources.listings()


@router.post("", status_code=202)
def add_source(new: NewSource, sources: TheSources) -> Listing:
    """Add a source, and watch it in the background."""
    return sources.add(new.location)


@router.get("/{id}")
def get_source(id: str, sources: TheSources) -> Listing:
    return sources.listing(id)


@router.delete("/{id}", status_code=204)
def forget_source(id: str, sources: TheSources, footage: bool = False) -> None:
    """Delete a source's memory. A camera's holds its footage too, and needs `footage`."""
    sources.forget(id, footage)


@router.post("/{id}/watch", status_code=202)
def resume_watching(id: str, sources: TheSources) -> Listing:
    """Go on from where the last watch ended, and retry failed model calls."""
    return sources.resume(id)


@router.delete("/{id}/watch")
def pause_watching(id: str, sources: TheSources) -> Listing:
    """Stop the watch and the standing alerts. The conditions and what was watched stay."""
    return sources.pause(id)


@router.put("/{id}/alerts")
def set_alerts(id: str, body: Conditions, sources: TheSources) -> Listing:
    """Replace the standing alerts. Those that fire appear in the timeline."""
    return sources.look_out(id, body.conditions)


@router.get("/{id}/timeline", response_model=Timeline)
def timeline(id: str, sources: TheSources) -> Response:
    """Chapters, events, gaps and fired alerts of what has been watched so far."""
    return Response(sources.timeline(id), media_type="application/json")


@router.get("/{id}/recap")
def recap(video: TheVideo, start: str = "0", end: str | None = None) -> list[Chapter]:
    """What happened in a range. Waits until the range has been observed."""
    return video.recap(start, end)


@router.get("/{id}/search")
def search(
    video: TheVideo,
    text: str,
    at: str | None = None,
    limit: Annotated[int, Query(le=200)] = 10,
    since: str = "0",
    wait: bool = True,
) -> list[Match]:
    """The best moments for a text, from pixels, screen text, speech and notes."""
    return video.search(text, at, limit, since=since, wait=wait)


@router.get("/{id}/transcript")
def spoken(video: TheVideo) -> list[Utterance]:
    """What has been heard so far."""
    view = video.reader().view
    return transcript(view, view.span)


@router.get("/{id}/tracks")
def tracks(video: TheVideo, start: str = "0", end: str | None = None) -> list[Track]:
    """What has been followed in a range so far, each with its path from `start` on."""
    reader = video.reader()
    span = reader.span(parse_time(start), None if end is None else parse_time(end))
    return read_tracks(reader.view, span, history=False)


@router.get("/{id}/tracks/{track}/portrait", **_gives("image/jpeg"))
def portrait(video: TheVideo, track: int) -> Response:
    """Its best close-up, to search by."""
    return Response(to_jpeg(video.portrait(track), 95), media_type="image/jpeg")


@router.get("/{id}/zones")
def zones(video: TheVideo) -> list[Zone]:
    return video.zones()


@router.post("/{id}/zones")
def set_zone(video: TheVideo, zone: NewZone) -> list[Zone]:
    """Name a polygon or, with `ignore`, mask it. It replaces a zone of the same name."""
    video.set_zone(zone.name, zone.points, zone.ignore)
    return video.zones()


@router.delete("/{id}/zones")
def remove_zone(video: TheVideo, name: str) -> list[Zone]:
    video.remove_zone(name)
    return video.zones()


@router.get("/{id}/conversation")
def conversation(store: TheStore) -> Conversation:
    """The page's conversation. Streamed questions that name its `thread` join it."""
    return conversations.load(store)


@router.delete("/{id}/conversation")
def start_afresh(store: TheStore) -> Conversation:
    return conversations.save(store, Conversation())


@router.get("/{id}/clip", **_gives("video/mp4"))
def clip(video: TheVideo, start: str, end: str) -> Response:
    """A stretch as an MP4 file."""
    return Response(footage.clip(video, parse_time(start), parse_time(end)), media_type="video/mp4")


@router.post("/{id}/ask")
def ask(video: TheVideo, question: NewQuestion, unheard: Unheard) -> Answer:
    return video.ask(**question.model_dump(), stop=unheard)


@router.post("/{id}/ask/stream", **_gives("application/x-ndjson"))
def ask_with_steps(
    video: TheVideo, store: TheStore, question: NewQuestion, unheard: Unheard
) -> StreamingResponse:
    """One JSON object a line: `{"step"}` as each happens, then `{"answer"}` or `{"error"}`."""
    lines = _lines(video, store, question, unheard)
    return StreamingResponse(lines, media_type="application/x-ndjson")


@router.get("/{id}/frame", **_gives("image/jpeg"))
def frame(
    video: TheVideo,
    time: str | None = None,
    size: Annotated[int, Query(ge=16, le=3840)] = 1280,
    left: Share = 0,
    top: Share = 0,
    right: Share = 1,
    bottom: Share = 1,
) -> Response:
    """The picture at a time, or the newest; `size` bounds its longest side. The edges crop it."""
    box = (left, top, right, bottom)
    at = None if time is None else parse_time(time)
    image = footage.still(video, at, size, None if box == (0, 0, 1, 1) else box)
    settled = at is not None and at < video.source.duration
    caching = "private, max-age=3600" if settled else "no-store"
    return Response(image, media_type="image/jpeg", headers={"Cache-Control": caching})


@router.get("/{id}/playback")
def playback(video: TheVideo) -> PlaybackInfo:
    """Whether to play `/file` or `/pieces`."""
    return PlaybackInfo(
        direct=footage.media_type(video.source) is not None,
        has_picture=video.source.live or video.source.has_picture,
        piece_seconds=footage.PIECE_SECONDS,
    )


@router.get("/{id}/file", **_gives("video/*"))
def file(video: TheVideo) -> FileResponse:
    """The source's own file, with Range requests, if browsers can play it."""
    if media_type := footage.media_type(video.source):
        return FileResponse(video.source.parts[0].path, media_type=media_type)
    raise InputError(f"{video.source.name} cannot be played as it is. Use its pieces.")


@router.get("/{id}/pieces/{index}", **_gives("video/mp4"))
def piece(video: TheVideo, index: Annotated[int, Path(ge=0, le=10**9)]) -> Response:
    """The stretch that starts at `index` times `piece_seconds`, as H.264 and AAC."""
    return Response(footage.piece(video, index), media_type="video/mp4")


def _lines(
    video: Video, store: Store, question: NewQuestion, unheard: threading.Event
) -> Iterator[str]:
    lines: SimpleQueue[str | None] = SimpleQueue()

    def tell(step: Step) -> None:
        if unheard.is_set():
            raise Stopped
        lines.put(f'{{"step":{step.model_dump_json()}}}\n')

    def work() -> None:
        try:
            with suppress(Stopped):
                answer = video.ask(**question.model_dump(), on_step=tell, stop=unheard)
                turn = Turn(question=question.question, at=question.at, answer=answer)
                conversations.add(store, question.thread, turn)
                lines.put(f'{{"answer":{answer.model_dump_json()}}}\n')
        except Exception as error:
            lines.put(json.dumps({"error": explain(error)}) + "\n")
        finally:
            lines.put(None)

    threading.Thread(target=work, daemon=True).start()
    yield from iter(lines.get, None)
