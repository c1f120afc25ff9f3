"""The quality of the bundled weights. After training new ones, run this module to regenerate the golden outputs."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter

from scunwarp import HomographyEstimator, Unwarper
from scunwarp.weights.resolution import BUNDLED_DIRECTORY
from tests.helpers.example_images import CHART, PHOTO, SLIDE, TEXT, compute_max_difference, compute_psnr, resize_image
from tests.helpers.scenes import apply_camera_degradation, compress_jpeg

GOLDEN = Path(__file__).with_name("golden")
UNWARPER = Unwarper(device="cpu")


def compute_sten_output():
    return Unwarper(device="cpu", exact=True).warp(
        PHOTO[330:400, 240:360], [[2.5, 0.3, 0], [-0.2, 2.4, 0], [0, 1e-3, 1]]
    )


def compute_finder_output():
    (first,) = HomographyEstimator(device="cpu", steps=0).trace(PHOTO, [[262, 160], [730, 135], [745, 470], [255, 410]])
    return first.predicted_corners


def test_sten_matches_the_golden_output():
    assert compute_max_difference(compute_sten_output(), np.array(Image.open(GOLDEN / "sten.png"))) <= 2


def test_finder_matches_the_golden_output():
    assert np.abs(compute_finder_output() - json.loads((GOLDEN / "finder.json").read_text())).max() < 0.3


def test_bundled_weights_fit_the_size_limit_and_have_model_cards():
    files = list(BUNDLED_DIRECTORY.glob("*.safetensors"))
    assert sum(file.stat().st_size for file in files) < 16e6
    assert [file.with_suffix(".md").exists() for file in files] == [True] * 4


def halve(image, method=Image.Resampling.BICUBIC):
    return resize_image(image, (144, 96), method)


# Each degradation, with the minimum gain over bicubic in dB.
DEGRADATIONS = {
    "x2": (halve, 6),
    "x4": (lambda image: resize_image(image, (72, 48)), 3),
    "x1.1": (lambda image: resize_image(image, (262, 175)), 0),
    "one axis": (lambda image: resize_image(image, (72, 192)), 0),
    "box": (lambda image: halve(image, Image.Resampling.BOX), 3),
    "bilinear": (lambda image: halve(image, Image.Resampling.BILINEAR), 4),
    "lanczos": (lambda image: halve(image, Image.Resampling.LANCZOS), 4),
    "nearest x2": (lambda image: halve(image, Image.Resampling.NEAREST), 0),
    "nearest x3": (lambda image: resize_image(image, (96, 64), Image.Resampling.NEAREST), 0),
    "opencv cubic": (lambda image: cv2.resize(image, (144, 96), interpolation=cv2.INTER_CUBIC), 0),
    "sharpened": (lambda image: np.array(Image.fromarray(halve(image)).filter(ImageFilter.UnsharpMask(1, 80, 0))), 0),
    "jpeg": (lambda image: compress_jpeg(halve(image), 50), 1),
    "camera": (lambda image: apply_camera_degradation(halve(image), np.random.default_rng(0)), 1),
}


@pytest.mark.parametrize("expected", [TEXT, CHART], ids=["text", "chart"])
@pytest.mark.parametrize("name", DEGRADATIONS)
def test_upscale_reaches_the_minimum_gain_over_bicubic(expected, name):
    degrade, min_gain = DEGRADATIONS[name]
    source = degrade(expected)
    bicubic = compute_psnr(resize_image(source, (288, 192)), expected)
    assert compute_psnr(UNWARPER.upscale(source, size=(288, 192)), expected) - bicubic > min_gain


def test_unwarp_rectifies_the_example_photo_more_sharply_than_opencv():
    estimate, expected = UNWARPER.estimator.estimate(PHOTO), 18 + 0.86 * SLIDE
    assert (estimate.kind, estimate.size) == ("screen", (1280, 720))
    bicubic = cv2.warpPerspective(PHOTO, estimate.homography.matrix, estimate.size, flags=cv2.INTER_CUBIC)
    interior = np.s_[8:-8, 8:-8]
    assert (
        compute_psnr(UNWARPER.unwarp(PHOTO)[interior], expected[interior])
        > compute_psnr(bicubic[interior], expected[interior]) + 2
    )


if __name__ == "__main__":
    GOLDEN.mkdir(exist_ok=True)
    Image.fromarray(compute_sten_output()).save(GOLDEN / "sten.png")
    (GOLDEN / "finder.json").write_text(json.dumps(compute_finder_output().round(2).tolist()) + "\n")
