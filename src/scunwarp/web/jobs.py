"""Computations that report their progress in a streamed response, and stop when the client disconnects."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor

from fastapi.encoders import jsonable_encoder
from fastapi.responses import StreamingResponse

from scunwarp.errors import ScunwarpError
from scunwarp.web.schemas import RenderResult

_STATUS_INTERVAL_SECONDS = 0.1

_logger = logging.getLogger(__name__)


class Job:
    """The status that a running computation shares with its response.

    Attributes:
        fraction: The fraction done, 0..1, or None if it is unknown.
        preview: A render whose bicubic preview is already stored.
        cancelled: Whether the response has ended.
    """

    def __init__(self) -> None:
        self.fraction: float | None = None
        self.preview: RenderResult | None = None
        self.cancelled = False

    def report_progress(self, fraction: float) -> None:
        """Record `fraction`, or raise `CancelledError` to abort the computation if the response has ended."""
        if self.cancelled:
            raise CancelledError
        self.fraction = fraction


class JobQueue:
    """Runs jobs in order on one thread, so that the networks process one photo at a time.

    Args:
        is_stopping: Returns whether the server is shutting down, which cancels all jobs.
    """

    def __init__(self, is_stopping: Callable[[], bool]) -> None:
        self._is_stopping = is_stopping
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="scunwarp-web")

    def submit(self, compute: Callable[[Job], object]) -> StreamingResponse:
        """Run `compute`, and stream JSON lines: its status at intervals, and finally its `result` or `error`."""
        lines = (json.dumps(jsonable_encoder(status)) + "\n" async for status in self._iter_statuses(compute))
        return StreamingResponse(lines, media_type="application/x-ndjson")

    async def _iter_statuses(self, compute: Callable[[Job], object]) -> AsyncIterator[dict[str, object]]:
        job = Job()
        future = asyncio.wrap_future(self._executor.submit(compute, job))
        try:
            while not future.done():
                if self._is_stopping():
                    return
                yield {"fraction": job.fraction, "preview": job.preview}
                await asyncio.wait([future], timeout=_STATUS_INTERVAL_SECONDS)
            yield {"result": future.result()}
        except ScunwarpError as error:
            yield {"error": str(error)}
        except Exception as error:  # The status code is already sent, so an exception would look like a lost server.
            _logger.exception("A job failed.")
            yield {"error": f"Unexpected {type(error).__name__}: {error}"}
        finally:
            job.cancelled = True
            future.cancel()
