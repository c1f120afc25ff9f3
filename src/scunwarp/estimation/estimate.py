"""The result of searching a photo for a screen."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np
from PIL import Image

from scunwarp.errors import GeometryError
from scunwarp.estimation.proportions import aspect_ratio, compute_aspect_probability, natural_size
from scunwarp.estimation.visualization import draw_outline, render_html_summary
from scunwarp.geometry import Float64Array, Homography, Lens, Size, distort_points, get_image_corners, undistort_points
from scunwarp.images import ImageLike

MAX_ASPECT_RATIO = 100  # and its reciprocal is the minimum
_OUTLINE_POINTS_PER_SIDE = 17


@dataclass(frozen=True, eq=False)
class Estimate:
    """One screen in one photo.

    Attributes:
        homography: The map from the photo to the rectified output.
        size: That output's (width, height), in the screen's true proportions.
        corners: The 4×2 points of the photo that land on the output's corners, from the top-left clockwise.
        confidence: The probability, 0..1, that this estimate is right.
        kind: "screen" if its border was found; "content" if it was straightened by its text and lines; "flat" for
            the identity, because there is nothing to correct or, with low confidence, nothing was found.
        photo_size: The (width, height) of the photo.
        lens: The distortion that bows the screen's edges, if any. No matrix can hold it; `unwarp` removes it.

    Examples:
        >>> from scunwarp import HomographyEstimator
        >>> estimate = HomographyEstimator().estimate("photo.jpg")
        >>> estimate.kind, estimate.size
        ('screen', (1280, 720))
    """

    homography: Homography
    size: Size
    corners: Float64Array
    confidence: float
    kind: Literal["screen", "content", "flat"]
    photo_size: Size
    lens: Lens | None = None

    @classmethod
    def from_corners(
        cls,
        corners: Float64Array,
        photo_size: Size,
        focal: float | None,
        confidence: float = 1,
        lens: Lens | None = None,
    ) -> "Estimate":
        """Create the estimate of a screen whose corners are known.

        Args:
            corners: 4×2 photo pixels: top-left, top-right, bottom-right, bottom-left.
            photo_size: The photo's (width, height).
            focal: The focal length in photo pixels, or None if it is unknown.
            confidence: The probability that `corners` are right; 1 for the user's own. Any other value is lowered
                where the geometry leaves the proportions open.
            lens: The distortion that bows the screen's edges, if any.

        Returns:
            An estimate of kind "screen", in the proportions that the camera's geometry gives.
        """
        undistorted = undistort_points(corners, lens)
        aspect = aspect_ratio(undistorted, photo_size, focal)
        if confidence < 1:
            # Below 0.8 once one such ratio in three is wrong. A wrong ratio loses no content, hence the floor.
            confidence = min(confidence, 0.4 + 0.6 * compute_aspect_probability(aspect, undistorted, photo_size, focal))
        size = natural_size(corners, aspect)
        homography = Homography.from_point_pairs(corners, get_image_corners(size))
        return cls(homography, size, corners, confidence, "screen", photo_size, lens)

    @classmethod
    def create_identity(cls, size: Size, confidence: float) -> "Estimate":
        """Create the estimate that keeps a whole photo as it is.

        Args:
            size: The photo's (width, height).
            confidence: The probability that the photo needs no correction.

        Returns:
            An estimate of kind "flat".
        """
        return cls(Homography(np.eye(3)), size, get_image_corners(size), confidence, "flat", size)

    def with_aspect(self, aspect: float) -> "Estimate":
        """Replace the estimated proportions with known ones.

        Args:
            aspect: The screen's width over its height.

        Returns:
            A copy with the same corners, whose `size` and `homography` have that ratio. A "flat" estimate is
            stretched along one axis, and is then of kind "content" unless its size stays the same.

        Raises:
            GeometryError: If `aspect` is not a number from 0.01 to 100.

        Examples:
            >>> from scunwarp import HomographyEstimator
            >>> HomographyEstimator().estimate("photo.jpg").with_aspect(4 / 3).size
            (1280, 960)
        """
        if not isinstance(aspect, Real) or not 1 / MAX_ASPECT_RATIO <= aspect <= MAX_ASPECT_RATIO:
            raise GeometryError(
                f"`aspect` must be a number from {1 / MAX_ASPECT_RATIO} to {MAX_ASPECT_RATIO}, such as 16 / 9; "
                f"got {aspect!r}."
            )
        size, kind = natural_size(self.corners, aspect), self.kind
        if kind == "flat":
            width, height = self.size
            if math.isclose(height * aspect, width, abs_tol=max(1, aspect) / 2):
                return self
            size, kind = (max(width, round(height * aspect)), max(height, round(width / aspect))), "content"
        homography = Homography.from_point_pairs(self.corners, get_image_corners(size))
        return replace(self, homography=homography, size=size, kind=kind)

    def get_undistorted_map(self, size: Size) -> Homography:
        """Return the map from an output to the photo as it would be without `lens`.

        Args:
            size: The output's (width, height).

        Returns:
            The homography from output pixels to undistorted photo pixels.
        """
        return Homography.from_point_pairs(get_image_corners(size), undistort_points(self.corners, self.lens))

    def outline(self) -> Float64Array:
        """Trace the screen's border, which `lens` may bow.

        Returns:
            N×2 photo pixels, clockwise from the top-left corner and back to it.
        """
        square = get_image_corners((1, 1))
        border = np.linspace(square, np.roll(square, -1, 0), _OUTLINE_POINTS_PER_SIDE, axis=1).reshape(-1, 2)
        return distort_points(self.get_undistorted_map((1, 1))(border), self.lens)

    def draw(self, image: ImageLike) -> Image.Image:
        """Draw the outline on a copy of the photo: green from a confidence of 0.8, else orange.

        Args:
            image: The photo, at any size.

        Returns:
            An RGB image. A dot marks the top-left corner.

        Examples:
            >>> from scunwarp import HomographyEstimator
            >>> HomographyEstimator().estimate("photo.jpg").draw("photo.jpg").save("outline.png")
        """
        return draw_outline(self, image)

    def __repr__(self) -> str:
        return (
            f"Estimate(kind={self.kind!r}, confidence={self.confidence:.2f}, size={self.size}, "
            f"corners={self.corners.round(1).tolist()})"
        )

    def _repr_html_(self) -> str:
        """Show Jupyter where the screen lies within the photo, and the fields."""
        return render_html_summary(self)
