"""Each module of STEN against a direct, slow implementation of its equation."""

import math
from dataclasses import replace
from itertools import product

import pytest
import torch
from torch.testing import assert_close

from scunwarp.nn.config import PAPER_RDN, PAPER_RRDB, PRESETS
from scunwarp.nn.encoders import Encoder, MixedConv
from scunwarp.nn.fusion import Fusion
from scunwarp.nn.shape import STENCIL, compute_pixel_shape
from scunwarp.nn.sten import COLORED, FLAT, GRAY, STEN, classify_neighborhoods
from scunwarp.nn.structure import GlobalBlock, LocalBlock, StructureBranch
from scunwarp.nn.texture import TextureBranch
from tests.helpers.networks import SMALL_CONFIG, perturb_weights

HINT_SIZE = SMALL_CONFIG.hint_size


@pytest.fixture(autouse=True)
def seed_torch():
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        yield


def test_mixed_conv_gives_the_same_output_from_mixed_kernels_and_mixed_outputs():
    layer, x, hints = perturb_weights(MixedConv(4, 3, HINT_SIZE)), torch.rand(2, 4, 5, 6), torch.rand(2, HINT_SIZE)
    outputs, mixing = layer.sets(x).view(2, 3, 4, 5, 6), layer.shares(hints).view(2, 3, 4)
    expected = torch.einsum("nschw,nsc->nchw", outputs, mixing)
    assert_close(layer.mix_outputs(x, mixing), expected)
    assert_close(layer(x, hints), expected)
    assert_close(layer(x[1:], hints[1:]), expected[1:])


def evaluate_spline(t):
    t = abs(float(t))
    return 2 / 3 - t**2 + t**3 / 2 if t < 1 else (2 - t) ** 3 / 6 if t < 2 else 0


def evaluate_basis(knots, offset, dilations):
    n = len(knots) // 2
    x_values, y_values = (
        [evaluate_spline((offset[a] - knots[a * n + i]) * dilations[a * n + i]) for i in range(n)] for a in (0, 1)
    )
    return torch.tensor([y * x for y in y_values for x in x_values])


