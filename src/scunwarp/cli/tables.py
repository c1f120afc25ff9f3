"""Split delimited text and bracketed array literals into rows of cells."""

import csv
import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import chain, islice

from scunwarp.cli.numbers import parse_numbers, quote_text
from scunwarp.errors import GeometryError

Row = list[str]

_WHITESPACE = " "
_LOCALIZED_DELIMITERS = (";", "\t")  # spreadsheets use these in locales that have a decimal comma
_MAX_LISTED_ROWS = 9
_POINT_LENGTH = 2
_INNERMOST_GROUP = re.compile(r"[\[({]([^\[\](){}]*)[\])}]")
_REPLACEMENTS = str.maketrans({"−": "-", "\0": "\ufffd"})  # csv raises on NUL before Python 3.11
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int)\d\d\(([^()]{1,40})\)")


@dataclass(frozen=True)
class Table:
    """Unparsed cells. A missing cell is an empty string, and a blank line is an empty row."""

    rows: list[Row]
    delimiter: str

    @property
    def cells(self) -> Row:
        return list(chain.from_iterable(self.rows))

    @property
    def row_lengths(self) -> list[int]:
        return [len(row) for row in self.rows]

    def describe_shape(self) -> str:
        """Describe the row lengths, as in "3 + 2 + 3 numbers"."""
        lengths = " + ".join(map(str, islice(self.row_lengths, _MAX_LISTED_ROWS))) or "no"
        return f"{lengths}{' + ...' if len(self.rows) > _MAX_LISTED_ROWS else ''} numbers"

    def parse_cells(self) -> list[float]:
        """Return the value of every cell, in row-major order."""
        for row in self.rows:
            if "" in row:
                raise GeometryError(f"The row {quote_text(self.delimiter.join(row))} has an empty cell.")
        return parse_numbers(self.cells, localized=self.delimiter in _LOCALIZED_DELIMITERS)


def normalize_text(text: str) -> str:
    """Normalize line endings, typographic minus signs, NumPy's scalar reprs, and the quotes that cmd.exe passes on."""
    text = re.sub(r"\A'(.*)'\Z", r"\1", text)
    return _NUMPY_SCALAR.sub(r"\1", "\n".join(text.replace("\r\r\n", "\n").splitlines()).translate(_REPLACEMENTS))


def split_lines(lines: list[str], valid_counts: Container[int]) -> Table:
    """Split lines at their delimiter: a semicolon, a tab, a comma or whitespace.

    A single line may contain several rows, as "1 0; 0 1" does. It is one row if its cell count is in `valid_counts`.
    """
    delimiter = _detect_delimiter(lines)
    rows = [_split_line(line, delimiter) for line in lines]
    populated_rows = [cells for row in rows if (cells := list(filter(None, row)))]
    if len(populated_rows) == 1 and len(parts := populated_rows[0]) not in valid_counts:
        inner_delimiter = _detect_delimiter(parts)
        inner_rows = [_split_line(part, inner_delimiter) for part in parts]
        if all(len(row) > 1 for row in inner_rows):
            return Table(inner_rows, inner_delimiter)
        if delimiter == "," and populated_rows == rows:  # as in "95, 60  0, 50"
            return Table([" ".join(parts).split()], delimiter)
    return Table(rows, delimiter)


def split_literal(text: str, valid_counts: Container[int]) -> Table:
    """Split an array literal of Python, NumPy, C or MATLAB. Each innermost pair of brackets is a row."""
    groups = _INNERMOST_GROUP.findall(text)
    if stray := re.search(r"[^\[\](){},;\s]+", _INNERMOST_GROUP.sub(" ", text)):
        raise GeometryError(f"Unexpected {quote_text(stray[0])} outside the rows of {quote_text(text)}.")
    if len(groups) == 1:
        lines = [line for line in re.split(r"[;\n]", groups[0]) if line.strip()]
        # NumPy wraps a long vector over several lines; MATLAB writes a row on each.
        is_matrix = ";" in groups[0] or all(len(line.split()) == _POINT_LENGTH for line in lines)
        groups = lines if is_matrix else groups
    return split_lines([" ".join(group.split()).removesuffix(",") for group in groups], valid_counts)


def _detect_delimiter(lines: list[str]) -> str:
    # Neither a row terminator nor a quoted decimal comma indicates the delimiter.
    text = "\n".join(re.sub(r'"[^"]*"', "0", line).strip().rstrip(";,") for line in lines)
    if ";" in text:
        return ";"
    if re.search(r",[ \t]|[ \t],", text):
        return ","
    if "\t" in text:
        return "\t"
    return _WHITESPACE if _WHITESPACE in text or "," not in text else ","


def _split_line(line: str, delimiter: str) -> Row:
    if delimiter != ";":
        line = line.rstrip(" ").rstrip(";")
    if delimiter == _WHITESPACE:
        return [cell.strip('"').rstrip(",") for cell in line.split()]
    if not line.strip(" "):
        return []
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
