"""The mean and the worst gain over bicubic, for common ways of downsampling, editing and saving an image.

The worst gain ignores an image on which both RMS errors are under one 8-bit level. The exit status is 1 if any other
image loses more than 0.1 dB.

usage: python benchmarks/ordinary.py [--screens DIRECTORY] [--photos DIRECTORY] [--model NAME]
"""

import io
import sys
from pathlib import Path

import cv2
import numpy as np
from common import compute_psnr, create_parser, load_images, print_header, print_row, resize_image
from PIL import Image, ImageFilter

from scunwarp import Unwarper

CROP_SIZE = 384
INTERIOR = np.s_[4:-4, 4:-4]
ONE_LEVEL_PSNR = 20 * np.log10(255)
MAX_LOSS = 0.1  # dB
FILTERS = Image.Resampling


def divide_size(size, scale):
    return [round(length / scale) for length in size]


def make_pillow_resizer(scale, method=FILTERS.BICUBIC):
    return lambda image: image.resize(divide_size(image.size, scale), method)


def make_opencv_resizer(scale, method):
    return lambda image: cv2.resize(np.array(image), divide_size(image.size, scale), interpolation=method)


def make_codec(image_format, **options):
    def encode_and_decode(image):
        downsample_by_two(image).save(file := io.BytesIO(), image_format, **options)
        return Image.open(file).convert("RGB")

    return encode_and_decode


def downsample_by_two(image):
    return make_pillow_resizer(2)(image)


def halve_in_linear_light(image):
    light = cv2.resize((np.float32(image) / 255) ** 2.2, None, None, 0.5, 0.5, cv2.INTER_AREA)
    return np.uint8(255 * light ** (1 / 2.2) + 0.5)


def halve_and_add_noise(image):
    small = np.array(downsample_by_two(image))
    return np.uint8((small + np.random.default_rng(0).normal(0.5, 6, small.shape)).clip(0, 255))


DEGRADATIONS = {
    **{
        f"{name} ×2": make_pillow_resizer(2, FILTERS[name.upper()])
        for name in ("bicubic", "Lanczos", "bilinear", "box", "nearest")
    },
    "nearest ×3": make_pillow_resizer(3, FILTERS.NEAREST),
    "bicubic ×1.25": make_pillow_resizer(1.25),
    "box ×1.5": make_pillow_resizer(1.5, FILTERS.BOX),
    "OpenCV's default ×1.5": make_opencv_resizer(1.5, cv2.INTER_LINEAR),
    "OpenCV's default ×2.5": make_opencv_resizer(2.5, cv2.INTER_LINEAR),
    "OpenCV's cubic ×2": make_opencv_resizer(2, cv2.INTER_CUBIC),
    "box in linear light ×2": halve_in_linear_light,
    "×3, upsampled to ×2": lambda image: make_pillow_resizer(3)(image).resize(divide_size(image.size, 2)),
    "sharpened": lambda image: downsample_by_two(image).filter(ImageFilter.UnsharpMask(1, 80, 0)),
    "blurred": lambda image: downsample_by_two(image).filter(ImageFilter.GaussianBlur(1)),
    "noise": halve_and_add_noise,
    "JPEG 90": make_codec("JPEG", quality=90),
    "JPEG 20": make_codec("JPEG", quality=20),
    "WebP 75": make_codec("WEBP", quality=75),
    "AVIF 50": make_codec("AVIF", quality=50),
    "GIF": make_codec("GIF"),
}


def crop_image(image):
    """Return the top-left part, in a size that 2, 3 and 4 divide."""
    height, width = (min(CROP_SIZE, length // 12 * 12) for length in image.shape[:2])
    return image[:height, :width]


def make_degraded_pairs(images, degrade):
    return [(np.array(degrade(Image.fromarray(image))), image) for image in images]


def load_native_pairs(corpus_path, scale):
    """Return pages rendered at 1×, each with its rendering at 4× averaged down to `scale`."""
    lows, highs = (load_images(None, corpus_path, kind) for kind in ("native-low", "native-high"))
    return [
        (low, cv2.resize(high, None, fx=scale / 4, fy=scale / 4, interpolation=cv2.INTER_AREA))
        for low, high in zip(lows, highs, strict=True)
    ]


def measure_gains(unwarper, pairs):
    """Return the mean and the worst gain, in dB."""
    scores = []
    for source, expected in pairs:
        size = expected.shape[1::-1]
        outputs = resize_image(source, size), unwarper.upscale(source, size=size)
        scores.append([compute_psnr(output, expected, INTERIOR) for output in outputs])
    gains, is_visible = np.diff(scores)[:, 0], np.min(scores, 1) < ONE_LEVEL_PSNR
    return float(gains.mean()), float(min(gains[is_visible], default=0))


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--screens", type=Path)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    unwarper, worst_gains = Unwarper(arguments.model), []
    screens = [crop_image(image) for image in load_images(arguments.screens, arguments.corpus, "screenshots", "pages")]
    photos = [crop_image(image) for image in load_images(arguments.photos, arguments.corpus, "photos")]
    print_header("dB over bicubic", f"{len(screens)} screens", "worst", f"{len(photos)} photos", "worst")
    for name, degrade in DEGRADATIONS.items():
        results = [measure_gains(unwarper, make_degraded_pairs(images, degrade)) for images in (screens, photos)]
        print_row(name, *results[0], *results[1])
        worst_gains += [worst for _, worst in results]
    if not arguments.screens:
        print_header("dB over bicubic", "pages at native resolution", "worst")
        for scale in (2, 3, 4):
            mean, worst = measure_gains(unwarper, load_native_pairs(arguments.corpus, scale))
            print_row(f"×{scale}", mean, worst)
            worst_gains.append(worst)
    return int(min(worst_gains) < -MAX_LOSS)


if __name__ == "__main__":
    sys.exit(main())
