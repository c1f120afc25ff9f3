"""An image that is ready to be resampled under any number of maps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import numpy as np
import torch
from numpy.typing import ArrayLike

from scunwarp.errors import GeometryError, InputError
from scunwarp.geometry import Homography, Scale, Size, compute_output_size, to_finite_array, validate_size
from scunwarp.images import Picture
from scunwarp.images.conversion import get_dtype_max
from scunwarp.nn.sten import STEN
from scunwarp.render import CoordinateMap, LookupMap, ProgressCallback, ProjectiveMap, Renderer, SourceImage
from scunwarp.render.matrices import fit_bounding_boxes, parse_matrices
from scunwarp.render.output import allocate_output
from scunwarp.render.renderer import DEFAULT_CACHE_BYTES
from scunwarp.weights.lazy import LazyNetwork

Fill = float | Sequence[float]
Matrices = ArrayLike | Homography | Sequence[Homography] | torch.Tensor
ImageType = TypeVar("ImageType")

MAP_NDIM = 2


class Encoded(Generic[ImageType]):
    """The result of `Unwarper.encode`: an image whose STEN features are computed on first use and then cached.

    Every method returns the type of image that was encoded. An instance can be shared by threads, and pickled: the
    pickle holds the pixels and the model's name, and the features are recomputed after loading.

    Examples:
        >>> import numpy as np
        >>> from scunwarp import Unwarper
        >>> encoded = Unwarper().encode(np.zeros((20, 30, 3), np.uint8))
        >>> [encoded.upscale(scale).shape for scale in (2, 3)]
        [(40, 60, 3), (60, 90, 3)]
    """

    def __init__(self, picture: Picture, sten: LazyNetwork[STEN], cache_bytes: int = DEFAULT_CACHE_BYTES) -> None:
        """Wrap a loaded image. Call `Unwarper.encode` instead of this constructor."""
        self._picture, self._sten, self._cache_bytes = picture, sten, cache_bytes

    def warp(
        self, matrix: Matrices, size: Size | None = None, *, fill: Fill = 0, progress: ProgressCallback | None = None
    ) -> ImageType:
        """Apply a homography, as `cv2.warpPerspective` does.

        Args:
            matrix: A 3×3 or 2×3 matrix from source to output pixels. For a batch of N images, also N×3×3 or N×2×3.
            size: The output's (width, height). By default, the bounding box of the warped image.
            fill: The value of pixels that map outside the source, in the image's range: one, or one per channel.
            progress: Called with the completed fraction, up to 1.

        Returns:
            The warped image, with the input's type, channels and dtype.

        Raises:
            GeometryError: If `matrix` is singular or has another shape, or `size` is invalid or cannot be derived.
            InputError: If `fill` or `progress` is invalid.
            LimitError: If the output exceeds the pixel limit.

        Examples:
            >>> import numpy as np
            >>> from scunwarp import Unwarper
            >>> encoded = Unwarper().encode(np.zeros((20, 30), np.uint8))
            >>> encoded.warp([[2, 0, 5], [0, 2, 5]], (70, 50)).shape
            (50, 70)
        """
        homographies = parse_matrices(matrix, len(self._picture.pixels), "matrix")
        if size is None:
            homographies, size = fit_bounding_boxes(homographies, self._picture.size)
        matrices = torch.from_numpy(np.array([homography.matrix for homography in homographies]))
        to_source = ProjectiveMap.from_forward_matrices(matrices, self._picture.size)
        output = self._render_map(to_source, validate_size(size), fill, progress)
        return cast(ImageType, self._picture.to_input_type(output))

    def upscale(
        self, scale: Scale | None = None, *, size: Size | None = None, progress: ProgressCallback | None = None
    ) -> ImageType:
        """Resize by a factor or to a size. Downsampling is antialiased.

        Args:
            scale: A positive factor, or an (x, y) pair of factors.
            size: The output's (width, height), instead of `scale`.
            progress: Called with the completed fraction, up to 1.

        Returns:
            The resized image, with the input's type, channels and dtype.

        Raises:
            InputError: Unless exactly one of `scale` and `size` is given and valid.
            LimitError: If the output exceeds the pixel limit.

        Examples:
            >>> import numpy as np
            >>> from scunwarp import Unwarper
            >>> Unwarper().encode(np.zeros((20, 30), np.uint8)).upscale(1.5).shape
            (30, 45)
        """
        if scale is None and size is None:
            raise InputError("One of `scale` and `size` is required; got neither.")
        size = compute_output_size(self._picture.size, scale, size)
        if size[0] > self._picture.size[0] or size[1] > self._picture.size[1]:
            output = self._render_map(ProjectiveMap.from_resize(self._picture.size, size), size, 0, progress)
        else:
            output = allocate_output(self._picture, size)
            self._renderer.downsample(output, progress)
        return cast(ImageType, self._picture.to_input_type(output, is_resized=True))

    def remap(
        self, map_x: ArrayLike, map_y: ArrayLike, *, fill: Fill = 0, progress: ProgressCallback | None = None
    ) -> ImageType:
        """Apply any smooth map, as `cv2.remap` does.

        Args:
            map_x: H×W, the source x coordinate of each output pixel. A non-finite value selects `fill`.
            map_y: H×W, the source y coordinates.
            fill: The value of pixels that map outside the source, in the image's range: one, or one per channel.
            progress: Called with the completed fraction, up to 1.

        Returns:
            An image of the maps' size, with the input's type, channels and dtype.

        Raises:
            GeometryError: If the maps are not numeric H×W arrays of one shape.
            InputError: If `fill` or `progress` is invalid.

        Examples:
            >>> import numpy as np
            >>> from scunwarp import Unwarper
            >>> map_x, map_y = np.meshgrid(np.linspace(0, 29, 60), np.linspace(0, 19, 40))
            >>> Unwarper().encode(np.zeros((20, 30), np.uint8)).remap(map_x, map_y).shape
            (40, 60)
        """
        x, y = _to_map_tensor(map_x, "map_x"), _to_map_tensor(map_y, "map_y")
        if x.ndim != MAP_NDIM or x.shape != y.shape:
            raise GeometryError(
                f"`map_x` and `map_y` must both be H×W; got shapes {tuple(x.shape)} and {tuple(y.shape)}."
            )
        size = validate_size(x.shape[::-1])
        output = self._render_map(LookupMap(torch.stack([x, y])), size, fill, progress)
        return cast(ImageType, self._picture.to_input_type(output))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the cached features, which are about 100 times the size of the pixels."""
        pixels = self._picture.pixels
        picture = replace(self._picture, pixels=pixels.view(torch.int16) if pixels.dtype == torch.uint16 else pixels)
        return _unpickle_encoded, (picture, pixels.dtype, self._sten, self._cache_bytes)

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self._sten.network, SourceImage(self._picture.pixels), self._cache_bytes)

    def _render_map(
        self, to_source: CoordinateMap, size: Size, fill: Fill, progress: ProgressCallback | None
    ) -> torch.Tensor:
        fill_color = parse_fill(fill, self._picture.pixels)
        output = allocate_output(self._picture, size)
        self._renderer.render(to_source, output, fill_color, progress)
        return output


