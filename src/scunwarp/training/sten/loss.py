"""STEN's training loss: reconstruction, a penalty for errors above bicubic's, and the degradation estimate."""

import torch
from torch import Tensor
from torch.nn import functional as F

from scunwarp.nn.degradation import TileFeatures, compute_hint, split_hint
from scunwarp.nn.sten import STEN, Prediction
from scunwarp.training.sten.pairs import PATCHES_PER_SAMPLE, QUERY_COUNT, TrainingPairs
from scunwarp.training.sten.recipes import TYPE_WEIGHTS

# The encoder's hint is normally estimated from all tiles of the sample. These fractions of the samples get the true
# degradation, an estimate from one tile, and the estimate of an unrelated sample instead.
TRUE_HINT_FRACTION, SINGLE_TILE_FRACTION, WRONG_HINT_FRACTION = 0.2, 0.1, 0.03
FALLBACK_TYPE = "box"  # the label of a degradation type that the network's config lacks

CHROMA_WEIGHT = 0.4
# Errors below the floor hardly count. The floor is bicubic's error, clamped to 54..44 dB.
ERROR_FLOOR_RANGE = (4e-6, 4e-5)
UNBLENDED_WEIGHT = 0.3  # keeps the learned output trained where the confidence is low
PATCH_PENALTY_WEIGHT, SAMPLE_PENALTY_WEIGHT = 1.5, 6.0
RECONSTRUCTION_WEIGHT, TYPE_WEIGHT, PARAMETER_WEIGHT = 0.1, 0.03, 0.5


def compute_loss(network: STEN, pairs: TrainingPairs, to_ycbcr: Tensor) -> Tensor:
    """Return the scalar loss. `to_ycbcr` is the 3×3 color matrix, on the device."""
    hints, estimator_loss = _estimate_training_hints(network, pairs)
    prediction = predict_patches(network, pairs, hints)

    def measure_error(colors: Tensor) -> Tensor:
        luma, blue, red = compute_squared_errors(colors, pairs, to_ycbcr).unbind(2)
        return luma + CHROMA_WEIGHT * (blue + red)

    bicubic = measure_error(prediction.bicubic.detach().clamp(0, 1))
    floor = bicubic.clamp(*ERROR_FLOOR_RANGE)
    learned, blended = measure_error(prediction.learned), measure_error(prediction.blend())
    # The logarithm makes each patch count by its PSNR, so that heavily degraded patches do not dominate.
    reconstruction = (blended + floor).log().lerp((learned + floor).log(), UNBLENDED_WEIGHT).mean()
    penalty = PATCH_PENALTY_WEIGHT * _compute_excess(blended, bicubic)
    penalty = penalty + SAMPLE_PENALTY_WEIGHT * _compute_excess(blended.mean(1), bicubic.mean(1))
    return RECONSTRUCTION_WEIGHT * (reconstruction + penalty) + estimator_loss


def predict_patches(network: STEN, pairs: TrainingPairs, hints: Tensor) -> Prediction:
    """Run `network` on every patch, with one hint for each sample. The parts are (N·P)×QUERY_COUNT×channels."""
    features = network.encode(pairs.patches.flatten(0, 1), hints.repeat_interleave(PATCHES_PER_SAMPLE, 0))
    if hints.is_cuda:  # the gradients of many queries accumulate in these tables, which a GPU does fastest in float32
        features = features._replace(coefficients=features.coefficients.float(), knots=features.knots.float())
    shapes = pairs.shapes.flatten(0, 1)[:, None].expand(-1, QUERY_COUNT, -1)
    return network.predict(features, pairs.points.flatten(0, 1), shapes)


def compute_squared_errors(colors: Tensor, pairs: TrainingPairs, to_ycbcr: Tensor) -> Tensor:
    """Return each patch's N×P×3 mean squared errors in luma and the two chroma channels."""
    colors = colors.view_as(pairs.colors)
    # An overshoot past black or white is clipped in the output, so it is no error.
    is_clipped = ((colors > 1) & (pairs.colors == 1)) | ((colors < 0) & (pairs.colors == 0))
    differences = (colors - pairs.colors).masked_fill(is_clipped, 0)
    return (differences[..., None, :] * to_ycbcr).sum(-1).square().mean(2)


def _compute_excess(errors: Tensor, baseline: Tensor) -> Tensor:
    """Return the mean logarithm of the factor by which `errors` exceed `baseline`, counting zero where they do not."""
    floor = ERROR_FLOOR_RANGE[0]
    return ((errors + floor) / (baseline + floor)).log().relu().mean()


def _estimate_training_hints(network: STEN, pairs: TrainingPairs) -> tuple[Tensor, Tensor]:
    """Return the N×hint_size hints for the encoder, and the degradation estimator's loss."""
    if network.degradation is None:
        return network.estimate_degradation(pairs.tiles), pairs.tiles.new_zeros(())
    labels = _make_labels(pairs, network.config.degradation_types)
    features = network.degradation.encode_tiles(pairs.tiles)
    pooled = network.degradation.pool_tiles(features)
    single = network.degradation.pool_tiles(TileFeatures(*(part[:, :1] for part in features)))
    loss = _compute_estimator_loss(pooled, labels) + 0.3 * _compute_estimator_loss(single, labels)

    hints, threshold = compute_hint(pooled), 0.0
    alternatives = (
        (labels, TRUE_HINT_FRACTION),
        (compute_hint(single), SINGLE_TILE_FRACTION),
        (hints.roll(1, 0), WRONG_HINT_FRACTION),
    )
    for alternative, fraction in alternatives:
        is_selected = (pairs.hint_selector >= threshold) & (pairs.hint_selector < threshold + fraction)
        hints, threshold = torch.where(is_selected[:, None], alternative, hints), threshold + fraction
    return hints, loss


def _make_labels(pairs: TrainingPairs, degradation_types: tuple[str, ...]) -> Tensor:
    """Return the true hints, with the types in the network's order."""
    columns = {name: torch.zeros_like(pairs.types[:, 0]) for name in degradation_types}
    for index, name in enumerate(TYPE_WEIGHTS):
        key = name if name in columns else FALLBACK_TYPE
        columns[key] = columns[key] + pairs.types[:, index]
    return torch.cat([torch.stack(list(columns.values()), 1), pairs.parameters], 1)


def _compute_estimator_loss(estimate: Tensor, labels: Tensor) -> Tensor:
    (logits, parameters), (types, true_parameters) = split_hint(estimate), split_hint(labels)
    return TYPE_WEIGHT * F.cross_entropy(logits, types) + PARAMETER_WEIGHT * F.mse_loss(parameters, true_parameters)
