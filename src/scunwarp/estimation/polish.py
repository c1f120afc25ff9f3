"""From rough corners to the exact outline of a screen's picture."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scunwarp.estimation.edges.selection import select_edges
from scunwarp.estimation.edges.subpixel import EdgeTrace, trace_edge
from scunwarp.estimation.sampling import Side, UInt8Array, get_sides
from scunwarp.geometry import Float64Array, Lens, Size, distort_points, undistort_points

REFIT_REACH = 0.008  # the `reach` of a second fit, after a side was moved outward
_MIN_SIDE_LENGTH = 6.0  # pixels
_MIN_LENS_TRACES = 2
_MAX_LENS_K = 0.35
_MIN_BOW = 0.25, 0.0007  # in pixels, and as a fraction of the screen's size: anything less is left uncorrected
_MAX_UNEXPLAINED_FRACTION = (
    0.5  # the fraction of the edges' squared deviation from straight lines that a lens may leave
)


@dataclass(frozen=True)
class Outline:
    """The border of a screen's picture.

    Attributes:
        corners: Top-left, top-right, bottom-right and bottom-left, in photo pixels.
        lens: The distortion that bows the sides, if they clearly bow. They are straight after `lens.undistort`.
        support: For the top, right, bottom and left side, the fraction of its visible part that shows an edge.
    """

    corners: Float64Array
    lens: Lens | None
    support: Float64Array


def polish(photo: UInt8Array, corners: ArrayLike, reach: float = 0.03) -> Outline:
    """Fit the four edges of the picture near `corners`. A side that shows no edge stays where it was.

    Args:
        photo: H×W×3, RGB.
        corners: Top-left, top-right, bottom-right and bottom-left. They may lie outside the photo.
        reach: The expected error of a side, as a fraction of the screen's size (the root mean square of its sides).
            Nearer edges are preferred, and none is sought beyond one and a half times this.

    Returns:
        The outline. It is `corners` with a support of 0 if they are not a convex, clockwise quadrilateral.
    """
    rough = np.array(corners, float)
    sides = get_sides(rough)
    unchanged = Outline(rough, None, np.zeros(4))
    if not _is_valid_quadrilateral(rough):
        return unchanged
    size = float(np.sqrt(np.mean([side.length**2 for side in sides])))
    step = max(0.6, size / 600, reach * size / 30)

    photo = np.ascontiguousarray(photo)
    edges = select_edges(photo, sides, reach * size, step)
    traces = [trace_edge(photo, side, edge, step) if edge else None for side, edge in zip(sides, edges, strict=True)]
    support = np.array([edge.support if edge and trace else 0.0 for edge, trace in zip(edges, traces, strict=True)])
    lens = _fit_lens(rough, traces, (photo.shape[1], photo.shape[0]), size)

    lines = np.array(
        [_fit_line(side, trace, lens) for side, trace in zip(_get_undistorted_sides(rough, lens), traces, strict=True)]
    )
    intersections = np.cross(np.roll(lines, 1, axis=0), lines)
    fitted = intersections[:, :2] / np.maximum(intersections[:, 2:], 1e-9)
    if not _is_valid_quadrilateral(fitted):
        return unchanged
    return Outline(distort_points(fitted, lens), lens, support)


def _is_valid_quadrilateral(corners: Float64Array) -> bool:
    """Return whether the corners run clockwise around a convex shape that is large enough to have measurable edges."""
    sides = get_sides(corners)
    return all(side.length >= _MIN_SIDE_LENGTH for side in sides) and all(
        (sides[i].end - sides[i].start) @ sides[i - 1].normal > 0.05 * sides[i].length for i in range(4)
    )


def _get_undistorted_sides(corners: Float64Array, lens: Lens | None) -> list[Side]:
    return get_sides(undistort_points(corners, lens))


def _to_side_coordinates(side: Side, trace: EdgeTrace, lens: Lens | None) -> tuple[Float64Array, Float64Array]:
    """Return the traced points without distortion, as `along` and `inward` of an undistorted side."""
    points = undistort_points(trace.points, lens) - side.start
    return 2 * points @ (side.end - side.start) / side.length**2 - 1, points @ side.normal


def _fit_line(side: Side, trace: EdgeTrace | None, lens: Lens | None) -> Float64Array:
    """Return the homogeneous line through a trace, in undistorted coordinates."""
    ends, offsets = np.array([-1.0, 1.0]), np.zeros(2)
    if trace:
        along, inward = _to_side_coordinates(side, trace, lens)
        offsets = np.polyval(np.polyfit(along, inward, 1, w=np.sqrt(trace.weights)), ends)
    first, second = np.column_stack([side.get_points(ends, offsets), np.ones(2)])
    return np.cross(first, second) / side.length


def _fit_lens(corners: Float64Array, traces: list[EdgeTrace | None], photo_size: Size, size: float) -> Lens | None:
    """Return the centered lens that straightens the traces, if they bow and it explains most of that."""
    if sum(trace is not None for trace in traces) < _MIN_LENS_TRACES:
        return None

    def make_lens(k: float) -> Lens:
        return Lens(((photo_size[0] - 1) / 2, (photo_size[1] - 1) / 2), float(np.hypot(*photo_size)) / 2, k)

    def compute_bows(k: float) -> Float64Array:
        """Return each trace's bow under this lens, in pixels of a side that keeps its length."""
        bows = []
        for side, ideal, trace in zip(
            get_sides(corners), _get_undistorted_sides(corners, make_lens(k)), traces, strict=True
        ):
            if trace:
                along, inward = _to_side_coordinates(ideal, trace, make_lens(k))
                root = np.sqrt(trace.weights / trace.weights.sum())
                basis, triangle = np.linalg.qr(np.vander(along, 3, increasing=True) * root[:, None])
                bows.append(np.sign(triangle[2, 2]) * basis[:, 2] @ (inward * root) * side.length / ideal.length)
        return np.array(bows) * 3.35  # a parabola's height over its root mean square deviation from a line

    before = compute_bows(0.0)
    if np.sqrt(np.mean(before**2)) < max(_MIN_BOW[0], _MIN_BOW[1] * size):
        return None
    k, after = 0.0, before
    for _ in range(3):
        slope = (compute_bows(k + 1e-3) - after) / 1e-3
        k = float(np.clip(k - slope @ after / (slope @ slope + 1e-12), -_MAX_LENS_K, _MAX_LENS_K))
        after = compute_bows(k)
    return make_lens(k) if after @ after < _MAX_UNEXPLAINED_FRACTION * (before @ before) else None
