"""The web page, used through Chromium. All tests share one browser and one loopback server."""

import io
import re

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from scunwarp.errors import LimitError
from tests.helpers.browser import (
    CHROMIUM,
    CHROMIUM_FLAGS,
    click_button,
    download_file,
    drag_corner,
    drop_files,
    expect_pages,
    get_corners,
    read_pixels,
    swipe,
    to_viewport_point,
    wait_for_idle,
)
from tests.helpers.scenes import make_camera_matrix, render_clutter, render_page, render_scene
from tests.helpers.web import (
    CONFIDENT,
    CORNERS,
    SECOND_CORNERS,
    TIMEOUT_SECONDS,
    TWO_SCREENS,
    UNCERTAIN,
    PausableUnwarper,
    encode_photo,
    poll_until,
    start_server,
)

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="requires Chromium")]

DESKTOP = {"viewport": {"width": 1100, "height": 760}}
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
RED, GREEN, BLUE = (250, 60, 60), (60, 250, 60), (60, 60, 250)


@pytest.fixture(scope="module")
def unwarper():
    return PausableUnwarper()


@pytest.fixture(scope="module")
def url(unwarper):
    with start_server(unwarper) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(request, browser, url, unwarper):
    """An empty page. The test fails if it raises a script error or requests anything from another origin."""
    page = browser.new_page(**getattr(request, "param", DESKTOP))
    page.set_default_timeout(TIMEOUT_SECONDS * 1000)
    requested_urls, errors = [], []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(url)
    expect(page.get_by_role("button", name="Choose photos")).to_be_visible()
    yield page
    page.close()
    unwarper.reset()
    assert [other for other in requested_urls if other.startswith("http") and not other.startswith(url)] == []
    assert errors == []


@pytest.fixture
def write_photo(tmp_path):
    def write(name="talk.png", *arguments, **options):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode_photo(*arguments, **options))
        return tmp_path / name

    return write


@pytest.fixture
def photo(page, write_photo):
    """The path of a photo that the page has finished rendering."""
    path = write_photo()
    drop_files(page, path)
    wait_for_idle(page)
    return path


def assert_download_matches(download, unwarper, path, corners, **options):
    expected = unwarper.reference.unwarp(np.asarray(Image.open(path)), corners, **options)
    np.testing.assert_allclose(read_pixels(download), expected, atol=1)


def get_dominant_channels(pdf_path):
    """Return the index of each PDF page's brightest color channel."""
    images = (pdf_page.render(scale=0.05).to_pil().convert("RGB") for pdf_page in pypdfium2.PdfDocument(pdf_path))
    return [int(np.mean(image, axis=(0, 1)).argmax()) for image in images]


def test_page_finds_screen_and_downloads_library_result(page, unwarper, tmp_path, monkeypatch):
    monkeypatch.setattr(unwarper, "estimator", unwarper.reference.estimator)
    rng, size = np.random.default_rng(0), (320, 240)
    matrix = make_camera_matrix((400, 300), size, (8, 20, 3), 0.5, 400)
    scene = render_scene(render_page(rng, (400, 300)), render_clutter(rng, size), matrix)
    Image.fromarray(scene.photo).save(tmp_path / "talk.png")

    with page.expect_file_chooser() as chooser:
        click_button(page, "Choose photos")
    chooser.value.set_files(tmp_path / "talk.png")
    download = download_file(page, "PNG")
    monkeypatch.undo()

    np.testing.assert_allclose(get_corners(page), scene.corners, atol=2)
    assert download.suggested_filename == "talk-screen.png"
    assert_download_matches(download, unwarper, tmp_path / "talk.png", None)
    for image_id in ("#bicubic", "#result"):
        expect(page.locator(image_id)).to_have_js_property("naturalWidth", read_pixels(download).shape[1])


