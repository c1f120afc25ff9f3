"""The paper's Tables 1, 2 and 4 by its method: PSNR on RGB, in and out of scale, masked for warps.

usage: python benchmarks/tables.py [--screens DIRECTORY] [--photos DIRECTORY] [--model NAME]
"""

from pathlib import Path

import cv2
import numpy as np
from common import compute_psnr, create_parser, load_images, print_header, print_row, resize_image

from scunwarp import Homography, Unwarper
from scunwarp.geometry import get_image_corners

CROP_SIZE = 384
METHODS = "bicubic", "scunwarp", "scunwarp, matrix estimated"
WARPS = {"in scale": (0.35, 0.5), "out of scale": (0.125, 0.25)}  # the range of scale factors on each axis


def evaluate_upscaling(unwarper, images, scale):
    """Return the mean PSNR of bicubic and of scunwarp, on whole images less a border of `scale` pixels."""
    scores = []
    for image in images:
        height, width = (n // scale for n in image.shape[:2])
        expected = image[: height * scale, : width * scale]
        small, interior = resize_image(expected, (width, height)), np.s_[scale:-scale, scale:-scale]
        outputs = resize_image(small, expected.shape[1::-1]), unwarper.upscale(small, scale)
        scores.append([compute_psnr(output, expected, interior) for output in outputs])
    return np.mean(scores, 0)


def sample_warp(rng, size, scale_range):
    """Return a random projection, scaling, rotation and shear, translated so that the result starts at the origin."""
    projection, linear = np.eye(3), np.eye(2) + rng.uniform(-0.25, 0.25, (2, 2)) * (1 - np.eye(2))
    projection[2, :2] = rng.uniform(-0.3, 0.3, 2) / size
    linear = linear @ cv2.getRotationMatrix2D((0, 0), rng.normal(0, 5), 1)[:, :2] * rng.uniform(*scale_range, 2)
    warp = Homography(np.column_stack([linear, [0, 0]])) @ projection
    return Homography(np.column_stack([np.eye(2), -warp(get_image_corners(size)).min(0)])) @ warp


def evaluate_warps(unwarper, images, scale_range, estimate_matrix=False):
    """Return the mean PSNR of bicubic and of scunwarp on center crops, masked to where the warped input has pixels."""
    rng, scores = np.random.default_rng(0), []
    for image in images:
        top, left = (max(0, (n - CROP_SIZE) // 2) for n in image.shape[:2])
        expected = image[top : top + CROP_SIZE, left : left + CROP_SIZE]
        size = expected.shape[1::-1]
        warp = sample_warp(rng, np.array(size), scale_range)
        small_size = np.ceil(warp(get_image_corners(size)).max(0)).astype(int) + 1
        to_supersampled = (
            Homography.from_point_pairs(get_image_corners(small_size), get_image_corners(8 * small_size)) @ warp
        )
        supersampled = cv2.warpPerspective(
            expected, to_supersampled.matrix, 8 * small_size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        )
        small, inverse = resize_image(supersampled, tuple(small_size)), warp.inverse.matrix
        covered = cv2.warpPerspective(np.ones(size[::-1], np.uint8), warp.matrix, small_size, None, cv2.INTER_NEAREST)
        mask = cv2.warpPerspective(cv2.erode(covered, np.ones((3, 3))), inverse, size, None, cv2.INTER_NEAREST) > 0
        bicubic = cv2.warpPerspective(small, inverse, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
        outputs = [bicubic, unwarper.warp(small, inverse, size)]
        if estimate_matrix:  # the input is the warped crop on black, and only the output size is given
            supersampled = cv2.warpPerspective(expected, to_supersampled.matrix, 8 * small_size, None, cv2.INTER_CUBIC)
            framed = np.pad(resize_image(supersampled, tuple(small_size)), ((16, 16), (16, 16), (0, 0)))
            outputs.append(unwarper.unwarp(framed, size=size))
        scores.append([compute_psnr(output, expected, mask) for output in outputs])
    return np.mean(scores, 0)


def print_table(title, columns):
    print_header(title, *columns)
    for name, scores in zip(METHODS, zip(*columns.values(), strict=True), strict=False):
        print_row(name, *scores)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--screens", type=Path, help="such as SCI1K's test set")
    parser.add_argument("--photos", type=Path, help="such as Set5")
    parser.add_argument("--model", default="default")
    args = parser.parse_args()
    unwarper = Unwarper(args.model)
    screens = load_images(args.screens, args.corpus, "screenshots", "pages")
    photos = load_images(args.photos, args.corpus, "photos")
    print_table(
        f"Table 1, {len(screens)} screens", {f"×{n}": evaluate_upscaling(unwarper, screens, n) for n in range(2, 9)}
    )
    for title, images in ((f"Table 2, {len(screens)} screens", screens), (f"Table 4, {len(photos)} photos", photos)):
        print_table(
            title,
            {
                name: evaluate_warps(unwarper, images, scale_range, images is screens)
                for name, scale_range in WARPS.items()
            },
        )