def test_local_block_is_equation_2():
    block, x = perturb_weights(LocalBlock(8)), torch.randn(1, 3, 5, 8)
    norm = block.norm
    normed = (x[0] - norm.running_mean) / (norm.running_var + norm.eps).sqrt() * norm.weight + norm.bias
    mixed = torch.zeros(3, 5, 8)
    for row, column, channel in product(range(3), range(5), range(8)):
        dx, dy = [(1, 0), (-1, 0), (0, 1), (0, -1)][channel // 2]
        if 0 <= row + dy < 3 and 0 <= column + dx < 5:
            mixed[row, column, channel] = normed[row + dy, column + dx, channel]
    assert_close(block(x)[0], block.mlp(mixed))


def test_global_block_is_equations_3_to_5():
    block, x = perturb_weights(GlobalBlock(8, long=4, short=2)), torch.randn(1, 8, 12, 8)
    pixels, expected = list(product(range(8), range(12))), torch.zeros(8, 12, 8)
    for half, (height, width) in enumerate([(2, 4), (4, 2)]):
        q, v = (x[0] @ block.projections[half].weight.T).split(4, 2)
        for y, column in pixels:
            stripe = [p for p in pixels if (p[0] // height, p[1] // width) == (y // height, column // width)]
            weights = torch.stack([q[y, column] @ q[p] / math.sqrt(4) for p in stripe]).softmax(0)
            expected[y, column, 4 * half : 4 * half + 4] = sum(w * v[p] for w, p in zip(weights, stripe, strict=True))
    assert_close(block(x)[0], block.mlp(expected))


def test_structure_branch_is_equation_6():
    """The blocks are parallel: a pixel depends on its four neighbors and its two stripes, and on nothing else."""
    branch, x = perturb_weights(StructureBranch(SMALL_CONFIG)), torch.randn(1, 8, 8, 8)
    with torch.enable_grad():
        (gradient,) = torch.autograd.grad(branch(x.requires_grad_())[0, 3, 3].sum(), x)
    expected = torch.zeros(8, 8, dtype=torch.bool)
    expected[2:4, :4] = expected[:4, 2:4] = expected[4, 3] = expected[3, 4] = True
    assert torch.equal(gradient[0].any(2), expected)


def test_pixel_shape_is_equation_9():
    def to_source(p):
        return torch.stack([0.5 * p[0] + 0.1 * p[1], 0.4 * p[1] - 0.05 * p[0]]) / (1 + 0.002 * p[0] - 0.003 * p[1])

    at = torch.tensor([20.0, 30.0], dtype=torch.float64)
    first, second = torch.func.jacrev(to_source)(at), torch.func.jacrev(torch.func.jacrev(to_source))(at)
    expected = torch.cat([first[:, 0], first[:, 1], second[:, 0, 0], second[:, 0, 1], second[:, 1, 1]])
    neighborhood = torch.stack([to_source(at + torch.tensor(step)) for step in STENCIL])
    assert_close(compute_pixel_shape(neighborhood), expected, atol=0, rtol=1e-3)


@pytest.mark.parametrize("rotation_count", range(4))
@pytest.mark.parametrize("mirror", [1, -1])
def test_pixel_shape_is_invariant_under_output_rotation_and_reflection(rotation_count, mirror):
    jacobian, steps = torch.tensor([[0.5, 0.1], [-0.05, 0.3]]), torch.tensor(STENCIL).float()
    symmetry = torch.tensor([[0.0, -1], [1, 0]]).matrix_power(rotation_count) * torch.tensor([mirror, 1])
    assert_close(compute_pixel_shape(steps @ symmetry @ jacobian), compute_pixel_shape(steps @ jacobian))


@pytest.mark.parametrize("kind", ["bspline", "fourier"])
def test_texture_branch_is_equation_10_without_the_jacobian(kind):
    branch = TextureBranch(replace(SMALL_CONFIG, basis=kind))
    c, k = torch.randn(4, 5, 16), torch.randn(4, 5, branch.knots.out_channels)
    offsets, w, d = torch.randn(4, 5, 2), torch.rand(4, 5, 1), torch.randn(5, 8)

    def evaluate_fourier_basis(frequencies, offset, phases):
        angles = math.pi * (frequencies[:8] * offset[0] + frequencies[8:] * offset[1] + phases)
        return torch.cat([angles.cos(), angles.sin()])

    function = evaluate_basis if kind == "bspline" else evaluate_fourier_basis
    expected = [sum(w[t, q] * c[t, q] * function(k[t, q], offsets[t, q], d[q]) for t in range(4)) for q in range(5)]
    assert_close(branch(c, k, offsets, w, d), torch.stack(expected))


def test_fusion_is_equations_11_to_14():
    fusion, structure, texture = (
        perturb_weights(Fusion(SMALL_CONFIG)),
        3 * torch.randn(2, 4, 8, 8),
        3 * torch.randn(2, 4, 8, 16),
    )
    expected = torch.zeros_like(structure)
    for n, y, x in product(range(2), range(4), range(8)):
        q = structure[n, y, x]
        keys = [fusion.entry(texture[n, row, x // 4 * 4 + column]) for row, column in product((0, 2), (0, 2))]
        relevance = torch.stack([q @ k / (q.norm() * k.norm()) for k in keys])
        expected[n, y, x] = q + fusion.mlp(torch.cat([keys[relevance.argmax()], q])) * relevance.max()
    assert_close(fusion(structure, texture), expected, atol=1e-4, rtol=1e-4)


def test_learned_prediction_is_equations_7_and_15():
    network, image, hint = perturb_weights(STEN(SMALL_CONFIG)), torch.rand(2, 3, 8, 12) / 20, torch.rand(2, HINT_SIZE)
    points, shapes = torch.rand(2, 6, 2) * torch.tensor([11, 7]), torch.rand(2, 6, 10)
    latent, contrast = network.encoder(image, hint)
    c, k = network.texture.encode(latent)
    fused = network.fusion(network.structure(network.structure_entry(latent.permute(0, 2, 3, 1))), c)
    expected = torch.zeros(2, 6, 3)
    for n, q in product(range(2), range(6)):
        point, texture = points[n, q], 0
        for step in product((0, 1), (0, 1)):
            x, y = neighbor = point.long() + torch.tensor(step)
            weight = (1 - (point - neighbor).abs()).prod()
            dilations = network.texture.dilations(shapes[n, q])
            texture = texture + weight * c[n, y, x] * evaluate_basis(k[n, y, x], 2 * (point - neighbor), dilations)
            structure = contrast[n, 0, y, x] * network.structure_decoder(fused[n, y, x])
            expected[n, q] += weight * (image[n, :, y, x] + structure)
        entry = network.texture_entry(texture) + network.shape_bias(shapes[n, q])
        expected[n, q] += contrast[n, 0, int(point[1]), int(point[0])] * network.texture_decoder(entry.relu())
    assert_close(network.predict(network.encode(image, hint), points, shapes).learned, expected)


def test_classify_neighborhoods_matches_a_direct_3_by_3_scan():
    image = torch.full((1, 3, 12, 14), 0.5)
    image[0, :, 2, 3], image[0, 1, 11, 5], image[0, 0, :6, 9:] = 0.2, 0.7, 0.9
    for y, x in product(range(12), range(14)):
        neighborhood = image[0, :, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].flatten(1)
        expected = (
            FLAT
            if (neighborhood == neighborhood[:, :1]).all()
            else GRAY
            if (neighborhood == neighborhood[:1]).all()
            else COLORED
        )
        assert classify_neighborhoods(image)[0, y, x] == expected


def test_encoder_broadcasts_one_hint_over_a_batch():
    encoder, images, hint = perturb_weights(Encoder(SMALL_CONFIG)), torch.rand(2, 3, 8, 8), torch.rand(1, HINT_SIZE)
    assert_close(encoder(images, hint), encoder(images, hint.expand(2, -1)), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(encoder(images, hint)[0], encoder(images, 0 * hint)[0], atol=1e-2)


@pytest.mark.parametrize("kind", ["residual", "rdn", "rrdb"])
def test_encoder_receptive_radius_is_exact(kind):
    encoder = Encoder(replace(SMALL_CONFIG, encoder=kind, channels=16)).double()
    with torch.enable_grad():
        image = (torch.rand(1, 3, 4, 60, dtype=torch.float64) / 20).requires_grad_()  # faint, so that contrast counts
        encoder(image, torch.rand(1, HINT_SIZE))[0][..., 0].sum().backward()
    assert image.grad.abs().sum((0, 1, 2)).nonzero().max() == encoder.receptive_radius


@pytest.mark.parametrize(("config", "millions"), [(PAPER_RDN, 22.0), (PAPER_RRDB, 16.6)])
def test_paper_encoders_have_the_published_parameter_counts(config, millions):
    with torch.device("meta"):
        assert sum(p.numel() for p in Encoder(config).parameters()) / 1e6 == pytest.approx(millions, abs=0.1)


@pytest.mark.parametrize("name", PRESETS)
def test_preset_parameters_all_receive_gradients(name):
    network = STEN(replace(PRESETS[name], blocks=1))
    with torch.enable_grad():
        features = network.encode(torch.rand(2, 3, 32, 32), torch.rand(2, HINT_SIZE))
        network(features, 31 * torch.rand(2, 50, 2), torch.rand(2, 50, 10)).square().sum().backward()
    unused = [key for key, p in network.named_parameters() if p.grad is None or not p.grad.any()]
    assert [key for key in unused if not key.startswith("degradation")] == []
