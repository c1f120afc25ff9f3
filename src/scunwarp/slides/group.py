"""The frames that show one state of one slide."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from scunwarp.fusion.filters import get_pyramid_level, get_size
from scunwarp.fusion.merging import fuse_pictures
from scunwarp.fusion.registration import MIN_CORRELATION, Alignment, Template
from scunwarp.geometry import Homography, compute_area, get_image_corners
from scunwarp.images import Picture
from scunwarp.images.conversion import Array
from scunwarp.slides.frames import Frame, View
from scunwarp.slides.outline import is_digital
from scunwarp.slides.thumbnail import Thumbnail, ThumbnailGrid, average_thumbnails, get_screen_slices

MAX_FUSED_FRAMES = 10
_MAX_FUSED_PIXELS = 100_000_000  # in all of them together
_AVERAGE_INTERVAL = 16  # samples between updates of the average; before that, it is updated at each power of two
_MIN_AVERAGED_COUNT = 4  # fewer frames leave fragments of a speaker, which are harder to recognize than the whole
_MAX_CORRECTION = 0.05  # of the thumbnail's width
_TEMPLATE_INSET = -0.01  # includes the screen's border


@dataclass(frozen=True, eq=False)
class Sample:
    """A frame, the map from its group's grid to it, and its thumbnail on that grid."""

    frame: Frame
    to_frame: Homography
    thumbnail: Thumbnail


class FrameGroup:
    """A bounded number of frames of one slide, spread evenly over its time on screen.

    Attributes:
        base: The view that defines the thumbnails' grid and the fused picture's.
        grid: That grid.
        average: The robust mean of the kept frames' thumbnails.
        start_seconds: When the slide appeared; None for photos.
        sources: The files or indices that showed it, as the keys of a dictionary.
        sample_count: The number of frames that showed it.
        is_volatile: Bool for each cell: whether it changed continually, like an embedded video.
    """

    def __init__(self, base: View, start_seconds: float | None = None) -> None:
        self.base, self.start_seconds = base, start_seconds
        self.grid = ThumbnailGrid.from_estimate(base.get_estimate())
        self.average = self.grid.render(base.frame, self.grid.to_frame)
        self.sources = {base.frame.source: None}
        self.sample_count = 1
        self.is_volatile: Array = np.zeros_like(self.average.is_valid)
        self._samples = {0: Sample(base.frame, self.grid.to_frame, self.average)}
        self._template: Template | None = None
        self._capacity = int(np.clip(_MAX_FUSED_PIXELS // np.prod(base.frame.picture.size), 3, MAX_FUSED_FRAMES))

    @property
    def is_digital(self) -> bool:
        """Whether the frames are of a screen recording or screenshots."""
        return is_digital(self.base.outline.consensus)

    @property
    def base_sample(self) -> Sample:
        """The sample of the base view."""
        return self._samples[0]

    def compute_quality(self) -> float:
        """Score the slide that this group would give: more confidence, resolution and frames are better."""
        estimate = self.base.get_estimate()
        return float(estimate.confidence * compute_area(estimate.corners) ** 0.5 * len(self._samples) ** 0.1)

    def align(self, luma: Array, initial: Homography) -> Alignment:
        """Refine `initial`, a map from this group's grid to `luma`, which has about the grid's resolution."""
        if self._template is None:
            mask = np.zeros(self.average.luma.shape, bool)
            mask[get_screen_slices(mask.shape, _TEMPLATE_INSET)] = True
            self._template = Template(self.average.luma, mask & resize_mask(self.average.is_valid, mask))
        alignment = self._template.align(luma, initial, with_flow=True)
        corners = get_image_corners(self.grid.size)
        is_near = np.abs(initial(corners) - alignment.homography(corners)).max() < _MAX_CORRECTION * max(self.grid.size)
        return alignment if is_near and alignment.correlation >= MIN_CORRELATION else Alignment(initial, 0.0)

    def render_aligned_sample(self, frame: Frame, to_frame: Homography) -> Sample:
        """Rectify `frame` after refining `to_frame`, an approximate map from this group's grid to it."""
        luma, to_level = get_pyramid_level(frame.luma, self.grid.level)
        alignment = self.align(luma, to_level @ to_frame)
        to_frame = to_level.inverse @ alignment.homography
        return Sample(frame, to_frame, self.grid.render(frame, to_frame, alignment.flow))

    def add_sample(self, sample: Sample) -> None:
        """Count `sample`, and keep it in place of the frame whose removal leaves the smallest gap in time."""
        self._samples[self.sample_count] = sample
        self.sample_count += 1
        self.sources[sample.frame.source] = None
        if len(self._samples) > self._capacity:
            indices = np.array(list(self._samples))
            del self._samples[int(indices[1 + np.argmin(indices[2:] - indices[:-2])])]
        is_doubled = self.sample_count >= _MIN_AVERAGED_COUNT and self.sample_count.bit_count() == 1
        if is_doubled or self.sample_count % _AVERAGE_INTERVAL == 0:
            self.update_average()

    def merge(self, other: "FrameGroup", alignment: Alignment) -> None:
        """Add the frames of `other`, which shows the same slide on a grid that `alignment` maps this one to."""
        for sample in other._samples.values():
            thumbnail = sample.thumbnail.warp(alignment, self.grid.size)
            self.add_sample(replace(sample, to_frame=sample.to_frame @ alignment.homography, thumbnail=thumbnail))
        self.sources |= other.sources
        self.is_volatile = self.is_volatile | resize_mask(other.is_volatile, self.is_volatile)

    def update_average(self) -> None:
        """Recompute `average` from the kept frames."""
        self.average = average_thumbnails([sample.thumbnail for sample in self._samples.values()])
        self._template = None

    def fuse_frames(self) -> Picture:
        """Return the base frame with the fused screen in it."""
        samples = list(self._samples.values())
        if self.is_digital:  # there is no noise to average, and an encoder refines a still picture over time
            same_size = [sample for sample in samples if sample.frame.picture.size == self.base.frame.picture.size]
            return min(same_size[::-1], key=self._compute_deviation).frame.picture
        motions = [sample.to_frame @ self.grid.to_frame.inverse for sample in samples]
        outline = self.base.get_estimate().outline()
        return fuse_pictures([sample.frame.picture for sample in samples], motions, outline).picture

    def _compute_deviation(self, sample: Sample) -> float:
        return cv2.norm(sample.thumbnail.luma, self.average.luma, cv2.NORM_L2)


def resize_mask(mask: Array, like: Array) -> Array:
    """Resize a bool mask to the shape of `like`."""
    return cv2.resize(mask.view(np.uint8), get_size(like), interpolation=cv2.INTER_NEAREST).view(bool)
