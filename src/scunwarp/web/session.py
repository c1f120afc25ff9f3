"""One browser tab's photos, and the results computed from them."""

import io
from itertools import islice
from uuid import UUID, uuid4

from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD
from scunwarp.errors import ImageError
from scunwarp.estimation import Estimate
from scunwarp.geometry import Size, order_corners
from scunwarp.images import Picture, encode_image, load_frames, load_picture, read_capture_time, rotate_picture
from scunwarp.images.pdf import PdfPage, write_pdf
from scunwarp.slides.ordering import get_capture_order
from scunwarp.unwarper import Unwarper
from scunwarp.web.jobs import Job
from scunwarp.web.previews import encode_thumbnail, unwarp_bicubic
from scunwarp.web.schemas import DetectedScreen, ExportRequest, RenderRequest, RenderResult, StoredFile
from scunwarp.web.storage import TemporaryStore

_PREVIEW_SIDE = 2560
_THUMBNAIL_SIDE = 264  # Twice the strip's width in CSS pixels, for high-density displays.


class Session:
    """Holds encoded files only, so memory use does not grow with the number of photos.

    The methods that compute (`detect_screens`, `render_page`, `export_file`) must be called from one thread.

    Attributes:
        files: For each photo id, "original", "preview.jpg" and "thumbnail.jpg". For each result id, "bicubic.jpg",
            "result.png", "page.jpg" and "thumbnail.jpg". For one further id, "talk.pdf".
        snapshot: The page's state as JSON. The server only returns it after a reload.
    """

    def __init__(self, unwarper: Unwarper) -> None:
        self.files = TemporaryStore()
        self.snapshot = b"null"
        self._unwarper = unwarper
        self._estimates: dict[UUID, list[Estimate]] = {}
        self._results: dict[tuple[UUID, int], tuple[RenderRequest | None, RenderResult]] = {}
        self._pdf = StoredFile(id=uuid4(), name="talk.pdf")

    def add_photo(self, photo_id: UUID, data: bytes) -> Size:
        """Validate and store an image file, and return its size after EXIF orientation."""
        picture, *other_frames = islice(load_frames(data), 2)
        if other_frames:
            raise ImageError("The file has several frames or pages. Process it with the `scunwarp unwarp` command.")
        self.files.write(photo_id, "original", data)
        self.files.write(photo_id, "preview.jpg", encode_thumbnail(picture, _PREVIEW_SIDE))
        self.files.write(photo_id, "thumbnail.jpg", encode_thumbnail(picture, _THUMBNAIL_SIDE))
        return picture.size

    def sort_photos(self, names_by_id: dict[UUID, str]) -> list[UUID]:
        """Return the ids in order of capture time where every photo has one, and otherwise of name."""
        photo_ids = list(names_by_id)
        capture_times = [read_capture_time(self.files.read(photo_id, "original")) for photo_id in photo_ids]
        return [photo_ids[index] for index in get_capture_order(list(names_by_id.values()), capture_times)]

    def detect_screens(self, photo_id: UUID) -> list[DetectedScreen]:
        """Return the photo's screens, best first."""
        return [
            DetectedScreen(corners=estimate.corners.tolist(), uncertain=estimate.confidence < HIGH_CONFIDENCE_THRESHOLD)
            for estimate in self._get_estimates(photo_id)
        ]

    def render_page(self, request: RenderRequest, job: Job) -> RenderResult:
        """Render and store a page, replacing the previous result of its screen unless that had an equal request."""
        screen_key = (request.photo_id, request.screen_index)
        if screen_key in self._results:
            previous_request, previous_result = self._results[screen_key]
            if previous_request == request:
                return previous_result
            self.files.delete(previous_result.id)
            del self._results[screen_key]

        picture = self._load_photo(request.photo_id)
        estimate = self._apply_edits(picture, request)
        bicubic = rotate_picture(unwarp_bicubic(picture, estimate), request.rotation)
        result = RenderResult(id=uuid4(), size=bicubic.size)
        self._results[screen_key] = (None, result)  # Incomplete: it matches no request, but its files get deleted.
        self.files.write(result.id, "bicubic.jpg", encode_image(bicubic, ".jpg"))
        job.preview = result

        output = self._unwarper.unwarp(
            picture, estimate, tone=request.tone, restore=request.restore, progress=job.report_progress
        )
        output = rotate_picture(output, request.rotation)
        self.files.write(result.id, "result.png", encode_image(output, ".png"))
        self.files.write(result.id, "page.jpg", encode_image(output, ".jpg"))
        self.files.write(result.id, "thumbnail.jpg", encode_thumbnail(output, _THUMBNAIL_SIDE))
        self._results[screen_key] = (request, result)
        return result

    def export_file(self, request: ExportRequest, job: Job) -> StoredFile:
        """Store the PNG or PDF of `request`, rendering any page whose stored result is not current."""
        if request.format == "png":
            return StoredFile(id=self.render_page(request.pages[0], job).id, name="result.png")
        pages = [PdfPage(self.files.read(self.render_page(page, job).id, "page.jpg")) for page in request.pages]
        pdf = io.BytesIO()
        write_pdf(pdf, pages, ocr_language=request.ocr_language, progress=job.report_progress)
        self.files.write(self._pdf.id, self._pdf.name, pdf.getvalue())
        return self._pdf

    def _load_photo(self, photo_id: UUID) -> Picture:
        return load_picture(self.files.read(photo_id, "original"))

    def _get_estimates(self, photo_id: UUID) -> list[Estimate]:
        if photo_id not in self._estimates:
            self._estimates[photo_id] = self._unwarper.estimator.estimate_all(self._load_photo(photo_id))
        return self._estimates[photo_id]

    def _apply_edits(self, picture: Picture, request: RenderRequest) -> Estimate:
        """Return the requested screen's estimate. The user's corners keep its lens, which belongs to the camera."""
        estimates = self._get_estimates(request.photo_id)
        estimate = estimates[request.screen_index if request.screen_index < len(estimates) else 0]
        if request.corners is not None:
            corners = order_corners(request.corners)
            estimate = Estimate.from_corners(corners, picture.size, picture.focal, lens=estimate.lens)
        if request.aspect is not None:
            estimate = estimate.with_aspect(1 / request.aspect if request.rotation % 180 else request.aspect)
        return estimate
