"""What each command does to a frame. A job is a picklable value, and its fields identify its outputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple

from scunwarp.errors import GeometryError
from scunwarp.images import formats

if TYPE_CHECKING:
    from scunwarp.batch.screen_records import ScreenRecord
    from scunwarp.estimation import Estimate
    from scunwarp.geometry import Size
    from scunwarp.images import Picture
    from scunwarp.unwarper import Unwarper

    # The screens of one input by frame index, main screen first. The key None applies to every other frame.
    FrameScreens = dict[int | None, list[ScreenRecord]]

_HALF_TURN_DEGREES = 180


class RenderedOutput(NamedTuple):
    """An output, and the confidence that it shows the right region of the input."""

    picture: Picture
    confidence: float = 1.0


@dataclass(frozen=True)
class UnwarpJob:
    """`scunwarp unwarp`. `size` and `aspect` describe the output after it is rotated clockwise by `rotation`."""

    screens: FrameScreens | None = None
    all_screens: bool = False
    size: Size | None = None
    scale: float | None = None
    aspect: float | None = None
    rotation: int = 0
    tone: bool = False
    restore: bool = True

    def render_frame(self, unwarper: Unwarper, frame: Picture, index: int, suffix: str) -> Iterator[RenderedOutput]:
        """Yield the outputs for frame `index`, which must fit the format `suffix`."""
        from scunwarp.geometry import compute_output_size
        from scunwarp.images import rotate_picture

        size, aspect = self.size, self.aspect
        if self.rotation % _HALF_TURN_DEGREES:
            size, aspect = size and size[::-1], aspect and 1 / aspect
        for estimate in self._get_estimates(unwarper, frame, index):
            screen = estimate.with_aspect(aspect) if aspect else estimate
            formats.check_format_size(suffix, compute_output_size(screen.size, self.scale, size))
            picture = unwarper.unwarp(frame, screen, size=size, scale=self.scale, tone=self.tone, restore=self.restore)
            yield RenderedOutput(rotate_picture(picture, self.rotation), screen.confidence)

    def _get_estimates(self, unwarper: Unwarper, frame: Picture, index: int) -> list[Estimate]:
        if self.screens and (records := self.screens.get(index, self.screens.get(None))):
            return [record.to_estimate(frame) for record in (records if self.all_screens else records[:1])]
        return unwarper.estimator.estimate_all(frame) if self.all_screens else [unwarper.estimator.estimate(frame)]


@dataclass(frozen=True)
class UpscaleJob:
    """`scunwarp upscale`."""

    size: Size | None = None
    scale: float | None = None

    def render_frame(self, unwarper: Unwarper, frame: Picture, index: int, suffix: str) -> Iterator[RenderedOutput]:
        """Yield the output for frame `index`, which must fit the format `suffix`."""
        from scunwarp.geometry import compute_output_size

        formats.check_format_size(suffix, compute_output_size(frame.size, self.scale, self.size))
        yield RenderedOutput(unwarper.upscale(frame, self.scale, size=self.size))


@dataclass(frozen=True)
class WarpJob:
    """`scunwarp warp`."""

    matrix: list[list[float]]
    size: Size | None = None

    def render_frame(self, unwarper: Unwarper, frame: Picture, index: int, suffix: str) -> Iterator[RenderedOutput]:
        """Yield the output for frame `index`, which must fit the format `suffix`."""
        from scunwarp.geometry import Homography
        from scunwarp.geometry.clipping import is_source_visible
        from scunwarp.render.matrices import fit_bounding_boxes

        homography = Homography(self.matrix)
        if self.size and not is_source_visible(homography, frame.size, self.size):
            raise GeometryError(
                f"--matrix {self.matrix} maps the whole image outside the {self.size[0]}×{self.size[1]} output. "
                "Check that it maps source pixels to output pixels, or omit --size to get the bounding box."
            )
        formats.check_format_size(suffix, self.size or fit_bounding_boxes([homography], frame.size)[1])
        yield RenderedOutput(unwarper.warp(frame, homography, self.size))


Job = UnwarpJob | UpscaleJob | WarpJob


def describe_job(job: Job) -> dict[str, Any]:
    """Return the JSON values that identify `job`. Defaults are omitted, so a new option keeps records valid."""
    values = asdict(job)
    options = {field.name: values[field.name] for field in fields(job) if values[field.name] != field.default}
    if "screens" in options:
        options["screens"] = {str(frame_index): records for frame_index, records in options["screens"].items()}
    return {"job": type(job).__name__, **options}
