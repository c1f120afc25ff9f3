"""The values that pass between the stages: a decoded frame, and a frame with its screen located."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scunwarp.estimation import Estimate
from scunwarp.fusion.filters import downsample_image, to_luma
from scunwarp.geometry import Homography
from scunwarp.images import Picture
from scunwarp.images.conversion import Array
from scunwarp.slides.outline import Outline

Source = Path | int  # a file, or the index of an in-memory image
_REDUCED_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Frame:
    """A photo, or a video frame at `seconds`."""

    picture: Picture
    source: Source
    seconds: float | None = None

    @cached_property
    def luma(self) -> Array:
        """H×W uint8."""
        return to_luma(self.picture.to_array())

    @cached_property
    def reduced(self) -> tuple[Array, Homography]:
        """The luma at tracking resolution, and the map from the frame to it."""
        return downsample_image(self.luma, _REDUCED_SIDE)


@dataclass(frozen=True, eq=False)
class View:
    """A frame whose screen is located.

    Attributes:
        frame: The frame.
        outline: The evidence for the screen's position, which frames share.
        pose: The map from the first frame of the camera track to this one.
        track_id: Poses are comparable only between views with the same value.
    """

    frame: Frame
    outline: Outline
    pose: Homography
    track_id: int

    @property
    def is_at_outline_pose(self) -> bool:
        """Whether the camera has not moved since the frame on which the outline was detected."""
        return self.pose == self.outline.pose

    def get_estimate(self) -> Estimate:
        """Return the screen's position in this frame, by the evidence so far."""
        return self.outline.get_estimate(self.pose, self.frame.picture.size)
