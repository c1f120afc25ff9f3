from pathlib import Path

import pytest

from scunwarp._runtime.ordering import sort_paths

TIMES = ["12.05.00\u202fAM", "9.59.59 AM", "11.50.02\u202fAM", "12.10.45\u202fPM", "1.05.31\u202fPM", "11.00.00 pm"]


@pytest.mark.parametrize(
    "names",
    [
        ["1.png", "IMG_2.JPG", "img_9.jpg", "IMG_10.HEIC", "IMG_10 (1).jpg", "IMG_100.png", "x².png"],
        [f"Screenshot 2026-03-04 at {time}.png" for time in TIMES] + ["Screenshot 2026-03-05 at 1.00.00 AM.png"],
        ["at 1.05.31 PM.png", "at 1.05.31 PM (2).png", "at 13.05.32.png"],
    ],
)
def test_sort_paths_gives_natural_order(names):
    assert [path.name for path in sort_paths(map(Path, reversed(names)))] == names
