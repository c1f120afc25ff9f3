"""Rendering and exporting, without HTTP."""

import shutil
from concurrent.futures import CancelledError
from uuid import uuid4

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageFont

from scunwarp import Estimate
from scunwarp.errors import GeometryError, ImageError, NotFoundError
from scunwarp.images import load
from scunwarp.web.jobs import Job
from scunwarp.web.schemas import ExportRequest, RenderRequest
from scunwarp.web.session import Session
from tests.helpers.example_images import compute_psnr
from tests.helpers.image_fixtures import encode_with_pillow
from tests.helpers.web import CORNERS, DISTORTED, PausableUnwarper, encode_photo, make_estimate

PHOTO_ID = uuid4()


@pytest.fixture
def unwarper():
    return PausableUnwarper()


@pytest.fixture
def session(unwarper):
    session = Session(unwarper)
    session.add_photo(PHOTO_ID, encode_photo(DISTORTED))
    return session


def render_page(session, **options):
    return session.render_page(RenderRequest(photo_id=PHOTO_ID, **options), Job())


def read_pixels(session, result, name="result.png"):
    return load(session.files.read(result.id, name)).to_array()


def test_add_photo_rejects_animation(session):
    first, second = (Image.new("L", (8, 8), level) for level in (0, 255))
    with pytest.raises(ImageError, match="several frames"):
        session.add_photo(uuid4(), encode_with_pillow(first, "GIF", save_all=True, append_images=[second]))


def test_render_page_keeps_lens_after_corner_edit(session, unwarper):
    corners = CORNERS + np.array([(1, 0), (0, 0), (0, 0), (0, 0)])
    photo = load(encode_photo(DISTORTED)).to_array()
    expected = unwarper.reference.unwarp(photo, make_estimate(DISTORTED, corners))
    np.testing.assert_array_equal(read_pixels(session, render_page(session, corners=corners.tolist())), expected)


def test_render_page_aligns_bicubic_preview_with_result(session):
    result = render_page(session, rotation=90, aspect=3 / 4, restore=False)
    assert compute_psnr(read_pixels(session, result, "bicubic.jpg"), read_pixels(session, result)) > 30


def test_render_page_rotates_clockwise(session):
    upright = read_pixels(session, render_page(session))
    np.testing.assert_array_equal(read_pixels(session, render_page(session, rotation=90)), np.rot90(upright, -1))


@pytest.mark.parametrize("rotation", [0, 90])
def test_render_page_applies_aspect_after_rotation(session, rotation):
    height, width, _ = read_pixels(session, render_page(session, rotation=rotation, aspect=16 / 9)).shape
    assert width / height == pytest.approx(16 / 9, abs=0.01)


def test_render_page_stores_one_result_for_each_screen(session, unwarper):
    first = render_page(session)
    assert render_page(session) == first
    assert unwarper.started_count == 1
    render_page(session, rotation=180)
    with pytest.raises(NotFoundError):
        read_pixels(session, first)


def test_render_page_does_not_reuse_cancelled_render(session):
    job = Job()
    job.cancelled = True
    with pytest.raises(CancelledError):
        session.render_page(RenderRequest(photo_id=PHOTO_ID), job)
    result = render_page(session)
    assert read_pixels(session, result).shape[1::-1] == result.size


def test_render_page_rejects_concave_corners(session):
    with pytest.raises(GeometryError, match="convex"):
        render_page(session, corners=[(80, 55), *CORNERS[1:].tolist()])


@pytest.mark.skipif(not shutil.which("tesseract"), reason="requires Tesseract")
@pytest.mark.parametrize(("ocr_language", "expected_words"), [("eng", ["Quarterly", "results"]), (None, [])])
def test_export_file_adds_text_layer_on_request(unwarper, ocr_language, expected_words):
    slide = Image.new("RGB", (400, 200), "white")
    ImageDraw.Draw(slide).text((30, 70), "Quarterly results", "black", ImageFont.load_default(40))
    unwarper.estimator.estimate_all = lambda picture: [Estimate.create_identity(picture.size, 1)]
    session = Session(unwarper)
    session.add_photo(PHOTO_ID, encode_with_pillow(np.asarray(slide), "PNG"))
    request = ExportRequest(format="pdf", pages=[RenderRequest(photo_id=PHOTO_ID)], ocr_language=ocr_language)
    file = session.export_file(request, Job())
    [pdf_page] = pypdfium2.PdfDocument(session.files.read(file.id, file.name))
    assert pdf_page.get_textpage().get_text_range().split() == expected_words
