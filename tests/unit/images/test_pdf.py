import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pypdf
import pypdfium2
import pytest

from scunwarp import InputError
from scunwarp.images import encode_image, load, save
from scunwarp.images.pdf import PdfPage, write_pdf
from tests.helpers.image_files import assert_blocks_match
from tests.helpers.image_fixtures import make_color_blocks, make_noise, make_swapped_profile
from tests.helpers.scenes import render_page


def build_pdf(*pictures, titles=None):
    stream = io.BytesIO()
    titles = titles or [None] * len(pictures)
    pages = [PdfPage(encode_image(picture, ".jpg"), title) for picture, title in zip(pictures, titles, strict=True)]
    write_pdf(stream, pages)
    return stream.getvalue()


def rasterize_page(page, width):
    return np.array(page.render((width - 0.01) / page.get_width()).to_pil())


def test_write_pdf_preserves_proportions_and_quality():
    landscape = load(render_page(np.random.default_rng(0), (640, 360)))
    portrait_gray = load(render_page(np.random.default_rng(1), (300, 400))[..., 0])
    with pypdfium2.PdfDocument(build_pdf(landscape, portrait_gray)) as document:
        for page, picture in zip(document, (landscape, portrait_gray), strict=True):
            width, height = picture.size
            assert page.get_width() / page.get_height() == pytest.approx(width / height, rel=1e-4)
            squared_error = (rasterize_page(page, width) - picture.to_rgb8().astype(float)) ** 2
            assert 10 * np.log10(255**2 / squared_error.mean()) > 42


def test_write_pdf_corrects_non_square_pixels():
    with pypdfium2.PdfDocument(build_pdf(replace(load(make_noise((98, 204))), dpi=(204, 98)))) as document:
        assert document[0].get_size() == (792, 792)


def test_write_pdf_embeds_profile():
    picture = replace(load(make_color_blocks()), profile=make_swapped_profile())
    with pypdfium2.PdfDocument(build_pdf(picture)) as document:
        assert_blocks_match(rasterize_page(document[0], 48), make_color_blocks()[..., ::-1], tolerance=6)


def test_write_pdf_embeds_jpeg_unchanged():
    picture = load(make_color_blocks())
    page = pypdf.PdfReader(io.BytesIO(build_pdf(picture)), strict=True).pages[0]
    assert page["/Resources"]["/XObject"]["/Screen"].get_data() == encode_image(picture, ".jpg")


def test_write_pdf_adds_bookmarks_for_titled_pages():
    titles = ["0:00", None, "Résumé) \\ /JS (港 🙂"]
    reader = pypdf.PdfReader(io.BytesIO(build_pdf(*[load(make_color_blocks())] * 3, titles=titles)))
    bookmarks = [(item.title, reader.get_destination_page_number(item)) for item in reader.outline]
    assert bookmarks == [(titles[0], 0), (titles[2], 2)]


def test_write_pdf_holds_one_jpeg_in_memory(tmp_path):
    jpeg_path = tmp_path / "page.jpg"
    save(load(make_noise((600, 600, 3))), jpeg_path)
    tracemalloc.start()
    try:
        write_pdf(tmp_path / "a.pdf", [PdfPage(jpeg_path)] * 50)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 3 * jpeg_path.stat().st_size
    assert len(pypdf.PdfReader(tmp_path / "a.pdf").pages) == 50


def test_write_pdf_is_canceled_by_exception_in_progress(tmp_path):
    fractions = []

    def cancel_at_half(fraction):
        fractions.append(fraction)
        if fraction == 0.5:
            raise KeyboardInterrupt

    pages = [PdfPage(encode_image(load(make_color_blocks()), ".jpg"))] * 4
    with pytest.raises(KeyboardInterrupt):
        write_pdf(tmp_path / "a.pdf", pages, progress=cancel_at_half)
    assert fractions == [0.25, 0.5]
    assert not list(tmp_path.iterdir())


def test_write_pdf_rejects_empty_pages(tmp_path):
    with pytest.raises(InputError, match="pages"):
        write_pdf(tmp_path / "a.pdf", [])
