"""A pinhole camera, and the raster that a simulated scene is drawn on.

The main screen is centered on the origin of the plane z = 0 and is one unit wide. y points down, and the camera is at
negative z.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from scunwarp.geometry import Box, Float64Array, Size, get_image_corners
from scunwarp.training.finder.textures import Color, resize_texture

UNIT_SQUARE = get_image_corners((1, 1))
_SUBPIXEL_BITS = 4
_MAX_TEXTURE_SIDE = 640
_LINEAR_LEVELS = (np.arange(256, dtype=np.float32) / 255) ** 2


@dataclass(frozen=True)
class Camera:
    """A 3×4 projection `matrix` onto a photo of `size`, in which one unit at the origin measures `zoom` pixels."""

    matrix: Float64Array
    size: Size
    zoom: float

    @property
    def extent(self) -> float:
        """The photo's longer side in scene units."""
        return max(self.size) / self.zoom

    def project_rectangle(
        self, x: float, y: float, width: float, height: float, pitch: float = 0, roll: float = 0
    ) -> Float64Array:
        """Return the corners of a rectangle whose top edge is centered on (x, y), pitched towards the camera."""
        rotation = [[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]]
        u, v = ((UNIT_SQUARE + np.array([0, 0.5])) * [width, height] @ rotation).T
        points = self.matrix @ [x + u, y + v * np.cos(pitch), -v * np.sin(pitch), np.ones(4)]
        return np.asarray(points[:2] / np.maximum(points[2], 0.2 * self.matrix[2, 3])).T


def fill_polygon(image: np.ndarray, points: Float64Array, color: Color, rounding: float = 0) -> None:
    """Fill a polygon in a uint8 image, dilated by `rounding` pixels."""
    outline = [(points * 2**_SUBPIXEL_BITS).round().astype(np.int32)]
    cv2.fillPoly(image, outline, color, cv2.LINE_AA, _SUBPIXEL_BITS)
    if rounding >= 1:
        cv2.polylines(image, outline, True, color, round(2 * rounding), cv2.LINE_AA, _SUBPIXEL_BITS)


def get_texture_size(quad: Float64Array) -> Size:
    """Return the size at which a texture has about one texel for each pixel of `quad`."""
    top, right, bottom, left = np.hypot(*(np.roll(quad, -1, 0) - quad).T)
    width, height = np.clip([max(top, bottom), max(left, right)], 4, _MAX_TEXTURE_SIDE).astype(int).tolist()
    return width, height


def warp_texture(
    texture: np.ndarray, quad: Float64Array, size: Size, border_mode: int = cv2.BORDER_CONSTANT
) -> tuple[tuple[slice, slice], np.ndarray]:
    """Return the slices of an image of `size` that hold `quad`, and `texture` warped onto `quad` within them."""
    box = Box.from_points(quad).intersect(Box(0, 0, *size))
    if min(box.size) < 1:
        box = Box(0, 0, 1, 1)
    source = get_image_corners(texture.shape[1::-1]).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(source, (quad - box[:2]).astype(np.float32))
    return box.slices, cv2.warpPerspective(texture, matrix, box.size, borderMode=border_mode)


def paste_texture(image: np.ndarray, texture: np.ndarray, quad: Float64Array) -> None:
    """Draw a uint8 texture onto `quad` of a uint8 image."""
    limit = get_texture_size(quad)
    if limit[0] < texture.shape[1] / 2 or limit[1] < texture.shape[0] / 2:
        texture = resize_texture(texture, limit)
    slices, warped = warp_texture(texture, quad, (image.shape[1], image.shape[0]), cv2.BORDER_REPLICATE)
    mask = np.zeros(warped.shape[:2], np.uint8)
    fill_polygon(mask, quad - (slices[1].start, slices[0].start), (255, 255, 255))
    blend_masked(image[slices], warped, mask)


def blend_masked(background: np.ndarray, foreground: np.ndarray, mask: np.ndarray) -> None:
    """Blend `foreground` into `background` in place, by an H×W uint8 `mask`."""
    alpha = mask * np.float32(1 / 255)
    background[:] = cv2.blendLinear(foreground, background, alpha, 1 - alpha)


def to_linear(pixels: np.ndarray) -> np.ndarray:
    """Return uint8 pixels as float32 linear light, with a gamma of 2."""
    return np.asarray(cv2.LUT(pixels, _LINEAR_LEVELS))
