"""Visualization of an `Estimate`, on the photo and in Jupyter."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD
from scunwarp.images import ImageLike, load

if TYPE_CHECKING:
    from scunwarp.estimation.estimate import Estimate


def draw_outline(estimate: Estimate, image: ImageLike) -> Image.Image:
    """Return a copy of `image` with the outline of `estimate` and a dot on its top-left corner."""
    canvas = Image.fromarray(load(image).to_rgb8()).copy()
    points = (estimate.outline() + 0.5) * np.divide(canvas.size, estimate.photo_size) - 0.5
    pen, width = ImageDraw.Draw(canvas), max(2, round(max(canvas.size) / 350))
    pen.line(points.flatten().tolist(), _get_color(estimate), width, "curve")
    pen.circle(points[0].tolist(), 2.5 * width, _get_color(estimate))
    return canvas


def render_html_summary(estimate: Estimate) -> str:
    """Return an SVG sketch of the outline within the photo, followed by the fields of `estimate`."""
    width, height = estimate.photo_size
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in estimate.outline())
    corners = ", ".join(f"({x:.1f}, {y:.1f})" for x, y in estimate.corners)
    return (
        f'<svg width="200" viewBox="0 0 {width} {height}"><rect width="{width}" height="{height}" fill="#444"/>'
        f'<polygon points="{points}" fill="{_get_color(estimate)}"/></svg>'
        f"<p><b>{estimate.kind}</b>, {estimate.confidence:.0%} "
        f"confidence; unwarps to {estimate.size[0]}×{estimate.size[1]}<br>corners {corners}</p>"
    )


def _get_color(estimate: Estimate) -> str:
    return "#00d060" if estimate.confidence >= HIGH_CONFIDENCE_THRESHOLD else "#ff9000"
