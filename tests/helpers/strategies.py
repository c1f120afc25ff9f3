"""Hypothesis strategies for geometry."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from scunwarp.geometry import get_image_corners


@st.composite
def convex_quadrilaterals(draw):
    """Generate convex corners, top-left first, of any aspect ratio and position, rotated by under 20 degrees."""
    jitter = draw(arrays(float, (4, 2), elements=st.floats(-0.08, 0.08)))
    width, aspect, angle = draw(st.floats(5, 2e4)), draw(st.floats(0.4, 2.5)), draw(st.floats(-0.33, 0.33))
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (get_image_corners((1, 1)) + jitter) * (width, width * aspect) @ rotation + draw(st.floats(-2e4, 2e4))