def test_drop_adds_every_file_and_appends_later_drops(page, write_photo):
    drop_files(page, *(write_photo(f"IMG_{number}.png") for number in (10, 9, 2, 1, 11)))
    drop_files(page, write_photo("IMG_0.png"))
    wait_for_idle(page)
    expect_pages(page, *(f"IMG_{number}.png" for number in (1, 2, 9, 10, 11, 0)))
    expect(page.locator("#strip [data-status=complete]")).to_have_count(6)


def test_drop_of_directory_orders_by_capture_time_and_skips_hidden_files(page, write_photo, tmp_path):
    write_photo("talk/a.png", capture_time="2024:05:01 10:30:00")
    write_photo("talk/b.png", capture_time="2024:05:01 10:00:00")
    (tmp_path / "talk" / ".DS_Store").write_text("metadata")
    drop_files(page, tmp_path / "talk")
    wait_for_idle(page)
    expect_pages(page, "b.png", "a.png")
    expect(page.locator("#errors")).to_be_hidden()


def test_drop_reports_each_unusable_file_and_keeps_the_others(page, write_photo, tmp_path):
    (tmp_path / "text.jpg").write_text("<html>")
    (tmp_path / "recording.mp4").write_text("video")
    with (tmp_path / "large.jpg").open("wb") as file:
        file.truncate(100 * 2**20 + 1)
    drop_files(page, write_photo(), *(tmp_path / name for name in ("text.jpg", "recording.mp4", "large.jpg")))
    expected = ["large.jpg: .*100 MB", "recording.mp4: .*scunwarp slides", "text.jpg: .*not an image"]
    expect(page.locator("#errors li")).to_have_text(list(map(re.compile, expected)))
    expect_pages(page, "talk.png")


def test_file_names_are_displayed_as_text(page, write_photo, tmp_path):
    name = "<img src=x onerror=alert(1)> &amp; 講演"
    (tmp_path / f"{name}.jpg").write_text("not an image")
    drop_files(page, write_photo(f"{name}.png"), tmp_path / f"{name}.jpg")
    expect(page.locator("#errors")).to_contain_text(f"{name}.jpg: ")
    expect(page.locator("#photo-name")).to_have_text(f"{name}.png")
    expect_pages(page, f"{name}.png")
    assert download_file(page, "PNG").suggested_filename.endswith("&amp; 講演-screen.png")


def test_strip_marks_uncertain_pages_until_confirmed_or_edited(page, write_photo):
    drop_files(page, write_photo("a.png"), write_photo("b.png", UNCERTAIN), write_photo("c.png", UNCERTAIN))
    wait_for_idle(page)
    expect(page.locator("#strip .badge")).to_have_text(["", "Check", "Check"])
    click_button(page, "2 to check")
    expect(page.locator("#status")).to_contain_text("Unsure")
    click_button(page, "Looks right")
    click_button(page, "1 to check")
    expect(page.locator("#photo-name")).to_have_text("c.png")
    drag_corner(page, 0, (10, 10))
    expect(page.locator("#strip .badge")).to_have_text(["", "", ""])


def test_pdf_follows_removal_reordering_and_undo(page, write_photo):
    colors = {"red.png": RED, "red2.png": RED, "z-blue.png": BLUE, "z-green.png": GREEN}
    drop_files(page, *(write_photo(name, CONFIDENT, color) for name, color in colors.items()))
    wait_for_idle(page)
    click_button(page, "Remove page")
    click_button(page, "Remove page")
    click_button(page, "Undo")
    click_button(page, "Move right")
    expect_pages(page, "z-blue.png", "red2.png", "z-green.png")
    download = download_file(page, "PDF")
    assert download.suggested_filename == "z-blue-slides.pdf"
    assert get_dominant_channels(download.path()) == [2, 0, 1]


def test_search_and_render_show_progress(page, unwarper, write_photo):
    unwarper.estimator.unpaused.clear()
    unwarper.unpaused.clear()
    drop_files(page, write_photo())
    expect(page.locator("#activity")).to_have_text("Finding the screen, page 1 of 1")
    expect(page.locator("#progress")).to_be_visible()
    expect(page.locator("#editor image")).to_be_visible()
    unwarper.estimator.unpaused.set()
    expect(page.locator("#progress")).to_have_attribute("value", "0.5")
    expect(page.locator("#bicubic")).to_be_visible()


