"""`Unwarper`, the entry point for rectifying, restoring and resampling images."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Any, TypeVar, overload

import torch
from numpy.typing import ArrayLike
from PIL import Image

from scunwarp.encoded_image import Encoded, Fill, Matrices
from scunwarp.errors import GeometryError, InputError
from scunwarp.estimation import Estimate, HomographyEstimator
from scunwarp.fusion.burst import fuse_burst
from scunwarp.geometry import Scale, Size, compute_output_size
from scunwarp.images import ImageLike, Picture, load
from scunwarp.images.conversion import Array
from scunwarp.images.loading import FileLike
from scunwarp.nn.restorer import Restorer
from scunwarp.nn.sten import STEN
from scunwarp.nn.tone import ToneEstimator
from scunwarp.pipeline import UnwarpOptions, UnwarpPipeline
from scunwarp.render import ProgressCallback, scale_progress
from scunwarp.render.output import allocate_output
from scunwarp.screens import Screen, resolve_screens
from scunwarp.weights import ModelSource
from scunwarp.weights.bundle import ModelBundle
from scunwarp.weights.lazy import LazyNetwork

ENCODED_CACHE_BYTES = 2_000_000_000  # features that `encode` keeps: about 5 MP of source in float32

ArrayImage = TypeVar("ArrayImage", bound=Array | torch.Tensor | Picture)


class Unwarper:
    """Rectifies, restores and resamples images of screens.

    Weights load on first use. An instance can be shared by threads, and pickled. Every method returns the type of
    image that it was given.

    Args:
        model: "default", a directory, a .safetensors file, or a Hugging Face repo id. Any network that it does not
            hold is taken from the bundled weights.
        device: "auto" (CUDA, else MPS, else the CPU), or a torch device.
        revision: A branch, tag or commit of that repo.
        estimator: What finds the screens. By default, one with the finder of `model`.
        exact: Compute in float32 even where bfloat16 is faster.

    Attributes:
        estimator: The `HomographyEstimator` that finds the screens.

    Examples:
        >>> from scunwarp import Unwarper
        >>> Unwarper().unwarp("photo.jpg", size=(320, 180)).save("screen.png")
    """

    def __init__(
        self,
        model: ModelSource = "default",
        *,
        device: str | torch.device = "auto",
        revision: str | None = None,
        estimator: HomographyEstimator | None = None,
        exact: bool = False,
    ) -> None:
        self._bundle = bundle = ModelBundle(model, revision)
        self._sten = LazyNetwork(STEN, bundle.select(STEN.role), None, device, exact)
        restorer = LazyNetwork(Restorer, bundle.select(Restorer.role), None, device, exact)
        tone_estimator = LazyNetwork(ToneEstimator, bundle.select(ToneEstimator.role), None, device, exact=True)
        self._pipeline = UnwarpPipeline(self._sten, restorer, tone_estimator)
        self.estimator = estimator or HomographyEstimator(bundle.select("finder"), device=device)

    @overload
    def unwarp(
        self,
        image: ArrayImage,
        screen: Screen = None,
        *,
        size: Size | None = None,
        scale: Scale | None = None,
        aspect: float | None = None,
        restore: bool = True,
        tone: bool = False,
        progress: ProgressCallback | None = None,
    ) -> ArrayImage: ...
    @overload
    def unwarp(
        self,
        image: FileLike | Image.Image,
        screen: Screen = None,
        *,
        size: Size | None = None,
        scale: Scale | None = None,
        aspect: float | None = None,
        restore: bool = True,
        tone: bool = False,
        progress: ProgressCallback | None = None,
    ) -> Image.Image: ...
    def unwarp(
        self,
        image: ImageLike,
        screen: Screen = None,
        *,
        size: Size | None = None,
        scale: Scale | None = None,
        aspect: float | None = None,
        restore: bool = True,
        tone: bool = False,
        progress: ProgressCallback | None = None,
    ) -> Any:
        """Turn a photo of a screen into its screenshot.

        Args:
            image: A file, Pillow image, array or tensor.
            screen: An `Estimate` for this photo, or its 4×2 corners in any order. For an N×C×H×W batch, also N×4×2
                corners. By default the screen is found.
            size: The output's (width, height). By default, the estimate's: true proportions, and no detail lost.
            scale: A factor on that default size, or an (x, y) pair of factors.
            aspect: The screen's width over its height, in place of the estimated one.
            restore: Remove moiré, the pixel grid, noise, blur and compression, if the image was photographed.
            tone: Remove a colour cast and uneven light.
            progress: Called with the completed fraction, up to 1.

        Returns:
            The screen, with the input's type, channels and dtype. A file gives a Pillow image.

        Raises:
            GeometryError: If `screen`, `size`, `scale` or `aspect` is invalid, or the screen is outside the photo.
            InputError: If `image` is invalid, or `size` is given together with `scale` or `aspect`.
            LimitError: If the input or the output exceeds the pixel limit.
            WeightsError: If the model cannot be loaded.

        Examples:
            >>> from scunwarp import Unwarper
            >>> Unwarper().unwarp("photo.jpg", scale=0.25, aspect=16 / 9, tone=True).size
            (320, 180)
        """
        if size is not None and aspect is not None:
            raise InputError(f"`size` and `aspect` are mutually exclusive; got size={size!r}, aspect={aspect!r}.")
        compute_output_size((1, 1), scale, size)  # validate before the search
        picture, report_progress = load(image), scale_progress(progress)
        report_progress(0)
        estimates = resolve_screens(picture, screen, self.estimator)
        options = UnwarpOptions(size, scale, aspect, restore, tone)
        return self._unwarp_screens(picture, estimates, options, report_progress)

    @overload
    def unwarp_all(
        self,
        image: ArrayImage,
        *,
        scale: Scale | None = None,
        aspect: float | None = None,
        restore: bool = True,
        tone: bool = False,
        progress: ProgressCallback | None = None,
    ) -> list[ArrayImage]: ...
    @overload
    def unwarp_all(
        self,
        image: FileLike | Image.Image,
        *,
        scale: Scale | None = None,
        aspect: float | None = None,
        restore: bool = True,
        tone: bool = False,
        progress: ProgressCallback | None = None,
    ) -> list[Image.Image]: ...
    def unwarp_all(
        self,
        image: ImageLike,
        *,
        scale: Scale | None = None,
        aspect: float | None = None,
        restore: bool = True,
        tone: bool = False,
        progress: ProgressCallback | None = None,
    ) -> list[Any]:
        """Unwarp every screen in a photo.

        Args:
            image: A file, Pillow image, array or tensor that holds one image.
            scale: A factor on each screen's default size, or an (x, y) pair of factors.
            aspect: Each screen's width over its height, in place of the estimated one.
            restore: Remove moiré, the pixel grid, noise, blur and compression, if the image was photographed.
            tone: Remove a colour cast and uneven light.
            progress: Called with the completed fraction, up to 1.

        Returns:
            One image for each screen, best first. The list is never empty.

        Raises:
            InputError: If `image`, `scale` or `aspect` is invalid.
            LimitError: If the input or an output exceeds the pixel limit.
            WeightsError: If the model cannot be loaded.

        Examples:
            >>> from scunwarp import Unwarper
            >>> len(Unwarper().unwarp_all("photo.jpg", scale=0.25))
            1
        """
        picture, options = load(image), UnwarpOptions(None, scale, aspect, restore, tone)
        estimates = self.estimator.estimate_all(picture)
        return [
            self._unwarp_screens(picture, [estimate], options, _split_progress(progress, index, len(estimates)))
            for index, estimate in enumerate(estimates)
        ]

    @overload
    def unwarp_burst(
        self,
        images: Iterable[ArrayImage],
        *,
        size: Size | None = None,
        scale: Scale | None = None,
        tone: bool = False,
    ) -> ArrayImage: ...
    @overload
    def unwarp_burst(
        self,
        images: Iterable[FileLike | Image.Image],
        *,
        size: Size | None = None,
        scale: Scale | None = None,
        tone: bool = False,
    ) -> Image.Image: ...
    def unwarp_burst(
        self,
        images: Iterable[ImageLike],
        *,
        size: Size | None = None,
        scale: Scale | None = None,
        tone: bool = False,
    ) -> Any:
        """Fuse several photos of one screen into one screenshot, without their noise, moiré or a passing speaker.

        Args:
            images: The photos, or an N×C×H×W batch. One that matches no other is left out, with a warning.
            size: The output's (width, height). By default, as for `unwarp`.
            scale: A factor on that default size, or an (x, y) pair of factors.
            tone: Remove a colour cast and uneven light.

        Returns:
            The screen, as one image of the first photo's type.

        Raises:
            InputError: If `images` is empty, an image is invalid, or `size` or `scale` is invalid.

        Examples:
            >>> from scunwarp import Unwarper
            >>> Unwarper().unwarp_burst(["photo.jpg", "photo.jpg"], size=(320, 180)).size
            (320, 180)
        """
        compute_output_size((1, 1), scale, size)  # validate before the search
        burst = fuse_burst(images, self.estimator)
        output_size = compute_output_size(burst.estimate.size, scale, size)
        screen = self.unwarp(burst.picture, burst.estimate, size=burst.compute_render_size(output_size), tone=tone)
        if screen.size != output_size:
            screen = self.upscale(screen, size=output_size)
        return burst.picture.to_input_type(screen.pixels)

    @overload
    def warp(
        self,
        image: ArrayImage,
        matrix: Matrices,
        size: Size | None = None,
        *,
        fill: Fill = 0,
        progress: ProgressCallback | None = None,
    ) -> ArrayImage: ...
    @overload
    def warp(
        self,
        image: FileLike | Image.Image,
        matrix: Matrices,
        size: Size | None = None,
        *,
        fill: Fill = 0,
        progress: ProgressCallback | None = None,
    ) -> Image.Image: ...
    def warp(
        self,
        image: ImageLike,
        matrix: Matrices,
        size: Size | None = None,
        *,
        fill: Fill = 0,
        progress: ProgressCallback | None = None,
    ) -> Any:
        """Apply a known homography, as `cv2.warpPerspective` does.

        Args:
            image: A file, Pillow image, array or tensor.
            matrix: A 3×3 or 2×3 matrix from source to output pixels. For an N×C×H×W batch, also N×3×3 or N×2×3.
            size: The output's (width, height). By default, the bounding box of the warped image; for a batch, the
                largest width and height.
            fill: The value of pixels that map outside the source, in the image's range: one, or one per channel.
            progress: Called with the completed fraction, up to 1.

        Returns:
            The warped image, with the input's type, channels and dtype. A file gives a Pillow image.

        Raises:
            GeometryError: If `matrix` is singular or has another shape, or `size` is invalid or cannot be derived.
            InputError: If `image`, `fill` or `progress` is invalid.
            LimitError: If the input or the output exceeds the pixel limit.

        Examples:
            >>> from scunwarp import Unwarper
            >>> Unwarper().warp("slide.png", [[2, 0.1, -100], [0, 2, -100]], (120, 80)).size
            (120, 80)
        """
        return Encoded(load(image), self._sten).warp(matrix, size, fill=fill, progress=progress)

    @overload
    def upscale(
        self,
        image: ArrayImage,
        scale: Scale | None = None,
        *,
        size: Size | None = None,
        progress: ProgressCallback | None = None,
    ) -> ArrayImage: ...
    @overload
    def upscale(
        self,
        image: FileLike | Image.Image,
        scale: Scale | None = None,
        *,
        size: Size | None = None,
        progress: ProgressCallback | None = None,
    ) -> Image.Image: ...
    def upscale(
        self,
        image: ImageLike,
        scale: Scale | None = None,
        *,
        size: Size | None = None,
        progress: ProgressCallback | None = None,
    ) -> Any:
        """Resize by a factor or to a size. Downsampling is antialiased.

        Args:
            image: A file, Pillow image, array or tensor.
            scale: A positive factor, or an (x, y) pair of factors.
            size: The output's (width, height), instead of `scale`.
            progress: Called with the completed fraction, up to 1.

        Returns:
            The resized image, with the input's type, channels and dtype. A file gives a Pillow image.

        Raises:
            InputError: If `image` is invalid, or unless exactly one of `scale` and `size` is given and valid.
            LimitError: If the input or the output exceeds the pixel limit.

        Examples:
            >>> import torch
            >>> from scunwarp import Unwarper
            >>> Unwarper().upscale(torch.rand(3, 20, 30), 2.5).shape
            torch.Size([3, 50, 75])
        """
        return Encoded(load(image), self._sten).upscale(scale, size=size, progress=progress)

    @overload
    def remap(
        self,
        image: ArrayImage,
        map_x: ArrayLike,
        map_y: ArrayLike,
        *,
        fill: Fill = 0,
        progress: ProgressCallback | None = None,
    ) -> ArrayImage: ...
    @overload
    def remap(
        self,
        image: FileLike | Image.Image,
        map_x: ArrayLike,
        map_y: ArrayLike,
        *,
        fill: Fill = 0,
        progress: ProgressCallback | None = None,
    ) -> Image.Image: ...
    def remap(
        self,
        image: ImageLike,
        map_x: ArrayLike,
        map_y: ArrayLike,
        *,
        fill: Fill = 0,
        progress: ProgressCallback | None = None,
    ) -> Any:
        """Apply any smooth map, as `cv2.remap` does.

        Args:
            image: A file, Pillow image, array or tensor.
            map_x: H×W, the source x coordinate of each output pixel. A non-finite value selects `fill`.
            map_y: H×W, the source y coordinates.
            fill: The value of pixels that map outside the source, in the image's range: one, or one per channel.
            progress: Called with the completed fraction, up to 1.

        Returns:
            An image of the maps' size, with the input's type, channels and dtype. A file gives a Pillow image.

        Raises:
            GeometryError: If the maps are not numeric H×W arrays of one shape.
            InputError: If `image`, `fill` or `progress` is invalid.
            LimitError: If the input or the output exceeds the pixel limit.

        Examples:
            >>> import numpy as np
            >>> from scunwarp import Unwarper
            >>> x, y = np.meshgrid(np.arange(120) / 2, np.arange(80) / 2)
            >>> Unwarper().remap("slide.png", x, y + np.sin(x / 20)).size
            (120, 80)
        """
        return Encoded(load(image), self._sten).remap(map_x, map_y, fill=fill, progress=progress)

    @overload
    def encode(self, image: ArrayImage) -> Encoded[ArrayImage]: ...
    @overload
    def encode(self, image: FileLike | Image.Image) -> Encoded[Image.Image]: ...
    def encode(self, image: ImageLike) -> Encoded[Any]:
        """Prepare an image for several warps, so that the encoder runs once.

        Args:
            image: A file, Pillow image, array or tensor. Its pixels are copied.

        Returns:
            An object with `warp`, `upscale` and `remap` methods.

        Raises:
            ImageError: If `image` cannot be decoded, or has an unsupported shape or dtype.

        Examples:
            >>> from scunwarp import Unwarper
            >>> encoded = Unwarper().encode("slide.png")
            >>> [encoded.warp([[zoom, 0, 0], [0, zoom, 0]], (120, 80)).size for zoom in (2, 4)]
            [(120, 80), (120, 80)]
        """
        picture = load(image)
        return Encoded(replace(picture, pixels=picture.pixels.clone()), self._sten, ENCODED_CACHE_BYTES)

    def save_pretrained(self, folder: str | PathLike[str]) -> None:
        """Write all four networks and a model card, ready for `hf upload`.

        Args:
            folder: The output directory. It is created if necessary, and a README.md in it is kept.

        Raises:
            OutputError: If the directory cannot be written.
            WeightsError: If the model cannot be loaded.

        Examples:
            >>> from scunwarp import Unwarper
            >>> Unwarper().save_pretrained("my-model")
        """
        for network in (self._sten, self._pipeline.restorer, self._pipeline.tone_estimator):
            network.save(folder)
        self.estimator.save_pretrained(folder)

    def _unwarp_screens(
        self, picture: Picture, estimates: list[Estimate], options: UnwarpOptions, progress: ProgressCallback
    ) -> Any:
        self._bundle.resolve()  # an invalid model is an error even for an image that needs no network
        if options.aspect is not None:
            estimates = [estimate.with_aspect(options.aspect) for estimate in estimates]
            if picture.dpi and picture.dpi[0] != picture.dpi[1]:  # the output's pixels are square
                picture = replace(picture, dpi=None)
        sizes = {compute_output_size(estimate.size, options.scale, options.size) for estimate in estimates}
        if len(sizes) > 1:
            raise GeometryError(f"`size` is required, since the screens of this batch have the sizes {sorted(sizes)}.")
        output = allocate_output(picture, sizes.pop())
        for index, (pixels, estimate, target) in enumerate(zip(picture.pixels, estimates, output, strict=True)):
            self._pipeline.run(pixels, estimate, target, options, _split_progress(progress, index, len(output)))
        return picture.to_input_type(output)


def _split_progress(progress: ProgressCallback | None, index: int, count: int) -> ProgressCallback:
    return scale_progress(progress, index / count, (index + 1) / count)
