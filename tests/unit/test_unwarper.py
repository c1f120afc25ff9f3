"""The conventions, image types and errors of `Unwarper`'s methods."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from scunwarp import Estimate, Homography, ScunwarpError, Unwarper
from scunwarp.geometry import Lens, get_image_corners
from tests.helpers.example_images import CHART, PHOTO, TEXT, compute_max_difference, compute_psnr, resize_image

UNWARPER = Unwarper(device="cpu")
SMALL_IMAGE = resize_image(CHART, (72, 48))
PERSPECTIVE_MATRIX = np.array([[2.1, 0.2, 3], [-0.1, 2.3, 5], [0.001, -0.002, 1]])
SMOOTH_IMAGE = resize_image(np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8), (72, 60))

SIDE_LENGTHS = st.integers(1, 40)


@given(st.lists(st.floats(-8, 8), min_size=8, max_size=8), st.floats(0.7, 3))
def test_warp_matches_opencv_geometry(offsets, zoom):
    size = round(72 * zoom), round(60 * zoom)
    matrix = Homography.from_point_pairs(
        get_image_corners((72, 60)) * 0.6 + 13 + np.reshape(offsets, (4, 2)) / 2, get_image_corners(size)
    ).matrix
    expected = cv2.warpPerspective(SMOOTH_IMAGE, matrix, size, flags=cv2.INTER_CUBIC)
    assert compute_psnr(UNWARPER.warp(SMOOTH_IMAGE, matrix, size), expected) > 36  # half a pixel off gives 31


@pytest.mark.parametrize(
    "matrix",
    [
        -PERSPECTIVE_MATRIX,
        2 * PERSPECTIVE_MATRIX,
        PERSPECTIVE_MATRIX.tolist(),
        torch.tensor(PERSPECTIVE_MATRIX),
        Homography(PERSPECTIVE_MATRIX),
    ],
)
def test_warp_accepts_equivalent_matrices(matrix):
    assert np.array_equal(
        UNWARPER.warp(SMALL_IMAGE, matrix, (150, 120)), UNWARPER.warp(SMALL_IMAGE, PERSPECTIVE_MATRIX, (150, 120))
    )


def test_warp_defaults_to_the_bounding_box():
    assert np.array_equal(UNWARPER.warp(SMALL_IMAGE, [[2, 0, -90], [0, 2, 7.3]]), UNWARPER.upscale(SMALL_IMAGE, 2))
    assert np.array_equal(UNWARPER.warp(SMALL_IMAGE, [[0, 1, 0], [-1, 0, 0]]), np.rot90(SMALL_IMAGE))
    assert np.array_equal(UNWARPER.warp(SMALL_IMAGE, [[-1, 0, 0], [0, 1, 0]]), SMALL_IMAGE[:, ::-1])


@pytest.mark.parametrize("sign", [1, -1])
def test_warp_omits_the_side_past_the_horizon(sign):
    image = np.zeros((40, 40), np.uint8)
    image[:, :22], image[:, 22:] = 100, 200
    matrix = Homography([[1, 0, 150], [0, 1, 150]]) @ [[1, 0, 0], [0, 1, 0], [-1 / 20, 0, 1]]
    output = UNWARPER.warp(image, sign * matrix.matrix, (300, 300), fill=7)
    assert (output[:, :149] == 7).all()
    assert output[155, 155] == 100
    with pytest.raises(ScunwarpError, match="horizon"):
        UNWARPER.warp(image, matrix)


def test_warp_takes_fill_in_the_range_of_the_dtype():
    translation = [[1, 0, 30], [0, 1, 0]]
    assert UNWARPER.warp(SMALL_IMAGE, translation, (40, 9), fill=(1, 2, 3))[0, 29].tolist() == [1, 2, 3]
    assert UNWARPER.warp(SMALL_IMAGE.astype(np.uint16), translation, (40, 9), fill=40000)[0, 0].tolist() == [40000] * 3
    assert UNWARPER.warp(SMALL_IMAGE / 255, translation, (40, 9), fill=0.5)[0, 0].tolist() == [0.5] * 3
    opaque = np.dstack([SMALL_IMAGE, np.full((48, 72), 255, np.uint8)])
    assert UNWARPER.warp(opaque, translation, (40, 9))[0, 0].tolist() == [0, 0, 0, 0]
    assert UNWARPER.warp(opaque, translation, (40, 9), fill=(9, 9, 9))[0, 0].tolist() == [9, 9, 9, 255]


def test_remap_agrees_with_warp():
    grid = np.dstack(np.meshgrid(np.arange(150.0), np.arange(120.0)))
    points = Homography(PERSPECTIVE_MATRIX).inverse(grid)
    assert (
        compute_psnr(
            UNWARPER.remap(SMALL_IMAGE, points[..., 0], points[..., 1]),
            UNWARPER.warp(SMALL_IMAGE, PERSPECTIVE_MATRIX, (150, 120)),
        )
        > 50
    )


@pytest.mark.parametrize("invalid_coordinate", [-1, np.nan, np.inf, 1e30])
def test_remap_fills_only_invalid_coordinates(invalid_coordinate):
    x, y = np.meshgrid(np.arange(288.0), np.arange(192.0))
    x[37:101, 53:150] = y[37:101, 53:150] = invalid_coordinate
    expected = TEXT.copy()
    expected[37:101, 53:150] = 9
    assert np.array_equal(UNWARPER.remap(TEXT, x, y, fill=9), expected)


@given(SIDE_LENGTHS, SIDE_LENGTHS, st.floats(0.05, 5), st.floats(0.05, 5), st.tuples(*[st.integers(0, 255)] * 3))
def test_upscale_preserves_a_flat_color(width, height, x, y, color):
    output = UNWARPER.upscale(np.full((height, width, 3), color, np.uint8), (x, y))
    assert output.shape[:2] == (max(1, int(height * y + 0.5)), max(1, int(width * x + 0.5)))
    assert (output == color).all()


@given(SIDE_LENGTHS, SIDE_LENGTHS, st.sampled_from([(), (3,), (4,)]), st.sampled_from([np.uint8, np.uint16]))
def test_warp_with_the_identity_is_exact(width, height, channels, dtype):
    image = np.random.default_rng(0).integers(1, np.iinfo(dtype).max, (height, width, *channels), dtype)
    assert np.array_equal(UNWARPER.warp(image, np.eye(3)), image)


@given(
    SIDE_LENGTHS,
    SIDE_LENGTHS,
    st.sampled_from([(), (3,), (4,)]),
    st.sampled_from(["uint8", "uint16", "float32", "float64"]),
)
def test_upscale_preserves_layout_dtype_and_input(width, height, channels, dtype):
    image = np.random.default_rng(0).random((height, width, *channels))
    image = (image * (1 if "float" in dtype else np.iinfo(dtype).max)).astype(dtype)
    before, output = image.copy(), UNWARPER.upscale(image, 2)
    assert (output.shape, output.dtype) == ((2 * height, 2 * width, *channels), image.dtype)
    assert np.isfinite(output).all()
    assert np.array_equal(image, before)


def test_upscale_agrees_across_image_types():
    expected = UNWARPER.upscale(SMALL_IMAGE, 2)
    tensor = torch.from_numpy(SMALL_IMAGE).permute(2, 0, 1) / 255
    batch = UNWARPER.upscale(torch.stack([tensor.flip(2), tensor]).requires_grad_(), 2)
    assert np.array_equal(UNWARPER.upscale(Image.fromarray(SMALL_IMAGE), 2), expected)
    assert compute_psnr(255 * batch[1].numpy(), 255 * UNWARPER.upscale(tensor, 2).numpy()) > 55
    assert compute_max_difference(UNWARPER.upscale(tensor, 2).permute(1, 2, 0).numpy() * 255, expected) < 0.51
    assert compute_max_difference(UNWARPER.upscale(SMALL_IMAGE.astype(np.uint16) * 257, 2) / 257, expected) < 0.51
    assert not batch.is_inference()


def test_upscale_preserves_neutral_colors():
    image = resize_image(TEXT, (144, 96))[..., [1, 1, 1]]
    image[:, :10] = 200, 30, 30
    output = UNWARPER.upscale(image, 3)[:, 39:]
    assert (output == output[..., :1]).all()


@pytest.mark.parametrize("scale", [0.2, 0.6, 1.1, 3])
def test_upscale_ignores_colors_of_transparent_pixels(scale):
    image = np.full((40, 40, 4), (255, 0, 255, 0), np.uint8)
    image[9:31, 12:29] = 20, 160, 60, 255
    output = UNWARPER.upscale(image, scale)
    assert compute_max_difference(output[output[..., 3] > 8][:, :3], np.array([20, 160, 60])) <= 3
    assert output[0, 0, 3] == 0


def test_upscale_with_opaque_alpha_matches_rgb():
    opaque = np.dstack([SMALL_IMAGE, np.full((48, 72), 255, np.uint8)])
    assert compute_max_difference(UNWARPER.upscale(opaque, 2)[..., :3], UNWARPER.upscale(SMALL_IMAGE, 2)) <= 1


def test_encode_runs_the_encoder_once():
    unwarper, image, calls = Unwarper(device="cpu"), SMALL_IMAGE.copy(), []
    encoded = unwarper.encode(image)
    image[:] = 0
    unwarper._sten.network.encoder.register_forward_hook(lambda *_: calls.append(1))
    assert np.array_equal(encoded.upscale(2), UNWARPER.upscale(SMALL_IMAGE, 2))
    assert np.array_equal(encoded.warp(PERSPECTIVE_MATRIX), UNWARPER.warp(SMALL_IMAGE, PERSPECTIVE_MATRIX))
    assert len(calls) == 1


@given(st.permutations(range(4)))
def test_unwarp_accepts_corners_in_any_order(order):
    corners = np.array([[8, 4], [60, 7], [66, 44], [3, 40]])
    expected = UNWARPER.unwarp(SMALL_IMAGE, corners, size=(90, 60))
    assert np.array_equal(UNWARPER.unwarp(SMALL_IMAGE, corners[list(order)], size=(90, 60)), expected)


def test_unwarp_maps_corners_to_the_output_corners():
    corners, options = get_image_corners((200, 100)), {"size": (200, 100), "restore": False}
    assert np.array_equal(UNWARPER.unwarp(TEXT, corners + 20, **options), TEXT[20:120, 20:220])
    overhanging = UNWARPER.unwarp(TEXT, corners - 20, **options)
    assert not overhanging[:20].any()
    assert np.array_equal(overhanging[20:, 20:], TEXT[:80, :180])


def test_unwarp_takes_corners_for_each_image_of_a_batch():
    batch = torch.from_numpy(np.stack([TEXT, CHART])).permute(0, 3, 1, 2) / 255
    corners = torch.tensor(np.stack([get_image_corners((60, 40)) + 9, get_image_corners((200, 150)) + 20]))
    fractions = []
    output = UNWARPER.unwarp(batch, corners, size=(90, 60), progress=fractions.append)
    for image, image_corners, actual in zip(batch, corners, output, strict=True):
        assert torch.equal(actual, UNWARPER.unwarp(image, image_corners, size=(90, 60)))
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_unwarp_uses_a_known_aspect_ratio():
    height, width = UNWARPER.unwarp(SMALL_IMAGE, get_image_corners((40, 30)) + 5, aspect=2.5).shape[:2]
    assert width / height == pytest.approx(2.5, abs=0.01)


@pytest.mark.parametrize(("size", "expected"), [((100, 60), False), ((200, 120), False), ((300, 180), True)])
def test_unwarp_runs_sten_only_to_enlarge(size, expected):
    unwarper, calls = Unwarper(device="cpu"), []
    unwarper._sten.network.encoder.register_forward_hook(lambda *_: calls.append(1))
    unwarper.unwarp(PHOTO, get_image_corners((200, 120)) + 300, size=size)
    assert bool(calls) == expected


def test_unwarp_stays_aligned_when_downsampling():
    large, corners = resize_image(TEXT, (1152, 768)), get_image_corners((800, 400)) + 80
    assert (
        compute_psnr(UNWARPER.unwarp(large, corners, size=(200, 100)), resize_image(large, (288, 192))[20:120, 20:220])
        > 28
    )


def test_unwarp_removes_the_lens_of_an_estimate():
    lens, corners = Lens((144, 96), 170, -0.12), get_image_corners((288, 192))
    ideal = lens.undistort(*np.meshgrid(np.arange(288.0), np.arange(192.0)))
    distorted = cv2.remap(TEXT, *np.float32(ideal), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    distorted_corners = np.column_stack(lens.distort(*corners.T))
    rectified = UNWARPER.unwarp(
        distorted, Estimate.from_corners(distorted_corners, (288, 192), None, lens=lens), size=(288, 192)
    )
    assert (
        compute_psnr(rectified, TEXT)
        > compute_psnr(UNWARPER.unwarp(distorted, distorted_corners, size=(288, 192)), TEXT) + 10
    )


def test_unwarp_multiplies_the_default_size_by_scale():
    estimate = Estimate.from_corners(get_image_corners((40, 30)) + 5, (72, 48), None)
    assert UNWARPER.unwarp(SMALL_IMAGE, estimate).shape[1::-1] == estimate.size
    assert UNWARPER.unwarp(SMALL_IMAGE, estimate, scale=2).shape[1] == 2 * estimate.size[0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: UNWARPER.upscale(SMALL_IMAGE), "`scale` and `size` is required"),
        (lambda: UNWARPER.upscale(SMALL_IMAGE, 2, size=(9, 9)), "not both"),
        (lambda: UNWARPER.upscale(SMALL_IMAGE, 0), "above zero"),
        (lambda: UNWARPER.upscale(SMALL_IMAGE, (1, 2, 3)), "each axis"),
        (lambda: UNWARPER.upscale(SMALL_IMAGE, np.nan), "finite"),
        (lambda: UNWARPER.upscale(SMALL_IMAGE, 1e300), "limit"),
        (lambda: UNWARPER.warp(SMALL_IMAGE, np.ones((3, 3))), "singular"),
        (lambda: UNWARPER.warp(SMALL_IMAGE, np.diag([1e4, 1e4, 1])), "limit"),
        (lambda: UNWARPER.warp(SMALL_IMAGE, PERSPECTIVE_MATRIX, fill=256), "fill"),
        (lambda: UNWARPER.warp(SMALL_IMAGE / 255, PERSPECTIVE_MATRIX, fill=255), "fill"),
        (lambda: UNWARPER.remap(SMALL_IMAGE, np.ones((3, 3)), np.ones((3, 4))), "shapes"),
        (lambda: UNWARPER.remap(SMALL_IMAGE, "x", "y"), "numbers"),
        (lambda: UNWARPER.unwarp(SMALL_IMAGE, [[0, 0], [1, 1], [2, 2], [0, 9]]), "collinear"),
        (lambda: UNWARPER.unwarp(PHOTO, Estimate.create_identity((9, 9), 1)), "this photo"),
        (lambda: UNWARPER.unwarp(TEXT, get_image_corners((50, 50)) + 900), "enclose no part"),
        (lambda: UNWARPER.unwarp(TEXT, np.ones((2, 4, 2))), "1×4×2"),
        (lambda: UNWARPER.unwarp(TEXT, size=(9, 9), aspect=1), "mutually exclusive"),
        (lambda: Unwarper(device="abacus").upscale(SMALL_IMAGE, 2), "device"),
        (lambda: Unwarper("missing.safetensors").warp(SMALL_IMAGE, np.eye(3)), "no checkpoint"),
    ],
)
def test_unwarper_errors_name_their_cause(call, cause):
    with pytest.raises(ScunwarpError, match=cause):
        call()
