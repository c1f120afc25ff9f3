"""The JSON bodies of the page's requests and of the server's replies."""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt

Point = tuple[FiniteFloat, FiniteFloat]
Corners = tuple[Point, Point, Point, Point]


class DetectRequest(BaseModel):
    """The photo in which to search for screens."""

    photo_id: UUID


class DetectedScreen(BaseModel):
    """A screen that the estimator found. `uncertain` means that the user should check its corners."""

    corners: Corners
    uncertain: bool


class RenderRequest(BaseModel):
    """Every input of one page's render. Equal requests give equal results.

    Attributes:
        photo_id: The uploaded photo.
        screen_index: An index into the photo's detections. A larger index denotes a screen that the user added.
        corners: The user's corners, clockwise from the top-left, or None for the detected ones.
        rotation: Clockwise rotation of the result, in degrees.
        restore: As in `Unwarper.unwarp`.
        tone: As in `Unwarper.unwarp`.
        aspect: Width over height after the rotation, or None to estimate it.
    """

    photo_id: UUID
    screen_index: NonNegativeInt = 0
    corners: Corners | None = None
    rotation: Literal[0, 90, 180, 270] = 0
    restore: bool = True
    tone: bool = False
    aspect: Annotated[FiniteFloat, Field(gt=0)] | None = None


class RenderResult(BaseModel):
    """The id under which a render's files are stored, and their (width, height)."""

    id: UUID
    size: tuple[int, int]


class ExportRequest(BaseModel):
    """The pages of a PDF. A PNG holds the first page only."""

    format: Literal["pdf", "png"]
    pages: Annotated[list[RenderRequest], Field(min_length=1)]
    ocr_language: str | None = None


class StoredFile(BaseModel):
    """The address of a file in a session's store."""

    id: UUID
    name: str
