"""Parse the values of `--corners`, `--size`, `--scale` and `--aspect`."""

import math
import re

from scunwarp.cli.numbers import is_number, parse_numbers
from scunwarp.cli.tables import normalize_text, split_lines, split_literal
from scunwarp.errors import GeometryError
from scunwarp.geometry import Float64Array, Size, order_corners, validate_size

_CORNER_VALUE_COUNT = 8


def parse_corners(text: str) -> Float64Array:
    """Parse four x,y pairs in any order, and return them clockwise from the top-left corner."""
    text, valid_counts = normalize_text(text).strip(), (_CORNER_VALUE_COUNT,)
    if text.startswith(("[", "(")):
        table = split_literal(text, valid_counts)
    else:
        table = split_lines(text.split("\n"), valid_counts)
    if table.row_lengths not in ([_CORNER_VALUE_COUNT], [2] * 4):
        raise GeometryError(f"--corners must be four points, as x,y,x,y,x,y,x,y; got {table.describe_shape()}.")
    try:
        values = table.parse_cells()
    except GeometryError as error:
        raise GeometryError(f"--corners: {error}") from error
    return order_corners(values)


def parse_size(text: str) -> Size:
    """Parse a size such as "1920x1080"."""
    match = re.fullmatch(r"(\d{1,12})\s*[x×*, ]\s*(\d{1,12})", text.strip(), re.IGNORECASE)
    if not match or re.fullmatch(r"\d,\d{3}", text.strip()):  # "1,920" is one number
        raise GeometryError(f"--size must be a width and a height in pixels, as in 1920x1080; got {text!r}.")
    return validate_size([int(side) for side in match.groups()])


def parse_scale(text: str) -> float:
    """Parse a factor such as "2", "1.5", "1,5", "2x" or "150%"."""
    number = text.strip().strip("xX×%").strip()
    scale = _parse_positive_number(number) / (100 if text.rstrip().endswith("%") else 1)
    if math.isnan(scale):
        raise GeometryError(f"--scale must be a number above zero, as in 2 or 1.5; got {text!r}.")
    return scale


def parse_aspect(text: str) -> float:
    """Parse a ratio of width to height, such as "16:9", "16/9", "1920x1080" or "1.78"."""
    width, *height = re.split(r"\s*[:/xX×]\s*", text.strip(), maxsplit=1)
    aspect = _parse_positive_number(width) / (_parse_positive_number(height[0]) if height else 1)
    if math.isnan(aspect):
        raise GeometryError(f"--aspect must be width:height or one number above zero, as in 16:9; got {text!r}.")
    return aspect


def _parse_positive_number(text: str) -> float:
    """Return NaN unless `text` is a finite number above zero."""
    value = parse_numbers([text])[0] if is_number(text) else math.nan
    return value if 0 < value < math.inf else math.nan