def parse_fill(fill: Fill, pixels: torch.Tensor) -> torch.Tensor:
    """Return `fill` as one value in 0..1 for each channel of N×C×H×W `pixels`."""
    channel_count, max_value = pixels.shape[1], get_dtype_max(pixels.dtype)
    values = to_finite_array(fill, "fill", InputError)
    if values.shape == (channel_count - 1,) and SourceImage(pixels).has_alpha:
        values = np.append(values, max_value)
    if values.shape not in ((), (channel_count,)) or values.min() < 0 or values.max() > max_value:
        raise InputError(
            f"`fill` must be one number, or one for each of the {channel_count} channels, from 0 to {max_value}; "
            f"got {fill!r}."
        )
    return torch.tensor(values / max_value, dtype=torch.float32).expand(channel_count)


def _unpickle_encoded(picture: Picture, dtype: torch.dtype, sten: LazyNetwork[STEN], cache_bytes: int) -> Encoded[Any]:
    """Restore the pixels' `dtype`: torch cannot unpickle uint16 tensors, so they are stored as int16."""
    return Encoded(replace(picture, pixels=picture.pixels.view(dtype)), sten, cache_bytes)


def _to_map_tensor(values: ArrayLike, name: str) -> torch.Tensor:
    if torch.is_tensor(values):
        return values.detach().to("cpu", torch.float32)
    try:
        return torch.from_numpy(np.array(values, np.float32))
    except (TypeError, ValueError) as error:
        raise GeometryError(f"`{name}` must be an array of numbers; got {type(values).__name__} ({error}).") from error
