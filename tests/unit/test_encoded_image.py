"""Batches with a matrix for each image, progress callbacks, and pickling."""

import pickle

import numpy as np
import pytest
import torch

from scunwarp import GeometryError, Homography, InputError, Unwarper
from tests.helpers.example_images import CHART, SLIDE, TEXT, compute_psnr, resize_image

UNWARPER = Unwarper(device="cpu", exact=True)
SMALL = resize_image(CHART, (48, 32))
BATCH = torch.from_numpy(np.stack([SMALL, resize_image(TEXT, (48, 32)), SMALL[::-1], 255 - SMALL])).movedim(3, 1) / 255
MATRICES = np.array(
    [
        [[2.1, 0.2, 3], [-0.1, 2.3, 5], [0.001, -0.002, 1]],
        [[0.5, 0.1, 20], [0, 0.6, 9], [0.002, 0, 1]],
        [[-1.1, 0, 60], [0, 1.1, 0], [0, 0, 1]],
        [[3, 0, 500], [0, 3, 0], [0, 0, 1]],
    ]
)


@pytest.mark.parametrize(
    "matrices", [MATRICES, torch.tensor(MATRICES[:, :2]), [Homography(matrix) for matrix in MATRICES]]
)
def test_warp_batch_matches_each_image_alone(matrices):
    outputs = UNWARPER.warp(BATCH, matrices, (90, 60), fill=0.5)
    for output, image, matrix in zip(outputs, BATCH, matrices, strict=True):
        assert compute_psnr(255 * output.numpy(), 255 * UNWARPER.warp(image, matrix, (90, 60), fill=0.5).numpy()) > 55


def test_warp_batch_runs_encoder_once():
    batch_sizes = []
    with UNWARPER._sten.network.encoder.register_forward_hook(lambda _, inputs, __: batch_sizes.append(len(inputs[0]))):
        UNWARPER.warp(BATCH, MATRICES, (90, 60))
    assert batch_sizes == [len(BATCH)]


def test_warp_batch_larger_than_one_block_keeps_each_matrix_with_its_image():
    batch = torch.rand(5, 1, 200, 200, generator=torch.Generator().manual_seed(0))
    outputs = UNWARPER.warp(batch, [[[1, 0, -index], [0, 1, 0]] for index in range(5)], (100, 200))
    assert torch.allclose(outputs, torch.stack([batch[i, :, :, i : i + 100] for i in range(5)]), atol=1e-4)


def test_warp_batch_without_size_holds_largest_bounding_box():
    outputs = UNWARPER.warp(BATCH[:2], [[[1, 0, 7], [0, 1, 7]], [[0, 1, 0], [-1, 0, 0]]])
    assert outputs.shape == (2, 3, 48, 48)
    assert torch.allclose(outputs[0, :, :32], BATCH[0], atol=1e-4)
    assert torch.allclose(outputs[1, :, :, :32], BATCH[1].rot90(1, (1, 2)), atol=1e-4)


def test_warp_rejects_wrong_matrix_count():
    with pytest.raises(GeometryError, match=r"`matrix` .* \(3, 3, 3\) for 4 images"):
        UNWARPER.warp(BATCH, MATRICES[:3], (9, 9))


@pytest.mark.parametrize(
    "render",
    [
        lambda progress: UNWARPER.warp(SLIDE, np.eye(3), progress=progress),
        lambda progress: UNWARPER.upscale(SMALL, 16, progress=progress),
        lambda progress: UNWARPER.upscale(torch.zeros(3, 1, 400, 400), 0.5, progress=progress),
        lambda progress: UNWARPER.remap(SLIDE, *np.meshgrid(np.arange(900), np.arange(700)), progress=progress),
    ],
    ids=["warp", "upscale", "downsample", "remap"],
)
def test_progress_increases_to_one(render):
    fractions = []
    render(fractions.append)
    assert 0 < fractions[0] < fractions[-1] == 1
    assert fractions == sorted(set(fractions))


def test_progress_exception_cancels_rendering():
    def cancel(fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        UNWARPER.warp(SLIDE, np.eye(3), progress=cancel)
    assert not torch.is_inference_mode_enabled()


def test_progress_must_be_callable():
    with pytest.raises(InputError, match=r"`progress` .* got True"):
        UNWARPER.upscale(SMALL, 2, progress=True)


@pytest.mark.parametrize("image", [SMALL, SMALL.astype(np.uint16) * 257, BATCH], ids=["uint8", "uint16", "batch"])
def test_encoded_image_pickles_without_features_or_weights(image):
    encoded = UNWARPER.encode(image)
    expected = encoded.upscale(2)
    data = pickle.dumps(encoded)
    assert len(data) < image.nbytes + 4000
    assert np.array_equal(np.asarray(pickle.loads(data).upscale(2)), np.asarray(expected))
