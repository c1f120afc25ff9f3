"""TIFF decoding: tifffile, and Pillow's libtiff for the compressions and chroma subsampling that tifffile lacks."""

from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np
import tifffile
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from scunwarp._runtime.limits import MAX_INPUT_PIXELS
from scunwarp.errors import ImageError, LimitError
from scunwarp.images.decoders.frame import Frame, Samples
from scunwarp.images.decoders.pillow import convert_integers_to_uint16, convert_to_samples
from scunwarp.images.decoders.samples import convert_to_srgb_samples, expand_bit_depth, unpremultiply_alpha
from scunwarp.images.metadata import Metadata
from scunwarp.images.streams import read_range

_COLOR_CHANNEL_COUNTS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_PILLOW_MODES = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.CIELAB: "LAB"}
_ALPHA_TYPES = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_MAX_SAMPLE_COUNT = 5 * MAX_INPUT_PIXELS  # CMYK with alpha
_UINT8_MAX = 255


def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return each page, without previews and masks."""
    # Microscope extensions are disabled because they change how pages are indexed.
    tiff = tifffile.TiffFile(stream, is_lsm=False, is_ndpi=False, is_scanimage=False)
    pages = [page.aspage() for page in tiff.pages]
    _check_page_chain(stream, tiff, pages)
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)]
    if not pages:
        raise ImageError("The file holds only a preview, as raw camera files do. Export it as JPEG, PNG or TIFF.")
    return [_create_frame(stream, page) for page in pages]


def _check_page_chain(stream: IO[bytes], tiff: Any, pages: list[Any]) -> None:
    """Raise `EOFError` if a page lies beyond the end of the file, which tifffile only logs."""
    if not pages:
        raise EOFError("the first page is missing")
    link = read_range(stream, tiff.pages.next_page_offset, tiff.tiff.offsetsize)
    next_offset = int.from_bytes(link, "little" if tiff.byteorder == "<" else "big")
    if next_offset and all(next_offset != page.offset for page in pages):
        raise EOFError(f"the pages after page {len(pages)} are missing")


def _create_frame(stream: IO[bytes], page: Any) -> Frame:
    size, metadata = (page.imagewidth, page.imagelength), _read_metadata(page)
    has_decompressor = page.compression in tifffile.TIFF.DECOMPRESSORS and page.compression != COMPRESSION.OJPEG
    if has_decompressor and (page.compression == COMPRESSION.JPEG or not page.is_subsampled):
        return Frame(size, metadata, partial(_decode_with_tifffile, page, metadata.icc_profile))
    # Pillow applies the orientation to the pixels, but not to the resolution.
    dpi = metadata.get_dpi()
    if dpi and metadata.is_transposed:
        dpi = dpi[1], dpi[0]
    metadata = replace(metadata, exif={**metadata.exif, "Orientation": 1}, dpi=dpi)
    return Frame(size, metadata, partial(_decode_with_pillow, stream, page.index))


def _read_metadata(page: Any) -> Metadata:
    def get_tag_value(name: str, expected_type: type) -> Any:
        try:
            value = page.tags.valueof(name)
        except Exception:  # values are parsed on first access, and a damaged one can raise anything
            return None
        return value if isinstance(value, expected_type) else None

    exif = dict(get_tag_value("ExifTag", dict) or {})
    exif["Orientation"] = get_tag_value("Orientation", int)
    exif["ResolutionUnit"] = get_tag_value("ResolutionUnit", int) or tifffile.RESUNIT.INCH
    for name in ("XResolution", "YResolution"):
        numerator, denominator, *_ = get_tag_value(name, tuple) or (0, 0)
        exif[name] = numerator / denominator if denominator else None
    return Metadata(exif, icc_profile=get_tag_value("InterColorProfile", bytes))


def _decode_with_pillow(stream: IO[bytes], page_index: int) -> Samples:
    stream.seek(0)
    image = TiffImageFile(stream)
    image.seek(page_index)
    return convert_to_samples(image)


def _decode_with_tifffile(page: Any, profile: bytes | None) -> Samples:
    if page.photometric not in _COLOR_CHANNEL_COUNTS or page.imagedepth != 1:
        raise ImageError(
            f"A TIFF page must be a gray, palette, RGB, YCbCr, CMYK or Lab image; got photometric={page.photometric!r} "
            f"and shape {page.shape}. Export it as RGB."
        )
    if max(page.size, np.prod(page.chunks, dtype=float)) > _MAX_SAMPLE_COUNT:
        raise LimitError(f"The TIFF page has too many samples: shape {page.shape}, in chunks of {page.chunks}.")
    _check_pixel_data(page)
    samples = page.asarray(squeeze=False)[:, 0].transpose(1, 2, 0, 3).reshape(*page.shaped[2:4], -1)
    color_count = _COLOR_CHANNEL_COUNTS[page.photometric]
    alpha_index = next((index for index, kind in enumerate(page.extrasamples) if kind in _ALPHA_TYPES), None)
    color = _convert_color(samples[..., :color_count], page, profile)
    if alpha_index is None:
        return color
    alpha = _normalize_samples(samples[..., color_count + alpha_index], page.bitspersample)
    if alpha.dtype != color.dtype:
        alpha = (alpha * (np.iinfo(color.dtype).max / np.iinfo(alpha.dtype).max) + 0.5).astype(color.dtype)
    samples = np.dstack([color, alpha])
    return unpremultiply_alpha(samples) if page.extrasamples[alpha_index] == EXTRASAMPLE.ASSOCALPHA else samples


def _check_pixel_data(page: Any) -> None:
    """Raise `EOFError` if strips or tiles are missing, which tifffile fills with zeros."""
    end_offsets = [offset + length for offset, length in zip(page.dataoffsets, page.databytecounts, strict=False)]
    is_incomplete = page.compression != COMPRESSION.NONE and max(end_offsets, default=0) > page.parent.filehandle.size
    if is_incomplete or len(end_offsets) < np.prod(page.chunked, dtype=float):
        raise EOFError("strips or tiles are missing")


def _convert_color(samples: Samples, page: Any, profile: bytes | None) -> Samples:
    """Convert the color channels to gray or RGB."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        palette = palette >> 8 if palette.max() > _UINT8_MAX else palette  # some writers store 8-bit entries
        return palette.astype(np.uint8)[samples[..., 0].astype(np.uint16)]
    samples = _normalize_samples(samples, page.bitspersample)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return 1 - samples if samples.dtype.kind == "f" else ~samples
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG:  # libjpeg outputs RGB
        return convert_to_srgb_samples(samples, "YCbCr", None)
    if page.photometric in _PILLOW_MODES:
        return convert_to_srgb_samples(samples, _PILLOW_MODES[page.photometric], profile)
    return samples


def _normalize_samples(samples: Samples, bits_per_sample: int | tuple[int, ...]) -> Samples:
    """Convert to full-range uint8 or uint16, or to float32."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    if samples.dtype.kind == "i":
        return convert_integers_to_uint16(samples)
    # tifffile has already scaled channels of unequal depth, such as RGB565.
    return expand_bit_depth(samples, bits_per_sample if isinstance(bits_per_sample, int) else 8 * samples.itemsize)
