"""The order in which photos of a talk were taken."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from scunwarp._runtime.ordering import sort_paths


def get_capture_order(names: Sequence[str], capture_times: Sequence[datetime | None]) -> list[int]:
    """Return the indices of photos by capture time if all have one, and otherwise in the natural order of `names`."""
    ranks = {path: rank for rank, path in enumerate(sort_paths([Path(name) for name in names]))}
    order = sorted(range(len(names)), key=lambda index: ranks[Path(names[index])])
    times = [time for time in capture_times if time is not None]
    if len(times) < len(names):
        return order
    if any(time.tzinfo is None for time in times):  # naive and aware times cannot be compared
        times = [time.replace(tzinfo=None) for time in times]
    return sorted(order, key=times.__getitem__)
