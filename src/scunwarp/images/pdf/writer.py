"""Assembly of JPEG files into a PDF, with bookmarks and an optional text layer. This module does not import torch."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, Any

from pypdf import PageObject, PdfWriter
from pypdf.generic import IndirectObject, NameObject, StreamObject

from scunwarp._runtime.files import atomic_output
from scunwarp.errors import InputError
from scunwarp.images.decoders import translate_decode_errors
from scunwarp.images.decoders.jpeg import JpegHeader, read_header
from scunwarp.images.ocr import check_ocr_language, recognize_pages
from scunwarp.images.pdf.objects import add_object, add_stream, to_pdf_object
from scunwarp.images.pdf.text_layer import TextLayer
from scunwarp.images.streams import open_stream

_PAGE_LONG_SIDE_POINTS = 792  # 11 inches
_DEVICE_COLOR_SPACES = {1: "/DeviceGray", 3: "/DeviceRGB"}


@dataclass(frozen=True)
class PdfPage:
    """One page of a PDF.

    Attributes:
        jpeg: The path or the contents of a gray or RGB JPEG, as `save` and `encode_image` write it.
        title: The text of a bookmark that points to the page, or None for no bookmark.
    """

    jpeg: Path | bytes
    title: str | None = None


def write_pdf(
    output: str | PathLike[str] | IO[bytes],
    pages: Sequence[PdfPage],
    *,
    ocr_language: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> None:
    """Write a PDF with one image on each page.

    The JPEG files are embedded without recompression, and only one is in memory at a time.

    Args:
        output: A path, which is written atomically, or a binary file object.
        pages: The pages in order.
        ocr_language: Tesseract language codes joined by "+", such as "eng+deu". If given, each page gets an invisible
            text layer.
        progress: Called after each page with the fraction done. An exception that it raises cancels the call.

    Raises:
        InputError: If `pages` is empty, or `ocr_language` is malformed.
        MissingExtraError: If `ocr_language` is given and the `ocr` extra is not installed.
        ExternalToolError: If Tesseract or one of the languages is not installed, or Tesseract fails.
        OutputError: If `output` cannot be written.

    Examples:
        >>> from pathlib import Path
        >>> from scunwarp.images.pdf import PdfPage, write_pdf
        >>> write_pdf("talk.pdf", [PdfPage(Path("photo.jpg"), title="Introduction")])
    """
    if not pages:
        raise InputError("`pages` must not be empty.")
    builder = _PdfBuilder()
    with ExitStack() as stack:
        if ocr_language is not None:
            check_ocr_language(ocr_language)
            text_layer = TextLayer(builder.writer)
            page_texts = stack.enter_context(closing(recognize_pages([page.jpeg for page in pages], ocr_language)))
        for page_count, page in enumerate(pages, 1):
            pdf_page = builder.add_page(page)
            if ocr_language is not None:
                text_layer.add_text(pdf_page, next(page_texts))
            if progress:
                progress(page_count / len(pages))
        if ocr_language is not None:
            text_layer.finish()
        if isinstance(output, str | PathLike):
            output = stack.enter_context(stack.enter_context(atomic_output(output)).open("wb"))
        builder.writer.write_stream(output)


class _DeferredStream(StreamObject):
    """A stream whose data is read only while it is written. pypdf would otherwise hold every page in memory."""

    def __init__(self, source: Path | bytes) -> None:
        super().__init__()
        self._source = source

    def write_to_stream(self, stream: IO[Any], *_: Any) -> None:
        loaded_stream = StreamObject()
        loaded_stream.update(self)
        with open_stream(self._source) as source_stream:
            loaded_stream.set_data(source_stream.read())
        loaded_stream.write_to_stream(stream)


class _PdfBuilder:
    """Adds image pages to a pypdf document, and stores each distinct ICC profile once."""

    def __init__(self) -> None:
        self.writer = PdfWriter()
        self.writer.pdf_header = "%PDF-1.7"  # for ICC profiles of version 4
        self._profile_references: dict[bytes, IndirectObject] = {}

    def add_page(self, page: PdfPage) -> PageObject:
        with open_stream(page.jpeg) as stream, translate_decode_errors():
            header = read_header(stream)
        page_width, page_height = _compute_page_size(header)
        pdf_page = self.writer.add_page(PageObject.create_blank_page(None, page_width, page_height))
        pdf_page[NameObject("/Resources")] = to_pdf_object({"/XObject": {"/Screen": self._add_image(page, header)}})
        operators = f"q {page_width} 0 0 {page_height} 0 0 cm /Screen Do Q\n".encode()
        pdf_page[NameObject("/Contents")] = to_pdf_object([add_stream(self.writer, operators)])
        if page.title is not None:
            # A file name that is not valid Unicode has surrogates, which cannot be encoded.
            title = page.title.encode(errors="replace").decode()
            self.writer.add_outline_item(title=title, page_number=pdf_page)
            self.writer.page_mode = "/UseOutlines"
        return pdf_page

    def _add_image(self, page: PdfPage, header: JpegHeader) -> IndirectObject:
        entries = {
            "/Type": "/XObject",
            "/Subtype": "/Image",
            "/Width": header.size[0],
            "/Height": header.size[1],
            "/ColorSpace": self._add_color_space(header),
            "/BitsPerComponent": 8,
            "/Interpolate": True,
            "/Filter": "/DCTDecode",
        }
        image = _DeferredStream(page.jpeg)
        image.update(to_pdf_object(entries))
        return add_object(self.writer, image)

    def _add_color_space(self, header: JpegHeader) -> str | list[object]:
        device_color_space, profile = _DEVICE_COLOR_SPACES[header.channel_count], header.metadata.icc_profile
        if not profile:
            return device_color_space
        if profile not in self._profile_references:
            entries = {"/N": header.channel_count, "/Alternate": device_color_space}
            self._profile_references[profile] = add_stream(self.writer, profile, entries)
        return ["/ICCBased", self._profile_references[profile]]


def _compute_page_size(header: JpegHeader) -> tuple[float, float]:
    """Return the page's size in points, in the image's displayed proportions, which non-square pixels change."""
    x_dpi, y_dpi = header.metadata.get_dpi() or (1, 1)
    width, height = header.size[0] / x_dpi, header.size[1] / y_dpi
    scale = _PAGE_LONG_SIDE_POINTS / max(width, height)
    return round(width * scale, 3), round(height * scale, 3)
