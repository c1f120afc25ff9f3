"""A minimal corpus."""

import io
import zipfile

import pytest
from PIL import Image, ImageFont

from tests.helpers.example_images import SLIDE


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path, encoded = tmp_path_factory.mktemp("corpus") / "corpus.zip", io.BytesIO()
    Image.fromarray(SLIDE[100:612, :640]).save(encoded, "WEBP", lossless=True)
    with zipfile.ZipFile(path, "w") as archive:
        for split in ("train", "validation"):
            archive.writestr(f"{split}/text/lines.txt", "Some words to render, and 42 more of them")
            archive.writestr(f"{split}/fonts/font.ttf", ImageFont.load_default(10).font_bytes)
            for kind in ("screenshots", "pages", "photos"):
                archive.writestr(f"{split}/{kind}/0.webp", encoded.getvalue())
    return path
