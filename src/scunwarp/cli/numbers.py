"""Parse numbers that use either a decimal point or a decimal comma, without guessing between the two."""

import re
from collections.abc import Sequence

from scunwarp.errors import GeometryError

_MAX_QUOTED_LENGTH = 40


def _compile_number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    integer = rf"(\d+|[1-9]\d{{0,2}}([{group_mark} \u00a0\u202f'’]\d{{3}})+)"
    return re.compile(rf"[-+]?(({integer}([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(e[-+]?\d+)?|nan|inf)", re.I)


_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _NUMBER_PATTERNS.values())


def quote_text(text: str) -> str:
    """Quote user input for an error message, truncated."""
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[:_MAX_QUOTED_LENGTH]}...")


def parse_numbers(cells: Sequence[str], *, localized: bool = False) -> list[float]:
    """Parse cells that share one decimal mark.

    Args:
        cells: Numbers, with or without thousands separators.
        localized: Consider a decimal comma even if no cell contains a comma, so that "1.200" is ambiguous.

    Raises:
        GeometryError: A cell is not a number, or no cell determines the decimal mark and the value depends on it.
    """
    for cell in cells:
        if not is_number(cell):
            raise GeometryError(f"Cannot parse {quote_text(cell)} as a number.")
    decimal_marks = ".," if localized or any("," in cell for cell in cells) else "."
    readings = [
        [re.sub(rf"[^\w{mark}+-]", "", cell).replace(",", ".") for cell in cells]
        for mark in decimal_marks
        if all(map(_NUMBER_PATTERNS[mark].fullmatch, cells))
    ]
    if not readings:
        first, second = (next(c for c in cells if not pattern.fullmatch(c)) for pattern in _NUMBER_PATTERNS.values())
        raise GeometryError(f"{quote_text(first)} and {quote_text(second)} have different decimal marks. Use one.")
    for cell, first, second in zip(cells, readings[0], readings[-1], strict=True):
        if first != second:
            decimal, integer = sorted((first, second), key=len, reverse=True)
            raise GeometryError(
                f"{quote_text(cell)} is ambiguous: its separator may mark decimals or thousands. "
                f"Write {decimal}0 or {integer}."
            )
    return [float(cell) for cell in readings[0]]
