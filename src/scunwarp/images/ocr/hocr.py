"""Conversion of Tesseract's hOCR output to positioned runs of text."""

import unicodedata
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import median
from xml.etree import ElementTree

_LINE_CLASSES = ("ocr_line", "ocr_header", "ocr_caption", "ocr_textfloat")
_RIGHT_TO_LEFT_CLASSES = ("R", "AL")
_LEFT_TO_RIGHT_CLASSES = ("L", "EN", "AN")
_HIGH_CONFIDENCE = 80
_MIN_CONFIDENCE = 30  # of 100; a line without one such word is usually a picture's texture

# Gaps between words, in font sizes. Text extractors join words across a narrow gap and break lines at a wide one.
_MIN_WORD_GAP, _MAX_WORD_GAP = 0.25, 0.4
_MIN_COLUMN_GAP, _MIN_COLUMN_WIDTH = 2, 8

# Text extractors find columns by joining lines of equal font size that are at most 1.5 font sizes apart.
_MAX_LINE_PITCH_IN_FONT_SIZES = 1.4
_MAX_LINE_PITCH_IN_TEXT_HEIGHTS = 3
_MAX_TEXT_HEIGHT_RATIO = 1.6  # within a block, since a line may lack ascenders or descenders


@dataclass(frozen=True)
class TextRun:
    """Characters that are evenly spaced along a baseline. Coordinates are in pixels, with y pointing down.

    Attributes:
        text: The characters in visual order, from `start` to `end`.
        start: The (x, y) at which the baseline starts.
        end: The (x, y) at which it ends.
        font_size: The height of the line, from descenders to ascenders.
    """

    text: str
    start: tuple[float, float]
    end: tuple[float, float]
    font_size: float


@dataclass(frozen=True)
class PageText:
    """The text of one page.

    Attributes:
        size: The (width, height) in pixels of the image that was recognized.
        runs: One run for each word and one for each space between words, line by line in reading order.
        confident_character_count: The number of characters in words that were recognized with high confidence.
    """

    size: tuple[int, int]
    runs: list[TextRun]
    confident_character_count: int


@dataclass(frozen=True)
class _Word:
    text: str
    left: float
    right: float


@dataclass(frozen=True)
class _Line:
    """A line of text. `angle` is counterclockwise, in degrees, and the baseline applies only if it is 0."""

    words: list[_Word]
    left: float
    top: float
    right: float
    bottom: float
    angle: int
    baseline_y: float  # at `left`
    slope: float

    @property
    def text_height(self) -> float:
        return max(1, self.bottom - self.top - abs(self.slope) * (self.right - self.left))


def parse_hocr(hocr: str, plain_text: str) -> PageText:
    """Return the text of a page.

    Args:
        hocr: The hOCR document of one page.
        plain_text: The same page as plain text. hOCR splits Chinese, Japanese, Korean and Thai into fragments; only the
            plain text shows which of them are separated by spaces.
    """
    lines: list[_Line] = []
    text_position = confident_character_count = 0
    page = next(element for element in ElementTree.fromstring(hocr).iter() if element.get("class") == "ocr_page")
    for line in page.iter():
        if line.get("class") not in _LINE_CLASSES:
            continue
        # The plain text of a right-to-left line lacks its last space.
        may_have_fragments = not _has_right_to_left_text("".join(line.itertext()))
        words: list[_Word] = []
        confidences: list[float] = []
        for element in line:
            text = "".join(element.itertext()).strip()
            if not text:
                continue
            properties = _parse_properties(element)
            left, _, right, _ = properties["bbox"]
            confidences += properties["x_wconf"]
            confident_character_count += len(text) * (confidences[-1] >= _HIGH_CONFIDENCE)
            if words and may_have_fragments and plain_text.startswith(text, text_position):
                previous = words.pop()
                words.append(_Word(previous.text + text, min(previous.left, left), max(previous.right, right)))
            else:
                words.append(_Word(text, left, right))
            text_position = max(text_position, plain_text.find(text, text_position) + len(text))
        if words and max(confidences) >= _MIN_CONFIDENCE:
            lines.append(_create_line(words, _parse_properties(line)))
    blocks = _group_blocks(lines)
    runs: list[TextRun] = []
    for block in blocks:
        runs += _lay_out_block(block, is_column=_has_neighbor(block, blocks) or any(map(_spans_columns, block)))
    _, _, width, height = _parse_properties(page)["bbox"]
    return PageText((round(width), round(height)), runs, confident_character_count)


def _parse_properties(element: ElementTree.Element) -> dict[str, list[float]]:
    """Parse a title attribute such as "bbox 10 20 90 40; baseline 0.01 -4"."""
    properties = (part.split() for part in element.attrib["title"].split(";"))
    return {name: [float(value) for value in values] for name, *values in properties if name != "image"}


def _create_line(words: list[_Word], properties: dict[str, list[float]]) -> _Line:
    left, top, right, bottom = properties["bbox"]
    is_vertical_script = "baseline" not in properties and bottom - top > right - left
    (angle,) = properties.get("textangle", [270 if is_vertical_script else 0])
    slope, baseline_offset = properties.get("baseline", [0, 0])
    return _Line(words, left, top, right, bottom, round(angle), bottom + baseline_offset, slope)


