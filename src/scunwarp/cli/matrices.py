"""Read `--matrix`: typed numbers, or a file in any of the common formats."""

import io
import json
import os
import re
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from scunwarp.cli.matrix_tables import (
    AFFINE_COUNT,
    PROJECTIVE_COUNT,
    ROW_LENGTH,
    VALID_COUNTS,
    extract_matrix_table,
    is_data_line,
)
from scunwarp.cli.numbers import parse_numbers, quote_text
from scunwarp.cli.tables import Table, normalize_text, split_literal
from scunwarp.cli.text_files import decode_text, read_limited_bytes
from scunwarp.errors import GeometryError, NotFoundError
from scunwarp.geometry import Homography

MAX_FILE_BYTES = 2**17

_EXPECTED_FORMS = "Expected nine numbers in row-major order, or six for an affine matrix."
_JSON_KEYS = ("homography", "matrix", "h", "m")
_VALID_ROW_LENGTHS = ([AFFINE_COUNT], [PROJECTIVE_COUNT], [ROW_LENGTH] * 2, [ROW_LENGTH] * 3, [1] * PROJECTIVE_COUNT)
_MAX_PERSPECTIVE_TERM = 0.01  # in 1/pixel; as the second row of an affine matrix, this would be a 100× downsampling

# A spreadsheet's #REF! or ### is an error value, not a comment.
_COMMENT_LINE = re.compile(r"^(#+ |//|```).*", re.MULTILINE)
_INLINE_COMMENT = re.compile(r"(?<![^\s\])])(#(?![A-Z#])|//|%\s).*")
_CSS_TRANSFORM = re.compile(r"""(?:transform\s*[:=]\s*)?["']?matrix(3d)?\(([^\[\]()]*)\)["']?;?""")
# CSS lists its values in column-major order. These are their indices in the planar matrix, by value count.
_CSS_INDICES = {6: [[0, 2, 4], [1, 3, 5]], 16: [[0, 4, 12], [1, 5, 13], [3, 7, 15]]}
_ROW_MAJOR_CALL = r"(?:\w+\.)?(?:array|asarray|matrix|float32|float64|tensor|Homography)\("
_LITERAL_START = re.compile(rf"^[ \t]*(?:[\w.]+[ \t]*[=:][ \t]*)?(?P<call>{_ROW_MAJOR_CALL})?(?=[\[({{])", re.MULTILINE)
_CALL_END = re.compile(r"""(,\s*(\w+=)?["']?[A-Za-z][\w.:]*["']?){0,3}\)$""")  # as in ", dtype=float32)"


def read_matrix(source: str | os.PathLike[str]) -> Homography:
    """Read a matrix from nine or six numbers, or from the file that `source` names.

    Raises:
        NotFoundError: `source` looks like a path, and no such file exists.
        GeometryError: The text is not a matrix, or it has more than one possible reading.
    """
    path = os.path.expanduser(source)  # noqa: PTH111  # pathlib raises for text that is too long for a file name
    if not os.path.exists(path):  # noqa: PTH110
        if re.search(r"\.[A-Za-z]{3,4}$", path) or not re.search(r"\d\W*[\s,;]", path):
            raise NotFoundError(f"--matrix {path!r} is neither a file nor a list of numbers. {_EXPECTED_FORMS}")
        return parse_matrix(path)
    data = read_limited_bytes(Path(path), "--matrix", MAX_FILE_BYTES)
    try:
        if data.startswith(np.lib.format.MAGIC_PREFIX):
            return _convert_array(np.load(io.BytesIO(data), allow_pickle=False))
        return parse_matrix(decode_text(data))
    except (ValueError, EOFError, MemoryError, RecursionError) as error:
        raise GeometryError(f"{path}: {error}") from error


def parse_matrix(text: str) -> Homography:
    """Parse JSON, OpenCV's storage formats, a CSS transform, an array literal or delimited text."""
    text = _COMMENT_LINE.sub("", normalize_text(text))
    if "opencv-matrix" in text:
        return _parse_opencv_storage(text)
    if re.match(r'\s*{\s*"', text):
        text = _extract_json_entry(text)
    text = _INLINE_COMMENT.sub("", text)
    if transform := _CSS_TRANSFORM.fullmatch(text.strip()):
        return _parse_css_transform(transform[2], 16 if transform[1] else AFFINE_COUNT)
    literal = _extract_literal(text)
    return _convert_table(split_literal(literal, VALID_COUNTS) if literal else extract_matrix_table(text))


def _extract_literal(text: str) -> str | None:
    """Return the bracketed part of an array literal, without a title, an assignment or a constructor."""
    start = _LITERAL_START.search(text)
    if start is None or any(map(is_data_line, text[: start.start()].split("\n"))):
        return None
    literal = text[start.end() :].rstrip().removesuffix(";")
    return _CALL_END.sub("", literal) if start["call"] else literal


def _convert_table(table: Table) -> Homography:
    values = table.parse_cells()
    if table.row_lengths not in _VALID_ROW_LENGTHS:
        raise GeometryError(f"The matrix has {table.describe_shape()}. {_EXPECTED_FORMS}")
    homography = _convert_array(values)
    if len(values) == AFFINE_COUNT and max(map(abs, values[3:5])) < _MAX_PERSPECTIVE_TERM:
        raise GeometryError(
            f"The matrix has two rows, and {values[3:]} looks like the third row of a homography. Write all three "
            "rows; the third row of an affine matrix is 0, 0, 1."
        )
    return homography


def _convert_array(array: ArrayLike) -> Homography:
    values = np.squeeze(array)
    if values.dtype.kind not in "iuf":
        raise GeometryError(f"The matrix must contain real numbers; got dtype {values.dtype}.")
    return Homography(values.reshape(-1, ROW_LENGTH) if values.ndim == 1 and len(values) in VALID_COUNTS else values)


def _parse_css_transform(arguments: str, expected_count: int) -> Homography:
    values = parse_numbers(re.split(r"\s*,\s*|\s+", arguments.strip()))
    if len(values) != expected_count:
        raise GeometryError(f"This CSS transform takes {expected_count} numbers; got {len(values)}.")
    return Homography(np.array(values)[_CSS_INDICES[expected_count]])


def _parse_opencv_storage(text: str) -> Homography:
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        nodes = {key: storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118
        matrices = {key: node.mat() for key, node in nodes.items() if node.isMap()}
    except (cv2.error, SystemError) as error:
        raise GeometryError("The text is not a valid OpenCV FileStorage document.") from error
    if len(matrices) != 1:
        raise GeometryError(f"The OpenCV document must contain exactly one matrix; got {list(matrices)}.")
    return _convert_array(*matrices.values())


def _extract_json_entry(text: str) -> str:
    """Return the text of the matrix in a JSON object, such as a line that `scunwarp estimate` printed."""
    try:
        pairs = json.loads(text, object_pairs_hook=tuple)
    except ValueError as error:
        raise GeometryError(f"The matrix is not valid JSON: {error}. Expected one object or one list.") from error
    entries = [(key, value) for key, value in pairs if key.lower() in _JSON_KEYS and isinstance(value, list)]
    if len(entries) != 1:
        raise GeometryError(
            'The JSON object must have exactly one list under "homography", "matrix", "H" or "M"; '
            f"its keys are {quote_text(', '.join(key for key, _ in pairs))}."
        )
    return json.dumps(entries[0][1])
