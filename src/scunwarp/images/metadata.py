"""Image metadata in a format-independent form. A damaged value counts as absent, as it does in viewers."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PIL import ExifTags, Image

Dpi = tuple[float, float]

INCHES_PER_METER = 1 / 0.0254
INCHES_PER_CENTIMETER = 1 / 2.54
PQ_TRANSFER, HLG_TRANSFER = 16, 18  # ITU-T H.273
HDR_TRANSFERS = (PQ_TRANSFER, HLG_TRANSFER)
EXIF_UNIT_INCH = 2
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
MAX_METADATA_BYTES = 32_000_000  # of one EXIF block or ICC profile; the largest printer profiles have a few MB

_EXIF_UNITS_IN_INCHES = {EXIF_UNIT_INCH: 1.0, 3: INCHES_PER_CENTIMETER}
_EXIF_UNCALIBRATED_COLOR_SPACE = 0xFFFF
_EXIF_ORIENTATIONS = range(1, 9)
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_NOMINAL_DPI = 72
_MIN_DPI, _MAX_DPI = 2, 65_535  # some writers store 1 to mean "unknown"; JPEG has a 16-bit field
_MAX_PIXEL_ASPECT_RATIO = 8


class Cicp(NamedTuple):
    """Color code points of ITU-T H.273, as in PNG's cICP chunk and HEIF's nclx box."""

    primaries: int
    transfer: int
    is_full_range: bool = True


@dataclass(frozen=True)
class Metadata:
    """What a file states about one frame.

    Attributes:
        exif: EXIF or TIFF tags by name.
        dpi: The container's (x, y) resolution, before orientation. It takes precedence over EXIF's.
        icc_profile: The embedded ICC profile.
        cicp: Color code points.
        gamma: The exponent that maps linear light to sample values, as in PNG's gAMA chunk.
        chromaticities: The x and y of white, red, green and blue, as in PNG's cHRM chunk.
    """

    exif: Mapping[str, Any] = field(default_factory=dict)
    dpi: Dpi | None = None
    icc_profile: bytes | None = None
    cicp: Cicp | None = None
    gamma: float | None = None
    chromaticities: tuple[float, ...] | None = None

    @property
    def orientation(self) -> int:
        """The EXIF orientation, from 1 to 8."""
        orientation = _to_float(self.exif.get("Orientation"))
        return int(orientation) if orientation in _EXIF_ORIENTATIONS else 1

    @property
    def is_transposed(self) -> bool:
        """Whether the orientation exchanges width and height."""
        return self.orientation in TRANSPOSING_ORIENTATIONS

    @property
    def is_adobe_rgb(self) -> bool:
        """Whether EXIF declares Adobe RGB, which cameras do instead of embedding its profile."""
        is_uncalibrated = self.exif.get("ColorSpace") == _EXIF_UNCALIBRATED_COLOR_SPACE
        return is_uncalibrated and self.exif.get("InteropIndex") == "R03"

    def get_dpi(self) -> Dpi | None:
        """Return the container's resolution, or else EXIF's."""
        unit = _to_float(self.exif.get("ResolutionUnit", EXIF_UNIT_INCH))
        unit_in_inches = _EXIF_UNITS_IN_INCHES.get(int(unit))
        return self.dpi or compute_dpi(self.exif.get("XResolution"), self.exif.get("YResolution"), unit_in_inches)

    def compute_focal_length(self, width: int, height: int) -> float | None:
        """Return the focal length in pixels of an image of this size, if EXIF has the 35 mm equivalent."""
        millimeters = _to_float(self.exif.get("FocalLengthIn35mmFilm"))
        return millimeters / _FULL_FRAME_DIAGONAL_MM * math.hypot(width, height) if millimeters > 0 else None


def compute_dpi(x_density: object, y_density: object, unit_in_inches: float | None) -> Dpi | None:
    """Convert pixels per unit to pixels per inch, or return None if the densities are implausible or say nothing.

    Without a unit, the densities give only the pixel aspect ratio, which is expressed at a nominal resolution.
    """
    x, y = _to_float(x_density), _to_float(y_density)
    if min(x, y) <= 0 or max(x, y) > min(x, y) * _MAX_PIXEL_ASPECT_RATIO or (unit_in_inches is None and x == y):
        return None
    scale = 1 / unit_in_inches if unit_in_inches else _NOMINAL_DPI / min(x, y)
    dpi = (x * scale, y * scale)
    return dpi if min(dpi) >= _MIN_DPI and max(dpi) <= _MAX_DPI else None


def parse_exif(exif_data: bytes | None, xmp_data: bytes | None = None) -> dict[str, Any]:
    """Return the tags in `exif_data` by name. `xmp_data` supplies the orientation if EXIF has none."""
    carrier = Image.Image()
    carrier.info = {key: value for key, value in (("exif", exif_data), ("xmp", xmp_data)) if value}
    return read_pillow_exif(carrier)


def read_pillow_exif(image: Image.Image) -> dict[str, Any]:
    """Return the EXIF tags of a Pillow image by name, as far as they can be parsed."""
    tags: dict[int, Any] = {}
    with suppress(Exception):  # Pillow's parser raises many unrelated exception types for damaged data
        exif = image.getexif()
        tags.update(exif)
        tags = exif.get_ifd(ExifTags.IFD.Exif) | tags
        tags = exif.get_ifd(ExifTags.IFD.Interop) | tags
    return {ExifTags.TAGS[tag]: value for tag, value in tags.items() if tag in ExifTags.TAGS}


def _to_float(value: Any) -> float:
    """Return `value` as a finite float, or 0 if it is not one."""
    try:
        number = float(value)
    except (TypeError, ValueError, ArithmeticError):
        return 0.0
    return number if math.isfinite(number) else 0.0
