import numpy as np
import pytest

from scunwarp import GeometryError, InputError, LimitError
from scunwarp.geometry import compute_output_size, validate_size


def test_validate_size_accepts_only_positive_integers_within_limit():
    assert validate_size(np.array([640.0, 480.0])) == (640, 480)
    for size in ((0, 5), (-1, 5), (2.5, 5), 5, (1, 2, 3), (np.nan, 1)):
        with pytest.raises(GeometryError):
            validate_size(size)
    for size in ((20_000, 20_000), (1e300, 1)):
        with pytest.raises(LimitError, match="300 MP"):
            validate_size(size)


@pytest.mark.parametrize(
    ("scale", "size", "expected"),
    [
        (None, None, (10, 5)),
        (1.5, None, (15, 8)),
        ((2, 3), None, (20, 15)),
        (1e-9, None, (1, 1)),
        (None, (7, 9), (7, 9)),
    ],
)
def test_compute_output_size_rounds_scaled_size(scale, size, expected):
    assert compute_output_size((10, 5), scale, size) == expected


@pytest.mark.parametrize(
    ("scale", "size", "error_class", "message"),
    [
        (2, (9, 9), InputError, r"scale=2 and size=\(9, 9\)"),
        (-1, None, GeometryError, "`scale` .* got -1"),
        ("big", None, GeometryError, "`scale` .* got 'big'"),
        (None, (0, 5), GeometryError, r"`size` .* got \(0, 5\)"),
    ],
)
def test_compute_output_size_error_names_parameter_and_value(scale, size, error_class, message):
    with pytest.raises(error_class, match=message):
        compute_output_size((10, 5), scale, size)