def test_corner_edits_during_render_are_kept_and_cancel_it(page, unwarper, photo):
    unwarper.unpaused.clear()
    targets = [(10, 10), (110, 8), (112, 80), (8, 78)]
    for corner_index, target in enumerate(targets):
        drag_corner(page, corner_index, target)
        poll_until(lambda: unwarper.started_count == corner_index + 2)  # noqa: B023
    assert unwarper.cancelled_count == 3
    unwarper.unpaused.set()
    wait_for_idle(page)
    np.testing.assert_allclose(get_corners(page), targets, atol=0.5)
    assert_download_matches(download_file(page, "PNG"), unwarper, photo, get_corners(page))


def test_drag_survives_reply_that_arrives_before_release(page, unwarper, photo):
    unwarper.unpaused.clear()
    drag_corner(page, 0, (10, 10))
    drag_corner(page, 2, (112, 80), release=False)
    unwarper.unpaused.set()
    wait_for_idle(page)
    expect(page.locator("#magnifier")).to_be_visible()
    page.mouse.up()
    np.testing.assert_allclose(get_corners(page), [(10, 10), CORNERS[1], (112, 80), CORNERS[3]], atol=0.5)


def test_arrow_keys_move_one_pixel_for_each_press(page, photo):
    corner = page.get_by_label("Bottom-right corner")
    for press_index in range(10):
        corner.press("ArrowLeft")
        if press_index % 4 == 0:
            wait_for_idle(page)
    corner.press("Shift+ArrowDown")
    wait_for_idle(page)
    np.testing.assert_array_equal(get_corners(page) - CORNERS, [(0, 0), (0, 0), (-10, 10), (0, 0)])
    page.keyboard.press("Control+z")
    np.testing.assert_array_equal(get_corners(page), CORNERS)


@pytest.mark.parametrize("change", ["corner", "screen", "photo", "tone", "restore", "aspect"])
def test_download_during_render_waits_for_current_state(page, unwarper, write_photo, change):
    path, options = write_photo("a.png", TWO_SCREENS), {}
    drop_files(page, path)
    wait_for_idle(page)
    unwarper.unpaused.clear()
    if change == "corner":
        drag_corner(page, 0, (10, 10))
    elif change == "screen":
        click_button(page, "Screen 2")
    elif change == "photo":
        drop_files(page, path := write_photo("b.png", CONFIDENT, RED))
    elif change == "aspect":
        page.get_by_label("Aspect ratio").select_option("16:10")
        options = {"aspect": 16 / 10}
    else:
        page.locator(f"[name={change}]").click()
        options = {change: change == "tone"}
    expect(page.locator("#result")).to_be_hidden()

    with page.expect_download() as download:
        click_button(page, "Download PNG")
        expect(page.locator("#progress")).to_have_attribute("value", "0.5")
        unwarper.unpaused.set()
    assert_download_matches(download.value, unwarper, path, get_corners(page), **options)


def test_pdf_includes_edit_made_while_it_is_prepared(page, unwarper, write_photo):
    unwarper.unpaused.clear()
    drop_files(page, write_photo("a.png", CONFIDENT, RED), write_photo("b.png", CONFIDENT, GREEN))
    with page.expect_download() as download:
        click_button(page, "Download PDF")
        click_button(page, "Remove page")
        unwarper.unpaused.set()
    assert get_dominant_channels(download.value.path()) == [1]


