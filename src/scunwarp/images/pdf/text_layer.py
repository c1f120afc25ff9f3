"""The invisible text of a searchable PDF.

Tesseract's own PDF output puts spaces inside Chinese and Japanese words, and its uneven word gaps make text extractors
split lines. This layer uses one placeholder glyph for every character, so it needs no font for any script.
"""

import io
import math

from pypdf import PageObject, PdfWriter
from pypdf.generic import NameObject

from scunwarp.images.ocr.hocr import PageText, TextRun
from scunwarp.images.pdf.objects import add_object, add_stream, to_pdf_object

_FONT_NAME = "InvisibleText"
_UNITS_PER_EM = 1000
_GLYPH_WIDTH, _ASCENT, _DESCENT = 500, 800, -200
_SYMBOLIC_FONT_FLAG = 4
_MAX_CMAP_BLOCK_ENTRIES = 100


class TextLayer:
    """Adds text to the pages of one document. Call `finish` after the last page."""

    def __init__(self, writer: PdfWriter) -> None:
        self._writer = writer
        self._font = to_pdf_object({})
        self._font_reference = add_object(writer, self._font)
        self._character_ids: dict[str, int] = {}

    def add_text(self, page: PageObject, page_text: PageText) -> None:
        """Place `page_text` on `page`, which its image fills."""
        page_width, page_height = float(page.mediabox.width), float(page.mediabox.height)
        x_scale, y_scale = page_width / page_text.size[0], page_height / page_text.size[1]
        operators = [
            f"q {x_scale:.6f} 0 0 {y_scale:.6f} 0 {page_height:.3f} cm BT 3 Tr",  # rendering mode 3 is invisible
            *(self._format_run(run) for run in page_text.runs),
            "ET Q",
        ]
        page.raw_get("/Contents").append(add_stream(self._writer, "\n".join(operators).encode()))
        page.raw_get("/Resources")[NameObject("/Font")] = to_pdf_object({"/Text": self._font_reference})

    def finish(self) -> None:
        """Define the font, for the characters that the pages use."""
        font_program = _build_font_program()
        descriptor = {
            "/Type": "/FontDescriptor",
            "/FontName": f"/{_FONT_NAME}",
            "/Flags": _SYMBOLIC_FONT_FLAG,
            "/FontBBox": [0, _DESCENT, _GLYPH_WIDTH, _ASCENT],
            "/ItalicAngle": 0,
            "/Ascent": _ASCENT,
            "/Descent": _DESCENT,
            "/CapHeight": _ASCENT,
            "/StemV": 0,
            "/FontFile2": add_stream(self._writer, font_program, {"/Length1": len(font_program)}),
        }
        cid_font = {
            "/Type": "/Font",
            "/Subtype": "/CIDFontType2",
            "/BaseFont": f"/{_FONT_NAME}",
            "/CIDSystemInfo": {"/Registry": b"Adobe", "/Ordering": b"Identity", "/Supplement": 0},
            "/FontDescriptor": add_object(self._writer, descriptor),
            "/DW": _GLYPH_WIDTH,
            "/CIDToGIDMap": add_stream(self._writer, b"\0\1" * (len(self._character_ids) + 1)),
        }
        font = {
            "/Type": "/Font",
            "/Subtype": "/Type0",
            "/BaseFont": f"/{_FONT_NAME}",
            "/Encoding": "/Identity-H",
            "/DescendantFonts": [add_object(self._writer, cid_font)],
            "/ToUnicode": add_stream(self._writer, self._build_unicode_map()),
        }
        self._font.update(to_pdf_object(font))

    def _format_run(self, run: TextRun) -> str:
        """Return the operators that stretch the run's characters along its baseline."""
        (start_x, start_y), (end_x, end_y) = run.start, run.end
        angle = math.atan2(start_y - end_y, end_x - start_x)  # PDF's y axis points up
        cosine, sine = math.cos(angle), math.sin(angle)
        font_size = max(1, run.font_size)
        natural_length = len(run.text) * font_size * _GLYPH_WIDTH / _UNITS_PER_EM
        stretch_percent = 100 * max(1, math.dist(run.start, run.end)) / natural_length
        character_ids = (self._character_ids.setdefault(char, len(self._character_ids) + 1) for char in run.text)
        return (
            f"/Text {font_size:.2f} Tf {stretch_percent:.2f} Tz "
            f"{cosine:.5f} {sine:.5f} {-sine:.5f} {cosine:.5f} {start_x:.2f} {-start_y:.2f} Tm "
            f"<{''.join(f'{character_id:04x}' for character_id in character_ids)}> Tj"
        )

    def _build_unicode_map(self) -> bytes:
        """Return the CMap from character IDs to Unicode, from which readers extract the text."""
        entries = [
            f"<{character_id:04x}> <{character.encode('utf-16-be').hex()}>"
            for character, character_id in self._character_ids.items()
        ]
        lines = [
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange <0000> <ffff> endcodespacerange",
        ]
        for start in range(0, len(entries), _MAX_CMAP_BLOCK_ENTRIES):
            block = entries[start : start + _MAX_CMAP_BLOCK_ENTRIES]
            lines += [f"{len(block)} beginbfchar", *block, "endbfchar"]
        lines.append("endcmap CMapName currentdict /CMap defineresource pop end end")
        return "\n".join(lines).encode()


def _build_font_program() -> bytes:
    """Return a TrueType font whose glyphs have a bounding box, for selection highlights, but no area."""
    from fontTools.fontBuilder import FontBuilder  # type: ignore[import-untyped]
    from fontTools.pens.ttGlyphPen import TTGlyphPen  # type: ignore[import-untyped]

    pen = TTGlyphPen(None)
    pen.moveTo((0, _DESCENT))
    pen.lineTo((_GLYPH_WIDTH, _ASCENT))
    pen.closePath()
    glyph_names = [".notdef", "placeholder"]
    builder = FontBuilder(_UNITS_PER_EM, isTTF=True)
    builder.setupGlyphOrder(glyph_names)
    builder.setupCharacterMap({ord(" "): "placeholder"})
    builder.setupGlyf(dict.fromkeys(glyph_names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(glyph_names, (_GLYPH_WIDTH, 0)))
    builder.setupHorizontalHeader(ascent=_ASCENT, descent=_DESCENT)
    builder.setupNameTable({"familyName": _FONT_NAME, "styleName": "Regular", "psName": _FONT_NAME})
    builder.setupOS2(fsType=0)
    builder.setupPost()
    stream = io.BytesIO()
    builder.save(stream)
    return stream.getvalue()
