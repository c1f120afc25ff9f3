"""The HTTP routes that `static/api.js` calls."""

import mimetypes
from collections import defaultdict
from collections.abc import Callable
from http import HTTPStatus
from pathlib import PurePath
from typing import Literal
from uuid import UUID

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from scunwarp.errors import NotFoundError, ScunwarpError
from scunwarp.geometry import Size
from scunwarp.images.ocr import list_ocr_languages
from scunwarp.unwarper import Unwarper
from scunwarp.web.jobs import JobQueue
from scunwarp.web.schemas import DetectRequest, ExportRequest, RenderRequest
from scunwarp.web.session import Session

MAX_UPLOAD_MB = 100

FileName = Literal["preview.jpg", "thumbnail.jpg", "bicubic.jpg", "result.png", "talk.pdf"]


def create_app(unwarper: Unwarper, is_stopping: Callable[[], bool]) -> FastAPI:
    """Create the application.

    Args:
        unwarper: Finds and renders the screens.
        is_stopping: Returns whether the server is shutting down, which cancels all jobs.
    """
    app = FastAPI(openapi_url=None)
    for error_type in (ScunwarpError, ClientDisconnect):  # The page aborts the upload of a removed photo.
        app.add_exception_handler(error_type, _create_error_response)
    # Another site could otherwise reach the server through a domain name that it resolves to the loopback address.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.add_api_route("/api/config", _get_config)
    app.include_router(_create_session_router(unwarper, JobQueue(is_stopping)), prefix="/api/sessions/{session_id}")
    mimetypes.add_type("text/javascript", ".js")  # The Windows registry may say text/plain, which no module loads as.
    app.mount("/", StaticFiles(packages=[("scunwarp.web", "static")], html=True))
    return app


def _create_session_router(unwarper: Unwarper, jobs: JobQueue) -> APIRouter:
    router = APIRouter()
    sessions: dict[UUID, Session] = defaultdict(lambda: Session(unwarper))

    def get_session(session_id: UUID) -> Session:
        """Return an existing session, or an empty one that is not kept. Only a PUT creates a session."""
        return sessions.get(session_id) or Session(unwarper)

    @router.delete("")
    async def delete_session(session_id: UUID) -> None:
        sessions.pop(session_id, None)

    @router.get("/snapshot")
    async def get_snapshot(session_id: UUID) -> Response:
        return Response(get_session(session_id).snapshot, media_type="application/json")

    @router.put("/snapshot")
    async def save_snapshot(session_id: UUID, request: Request) -> None:
        sessions[session_id].snapshot = await _read_body(request)

    @router.put("/photos/{photo_id}")
    async def add_photo(session_id: UUID, photo_id: UUID, request: Request) -> dict[str, Size]:
        return {"size": await run_in_threadpool(sessions[session_id].add_photo, photo_id, await _read_body(request))}

    @router.get("/files/{owner_id}/{name}")
    def get_file(session_id: UUID, owner_id: UUID, name: FileName) -> Response:
        data = get_session(session_id).files.read(owner_id, name)
        return Response(data, media_type=mimetypes.types_map[PurePath(name).suffix])

    @router.post("/sort")
    def sort_photos(session_id: UUID, names_by_id: dict[UUID, str]) -> list[UUID]:
        return get_session(session_id).sort_photos(names_by_id)

    @router.post("/detect")
    async def detect_screens(session_id: UUID, request: DetectRequest) -> Response:
        return jobs.submit(lambda _: get_session(session_id).detect_screens(request.photo_id))

    @router.post("/render")
    async def render_page(session_id: UUID, request: RenderRequest) -> Response:
        return jobs.submit(lambda job: get_session(session_id).render_page(request, job))

    @router.post("/export")
    async def export_file(session_id: UUID, request: ExportRequest) -> Response:
        return jobs.submit(lambda job: get_session(session_id).export_file(request, job))

    return router


def _get_config() -> dict[str, object]:
    try:
        ocr_languages, ocr_error = list_ocr_languages(), None
    except ScunwarpError as error:
        ocr_languages, ocr_error = [], str(error)
    return {"max_upload_mb": MAX_UPLOAD_MB, "ocr_languages": ocr_languages, "ocr_error": ocr_error}


async def _read_body(request: Request) -> bytes:
    """Read the body into memory, and refuse it as soon as it exceeds `MAX_UPLOAD_MB`."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_UPLOAD_MB * 2**20:
            raise HTTPException(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The file exceeds the limit of {MAX_UPLOAD_MB} MB."
            )
    return bytes(body)


async def _create_error_response(_: Request, error: Exception) -> Response:
    status_code = HTTPStatus.NOT_FOUND if isinstance(error, NotFoundError) else HTTPStatus.BAD_REQUEST
    return JSONResponse({"detail": str(error)}, status_code)
