"""Extract a matrix from delimited text that may have a title, a header and an index column.

Dropping one row of a 3×3 matrix leaves a valid affine matrix. So six numbers are accepted only if nothing that was
dropped could have been a row.
"""

import re
from dataclasses import replace

from scunwarp.cli.numbers import is_number, quote_text
from scunwarp.cli.tables import Row, Table, split_lines
from scunwarp.errors import GeometryError

ROW_LENGTH = 3
AFFINE_COUNT, PROJECTIVE_COUNT = 6, 9
VALID_COUNTS = (AFFINE_COUNT, PROJECTIVE_COUNT)

_MISSING_VALUE = re.compile(r"<?n\.?/?a\.?>?|null|none|nil|missing|unknown|tbd|err(or|:\d+)|#.*|\W+", re.IGNORECASE)
_ROW_MAJOR_SUFFIXES = (
    "0 1 2 3 4 5 6 7 8",
    "1 2 3 4 5 6 7 8 9",
    "00 01 02 10 11 12 20 21 22",
    "11 12 13 21 22 23 31 32 33",
)
_ASSIGNMENT = re.compile(r"^[A-Za-z_]\w*[ \t]*=[ \t]*(?=[^\s,;]+[ \t,;]+[-+.\d])", re.MULTILINE)  # "H = 2, 0, 5"
_SCALE_FACTOR = re.compile(r"\d \*$")  # MATLAB prints a common factor, as in "1.0e+03 *", above the rows
_THREE_ROWS_REMEDY = "Write all three rows; the third row of an affine matrix is 0, 0, 1."


def extract_matrix_table(text: str) -> Table:
    """Return the cells of the matrix in `text`, without titles, labels and padding."""
    lines = _ASSIGNMENT.sub("", text, count=1).split("\n")
    start = next((index for index, line in enumerate(lines) if is_data_line(line)), None)
    if start is None:
        return split_lines([line for line in lines if _split_tokens(line)][-1:], VALID_COUNTS)
    header = next((line for line in reversed(lines[:start]) if line.strip(" ")), None)
    padded = split_lines(lines[start:], VALID_COUNTS)
    rows = _drop_labels(_strip_padding(padded.rows), header)
    table = replace(padded, rows=rows)
    if len(table.cells) == AFFINE_COUNT:
        _check_no_row_dropped(padded, header)
    if header and len(names := _split_tokens(header)) == len(rows[0]):
        _check_column_order(names)
    return table


def is_data_line(line: str) -> bool:
    """Return whether `line` is a row of numbers, perhaps with a label or one malformed cell."""
    tokens = _split_tokens(line)
    if sum(map(is_number, _split_cells(line))) > 1:
        return True
    return bool(tokens) and all(map(is_number, tokens[1:] if len(tokens) > ROW_LENGTH else tokens))


def _split_tokens(line: str) -> Row:
    return re.findall(r'[^\s,;"]+', line)


def _split_cells(line: str) -> Row:
    return [cell.strip(' "') for cell in re.split(r"[,;\t]", line)]


def _strip_padding(rows: list[Row]) -> list[Row]:
    """Remove empty rows, trailing empty cells and leading empty columns."""
    populated = [(row, indices) for row in rows if (indices := [index for index, cell in enumerate(row) if cell])]
    first_column = min((indices[0] for _, indices in populated), default=0)
    return [row[first_column : indices[-1] + 1] for row, indices in populated]


def _is_counter(cells: Row) -> bool:
    """Return whether `cells` are 0, 1, 2, ... or 1, 2, 3, ..., as pandas and R label rows and columns."""
    return len(cells) > 1 and any(cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1))


def _drop_labels(rows: list[Row], header: str | None) -> list[Row]:
    """Remove a numeric header row and an index column."""
    if len(rows) <= 1:
        return rows
    first_row, *other_rows = rows
    corner, first_column = first_row[0], [row[0] for row in rows]
    has_corner_label = not corner or (not is_number(corner) and _is_counter(first_column[1:]))
    if (has_corner_label and _is_counter(first_row[1:])) or (
        _is_counter(first_row) and len(first_row) == len(other_rows[0]) - 1
    ):
        return [row[1:] for row in other_rows]
    if _is_counter(first_row):
        if len(other_rows) == ROW_LENGTH or len(first_row) in VALID_COUNTS:
            return other_rows
        # Without its first row, a matrix that ends in 0, 0, 1 would be singular.
        if len(rows) == ROW_LENGTH and not re.fullmatch(r"-?0[.,0]* -?0[.,0]* 1([.,]0*)?", " ".join(rows[-1])):
            raise GeometryError(
                f"The first row, {', '.join(first_row)}, is ambiguous: it may be a header or a matrix row. "
                f"Delete it, or write its first value as {corner}.0."
            )
    has_index = _is_counter(first_column) and (header is not None or len(rows) == ROW_LENGTH)
    if has_index and header is not None and len(first_row) == len(rows) == ROW_LENGTH:
        raise GeometryError(
            f"The first column, {', '.join(first_column)}, is ambiguous: it may be an index or a matrix column. "
            "Delete the lines above the numbers."
        )
    if len(first_row) > ROW_LENGTH and (has_index or not any(map(is_number, first_column))):
        return [row[1:] for row in rows]
    return rows


def _check_no_row_dropped(padded: Table, header: str | None) -> None:
    if header is not None and _may_be_matrix_row(header):
        raise GeometryError(
            f"{quote_text(header)} is not a row of three numbers, and only six numbers follow it. "
            "Correct that row, or delete it if it is a header."
        )
    if header is not None and _SCALE_FACTOR.search(header.rstrip()):
        raise GeometryError(f"{quote_text(header.strip())} scales the two rows below it. Print them with mat2str.")
    populated = [index for index, row in enumerate(padded.rows) if any(row)]
    has_gap = populated[-1] - populated[0] >= len(populated)
    has_empty_row = any(row and not any(row) for row in padded.rows)
    has_empty_cells = len(populated) == 1 and padded.cells.count("") >= ROW_LENGTH
    if has_gap or has_empty_row or has_empty_cells:
        raise GeometryError(f"The matrix has six numbers and an empty row. {_THREE_ROWS_REMEDY}")


def _may_be_matrix_row(line: str) -> bool:
    tokens, cells = _split_tokens(line), _split_cells(line)
    are_distinct_names = len(set(tokens)) == len(tokens) and not any(map(is_number, tokens))
    return (
        not tokens
        or any(is_number(cell) or _MISSING_VALUE.fullmatch(cell) for cell in cells)
        or sum(map(is_number, tokens)) > 1
        or (len(tokens) == ROW_LENGTH and not are_distinct_names)
    )


def _check_column_order(names: Row) -> None:
    """Reject reordered columns, and flat names such as a, b, c, d, e, f, whose order differs between libraries."""
    suffixes = [re.sub(r"\D", "", name) for name in names]
    if len(names) in VALID_COUNTS:
        is_ordered = any(suffixes == known.split()[: len(names)] for known in _ROW_MAJOR_SUFFIXES)
    else:
        axes = [name.lower() for name in names]
        is_ordered = (
            axes[:2] == ["x", "y"] if {"x", "y"} <= set(axes) else not all(suffixes) or suffixes == sorted(suffixes)
        )
    if not is_ordered:
        raise GeometryError(
            f"The header {quote_text(','.join(names))} suggests that the values are not in row-major order. "
            "Write one matrix row on each line, with the x column first and no header."
        )
