"""Resampling of a source image under a map from output pixels to source coordinates."""

from scunwarp.render.maps import CoordinateMap, LookupMap, ProjectiveMap
from scunwarp.render.progress import ProgressCallback, scale_progress
from scunwarp.render.renderer import Renderer
from scunwarp.render.source import SourceImage

__all__ = [
    "CoordinateMap",
    "LookupMap",
    "ProgressCallback",
    "ProjectiveMap",
    "Renderer",
    "SourceImage",
    "scale_progress",
]
