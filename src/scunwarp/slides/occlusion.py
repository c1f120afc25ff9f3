"""Tells a speaker, or a speaker's shadow, from a change of the slide."""

import cv2
import numpy as np

from scunwarp.fusion.filters import dilate_image, erode_image
from scunwarp.images.conversion import Array
from scunwarp.slides.thumbnail import get_screen_slices

# Lengths are fractions of the thumbnail's width.
_MIN_HALF_THICKNESS = 0.007  # text is thinner
_LINK_DISTANCE = 0.025  # joins a head or a hand to its body across a part that has the slide's color
_PADDING = 0.025
_TOP_PADDING = 0.03  # in addition: the overlap of two positions of a speaker tapers to a thin tip
_MAX_WIDTH = 0.6
_OUTSIDE_DISTANCE = 0.015
_MAX_AREA = 0.4  # of the thumbnail
_MIN_RECTANGLE_FILL = 0.95


def find_occluders(differs: Array, is_valid: Array) -> Array:
    """Return the cells to ignore in a comparison, given the cells whose color `differs`.

    An occluder is thick and enters from outside: it extends beyond the screen's border or, where that is dark or out
    of view, it stands on the bottom edge and is not a rectangle, as a picture on the slide would be.
    """
    height, width = differs.shape
    radius = max(1, round(_MIN_HALF_THICKNESS * width))
    is_thick = dilate_image(erode_image(differs, radius), radius)
    occluders = np.zeros(differs.shape, np.uint8)
    if not is_thick.any() or is_thick.mean() > _MAX_AREA:
        return occluders.view(bool)
    is_outside = np.ones_like(differs)
    is_outside[get_screen_slices(differs.shape, -_OUTSIDE_DISTANCE)] = False
    is_bottom = np.zeros_like(differs)
    is_bottom[:-2] = ~is_valid[2:] & is_valid[:-2]
    is_bottom[get_screen_slices(differs.shape, _OUTSIDE_DISTANCE)[0].stop :] = True
    label_count, labels = cv2.connectedComponents(dilate_image(is_thick, round(_LINK_DISTANCE * width)).view(np.uint8))
    for label in range(1, label_count):
        region = is_thick & (labels == label)
        hull = cv2.convexHull(cv2.findNonZero(region.view(np.uint8)))
        _, _, box_width, box_height = cv2.boundingRect(hull)
        is_rectangle = cv2.contourArea(hull) > _MIN_RECTANGLE_FILL * (box_width - 1) * (box_height - 1)
        enters = (region & is_outside).any() or ((region & is_bottom).any() and not is_rectangle)
        if enters and (box_width < _MAX_WIDTH * width or box_height < height / 4):
            raised = np.concatenate([hull, hull - np.array([0, round(_TOP_PADDING * width)], hull.dtype)])
            cv2.fillConvexPoly(occluders, cv2.convexHull(raised), 1)
    return dilate_image(occluders.view(bool), round(_PADDING * width))
