"""Conversion of user-supplied numbers to float64 arrays."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scunwarp.errors import GeometryError, InputError

Float64Array = NDArray[np.float64]


def to_finite_array(value: Any, parameter_name: str, error_class: type[InputError] = GeometryError) -> Float64Array:
    """Convert a scalar, nested sequence, array or tensor to a float64 array.

    Args:
        value: The argument to convert. A tensor may be on any device.
        parameter_name: The name of the caller's parameter, for the error message.
        error_class: The exception to raise if `value` is ragged, not numeric or not finite.
    """
    if hasattr(value, "detach"):
        value = value.detach().cpu().double().numpy()
    try:
        array = np.asarray(value, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise error_class(
            f"`{parameter_name}` must consist of numbers, in rows of equal length; got {reprlib.repr(value)}."
        ) from error
    if not np.isfinite(array).all():
        received = array.tolist() if isinstance(value, np.ndarray) else value
        raise error_class(
            f"`{parameter_name}` must be finite, without NaN, None or infinity; got {reprlib.repr(received)}."
        )
    return array
