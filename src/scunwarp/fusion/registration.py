"""Direct sub-pixel alignment: robust inverse-compositional Gauss-Newton on a template's edge pixels.

Edge pixels rather than corner features are used, so that the border of a nearly empty slide constrains the fit.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.polynomial.legendre import legvander

from scunwarp.fusion.filters import get_size
from scunwarp.geometry import Box, Float64Array, Homography, Size, get_image_corners
from scunwarp.images.conversion import Array

MIN_CORRELATION = 0.4  # below this, the image does not show the template
_MAX_LEVEL_SIDE = 2048  # finer pyramid levels add time and moiré, and no precision
_MIN_LEVEL_SIDE = 120
_SEARCH_MARGIN = 0.05  # of the template's longer side: the image is cropped to this around the initial position
_MAX_POINTS = 4000  # on the finest level; a third of it on the others
_MIN_POINTS = 40
_MAX_ITERATIONS = 8
_FINE_CONVERGED_STEP, _COARSE_CONVERGED_STEP = 0.01, 0.08  # mean, in pixels of the level
_HIGH_PASS_WINDOW = (15, 15)
_MIN_GRADIENT = 1.5  # 8-bit levels per pixel
_MIN_OUTLIER_DISTANCE = 0.4  # pixels
_DAMPING = 1e-4  # relative to the mean curvature: holds parameters that the edges do not constrain
_FLOW_DEGREE = 3
_FLOW_DAMPING = 3e-3
_FLOW_ITERATIONS = 4
_MIN_FLOW_GAIN = 0.1  # the flow is kept only if it reduces the residual by this fraction


@dataclass(frozen=True, eq=False)
class Alignment:
    """The map from a template's pixels to an image's.

    Attributes:
        homography: Its projective part.
        correlation: Of the template's edges with the aligned image, -1..1.
        flow: 2×4×4 Legendre coefficients of a displacement that is added to template pixels before `homography`,
            for rolling shutter and lens distortion; None where the homography suffices.
    """

    homography: Homography
    correlation: float
    flow: Float64Array | None = None

    def warp(self, image: Array, size: Size) -> Array:
        """Resample `image` onto the pixel grid of a template of `size`, replicating its border."""
        matrix, border = self.homography.matrix, cv2.BORDER_REPLICATE
        if self.flow is None:
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            return cv2.warpPerspective(image, matrix, size, flags=flags, borderMode=border)
        x_basis, y_basis = (_compute_legendre_basis(np.arange(side), side).astype(np.float32) for side in size)
        x_flow, y_flow = y_basis @ self.flow.astype(np.float32) @ x_basis.T
        x, y = (np.arange(side, dtype=np.float32) for side in size)
        coordinates = cv2.perspectiveTransform(cv2.merge([x_flow + x, y_flow + y[:, None]]), matrix)
        return cv2.remap(image, coordinates[..., 0], coordinates[..., 1], cv2.INTER_CUBIC, borderMode=border)


class Template:
    """An H×W uint8 image, prepared for the alignment of others to it.

    Args:
        luma: The image.
        mask: H×W bool: the pixels to align, which should lie on one plane. By default, all.
    """

    def __init__(self, luma: Array, mask: Array | None = None) -> None:
        self._size = get_size(luma)
        side = max(self._size)
        first_index = max(0, int(np.ceil(np.log2(side / _MAX_LEVEL_SIDE))))
        self._indices = range(first_index, max(first_index, int(np.log2(side / _MIN_LEVEL_SIDE))) + 1)
        self._levels = [
            _Level(detail, mask, 2**index, is_finest=index == first_index)
            for index, detail in zip(self._indices, self._build_pyramid(luma), strict=True)
        ]

    def align(self, luma: Array, initial: Homography, *, with_flow: bool = False) -> Alignment:
        """Refine `initial`, a map from the template to `luma` that is within about 2 % of the template's width."""
        finest, margin = self._levels[0], round(_SEARCH_MARGIN * max(self._size))
        box = (
            Box.from_points(initial(get_image_corners(self._size))).expand(margin).intersect(Box(0, 0, *get_size(luma)))
        )
        if not finest.has_edges or min(box.size) < 1:
            return Alignment(initial, 0.0)
        from_box = Homography([[1, 0, box.left], [0, 1, box.top]])
        matrix, pyramid = (from_box.inverse @ initial).matrix, self._build_pyramid(luma[box.slices])
        for level, detail in zip(self._levels[::-1], pyramid[::-1], strict=True):
            if level.has_edges:
                matrix = level.fit_homography(detail, matrix)
        flow, correlation = finest.fit_flow(pyramid[0], matrix, self._size, _FLOW_ITERATIONS if with_flow else 0)
        return Alignment(from_box @ Homography(matrix), correlation, flow)

    def _build_pyramid(self, luma: Array) -> list[Array]:
        """Return the high-pass of each level, finest first, which makes the fit independent of shading."""
        levels = []
        for index in range(self._indices.stop):
            luma = cv2.pyrDown(luma) if index else luma
            if index in self._indices:
                smooth = cv2.GaussianBlur(luma, (3, 3), 0)
                levels.append(cv2.subtract(smooth, cv2.blur(luma, _HIGH_PASS_WINDOW), dtype=cv2.CV_32F))
        return levels


