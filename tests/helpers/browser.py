"""User input for the web page, sent through Chromium's input pipeline instead of as synthetic DOM events."""

import shutil

import numpy as np
from playwright.sync_api import expect

from scunwarp.images import load

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def drop_files(page, *paths):
    """Drop files or directories on the middle of the viewport, as a file manager does."""
    devtools = page.context.new_cdp_session(page)
    position = {"x": page.viewport_size["width"] / 2, "y": page.viewport_size["height"] / 2}
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for event_type in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": event_type, "data": data, **position})


def click_button(page, name):
    page.get_by_role("button", name=name).click()


def get_corners(page):
    """Return the outline as drawn, 4×2, in photo pixels."""
    points = page.locator("#editor polygon").get_attribute("points")
    return np.array([point.split(",") for point in points.split()], float)


def to_viewport_point(page, point):
    """Convert photo pixels to CSS pixels, from the position of the displayed photo."""
    image = page.locator("#editor image")
    box = image.bounding_box()
    scale = box["width"] / float(image.get_attribute("width"))
    return (np.add(point, 0.5) * scale + (box["x"], box["y"])).tolist()


def drag_corner(page, corner_index, target, release=True):
    """Drag a corner with the mouse to `target`, in photo pixels."""
    page.locator("#editor circle").nth(corner_index).hover()
    page.mouse.down()
    page.mouse.move(*to_viewport_point(page, target), steps=3)
    if release:
        page.mouse.up()


def swipe(page, start, end, step_count=10):
    """Move one finger between two points, in CSS pixels."""
    devtools = page.context.new_cdp_session(page)
    for index, (x, y) in enumerate(np.linspace(start, end, step_count + 1).tolist()):
        event_type = "touchMove" if index else "touchStart"
        devtools.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [{"x": x, "y": y}]})
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def wait_for_idle(page):
    """Wait until every page is uploaded, sorted and rendered."""
    expect(page.locator("#workspace")).to_be_visible()
    expect(page.locator("#progress")).to_be_hidden()


def expect_pages(page, *names):
    expect(page.locator("#strip .caption")).to_have_text([f"{index} {name}" for index, name in enumerate(names, 1)])


def download_file(page, format_name):
    with page.expect_download() as download:
        click_button(page, f"Download {format_name}")
    return download.value


def read_pixels(download):
    return load(download.path()).to_array()
