"""Building the corpus."""

import io
import shutil
from itertools import islice
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageFont

from scunwarp.training.corpus import NATIVE_SCALE, Corpus, browser, package_images, sources
from scunwarp.training.corpus.text_renderer import TextRenderer
from tests.helpers.example_images import SLIDE, compute_psnr, resize_image

PARAGRAPH = "A paragraph &amp; <b>nested <i>markup</i></b>,\n   long enough to pass the minimum length of passages."
LISTING = "for index in range(10):\n    print(index &lt; 5)\n" * 3


@pytest.fixture
def package_directory(tmp_path):
    for language in browser.LANGUAGES:
        directory = tmp_path / sources.PROSE_PACKAGE / "usr/share/doc/handbook/html" / language
        directory.mkdir(parents=True)
        body = f'<div class="para">{PARAGRAPH}</div><div class="para">Short.</div><pre>{LISTING}</pre>'
        (directory / "page.html").write_text(f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>')
    (tmp_path / "fonts-dejavu-core").mkdir()
    (tmp_path / "fonts-dejavu-core/DejaVuSansMono.ttf").write_bytes(ImageFont.load_default(10).font_bytes)
    return tmp_path


def assert_aligned(low, high):
    """The downsampled `high` must match `low` better than it does after a shift of half a low-resolution pixel."""
    scores = [
        compute_psnr(np.asarray(Image.fromarray(np.roll(high, shift, (0, 1))).reduce(NATIVE_SCALE)), np.asarray(low))
        for shift in ((0, 0), (2, 0), (-2, 0), (0, 2), (0, -2))
    ]
    assert scores[0] > max(scores[1:])


def test_has_sharp_edges_rejects_a_resized_screenshot():
    table = SLIDE[400:660, 40:1240]
    assert package_images.has_sharp_edges(table)
    assert not package_images.has_sharp_edges(resize_image(table, (890, 193)))


def test_extract_paragraphs_and_listings_return_plain_text(package_directory):
    assert sources.extract_paragraphs(package_directory, "en-US") == [
        "A paragraph & nested markup, long enough to pass the minimum length of passages."
    ]
    assert sources.extract_listings(package_directory) == [LISTING.replace("&lt;", "<").strip()]


def test_read_scenes_extracts_opaque_images_from_a_resource_bundle(tmp_path):
    bundle = b"qres"
    for mode, size in (("RGB", (900, 600)), ("RGBA", (300, 300)), ("RGB", (64, 64)), ("RGB", (320, 240))):
        Image.new(mode, size).save(file := io.BytesIO(), "WEBP")
        bundle += b"\0\0\0\0" + file.getvalue()
    (tmp_path / "package").mkdir()
    (tmp_path / "package/photos.rcc").write_bytes(bundle)
    split_sources = sources.SplitSources((), (), {"package": r"photos\.rcc"}, {}, 1)
    scenes = package_images.read_scenes(tmp_path, split_sources, Random(0))
    assert sorted(scene.size for scene in scenes) == [(320, 240), (448, 299)]


def test_text_renderer_aligns_a_native_pair(corpus):
    assert_aligned(*TextRenderer(Corpus(corpus, "train"), Random(0)).render_native_pair(96, 160))


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_page_renderer_is_deterministic_and_aligns_native_pairs(package_directory, monkeypatch):
    monkeypatch.setattr(browser, "ROW_COUNT", 1)
    first, repeated = (
        list(islice(browser.PageRenderer(package_directory, "train", [], Random(1)).render_native_pairs(), 2))
        for _ in range(2)
    )
    assert first == repeated
    assert first[0] != first[1]
    for low, high in first:
        assert_aligned(low, np.asarray(high))
