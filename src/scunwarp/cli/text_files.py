"""Read the small files that options name."""

import json
from pathlib import Path

from scunwarp.errors import InputError, LimitError, NotFoundError


def read_limited_bytes(path: Path, option_name: str, max_bytes: int) -> bytes:
    """Read a file or pipe of at most `max_bytes`. Error messages cite `option_name`."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        error_class = NotFoundError if isinstance(error, FileNotFoundError) else InputError
        raise error_class(f"Cannot read {option_name} {path}: {error.strerror}.") from error
    if len(data) > max_bytes:
        raise LimitError(f"{option_name} {path} exceeds the limit of {max_bytes:,} bytes. Check the path.")
    return data


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. In a legacy code page, only non-ASCII characters, as in a title, are lost."""
    return data.decode(json.detect_encoding(data), "replace")