class _Level:
    """The edge pixels of one pyramid level, whose pixels are `stride` template pixels apart."""

    def __init__(self, detail: Array, mask: Array | None, stride: int, *, is_finest: bool) -> None:
        max_points = _MAX_POINTS if is_finest else _MAX_POINTS // 3
        self._converged_step = _FINE_CONVERGED_STEP if is_finest else _COARSE_CONVERGED_STEP
        x_gradient, y_gradient = (cv2.Sobel(detail, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
        magnitude = cv2.magnitude(x_gradient, y_gradient)
        median, high = np.percentile(magnitude[::3, ::3], [50, 95])
        is_edge = magnitude > max(_MIN_GRADIENT, min(4 * median, high))
        rows, columns = np.nonzero(is_edge if mask is None else is_edge & mask[::stride, ::stride])
        step = len(rows) // max_points + 1
        rows, columns = rows[::step], columns[::step]
        self.has_edges = len(rows) >= _MIN_POINTS
        self._stride = stride
        self._points = np.column_stack([columns, rows]) * float(stride)
        self._values = detail[rows, columns]
        self._magnitude = magnitude[rows, columns]
        self._gradient = np.column_stack([x_gradient[rows, columns], y_gradient[rows, columns]]) / stride
        self._radius = max(detail.shape) * stride / 2
        center = np.array(get_size(detail)) * stride / 2
        self._from_unit = np.array([[self._radius, 0, center[0]], [0, self._radius, center[1]], [0, 0, 1]])
        x, y = ((self._points - center) / self._radius).T
        gx, gy = self._gradient.T * self._radius
        radial = gx * x + gy * y
        self._jacobian = np.column_stack([gx * x, gx * y, gx, gy * x, gy * y, gy, -radial * x, -radial * y])

    def fit_homography(self, detail: Array, matrix: Float64Array) -> Float64Array:
        """Refine `matrix`, from template pixels to the full-resolution pixels of the image that `detail` is of."""
        for _ in range(_MAX_ITERATIONS):
            residual, weights, _ = self._compute_residual(detail, matrix, self._points)
            step = _solve_damped(self._jacobian, residual, weights, _DAMPING)
            update = self._from_unit @ (np.eye(3) + np.append(step, 0).reshape(3, 3)) @ np.linalg.inv(self._from_unit)
            matrix = matrix @ np.linalg.inv(update)
            if weights @ np.abs(self._jacobian @ step) <= self._converged_step * (weights @ self._magnitude):
                break
        return matrix

    def fit_flow(
        self, detail: Array, matrix: Float64Array, size: Size, iterations: int
    ) -> tuple[Float64Array | None, float]:
        """Return the flow's coefficients if a flow improves on `matrix`, and the resulting correlation."""
        residual, weights, rigid_correlation = self._compute_residual(detail, matrix, self._points)
        if not iterations:
            return None, rigid_correlation
        rigid_error = np.median(np.abs(residual))
        x_basis, y_basis = map(_compute_legendre_basis, self._points.T, size)
        basis = (y_basis[:, :, None] * x_basis[:, None]).reshape(len(x_basis), -1)
        jacobian = np.hstack([basis * self._gradient[:, :1], basis * self._gradient[:, 1:]])
        flow = np.zeros((2, basis.shape[1]))
        for iteration in range(iterations):
            flow -= _solve_damped(jacobian, residual, weights, _FLOW_DAMPING).reshape(2, -1)
            residual, weights, correlation = self._compute_residual(detail, matrix, self._points + basis @ flow.T)
            # A flow that falls behind a linear path to the required residual is abandoned early.
            if np.median(np.abs(residual)) >= rigid_error * (1 - _MIN_FLOW_GAIN * (iteration + 1) / iterations):
                return None, rigid_correlation
        return flow.reshape(2, _FLOW_DEGREE + 1, -1), correlation

    def _compute_residual(self, detail: Array, matrix: Float64Array, points: Array) -> tuple[Array, Array, float]:
        """Return each point's residual after contrast normalisation, its robust weight, and the correlation."""
        coordinates = (cv2.perspectiveTransform(points[None], matrix) / self._stride).astype(np.float32)
        samples = cv2.remap(detail, coordinates[..., 0], coordinates[..., 1], cv2.INTER_LINEAR, borderValue=np.nan)[0]
        is_inside = np.isfinite(samples)
        samples, values = np.where(is_inside, samples, 0), self._values * is_inside
        if is_inside.sum() < _MIN_POINTS or not (samples.any() and values.any()):
            return np.zeros_like(values), np.zeros_like(values), 0.0
        residual = samples * (np.abs(values).sum() / np.abs(samples).sum()) - values
        distance = np.abs(residual) / self._magnitude
        outlier_distance = max(_MIN_OUTLIER_DISTANCE, 3 * float(np.median(distance[is_inside])))
        weights = is_inside / (1 + (distance / outlier_distance) ** 2) ** 2
        return residual, weights, float(samples @ values / np.sqrt((samples @ samples) * (values @ values)))


def _solve_damped(jacobian: Array, residual: Array, weights: Array, damping: float) -> Float64Array:
    weighted = jacobian.T * weights
    curvature = weighted @ jacobian
    ridge = (damping * np.trace(curvature) / len(curvature) + 1e-9) * np.eye(len(curvature))
    return np.asarray(np.linalg.solve(curvature + ridge, weighted @ residual), np.float64)


def _compute_legendre_basis(coordinates: Array, side: int) -> Float64Array:
    return np.asarray(legvander(2 * coordinates / side - 1, _FLOW_DEGREE), np.float64)