def test_pdf_is_refused_while_a_page_has_failed(page, unwarper, photo):
    unwarper.error = LimitError("The output is too large.")
    click_button(page, "Rotate")
    expect(page.locator("#result-status")).to_have_text("The output is too large.")
    expect(page.locator("#strip .badge")).to_have_text("Failed")
    click_button(page, "Download PDF")
    expect(page.locator("#errors")).to_contain_text("The PDF was not saved. Page 1 failed.")
    unwarper.error = None
    click_button(page, "Try again")
    assert len(pypdfium2.PdfDocument(download_file(page, "PDF").path())) == 1


@pytest.mark.parametrize("page", [PHONE], indirect=True, ids=["phone"])
def test_touch_drag_follows_finger_without_scrolling(page, photo):
    assert page.get_by_label("Top-left corner").bounding_box()["width"] >= 44
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert page.evaluate("document.documentElement.scrollHeight") > PHONE["viewport"]["height"]
    swipe(page, to_viewport_point(page, CORNERS[2]), to_viewport_point(page, (90, 40)))
    expect(page.locator("#status")).to_have_text("Using your corners.")
    np.testing.assert_allclose(get_corners(page)[2], (90, 40), atol=0.5)
    assert page.evaluate("scrollY") == 0


@pytest.mark.parametrize("target", [(80, 55), (110, 40)], ids=["concave", "crossed"])
def test_nonconvex_outline_is_reverted(page, photo, target):
    drag_corner(page, 0, target)
    expect(page.locator("#status")).to_contain_text("must be convex")
    np.testing.assert_array_equal(get_corners(page), CORNERS)
    expect(page.get_by_role("button", name="Reset corners")).to_be_disabled()


def test_screens_keep_their_own_edits_and_file_names(page, write_photo):
    drop_files(page, write_photo("talk.png", TWO_SCREENS))
    expect(page.locator("#strip .badge")).to_have_text("2 screens")
    drag_corner(page, 0, (10, 10))
    edited_corners = get_corners(page)
    click_button(page, "Screen 2")
    np.testing.assert_array_equal(get_corners(page), SECOND_CORNERS)
    assert download_file(page, "PNG").suggested_filename == "talk-screen-2.png"
    click_button(page, "Screen 1")
    np.testing.assert_array_equal(get_corners(page), edited_corners)
    assert download_file(page, "PNG").suggested_filename == "talk-screen.png"
    click_button(page, "Reset corners")
    np.testing.assert_array_equal(get_corners(page), CORNERS)

    click_button(page, "Add a screen")
    np.testing.assert_array_equal(get_corners(page), SECOND_CORNERS)
    click_button(page, "Add a screen")
    expect(page.locator("#status")).to_contain_text("onto the other screen")
    assert len(pypdfium2.PdfDocument(download_file(page, "PDF").path())) == 3


def test_reload_restores_talk_without_browser_storage(page, unwarper, photo):
    with page.expect_response(lambda response: '"corners"' in (response.request.post_data or "")):
        drag_corner(page, 0, (10, 10))
    edited_corners = get_corners(page)
    wait_for_idle(page)
    page.reload()
    wait_for_idle(page)
    np.testing.assert_array_equal(get_corners(page), edited_corners)
    assert unwarper.started_count == 2
    assert page.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
    assert page.evaluate("sessionStorage.length") == 0


def test_start_over_deletes_photos_from_server(page, url, photo):
    preview_url = url + page.locator("#editor image").get_attribute("href")
    assert Image.open(io.BytesIO(page.request.get(preview_url).body())).width == CONFIDENT
    click_button(page, "Start over")
    expect(page.get_by_role("button", name="Choose photos")).to_be_visible()
    assert page.request.get(preview_url).status == 404


def test_lost_connection_keeps_edits_until_retry(page, unwarper, photo):
    page.context.set_offline(True)
    drag_corner(page, 0, (10, 10))
    expect(page.get_by_text("The server does not answer")).to_be_visible()
    page.context.set_offline(False)
    click_button(page, "Retry")
    np.testing.assert_allclose(get_corners(page)[0], (10, 10), atol=0.5)
    assert_download_matches(download_file(page, "PNG"), unwarper, photo, get_corners(page))
