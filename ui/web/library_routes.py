"""The part of the HTTP API that is about all sources. Docstrings are its OpenAPI descriptions."""

import json
import shutil
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Any, Literal

from anyio import open_file, to_thread
from fastapi import APIRouter, Body, HTTPException, Query, Request, Response
from starlette.requests import ClientDisconnect

from backglance.api import Answers, Digest, Match
from backglance.api.export import FORMATS
from backglance.errors import InputError, StoreError
from backglance.memory.words import first_few
from backglance.ui.web.open_sources import PARTIAL, UPLOADS, OpenSources
from backglance.ui.web.routes import COMMON, TheSources, Unheard
from backglance.ui.web.schemas import LibraryQuestion, Limits, Listing
from backglance.video.images import read_image
from backglance.video.source import open_source

LARGEST_PICTURE = 32 * 2**20
MOST_NOTES = 5
LONGEST_NAME = 255  # What file systems take.

Limit = Annotated[int, Query(le=200)]
Ids = Annotated[list[str], Query(default_factory=list, description="Default: all.")]

router = APIRouter(prefix="/api/library", **COMMON)


@router.get("")
def limits(sources: TheSources) -> Limits:
    return Limits(upload=sources.library.settings.upload_limit)


@router.get("/search")
def search_all(
    sources: TheSources, reply: Response, source: Ids, text: str, limit: Limit = 10
) -> list[Match]:
    """The best stretches in all that has been watched. The header `Backglance-Notes` is a JSON
    list that names the sources which were left out or are watched only in part."""
    return _search(sources, reply, text=text, limit=limit, sources=source)


@router.post("/search", max_body_size=LARGEST_PICTURE)
async def search_like(
    request: Request, sources: TheSources, reply: Response, source: Ids, limit: Limit = 10
) -> list[Match]:
    """The same for what looks like the picture that is the body."""
    picture = await request.body()
    return await to_thread.run_sync(
        lambda: _search(sources, reply, limit=limit, like=read_image(picture), sources=source)
    )


def _search(held: OpenSources, reply: Response, **query: Any) -> list[Match]:
    notes: list[str] = []
    matches = held.library.search(**query, on_note=notes.append)
    reply.headers["Backglance-Notes"] = json.dumps(first_few(notes, MOST_NOTES, "sources"))
    return matches


@router.post("/ask")
def ask_all(sources: TheSources, asked: LibraryQuestion, unheard: Unheard) -> Answers:
    """Put a question to the sources that it fits best."""
    return sources.library.ask(asked.question, asked.limit, unheard)


@router.get("/away")
def away(sources: TheSources, since: str = "24 hours ago") -> Digest:
    """The events and alerts that every source with a date has recorded since then."""
    return sources.library.away(since)


@router.post("/export/{form}", response_class=Response)
def export(form: Literal["csv", "otio"], matches: Annotated[list[Match], Body()]) -> Response:
    """Matches, as a search gave them, as a table or as an OpenTimelineIO timeline."""
    text = FORMATS[form](matches).encode(errors="replace")
    return Response(text, media_type="text/csv" if form == "csv" else "application/json")


@router.post("/uploads", status_code=202, max_body_size=2**62)  # It applies the setting's limit.
async def upload(request: Request, sources: TheSources, name: str) -> Listing:
    """Keep the body as a video file of this name, and watch it."""
    settings = sources.library.settings
    limit = settings.upload_limit.human_readable(decimal=True)
    too_large = HTTPException(413, f"The file is over the limit of {limit}. Add it by its path.")
    if int(request.headers.get("content-length", 0)) > settings.upload_limit:
        raise too_large
    if not name.isprintable() or not name.strip(". ") or set(name) & set("/\\"):
        raise InputError("The name must be a file's, without a folder.")
    if len(name.encode()) > LONGEST_NAME:
        raise InputError(f"The name is longer than {LONGEST_NAME} bytes.")
    folder, listing = None, None
    try:
        (settings.home / UPLOADS).mkdir(mode=0o700, parents=True, exist_ok=True)
        folder, size = Path(mkdtemp(PARTIAL, dir=settings.home / UPLOADS)), 0
        async with await open_file(folder / name, "wb") as file:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > settings.upload_limit:
                    raise too_large
                await file.write(chunk)
        folder = folder.rename(folder.with_suffix(""))
        listing = await to_thread.run_sync(_add, sources, folder / name)
        return listing
    except ClientDisconnect:
        raise InputError("The upload was broken off.") from None
    except OSError as error:
        raise StoreError(f"The upload cannot be kept: {error.strerror}.") from error
    finally:
        if folder and not (listing and listing.location == str(folder / name)):
            shutil.rmtree(folder, ignore_errors=True)


def _add(sources: OpenSources, path: Path) -> Listing:
    """A video that the library has already needs no second copy."""
    id = open_source(path).id
    known = (one for one in sources.listings() if one.id == id and not one.problems)
    return sources.add(next((one.location for one in known), str(path)))