def _group_blocks(lines: list[_Line]) -> list[list[_Line]]:
    """Group consecutive horizontal lines of similar height that lie one below the other."""
    blocks = [[line] for line in lines[:1]]
    for previous, line in pairwise(lines):
        smaller_height, larger_height = sorted((previous.text_height, line.text_height))
        if (
            previous.angle == line.angle == 0
            and 0 < line.baseline_y - previous.baseline_y < _MAX_LINE_PITCH_IN_TEXT_HEIGHTS * larger_height
            and larger_height < _MAX_TEXT_HEIGHT_RATIO * smaller_height
            and max(previous.left, line.left) < min(previous.right, line.right)
        ):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return blocks


def _has_neighbor(block: list[_Line], blocks: list[list[_Line]]) -> bool:
    """Whether another of `blocks` lies beside `block`."""
    return any(
        other is not block and other[0].top < block[-1].baseline_y and block[0].top < other[-1].baseline_y
        for other in blocks
    )


def _spans_columns(line: _Line) -> bool:
    """Whether Tesseract has joined lines from adjacent columns of prose. A table's cells are narrower."""
    for previous, word in pairwise(sorted(line.words, key=lambda word: word.left)):
        if word.left - previous.right > _MIN_COLUMN_GAP * line.text_height:
            return min(previous.right - line.left, line.right - word.left) > _MIN_COLUMN_WIDTH * line.text_height
    return False


def _lay_out_block(lines: list[_Line], *, is_column: bool) -> list[TextRun]:
    """Use one font size. In a column, enlarge it until extractors keep the lines together."""
    if lines[0].angle:
        return [_lay_out_rotated_line(lines[0])]
    font_size = median(line.text_height for line in lines)
    if is_column:
        for previous, line in pairwise(lines):
            font_size = max(font_size, (line.baseline_y - previous.baseline_y) / _MAX_LINE_PITCH_IN_FONT_SIZES)
    return [run for line in lines for run in _lay_out_line(line, font_size)]


def _lay_out_line(line: _Line, font_size: float) -> list[TextRun]:
    def create_run(text: str, start_x: float, end_x: float) -> TextRun:
        start, end = ((x, line.baseline_y + line.slope * (x - line.left)) for x in (start_x, end_x))
        return TextRun(text, start, end, font_size)

    words = _regularize_gaps(_order_left_to_right(line.words), line.left, line.right, font_size)
    runs = [create_run(_to_visual_order(words[0].text), words[0].left, words[0].right)]
    for previous, word in pairwise(words):
        runs.append(create_run(" ", previous.right, word.left))
        runs.append(create_run(_to_visual_order(word.text), word.left, word.right))
    return runs


def _lay_out_rotated_line(line: _Line) -> TextRun:
    """Spread the text over the box of a vertical or upside-down line, such as an axis label."""
    text = " ".join(word.text for word in line.words)
    left, top, right, bottom = line.left, line.top, line.right, line.bottom
    width, height = right - left, bottom - top
    runs_by_angle = {
        90: TextRun(text, (right, bottom), (right, top), width),
        180: TextRun(text, (right, top), (left, top), height),
        270: TextRun(text, (left, top), (left, bottom), width),
    }
    return runs_by_angle[line.angle]


def _order_left_to_right(words: list[_Word]) -> list[_Word]:
    """Convert from reading order to visual order. Boxes are too imprecise to decide more than the line's direction."""
    groups = [
        list(group)[::-1] if is_right_to_left else list(group)
        for is_right_to_left, group in groupby(words, lambda word: _has_right_to_left_text(word.text))
    ]
    is_right_to_left_line = words[0].left > words[-1].left
    ordered = [word for group in (groups[::-1] if is_right_to_left_line else groups) for word in group]
    boxes = sorted((word.left, word.right) for word in words)
    return [_Word(word.text, *box) for word, box in zip(ordered, boxes, strict=True)]


def _regularize_gaps(words: list[_Word], left: float, right: float, font_size: float) -> list[_Word]:
    """Correct the gaps between words of a line from `left` to `right`, since Tesseract's word boxes are imprecise."""
    adjusted = [replace(words[0], left=min(words[0].left, left))]
    for word in words[1:]:
        previous = adjusted[-1]
        start = max(word.left, previous.left + 2 * _MIN_WORD_GAP * font_size)
        gap = start - previous.right
        if gap < _MIN_COLUMN_GAP * font_size:
            gap = min(max(gap, _MIN_WORD_GAP * font_size), _MAX_WORD_GAP * font_size)
            adjusted[-1] = replace(previous, right=start - gap)
        adjusted.append(_Word(word.text, start, max(word.right, start + 1)))
    adjusted[-1] = replace(adjusted[-1], right=max(adjusted[-1].right, right))
    return adjusted


def _has_right_to_left_text(text: str) -> bool:
    return any(unicodedata.bidirectional(character) in _RIGHT_TO_LEFT_CLASSES for character in text)


def _to_visual_order(word: str) -> str:
    """Reverse a right-to-left word, except for the digits and Latin letters in it. Extractors reverse it back."""
    if not _has_right_to_left_text(word):
        return word
    groups = groupby(word, lambda character: unicodedata.bidirectional(character) in _LEFT_TO_RIGHT_CLASSES)
    parts = ["".join(group) if is_left_to_right else "".join(group)[::-1] for is_left_to_right, group in groups]
    return "".join(reversed(parts))
