from pathlib import Path

import pytest
from PIL import Image

from tests.helpers.image_fixtures import make_color_blocks


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Change to a directory with a.png (48×32), and in/ with three images whose aspect ratios are 1, 1.5 and 2."""
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Image.fromarray(make_color_blocks()).save("a.png")
    for name, width in (("IMG_1.png", 16), ("IMG_2.JPG", 24), ("IMG_10.webp", 32)):
        Image.fromarray(make_color_blocks()[:16, :width]).save(f"in/{name}")
