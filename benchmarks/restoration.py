"""What `unwarp` removes from simulated photos of screens, and what it keeps.

usage: python -m benchmarks.restoration
"""

from functools import partial

import cv2
import numpy as np
import torch

from benchmarks.common import compute_psnr, create_parser, load_validation_corpus, print_header, print_row
from scunwarp import Homography, Unwarper
from scunwarp.nn.restorer import Restorer
from scunwarp.render import SourceImage
from scunwarp.restoration.restorer import restore_image
from scunwarp.weights import load_network
from tests.helpers import fragile_content as content
from tests.helpers.example_images import SLIDE, compute_max_difference
from tests.helpers.screen_photos import photograph_screen

SCREEN_SIZE = 384, 256
SCREEN_COUNT = 8
INNER = np.s_[4:-4, 4:-4]
# The photo's pixels per screen pixel, and the lens blur in photo pixels.
VIEWS = [(0.5, 0.45), (0.5, 0.8), (0.7, 0.45), (1.05, 0.45), (1.3, 0.45), (1.3, 0.9), (1.95, 0.6), (3, 0.8)]


def restore_array(restorer, array):
    image = SourceImage(torch.from_numpy(array).permute(2, 0, 1))
    restored = restore_image(restorer, image, lambda _: None)
    return restored.pixels.permute(1, 2, 0).numpy()


def print_gains(unwarper, screens):
    restorer = load_network(Restorer).to(memory_format=torch.channels_last)
    print_header("zoom", "blur", "OpenCV", "`restore=False`", "restored first", "restored last", "default")
    for zoom, blur in VIEWS:
        rows = []
        for seed, screen in enumerate(screens):
            photo, corners, target = photograph_screen(screen, zoom, blur, seed=seed)
            unwarp = partial(unwarper.unwarp, screen=corners, size=SCREEN_SIZE)
            matrix = Homography.from_corners(corners, SCREEN_SIZE).matrix
            unrestored = unwarp(photo, restore=False)
            outputs = (
                cv2.warpPerspective(photo, matrix, SCREEN_SIZE, flags=cv2.INTER_CUBIC),
                unrestored,
                unwarp(restore_array(restorer, photo), restore=False),
                restore_array(restorer, unrestored),
                unwarp(photo),
            )
            rows.append([compute_psnr(output, target, INNER) for output in outputs])
        print_row(zoom, blur, *np.mean(rows, 0).tolist())


def print_retained_contrast(unwarper):
    columns = {
        "`restore=False`": (None, {"restore": False}),
        "default": (None, {}),
        "strong moiré, `restore=False`": (content.STRONG_MOIRE, {"restore": False}),
        "strong moiré, default": (content.STRONG_MOIRE, {}),
        "`tone=True`": (content.ROOM_LIGHT, {"tone": True}),
    }
    print_header("contrast kept", *columns)
    for name in content.FEATURES:
        print_row(
            name,
            *(
                content.measure_feature_contrast(unwarper, name, camera, **options)
                for camera, options in columns.values()
            ),
        )
    textures = (content.measure_texture_contrast(unwarper, camera, **options) for camera, options in columns.values())
    print_row("texture of a photograph", *textures)


def print_retained_colors(unwarper):
    print_header("with `tone=True`", "on the screen", "in the output")
    print_row("a screenshot: largest change", 0, compute_max_difference(unwarper.unwarp(SLIDE, tone=True), SLIDE))
    schemes = [("dark theme", content.DARK_THEME), *(("coloured background", s) for s in content.COLOR_SCHEMES)]
    for name, (background, foreground) in schemes:
        actual = content.measure_background_color(unwarper, background, foreground)
        print_row(f"{name}: RGB", background, tuple(actual.astype(int).tolist()))
    (mean, clipped), (expected_mean, expected_clipped) = content.measure_photograph_brightness(unwarper)
    print_row("only a photograph: mean level", round(expected_mean), round(mean))
    print_row("only a photograph: white pixels", f"{expected_clipped:.1%}", f"{clipped:.1%}")


if __name__ == "__main__":
    corpus = load_validation_corpus(create_parser(__doc__).parse_args().corpus)
    width, height = SCREEN_SIZE
    crops = [image[:height, :width] for kind in ("pages", "screenshots") for image in corpus.read_images(kind)]
    unwarper = Unwarper()
    print_gains(unwarper, [crop for crop in crops if crop.shape[:2] == (height, width)][:SCREEN_COUNT])
    print_retained_contrast(unwarper)
    print_retained_colors(unwarper)
