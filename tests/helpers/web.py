"""An in-process web server whose searches and renders a test can pause, and small photos for it."""

import io
import socket
import threading
import time
from concurrent.futures import CancelledError
from contextlib import contextmanager

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from scunwarp import Estimate, Unwarper
from scunwarp.geometry import Lens
from scunwarp.web.server import create_server

TIMEOUT_SECONDS = 60
POLL_SECONDS = 0.01
PHOTO_HEIGHT = 90
CORNERS = np.array([[22.0, 18], [98, 14], [101, 70], [19, 66]])
SECOND_CORNERS = np.array([[70.0, 40], [110, 42], [108, 80], [72, 78]])
LENS = Lens((60, 45), 75, -0.08)

# `StubEstimator` identifies a photo by its width.
CONFIDENT, UNCERTAIN, TWO_SCREENS, DISTORTED = 120, 121, 122, 123


def encode_photo(width=CONFIDENT, color=(200, 200, 200), capture_time=None):
    """Return a PNG of seeded random blocks, tinted by `color`."""
    blocks = np.random.default_rng(0).uniform(0.5, 1, (9, 12, 1)) * color
    image = Image.fromarray(blocks.astype(np.uint8)).resize((width, PHOTO_HEIGHT), Image.Resampling.NEAREST)
    exif = Image.Exif()
    if capture_time:
        exif[IFD.Exif] = {Base.DateTimeOriginal: capture_time}
    file = io.BytesIO()
    image.save(file, "PNG", exif=exif)
    return file.getvalue()


def make_estimate(width=CONFIDENT, corners=CORNERS):
    confidence = 0.3 if width == UNCERTAIN else 0.99
    lens = LENS if width == DISTORTED else None
    return Estimate.from_corners(np.asarray(corners), (width, PHOTO_HEIGHT), None, confidence=confidence, lens=lens)


class StubEstimator:
    """Returns fixed estimates, and blocks while `unpaused` is cleared."""

    def __init__(self):
        self.unpaused = threading.Event()
        self.unpaused.set()

    def estimate_all(self, picture):
        assert self.unpaused.wait(TIMEOUT_SECONDS)
        width = picture.size[0]
        return [make_estimate(width), *([make_estimate(width, SECOND_CORNERS)] if width == TWO_SCREENS else [])]


class PausableUnwarper:
    """Renders with the bundled weights, but stays at 50 % while `unpaused` is cleared."""

    def __init__(self):
        self.reference = Unwarper()
        self.estimator = StubEstimator()
        self.unpaused = threading.Event()
        self.reset()

    def reset(self):
        self.started_count = self.cancelled_count = 0
        self.error = None
        self.unpaused.set()
        self.estimator.unpaused.set()

    def unwarp(self, *arguments, progress, **options):
        self.started_count += 1
        try:
            while not self.unpaused.wait(POLL_SECONDS):
                progress(0.5)
        except CancelledError:
            self.cancelled_count += 1
            raise
        if self.error:
            raise self.error
        return self.reference.unwarp(*arguments, progress=progress, **options)


@contextmanager
def start_server(unwarper):
    """Serve on a free loopback port from a thread, and yield the URL."""
    server = create_server(unwarper)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


def poll_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(POLL_SECONDS)
