"""Screen content that resembles a camera's artefacts, and that the networks must learn to keep."""

import torch
from torch import Tensor

from scunwarp.training.simulation.parameters import TAU, ParameterSampler, make_coordinates


def sample_background_color(sampler: ParameterSampler, white_probability: float) -> Tensor:
    """Return N×3×1×1 colours: white, a dark theme's, a pastel, a neutral grey, a vivid colour, or any colour."""
    color = sampler.uniform(0, 1, 3)
    stretched = (color - color.amin(1, keepdim=True)) * sampler.uniform(1.5, 5) + sampler.uniform(0, 0.3)
    color = torch.where(sampler.bernoulli(0.4), stretched.clamp(max=1) * sampler.uniform(0.4, 1.4).clamp(max=1), color)
    color = torch.where(sampler.bernoulli(0.1), sampler.uniform(0.3, 0.97), color)
    color = torch.where(sampler.bernoulli(0.25), 1 - sampler.uniform(0.03, 0.35) * sampler.uniform(0, 1, 3), color)
    tint = 1 + sampler.uniform(-0.7, 0.7, 3) * sampler.uniform(-0.5, 1).clamp(min=0)
    color = torch.where(sampler.bernoulli(0.45), sampler.uniform(-0.05, 0.22).clamp(min=0) * tint, color)
    return torch.where(sampler.bernoulli(white_probability), 1, color)


def add_patterns(content: Tensor, probability: float, sampler: ParameterSampler) -> Tensor:
    """Add table stripes, graph paper, hatching and pale highlights, each with `probability`, and fade a region.

    Hatching, which is the most like moiré, is added twice as often.
    """
    side = content.shape[2]
    is_light = content.mean((1, 2, 3), keepdim=True) > 0.5
    for make_mask, min_size, max_size, max_opacity in (
        (_make_stripes, 0.5, 2.5, 0.25),
        (_make_graph_paper, 0.4, 3, 0.6),
        (_make_hatching, 0.15, 0.7, 1),
        (_make_hatching, 0.25, 0.5, 1),
        (_make_highlights, 0.1, 0.7, 0.6),
    ):
        coverage = make_mask(side, sampler) * sampler.sample_rectangle_mask(side, min_size, max_size)
        opacity = sampler.log_uniform(max_opacity / 7, max_opacity) * sampler.bernoulli(probability)
        tint = torch.where(sampler.bernoulli(0.5), 1, sampler.uniform(0, 1, 3))
        content = torch.lerp(content, torch.where(is_light, 0, 1.0), coverage * (opacity * tint))
    fading = sampler.uniform(0.6, 0.92) * sampler.bernoulli(2.5 * probability)
    faded = sampler.sample_rectangle_mask(side, 0.3, 1.3) * fading
    return torch.lerp(content, content[..., ::16, ::16].flatten(2).median(2).values[..., None, None], faded)


def _make_lines(position: Tensor, period: Tensor, width: Tensor) -> Tensor:
    """Return the antialiased coverage of lines that are `width` pixels wide and `period` pixels apart."""
    distance = ((position - width / 2 + period / 2) % period - period / 2).abs()
    return (width / 2 + 0.5 - distance).clamp_(0, 1)


def _make_stripes(side: int, sampler: ParameterSampler) -> Tensor:
    x, y = make_coordinates(side, sampler.device)
    height = sampler.log_uniform(12, 70).round()
    return _make_lines(torch.where(sampler.bernoulli(0.8), y, x), 2 * height, height)


def _make_graph_paper(side: int, sampler: ParameterSampler) -> Tensor:
    x, y = make_coordinates(side, sampler.device)
    period, width = sampler.log_uniform(9, 70).round(), 1.0 + sampler.bernoulli(0.2)
    column_period = torch.where(sampler.bernoulli(0.6), period, sampler.uniform(30, 150).round())
    columns = _make_lines(x, column_period, width) * sampler.bernoulli(0.75)
    return torch.maximum(columns, _make_lines(y, period, width))


def _make_hatching(side: int, sampler: ParameterSampler) -> Tensor:
    x, y = make_coordinates(side, sampler.device)
    angle = torch.where(sampler.bernoulli(0.7), sampler.normal().sign(), 2.0 * sampler.bernoulli(0.5)) * TAU / 8
    period = sampler.log_uniform(4, 20)
    width = (period * sampler.uniform(0, 0.4)).clamp(min=1)
    crossed = _make_lines(y * angle.cos() - x * angle.sin(), period, width) * sampler.bernoulli(0.25)
    return torch.maximum(_make_lines(x * angle.cos() + y * angle.sin(), period, width), crossed)


def _make_highlights(side: int, sampler: ParameterSampler) -> Tensor:
    y = make_coordinates(side, sampler.device)[1]
    return _make_lines(y + sampler.uniform(0, 200).round(), sampler.uniform(60, 250).round(), sampler.uniform(12, 45))
