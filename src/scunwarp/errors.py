"""Exception classes.

Each derives from `ScunwarpError` and from the built-in class that Python uses for the same kind of failure.
"""


class ScunwarpError(Exception):
    """Base class of every exception that scunwarp raises deliberately."""


class InputError(ScunwarpError, ValueError):
    """An argument has an invalid value, or conflicts with another argument."""


class ImageError(InputError):
    """An image cannot be decoded, or has an unsupported shape, dtype or value range."""


class VideoError(InputError):
    """A video cannot be opened, or is truncated or damaged."""


class GeometryError(InputError):
    """A matrix, set of corners, size, scale or coordinate map is malformed or degenerate."""


class LimitError(InputError):
    """An input or output exceeds a documented size limit."""


class NotFoundError(ScunwarpError, FileNotFoundError):
    """A file or directory does not exist."""


class OutputError(ScunwarpError, OSError):
    """An output cannot be written, or writing it would overwrite an existing file."""


class NetworkError(ScunwarpError, ConnectionError):
    """A port cannot be bound, or a Ray cluster cannot be reached."""


class ExternalToolError(ScunwarpError, RuntimeError):
    """An external program or a Ray job is missing or has failed."""


class TrainingError(ScunwarpError, RuntimeError):
    """A training run cannot continue, for example because its loss diverged."""


class WeightsError(ScunwarpError, ValueError):
    """A checkpoint is unreachable, corrupt, not a scunwarp checkpoint, or in a newer format."""


class WeightsNotFoundError(WeightsError, NotFoundError):
    """A model name does not resolve to a checkpoint."""


class MissingExtraError(ScunwarpError, ImportError):
    """An optional dependency is not installed."""
