"""The order of photos by file name."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# As in "Screenshot 2026-03-04 at 1.05.31 PM". macOS puts U+202F before the period of the day.
_TWELVE_HOUR_TIME = re.compile(
    r"(?<!\d)(?P<hour>1[0-2]|0?[1-9])(?P<rest>(?:[.:_-][0-5]\d){2})[\s_-]?(?P<period>[ap])\.?\s?m\.?(?![a-z])"
)


def sort_paths(paths: Iterable[Path]) -> list[Path]:
    """Sort by file name in natural order, ignoring case.

    `IMG_2` precedes `IMG_10`, `slide` precedes `slide (2)`, and `11.50.02 AM` precedes `1.05.31 PM`.
    """
    from natsort import natsort_keygen

    natural_key = natsort_keygen()

    def compute_sort_key(path: Path) -> tuple[Any, str]:
        return natural_key(_TWELVE_HOUR_TIME.sub(_format_24_hour_time, path.stem.casefold())), path.name

    return sorted(paths, key=compute_sort_key)


def _format_24_hour_time(match: re.Match[str]) -> str:
    hour = int(match["hour"]) % 12 + (12 if match["period"] == "p" else 0)
    return f"{hour}{match['rest']}"
