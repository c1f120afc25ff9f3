"""Progress reporting."""

from collections.abc import Callable

from scunwarp.errors import InputError

ProgressCallback = Callable[[float], object]


def scale_progress(progress: ProgressCallback | None, start: float = 0.0, end: float = 1.0) -> ProgressCallback:
    """Return a callback that reports the range 0..1 to `progress` as `start`..`end`. None gives a no-op.

    Raises:
        InputError: If `progress` is neither None nor callable.
    """
    if progress is None:
        return lambda fraction: None
    if not callable(progress):
        raise InputError(f"`progress` must be a callable that takes the completed fraction, or None; got {progress!r}.")
    return lambda fraction: progress(end if fraction >= 1 else start + fraction * (end - start))
