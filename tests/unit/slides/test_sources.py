"""The order and validation of inputs."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from PIL import ExifTags, Image

from scunwarp import InputError, NotFoundError
from scunwarp.slides.ordering import get_capture_order
from scunwarp.slides.sources import resolve_inputs


def write_photo(path, capture_time=None):
    exif = Image.Exif()
    if capture_time:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2026:03:04 {capture_time}"
    Image.new("RGB", (8, 8)).save(path, exif=exif)
    return path


def test_resolve_inputs_orders_photos_by_capture_time_if_all_have_one(tmp_path):
    expected = [write_photo(tmp_path / "IMG_9999.jpg", "10:00:00"), write_photo(tmp_path / "IMG_0001.jpg", "10:01:00")]
    assert resolve_inputs(tmp_path) == expected
    untimed = write_photo(tmp_path / "IMG_0500.jpg")
    assert resolve_inputs(tmp_path) == [expected[1], untimed, expected[0]]


def test_resolve_inputs_orders_twelve_hour_names_from_a_directory_or_a_glob(tmp_path):
    times = ["11.50.02\u202fAM", "12.10.45\u202fPM", "1.05.31\u202fPM"]
    expected = [write_photo(tmp_path / f"Screenshot 2026-03-04 at {time}.png") for time in times]
    assert resolve_inputs(tmp_path) == expected
    assert resolve_inputs(sorted(expected)) == expected


def test_resolve_inputs_keeps_an_explicit_order(tmp_path):
    paths = [write_photo(tmp_path / f"{name}.png") for name in "cab"]
    assert resolve_inputs(paths) == paths


def test_get_capture_order_compares_time_zones():
    noon = datetime(2026, 3, 4, 12, tzinfo=timezone.utc)
    earlier = datetime(2026, 3, 4, 13, tzinfo=timezone(timedelta(hours=2)))
    assert get_capture_order(["a", "b"], [noon, earlier]) == [1, 0]
    assert get_capture_order(["a", "b"], [noon.replace(tzinfo=None), earlier]) == [0, 1]


def test_resolve_inputs_rejects_invalid_sources(tmp_path):
    with pytest.raises(NotFoundError, match=r"missing\.mp4"):
        resolve_inputs(tmp_path / "missing.mp4")
    with pytest.raises(InputError, match="holds no videos or images"):
        resolve_inputs(tmp_path)
    with pytest.raises(InputError, match="`source` must be"):
        resolve_inputs(np.zeros((8, 8, 3), np.uint8))
